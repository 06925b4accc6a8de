"""Taking over another product's rules and login. Rules go first, and nothing is replaced."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from mailward.admin.choices import Choices
from mailward.admin.connect import ImapServer, connect_imap, connect_oauth
from mailward.admin.migrate.auth_defaults import tells_whose
from mailward.admin.migrate.files import GMAIL_MCP, SAFE_GMAIL, owners_of
from mailward.admin.migrate.rules import cautions, edits_for
from mailward.admin.migrate.sources import CLIENT_URL, Legacy, charge, fetch_client, gmail_mcp_keys
from mailward.auth import oauth
from mailward.auth.accounts import Accounts
from mailward.auth.client import OAuthClient, SavedClient
from mailward.auth.consent import NewLogin
from mailward.auth.vault import Where
from mailward.config import SettingsSource
from mailward.config.editor import edit_config
from mailward.errors import AuthFailed, Conflict, MailwardError
from mailward.home import Home

_NEW_LOGIN = "Run `mailward auth` to sign in afresh."


class Import:
    """Imports one product. `tell` gets a line for each step; `choose_where` places a new login."""

    def __init__(
        self,
        home: Home,
        legacy: Legacy,
        tell: Callable[[str], None],
        choose_where: Callable[[str], Where],
    ) -> None:
        self._home = home
        self._accounts = Accounts(home)
        self._tell = tell
        self._choose_where = choose_where
        self.legacy = legacy

    def plan(self) -> Iterator[str]:
        """Describe what would be taken, with no secret. It changes and contacts nothing."""
        legacy = self.legacy
        for account, values in edits_for(self._home, legacy).items():
            for key, value in values.items():
                if not key.startswith("imported."):
                    shown = ", ".join(value) if isinstance(value, list) else str(value).lower()
                    yield f"{key}{account and f' of {account}'}: {shown}"
        yield from cautions(self._home, legacy)
        if legacy.sender:
            yield f"send.from: {legacy.sender}, unless it is set already"
        if legacy.client:
            yield f"the OAuth client {legacy.client.id}"
        elif legacy.client_url and legacy.token_file:
            yield f"the OAuth client at the address in {CLIENT_URL}, which will be contacted"
        if legacy.token_file:
            yield f"the login in {legacy.token_file}"
            if legacy.usage:
                yield "what it has counted against its limits in the last 30 days"
        if login := legacy.imap:
            yield f"the app password of {login.address} at {login.host}"
            yield f"label of {login.address}: {legacy.label}"

    async def take(self) -> None:
        """Raises if the login cannot be had. The rules have been taken by then."""
        if edits := edits_for(self._home, self.legacy):
            for account, values in edits.items():
                edit_config(self._home, values, account)
            self._tell(f"Its rules are now in {self._home.config}.")
        address = ""
        try:
            address = await (self._password() if self.legacy.imap else self._token())
        finally:
            self._sender(address)

    async def _token(self) -> str:
        legacy, client = self.legacy, self.legacy.client
        if legacy.login_fault:
            raise legacy.login_fault
        if legacy.client_url and legacy.token_file:
            client = await fetch_client(legacy.client_url)
        saved = SavedClient(self._home)
        if legacy.client and not saved.load():
            saved.save(legacy.client)
            self._tell("Its OAuth client is saved for later sign-ins.")
        if not legacy.token_file:
            return ""
        login = await self._refreshed(client)
        address = await _whose(login)
        if not self._is_connected(address):
            await connect_oauth(self._home, Choices(self._choose_where(address)), login)
            Accounts(self._home).mark_imported(address)
            self._tell(f"Connected {address}.")
        if legacy.product == GMAIL_MCP:
            self._note_token_file(legacy.token_file, address)
        if legacy.usage:
            charge(self._home, address, legacy.usage)
        return address

    def _note_token_file(self, file: Path, address: str) -> None:
        """Record whose token file it is, so that a server given it serves only that account."""
        for other in set(owners_of(file, self._home)) - {address}:
            edit_config(self._home, {"imported.token_file": None}, other)
        edit_config(self._home, {"imported.token_file": str(file)}, address)

    async def _refreshed(self, client: OAuthClient | None) -> NewLogin:
        legacy = self.legacy
        if not legacy.refresh_token:
            raise self._dead("It has no refresh token.", _NEW_LOGIN)
        if not client and legacy.product == SAFE_GMAIL:
            raise self._dead(
                "It was issued to the vendor's OAuth client, which is not on this computer.",
                "Run `mailward auth` to sign in with a client of your own. Or set"
                f" {CLIENT_URL} to the vendor's address, and import again.",
            )
        if not client:
            raise self._dead(
                f"Its OAuth client is missing from {gmail_mcp_keys()}.",
                f"Set GMAIL_OAUTH_PATH to that file and import again. Or: {_NEW_LOGIN}",
            )
        secret = {"client_id": client.id, "client_secret": client.secret}
        try:
            return await NewLogin.from_secret(secret | {"refresh_token": legacy.refresh_token})
        except oauth.Refused as refusal:
            raise self._dead(refusal.message, refusal.hint) from None

    def _dead(self, cause: str, cure: str) -> MailwardError:
        return AuthFailed(
            f"The token in {self.legacy.token_file} cannot be refreshed. {cause}", cure
        )

    async def _password(self) -> str:
        login, label = self.legacy.imap, self.legacy.label
        assert login
        fence = SettingsSource(self._home.config).current(login.address).label
        if fence and fence.casefold() != label.casefold():
            raise Conflict(
                f"config.toml fences {login.address} into {fence!r}, not {label!r}.",
                "Make the two agree, and import again.",
            )
        if self._is_connected(login.address):
            if not fence:
                self._tell(f"It has no fence, so give the server --label {label!r}.")
            return login.address
        where = self._choose_where(login.address)
        choices = Choices(where, "imap", label=label, address=login.address)
        server = ImapServer(login.host, login.port, login.tls, login.drafts_folder)
        await connect_imap(self._home, choices, server, login.password)
        self._tell(f"Connected {login.address}, fenced into {label}.")
        return login.address

    def _is_connected(self, address: str) -> bool:
        with suppress(AuthFailed):
            self._accounts.secret(address)
            self._tell(f"{address} is connected already, and keeps the login that it has.")
            return True
        return False

    def _sender(self, address: str) -> None:
        """Set `send.from` for one account. Set for all, it would stop the others writing."""
        sender = self.legacy.sender
        owners = [address] if address else [each.address for each in self._accounts.list()]
        address = owners[0] if owners else ""
        if not sender or SettingsSource(self._home.config).current(address).send.sender:
            return
        if len(owners) > 1:
            self._tell(f"Set send.from = {sender!r} yourself, for the account that it belongs to.")
            return
        edit_config(self._home, {"send.from": sender}, address)
        self._tell(f"Mail leaves from {sender}, which must be a verified alias.")


async def _whose(login: NewLogin) -> str:
    from mailward.providers.gmail_api import whose_mailbox

    if not (login.address or tells_whose(login.scopes)):
        names = ",".join(sorted(scope.rpartition("/")[2] for scope in login.scopes))
        raise AuthFailed(
            "Gmail does not say whose a login is if it can neither read nor draft.",
            f"Run `mailward auth --scopes {names}`, which also asks for the address.",
        )
    return login.address or (await whose_mailbox(login)).lower()
