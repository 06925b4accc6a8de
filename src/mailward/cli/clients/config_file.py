"""A client's JSON or TOML file, changed only where that can be done without loss."""

import codecs
import json
import re
import tomllib
from collections.abc import MutableMapping, Sequence
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from mailward.errors import Invalid
from mailward.home import replace_file

Table = MutableMapping[str, Any]


class Uneditable(Invalid):
    def __init__(self, file: Path, why: str) -> None:
        super().__init__(f"{file} {why}, so it was left alone.", "Edit it by hand.")


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()  # through a link, so that a dotfiles checkout stays linked
        self._toml = path.suffix == ".toml"
        self._original = self._bytes()
        try:
            self._text = self._original.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Uneditable(self.path, "is not UTF-8 text") from None
        self._document = self._parse(self._text.replace("\r\n", "\n"))

    def get(self, keys: Sequence[str]) -> Any:
        return _plain(self._table(self._document, keys[:-1]).get(keys[-1]))

    def put(self, keys: Sequence[str], value: Table | None) -> Path | None:
        """Write the file with that table set, or removed for None. Returns the backup, if any."""
        expected = _plain(self._parse(self._text.replace("\r\n", "\n")))
        for document in (expected, self._document):
            table = self._table(document, keys[:-1], create=True)
            if value is None:
                del table[keys[-1]]
            else:
                table[keys[-1]] = value
        text = self._dump()
        reread = tomllib.loads(text) if self._toml else json.loads(text)
        if _without_empty(reread, keys[0]) != _without_empty(expected, keys[0]):
            raise Uneditable(self.path, "is laid out in a way that an edit would disturb")
        if "\r\n" in self._text:
            text = text.replace("\n", "\r\n")
        mark = codecs.BOM_UTF8 if self._original.startswith(codecs.BOM_UTF8) else b""
        try:
            # A lone surrogate can only have come from a JSON escape, and goes back as one.
            return self._write(mark + text.encode(errors="backslashreplace"))
        except OSError as error:
            raise Uneditable(self.path, f"cannot be written ({error.strerror})") from None

    def _bytes(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise Uneditable(self.path, f"cannot be read ({error.strerror})") from None

    def _parse(self, text: str) -> Table:
        try:
            if self._toml:
                tomllib.loads(text)
                return tomlkit.parse(text)
            document = json.loads(
                text.strip() or "{}", object_pairs_hook=self._unique, parse_float=self._exact
            )
        except json.JSONDecodeError as error:
            why = f"has a comment, a stray comma or other non-JSON on line {error.lineno}"
            raise Uneditable(self.path, why) from None
        except (ValueError, TOMLKitError, RecursionError) as error:
            raise Uneditable(self.path, f"cannot be parsed ({error})") from None
        return self._table(document, ())

    def _unique(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(table := dict(pairs)) < len(pairs):
            raise Uneditable(self.path, "has the same key twice in one object")
        return table

    def _exact(self, number: str) -> float:
        if Decimal(repr(float(number))) != Decimal(number):
            raise Uneditable(self.path, "has a number that would lose digits")
        return float(number)

    def _table(self, table: Any, keys: Sequence[str], create: bool = False) -> Table:
        if not isinstance(table, MutableMapping):
            raise Uneditable(self.path, "does not have the shape that the client documents")
        if not keys:
            return table
        if create and keys[0] not in table:
            toml = isinstance(table, tomlkit.TOMLDocument)
            table[keys[0]] = tomlkit.table(is_super_table=True) if toml else {}
        return self._table(table.get(keys[0], {}), keys[1:], create)

    def _dump(self) -> str:
        if self._toml:
            return tomlkit.dumps(self._document)
        indent = re.search(r'^([ \t]+)"', self._text, re.MULTILINE)
        return (
            json.dumps(self._document, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
        )

    def _write(self, content: bytes) -> Path | None:
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(self.path, content)
            return None
        if not self.path.stat().st_mode & 0o200:
            raise Uneditable(self.path, "is read-only")
        if self._bytes() != self._original:
            raise Uneditable(self.path, "was being changed by another program")
        names = (f"{self.path.name}.mailward{f'-{n}' if n else ''}.bak" for n in count())
        backup = next(file for file in map(self.path.with_name, names) if not file.exists())
        replace_file(backup, self._original)  # 0600: these files hold other servers' keys
        mode = self.path.stat().st_mode
        replace_file(self.path, content)
        self.path.chmod(mode)
        return backup


def _plain(value: Any) -> Any:
    return value.unwrap() if hasattr(value, "unwrap") else value


def _without_empty(document: Table, key: str) -> Table:
    """Return the document without an empty table of servers, as TOML would write it."""
    return {name: value for name, value in document.items() if name != key or value}
