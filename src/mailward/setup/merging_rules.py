"""Joining another product's rules to config.toml, so that both sets of guards still hold."""

import tomllib
from collections.abc import Mapping
from typing import Any

from mailward.errors import Conflict
from mailward.home import Home
from mailward.settings import Settings, SettingsSource
from mailward.settings.loading import read_config
from mailward.setup.legacies import Legacy
from mailward.setup.predecessors import mark_of, within

Edits = dict[str, dict[str, Any]]
"""Dotted keys and their new values, by account; "" stands for all accounts."""


def edits_for(home: Home, legacy: Legacy) -> Edits:
    """An account's table hides the keys that it sets, so those are merged there too."""
    text = read_config(home.config)
    everyone = SettingsSource(home.config).check(text)
    common = tomllib.loads(text)
    own = {name.strip().lower(): table for name, table in common.pop("accounts", {}).items()}
    # Lists are taken once. After that they are the owner's to edit here.
    is_new = bool(legacy.lists) and everyone[""].imported.get(legacy.product) != mark_of(
        legacy.lists
    )
    edits: Edits = {}
    for account, table in (*own.items(), ("", common)):
        settings = everyone[account]
        values = _lists(legacy, settings) if is_new else {}
        if legacy.pairing and not settings.send.pairing:
            values["send.pairing"] = True
        expiry = "approval.expires_minutes"
        if legacy.minutes and (
            not _sets(table, expiry) or legacy.minutes < settings.approval.expires_minutes
        ):
            values[expiry] = legacy.minutes
        edits[account] = {
            key: value for key, value in values.items() if not account or _sets(table, key)
        }
    if is_new:
        edits[""][f"imported.{legacy.product}"] = mark_of(legacy.lists)  # written last of all
    return {account: values for account, values in edits.items() if values}


def _sets(table: Mapping[str, Any], dotted: str) -> bool:
    section, key = dotted.split(".")
    return key in table.get(section, {})


def _lists(legacy: Legacy, settings: Settings) -> dict[str, Any]:
    values = {}
    for key, theirs in legacy.lists.items():
        ours = list(getattr(settings.send, key))
        merged = list(dict.fromkeys([*ours, *theirs]))
        if key == "allowed" and ours:
            merged = [each for each in merged if within(each, ours) and within(each, theirs)]
            if not merged:  # and an empty list would allow everyone
                raise Conflict(
                    f"No one is on both {legacy.product}'s allowlist and send.allowed.",
                    "Add its recipients to send.allowed in config.toml, or remove that key.",
                )
        if merged != ours:
            values[f"send.{key}"] = merged
    return values
