"""Where an account stands: what the model may do with it, and whether its login works."""

from dataclasses import dataclass

from mailward.admin.adapters import opened
from mailward.admin.verify import fenced_query
from mailward.auth.accounts import Account, Accounts
from mailward.auth.tokens import Tokens, off_loop
from mailward.config import Capability, Settings, SettingsSource
from mailward.errors import MailwardError
from mailward.home import Home
from mailward.policy.capabilities import READONLY, Permissions
from mailward.providers.factory import imap_login
from mailward.providers.protocol import Feature


@dataclass(frozen=True)
class Standing:
    account: Account
    label: str | None
    permissions: Permissions
    problem: MailwardError | None = None

    @classmethod
    def of(
        cls,
        account: Account,
        settings: Settings,
        features: frozenset[Feature],
        problem: MailwardError | None = None,
    ) -> "Standing":
        permissions = Permissions(settings.allow, account.scopes, features)
        return cls(account, settings.label, permissions, problem)

    @property
    def in_effect(self) -> list[Capability]:
        return [each for each in Capability if each in self.permissions.capabilities]

    @property
    def not_allowed(self) -> list[Capability]:
        return [each for each in Capability if each not in self.permissions.allowed]

    @property
    def ungranted(self) -> list[Capability]:
        """Allowed and possible, but Google has not granted its scope."""
        permissions = self.permissions
        if_granted = Permissions(permissions.allowed, None, permissions.features).capabilities
        return [each for each in Capability if each in if_granted - permissions.capabilities]

    @property
    def obstacles(self) -> dict[Capability, str]:
        """For each capability that is allowed and yet not in effect: why, and the cure."""
        permissions = self.permissions
        if_granted = Permissions(permissions.allowed, None, permissions.features)
        cure = f"Run `{self.account.connect_command}` and leave every box ticked on Google's page."
        return {
            each: if_granted.denial(each) or f"{permissions.denial(each)} {cure}"
            for each in Capability
            if each in permissions.allowed - permissions.capabilities
        }


async def check(home: Home, account: Account, settings: Settings | None = None) -> Standing:
    """Tries the login. It reads no mail, so it raises none of Google's questions."""
    accounts = Accounts(home)
    settings = settings or SettingsSource(home.config).current(account.address)
    problem = None
    tokens = Tokens(accounts, account.address)
    try:
        if account.via == "imap":
            from mailward.providers.imap import check_login

            secret = await off_loop(lambda: accounts.secret(account.address))
            await check_login(imap_login(account, secret["password"]), settings.label)
        else:
            await tokens.access_token()
            account = accounts.get(account.address)  # a refresh tells which scopes still stand
            await _reach_gmail(account, tokens, settings)
    except MailwardError as error:
        problem = error
    # An adapter knows its features without logging in, so they can be shown for a dead login too.
    key = "never sent" if account.via == "imap" else tokens
    async with opened(account, key, settings) as mailbox:
        return Standing.of(account, settings, mailbox.features, problem)


async def _reach_gmail(account: Account, tokens: Tokens, settings: Settings) -> None:
    reading = settings.model_copy(update={"allow": frozenset({Capability.READ})})
    if Permissions(reading.allow, account.scopes, frozenset()).has_scope(READONLY):
        async with opened(account, tokens, reading) as mailbox:
            await (fenced_query(mailbox, settings.label) if settings.label else mailbox.labels())
