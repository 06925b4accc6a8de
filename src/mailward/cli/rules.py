"""`mailward pause`, `resume` and `trust`."""

from contextlib import closing
from typing import Annotated

import typer

from mailward.cli.output import Json, print_json, say
from mailward.home import Home

commands = typer.Typer()
trust = typer.Typer(no_args_is_help=True, help="Choose who may get mail without your approval.")
commands.add_typer(trust, name="trust")

Entries = Annotated[
    list[str], typer.Argument(metavar="ADDRESS...", help="Addresses, or exact domains.")
]
Account = Annotated[
    str, typer.Option(metavar="ADDRESS", help="For this account only. Default: all.")
]


@commands.command()
def pause() -> None:
    """Stop every send and change, in every Mailward process, until `resume`."""
    _set_paused(True)
    say("Paused. Nothing is sent or changed until `mailward resume`.")


@commands.command()
def resume() -> None:
    """Undo `pause`. What it stopped waits for a fresh decision."""
    _set_paused(False)
    say("Resumed. `mailward outbox` shows what waits.")


def _set_paused(paused: bool) -> None:
    """Reads no settings: the brake must work while config.toml is broken."""
    from mailward.store import Store

    home = Home.locate()
    store = Store(home)
    with closing(store.database):
        store.set_paused(paused)


@trust.command()
def add(entries: Entries, account: Account = "") -> None:
    """Let mail go to these without asking you, unless it carries files or forwards."""
    from mailward.admin.trust import Trust

    added = Trust(Home.locate(), account).add(entries)
    say(f"Mail to {', '.join(added)} now leaves without your approval.")


@trust.command()
def remove(entries: Entries, account: Account = "") -> None:
    """Ask you again before mail goes to these."""
    from mailward.admin.trust import Trust

    removed = Trust(Home.locate(), account).remove(entries)
    say(f"No longer trusted: {', '.join(removed)}.")


@trust.command("list")
def show(account: Account = "", as_json: Json = False) -> None:
    """Show who is trusted."""
    from mailward.admin.trust import Trust

    trusting = Trust(Home.locate(), account)
    entries, own_lists = trusting.entries(), trusting.own_lists()
    if as_json:
        print_json({"trusted": entries, "accounts": own_lists})
        return
    say("\n".join(entries) or "No one is trusted: all mail waits for your approval.")
    for address, own in own_lists.items():
        say(f"For {address}, instead: {', '.join(own) or 'no one'}")
