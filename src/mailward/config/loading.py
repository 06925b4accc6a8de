"""Reading config.toml, layered with flags and per-account tables."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mailward.config.model import Limit, LimitSettings, Settings
from mailward.errors import Invalid

Table = Mapping[str, Any]


@dataclass
class SettingsSource:
    """The settings as they stand now: an owner's edit takes effect without a restart.

    `defaults` lie under the file and `overrides` (flags) over it; both have the file's shape.
    A limit among the defaults is a ceiling too: where the file also has one, the lower holds.
    """

    file: Path
    defaults: Table = field(default_factory=dict)
    overrides: Table = field(default_factory=dict)
    _text: str | None = field(default=None, init=False)
    _by_account: dict[str, Settings] = field(default_factory=dict, init=False)

    def current(self, account: str = "") -> Settings:
        text = read_config(self.file)
        if text != self._text:
            self._by_account = self.check(text)
            self._text = text
        return self._by_account.get(account.lower(), self._by_account[""])

    def check(self, text: str) -> dict[str, Settings]:
        """The settings that `text` gives each account that it names, and under "" the rest."""
        try:
            common = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            from mailward.config.advice import about_syntax

            cure = about_syntax(text, error)
            raise Invalid(f"{self.file} is not valid TOML: {error}.", cure) from None
        accounts = common.pop("accounts", {})
        if not isinstance(accounts, dict):
            raise self._bad("accounts", 'should be tables, such as [accounts."me@example.com"]')
        checked = {"": self._validate("", common)}
        for name, table in accounts.items():
            key, address = f'accounts."{name}"', name.strip().lower()
            if "@" not in address or not isinstance(table, dict) or address in checked:
                raise self._bad(key, "should be the only table for an address, given in quotes")
            checked[address] = self._validate(f"{key}.", common, table)
        return checked

    def _validate(self, prefix: str, *tables: Table) -> Settings:
        try:
            # Checked without the flags too, so that a flag cannot hide a mistake in the file.
            Settings.model_validate(layered(*tables))
            settings = Settings.model_validate(layered(self.defaults, *tables, self.overrides))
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
                from mailward.config.advice import about_unknown

                refusal.hint = about_unknown(key)
            raise refusal from None

    def _bad(self, key: str, problem: str) -> Invalid:
        return Invalid(f"{self.file}: {key}: {problem}.", "Correct or remove that key.")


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


def written_tables(file: Path) -> dict[str, Table]:
    """What the file itself sets, by account; "" is for all, and comes last. Check it first."""
    common = tomllib.loads(read_config(file))
    own = {name.strip().lower(): table for name, table in common.pop("accounts", {}).items()}
    return own | {"": common}


def layered(*tables: Table) -> Table:
    """Later tables win, key by key."""

    def over(below: Table, above: Table) -> Table:
        merged = dict(below)
        for key, value in above.items():
            both_tables = isinstance(value, Mapping) and isinstance(below.get(key), Mapping)
            merged[key] = over(below[key], value) if both_tables else value
        return merged

    return reduce(over, tables)
