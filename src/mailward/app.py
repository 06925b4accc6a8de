"""Puts settings, providers, gates and services together."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

from mailward.auth.accounts import Account, Accounts
from mailward.auth.tokens import Tokens
from mailward.config import Capability, Settings, SettingsSource
from mailward.config.source import Table
from mailward.errors import MailwardError
from mailward.features import Feature
from mailward.home import Home
from mailward.jobs.context import Announce, JobContext
from mailward.jobs.records import Grant, Job, Phase
from mailward.jobs.table import JobTable
from mailward.jobs.writer import Writer
from mailward.policy.budgets import Budgets
from mailward.policy.capabilities import Permissions
from mailward.providers.factory import Password, open_mailbox
from mailward.providers.protocol import Question
from mailward.services.account import AccountServices
from mailward.services.open_account import OpenAccount, engine_of
from mailward.services.router import AccountRouter
from mailward.store import Store
from mailward.store.cipher import Cipher
from mailward.store.database import Database
from mailward.view.fence import MailView
from mailward.view.search import GuardedSearch


@dataclass(frozen=True)
class Options:
    """What a command line or a tool set adds to config.toml; both tables have that file's shape."""

    accounts: Sequence[str] = ()
    tool_set: str = ""
    defaults: Table = field(default_factory=dict)  # the file beats these
    overrides: Table = field(default_factory=dict)  # these beat the file
    at_most: frozenset[Capability] = frozenset(Capability)
    never_runs: frozenset[Capability] = frozenset()  # its tools may stage such jobs, and no more


class App:
    """Opens each account's services. It reads only local files, so a server can answer at once."""

    def __init__(
        self, home: Home, options: Options | None = None, accounts: Accounts | None = None
    ) -> None:
        self.home = home
        self.options = options = options or Options()
        self.accounts = accounts or Accounts(home)
        self.settings = SettingsSource(home.config, options.defaults, options.overrides)
        self.settings.current()  # a broken file stops the program here
        self.cipher = Cipher(self.accounts.data_key)
        self.store = Store(home, self.cipher)
        self.jobs = JobTable(self._job_database(), self.cipher)
        self.announce: Announce = _tell_no_one
        self._grants: dict[str, Grant] = {}  # of the accounts served, as they were at the start
        self._opened: dict[str, OpenAccount] = {}

    def router(self) -> AccountRouter:
        return AccountRouter(self._open_all, self.store)

    def services(self, address: str, grant: Grant) -> OpenAccount:
        """Return the account's services under `grant`, narrowed by today's settings.

        They check capabilities on each use. A fence is built in, so a new one opens new services.
        """
        services = self._cached(address, grant)
        return self._cached(
            address, replace(grant, fence=services.context.rules().label or grant.fence)
        )

    async def run_due(self, served: Sequence[AccountServices] | None = None) -> list[Job]:
        """Start in the background each approved job that is due, under its own grant.

        A server passes what it `served`, and then takes up only what those capabilities cover.
        """
        started = []
        for job_id in (
            self.jobs.due() if self.home.database.exists() and not self.store.paused else ()
        ):
            with suppress(MailwardError):  # one locked or broken account does not hold up the rest
                if served is None or any(each.has_job(job_id) for each in served):
                    await self.accounts.load_keys([self.jobs.account_of(job_id) or ""])
                if served is None or any(self._covers(each, job_id) for each in served):
                    job = self.jobs.get(job_id)
                    started.append(job := self.services(job.account, job.grant).engine.resume(job))
                    if job.phase is Phase.WAITING:
                        await self.announce(job)
        return started

    def _covers(self, services: AccountServices, job_id: str) -> bool:
        if not services.has_job(job_id) or services.rules().dry_run:
            return False
        allowed = services.permissions.allowed - self.options.never_runs
        return engine_of(services).needs(self.jobs.get(job_id)) <= allowed

    def _cached(self, address: str, grant: Grant) -> OpenAccount:
        key = json.dumps([address, asdict(grant)], sort_keys=True)
        if key not in self._opened:
            self._opened[key] = self._open(address, grant)
        return self._opened[key]

    def _open(self, address: str, grant: Grant) -> OpenAccount:
        account = self.accounts.get(address)
        source = self.settings.with_flags(grant.defaults, grant.overrides)

        def rules() -> Settings:
            return source.current(address)

        async def ask(question: Question) -> str:
            return await services.questions.ask(question)

        async def announce(job: Job) -> None:
            await self.announce(job)

        allowed = frozenset(map(Capability, grant.capabilities))
        granted = Permissions(allowed, account.scopes, frozenset(Feature)).capabilities
        fixed = rules().model_copy(update={"allow": allowed, "label": grant.fence or None})
        own, budget_usage = (
            self.store.own_mail(address, grant.fence),
            self.store.budget_usage(address),
        )
        key, usage = self._key(account), self.store.quota(address)
        mailbox, sender = open_mailbox(account, key, granted, fixed, ask, usage)
        fence = MailView(mailbox, grant.fence, rules, own)
        budgets = Budgets(budget_usage, rules)

        def charge(terms: Collection[str]) -> None:
            digests = [self.cipher.digest(address, term) for term in terms]
            budgets.spend_on_new("search_terms", digests)

        context = JobContext(
            address=address,
            granted=Permissions(allowed, account.scopes, mailbox.features),
            grant=grant,
            rules=rules,
            mail=fence,
            guarded_search=GuardedSearch(fence, charge),
            store=self.store,
            jobs=self.jobs,
            budget_usage=budget_usage,
            budgets=budgets,
            own=own,
        )
        services = OpenAccount(context, Writer(context, mailbox, sender), self.home, announce)
        return services

    async def close(self) -> None:
        for services in list(self._opened.values()):
            await services.close()
        self.store.database.close()

    def _open_all(self) -> list[OpenAccount]:
        options = self.options
        if not self._grants:
            named = [self.accounts.get(address.strip().lower()) for address in options.accounts]
            for account in named or self.accounts.list():
                settings = self.settings.current(account.address)
                self._grants[account.address] = Grant(
                    capabilities=tuple(sorted(settings.allow & options.at_most)),
                    fence=settings.label or "",
                    tool_set=options.tool_set,
                    defaults=options.defaults,
                    overrides=options.overrides,
                )
        # A disconnected account has lost its rules, and its open connection must not outlive them.
        grants = self._grants.items()
        return [self.services(one, grant) for one, grant in grants if self.accounts.find(one)]

    def _job_database(self) -> Database:
        return self.store.database

    def _key(self, account: Account) -> Tokens | Password:
        if account.via == "imap":
            return lambda: self.accounts.secret(account.address)["password"]
        return Tokens(self.accounts, account.address)


async def _tell_no_one(job: Job) -> None:
    """Do nothing: a command has no page to open, and the job waits in the outbox."""
