"""What gmail-mcp has counted against its limits, so that switching opens no fresh budget."""

import os
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from mailward import clock
from mailward.admin.migrate.files import GMAIL_MCP, read_json
from mailward.config.model import LimitSettings
from mailward.errors import Invalid
from mailward.home import Home, typed_path
from mailward.store.database import DAY, Database
from mailward.store.usage import Ledger

_STATE_DIR = "GMAIL_MCP_STATE_DIR"


class Use(NamedTuple):
    family: str
    at: float
    amount: int


def gmail_mcp_usage() -> tuple[Use, ...]:
    """As in that product, a file that cannot be read starts the count again."""
    folder = typed_path(os.environ.get(_STATE_DIR, "").strip() or "~/.gmail-mcp", _STATE_DIR)
    try:
        counted = read_json(folder / "ratelimit.json") or {}
    except Invalid:
        return ()
    now, uses = clock.now(), []
    for family in LimitSettings.model_fields:
        entries = counted.get(family)
        for entry in entries if isinstance(entries, list) else ():
            match entry if isinstance(entry, list) else [entry, 1]:
                case [int() | float() as at, int(amount)] if 0 < amount < 10**9:
                    if (now - 30 * DAY) * 1000 < at < (now + DAY) * 1000:
                        uses.append(Use(family, min(at / 1000, now), amount))
    return tuple(uses)


def charge(home: Home, address: str, uses: Sequence[Use]) -> None:
    """In place of what an earlier import charged."""
    with closing(Database(home)) as database, database.transaction():
        ledger = Ledger(database, address)
        for family in LimitSettings.model_fields:
            ledger.reduce_to(GMAIL_MCP, family, 0)
        for use in uses:
            ledger.spend(use.family, use.amount, GMAIL_MCP, use.at)
