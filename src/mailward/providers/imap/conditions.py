"""A condition on messages, of which a server can test some parts and we must test the rest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from mailward.providers.imap.keys import Keys, all_of, any_of, none_of
from mailward.providers.imap.view import Row

Sift = Callable[[list[Row]], list[Row]]
Bound = Keys | bool


@dataclass(frozen=True, slots=True)
class Condition:
    loose: Bound  # on the server, finds every match and perhaps more
    tight: Bound  # on the server, finds only matches but perhaps not all
    sift: Sift | None = None  # picks the matches from any rows; None if both bounds are exact


def exactly(bound: Bound) -> Condition:
    return Condition(bound, bound)


class Logic:
    """Joins conditions. `ask` runs a search in the open folder."""

    def __init__(self, ask: Callable[[Keys], Iterable[int]]) -> None:
        self._ask = ask

    def negation(self, condition: Condition) -> Condition:
        def sift(rows: list[Row]) -> list[Row]:
            matching = {row.uid for row in self._sifted(condition, rows)}
            return [row for row in rows if row.uid not in matching]

        return Condition(_not(condition.tight), _not(condition.loose), condition.sift and sift)

    def every(self, members: list[Condition]) -> Condition:
        exact = exactly(_joined([each.loose for each in members if not each.sift], either=False))
        inexact = [each for each in members if each.sift]
        if not inexact or exact.loose is False:
            return exact

        def sift(rows: list[Row]) -> list[Row]:
            for each in (exact, *inexact):
                rows = self._sifted(each, rows)
            return rows

        return _spanning(members, sift, either=False)

    def some(self, members: list[Condition]) -> Condition:
        exact = exactly(_joined([each.loose for each in members if not each.sift], either=True))
        inexact = [each for each in members if each.sift]
        if not inexact or exact.loose is True:
            return exact

        def sift(rows: list[Row]) -> list[Row]:
            matching = {row.uid for each in (exact, *inexact) for row in self._sifted(each, rows)}
            return [row for row in rows if row.uid in matching]

        return _spanning(members, sift, either=True)

    def _sifted(self, condition: Condition, rows: list[Row]) -> list[Row]:
        if not rows or condition.loose is False:
            return []
        if condition.sift:
            return condition.sift(rows)
        if condition.loose is True:
            return rows
        uids = [row.uid for row in rows]
        matching = set(self._ask((b"UID %d:%d" % (min(uids), max(uids)), *condition.loose)))
        return [row for row in rows if row.uid in matching]


def _spanning(members: list[Condition], sift: Sift, either: bool) -> Condition:
    loose = _joined([each.loose for each in members], either)
    return Condition(loose, _joined([each.tight for each in members], either), sift)


def _joined(bounds: list[Bound], either: bool) -> Bound:
    if either in bounds:  # True decides an OR, and False an AND
        return either
    keys = [bound for bound in bounds if isinstance(bound, tuple)]
    if not keys:
        return not either
    return any_of(keys) if either else all_of(keys)


def _not(bound: Bound) -> Bound:
    return none_of(bound) if isinstance(bound, tuple) else not bound
