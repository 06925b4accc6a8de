"""`mailward daemon run`, `install`, `uninstall` and `status`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.context import with_app
from mailward.cli.output import Json, print_json, say
from mailward.home import Home

if TYPE_CHECKING:
    from mailward.admin.daemon import DaemonStatus

commands = typer.Typer()
daemon = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(daemon, name="daemon", help="Do scheduled work while no client is open.")


@daemon.command()
def run(
    home: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The state folder, as MAILWARD_HOME.")
    ] = None,
) -> None:
    """Run whatever is due, until you press Ctrl-C."""
    from mailward.daemon.loop import run_daemon

    if home:
        os.environ["MAILWARD_HOME"] = str(home)
    if with_app(run_daemon):
        os.execv(sys.executable, [sys.executable, *map(_for_exec, sys.orig_argv[1:])])


def _for_exec(argument: str) -> str:
    """Windows joins the arguments of `exec` with spaces, and quotes none."""
    return f'"{argument}"' if sys.platform == "win32" else argument


@daemon.command()
def install(
    only_print: Annotated[
        bool, typer.Option("--print", help="Show the service file, and change nothing.")
    ] = False,
) -> None:
    """Start the daemon now and whenever you log in. It needs no administrator."""
    from mailward.admin.service import service_for
    from mailward.config import SettingsSource

    home = Home.locate()
    service = service_for(home)
    if only_print:
        typer.echo(service.text, nl=False)
        return
    SettingsSource(home.config).current()
    home.create()
    service.install()
    say(f"Installed under {service.manager}: {service.file}")
    say("It works while you are logged in and the computer is awake.")
    say("`mailward daemon status` says whether it runs.")


@daemon.command()
def uninstall() -> None:
    """Stop the daemon and remove its service. What is scheduled stays so."""
    from mailward.admin.service import service_for

    service = service_for(Home.locate())
    if not service.installed:
        say("The daemon is not installed.")
        return
    service.uninstall()
    say("Removed. Scheduled mail and snoozes now wait for an open client.")


@daemon.command()
def status(as_json: Json = False) -> None:
    """Say whether the daemon runs. The exit status is 1 if it does not."""
    from mailward.admin.daemon import daemon_status

    found = daemon_status(Home.locate())
    if as_json:
        print_json(status_json(found))
    else:
        show_status(found)
    raise typer.Exit(0 if found.running else 1)


def status_json(found: "DaemonStatus") -> dict[str, object]:
    return {"running": found.running, "installed": found.installed, "message": found.message}


def show_status(found: "DaemonStatus") -> None:
    say(f"{found.message} {found.cure}".strip(), "yellow" if found.needs_attention else "")
