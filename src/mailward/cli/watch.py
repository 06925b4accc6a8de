"""`mailward watch`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.context import with_app
from mailward.cli.output import say

if TYPE_CHECKING:
    from mailward.app import App

commands = typer.Typer()


@commands.command()
def watch(
    query: Annotated[str, typer.Option(metavar="Q", help="Only mail that matches this.")] = "",
    command: Annotated[
        str,
        typer.Option(
            "--exec", metavar="COMMAND", help="Run this for each, with the line on its input."
        ),
    ] = "",
) -> None:
    """Print a JSON line of ids for each new message, until you press Ctrl-C."""
    from mailward.daemon.watch import Watch

    async def follow(app: "App") -> None:
        app.accounts.never_wait_for_keys()
        await Watch(app, query, command, typer.echo, partial(say, error=True)).run()

    with_app(follow)
