"""Telling providers whom their requests serve, which decides how long each may wait."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from mailward import clock


class Pace:
    """The timing of one tool call, or of a request outside any."""

    def __init__(self, approved: bool = False) -> None:
        self.approved = approved
        self.started = clock.now()
        self.ended = False
        self._busy = self._busy_since = 0.0
        self._requests = 0

    @property
    def busy_seconds(self) -> float:
        """The time spent with a request under way. Waiting for a person is not counted."""
        return self._busy + (clock.now() - self._busy_since if self._requests else 0)

    @contextmanager
    def requesting(self) -> Iterator[None]:
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, requests: int) -> None:
        self._busy, self._busy_since = self.busy_seconds, clock.now()
        self._requests += requests


_current: ContextVar[Pace | None] = ContextVar("pace", default=None)


def one_deadline() -> AbstractContextManager[None]:
    """Give all requests in the block one deadline: `gmail.deadline_seconds` from now."""
    return _using(Pace())


def approved_work() -> AbstractContextManager[None]:
    """Let requests in the block use the quota that is kept back, and wait a minute for it."""
    return _using(Pace(approved=True))


def current_pace() -> Pace:
    """Return the pace of a request that starts now."""
    pace = _current.get()
    if pace is None or pace.ended:  # a task can outlive the block that started it
        return Pace()
    return Pace(approved=True) if pace.approved else pace


@contextmanager
def _using(pace: Pace) -> Iterator[None]:
    token = _current.set(pace)
    try:
        yield
    finally:
        pace.ended = True
        _current.reset(token)
