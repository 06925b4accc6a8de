"""The `mailward` command, put together from its parts."""

from typing import Annotated

import typer

from mailward import __version__
from mailward.cli import (
    accounts,
    approvals,
    connect,
    demo,
    doctor,
    history,
    install,
    pairing,
    rules,
    serve,
    switching,
)

# Typer's own tracebacks can print local variables, which here hold tokens and mail.
app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
for module in (
    demo,
    connect,
    install,
    serve,
    accounts,
    doctor,
    approvals,
    rules,
    pairing,
    history,
    switching,
):
    app.add_typer(module.commands)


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
