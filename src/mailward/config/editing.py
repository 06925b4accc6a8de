"""Changing config.toml while keeping the owner's comments and layout."""

from collections.abc import Mapping
from typing import Any

import tomlkit

from mailward.config.loading import SettingsSource, read_config
from mailward.home import Home


def edit_config(home: Home, values: Mapping[str, object], account: str = "") -> None:
    """Set dotted keys (None removes one), for one account or all. A bad result is not written."""
    source = SettingsSource(home.config)
    text = read_config(home.config)
    source.check(text)
    document = tomlkit.parse(text)
    tables: list[str] = []
    if account:
        spellings = {name.strip().lower(): name for name in document.get("accounts", {})}
        tables = ["accounts", spellings.get(account.lower(), account.lower())]
    for dotted, value in values.items():
        *path, key = [*tables, *dotted.split(".")]
        table: Any = document
        for step in path:
            table = table.setdefault(step, {})
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    edited = tomlkit.dumps(document)
    source.check(edited)
    if text and b"\r\n" in home.config.read_bytes():
        edited = edited.replace("\n", "\r\n")
    home.write(home.config.resolve(), edited)  # through a link, so that dotfiles stay linked
