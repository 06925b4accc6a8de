"""Staying within an account's quota: units over a sliding minute, and requests over a day.

A bucket that refills could spend twice the quota inside one of Google's fixed minutes. While
approved work is under way or due, in any process, a third of the minute is kept for it.
"""

import math
from collections import Counter
from dataclasses import dataclass

from mailward import clock
from mailward.errors import RateLimited
from mailward.providers.google.limits import MINUTE, day_spent, day_start
from mailward.store.quota import Draw, DrawKind, QuotaUsage

REQUESTS_PER_DAY = 5000
_PENDING_SECONDS = 5  # the longest gap between two requests of approved work


@dataclass(frozen=True, slots=True)
class Cost:
    units: int
    requests: int = 0  # only the hosted server counts these


class Quota:
    def __init__(self, units_per_minute: int, usage: QuotaUsage) -> None:
        self._limit = units_per_minute
        self._usage = usage

    async def wait_for(self, cost: Cost, approved: bool, deadline: float) -> Draw:
        """Wait until the cost fits, and take it. Refuse at once if that would be too late."""

        def attempt() -> Draw | float:
            self.require_requests(cost.requests)
            now = clock.now()
            wait = self._fits_at(cost.units, approved, now) - now
            if approved:
                self._usage.add(Draw(DrawKind.PENDING, math.ceil(now + wait + _PENDING_SECONDS), 1))
            return wait or self.take(cost, approved)

        while not isinstance(outcome := self._usage.atomically(attempt), Draw):
            if clock.now() + outcome > deadline:
                raise RateLimited("This minute's Gmail quota is used up.", outcome)
            await clock.sleep(outcome)
        return outcome

    def take(self, cost: Cost, approved: bool) -> Draw:
        """Take the cost now, whether or not it fits."""
        draw = Draw(DrawKind.APPROVED if approved else DrawKind.ORDINARY, _expiry(), cost.units)

        def record() -> None:
            self._usage.add(draw)
            self._usage.add_requests(cost.requests)

        self._usage.atomically(record)
        return draw

    def settle(self, draw: Draw, charged: bool) -> None:
        """Give the units back, or count their minute from now: the request may have queued."""

        def correct() -> None:
            self._usage.add(draw._replace(units=-draw.units))
            if charged:
                self._usage.add(draw._replace(expires=_expiry()))

        if not charged or draw.expires != _expiry():
            self._usage.atomically(correct)

    def units_left(self) -> int:
        draws = self._usage.atomically(lambda: self._usage.draws(clock.now()))
        return max(0, self._limit - sum(it.units for it in draws if it.kind != DrawKind.PENDING))

    def requests_left(self) -> int:
        since = day_start().timestamp()
        spent = self._usage.atomically(lambda: self._usage.requests_since(since))
        return max(0, REQUESTS_PER_DAY - spent)

    def require_requests(self, needed: int) -> None:
        if needed and needed > (left := self.requests_left()):
            raise day_spent(
                f"This needs {needed} of Google's daily allowance of requests, and {left} remain."
            )

    def use_up_day(self) -> None:
        """Believe Google that the day is spent: other programs can share the Cloud project."""
        self._usage.atomically(lambda: self._usage.add_requests(self.requests_left()))

    def _fits_at(self, units: int, approved: bool, now: float) -> float:
        draws = self._usage.draws(now)
        used: Counter[str] = Counter()
        for draw in draws:
            used[draw.kind] += draw.units
        is_due = not approved and self._usage.approved_job_is_due(now)
        for draw in draws:
            kept = self._limit // 3 if is_due or (used[DrawKind.PENDING] and not approved) else 0
            if used[DrawKind.ORDINARY] + max(used[DrawKind.APPROVED], kept) + units <= self._limit:
                break
            used[draw.kind] -= draw.units
            now = draw.expires
        return now


def _expiry() -> int:
    return math.ceil(clock.now()) + MINUTE
