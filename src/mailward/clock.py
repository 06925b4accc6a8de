"""The one source of time, so that tests can set it.

Stored times, deadlines and waits for quota all use the wall clock: processes share it, and it goes
on while the computer sleeps.
"""

import asyncio
import time
from datetime import UTC, datetime, tzinfo


class Clock:
    """The system's clock."""

    def now(self) -> float:
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


_clock = Clock()


def use(clock: Clock) -> None:
    """Replace the clock for this process."""
    global _clock
    _clock = clock


def now() -> float:
    """Return the seconds since the epoch."""
    return _clock.now()


def today(zone: tzinfo | None = UTC) -> datetime:
    """Return the present date and time in that zone; None is the machine's own."""
    return datetime.fromtimestamp(now(), UTC).astimezone(zone)


async def sleep(seconds: float) -> None:
    """Wait for time to pass, as for quota or a back-off. A loop that polls uses asyncio's sleep."""
    await _clock.sleep(seconds)
