"""`mailward demo`, and the practice mailbox behind it and behind `serve --demo`."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.output import say
from mailward.errors import Invalid
from mailward.home import Home

if TYPE_CHECKING:
    from mailward.practice import Mailbox

commands = typer.Typer()
_ADDRESS = "sam@example.com"
_LOADED = "Loaded"


@commands.command()
def demo(
    mail: Annotated[
        list[Path] | None,
        typer.Argument(metavar="MAIL...", help="Your own .eml files, folders of them, or an mbox."),
    ] = None,
) -> None:
    """Watch an assistant at work in a practice mailbox. It needs no Google account."""
    import asyncio

    from mailward.cli.tour import tour
    from mailward.config.editor import edit_config

    with _practice(mail or ()) as (home, box):
        edit_config(home, {"approval.channels": ["terminal"], "approval.wait_seconds": 0})
        asyncio.run(tour(home, _LOADED if mail else "", lambda: len(box.submissions)))


@contextmanager
def practice_home() -> Iterator[Home]:
    with _practice(()) as (home, _):
        variables = " ".join(
            f"{name}={os.environ[name]}" for name in ("MAILWARD_HOME", "MAILWARD_GOOGLE_URL")
        )
        say(f"Serving the practice mailbox. Commands reach it with {variables}", error=True)
        yield home


@contextmanager
def _practice(mail: Sequence[Path]) -> Iterator[tuple[Home, "Mailbox"]]:
    """Connect a practice account in a state folder of its own, and remove it afterwards.

    The process is pointed at both for good: nothing in it can reach the owner's real state.
    """
    from mailward.auth.accounts import Account, Accounts
    from mailward.config.editor import edit_config
    from mailward.policy.capabilities import FULL, SETTINGS
    from mailward.practice import PracticeGoogle
    from mailward.practice.inbox import seed
    from mailward.practice.loading import load

    with (
        tempfile.TemporaryDirectory(prefix="mailward-demo-") as folder,
        PracticeGoogle(units_per_minute=None) as google,
    ):
        home = Home(Path(folder, "state"))
        os.environ.update(MAILWARD_HOME=str(home.path), MAILWARD_GOOGLE_URL=google.url)
        box = google.account(_ADDRESS, "Sam Rivers")
        seed(box)
        try:
            for message in load(box, mail):
                box.relabel(message.id, add=[_LOADED])
        except ValueError as error:
            raise Invalid(str(error), "Give .eml files, folders of them, or an mbox.") from None
        settings = {
            "secrets": "file",
            "files.download_to": str(Path(folder, "downloads")),
            "gmail.units_per_minute": 1_000_000,
        }
        edit_config(home, settings)
        login = google.token_json(box)
        del login["type"]
        Accounts(home).save(Account(_ADDRESS, "api", frozenset({FULL, SETTINGS})), login, "file")
        yield home, box
