"""A clock that a test can move, shared with the `mailward` processes that it starts.

    clock.py FILE serve ...      runs `mailward serve ...` on the clock in FILE

It runs on like the real one. A wait on it takes no real time: the clock jumps to the wait's end.
"""

import asyncio
import mmap
import struct
import sys
import time
from pathlib import Path

from mailward import clock

_OFFSET = struct.Struct("d")


class SettableClock(clock.Clock):
    def __init__(self, path):
        self.path = Path(path)
        if not self.path.exists():
            self.path.write_bytes(_OFFSET.pack(0))
        with self.path.open("r+b") as file:
            self._shared = mmap.mmap(file.fileno(), _OFFSET.size)

    @property
    def command(self):
        """What to start in place of `mailward`."""
        from support.fork_server import PYTHON

        return [*PYTHON, "-P", __file__, str(self.path)]

    def now(self):
        return time.time() + _OFFSET.unpack_from(self._shared)[0]

    def set(self, moment):
        """Move to that time, in seconds since the epoch."""
        self._shared[:] = _OFFSET.pack(moment - time.time())  # pack_into would zero it first

    def advance(self, seconds):
        self.set(self.now() + seconds)

    async def sleep(self, seconds):
        end = self.now() + seconds
        await asyncio.sleep(min(seconds, 0.02))  # lets what is under way finish first
        if end > self.now():
            self.set(end)


if __name__ == "__main__":
    from mailward.cli import main

    clock.use(SettableClock(sys.argv.pop(1)))
    main()
