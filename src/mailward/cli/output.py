"""Everything that commands print passes through here, so that mail text stays text."""

import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Annotated

import typer

from mailward.errors import MailwardError
from mailward.mail.controls import reveal_controls

INTERRUPTED = 130  # the exit code after Ctrl-C
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def say(text: str = "", style: str = "", *, error: bool = False) -> None:
    from rich.console import Console
    from rich.text import Text

    Console(stderr=error, soft_wrap=True).print(Text(reveal_controls(text), style=style))


def working(text: str) -> AbstractContextManager[object]:
    """Show a spinner while Google is waited for, on a terminal only."""
    from rich.console import Console
    from rich.text import Text

    return Console(stderr=True, quiet=not sys.stderr.isatty()).status(Text(text))


def report(error: MailwardError) -> None:
    say(error.message, "bold red", error=True)
    if error.hint:
        say(error.hint, error=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for name in columns:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*(Text(reveal_controls(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 400).print(table)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def local_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
