"""What one account has drawn on Google's quotas, counted across all processes."""

from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple, TypeVar

from mailward import clock
from mailward.errors import Unavailable
from mailward.home import Home
from mailward.store.database import Database, MemoryDatabase
from mailward.store.usage import BudgetUsage

T = TypeVar("T")

_REQUESTS = "hosted requests"
_FURTHEST_EXPIRY = 300  # a later row was written before the clock was set back
_SECONDS_UNSHARED = 60


class DrawKind(StrEnum):
    ORDINARY = "ordinary"
    APPROVED = "approved"
    PENDING = "pending"  # no units: only says that approved work is under way


class Draw(NamedTuple):
    kind: str
    expires: int
    units: int


class QuotaUsage:
    """Counts in memory where there is no database or it fails, because reading must go on."""

    def __init__(self, shared: Database | None = None, account: str = "") -> None:
        self._own = MemoryDatabase(Home.locate())
        self._shared = self._database = shared or self._own
        self._account = account
        self._share_again = 0.0
        self._nested = False

    def atomically(self, act: Callable[[], T]) -> T:
        """Run `act`, which calls the other methods, in one transaction that does not fsync."""
        if self._nested:
            return act()
        self._nested = True
        try:
            if clock.now() >= self._share_again:
                self._database = self._shared
                with suppress(Unavailable), self._database.transaction(durable=False):
                    return act()
                self._share_again = clock.now() + _SECONDS_UNSHARED
            self._database = self._own
            return act()
        finally:
            self._nested = False

    def draws(self, now: float) -> list[Draw]:
        """Return the draws that still count, the first to expire first."""
        query = "DELETE FROM quota WHERE account = ? AND (expires <= ? OR expires > ?)"
        self._database.run(query, self._account, now, now + _FURTHEST_EXPIRY)
        query = "SELECT kind, expires, units FROM quota WHERE account = ? ORDER BY expires"
        return list(map(Draw._make, self._database.rows(query, self._account)))

    def approved_job_is_due(self, now: float) -> bool:
        """Return whether a staged and approved job is running, or due within a minute of now.

        One that is longer overdue has no process to run it. Queued jobs have no digest.
        """
        query = (
            "SELECT 1 FROM items WHERE phase IN ('running', 'stalled') AND account = ?"
            " AND digest != '' AND abs(max(run_at, lease_until) - ?) <= 60 LIMIT 1"
        )
        return bool(self._database.rows(query, self._account, now))

    def add(self, draw: Draw) -> None:
        """Record a draw. Negative units give back part of an earlier one."""
        self._database.run(
            "INSERT INTO quota (account, kind, expires, units) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (account, expires, kind) DO UPDATE SET units = units + excluded.units",
            self._account,
            *draw,
        )

    def requests_since(self, since: float) -> int:
        return BudgetUsage(self._database, self._account).spent(_REQUESTS, since)

    def add_requests(self, count: int) -> None:
        BudgetUsage(self._database, self._account).spend(_REQUESTS, count)

    def close(self) -> None:
        self._own.close()
