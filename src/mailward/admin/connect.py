"""From a login to a connected account. Nothing is saved until the login has been tried."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from mailward.admin.choices import Choices, save_rules
from mailward.admin.status import AccountStatus
from mailward.admin.verify import HostedRead, nobody, opened, read_newest
from mailward.auth.accounts import Account, Accounts
from mailward.auth.consent import NewLogin
from mailward.auth.tokens import off_loop
from mailward.config import Capability
from mailward.errors import AuthFailed, Invalid
from mailward.home import Home
from mailward.policy.capabilities import LABELS, LEAST_SCOPE, READONLY, covers
from mailward.providers.factory import imap_login
from mailward.providers.imap.hosts import provider_of, require_passwords
from mailward.providers.protocol import Ask


@dataclass(frozen=True)
class Connected:
    standing: AccountStatus
    first_read: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class ImapServer:
    """What the owner said of the server. `for_address` fills in the rest."""

    host: str = ""
    port: int = 0
    tls: bool = True
    drafts_folder: str = ""
    starttls: bool = False
    username: str = ""

    def for_address(self, address: str) -> "ImapServer":
        provider = provider_of(address, self.host)
        require_passwords(provider)
        host, port, tls, username = self.host.strip(), self.port, self.tls, self.username
        if provider and not host:
            host, tls = provider.host, tls and (provider.tls or self.starttls)
            port = port or (0 if provider.tls else provider.port)
        if provider and provider.logs_in_by_local_part and provider is provider_of(address):
            username = username or address.partition("@")[0]
        port = port or (993 if tls and not self.starttls else 143)
        starttls = self.starttls or (tls and port == 143)
        return ImapServer(host, port, tls, self.drafts_folder, starttls, username)


def clean_address(text: str) -> str:
    address = text.strip().lower()
    if not re.fullmatch(r"[\w.+'=%-]+@[\w-]+(\.[\w-]+)*", address):
        # Not echoed: what is typed here by mistake may be a password.
        raise Invalid("The address is not a mail address.", "Give it bare, as in me@gmail.com.")
    return address


async def connect_oauth(
    home: Home, choices: Choices, login: NewLogin, person: Ask = nobody
) -> Connected:
    """`person` answers the hosted server's questions."""
    address = await _whose(login, choices)
    account = Account(address, choices.via, login.scopes)
    settings = choices.settings(home, address)
    secret = await _with_refresh_token(home, address, login)
    reading = settings.model_copy(update={"allow": frozenset({Capability.READ})})
    hosted = HostedRead(person)
    async with opened(account, login, reading, hosted.ask) as mailbox:
        if not covers(login.scopes, READONLY):
            first_read = "This login cannot read mail, so none was read."
        elif choices.via == "hosted":
            first_read = await hosted.run(mailbox, settings.label)
        else:
            first_read = await read_newest(mailbox, settings.label)
    account, notes = await _save(home, choices, account, secret | login.secret)
    async with opened(account, login, settings) as mailbox:
        return Connected(AccountStatus(account, settings, mailbox.features), first_read, notes)


async def connect_imap(
    home: Home, choices: Choices, server: ImapServer, password: str
) -> Connected:
    from mailward.providers.imap import check_login

    address = clean_address(choices.address)
    account = Account(address, "imap", **asdict(server.for_address(address)))
    settings = choices.settings(home, address)
    login = imap_login(account, password)
    found = await check_login(login, settings.label)
    account = replace(account, host=login.host, gmail=found.gmail)
    async with opened(account, password, settings) as mailbox:
        first_read = await read_newest(mailbox, settings.label)
        account, notes = await _save(home, choices, account, {"password": login.password})
        if Capability.DRAFT in settings.allow and not found.drafts_folder:
            notes += ("The server shows no Drafts folder, so drafts cannot be saved.",)
        return Connected(AccountStatus(account, settings, mailbox.features), first_read, notes)


async def _whose(login: NewLogin, choices: Choices) -> str:
    if not any(covers(login.scopes, scope) for scope in (*LEAST_SCOPE.values(), LABELS)):
        raise AuthFailed(
            "Google granted no Gmail scope that Mailward can use.",
            "Sign in again, and tick every box on Google's page.",
        )
    if choices.via == "api" and not login.address:
        from mailward.providers.gmail_api import whose_mailbox

        return (await whose_mailbox(login)).lower()
    if address := login.address or choices.address:
        return address
    raise AuthFailed(
        "This login lacks the scopes `openid email`, so Google did not say whose it is.",
        "Add --address, or sign in with `mailward connect --via hosted`.",
    )


async def _with_refresh_token(home: Home, address: str, login: NewLogin) -> dict[str, str]:
    """Google may leave it out of a second sign-in. The one that it gave this client still works."""
    if "refresh_token" in login.secret:
        return login.secret
    accounts = Accounts(home)
    with suppress(AuthFailed):
        old = await off_loop(lambda: accounts.secret(address))
        if old.get("client_id") == login.secret["client_id"]:
            return old
    raise AuthFailed(
        "Google gave no refresh token, so this login would last only an hour.",
        "Remove the app at https://myaccount.google.com/connections and sign in again.",
    )


async def _save(
    home: Home, choices: Choices, account: Account, secret: Mapping[str, str]
) -> tuple[Account, tuple[str, ...]]:
    accounts = Accounts(home)
    notes = []
    if choices.address and choices.address != account.address:
        notes.append(f"You signed in as {account.address}, not {choices.address}.")
    if (old := accounts.find(account.address)) and old.via != account.via:
        notes.append(f"This replaces the {old.via} login. Restart any assistant that uses it.")
    # Rules first: a running server must never find the account without its fence.
    save_rules(home, account.address, choices)
    return await off_loop(lambda: accounts.save(account, secret, choices.where)), tuple(notes)
