"""The one place where settings, adapters, guards and desks are put together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mailward.auth.accounts import Account, Accounts
from mailward.auth.tokens import Tokens
from mailward.desk.attachments import text_of
from mailward.desk.desk import Desk
from mailward.desk.office import Office
from mailward.desk.owner import Owner
from mailward.desk.questions import Announce
from mailward.desk.workspace import Directory, Workspace
from mailward.guard.budgets import Budgets
from mailward.guard.capabilities import Permissions
from mailward.guard.fence import Fence
from mailward.guard.screen import Screen
from mailward.guard.sieve import Sieve
from mailward.home import Home
from mailward.mailbox.opening import Password, open_mailbox
from mailward.mailbox.protocol import Feature, Numbering, Question
from mailward.settings import Capability, Settings, SettingsSource
from mailward.settings.loading import Table
from mailward.store import Store
from mailward.store.ledger import RequestLedger
from mailward.store.records import Item, Staging


@dataclass(frozen=True)
class Options:
    """What a command line or a tool set adds to config.toml; both tables have that file's shape."""

    accounts: Sequence[str] = ()
    tool_set: str = ""
    defaults: Table = field(default_factory=dict)  # the file beats these
    overrides: Table = field(default_factory=dict)  # these beat the file


class Wiring:
    """Does no I/O beyond reading local files, so that a server can answer at once."""

    def __init__(
        self, home: Home, options: Options | None = None, accounts: Accounts | None = None
    ) -> None:
        self.home = home
        self.options = options = options or Options()
        self.accounts = accounts or Accounts(home)
        self.settings = SettingsSource(home.config, options.defaults, options.overrides)
        self.settings.current()  # a broken file stops the program here
        self.store = Store(home, self.accounts.data_key)
        self.owner = Owner(self.store, self.open_desk)
        self.announce: Announce = _tell_no_one

    def office(self) -> Office:
        return Office(self._open_desks, self.store)

    def open_desk(self, address: str, staging: Staging) -> Desk:
        """Capabilities and fence are those of `staging`; the other rules are read afresh."""
        account = self.accounts.get(address)
        source = SettingsSource(self.home.config, staging.defaults, staging.overrides)

        def rules() -> Settings:
            return source.current(address)

        async def ask(question: Question) -> str:
            return await desk.questions.ask(question)

        async def announce(item: Item) -> None:
            await self.announce(item)

        allowed = frozenset(map(Capability, staging.capabilities))
        granted = Permissions(allowed, account.scopes, frozenset(Feature)).capabilities
        fixed = rules().model_copy(update={"label": staging.fence or None})
        own, ledger = self.store.own_mail(address, staging.fence), self.store.ledger(address)
        key, requests = self._key(account), RequestLedger(ledger)
        mailbox, sender = open_mailbox(account, key, granted, fixed, ask, requests)
        fence, screen = Fence(mailbox, staging.fence, rules, own), Screen(rules, own)
        sieve = Sieve(mailbox, fence, screen, text_of)
        work = Workspace(
            address=address,
            permissions=Permissions(allowed, account.scopes, mailbox.features),
            staging=staging,
            rules=rules,
            mail=fence,
            sieve=sieve,
            screen=screen,
            directory=Directory(
                *(mailbox.labels, mailbox.aliases, mailbox.marker, sieve.quota, mailbox.close),
                numbering=mailbox if isinstance(mailbox, Numbering) else None,
            ),
            store=self.store,
            ledger=ledger,
            budgets=Budgets(ledger, rules),
            own=own,
        )
        desk = Desk(work, sender, self.home, announce)
        return desk

    async def close(self) -> None:
        await self.owner.close()
        self.store.database.close()

    def _open_desks(self) -> list[Desk]:
        options = self.options
        named = [self.accounts.get(address.strip().lower()) for address in options.accounts]
        desks = []
        for account in dict.fromkeys(named or self.accounts.list()):
            settings = self.settings.current(account.address)
            staging = Staging(tuple(sorted(settings.allow)), settings.label or "", options.tool_set)
            staging = replace(staging, defaults=options.defaults, overrides=options.overrides)
            desks.append(self.open_desk(account.address, staging))
            self.owner.adopt(desks[-1])
        return desks

    def _key(self, account: Account) -> Tokens | Password:
        if account.via == "imap":
            return lambda: self.accounts.secret(account.address)["password"]
        return Tokens(self.accounts, account.address)


async def _tell_no_one(item: Item) -> None:
    """A command has no page to open; the item waits in the outbox."""
