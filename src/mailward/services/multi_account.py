"""Search and triage over several accounts, page by page. One account's failure hides no others."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from mailward.config import Capability
from mailward.errors import MailwardError, Unavailable
from mailward.services.account import AccountServices
from mailward.services.read.summaries import MessageSummary, ThreadSummary
from mailward.view.search import Hits

T = TypeVar("T")
Row = ThreadSummary | MessageSummary
Failures = Mapping[AccountServices, MailwardError]


def readers(served: Sequence[AccountServices]) -> Sequence[AccountServices]:
    """Return the accounts that may be read; if none may, all, so that each gives its refusal."""
    able = [services for services in served if Capability.READ in services.permissions.capabilities]
    return able or served


async def ask_each(
    served: Iterable[AccountServices], ask: Callable[[AccountServices], Awaitable[T]]
) -> tuple[dict[AccountServices, T], Failures]:
    """Ask the accounts side by side. Raise only if every one fails."""
    answers, failures = await _ask_all(served, ask)
    if failures and not answers:
        raise next(iter(failures.values()))
    return answers, failures


async def _ask_all(
    served: Iterable[AccountServices], ask: Callable[[AccountServices], Awaitable[T]]
) -> tuple[dict[AccountServices, T], Failures]:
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
    return answers, failures


@dataclass(frozen=True)
class MergedSearch:
    """One search over several accounts, newest first. It is also the state behind a cursor."""

    query: str
    by_message: bool
    unfinished: Mapping[AccountServices, Hits[Row] | None]  # the latest page of those with more
    held: Sequence[tuple[AccountServices, Row]] = ()  # fetched and not yet shown
    shown: int = 0
    pages: Mapping[AccountServices, Hits[Row]] = field(default_factory=dict)  # of this call
    failures: Failures = field(default_factory=dict)  # of this call
    lost_some: bool = False  # in any call

    async def filled(self, limit: int) -> "MergedSearch":
        """Return a copy that holds the next `limit` rows of every account that answers.

        An account whose trouble may pass keeps its place, so the cursor skips none of its mail.
        """
        room = {services: limit - _held_of(services, self.held) for services in self.unfinished}

        async def next_page(services: AccountServices) -> Hits[Row]:
            latest, searcher = self.unfinished[services], services.searcher
            search = searcher.messages if self.by_message else searcher.threads
            return await search(self.query, room[services], latest.next if latest else None)

        short = [services for services in self.unfinished if room[services] > 0]
        pages, failures = await _ask_all(short, next_page)
        if failures and not (pages or self.held):
            raise next(iter(failures.values()))
        ended = {services for services, page in pages.items() if not page.next}
        given_up = {
            services
            for services, error in failures.items()
            if not (error.retry_after or isinstance(error, Unavailable))
        }
        unfinished = {
            services: pages.get(services, latest)
            for services, latest in self.unfinished.items()
            if services not in ended | given_up
        }
        held = [*self.held, *((one, row) for one, page in pages.items() for row in page.items)]
        if len({services for services, _ in held}) > 1:
            held.sort(key=lambda pair: pair[1].received, reverse=True)
        lost_some = self.lost_some or bool(given_up) or any(one.missing for one in pages.values())
        return replace(
            self,
            unfinished=unfinished,
            held=held,
            pages=pages,
            failures=failures,
            lost_some=lost_some,
        )

    @property
    def retry_after(self) -> int:
        """Seconds until the accounts that were short of quota can go on; 0 if none was."""
        waits = [page.retry_after for page in self.pages.values()]
        return max([0, *waits, *(error.retry_after for error in self.failures.values())])

    def after(self, shown: int) -> "MergedSearch | None":
        """Return what is left once that many rows have been shown."""
        rest = replace(self, held=self.held[shown:], shown=self.shown + shown, pages={})
        return rest if rest.held or rest.unfinished else None

    def total(self) -> tuple[int, bool]:
        """Return how many match, and whether that is exact or a lower bound."""
        latest = [page for page in self.unfinished.values() if page]
        total = self.shown + len(self.held) + sum(page.following for page in latest)
        counted = all(page and page.counted_all for page in self.unfinished.values())
        return total, counted and not self.lost_some


def _held_of(services: AccountServices, held: Sequence[tuple[AccountServices, object]]) -> int:
    return sum(holder is services for holder, _ in held)
