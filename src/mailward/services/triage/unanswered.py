"""Who is waiting for whom: the `needs_reply` and `awaiting_reply` views.

Id lists say who wrote last in each thread, at 5 units for 500 messages. Headers are read only to
tell a real answer from an automatic one, and a thread only when it is likely to be shown. On the
hosted server lists are dear and come as whole threads, so one list of those says the same.
"""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from mailward.errors import NotFound
from mailward.jobs.workspace import Workspace
from mailward.mail.mime.headers import addresses_in, is_bounce, is_bulk
from mailward.mail.types import DRAFT, INBOX, SENT, SPAM, TRASH, Headers, Message
from mailward.providers.protocol import Detail, Feature, Ref, ThreadRef
from mailward.services.read.classify import is_automatic, looks_bulk
from mailward.services.read.summaries import ThreadSummaries, ThreadSummary
from mailward.view.fence import FencedThread
from mailward.view.queries import Search, after_term
from mailward.view.search import Position

_MAX_LISTED = 20_000
_MAX_UNITS = 4400  # in one call: a full page of 100 threads, and most of a minute's quota
_HEADER_UNITS, _THREAD_UNITS = 20, 40
_BATCH = 20
MAX_HOSTED = 250  # threads: a quarter of a minute's allowance there
_MAX_HOSTED_BY_TEXT = 50  # each must be read for codes
_BULK_CATEGORIES = ("category:promotions", "category:social")


@dataclass(frozen=True)
class Candidate:
    newest: Ref
    likely: bool  # False: the newest message's headers may rule the thread out
    headers: Headers | None = (
        None  # of that message, once read: the hosted server's threads lack them
    )


@dataclass(frozen=True)
class Queue:
    """The threads still to examine, longest wait first."""

    awaiting: bool
    candidates: Sequence[Candidate]
    listed_all: bool
    binned: bool = False  # the query asked for spam or trash


@dataclass(frozen=True)
class Wait:
    row: ThreadSummary  # it shows the message that has had no answer, or the bounce
    since: datetime


@dataclass(frozen=True)
class Waits:
    found: Sequence[Wait]
    missing: Sequence[str]
    rest: Queue


class _Timeline:
    """The ids of a period's mail, drafts aside, by thread."""

    def __init__(self, newest_first: Sequence[Ref], sent: Collection[str]) -> None:
        self._sent = sent
        self._age = {ref.id: place for place, ref in enumerate(newest_first)}
        self.threads: dict[str, list[Ref]] = {}
        for ref in newest_first:
            self.threads.setdefault(ref.thread_id, []).append(ref)

    def newest(self, thread_id: str) -> Ref:
        return self.threads[thread_id][0]

    def i_wrote_last(self, thread_id: str) -> bool:
        return self.newest(thread_id).id in self._sent

    def answered_at_once(self, thread_id: str) -> bool:
        """With next to no other mail in between, as a vacation responder answers."""
        refs = self.threads[thread_id]
        return len(refs) > 1 and self._age[refs[1].id] - self._age[refs[0].id] <= 3

    def age_of_last(self, thread_id: str, mine: bool) -> int:
        """Of the owner's newest message, or of the others': a greater number is older."""
        refs = self.threads[thread_id]
        last = next((ref for ref in refs if (ref.id in self._sent) == mine), refs[0])
        return self._age[last.id]


@dataclass(frozen=True)
class _Period:
    hits: Sequence[Ref]  # what the query found, drafts aside
    timeline: _Timeline
    bulk: Collection[str]
    complete: bool


class Replies:
    def __init__(self, work: Workspace, rows: ThreadSummaries) -> None:
        self._work = work
        self._rows = rows

    async def queue(self, awaiting: bool, search: Search, since: int) -> Queue:
        folder = [SENT] if awaiting else [INBOX]
        if self._work.mail.label or (search.names_a_place and not awaiting):
            folder = []
        listing = self._by_threads if self._work.can(Feature.ASKS) else self._by_ids
        period, _ = await asyncio.gather(
            listing(awaiting, search, folder, after_term(since)),
            self._rows.preflight(fresh_aliases=True),
        )
        timeline = period.timeline
        threads = sorted(
            {ref.thread_id for ref in period.hits},
            key=lambda thread_id: timeline.age_of_last(thread_id, mine=awaiting),
            reverse=True,
        )
        if awaiting:
            candidates = await self._perhaps_awaiting(threads, timeline, since)
        else:
            delivered = {ref.id for ref in period.hits} if folder else set()
            candidates = _perhaps_needing_reply(threads, timeline, period.bulk, delivered)
        return Queue(awaiting, candidates, period.complete, search.spam_and_trash)

    async def examine(self, queue: Queue, limit: int) -> Waits:
        found: list[tuple[FencedThread, Message]] = []
        missing: list[str] = []
        rest = list(queue.candidates)
        units = 0
        most_units = _MAX_UNITS // 2 if self._work.can(Feature.ASKS) else _MAX_UNITS  # dearer reads
        while rest and len(found) < limit and units < most_units and not missing:
            batch = rest[: limit - len(found)]
            if not all(each.likely for each in batch):
                unsure = [each for each in rest if not each.likely][:_BATCH]
                rest = await self._filter_by_headers(queue.awaiting, rest, unsure)
                units += _HEADER_UNITS * len(unsure)
                continue
            rest = rest[len(batch) :]
            units += _THREAD_UNITS * len(batch)
            refs = [ThreadRef(each.newest.thread_id) for each in batch]
            fetched = await self._work.mail.get_threads(refs, Detail.HEADERS)
            missing = [
                one for one, error in fetched.missing.items() if not isinstance(error, NotFound)
            ]
            for thread in (_with_headers(one, batch) for one in fetched.found.values()):
                if message := self._unanswered(queue, thread):
                    found.append((thread, message))
        return Waits(await self._waits(found), missing, replace(queue, candidates=rest))

    async def _by_ids(
        self, awaiting: bool, search: Search, folder: Sequence[str], after: str
    ) -> _Period:
        guarded_search = self._work.guarded_search
        window = Search(after, spam_and_trash=True)  # an answer that was thrown away is an answer
        hits, everything, sent, drafts, bulk = await asyncio.gather(
            guarded_search.messages(search.narrowed(after), folder, _MAX_LISTED),
            guarded_search.messages(window, most=_MAX_LISTED),
            self._ids(window, SENT),
            self._ids(window, DRAFT),
            self._in_bulk_categories(window, needed=not awaiting),
        )
        refs = dict.fromkeys((*everything.refs, *hits.refs))
        timeline = _Timeline([ref for ref in refs if ref.id not in drafts], sent)
        found = [ref for ref in hits.refs if ref.id not in drafts]
        return _Period(found, timeline, bulk, hits.complete and everything.complete)

    async def _by_threads(
        self, awaiting: bool, search: Search, folder: Sequence[str], after: str
    ) -> _Period:
        guarded_search = self._work.guarded_search
        terms = [after, *(f"in:{label.lower()}" for label in folder)]
        terms += [f"-{category}" for category in _BULK_CATEGORIES if not awaiting]
        most = _MAX_HOSTED_BY_TEXT if guarded_search.probes(search) else MAX_HOSTED
        hits = await guarded_search.threads(search.narrowed(*terms), most, Position())
        mail = [
            one for thread in hits.threads for one in thread.messages if DRAFT not in one.labels
        ]
        mail.sort(key=lambda one: (one.received, one.id), reverse=True)
        sent = {one.id for one in mail if SENT in one.labels}
        timeline = _Timeline([Ref(one.id, one.thread_id) for one in mail], sent)
        found = [Ref(one.id, one.thread_id) for one in mail if one.labels.issuperset(folder)]
        return _Period(found, timeline, (), not (hits.next or hits.missing or hits.unchecked))

    async def _ids(self, search: Search, *label_ids: str) -> set[str]:
        matches = await self._work.guarded_search.messages(search, label_ids, _MAX_LISTED)
        return {ref.id for ref in matches.refs}

    async def _in_bulk_categories(self, window: Search, needed: bool) -> set[str]:
        """Only the API also tells a message's category, so only there do the two agree."""
        if needed and self._work.can(Feature.HISTORY):
            return await self._ids(window.narrowed(f"{{{' '.join(_BULK_CATEGORIES)}}}"))
        return set()

    async def _perhaps_awaiting(
        self, threads: Sequence[str], timeline: _Timeline, since: int
    ) -> list[Candidate]:
        mail = self._work.mail
        if not mail.label:
            return [Candidate(timeline.newest(one), timeline.i_wrote_last(one)) for one in threads]
        written_in = await mail.replies_outside(since)
        return [Candidate(timeline.newest(one), True) for one in threads if one in written_in]

    async def _filter_by_headers(
        self, awaiting: bool, candidates: Sequence[Candidate], unsure: Sequence[Candidate]
    ) -> list[Candidate]:
        """`candidates`, with each of `unsure` either dropped or marked as likely."""
        ids = [each.newest.id for each in unsure]
        newest = (await self._work.mail.get_messages(ids, Detail.HEADERS)).found
        kept = []
        for candidate in candidates:
            message = newest.get(candidate.newest.id)
            if candidate.newest.id not in ids:
                kept.append(candidate)
            elif not message:
                kept.append(replace(candidate, likely=True))
            elif not self._settles(awaiting, message):
                kept.append(replace(candidate, likely=True, headers=message.headers))
        return kept

    def _settles(self, awaiting: bool, newest: Message) -> bool:
        if is_automatic(newest):
            return False
        if awaiting:
            return not self._rows.from_me(newest) and not _is_notice(newest)
        return self._rows.from_me(newest) or looks_bulk(newest)

    def _unanswered(self, queue: Queue, thread: FencedThread) -> Message | None:
        """The message that has had no answer, or the bounce that came in place of one."""
        awaiting, bounce = queue.awaiting, None
        for message in reversed(thread.messages):
            if is_bounce(message.headers):
                bounce = bounce or message
            elif DRAFT in message.labels or is_automatic(message):
                continue
            elif self._rows.from_me(message):
                return bounce or (message if awaiting and self._wants_answer(message) else None)
            elif thread.answered_outside:
                return message if awaiting else None
            elif not awaiting:
                if queue.binned or not message.labels & {SPAM, TRASH}:
                    return None if looks_bulk(message) else message
            elif not _is_notice(message):
                return None
        return None if awaiting else bounce

    def _wants_answer(self, own: Message) -> bool:
        """Not a note to self, nor what a program sent in the owner's name."""
        recipients = addresses_in(own.headers, "To", "Cc", "Bcc")
        return not _is_notice(own) and any(not self._rows.is_mine(one.email) for one in recipients)

    async def _waits(self, found: Sequence[tuple[FencedThread, Message]]) -> list[Wait]:
        rows = await self._rows.build(
            [thread for thread, _ in found],
            featuring={thread.id: message for thread, message in found},
        )
        waits = [Wait(row, row.newest.source.received) for row in rows]
        return sorted(waits, key=lambda wait: wait.since)


def _with_headers(thread: FencedThread, candidates: Sequence[Candidate]) -> FencedThread:
    read = {each.newest.id: each.headers for each in candidates}
    messages = (replace(one, headers=read.get(one.id) or one.headers) for one in thread.messages)
    return replace(thread, messages=tuple(messages))


def _perhaps_needing_reply(
    threads: Sequence[str], timeline: _Timeline, bulk: Collection[str], delivered: Collection[str]
) -> list[Candidate]:
    """Mail that is both in Sent and `delivered` to the inbox may have a forged From."""
    return [
        Candidate(timeline.newest(thread_id), likely=False)
        for thread_id in threads
        if timeline.newest(thread_id).id not in bulk
        and (
            not timeline.i_wrote_last(thread_id)
            or timeline.answered_at_once(thread_id)
            or timeline.newest(thread_id).id in delivered
        )
    ]


def _is_notice(message: Message) -> bool:
    """A program's mail, such as a help desk's receipt. A post to a list can be a real answer."""
    return is_bulk(message.headers) and not message.headers.get("List-Post")
