"""Tells when the daemon should start anew, to give back the memory that its work took.

Python never unloads a library, so a daemon that had once sent mail or served a page would keep the
HTTP client and the web server for good.
"""

import math
import sys
import time

IDLE_SECONDS = 15 * 60.0  # by then a phone's session and a page's one-time link have ended
NEVER = -math.inf


class Idle:
    """Times are monotonic: that clock stops while the computer sleeps, as an open page does."""

    def __init__(self) -> None:
        self._last_work = NEVER

    def note_work(self, at: float | None = None) -> None:
        self._last_work = max(self._last_work, time.monotonic() if at is None else at)

    def calls_for_restart(self) -> bool:
        """Return whether this process has worked, and then been idle for long."""
        if sys.platform == "win32":  # its exec makes a new process, which nothing would supervise
            return False
        return NEVER < self._last_work < time.monotonic() - IDLE_SECONDS
