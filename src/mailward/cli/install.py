"""`mailward install`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.output import interactive, report, say
from mailward.errors import Invalid

if TYPE_CHECKING:
    from mailward.cli.clients import Client, Entry

commands = typer.Typer()
_NAMES = "claude-desktop, claude-code, cursor, vscode, codex, gemini or openclaw"
_SERVE = "Passed on to serve"


@commands.command()
def install(
    client: Annotated[str, typer.Argument(metavar="CLIENT", help=f"{_NAMES}.")],
    only_print: Annotated[
        bool, typer.Option("--print", help="Print the lines to paste, and change nothing.")
    ] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take Mailward's entry out.")] = False,
    allow: Annotated[
        str | None,
        typer.Option(metavar="CAPS", help="What this client may do.", rich_help_panel=_SERVE),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="This client's fence.", rich_help_panel=_SERVE),
    ] = None,
    account: Annotated[
        list[str] | None,
        typer.Option(metavar="A", help="Only this account; repeatable.", rich_help_panel=_SERVE),
    ] = None,
    tools: Annotated[
        str | None,
        typer.Option(metavar="SET", help="Another server's tool names.", rich_help_panel=_SERVE),
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="The practice mailbox.", rich_help_panel=_SERVE)
    ] = False,
) -> None:
    """Add Mailward to an assistant's configuration, keeping everything else in it."""
    from mailward.cli.clients import CLIENTS, entries
    from mailward.settings import Capability, parse_capabilities
    from mailward.settings.model import check_tool_set

    if not (chosen := CLIENTS.get("-".join(client.lower().split()))):
        raise Invalid(
            f"{client!r} is not a client that Mailward knows.",
            f"Choose {_NAMES}. For any other, adapt `mailward install cursor --print`.",
        )
    if remove and only_print:
        raise Invalid("--print and --remove contradict each other.", "Give one of them.")
    if remove:
        _remove(chosen)
        return
    if allow is not None:
        allowed = parse_capabilities(allow)
        allow = ",".join(each for each in Capability if each in allowed)
    addresses = [("--account", each.lower()) for each in account or ()]
    flags = []
    for flag, value in [("--allow", allow), ("--label", label), *addresses, ("--tools", tools)]:
        if value is not None:
            if not value.strip():
                raise Invalid(f"{flag} is empty.", "Give it a value, or leave it out.")
            flags += [flag, value.strip()]
    if tools is not None:
        check_tool_set(tools.strip())
    if demo:
        flags.append("--demo")
    if only_print:
        say(f"For {chosen.file}:", "dim", error=True)
        typer.echo(entries.lines_to_paste(chosen, entries.serve_entry(flags)))
    else:
        _add(chosen, flags)
        if not demo and tools is None:
            _warn_if_not_connected(account or ())


def _warn_if_not_connected(named: Sequence[str]) -> None:
    from mailward.auth.accounts import Accounts
    from mailward.home import Home

    accounts = Accounts(Home.locate())
    for address in (each.strip() for each in named if not accounts.find(each)):
        say(f"{address} is not connected, so it will not start. Run `mailward connect`.", "yellow")
    if not named and not accounts.list():
        say("No account is connected yet. Run `mailward connect`.", "yellow")


def _add(client: "Client", flags: Sequence[str]) -> None:
    from mailward.cli.clients import entries

    entry = entries.serve_entry(flags)
    replaced = _entry_in(client)
    try:
        outcome = entries.write_entry(client, entry)
    except Invalid as error:
        typer.echo(entries.lines_to_paste(client, entry))
        raise Invalid(error.message, "Merge the lines above into it by hand.") from None
    if not outcome.changed:
        say(f"{client.title} already has Mailward, in {client.file}.")
        return
    say(f"Added Mailward to {client.title}. {client.restart} to load it.", "bold green")
    say(f"  File: {client.file}")
    say(f"  Runs: {' '.join([entry.command, *entry.args])}")
    if replaced and replaced.args != entry.args:  # its flags may have held a fence
        say(f"  In place of: {' '.join([replaced.command, *replaced.args])}", "yellow")
    if outcome.backup:
        say(f"  Backup: {outcome.backup}")


def _remove(client: "Client") -> None:
    from mailward.cli.clients import entries

    outcome = entries.remove_entry(client)
    if outcome.changed:
        say(f"Removed Mailward from {client.title}. Backup: {outcome.backup}")
    else:
        say(f"{client.title} has no Mailward entry in {client.file}.")


def offer_install(may_ask: bool = True) -> None:
    """The last step of `connect`. An existing entry is never offered: it may carry flags."""
    import asyncio

    from mailward.cli import keyboard
    from mailward.cli.clients import CLIENTS

    lacking = [each for each in CLIENTS.values() if not _entry_in(each)]
    if not (may_ask and interactive() and lacking):
        say(f"\nNext: `mailward install CLIENT`, where CLIENT is {_NAMES}.")
        return
    lacking.sort(key=lambda each: not each.seems_installed)
    say("\nAdd Mailward to an assistant now?", "bold")
    for number, client in enumerate(lacking, 1):
        say(f"  {number}. {client.title}{' (found here)' if client.seems_installed else ''}")
    index = asyncio.run(keyboard.choose("Its number (Enter skips):", len(lacking)))
    if index is None:
        say("Later, run `mailward install CLIENT`.")
        return
    try:
        _add(lacking[index], ())
    except Invalid as error:
        report(error)  # the account is connected all the same


def _entry_in(client: "Client") -> "Entry | None":
    from mailward.cli.clients import read_entry

    try:
        return read_entry(client)
    except Invalid:
        return None
