"""Gmail's quota of units per minute, counted over a sliding minute.

A bucket that refills could spend twice the allowance inside one of Google's fixed minutes.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable

from mailward.errors import RateLimited

MINUTE = 60.0


class Quota:
    """Units are held while a call is under way, and their minute starts when it ends."""

    def __init__(
        self,
        units_per_minute: int,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> None:
        self._free = units_per_minute
        self._returning: deque[tuple[float, int]] = deque()  # when, and how many
        self._clock = clock
        self._sleep = sleep

    async def make_room(self, units: int, deadline: float) -> None:
        """Wait until that many units are free, or refuse at once if that will be too late."""
        while wait := self._wait_for(units):
            if self._clock() + wait > deadline:
                raise RateLimited("This minute's Gmail quota is used up.", wait)
            await self._sleep(wait)

    def hold(self, units: int) -> None:
        self._free -= units

    def release(self, units: int, spent: bool) -> None:
        if spent:
            self._returning.append((self._clock() + MINUTE, units))
        else:
            self._free += units

    def _wait_for(self, units: int) -> float:
        now = self._clock()
        while self._returning and self._returning[0][0] <= now:
            self._free += self._returning.popleft()[1]
        short = units - self._free
        if short <= 0:
            return 0
        for when, returned in self._returning:
            short -= returned
            if short <= 0:
                return when - now
        return MINUTE
