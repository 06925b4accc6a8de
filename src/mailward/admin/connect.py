"""Adds an account, or signs one in again. Nothing is saved until the login has been tried."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from mailward.admin.choices import Choices, save_rules
from mailward.admin.guidance import WAYS
from mailward.admin.status import AccountStatus
from mailward.admin.verify import CANNOT_CHECK_LABEL, HostedRead, nobody, opened, read_newest
from mailward.auth.accounts import Account, Accounts, Via
from mailward.auth.client import OAuthClient, SavedClient
from mailward.auth.consent import NewLogin
from mailward.auth.tokens import off_loop
from mailward.auth.vault import Where, has_keychain
from mailward.config import Capability, SettingsSource
from mailward.errors import AuthFailed, Conflict, Invalid
from mailward.home import Home
from mailward.policy.capabilities import LABELS, LEAST_SCOPE, READONLY, covers
from mailward.providers.factory import imap_login
from mailward.providers.imap.hosts import provider_of, require_passwords
from mailward.providers.protocol import Ask


@dataclass(frozen=True)
class Connected:
    status: AccountStatus
    first_read: str
    notes: tuple[str, ...]
    again: bool  # the account was connected before


class SignInAgain(Conflict):
    """The login is for a connected account, and would change more than its login."""

    def __init__(self, account: Account, cause: str) -> None:
        super().__init__(
            f"{account.address} is already connected, and {cause}. Nothing was changed.",
            f"To sign in again, run `{account.connect_command}` and leave every box ticked.",
        )
        self.address = account.address


@dataclass(frozen=True)
class ImapServer:
    """What the owner said of the server. `for_address` fills in the rest, or keeps the old one."""

    host: str = ""
    port: int = 0
    tls: bool = True
    drafts_folder: str = ""
    starttls: bool = False
    username: str = ""

    def for_address(self, address: str, connected: Account | None = None) -> "ImapServer":
        if connected and connected.via == "imap" and self == ImapServer():
            return ImapServer(**{name: getattr(connected, name) for name in asdict(self)})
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
    """Try the login and save it. `person` answers the hosted server's questions."""
    address = await _whose(login, choices, choices.way_in(home))
    old, settings = Accounts(home).find(address), choices.settings(home, address)
    if address != choices.address and Accounts(home).find(choices.address):
        raise Invalid(
            f"You signed in as {address}, not {choices.address}. Nothing was changed.",
            f"Choose {choices.address} on Google's page.",
        )
    account = Account(address, _way_in(choices, old, "api"), login.scopes)
    _require_scopes(login, choices.scopes_to_keep(old, settings, login.asked), old)
    if not covers(login.scopes, READONLY) and (choices.label or (choices.shown and settings.label)):
        raise Invalid(CANNOT_CHECK_LABEL, "Allow `read` too, or leave the fence out.")
    secret = await _with_refresh_token(home, address, login)
    reading = settings.model_copy(update={"allow": frozenset({Capability.READ})})
    hosted = HostedRead(person)
    async with opened(account, login, reading, hosted.ask) as mailbox:
        if not covers(login.scopes, READONLY):
            first_read = "This login cannot read mail, so none was read."
        elif account.via == "hosted":
            first_read = await hosted.run(mailbox, settings.label)
        else:
            first_read = await read_newest(mailbox, settings.label)
    account, notes = await _save(home, choices, account, secret | login.secret)
    async with opened(account, login, settings) as mailbox:
        return Connected(
            AccountStatus(account, settings, mailbox.features), first_read, notes, bool(old)
        )


async def connect_imap(
    home: Home, choices: Choices, server: ImapServer, password: str
) -> Connected:
    from mailward.providers.imap import check_login

    address = clean_address(choices.address)
    old = Accounts(home).find(address)
    via = _way_in(choices, old, "imap")
    account = Account(address, via, **asdict(server.for_address(address, old)))
    settings = choices.settings(home, address)
    login = imap_login(account, password)
    found = await check_login(login, settings.label)
    account = replace(account, host=login.host, gmail=found.gmail)
    async with opened(account, password, settings) as mailbox:
        first_read = await read_newest(mailbox, settings.label)
        account, notes = await _save(home, choices, account, {"password": login.password})
        if Capability.DRAFT in settings.allow and not found.drafts_folder:
            notes += ("The server shows no Drafts folder, so drafts cannot be saved.",)
        return Connected(
            AccountStatus(account, settings, mailbox.features), first_read, notes, bool(old)
        )


def where_to_keep(home: Home, address: str) -> Where:
    """Return the keychain, unless there is none or the settings say file. It may block."""
    wanted = SettingsSource(home.config).current(address).secrets
    return "keychain" if wanted == "keychain" and has_keychain() else "file"


async def client_for(home: Home, account: Account | None) -> OAuthClient | None:
    """Return the account's own OAuth client, else the saved one. A Personal one fits no other."""
    saved = SavedClient(home).load()
    if account and account.via != "imap":
        with suppress(AuthFailed):
            secret = await off_loop(lambda: Accounts(home).secret(account.address))
            if not saved or saved.id != secret["client_id"]:
                return OAuthClient(secret["client_id"], secret["client_secret"])
    return saved


def _way_in(choices: Choices, old: Account | None, default: Via) -> Via:
    """Return the way in to save. Only the flag `--via` moves a connected account to another."""
    wanted = choices.shown.via if choices.shown else default
    if choices.via or not old:
        return choices.via or wanted
    if choices.shown and wanted != old.via:
        raise SignInAgain(old, f"its way in is {WAYS[old.via].name}")
    return old.via if (old.via == "imap") == (wanted == "imap") else wanted


def _require_scopes(login: NewLogin, needed: set[str], old: Account | None) -> None:
    if not (lacking := [scope for scope in sorted(needed) if not covers(login.scopes, scope)]):
        return
    if old:
        raise SignInAgain(old, f"this login lacks the permission {lacking[0]}")
    raise AuthFailed(
        "Google was not given permission to read mail, so nothing was connected.",
        "Sign in again, and leave every box ticked on Google's page.",
    )


async def _whose(login: NewLogin, choices: Choices, via: Via) -> str:
    if not any(covers(login.scopes, scope) for scope in (*LEAST_SCOPE.values(), LABELS)):
        raise AuthFailed(
            "Google granted no Gmail scope that Mailward can use.",
            "Sign in again, and tick every box on Google's page.",
        )
    if via != "hosted" and not login.address:
        from mailward.providers.gmail_api import whose_mailbox

        return (await whose_mailbox(login)).lower()
    if address := login.address or choices.address:
        return address
    raise AuthFailed(
        "This login lacks the scopes `openid email`, so Google did not say whose it is.",
        "Add --address, or sign in with `mailward connect --via hosted`.",
    )


async def _with_refresh_token(home: Home, address: str, login: NewLogin) -> dict[str, str]:
    """Return the secret to store. Google may give no new refresh token, but the old one works."""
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
    old, shown = accounts.find(account.address), choices.shown
    if old and old.via != account.via:
        notes.append(f"This replaces the {old.via} login. Restart any assistant that uses it.")
    now = choices.settings(home, account.address)
    if old and shown and (shown.allow, shown.label) != (now.allow, now.label or ""):
        notes.append(
            "It was connected already, so it keeps its own rules, not those shown for a new"
            " account. `mailward review` lets you change them."
        )
    # Rules first: a running server must never find the account without its fence.
    if (others := save_rules(home, account.address, choices)) and not old:
        notes.append(f"config.toml already had more settings for it: {', '.join(others)}.")
    return await off_loop(lambda: accounts.save(account, secret, choices.where)), tuple(notes)
