"""Starts a drop-in tool set, with the account and settings that its product's variables give."""

import logging
import os
import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mailward.admin.migrate.files import (
    GMAIL_MCP,
    GMAIL_READER,
    SAFE_GMAIL,
    TOKEN_PATH,
    gmail_mcp_pairs,
    gmail_mcp_tokens,
    owners_of,
    require_imported,
)
from mailward.admin.migrate.reader_login import ADDRESS, LABEL, PASSWORD, ReaderVariables
from mailward.app import App, Options
from mailward.auth.accounts import Account, Accounts
from mailward.config import Capability, SettingsSource
from mailward.config.model import TOOL_SETS, check_tool_set
from mailward.config.source import layered
from mailward.errors import AuthFailed, Invalid, MailwardError
from mailward.home import Home
from mailward.providers.imap.login import ImapLogin
from mailward.server.toolset import MakeToolSet
from mailward.services.router import AccountRouter
from mailward.store.database import Database, MemoryDatabase

_log = logging.getLogger(__name__)
_READER_AT_MOST = frozenset(map(Capability, TOOL_SETS[GMAIL_READER]))
_LOGIN_HINT = f"The owner must check {ADDRESS} and {PASSWORD}, and that IMAP is switched on."


def launch(name: str, home: Home, options: Options) -> tuple[App, MakeToolSet]:
    check_tool_set(name)
    start = {SAFE_GMAIL: _safe_gmail, GMAIL_MCP: _gmail_mcp, GMAIL_READER: _gmail_reader}[name]
    defaults = layered({"allow": TOOL_SETS[name]}, options.defaults)
    app, make_tool_set = start(home, replace(options, tool_set=name, defaults=defaults))
    if "allow" not in options.overrides:
        _warn_if_narrowed(name, app)
    return app, make_tool_set


def _safe_gmail(home: Home, options: Options) -> tuple[App, MakeToolSet]:
    from mailward.server.compat.safe_gmail import DEFAULTS, tool_set
    from mailward.server.compat.safe_gmail.send import switched_off

    defaults = layered(DEFAULTS, options.defaults)
    app = App(home, replace(options, defaults=defaults, never_runs=switched_off()))
    return app, partial(tool_set, partial(require_imported, SAFE_GMAIL, home))


def _gmail_mcp(home: Home, options: Options) -> tuple[App, MakeToolSet]:
    from mailward.server.compat.gmail_mcp import tool_set
    from mailward.server.compat.gmail_mcp.environment import Environment

    environment = Environment.read(gmail_mcp_pairs())
    options = replace(
        options,
        accounts=_gmail_mcp_account(home, options.accounts),
        defaults=layered(environment.defaults, options.defaults),
        overrides=layered(options.overrides, environment.restrictions),
    )
    check = partial(require_imported, GMAIL_MCP, home)
    return App(home, options), partial(tool_set, environment, check)


def _gmail_reader(home: Home, options: Options) -> tuple[App, MakeToolSet]:
    from mailward.server.compat.gmail_reader import Leads

    app = _ReaderApp(home, options)
    hint = _LOGIN_HINT if isinstance(app.accounts, _GivenAccount) else ""
    return app, Leads(app.problem, hint).tool_set


def _warn_if_narrowed(name: str, app: App) -> None:
    """Log which capabilities `allow` leaves out. The owner reads that; the model is never told."""
    account = next(iter(app.options.accounts), "")
    if not account and len(connected := app.accounts.list()) == 1:
        account = connected[0].address
    if lacking := set(app.options.defaults["allow"]) - app.settings.current(account).allow:
        _log.warning(
            "`allow` in %s leaves out %s, which the %s tools use. Add them there if you want them.",
            app.home.config,
            ", ".join(sorted(lacking)),
            name,
        )


def _gmail_mcp_account(home: Home, named: Sequence[str]) -> Sequence[str]:
    """Return the one account to serve: that which was imported from this server's token file."""
    connected = [account.address for account in Accounts(home).list()]
    if len(named) == 1 or not (named or connected):
        return named
    file, choices = gmail_mcp_tokens(), f"--account once, as one of: {', '.join(connected)}."
    if not named and (owners := [each for each in owners_of(file, home) if each in connected]):
        return owners[:1]
    if not named and os.environ.get(TOKEN_PATH) and file.exists():
        # A second entry in a client's config must not open the first one's mailbox.
        raise Invalid(
            f"The login in {file}, which {TOKEN_PATH} names, is not imported.",
            f"Run `mailward import` with that variable set. Or give {choices}",
        )
    if len(named or connected) > 1:
        raise Invalid("The gmail-mcp tools work on one account at a time.", f"Give {choices}")
    return named


class _GivenAccount(Accounts):
    """The login in gmail-reader's variables. It is never saved."""

    def __init__(self, login: ImapLogin) -> None:
        server = (login.host, login.port, login.tls, login.gmail, login.drafts_folder)
        self._account = Account(login.address, "imap", None, *server)
        self._password = login.password
        self._key = secrets.token_bytes(32)

    def find(self, address: str) -> Account | None:
        return self._account if address.strip().lower() == self._account.address else None

    def secret(self, address: str) -> dict[str, str]:
        return {"password": self._password}

    def data_key(self, address: str) -> bytes:
        return self._key

    def list(self) -> list[Account]:
        return [self._account]


class _UncheckedRouter(AccountRouter):
    async def check_fences(self) -> None:
        """Do nothing: gmail-reader starts whatever is wrong, and each call reports it."""


class _ReaderApp(App):
    """The app as gmail-reader's variables set it up. With a `problem`, no mailbox is opened."""

    def __init__(self, home: Home, options: Options) -> None:
        self.problem: MailwardError | None = None
        variables, accounts = ReaderVariables.of(os.environ), Accounts(home)
        source = SettingsSource(home.config, options.defaults, options.overrides)
        try:
            if variables.password:
                accounts = _GivenAccount(variables.login())
            address = _reader_account(accounts, [*options.accounts, variables.address])
            fence = variables.fence(source.current(address).label)
            fixed = {"label": fence} if variables.label else {}  # the variable counts as a flag
            overrides = {**options.overrides, **fixed}
            options = replace(
                options, accounts=[address], overrides=overrides, at_most=_READER_AT_MOST
            )
        except (Invalid, AuthFailed) as problem:
            self.problem = problem
        super().__init__(home, options, accounts)

    def _job_database(self) -> Database:
        # No other process has a given account's key. The log, budgets and pause are still shared.
        given = isinstance(self.accounts, _GivenAccount)
        return MemoryDatabase(self.home) if given else self.store.database

    def router(self) -> AccountRouter:
        return _UncheckedRouter(list if self.problem else self._open_all, self.store)


def _reader_account(accounts: Accounts, named: list[str]) -> str:
    known = {each.address for each in accounts.list()}
    wanted = {each.strip().lower() for each in named if each} or known
    if len(wanted) > 1:
        raise Invalid(
            "These tools work in one account, and there are several to choose from.",
            f"Name one, by {ADDRESS} or by --account.",
        )
    if not wanted & known:
        raise Invalid(
            f"{PASSWORD if wanted else ADDRESS} is not set, and no such account is connected.",
            f"Set {ADDRESS}, {PASSWORD} and {LABEL}, or run `mailward connect` in a terminal.",
        )
    return wanted.pop()
