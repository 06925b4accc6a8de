"""Counting what a provider leaves out of the id lists behind one search, however deep they lie."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_tally: ContextVar[Counter[str] | None] = ContextVar("omitted", default=None)


@contextmanager
def counting_omitted() -> Iterator[Counter[str]]:
    """By reason. Under a fence, or for a query that could match a code, the count is an oracle."""
    tally: Counter[str] = Counter()
    token = _tally.set(tally)
    try:
        yield tally
    finally:
        _tally.reset(token)


def note_omitted(omitted: Mapping[str, int]) -> None:
    if (tally := _tally.get()) is not None:
        tally.update(omitted)
