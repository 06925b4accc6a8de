"""Reads config.toml, layered with flags and per-account tables, and explains its mistakes."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from mailward.config.model import Capability, Limit, LimitSettings, Settings
from mailward.errors import Invalid

Table = Mapping[str, Any]


@dataclass
class _Snapshot:
    texts: dict["_ConfigFile", str | Invalid] | None  # None once its block has ended


_snapshot: ContextVar[_Snapshot | None] = ContextVar("snapshot", default=None)


@contextmanager
def snapshot() -> Iterator[None]:
    """Read config.toml at most once in this block, so that no rule changes halfway through it.

    An inner block reads the file again, and so does a task that outlives the block.
    """
    taken = _Snapshot({})
    token = _snapshot.set(taken)
    try:
        yield
    finally:
        taken.texts = None
        _snapshot.reset(token)


@dataclass(eq=False)
class _ConfigFile:
    """Gives the text of config.toml, and keeps the last one if the file turns blank or is gone.

    Editors empty a file before they write it. Falling back to the defaults would lift guards.
    """

    path: Path
    _last: str = ""

    def text(self) -> str:
        taken = _snapshot.get()
        texts = {} if taken is None or taken.texts is None else taken.texts
        if self not in texts:
            try:
                read = read_config(self.path)
                texts[self] = self._last = read if read.strip() else self._last
            except Invalid as error:
                texts[self] = error
        if isinstance(text := texts[self], Invalid):
            raise text
        return text


class SettingsSource:
    """Gives the settings as they stand now, and raises `Invalid` while the file is broken.

    `defaults` lie under the file and `overrides` (flags) over it; both have the file's shape.
    A limit among the defaults is a ceiling too: where the file also has one, the lower holds.
    """

    def __init__(
        self, file: Path, defaults: Table | None = None, overrides: Table | None = None
    ) -> None:
        self.file = file
        self.defaults = defaults or {}
        self.overrides = overrides or {}
        self._reader = _ConfigFile(file)
        self._text: str | None = None
        self._by_account: dict[str, Settings] = {}

    def with_flags(self, defaults: Table, overrides: Table) -> "SettingsSource":
        """Return a source with other flags that always sees the same text as this one."""
        other = SettingsSource(self.file, defaults, overrides)
        other._reader = self._reader
        return other

    def current(self, account: str = "") -> Settings:
        text = self._reader.text()
        if text != self._text:
            self._by_account = self.check(text)
            self._text = text
        return self._by_account.get(account.lower(), self._by_account[""])

    def check(self, text: str) -> dict[str, Settings]:
        """Return the settings of each account that `text` names, and under "" of the rest."""
        try:
            common = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            hint = _syntax_hint(text, error)
            raise Invalid(f"{self.file} is not valid TOML: {error}.", hint) from None
        accounts = common.pop("accounts", {})
        if not isinstance(accounts, dict):
            raise self._bad("accounts", 'should be tables, such as [accounts."me@example.com"]')
        checked = {"": self._validate("", common)}
        for name, table in accounts.items():
            key, address = f'accounts."{name}"', name.strip().lower()
            if "@" not in address or not isinstance(table, dict) or address in checked:
                raise self._bad(key, "should be the only table for an address, given in quotes")
            if misplaced := table.keys() & {"notify", "phone"}:
                raise self._bad(f"{key}.{min(misplaced)}", "can only be set for all accounts")
            checked[address] = self._validate(f"{key}.", common, table)
        return checked

    def _validate(self, prefix: str, *tables: Table) -> Settings:
        try:
            # Checked without the flags too, so that a flag cannot hide a mistake in the file.
            Settings.model_validate(layered(*tables))
            denied = {"deny": [name for table in tables for name in table.get("deny", ())]}
            merged = layered(self.defaults, *tables, denied, self.overrides)
            settings = _without_denied(Settings.model_validate(merged))
            return _capped(settings, self.defaults.get("limits", {}))
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(step for step in first["loc"] if isinstance(step, str))
            problem = {
                "extra_forbidden": "is not a setting",
                "tuple_type": "should be a list in square brackets",
                "model_type": "should be a table",
            }.get(first["type"], first["msg"].removeprefix("Value error, ").removeprefix("Input "))
            refusal = self._bad(prefix + key, problem)
            if first["type"] == "extra_forbidden":
                refusal.hint = _unknown_key_hint(key)
            raise refusal from None

    def _bad(self, key: str, problem: str) -> Invalid:
        return Invalid(f"{self.file}: {key}: {problem}.", "Correct or remove that key.")


def _without_denied(settings: Settings) -> Settings:
    allow = settings.allow - settings.deny
    if Capability.SEND not in allow:
        allow -= {Capability.BULK_SEND}
    return settings.model_copy(update={"allow": allow})


def _capped(settings: Settings, ceilings: Table) -> Settings:
    given = LimitSettings.model_validate(ceilings)
    lower = {key: _lower(getattr(given, key), getattr(settings.limits, key)) for key in ceilings}
    return settings.model_copy(update={"limits": settings.limits.model_copy(update=lower)})


def _lower(one: Limit, other: Limit) -> Limit:
    windows = ((one.day, other.day), (one.month, other.month))
    return Limit(*(min((n for n in pair if n is not None), default=None) for pair in windows))


def read_config(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except NotADirectoryError:
        raise Invalid(f"{file.parent} is not a folder.", "Set MAILWARD_HOME to one.") from None
    except UnicodeDecodeError:
        raise Invalid(f"{file} is not UTF-8 text.", "Save it again as UTF-8.") from None
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.", "Check its mode.") from None


def written_tables(text: str) -> dict[str, Table]:
    """Return what a checked file sets, by account. The common table is under "", and last."""
    common = tomllib.loads(text)
    own = {name.strip().lower(): table for name, table in common.pop("accounts", {}).items()}
    return own | {"": common}


def layered(*tables: Table) -> Table:
    """Merge tables key by key. Later ones win."""

    def over(below: Table, above: Table) -> Table:
        merged = dict(below)
        for key, value in above.items():
            both_tables = isinstance(value, Mapping) and isinstance(below.get(key), Mapping)
            merged[key] = over(below[key], value) if both_tables else value
        return merged

    return reduce(over, tables)


# Hints for the usual typing mistakes. None of them quotes the file.
_SLIPS = {
    r'"[^"]*\\': "Write a Windows path with forward slashes, or in single quotes.",
    r"[“”„‘’]": "Use straight quotes, not the curly ones that a word processor makes.",
    r"[\u00a0\u3000]": "That line holds a special space. Type it again.",
    r'^\s*\[[^"\']*@': 'Put the address in quotes: [accounts."me@example.com"].',
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*\[?\s*(?!true|false)[^\W\d]|=\s*[~/]": "Put text in double quotes.",
}


def _syntax_hint(text: str, error: Exception) -> str:
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    return next((hint for slip, hint in _SLIPS.items() if re.search(slip, line)), "Correct it.")


def _unknown_key_hint(key: str) -> str:
    from difflib import get_close_matches

    known = list(setting_keys())
    name = key.rpartition(".")[2]
    if name in known:
        return f"Move {name} above this table's heading, to the top of the file."
    elsewhere = [each for each in known if each.rpartition(".")[2] == name]
    if meant := elsewhere or get_close_matches(key.lower(), known, n=1, cutoff=0.75):
        return f"Did you mean {meant[0]}?"
    return "Correct or remove that key."


def setting_keys(table: type[BaseModel] = Settings, prefix: str = "") -> Iterator[str]:
    for name, field in table.model_fields.items():
        key, kind = prefix + (field.alias or name), field.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from setting_keys(kind, f"{key}.")
        else:
            yield key
