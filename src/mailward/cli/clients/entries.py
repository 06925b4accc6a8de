"""Mailward's entry in a client's configuration: reading, writing and removing it."""

import json
import os
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from mailward.cli.clients.catalogue import Client
from mailward.cli.clients.config_file import ConfigFile, Uneditable
from mailward.home import Home

NAME = "mailward"
_OUR_VARIABLES = ("MAILWARD_HOME", "MAILWARD_GOOGLE_URL")


@dataclass(frozen=True)
class Entry:
    command: str
    args: tuple[str, ...]
    env: Mapping[str, str]
    passed_on: tuple[str, ...] = ()  # names of the client's own variables that the server gets


@dataclass(frozen=True)
class Outcome:
    changed: bool
    backup: Path | None = None


def serve_entry(flags: Sequence[str]) -> Entry:
    """Return the command to serve, with an absolute path: clients set their own PATH and folder."""
    env = {name: value for name in _OUR_VARIABLES if (value := os.environ.get(name, "").strip())}
    if "MAILWARD_HOME" in env:
        env["MAILWARD_HOME"] = str(Home.locate().path)
    script = Path(sysconfig.get_path("scripts"), NAME + (".exe" if sys.platform == "win32" else ""))
    if script.is_file():
        return Entry(str(script), ("serve", *flags), env)
    # -P keeps the client's working folder, often someone else's project, off the import path.
    return Entry(sys.executable, ("-P", "-m", NAME, "serve", *flags), env)


def read_entry(client: Client) -> Entry | None:
    """Return Mailward's entry, if it is installed. Raise if the file cannot be read."""
    match ConfigFile(client.file).get((*client.table, NAME)):
        case None:
            return None
        case {"command": str(command), **rest}:
            args, env, names = rest.get("args", []), rest.get("env", {}), rest.get("env_vars", [])
            if isinstance(args, list) and isinstance(env, dict) and isinstance(names, list):
                return Entry(command, tuple(map(str, args)), env, tuple(map(str, names)))
    raise Uneditable(client.file, f"has a {NAME} entry that is not a command with arguments")


def write_entry(client: Client, entry: Entry) -> Outcome:
    file, keys = ConfigFile(client.file), (*client.table, NAME)
    old = file.get(keys)
    new = _fields(client, entry, old if isinstance(old, dict) and "command" in old else {})
    return Outcome(False) if new == old else Outcome(True, file.put(keys, new))


def remove_entry(client: Client) -> Outcome:
    file, keys = ConfigFile(client.file), (*client.table, NAME)
    return Outcome(False) if file.get(keys) is None else Outcome(True, file.put(keys, None))


def lines_to_paste(client: Client, entry: Entry) -> str:
    document = _fields(client, entry, {})
    for key in reversed((*client.table, NAME)):
        document = {key: document}
    if client.file.suffix == ".toml":
        return tomlkit.dumps(document).strip()
    return json.dumps(document, indent=2, ensure_ascii=False)


def _fields(client: Client, entry: Entry, old: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entry's fields, keeping what the owner added, such as a timeout."""
    fields = {**old, "command": entry.command, "args": list(entry.args), **client.extras}
    env = old["env"] if isinstance(old.get("env"), dict) else {}
    if client.passes_by == "name":
        names = old["env_vars"] if isinstance(old.get("env_vars"), list) else []
        fields["env_vars"] = names + [each for each in client.strips if each not in names]
    if added := {**passed_in_env(client), **entry.env}:
        fields["env"] = {**env, **added}
    return fields


def stripped_here(client: Client) -> list[str]:
    """Return the variables that are set here, and that the client would keep from the server."""
    present = dict(os.environ)  # which, unlike os.environ on Windows, has each name once
    return [name for name in client.strips if present.get(name)]


def passed_in_env(client: Client) -> dict[str, str]:
    """Return what the entry's `env` must add. A proxy's password is never copied into the file."""
    names = stripped_here(client)
    if client.passes_by == "value":
        return {name: os.environ[name] for name in names if not _holds_password(name)}
    return {name: f"${{{name}}}" for name in names if client.passes_by == "reference"}


def withheld(client: Client) -> list[str]:
    """Return the variables that the owner must add by hand."""
    names = stripped_here(client) if client.passes_by == "value" else []
    return list(filter(_holds_password, names))


def _holds_password(name: str) -> bool:
    return name.lower().endswith("_proxy") and "@" in os.environ[name]
