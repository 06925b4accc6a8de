"""Search and triage over several accounts, page by page. One account's failure hides no others."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from mailward.desk.desk import Desk
from mailward.desk.replies import Queue, Wait, Waits
from mailward.desk.rows import Row
from mailward.desk.searching import Found
from mailward.errors import MailwardError
from mailward.settings import Capability

T = TypeVar("T")
Failures = Mapping[Desk, MailwardError]


def readers(desks: Sequence[Desk]) -> Sequence[Desk]:
    """Those that may be read. If none may, all of them, so that each gives its refusal."""
    able = [desk for desk in desks if Capability.READ in desk.work.permissions.capabilities]
    return able or desks


async def ask_each(
    desks: Iterable[Desk], ask: Callable[[Desk], Awaitable[T]]
) -> tuple[dict[Desk, T], Failures]:
    """Side by side. It raises only if every account fails."""
    desks = list(desks)
    answers: dict[Desk, T] = {}
    failures: dict[Desk, MailwardError] = {}
    outcomes = await asyncio.gather(*map(ask, desks), return_exceptions=True)
    for desk, outcome in zip(desks, outcomes, strict=True):
        if isinstance(outcome, MailwardError):
            failures[desk] = outcome
        elif isinstance(outcome, BaseException):
            raise outcome
        else:
            answers[desk] = outcome
    if failures and not answers:
        raise next(iter(failures.values()))
    return answers, failures


@dataclass(frozen=True)
class MergedSearch:
    """One search, newest first. It is also the state behind a cursor."""

    query: str
    unfinished: Mapping[Desk, Found | None]  # the latest page of each account that has more
    held: Sequence[tuple[Desk, Row]] = ()  # fetched and not yet shown
    shown: int = 0
    pages: Mapping[Desk, Found] = field(default_factory=dict)  # this and the next: of this call
    failures: Failures = field(default_factory=dict)
    lost_some: bool = False  # in any call

    async def filled(self, limit: int) -> "MergedSearch":
        """A copy that holds the next `limit` rows of every account."""
        room = {desk: limit - _held_of(desk, self.held) for desk in self.unfinished}

        async def next_page(desk: Desk) -> Found:
            latest = self.unfinished[desk]
            position = latest.next if latest else None
            return await desk.searching.search(self.query, room[desk], position)

        short = [desk for desk in self.unfinished if room[desk] > 0]
        pages, failures = await ask_each(short, next_page)
        unfinished = {desk: page for desk, page in self.unfinished.items() if desk not in short}
        unfinished |= {desk: page for desk, page in pages.items() if page.next}
        held = [*self.held, *((desk, row) for desk, page in pages.items() for row in page.rows)]
        if len({desk for desk, _ in held}) > 1:
            held.sort(key=lambda pair: pair[1].newest.source.received, reverse=True)
        lost_some = bool(failures) or any(one.missing or one.unchecked for one in pages.values())
        return MergedSearch(
            self.query, unfinished, held, self.shown, pages, failures, self.lost_some or lost_some
        )

    def after(self, shown: int) -> "MergedSearch | None":
        """What is left once that many rows have been shown."""
        rest = replace(self, held=self.held[shown:], shown=self.shown + shown, pages={})
        return rest if rest.held or rest.unfinished else None

    def total(self) -> tuple[int, bool]:
        """How many threads match, and whether that is exact or a lower bound."""
        latest = [page for page in self.unfinished.values() if page]
        total = self.shown + len(self.held) + sum(page.following for page in latest)
        return total, all(page.counted_all for page in latest) and not self.lost_some


@dataclass(frozen=True)
class MergedWaits:
    """`needs_reply` or `awaiting_reply`, longest wait first. Also the state behind a cursor."""

    awaiting: bool
    query: str
    days: int | None
    unfinished: Mapping[Desk, Queue | None]  # None until the account has been listed
    held: Sequence[tuple[Desk, Wait]] = ()
    missing: Sequence[tuple[Desk, str]] = ()  # this and the next: of this call
    failures: Failures = field(default_factory=dict)
    lost_some: bool = False  # in any call

    async def filled(self, limit: int) -> "MergedWaits":
        room = {desk: limit - _held_of(desk, self.held) for desk in self.unfinished}

        async def examine(desk: Desk) -> Waits:
            queue = self.unfinished[desk]
            queue = queue or await desk.triage.queue(self.awaiting, self.query, self.days)
            return await desk.triage.waits(queue, room[desk])

        short = [desk for desk in self.unfinished if room[desk] > 0]
        pages, failures = await ask_each(short, examine)
        unfinished = {desk: queue for desk, queue in self.unfinished.items() if desk not in short}
        unfinished |= {desk: page.rest for desk, page in pages.items() if page.rest.candidates}
        held = [*self.held, *((desk, one) for desk, page in pages.items() for one in page.found)]
        missing = [(desk, one) for desk, page in pages.items() for one in page.missing]
        listed_all = all(page.rest.listed_all for page in pages.values())
        return replace(
            self,
            unfinished=unfinished,
            held=sorted(held, key=lambda pair: pair[1].since),
            missing=missing,
            failures=failures,
            lost_some=self.lost_some or bool(missing or failures) or not listed_all,
        )

    def after(self, shown: int) -> "MergedWaits | None":
        rest = replace(self, held=self.held[shown:])
        return rest if rest.held or rest.unfinished else None


def _held_of(desk: Desk, held: Sequence[tuple[Desk, object]]) -> int:
    return sum(holder is desk for holder, _ in held)
