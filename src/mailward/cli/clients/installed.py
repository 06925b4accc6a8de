"""Every client's entry, described for `status`, `doctor` and the Accounts page."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from mailward.admin.status import Installed, ServeFlags
from mailward.cli import serve
from mailward.cli.clients.catalogue import CLIENTS, Client
from mailward.cli.clients.config_file import Uneditable
from mailward.cli.clients.entries import Entry, read_entry, serve_entry, stripped_here
from mailward.config.model import check_tool_set, flag_overrides
from mailward.errors import Invalid


def installed_clients() -> list[Installed]:
    found = []
    for name, client in CLIENTS.items():
        try:
            if entry := read_entry(client):
                found.append(_described(name, client, entry))
        except Uneditable as error:
            found.append(Installed(name, client.title, client.file, error))
    return found


def _described(name: str, client: Client, entry: Entry) -> Installed:
    passed = {*entry.passed_on, *entry.env}
    return Installed(
        name,
        client.title,
        client.file,
        command=entry.command,
        is_this_copy=_real(entry.command) in map(_real, (serve_entry(()).command, sys.executable)),
        flags=_flags(entry.args),
        env={key: str(value) for key, value in entry.env.items()},
        stripped=[each for each in stripped_here(client) if each not in passed],
    )


def _real(command: str) -> str:
    """Resolve a link to the script, but not one to Python, which all environments share."""
    is_python = Path(command).name.startswith("python")
    return command if is_python or "\0" in command else os.path.realpath(command)


def _flags(arguments: Sequence[str]) -> ServeFlags | None:
    """Read by the parser of `serve` itself. What comes before that word starts the program."""
    if "serve" not in arguments:
        return None
    flags = list(arguments[arguments.index("serve") + 1 :])
    try:
        command = typer.main.get_command(serve.commands)
        given = command.make_context("serve", flags, help_option_names=[]).params
        flag_overrides(given["allow"], given["label"])
        if given["tools"] is not None:
            check_tool_set(given["tools"])
    except (typer.TyperException, Invalid):
        return None
    if given["http"] is not None:
        return None
    tools = "" if given["tools"] in (None, "mailward") else given["tools"]
    return ServeFlags(given["allow"], given["label"], given["account"] or (), tools, given["demo"])
