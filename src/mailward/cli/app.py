"""The `mailward` command, put together from its parts."""

from typing import Annotated

import typer

from mailward import __version__
from mailward.cli import (
    accounts,
    approvals,
    connect,
    daemon,
    demo,
    doctor,
    history,
    install,
    migrate,
    pairing,
    phone,
    rules,
    scheduled,
    serve,
    watch,
)
from mailward.cli.help import Group, add_commands

_HEADINGS = {
    "Get started": (demo, connect, install, serve),
    "Look after your accounts": (accounts, doctor),
    "Decide on what the assistant asks": (approvals, scheduled, phone),
    "Set rules": (rules, pairing),
    "Work without a chat": (daemon, watch),
    "Look back": (history,),
    "Come from another server": (migrate,),
}

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    # Typer's own tracebacks can print local variables, which here hold tokens and mail.
    pretty_exceptions_enable=False,
)
for heading, modules in _HEADINGS.items():
    for module in modules:
        add_commands(app, module.commands, heading)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"mailward {__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Let an AI assistant work in your Gmail without being trusted with it.

    New here? Try `mailward demo`, then `mailward connect`.
    """
