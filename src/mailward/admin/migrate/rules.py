"""Joining another product's rules to config.toml, so that both sets of guards still hold."""

from collections.abc import Iterator, Mapping
from typing import Any

from mailward.admin.migrate.files import is_imported, mark_of, within
from mailward.admin.migrate.sources import Legacy
from mailward.config import Settings, SettingsSource
from mailward.config.source import read_config, written_tables
from mailward.errors import Conflict
from mailward.home import Home

Edits = dict[str, dict[str, Any]]
"""Dotted keys and their new values, by account; "" stands for all accounts."""


def edits_for(home: Home, legacy: Legacy) -> Edits:
    """Return the edits by table. An account's table hides common keys, so it is edited too."""
    everyone = SettingsSource(home.config).check(read_config(home.config))
    # Lists are taken once. After that they are the owner's to edit here.
    is_new = bool(legacy.lists) and not is_imported(legacy.product, legacy.lists, everyone[""])
    edits: Edits = {}
    for account, table in written_tables(read_config(home.config)).items():
        settings = everyone[account]
        values = _lists(legacy, settings) if is_new else {}
        if legacy.pairing and not settings.send.pairing:
            values["send.pairing"] = True
        # It holds for every set and for Mailward's own tools, so it is never made longer.
        expiry, ours = "approval.expires_minutes", settings.approval.expires_minutes
        if legacy.minutes and (legacy.minutes < ours or not _sets(table, expiry)):
            values[expiry] = min(legacy.minutes, ours)
        edits[account] = {
            key: value for key, value in values.items() if not account or _sets(table, key)
        }
    if is_new:
        edits[""][f"imported.{legacy.product}"] = mark_of(legacy.lists)  # written last of all
    return {account: values for account, values in edits.items() if values}


def cautions(home: Home, legacy: Legacy) -> Iterator[str]:
    """Warn where the result differs from what a reader of the two files would expect."""
    source, edits = SettingsSource(home.config), edits_for(home, legacy)
    if legacy.minutes and legacy.minutes > source.current().approval.expires_minutes:
        yield (
            f"not its expiry of {legacy.minutes:g} minutes, which is longer than Mailward's:"
            " raise approval.expires_minutes yourself if you want that"
        )
    for account, values in edits.items():
        rules = source.current(account).send
        if rules.pairing and (more := set(values.get("send.paired", ())) - set(rules.paired)):
            yield f"pairing is on, so mail may then also go to: {', '.join(sorted(more))}"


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
