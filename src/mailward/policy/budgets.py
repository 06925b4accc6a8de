"""The owner's rolling limits. Called inside the transaction that starts the work."""

from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime
from typing import Literal

from mailward import clock
from mailward.config import Limit, Settings
from mailward.errors import LimitReached
from mailward.store.database import DAY
from mailward.store.usage import BudgetUsage

BudgetName = Literal[
    "send", "drafts", "modify", "delete", "labels", "filters", "pairing", "search_terms"
]
_WINDOWS = {"day": DAY, "month": 30 * DAY}


class BudgetSpent(LimitReached):
    def __init__(self, message: str, window: str, frees_up: datetime | None) -> None:
        when = f" It starts to free up at {frees_up.isoformat()}." if frees_up else ""
        super().__init__(message, f"Nothing was done. Do fewer, or tell the owner.{when}")
        self.window = window
        self.frees_up = frees_up


class Budgets:
    def __init__(self, budget_usage: BudgetUsage, rules: Callable[[], Settings]) -> None:
        self._usage = budget_usage
        self._rules = rules

    def left(self, family: BudgetName) -> int | None:
        """None when there is no limit."""
        return min((left for _, left in self._room(family)), default=None)

    def check(self, family: BudgetName, amount: int) -> None:
        for window, left in self._room(family):
            if amount > left:
                span = _WINDOWS[window]
                oldest = self._usage.oldest(family, clock.now() - span)
                raise BudgetSpent(
                    f"The '{family}' budget for a rolling {window} has {left} left,"
                    f" and this needs {amount}.",
                    window,
                    datetime.fromtimestamp(int(oldest + span) + 1, UTC) if oldest else None,
                )

    def spend(self, family: BudgetName, amount: int, item: str = "") -> None:
        self.check(family, amount)
        self._usage.spend(family, amount, item)

    def spend_on_new(self, family: BudgetName, keys: Collection[str]) -> None:
        """Charge one for each of `keys` that has not been charged in the last day."""
        with self._usage.new_keys(family, keys, clock.now() - DAY) as new:
            self.check(family, len(new))

    def _room(self, family: BudgetName) -> Iterator[tuple[str, int]]:
        limit: Limit = getattr(self._rules().limits, family)
        for window, span in _WINDOWS.items():
            if (most := getattr(limit, window)) is not None:
                yield window, max(0, most - self._usage.spent(family, clock.now() - span))
