"""`mailward status` and `mailward disconnect`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.install import clients_with_entry
from mailward.cli.output import Json, interactive, print_json, report, say, working
from mailward.errors import Invalid
from mailward.home import Home

if TYPE_CHECKING:
    from mailward.admin.status import Standing
    from mailward.auth.accounts import Account

commands = typer.Typer()
_KEPT_IN = {"keychain": "the keychain", "file": "a file"}
_HOW_TO_CONNECT = "Run `mailward connect`, or try `mailward demo` first."


@commands.command()
def status(as_json: Json = False) -> None:
    """Show each account's login, and what the assistant may do with it."""
    import asyncio

    from mailward.admin.guidance import WAYS
    from mailward.admin.status import check
    from mailward.auth.accounts import Accounts
    from mailward.config import SettingsSource

    async def check_all() -> list["Standing"]:
        return await asyncio.gather(*(check(home, each) for each in Accounts(home).list()))

    home = Home.locate()
    SettingsSource(home.config).current()
    with working("Trying each login"):
        standings = asyncio.run(check_all())
    if as_json:
        hint = {} if standings else {"hint": _HOW_TO_CONNECT}
        print_json({"accounts": [_as_json(each) for each in standings], **hint})
        return
    if not standings:
        say(f"Not connected. {_HOW_TO_CONNECT}")
    for standing in standings:
        account = standing.account
        say(f"{account.address} ({WAYS[account.via].name})", "bold")
        if problem := standing.problem:
            say(f"  Not working: {problem.message}", "red")
            say(f"  {problem.hint}")
        else:
            say(
                f"  Connected, and the login works. It is kept in {_KEPT_IN[account.kept_in]}.",
                "green",
            )
        show_rules(standing)
        if standing.not_allowed:
            say(f"  Not allowed by you: {', '.join(standing.not_allowed)}", "dim")


def show_rules(standing: "Standing") -> None:
    say(f"  In effect: {', '.join(standing.in_effect) or 'nothing'}")
    if standing.label:
        say(f"  Fence: only mail labelled {standing.label}")
    for capability, why in standing.obstacles.items():
        say(f"  Not in effect: {capability}. {why}", "yellow")


def _as_json(standing: "Standing") -> dict[str, object]:
    account, problem = standing.account, standing.problem
    not_allowed = {each: standing.permissions.denial(each) for each in standing.not_allowed}
    return {
        "address": account.address,
        "via": account.via,
        "secrets": account.kept_in,
        "scopes": None if account.scopes is None else sorted(account.scopes),
        "label": standing.label,
        "capabilities": standing.in_effect,
        "not_in_effect": standing.obstacles | not_allowed,
        "working": problem is None,
        "problem": problem
        and {"error": problem.code, "message": problem.message, "hint": problem.hint},
    }


@commands.command()
def disconnect(
    account: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Which one, if several are connected.")
    ] = None,
    everything: Annotated[
        bool,
        typer.Option("--all", help="Every account, and also the settings and the saved client."),
    ] = False,
    keep_log: Annotated[
        bool, typer.Option("--keep-log", help="Keep the log of what the assistant did.")
    ] = False,
    keep_grant: Annotated[
        bool | None,
        typer.Option(
            "--keep-grant/--revoke",
            help="Revoking signs out every tool in the same Google Cloud project."
            " Default: revoke, unless the login was imported.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Revoke an account's access and wipe what Mailward holds about it."""
    import asyncio

    from mailward.admin import disconnect

    if account and everything:
        raise Invalid("--account and --all contradict each other.", "Give one of them.")
    home = Home.locate()
    chosen = (
        _every_account(home)
        if everything
        else one_account(home, account, "Give --account or --all.")
    )
    if not chosen and not everything:
        say("No account is connected.")
        return
    if interactive():
        if any(disconnect.revokes(home, each, keep_grant) for each in chosen):
            say(f"{disconnect.REVOKING} --keep-grant leaves them signed in.", "yellow")
        what = "every account, and delete Mailward's settings" if everything else chosen[0].address
        typer.confirm(f"Disconnect {what}?", abort=True)
    for each in chosen:
        with working("Disconnecting"):
            notes = asyncio.run(disconnect.disconnect(home, each, keep_log, keep_grant))
        say(f"Disconnected {each.address}.", "bold")
        for note in notes:
            say(f"  {note}")
    if everything:
        left = disconnect.remove_state(home, keep_log)
        say(f"Removed Mailward's state from {home.path}.")
        if left:
            say(f"  Left there: {', '.join(left)}")
        for name, client in clients_with_entry().items():
            say(f"{client.title} still starts Mailward: `mailward install {name} --remove`.")


def _every_account(home: Home) -> list["Account"]:
    from mailward.admin.disconnect import CONNECTIONS_PAGE
    from mailward.auth.accounts import Accounts, Damaged

    try:
        return Accounts(home).list()
    except Damaged as error:
        cure = (
            f"Revoke its logins at {CONNECTIONS_PAGE} and delete them from the keychain yourself."
        )
        report(Invalid(error.message, cure))
        return []


def one_account(home: Home, address: str | None, if_several: str) -> list["Account"]:
    from mailward.auth.accounts import Accounts

    accounts = Accounts(home)
    connected = accounts.list()
    names = ", ".join(each.address for each in connected) or "none"
    if address is None:
        if len(connected) > 1:
            raise Invalid(f"Several accounts are connected: {names}.", if_several)
        return connected
    if not (found := accounts.find(address)):
        raise Invalid(f"{address} is not connected.", f"Connected: {names}.")
    return [found]
