"""The files that other Gmail servers leave behind. They are only ever read."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mailward.config import Settings, SettingsSource
from mailward.config.model import SendSettings
from mailward.config.source import read_config
from mailward.errors import Invalid, NotAllowed
from mailward.home import Home, typed_path
from mailward.mail.addresses import parse_address

SAFE_GMAIL, GMAIL_MCP, GMAIL_READER = "safe-gmail", "gmail-mcp", "gmail-reader"
TOKEN_PATH = "GMAIL_CREDENTIALS_PATH"
_MAX_BYTES = 1 << 20

Lists = Mapping[str, Sequence[str]]
"""Recipient lists that are not empty, by their keys under [send]."""


def safe_gmail_file(name: str) -> Path:
    return Path.home() / ".safe-gmail-mcp" / name


def gmail_mcp_file(variable: str, name: str) -> Path:
    path = os.environ.get(variable, "").strip() or f"~/.gmail-mcp/{name}"
    return typed_path(path, variable).absolute()


def gmail_mcp_tokens() -> Path:
    return gmail_mcp_file(TOKEN_PATH, "credentials.json")


def gmail_mcp_pairs() -> bool:
    """Return whether gmail-mcp's recipient pairing is on."""
    return os.environ.get("GMAIL_MCP_RECIPIENT_PAIRING") == "true"


def read_text(file: Path) -> str | None:
    """Return the file's text, or None if there is no such file."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(_MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise Invalid(f"{file} is not UTF-8 text.", "Save it again as UTF-8.") from None
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.", "Check its mode.") from None
    if len(text) > _MAX_BYTES:
        raise Invalid(f"{file} is larger than 1 MB.", "Check that it is the right file.")
    return text


def read_json(file: Path) -> dict[str, Any] | None:
    """Return the file's JSON, or None if it is absent. No error quotes it: it may hold secrets."""
    if (text := read_text(file)) is None:
        return None
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Invalid(f"{file} is not valid JSON ({place}).", "Correct it.") from None
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise Invalid(f"{file} does not hold a JSON object.", "Correct it.")
    return document


def lists_of(product: str) -> Lists:
    """Return a product's recipient lists. A bad entry raises: a skip could allow more."""
    if product == SAFE_GMAIL:
        file = safe_gmail_file("config.json")
        keys = {"allowed": "allowedRecipients", "blocked": "blockedRecipients"}
    else:
        file = gmail_mcp_file("GMAIL_MCP_PAIRED_PATH", "paired.json")
        keys = {"paired": "addresses"}
    document = read_json(file) or {}
    lists = {}
    for ours, theirs in keys.items():
        if (entries := document.get(theirs)) is None:
            continue
        if not isinstance(entries, list):
            raise Invalid(f"{file}: {theirs} is not a list.", "Put it in square brackets.")
        if entries:
            lists[ours] = sorted({_entry(each, ours, f"{file}: {theirs}") for each in entries})
    return lists


def mark_of(lists: Lists) -> str:
    """Return the mark that `import` stores, after which the owner may edit the lists freely."""
    return hashlib.sha256(json.dumps(lists, sort_keys=True).encode()).hexdigest()[:16]


def is_imported(product: str, lists: Lists, settings: Settings) -> bool:
    return (product, mark_of(lists)) in settings.imported.items()


def owners_of(token_file: Path, home: Home) -> list[str]:
    """Return the accounts that `mailward import` found in this token file of gmail-mcp's."""
    everyone = SettingsSource(home.config).check(read_config(home.config))
    mark = ("token_file", str(token_file))
    return [name for name, each in everyone.items() if name and mark in each.imported.items()]


def within(entry: str, allowed: Sequence[str]) -> bool:
    """Return whether the list covers all that an address or a domain stands for."""
    return entry in allowed or entry.rpartition("@")[2] in allowed


def require_imported(product: str, home: Home) -> None:
    if denial := unimported_lists(product, home):
        raise NotAllowed(denial, "Nothing was sent.")


def unimported_lists(product: str, home: Home) -> str:
    """Return why that product's tools may not send yet, or "" when they may."""
    what = "recipient lists" if product == SAFE_GMAIL else "paired addresses"
    cure = "the owner must run `mailward import` in a terminal"
    try:
        lists = lists_of(product)
    except Invalid:
        return f"The file with {product}'s {what} cannot be read, so it is not imported: {cure}."
    if not lists:
        return ""
    everyone = SettingsSource(home.config).check(read_config(home.config))
    if is_imported(product, lists, everyone[""]):
        return ""
    if all(_holds(settings.send, lists) for settings in everyone.values()):
        return ""
    return f"{product} has {what} that are not yet imported: {cure}."


def _holds(rules: SendSettings, lists: Lists) -> bool:
    """Return whether the settings already hold these lists, copied over by hand."""
    allowed = lists.get("allowed")
    return (
        set(lists.get("blocked", ())) <= set(rules.blocked)
        and set(lists.get("paired", ())) <= set(rules.paired)
        and (
            not allowed or (bool(rules.allowed) and all(within(e, allowed) for e in rules.allowed))
        )
    )


def _entry(entry: object, key: str, place: str) -> str:
    try:
        if isinstance(entry, str) and "<" in entry:
            entry = parse_address(entry).email
        (checked,) = getattr(SendSettings.model_validate({key: [entry]}), key)
    except (Invalid, ValidationError):
        wanted = "an address" if key == "paired" else "an address or an exact domain"
        raise Invalid(
            f"{place} holds {str(entry)[:80]!r}, which is not {wanted}.", "Correct or remove it."
        ) from None
    return str(checked)
