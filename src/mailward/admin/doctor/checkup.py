"""Every check in turn. None reads mail, and none changes the mailbox or the settings."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from itertools import chain

from mailward.admin.doctor import state
from mailward.admin.doctor.clients import check_client
from mailward.admin.doctor.database import check_database
from mailward.admin.doctor.findings import Finding, Status, any_broken, collect
from mailward.admin.doctor.logins import check_clock, check_login
from mailward.admin.doctor.phone import check_phone
from mailward.admin.doctor.redaction import Redactor
from mailward.admin.status import Installed
from mailward.auth.accounts import Account, Accounts
from mailward.config import Settings, SettingsSource
from mailward.config.source import read_config
from mailward.errors import MailwardError
from mailward.home import Home


@dataclass(frozen=True)
class Checkup:
    findings: list[Finding]  # not yet safe to show: see `redactor`
    redactor: Redactor
    accounts: Sequence[Account]  # those that were asked about

    def stands_in_the_way(self, account: Account) -> bool:
        """Return whether something that this account needs is broken."""
        return any_broken(
            each
            for each in self.findings
            if each.check in ("settings", "database", "outbox", "login")
            and each.about in ("", account.address)
        )


async def check_everything(home: Home, clients: Sequence[Installed], only: str = "") -> Checkup:
    """Run every check, for all accounts or `only` for one address."""
    findings = await collect("settings", state.check_google_address())
    tables: dict[str, Settings] = {}
    try:
        tables = SettingsSource(home.config).check(read_config(home.config))
    except MailwardError as error:
        findings.append(Finding.of("settings", error))
    usable = not any_broken(findings)

    everyone: list[Account] = []
    chosen: list[Account] = []
    try:
        everyone = Accounts(home).list()
        chosen = [Accounts(home).get(only)] if only else everyone
        findings += [] if everyone else [_NOT_CONNECTED]
    except MailwardError as error:
        findings.append(Finding.of("accounts", error))

    checks: list[tuple[str, AsyncIterator[Finding], str]] = []
    if tables:
        checks.append(("settings", state.check_settings(home, tables, everyone), ""))
    checks += [
        ("files", state.check_files(home), ""),
        ("keychain", state.check_keychain(tables.get("", Settings()), chosen), ""),
        ("database", check_database(home, chosen), ""),
        ("daemon", state.check_daemon(home), ""),
    ]
    if usable:
        checks.append(("phone", check_phone(home, tables), ""))
        checks.append(("clock", check_clock(chosen), ""))
        for account in chosen:
            settings = tables.get(account.address, tables[""])
            checks.append(("login", check_login(home, account, settings), account.address))
    else:
        findings += [_untried(each) for each in chosen]
    for client in clients:
        served = everyone if usable else None
        checks.append(("entry", check_client(home, client, served), client.title))
    findings += chain.from_iterable(await asyncio.gather(*(collect(*each) for each in checks)))
    if all(each.unreadable for each in clients):
        findings.append(_NOT_INSTALLED)

    labels = [name for each in tables.values() for name in (each.label, each.processed_label)]
    labels += [each.flags.label for each in clients if each.flags]
    redactor = Redactor(home, everyone, filter(None, labels), (each.file for each in clients))
    return Checkup(findings, redactor, chosen)


def _untried(account: Account) -> Finding:
    message = "It is not tried until the settings are mended."
    return Finding("login", Status.SKIPPED, message, about=account.address)


_NOT_CONNECTED = Finding(
    "accounts",
    Status.BROKEN,
    "No account is connected.",
    "Run `mailward connect`, or try `mailward demo` first.",
)
_NOT_INSTALLED = Finding(
    "clients",
    Status.WARNING,
    "Mailward was not found in any client that it knows.",
    "Run `mailward install CLIENT`. An entry in a project's own file is not seen from here.",
)
