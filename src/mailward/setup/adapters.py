"""Opening an account's mailbox bare, for set-up's own checks. No model ever sees through it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from mailward.auth.accounts import Account
from mailward.auth.tokens import TokenSource
from mailward.errors import NotAllowed
from mailward.mailbox.protocol import Ask, Mailbox, Question
from mailward.settings import Settings

if TYPE_CHECKING:
    from mailward.mailbox.imap import ImapLogin


class Unanswered(NotAllowed):
    """Google has a question, and no person answered it."""

    def __init__(self) -> None:
        super().__init__("Google's question was not answered.")


async def nobody(question: Question) -> str:
    raise Unanswered


def imap_login(account: Account, password: str) -> "ImapLogin":
    from mailward.mailbox.imap import ImapLogin

    return ImapLogin(
        account.address,
        password,
        account.host,
        account.port,
        account.tls,
        account.gmail,
        account.drafts_folder,
    )


@asynccontextmanager
async def opened(
    account: Account, key: TokenSource | str, settings: Settings, ask: Ask = nobody
) -> AsyncIterator[Mailbox]:
    """`key` is the password, for IMAP."""
    mailbox: Mailbox
    if isinstance(key, str):
        from mailward.mailbox import imap

        mailbox = imap.open_mailbox(imap_login(account, key), settings)
    elif account.via == "hosted":
        from mailward.mailbox import hosted

        mailbox, _ = hosted.open_mailbox(account.address, key, settings.allow, settings, ask)
    else:
        from mailward.mailbox import api

        mailbox, _ = api.open_mailbox(account.address, key, settings.allow, settings)
    try:
        yield mailbox
    finally:
        await mailbox.close()
