"""`mailward allow`, `deny`, `fence`, `pause`, `resume` and `trust`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.accounts import show_rules
from mailward.cli.context import as_owner
from mailward.cli.output import Json, interactive, print_json, say, working
from mailward.cli.serve import CAPABILITIES
from mailward.errors import Invalid
from mailward.home import Home

if TYPE_CHECKING:
    from mailward.admin.owner import OwnerService
    from mailward.admin.rules import Rules

commands = typer.Typer()
trust = typer.Typer(no_args_is_help=True, help="Choose who may get mail without your approval.")
commands.add_typer(trust, name="trust")

Entries = Annotated[
    list[str], typer.Argument(metavar="ADDRESS...", help="Addresses, or exact domains.")
]
Account = Annotated[
    str, typer.Option(metavar="ADDRESS", help="For this account only. Default: all.")
]
Capabilities = Annotated[list[str], typer.Argument(metavar="CAPS", help=CAPABILITIES)]
_RESTART = "Restart your assistant to be sure that it gets this."


@commands.command()
def allow(capabilities: Capabilities, account: Account = "") -> None:
    """Let the assistant do more. It needs a real terminal."""
    from mailward.config import parse_capabilities

    rules = _rules(account)
    rules.allow(parse_capabilities(",".join(capabilities), "allow"))
    _show(rules, f"Allowed. {_RESTART}")


@commands.command()
def deny(capabilities: Capabilities, account: Account = "") -> None:
    """Take capabilities away at once, even where a client's entry has --allow."""
    from mailward.config import parse_capabilities

    rules = _rules(account)
    rules.deny(parse_capabilities(",".join(capabilities), "deny"))
    _show(rules, "Denied. It holds at once, in running servers too.")


@commands.command()
def fence(
    label: Annotated[str, typer.Argument(metavar="LABEL", help="A label that Gmail has.")] = "",
    off: Annotated[bool, typer.Option("--off", help="Remove the fence.")] = False,
    account: Account = "",
) -> None:
    """Show the assistant only the mail with one label."""
    import asyncio

    if off == bool(label.strip()):
        raise Invalid("Give either a label or --off.", "For example: mailward fence Assistant")
    rules = _rules(account)
    with working("Looking for the label"):
        asyncio.run(rules.fence(label.strip() or None))
    _show(rules, f"The fence is off. {_RESTART}" if off else "Fenced. It holds at once.")


@commands.command()
def pause() -> None:
    """Stop every send and change, in every Mailward process, until `resume`."""
    from mailward.admin.rules import set_paused

    set_paused(Home.locate(), True)
    say("Paused. Nothing is sent or changed until `mailward resume`.")


@commands.command()
def resume() -> None:
    """Undo `pause`. What it stopped waits for a fresh decision."""
    from mailward.admin.rules import set_paused

    set_paused(Home.locate(), False)
    say("Resumed. `mailward outbox` shows what waits.")


@trust.command()
def add(entries: Entries, account: Account = "") -> None:
    """Let mail go to these without asking you, unless it carries files or forwards."""
    say(f"Mail to {', '.join(_rules(account).trust(entries))} now leaves without your approval.")


@trust.command()
def remove(entries: Entries, account: Account = "") -> None:
    """Ask you again before mail goes to these."""
    say(f"No longer trusted: {', '.join(_rules(account).distrust(entries))}.")


@trust.command("list")
def show(account: Account = "", as_json: Json = False) -> None:
    """Show who is trusted."""
    entries, own_lists = _rules(account).trusted()
    if as_json:
        print_json({"trusted": entries, "accounts": own_lists})
        return
    say("\n".join(entries) or "No one is trusted: all mail waits for your approval.")
    for address, own in own_lists.items():
        say(f"For {address}, instead: {', '.join(own) or 'no one'}")


def _rules(account: str) -> "Rules":
    from mailward.admin.rules import Rules

    return Rules(Home.locate(), account, by_owner=interactive())


def _show(rules: "Rules", outcome: str) -> None:
    """Print the outcome, and what is now served for each account that it touched."""
    import asyncio

    from mailward.admin.status import AccountStatus
    from mailward.auth.accounts import Accounts
    from mailward.config import SettingsSource

    say(outcome, "green")
    home = Home.locate()
    for address in rules.addresses:
        settings = SettingsSource(home.config).current(address)
        say(address, "bold")
        show_rules(home, asyncio.run(AccountStatus.of(home, Accounts(home).get(address), settings)))
    as_owner(_name_stopped)


async def _name_stopped(owner: "OwnerService") -> None:
    for job, why in owner.stopped():
        say(
            f"“{job.payload.title}” ({job.id}) is scheduled, and will not go ahead. {why}", "yellow"
        )
