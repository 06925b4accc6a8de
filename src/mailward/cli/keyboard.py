"""Reads a line from stdin while the event loop goes on."""

import asyncio
import threading
from concurrent.futures import Future
from contextlib import suppress

_pending: Future[bytes] | None = None


async def next_line() -> str:
    """Return the next line of stdin, or "" at its end.

    A read cannot be called off. When its caller stops waiting, the next caller takes it over, so
    no typed line is lost to a question that is no longer being asked.
    """
    global _pending
    if _pending is None:
        _pending = Future()
        _pending.set_running_or_notify_cancel()
        threading.Thread(target=_read, args=(_pending,), daemon=True).start()
    line = await asyncio.wrap_future(_pending)
    _pending = None
    return line.decode("utf-8-sig", "replace")


def _read(result: Future[bytes]) -> None:
    line = b""
    # Unbuffered, because Python aborts at exit if a thread still holds the lock of sys.stdin.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stdin:
        line = stdin.readline(16 * 1024)
    result.set_result(line)


async def choose(prompt: str, count: int) -> int | None:
    """Return the index chosen from a menu numbered from 1, or None for an empty line."""
    while True:
        print(prompt, end=" ", flush=True)
        if not (answer := (await next_line()).strip()):
            return None
        if answer in map(str, range(1, count + 1)):
            return int(answer) - 1
        print(f"Type a number from 1 to {count}.")
