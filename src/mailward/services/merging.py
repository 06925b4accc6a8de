"""Search and triage over several accounts, page by page. One account's failure hides no others."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from mailward.config import Capability
from mailward.errors import MailwardError
from mailward.services.account import AccountServices
from mailward.services.read.search import Found
from mailward.services.read.summaries import ThreadSummary

T = TypeVar("T")
Failures = Mapping[AccountServices, MailwardError]


def readers(served: Sequence[AccountServices]) -> Sequence[AccountServices]:
    """Those that may be read. If none may, all of them, so that each gives its refusal."""
    able = [
        services for services in served if Capability.READ in services.work.permissions.capabilities
    ]
    return able or served


async def ask_each(
    served: Iterable[AccountServices], ask: Callable[[AccountServices], Awaitable[T]]
) -> tuple[dict[AccountServices, T], Failures]:
    """Side by side. It raises only if every account fails."""
    served = list(served)
    answers: dict[AccountServices, T] = {}
    failures: dict[AccountServices, MailwardError] = {}
    outcomes = await asyncio.gather(*map(ask, served), return_exceptions=True)
    for services, outcome in zip(served, outcomes, strict=True):
        if isinstance(outcome, MailwardError):
            failures[services] = outcome
        elif isinstance(outcome, BaseException):
            raise outcome
        else:
            answers[services] = outcome
    if failures and not answers:
        raise next(iter(failures.values()))
    return answers, failures


@dataclass(frozen=True)
class MergedSearch:
    """One search, newest first. It is also the state behind a cursor."""

    query: str
    unfinished: Mapping[
        AccountServices, Found | None
    ]  # the latest page of each account that has more
    held: Sequence[tuple[AccountServices, ThreadSummary]] = ()  # fetched and not yet shown
    shown: int = 0
    pages: Mapping[AccountServices, Found] = field(
        default_factory=dict
    )  # this and the next: of this call
    failures: Failures = field(default_factory=dict)
    lost_some: bool = False  # in any call

    async def filled(self, limit: int) -> "MergedSearch":
        """A copy that holds the next `limit` rows of every account."""
        room = {services: limit - _held_of(services, self.held) for services in self.unfinished}

        async def next_page(services: AccountServices) -> Found:
            latest = self.unfinished[services]
            position = latest.next if latest else None
            return await services.searching.search(self.query, room[services], position)

        short = [services for services in self.unfinished if room[services] > 0]
        pages, failures = await ask_each(short, next_page)
        unfinished = {
            services: page for services, page in self.unfinished.items() if services not in short
        }
        unfinished |= {services: page for services, page in pages.items() if page.next}
        held = [
            *self.held,
            *((services, row) for services, page in pages.items() for row in page.rows),
        ]
        if len({services for services, _ in held}) > 1:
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


def _held_of(services: AccountServices, held: Sequence[tuple[AccountServices, object]]) -> int:
    return sum(holder is services for holder, _ in held)
