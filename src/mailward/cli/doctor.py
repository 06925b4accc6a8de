"""`mailward doctor`."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from mailward import __version__
from mailward.cli.output import INTERRUPTED, Json, interactive, print_json, say, working
from mailward.errors import NotAllowed
from mailward.home import Home

if TYPE_CHECKING:
    from mailward.admin.doctor.checkup import Checkup
    from mailward.admin.doctor.findings import Finding
    from mailward.admin.owner import OwnerService
    from mailward.jobs.records import Job
    from mailward.providers.protocol import Question

commands = typer.Typer()
_STYLES = {"ok": "green", "note": "", "skipped": "dim", "warning": "yellow", "broken": "bold red"}


@commands.command()
def doctor(
    live: Annotated[
        bool,
        typer.Option(
            "--live", help="Also try a draft, a label and a mail on your account. Asks you first."
        ),
    ] = False,
    account: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Only this account. Default: all.")
    ] = "",
    as_json: Json = False,
) -> None:
    """Find what is wrong, and name each cure. The report is safe to share."""
    import asyncio

    from mailward.admin.doctor.checkup import check_everything
    from mailward.admin.doctor.findings import any_broken
    from mailward.cli.clients.installed import installed_clients

    # The dialogue shows an address and a mail, so it stays out of the report, which is stdout.
    with redirect_stdout(sys.stderr):
        if live and not interactive():
            raise NotAllowed(
                "--live needs your consent, typed at a terminal. Nothing was tried.",
                "Run `mailward doctor --live` yourself, or leave --live out.",
            )
        home = Home.locate()
        with working("Checking"):
            checkup = asyncio.run(check_everything(home, installed_clients(), account))
        finished = _try_live(home, checkup) if live else True
    findings = [checkup.redactor.finding(each) for each in checkup.findings]
    (_print_as_json if as_json else _print_as_text)(findings)
    raise typer.Exit(int(any_broken(findings)) if finished else INTERRUPTED)


def _try_live(home: Home, checkup: "Checkup") -> bool:
    """Run the live probes, and return False if the owner broke them off."""
    import asyncio

    from mailward.admin.doctor.findings import Finding, Status
    from mailward.admin.doctor.live import run_probes

    report = checkup.findings.append

    async def try_each() -> None:
        for account in checkup.accounts:
            if checkup.stands_in_the_way(account):
                message = "It is not tried until what is broken is mended."
                report(Finding("live", Status.SKIPPED, message, about=account.address))
            else:
                await run_probes(home, account, _AtTerminal(), report)

    try:
        asyncio.run(try_each())
    except (KeyboardInterrupt, typer.Abort):
        report(Finding("live", Status.SKIPPED, "You broke it off."))
        return False
    finally:
        say("\nThe report follows. It is safe to paste; the lines above are not.\n", "dim")
    return True


class _AtTerminal:
    async def consents(self, address: str, acts: Sequence[str]) -> bool:
        from mailward.cli import keyboard

        say(f"\nIn {address}, the live check will:", "bold")
        for act in acts or ["Do nothing, since this login cannot read."]:
            say(f"  - {act}")
        say("It changes none of your own mail.")
        print("Go ahead? [y/N]", end=" ", flush=True)
        return (await keyboard.next_line()).strip().lower() in ("y", "yes")

    async def answer(self, question: "Question") -> str:
        from mailward.cli.signin import ask_in_terminal

        return await ask_in_terminal(question)

    async def decide(self, owner: "OwnerService", job: "Job") -> "Job":
        from mailward.cli.approve import decide_at_terminal

        return await decide_at_terminal(owner, job)

    def watch(self, statement: str) -> None:
        say(f"Trying: {statement}", "dim")


def _versions() -> dict[str, str]:
    import platform

    return {"mailward": __version__, "python": platform.python_version(), "system": sys.platform}


def _print_as_json(findings: Sequence["Finding"]) -> None:
    from mailward.admin.doctor.findings import any_broken

    keys = ("about", "check", "status", "message", "cure")
    rows = [{key: getattr(each, key) for key in keys} for each in findings]
    print_json({"ok": not any_broken(findings), "versions": _versions(), "findings": rows})


def _print_as_text(findings: Sequence["Finding"]) -> None:
    say("Mailward {mailward}, Python {python}, {system}".format(**_versions()))
    width = max(len(each.check) for each in findings)
    for about in dict.fromkeys(["", *(each.about for each in findings)]):
        say(f"\n{about or 'This computer'}", "bold")
        for each in (each for each in findings if each.about == about):
            say(f"  {each.status:<7}  {each.check:<{width}}  {each.message}", _STYLES[each.status])
            if each.cure:
                say(f"{'':<{width + 13}}{each.cure}")
    statuses = [each.status.value for each in findings]
    say(f"\nBroken: {statuses.count('broken')}. Warnings: {statuses.count('warning')}.", "bold")
