"""The files that other Gmail servers leave behind. They are only ever read."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mailward.errors import Invalid
from mailward.home import Home
from mailward.mail.addresses import parse_address
from mailward.settings import SettingsSource
from mailward.settings.loading import read_config
from mailward.settings.model import SendSettings

SAFE_GMAIL, GMAIL_MCP, GMAIL_READER = "safe-gmail", "gmail-mcp", "gmail-reader"
_MOST_BYTES = 1 << 20

Lists = Mapping[str, Sequence[str]]
"""Recipient lists that are not empty, by their keys under [send]."""


def safe_gmail_file(name: str) -> Path:
    return Path.home() / ".safe-gmail-mcp" / name


def gmail_mcp_file(variable: str, name: str) -> Path:
    return Path(os.environ.get(variable, "").strip() or f"~/.gmail-mcp/{name}").expanduser()


def read_text(file: Path) -> str | None:
    """None if there is no such file."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(_MOST_BYTES + 1)
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise Invalid(f"{file} is not UTF-8 text.", "Save it again as UTF-8.") from None
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.", "Check its mode.") from None
    if len(text) > _MOST_BYTES:
        raise Invalid(f"{file} is larger than 1 MB.", "Check that it is the right file.")
    return text


def read_json(file: Path) -> dict[str, Any] | None:
    """None if there is no such file. No error quotes it: it may hold secrets."""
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
    """An entry that cannot be read is an error: without it, a list could allow more."""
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
    """Noted in config.toml on import, so that the owner may edit the lists there afterwards."""
    return hashlib.sha256(json.dumps(lists, sort_keys=True).encode()).hexdigest()[:16]


def within(entry: str, allowed: Sequence[str]) -> bool:
    """Whether all that an address or a domain stands for is on that list."""
    return entry in allowed or entry.rpartition("@")[2] in allowed


def unimported_lists(product: str, home: Home) -> str:
    """Why that product's tools may not send yet; empty when they may."""
    what = "recipient lists" if product == SAFE_GMAIL else "paired addresses"
    cure = "the owner must run `mailward import` in a terminal"
    try:
        lists = lists_of(product)
    except Invalid:
        return f"The file with {product}'s {what} cannot be read, so it is not imported: {cure}."
    if not lists:
        return ""
    everyone = SettingsSource(home.config).check(read_config(home.config))
    if everyone[""].imported.get(product) == mark_of(lists):
        return ""
    if all(_holds(settings.send, lists) for settings in everyone.values()):
        return ""
    return f"{product} has {what} that are not yet imported: {cure}."


def _holds(rules: SendSettings, lists: Lists) -> bool:
    """Whether the owner has copied them over by hand."""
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
