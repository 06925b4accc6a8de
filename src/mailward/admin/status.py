"""Reports what the model may do with an account, through each client, and if its login works."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, get_args

from mailward.admin.verify import CANNOT_CHECK_LABEL, fenced_query, opened
from mailward.auth.accounts import Account, Accounts
from mailward.auth.tokens import Tokens, off_loop
from mailward.config import Capability, Settings, SettingsSource
from mailward.config.model import TOOL_SETS, flag_overrides
from mailward.errors import Invalid, MailwardError, Unavailable
from mailward.features import Feature
from mailward.home import Home
from mailward.policy.budgets import BudgetName, Budgets
from mailward.policy.capabilities import READONLY, Permissions, covers
from mailward.providers.factory import imap_login
from mailward.store import Store


@dataclass(frozen=True)
class ServeFlags:
    allow: str | None = None
    label: str | None = None
    accounts: Sequence[str] = ()
    tools: str = ""  # a drop-in tool set
    demo: bool = False

    def __str__(self) -> str:
        given = {"--tools": self.tools, "--allow": self.allow, "--label": self.label}
        return " ".join(f"{flag} {value}" for flag, value in given.items() if value)

    def cover(self, address: str) -> bool:
        return not self.accounts or address in (each.strip().lower() for each in self.accounts)

    def settings(self, home: Home, address: str) -> Settings:
        """Return the settings of a server that is started with these flags."""
        defaults = {"allow": TOOL_SETS[self.tools]} if self.tools else {}
        source = SettingsSource(home.config, defaults, flag_overrides(self.allow, self.label))
        return source.current(address)


@dataclass(frozen=True)
class Installed:
    """Mailward's entry in one client."""

    name: str  # as `mailward install` takes it
    title: str
    file: Path
    unreadable: MailwardError | None = None  # if so, nothing below is known
    command: str = ""
    is_this_copy: bool = True
    flags: ServeFlags | None = None  # None: `serve` would refuse them
    env: Mapping[str, str] = field(default_factory=dict)
    stripped: Sequence[str] = ()  # variables that the client would have to pass on, and does not

    @property
    def reinstall(self) -> str:
        return f"Run `mailward install {self.name}` again, with the flags that you want."

    def uses(self, home: Home) -> bool:
        """Return whether it serves the accounts of this state folder."""
        return self.flags is not None and not self.flags.demo and Home.locate(self.env) == home


@dataclass(frozen=True)
class AccountStatus:
    account: Account
    settings: Settings
    features: frozenset[Feature]
    problem: MailwardError | None = None

    @classmethod
    async def of(
        cls, home: Home, account: Account, settings: Settings, problem: MailwardError | None = None
    ) -> Self:
        """Return the status without contacting anyone: a provider knows its own features."""
        key = "never sent" if account.via == "imap" else Tokens(Accounts(home), account.address)
        async with opened(account, key, settings) as mailbox:
            return cls(account, settings, mailbox.features, problem)

    @property
    def label(self) -> str | None:
        return self.settings.label

    @property
    def permissions(self) -> Permissions:
        return Permissions(self.settings.allow, self.account.scopes, self.features)

    @property
    def in_effect(self) -> list[Capability]:
        return [each for each in Capability if each in self.settings.allow - self.denials.keys()]

    @property
    def not_allowed(self) -> list[Capability]:
        return [each for each in Capability if each not in self.settings.allow]

    @property
    def possible(self) -> frozenset[Capability]:
        """What this way in could do, given every permission."""
        return Permissions(frozenset(Capability), None, self.features).capabilities

    @property
    def ungranted(self) -> list[Capability]:
        """What is allowed and possible, and lacks its scope at Google."""
        lacking = (self.settings.allow & self.possible) - self.permissions.capabilities
        return [each for each in Capability if each in lacking]

    @property
    def denials(self) -> dict[Capability, str]:
        """For each capability that is allowed and yet not in effect: why, and the cure."""
        cure = f" Run `{self.account.connect_command}` and leave every box ticked on Google's page."
        denials = {each: self.permissions.denial(each) for each in Capability}
        if self.label and not denials[Capability.FILTERS]:
            denials[Capability.FILTERS] = "Filters reach all mail, so a fence turns them off."
        return {
            each: denial + (cure if each in self.ungranted else "")
            for each, denial in denials.items()
            if denial and each in self.settings.allow
        }

    def differing(
        self, home: Home, clients: Iterable[Installed]
    ) -> list[tuple[Installed, "AccountStatus"]]:
        """Return each client whose entry's flags change what is served, with what it gets."""
        address, found = self.account.address, []
        for client in clients:
            if client.flags and client.uses(home) and client.flags.cover(address):
                settings = client.flags.settings(home, address)
                own = AccountStatus(self.account, settings, self.features)
                if (own.in_effect, own.label) != (self.in_effect, self.label):
                    found.append((client, own))
        return found

    def budgets_left(self, home: Home) -> dict[str, int | None]:
        """Return the room in each budget. It is empty while the database cannot be read."""
        with closing((store := Store(home)).database), suppress(Unavailable):
            budgets = Budgets(store.budget_usage(self.account.address), lambda: self.settings)
            return {name: budgets.left(name) for name in get_args(BudgetName)}
        return {}


def is_paused(home: Home) -> bool:
    with closing((store := Store(home)).database), suppress(Unavailable):
        return home.database.exists() and store.paused
    return False


async def check(home: Home, account: Account, settings: Settings | None = None) -> AccountStatus:
    """Try the login and look the fence up. It reads no mail, so Google asks no question."""
    accounts = Accounts(home)
    settings = settings or SettingsSource(home.config).current(account.address)
    try:
        if account.via == "imap":
            from mailward.providers.imap import check_login

            secret = await off_loop(lambda: accounts.secret(account.address))
            await check_login(imap_login(account, secret["password"]), settings.label)
        else:
            tokens = Tokens(accounts, account.address)
            reading = settings.model_copy(update={"allow": frozenset({Capability.READ})})
            async with opened(account, tokens, reading) as mailbox:
                await tokens.access_token()
                account = accounts.get(account.address)  # a refresh tells which scopes still stand
                if covers(account.scopes or (), READONLY):
                    label = settings.label
                    await (fenced_query(mailbox, label) if label else mailbox.labels())
    except MailwardError as error:
        return await AccountStatus.of(home, account, settings, error)
    return await AccountStatus.of(home, account, settings)


async def require_label(home: Home, account: Account, label: str) -> None:
    """Raise unless the account has this label. A server with a mistyped fence would not start."""
    settings = SettingsSource(home.config).current(account.address)
    status = await check(home, account, settings.model_copy(update={"label": label}))
    if status.problem:
        raise status.problem
    if not status.permissions.has_scope(READONLY):
        raise Invalid(CANNOT_CHECK_LABEL, f"Run `{account.connect_command} --label NAME`.")
