"""Cursors are random handles to state kept in memory: short, and telling the model nothing."""

import secrets
from typing import Generic, TypeVar

from mailward.errors import Invalid
from mailward.lru import Lru

T = TypeVar("T")


class Cursors(Generic[T]):
    def __init__(self) -> None:
        self._states: Lru[str, T] = Lru(100)

    def issue(self, state: T) -> str:
        cursor = secrets.token_hex(4)
        self._states.put(cursor, state)
        return cursor

    def redeem(self, cursor: str) -> T:
        state = self._states.get(cursor)
        if state is None:
            raise stale_cursor()
        return state


def stale_cursor() -> Invalid:
    return Invalid("That cursor is not known here, or is too old.", "Ask again without a cursor.")
