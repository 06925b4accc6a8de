"""Changes config.toml, keeping the owner's comments and layout."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import tomlkit

from mailward.config.model import Settings
from mailward.config.source import SettingsSource, Table, read_config, written_tables
from mailward.home import Home


class ConfigEditor:
    """Holds the text of config.toml while `editing` has the lock. Reads see earlier changes."""

    def __init__(self, home: Home) -> None:
        self._source = SettingsSource(home.config)
        self.text = read_config(home.config)
        self._settings = self._source.check(self.text)

    def settings(self, account: str = "") -> Settings:
        return self._settings.get(account.lower(), self._settings[""])

    def tables(self) -> dict[str, Table]:
        """Return what the file itself sets, by account. The common table is under ""."""
        return written_tables(self.text)

    def set(self, values: Mapping[str, object], account: str = "") -> None:
        """Set dotted keys, for one account or for all. None removes a key."""
        document = tomlkit.parse(self.text)
        tables = ["accounts", _as_spelled(document, account)] if account else []
        for dotted, value in values.items():
            *path, key = [*tables, *dotted.split(".")]
            table: Any = document
            for step in path:
                table = table.get(step, {}) if value is None else table.setdefault(step, {})
            if value is None:
                table.pop(key, None)
            else:
                table[key] = value
        self._take(document)

    def remove_account(self, account: str) -> None:
        document = tomlkit.parse(self.text)
        document.get("accounts", {}).pop(_as_spelled(document, account), None)
        self._take(document)

    def _take(self, document: tomlkit.TOMLDocument) -> None:
        edited = tomlkit.dumps(document)
        self._settings, self.text = self._source.check(edited), edited


def _as_spelled(document: tomlkit.TOMLDocument, account: str) -> str:
    spellings = {name.strip().lower(): str(name) for name in document.get("accounts", {})}
    return spellings.get(account.lower(), account.lower())


@contextmanager
def editing(home: Home) -> Iterator[ConfigEditor]:
    """Lock config.toml, and write the block's changes in one step, or none if it raises."""
    with home.lock(home.config):
        editor = ConfigEditor(home)
        before = editor.text
        yield editor
        if editor.text == before:
            return
        # Never blank, since a running server takes a blank file for an accident.
        text = editor.text if editor.text.strip() else "# Mailward's settings\n"
        if before and b"\r\n" in home.config.read_bytes():
            text = text.replace("\n", "\r\n")
        home.write(home.config.resolve(), text)  # through a link, so that dotfiles stay linked


def edit_config(home: Home, values: Mapping[str, object], account: str = "") -> None:
    """Set keys whose new values do not depend on the old ones."""
    with editing(home) as config:
        config.set(values, account)
