"""`mailward status` and `mailward disconnect`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.daemon import show_status, status_json
from mailward.cli.install import clients_with_entry
from mailward.cli.output import Json, interactive, print_json, report, say, working
from mailward.errors import Invalid
from mailward.home import Home

if TYPE_CHECKING:
    from mailward.admin.status import AccountStatus
    from mailward.auth.accounts import Account

commands = typer.Typer()
_KEPT_IN = {"keychain": "the keychain", "file": "a file"}
_HOW_TO_CONNECT = "Run `mailward connect`, or try `mailward demo` first."


@commands.command()
def status(as_json: Json = False) -> None:
    """Show each account's login, and what the assistant may do with it."""
    import asyncio

    from mailward.admin.daemon import daemon_status
    from mailward.admin.guidance import WAYS
    from mailward.admin.status import check, is_paused
    from mailward.auth.accounts import Accounts
    from mailward.config import SettingsSource

    async def check_all() -> list["AccountStatus"]:
        return await asyncio.gather(*(check(home, each) for each in Accounts(home).list()))

    home = Home.locate()
    SettingsSource(home.config).current()
    with working("Trying each login"):
        statuses = asyncio.run(check_all())
    if as_json:
        hint = {} if statuses else {"hint": _HOW_TO_CONNECT}
        accounts = [_as_json(home, each) for each in statuses]
        daemon = status_json(daemon_status(home))
        print_json({"accounts": accounts, "paused": is_paused(home), "daemon": daemon, **hint})
        return
    if not statuses:
        say(f"Not connected. {_HOW_TO_CONNECT}")
    if is_paused(home):
        say("Paused: nothing is sent or changed until `mailward resume`.", "yellow")
    for each in statuses:
        account = each.account
        say(f"{account.address} ({WAYS[account.via].name})", "bold")
        if problem := each.problem:
            say(f"  Not working: {problem.message}", "red")
            say(f"  {problem.hint}")
        else:
            kept_in = _KEPT_IN[account.kept_in]
            say(f"  Connected, and the login works. It is kept in {kept_in}.", "green")
        show_rules(home, each)
        if each.not_allowed:
            say(f"  Not allowed by you: {', '.join(each.not_allowed)}", "dim")
    if statuses:
        show_status(daemon_status(home))


def show_rules(home: Home, status: "AccountStatus") -> None:
    """Print what is served for an account, and each client's entry that is served otherwise."""
    from mailward.cli.clients.installed import installed_clients

    say(f"  In effect: {', '.join(status.in_effect) or 'nothing'}")
    if status.label:
        say(f"  Fence: only mail labelled {status.label}")
    if denied := [each for each in status.not_allowed if each in status.settings.deny]:
        say(f"  Denied, whatever a client's flags say: {', '.join(denied)}")
    if status.settings.dry_run:
        say("  Dry run: nothing is sent or changed.", "yellow")
    for capability, why in status.denials.items():
        say(f"  Not in effect: {capability}. {why}", "yellow")
    for client, own in status.differing(home, installed_clients()):
        fence = f", in mail labelled {own.label}" if own.label else ""
        gets = f"{', '.join(own.in_effect) or 'nothing'}{fence}"
        say(f"  {client.title} has `{client.flags}` in its entry, so it gets: {gets}", "yellow")


def _as_json(home: Home, status: "AccountStatus") -> dict[str, object]:
    from mailward.cli.clients.installed import installed_clients

    account, problem = status.account, status.problem
    not_allowed = {each: status.permissions.denial(each) for each in status.not_allowed}
    return {
        "address": account.address,
        "via": account.via,
        "secrets": account.kept_in,
        "scopes": None if account.scopes is None else sorted(account.scopes),
        "label": status.label,
        "capabilities": status.in_effect,
        "not_in_effect": status.denials | not_allowed,
        "denied": sorted(status.settings.deny),
        "clients": {
            client.name: {
                "flags": str(client.flags),
                "capabilities": own.in_effect,
                "label": own.label,
            }
            for client, own in status.differing(home, installed_clients())
        },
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
