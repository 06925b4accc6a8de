"""The one path of every query: search, triage, drafts, changes and downloads.

So a change by query touches what the search shows. `hits` lists the matches inside the fence, and
`guessing` has the rules that keep a query from testing a guess at a secret.
"""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar, cast

from mailward.errors import LimitReached, NotFound, Unavailable
from mailward.lru import Lru
from mailward.mail.types import Message
from mailward.providers.protocol import Detail, DraftRef, Fetched, Query, Ref, ThreadRef
from mailward.view.fence import FencedThread, MailView
from mailward.view.guessing import Charge, GuessGuard
from mailward.view.hits import HitList, Position
from mailward.view.queries import Search
from mailward.view.safe import SafeMessage
from mailward.view.withholding import MAX_HEADERS_READ

__all__ = ["GuardedSearch", "Hits", "Matches", "Position"]

T = TypeVar("T", covariant=True)
U = TypeVar("U")

_QUOTA_STEPS = {"requests_left_today": 500, "units_left_this_minute": 5000}


@dataclass(frozen=True)
class Hits(Generic[T]):
    """One page of a search. `next` still holds whatever a lack of quota kept out of it."""

    items: Sequence[T]
    next: Position | None
    missing: Sequence[str] = ()  # ids of matches that the provider fails to give
    omitted: Mapping[str, int] = field(default_factory=dict)  # by the provider, by reason
    following: int = 0  # matches after this page: all of them if `counted_all`, else at least
    counted_all: bool = True
    stopped_early: bool = False
    retry_after: int = 0
    recent_unread: bool = False  # a later page may hold newer matches

    def of(self, items: Sequence[U]) -> "Hits[U]":
        """Return the same page with these in place of its items."""
        return replace(cast("Hits[U]", self), items=items)


@dataclass(frozen=True)
class Matches:
    refs: Sequence[Ref]  # newest first
    complete: bool
    omitted: Mapping[str, int] = field(default_factory=dict)  # by the provider, by reason


class GuardedSearch:
    def __init__(self, view: MailView, charge: Charge) -> None:
        self._view = view
        self._guard = GuessGuard(view.redactor, view.traits, charge)
        self._listed_before: Lru[tuple[str, Detail], Message] = Lru(6_000_000)

    def quota(self, relabelling: int = 0) -> Mapping[str, int]:
        """Return the provider's allowance, rounded down: its cost can depend on hidden mail."""
        figures = self._view.quota(relabelling)
        if not (self._view.redactor.masking or self._view.hides_mail):
            return figures
        return {
            name: figure - figure % _QUOTA_STEPS.get(name, 1) for name, figure in figures.items()
        }

    async def threads(self, search: Search, limit: int, position: Position) -> Hits[FencedThread]:
        """Return the next threads in which a message matches."""
        hits = HitList(self._view, self._guard, search, position, threads=True, own=True)

        async def fetch(ids: Sequence[str]) -> Fetched[FencedThread]:
            refs = [ThreadRef(each, hits.versions.get(each, "")) for each in ids]
            return await self._view.get_threads(refs, Detail.HEADERS)

        return await self._page(hits, limit, fetch)

    async def message_page(
        self, search: Search, limit: int, position: Position, detail: Detail
    ) -> Hits[SafeMessage]:
        """Return the next matching messages. Their labels may be stale, and are not to be shown."""

        async def fetch(ids: Sequence[str]) -> Fetched[SafeMessage]:
            # A message never changes, so one that is listed again needs no second fetch.
            cached = (
                {}
                if self._view.hides_mail
                else {
                    each: self._view._safe(one)
                    for each in ids
                    if (one := self._listed_before.get((each, detail)))
                }
            )
            new = await self._view.get_messages([one for one in ids if one not in cached], detail)
            for message in new.found.values():
                self._listed_before.put(
                    (message.id, detail), message._source, _weight(message._source)
                )
            found = cached | dict(new.found)
            return Fetched({each: found[each] for each in ids if each in found}, new.missing)

        hits = HitList(self._view, self._guard, search, position, own=True)
        return await self._page(hits, limit, fetch)

    async def messages(
        self,
        search: Search,
        label_ids: Sequence[str] = (),
        most: int | None = None,
        counted: bool = True,
    ) -> Matches:
        """Return the ids of the matching messages, at 5 units for 500.

        Where senders are withheld, the matches of the model's query have their headers read, since
        it may learn their number. `counted=False` spares that for a query that looks at no text, if
        the caller shows only what it fetches.
        """
        clear = bool(search.text_terms) or (search.from_model and counted)
        is_few = most is not None and most < MAX_HEADERS_READ
        hits = HitList(
            self._view, self._guard, search, Position(), label_ids, clear=clear and is_few
        )
        ids = await _all_of(hits, math.inf if most is None else most)
        complete = most is None or len(ids) <= most
        if clear:
            ids = await self._view.withholding.without(ids[:most], exactly=bool(search.text_terms))
        refs = [Ref(each, hits.thread_of[each]) for each in ids[:most]]
        return Matches(refs, complete, +hits.omitted)

    async def drafts(self, search: Search) -> list[DraftRef]:
        """Return the matching drafts."""
        if not self._guard.applies_to(search):
            return await self._view.drafts(Query(search.text, (), search.spam_and_trash))
        ids = set(await _all_of(HitList(self._view, self._guard, search, Position(), drafts=True)))
        drafts = await self._view.drafts(Query(spam_and_trash=search.spam_and_trash))
        return [ref for ref in drafts if ref.message_id in ids]

    async def _page(
        self, hits: HitList, limit: int, fetch: Callable[[Sequence[str]], Awaitable[Fetched[U]]]
    ) -> Hits[U]:
        items: list[U] = []
        missing: list[str] = []
        put_back: list[str] = []
        waits = [0]
        while (room := limit - len(items)) and not (put_back or missing):
            try:
                await hits.fill(room)
                if not (ids := hits.queued[:room]):
                    break
                fetched = await fetch(ids)
            except (LimitReached, Unavailable) as error:
                if not items:
                    raise
                waits.append(error.retry_after)
                break
            items += fetched.found.values()
            for each, failure in fetched.missing.items():
                first_outage = isinstance(failure, Unavailable) and each not in hits.failed
                if failure.retry_after or first_outage:
                    put_back.append(each)
                    waits.append(failure.retry_after)
                    hits.failed.update([each] if first_outage else [])
                elif not isinstance(failure, NotFound):
                    missing.append(each)
            hits.queued[: len(ids)] = put_back
        position = hits.position()
        flat = self._view.traits.flat_list_cost and not self._view.hides_mail
        countable = not hits.hides_some or (flat and hits.listed_all)
        return Hits(
            items,
            position,
            missing,
            omitted=+hits.omitted,
            following=len(hits.queued if countable else hits.queued[:1]),
            counted_all=countable and hits.listed_all,
            stopped_early=position is not None and len(items) < limit,
            retry_after=max(*waits, hits.trouble.retry_after if hits.trouble else 0),
            recent_unread=hits.recent_unread,
        )


async def _all_of(hits: HitList, most: float = math.inf) -> list[str]:
    """Return every match, or more than `most`. Refuse rather than leave some out unsaid."""
    await hits.fill(most + 1)
    if hits.unread and len(hits.queued) <= most:
        raise hits.trouble or LimitReached(
            "More mail must first be checked for one-time codes than one call reads.",
            "Ask again: the check goes on from here. Or select by sender, label or date.",
        )
    return hits.queued


def _weight(message: Message) -> int:
    parts = message.root.walk() if message.root else ()
    headers = sum(170 + len(value) for _, value in message.headers.fields)
    return 600 + headers + sum(600 + len(part.data or b"") for part in parts)
