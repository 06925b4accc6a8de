"""Whether a client's entry would start a server that works."""

import shutil
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

from mailward.admin import status as standings
from mailward.admin.doctor.findings import Finding, Status
from mailward.admin.doctor.logins import fence_is_wrong
from mailward.admin.status import Installed, ServeFlags
from mailward.auth.accounts import Account
from mailward.config import SettingsSource
from mailward.config.model import flag_overrides
from mailward.home import Home


async def check_client(
    home: Home, client: Installed, accounts: Sequence[Account] | None
) -> AsyncIterator[Finding]:
    """Check one client's entry. `accounts` is None if settings or accounts cannot be read."""
    if client.unreadable:
        cure = f"Compare its entry, if any, with `mailward install {client.name} --print`."
        yield Finding.of("entry", client.unreadable, client.title, Status.SKIPPED, cure)
        return
    faults = list(_starting(home, client))
    if client.flags and not client.flags.tools and accounts and client.uses(home):
        faults += [each async for each in _serving(home, client, client.flags, accounts)]
    for status, message, cure in faults or [(Status.OK, f"It is sound, in {client.file}.", "")]:
        yield Finding("entry", status, message, cure, client.title)


def _starting(home: Home, client: Installed) -> Iterator[tuple[Status, str, str]]:
    cure = client.reinstall
    if not shutil.which(client.command):
        yield Status.BROKEN, "Its command does not exist, or cannot be run.", cure
    elif not Path(client.command).is_absolute():
        yield Status.WARNING, "Its command is not absolute, and clients have a short PATH.", cure
    elif not client.is_this_copy:
        yield Status.WARNING, "It runs another installation than this command.", cure
    if client.flags is None:
        yield Status.BROKEN, "Its arguments are not ones that `mailward serve` takes.", cure
    if Home.locate(client.env) != home:
        message = "It uses another state folder (MAILWARD_HOME), which was not checked."
        yield Status.WARNING, message, cure
    if client.stripped:
        message = f"It does not pass on {', '.join(client.stripped)}."
        yield Status.WARNING, f"{message} The review page, keychain or network may fail.", cure


async def _serving(
    home: Home, client: Installed, flags: ServeFlags, accounts: Sequence[Account]
) -> AsyncIterator[tuple[Status, str, str]]:
    named = {each.strip().lower() for each in flags.accounts}
    for address in sorted(named - {each.address for each in accounts}):
        message = "An account on its --account flag is not connected"
        message += f": {address}." if "@" in address else "."
        yield Status.BROKEN, message, f"Connect it, or correct the flag. {client.reinstall}"
    overrides = flag_overrides(flags.allow, flags.label)
    for account in accounts if overrides else ():
        if named and account.address not in named:
            continue
        settings = SettingsSource(home.config, overrides=overrides).current(account.address)
        account_status = await standings.check(home, account, settings)
        if flags.label and fence_is_wrong(account_status):
            message = f"Its --label is not a label of {account.address}, so it will not start."
            yield (
                Status.BROKEN,
                message,
                f"Create the label, or correct the flag. {client.reinstall}",
            )
        if flags.allow and account_status.ungranted:
            lacking = ", ".join(account_status.ungranted)
            message = f"It allows {lacking}, which Google has not granted for {account.address}."
            # The new login replaces the old, so it must still serve every other client.
            others = SettingsSource(home.config).current(account.address).allow
            allow = ",".join(sorted(settings.allow | others))
            cure = (
                f"Run `{account.connect_command} --allow {allow}`."
                " Clients with no --allow of their own then get all of that too."
            )
            yield Status.BROKEN, message, cure
