"""`mailward install`."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.output import interactive, report, say
from mailward.errors import Invalid

if TYPE_CHECKING:
    from mailward.cli.clients import Client, Entry
    from mailward.config import Capability

commands = typer.Typer()
_NAMES = "claude-desktop, claude-code, cursor, vscode, codex, gemini or openclaw"
_RESTART = "Restart it to load the tools"
_SERVE = "Passed on to serve"


@commands.command()
def install(
    client: Annotated[
        str,
        typer.Argument(
            metavar="CLIENT",
            help=f"{_NAMES}. Left out, it asks.",
            autocompletion=lambda: re.split(", | or ", _NAMES),
        ),
    ] = "",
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
        typer.Option(
            metavar="ADDRESS", help="Only this account; repeatable.", rich_help_panel=_SERVE
        ),
    ] = None,
    tools: Annotated[
        str | None,
        typer.Option(metavar="SET", help="Another server's tool names.", rich_help_panel=_SERVE),
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="The practice mailbox.", rich_help_panel=_SERVE)
    ] = False,
) -> None:
    """Add Mailward to an assistant, keeping the rest of its configuration."""
    from mailward.cli.clients import CLIENTS, entries
    from mailward.config import Capability, parse_capabilities
    from mailward.config.model import check_tool_set

    if remove and only_print:
        raise Invalid("--print and --remove contradict each other.", "Give one of them.")
    if not client and interactive():
        if not (chosen := _ask_which("Which assistant?")):
            return
    elif not (chosen := CLIENTS.get("-".join(client.lower().split()))):
        raise Invalid(
            f"{client!r} is not a client that Mailward knows." if client else "Name a client.",
            f"Choose {_NAMES}. For any other, adapt `mailward install cursor --print`.",
        )
    if remove:
        _remove(chosen)
        return
    allowed = frozenset() if allow is None else parse_capabilities(allow)
    if allowed:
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
            _warn_of_logins(account or (), allowed)


def _warn_of_logins(named: Sequence[str], allowed: Collection["Capability"]) -> None:
    from mailward.auth.accounts import Accounts
    from mailward.home import Home
    from mailward.policy.capabilities import LEAST_SCOPE, covers

    accounts = Accounts(Home.locate())
    for address in (each.strip() for each in named if not accounts.find(each)):
        say(f"{address} is not connected, so it will not start. Run `mailward connect`.", "yellow")
    if not named and not accounts.list():
        say("No account is connected yet. Run `mailward connect`.", "yellow")
    for account in filter(None, map(accounts.find, named) if named else accounts.list()):
        held = account.scopes
        if held and (lacking := sorted(c for c in allowed if not covers(held, LEAST_SCOPE[c]))):
            problem = f"Google has not granted {', '.join(lacking)} for {account.address}."
            say(f"{problem} `mailward doctor` names the cure.", "yellow")


def _add(client: "Client", flags: Sequence[str]) -> None:
    from mailward.cli.clients import entries

    _have_it_quit(client)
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
    then = "Start it, then run `mailward doctor` to see that it kept the entry"
    say(f"Added Mailward to {client.title}. {then if client.process else _RESTART}.", "bold green")
    say(f"  File: {client.file}")
    say(f"  Runs: {' '.join([entry.command, *entry.args])}")
    if passed := entries.passed_in_env(client):
        say(f"  Passes on: {', '.join(passed)}")
    for name in entries.withheld(client):
        say(f'  {name} holds a password, so it was not copied. Add it to "env" there.', "yellow")
    if replaced and replaced.args != entry.args:  # its flags may have held a fence
        say(f"  In place of: {' '.join([replaced.command, *replaced.args])}", "yellow")
    if outcome.backup:
        say(f"  Backup: {outcome.backup}")


def _have_it_quit(client: "Client") -> None:
    if not client.is_running():
        return
    say(f"{client.title} is running, and would write its old settings back over this.", "yellow")
    if interactive():
        typer.confirm("Quit it fully, from its menu. Has it quit?", default=True, abort=True)
    else:
        say("Quit it fully, from its menu, then run this command again.", "yellow")


def _remove(client: "Client") -> None:
    from mailward.cli.clients import entries

    _have_it_quit(client)
    outcome = entries.remove_entry(client)
    if outcome.changed:
        say(f"Removed Mailward from {client.title}. Backup: {outcome.backup}")
    else:
        say(f"{client.title} has no Mailward entry in {client.file}.")


def offer_install(may_ask: bool = True) -> None:
    """The last step of `connect`. An existing entry is never replaced: it may carry flags."""
    if having := clients_with_entry():
        titles = ", ".join(each.title for each in having.values())
        say(f"\nMailward is already in {titles}. New accounts and rules need a restart there.")
    elif not (may_ask and interactive()):
        say(f"\nNext: `mailward install CLIENT`, where CLIENT is {_NAMES}.")
    elif chosen := _ask_which("\nAdd Mailward to an assistant now?"):
        try:
            _add(chosen, ())
        except Invalid as error:
            report(error)  # the account is connected all the same
    else:
        say("Later, run `mailward install CLIENT`.")


def clients_with_entry() -> dict[str, "Client"]:
    from mailward.cli.clients import CLIENTS

    return {name: client for name, client in CLIENTS.items() if _entry_in(client)}


def _ask_which(question: str) -> "Client | None":
    import asyncio

    from mailward.cli import keyboard
    from mailward.cli.clients import CLIENTS

    clients = sorted(CLIENTS.values(), key=lambda each: not each.seems_installed)
    say(question, "bold")
    for number, client in enumerate(clients, 1):
        say(f"  {number}. {client.title}{' (found here)' if client.seems_installed else ''}")
    index = asyncio.run(keyboard.choose("Its number (Enter skips):", len(clients)))
    return None if index is None else clients[index]


def _entry_in(client: "Client") -> "Entry | None":
    from mailward.cli.clients import read_entry

    try:
        return read_entry(client)
    except Invalid:
        return None
