"""Staying within the server's quota: units over a sliding minute, requests over a Pacific day."""

import math
import time
from collections import deque
from typing import Protocol

import anyio

from mailward import clock
from mailward.errors import RateLimited
from mailward.providers.google.limits import day_spent, day_start

REQUESTS_PER_DAY = 5000
MINUTE = 60.0


class Ledger(Protocol):
    """The count of requests made, shared by every process that uses the account."""

    def spent_since(self, since: float) -> int:
        """`since` is in seconds from the epoch, and at most 25 hours ago."""

    def spend(self, requests: int) -> None: ...


class MemoryLedger:
    """A count for this process alone."""

    def __init__(self) -> None:
        self._entries: list[tuple[float, int]] = []

    def spent_since(self, since: float) -> int:
        self._entries = [entry for entry in self._entries if entry[0] >= since]
        return sum(requests for _, requests in self._entries)

    def spend(self, requests: int) -> None:
        self._entries.append((clock.now(), requests))


class MinuteUsedUp(RateLimited):
    """By our own count. Nothing was posted."""


class Allowance:
    def __init__(self, units_per_minute: int, ledger: Ledger) -> None:
        self._units_per_minute = units_per_minute
        self._ledger = ledger
        self._recent: deque[tuple[float, int]] = deque()

    def requests_left(self) -> int:
        return max(0, REQUESTS_PER_DAY - self._ledger.spent_since(day_start().timestamp()))

    def units_left(self) -> int:
        while self._recent and self._recent[0][0] <= time.monotonic() - MINUTE:
            self._recent.popleft()
        return self._units_per_minute - sum(units for _, units in self._recent)

    def require_requests(self, needed: int) -> None:
        if needed > (left := self.requests_left()):
            raise day_spent(
                f"This needs {needed} of Google's daily allowance of requests, and {left} remain."
            )

    async def make_room(self, units: int, requests: int, patience: float) -> None:
        """Wait until this much may be spent, or refuse at once if that is further off."""
        self.require_requests(requests)
        deadline = time.monotonic() + patience
        while (wait := self._wait_for(units)) > 0:
            if time.monotonic() + wait > deadline:
                raise MinuteUsedUp("Google's allowance for this minute is used up.", wait)
            await anyio.sleep(wait)

    def spend(self, units: int, requests: int) -> None:
        self._ledger.spend(requests)
        self._recent.append((time.monotonic(), units))

    def use_up_day(self) -> None:
        """Google's count wins over ours: other programs can share the Cloud project."""
        if left := self.requests_left():
            self._ledger.spend(left)

    def _wait_for(self, units: int) -> float:
        short, free_at = units - self.units_left(), -math.inf
        for spent_at, spent in self._recent:
            if short <= 0:
                break
            short, free_at = short - spent, spent_at + MINUTE
        return free_at - time.monotonic()
