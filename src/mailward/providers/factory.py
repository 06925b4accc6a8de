"""Choosing the provider for an account. Only the chosen one is imported."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from mailward.auth.accounts import Account
from mailward.auth.tokens import TokenSource
from mailward.config import Capability, Settings
from mailward.providers.protocol import Ask, Reader
from mailward.providers.writes import Sender
from mailward.store.quota import QuotaUsage

if TYPE_CHECKING:
    from mailward.providers.imap import ImapLogin

Password = str | Callable[[], str]


def open_mailbox(
    account: Account,
    key: TokenSource | Password,
    capabilities: frozenset[Capability],
    settings: Settings,
    ask: Ask,
    usage: QuotaUsage | None = None,
) -> tuple[Reader, Sender | None]:
    """Open an account's provider without any I/O. For IMAP, `key` is the password."""
    if isinstance(key, str) or callable(key):
        from mailward.providers import imap

        return imap.open_mailbox(imap_login(account, key), settings), None
    if account.via == "hosted":
        from mailward.providers import hosted

        return hosted.open_mailbox(account.address, key, capabilities, settings, ask, usage)
    from mailward.providers import gmail_api

    return gmail_api.open_mailbox(account.address, key, capabilities, settings, usage)


def imap_login(account: Account, password: Password) -> "ImapLogin":
    from mailward.providers.imap import ImapLogin

    server = (account.host, account.port, account.tls, account.gmail, account.drafts_folder)
    login = partial(ImapLogin, starttls=account.starttls, username=account.username)
    if callable(password):
        return login(account.address, "", *server, stored_password=password)
    return login(account.address, password, *server)
