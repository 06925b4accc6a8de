"""The `new` view: mail that has come since a cursor, or does not yet carry the processed label.

It is a queue, oldest first. Its cursor holds all of its state, since a scheduled job hands it to a
new process an hour later. In doubt it shows a thread again: it never passes one over.
"""

import asyncio
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from mailward import clock
from mailward.errors import MailwardError, NotFound, Unfetchable
from mailward.features import Feature
from mailward.mail.query import Not, Term, render
from mailward.mail.types import DRAFT, SENT, SPAM, TRASH, Label
from mailward.policy.label_names import find_label
from mailward.providers.protocol import Changes, Detail, Event, Ref, ThreadRef
from mailward.services.cursors import stale_cursor
from mailward.services.organize.labels import Labels
from mailward.services.read.summaries import ThreadSummaries, ThreadSummary
from mailward.store.database import DAY
from mailward.view.account import AccountView
from mailward.view.fence import FencedThread
from mailward.view.queries import Search, after_term
from mailward.view.safe import SafeMessage

_MAX_LISTED = 20_000
_SHORT_OVERLAP = 3600  # seconds that the next poll lists again, where each page of that is costly
_ONE_LIST = 49  # one more is listed to see whether there are more, and a page holds 50
_CURSOR = re.compile(r"(b?)([0-9]{1,11})\.([0-9]{0,30})\.(\S{0,256})")


@dataclass(frozen=True)
class SyncCursor:
    """The queue is the backlog, which is the mail since a time, and then the history's arrivals."""

    since: int
    sync_token: str = ""  # a point in the mailbox's history
    last: str = ""  # the id of the last message in the queue that was dealt with
    backlog: bool = True  # False: all before `sync_token` is done, and `since` is only a fallback

    def __str__(self) -> str:
        return f"{'b' if self.backlog else ''}{self.since}.{self.sync_token}.{self.last}"

    @classmethod
    def parse(cls, cursor: str) -> "SyncCursor":
        if not (match := _CURSOR.fullmatch(cursor)):
            raise stale_cursor()
        return cls(int(match[2]), match[3], match[4], backlog=bool(match[1]))


@dataclass(frozen=True)
class Arrived:
    rows: Sequence[tuple[ThreadSummary, SyncCursor]]  # oldest first, with the cursor after each
    start: SyncCursor
    next: SyncCursor
    complete: bool
    problem: MailwardError | None = None  # why the next thread could not be fetched

    def first(self, count: int) -> "Arrived":
        """Return the result as if only that many rows had been asked for."""
        if count >= len(self.rows):
            return self
        following = self.rows[count - 1][1] if count else self.start
        return replace(self, rows=self.rows[:count], next=following, complete=False)


@dataclass(frozen=True)
class _Queue:
    """`refs` ignores the query, and keeps what was thrown away since: neither may move a place."""

    refs: Sequence[Ref]  # oldest first
    wanted: Collection[str]
    until: int = 0  # if set, mail from this time on has not been listed

    def threads_after(self, last: str) -> dict[str, str]:
        """Return each thread with wanted mail, and its newest message's id, which orders it."""
        ids = [ref.id for ref in self.refs]
        with_wanted_mail = {ref.thread_id for ref in self.refs if ref.id in self.wanted}
        places: dict[str, str] = {}
        for ref in self.refs[ids.index(last) + 1 if last in ids else 0 :]:
            if ref.thread_id in with_wanted_mail:
                places.pop(ref.thread_id, None)
                places[ref.thread_id] = ref.id
        return places


def came_into_view(events: Sequence[Event], fence: Collection[str]) -> list[Ref]:
    """Return what has arrived, and old mail that the owner has put inside the fence or rescued."""
    return [
        one.ref
        for one in events
        if one.arrived or one.added.intersection(fence) or SPAM in one.removed
    ]


class Arrivals:
    def __init__(self, view: AccountView, labels: Labels, rows: ThreadSummaries) -> None:
        self._view = view
        self._labels = labels
        self._rows = rows

    async def since(self, start: SyncCursor, search: Search, limit: int) -> Arrived:
        now = int(clock.now())
        (start, history), _ = await asyncio.gather(self._history(start), self._rows.preflight())
        queue = await self._queue(start, history, search, limit)
        places = queue.threads_after(start.last)
        page = list(places)[:limit]
        refs = [ThreadRef(thread_id) for thread_id in page]
        fetched = await self._view.mail.get_threads(refs, Detail.HEADERS)
        # The cursor stops before the first thread that could not be fetched, and yet may be.
        failed = fetched.missing.items()
        errors = {one: e for one, e in failed if not isinstance(e, NotFound | Unfetchable)}
        problem = next((errors[one] for one in page if one in errors), None)
        page = list(takewhile(lambda one: one not in errors, page))
        if problem and not page:
            raise problem
        threads = [fetched.found[one] for one in page if one in fetched.found]
        news = [one for one in threads if self._has_news(one, queue, start)]
        if queue.until and not (search.text or self._view.rules().processed_label):
            news = [one for one in news if not self._comes_later(one, queue.until)]
        times = {one.id: one.received for thread in threads for one in thread.messages}

        def after(thread_id: str) -> SyncCursor:
            cursor = replace(start, last=places[thread_id])
            if self._lists_in_parts(start) and (received := times.get(cursor.last)):
                reached = min(int(received.timestamp()), queue.until or now) - _SHORT_OVERLAP
                return replace(cursor, since=max(start.since, reached))
            return cursor

        marked = [(row, after(row.thread_id)) for row in await self._rows.build(news)]
        if len(places) > len(page):
            return Arrived(marked, start, after(page[-1]), False, problem)

        # Under a fence, mail of any age may be labelled into view.
        overlap = DAY if self._view.mail.traits.lists_are_cheap else _SHORT_OVERLAP
        since = start.since if self._view.mail.label else max(start.since, now - overlap)
        if history:
            caught_up = SyncCursor(since, history.sync_token, backlog=False)
        else:
            caught_up = SyncCursor(since, last=queue.refs[-1].id if queue.refs else "")
        return Arrived(marked, start, caught_up, complete=True)

    async def _history(self, start: SyncCursor) -> tuple[SyncCursor, Changes | None]:
        """Return the changes since the cursor. Without a usable token, start from its time."""
        view = self._view
        if not view.can(Feature.HISTORY):
            return replace(start, backlog=True), None
        if start.sync_token and (history := await view.mail.changes_since(start.sync_token)):
            return start, history
        sync_token = await view.mail.sync_token()
        return SyncCursor(start.since, sync_token), Changes([], sync_token)

    async def _queue(
        self, start: SyncCursor, history: Changes | None, search: Search, limit: int
    ) -> _Queue:
        backlog, recent, processed = await asyncio.gather(
            self._backlog(start, search, limit),
            self._recent(start, history, search),
            self._processed(start),
        )
        # Mail that arrives during paging may bear any date, so it takes its place by the history.
        late = set(recent.refs)
        refs = [*(ref for ref in backlog.refs if ref not in late), *recent.refs]
        wanted = {*backlog.wanted, *recent.wanted} - processed
        return _Queue(refs, wanted, backlog.until)

    async def _backlog(self, start: SyncCursor, search: Search, limit: int) -> _Queue:
        if not start.backlog:
            return _Queue([], ())
        guarded_search, window = self._view.guarded_search, after_term(start.since)
        search = search.narrowed(window)
        if not self._view.mail.traits.lists_are_cheap:
            return await self._backlog_in_few_lists(start, search, limit)
        # Every hit is listed, however many: the oldest come last, and the queue begins with them.
        hits, everything, own = await asyncio.gather(
            guarded_search.messages(search, counted=False),
            guarded_search.messages(Search(window, spam_and_trash=True), most=_MAX_LISTED),
            self._own_mail(start),
        )
        ordered = everything.refs
        known = set(ordered)
        unknown = [ref for ref in hits.refs if ref not in known]
        # What one list has and the other lacks came between the two, or is older than the limit.
        refs = reversed([*unknown, *ordered] if everything.complete else [*ordered, *unknown])
        theirs = [ref for ref in refs if ref.id not in own]
        if self._view.mail.label and (
            uids := await self._view.mail.uids_of([r.id for r in theirs])
        ):
            # With no history, only its UID tells that old mail has just been put inside the fence.
            theirs.sort(key=lambda ref: uids.get(ref.id, 0))
        return _Queue(theirs, {ref.id for ref in hits.refs})

    async def _backlog_in_few_lists(self, start: SyncCursor, search: Search, limit: int) -> _Queue:
        """List the backlog where lists are costly. It keeps the trash, which `_has_news` skips."""
        terms = ["-in:sent"]
        if label := await self._processed_label():
            terms.append(render(Not(Term("label", label.name.replace('"', " "), quoted=True))))
        search = replace(search.narrowed(*terms), spam_and_trash=True)

        async def listed(until: int = 0, most: int | None = None) -> tuple[_Queue, bool]:
            part = search.narrowed(f"before:{until}") if until else search
            found = await self._view.guarded_search.messages(part, most=most, counted=False)
            return _Queue(found.refs[::-1], {ref.id for ref in found.refs}, until), found.complete

        # Lists begin with the newest mail, and the queue with the oldest: so try the first days.
        if self._lists_in_parts(start) and start.since + 2 * DAY < clock.now():
            queue, is_whole = await listed(most=_ONE_LIST)
            if is_whole:
                return queue
            span = DAY
            while start.since + 2 * span < clock.now():
                queue, _ = await listed(until=start.since + span)
                if len(queue.threads_after(start.last)) > limit:
                    return queue
                span *= 3
        return (await listed())[0]

    def _lists_in_parts(self, start: SyncCursor) -> bool:
        """Return whether the backlog is listed by date. Under a fence, mail of any age joins it."""
        mail = self._view.mail
        return bool(start.since) and not (mail.traits.lists_are_cheap or mail.label)

    async def _recent(self, start: SyncCursor, history: Changes | None, search: Search) -> _Queue:
        view, events = self._view, history.events if history else ()
        came = came_into_view(events, await view.mail.label_ids())
        if not came:
            return _Queue([], ())
        own = await self._own_mail(start)
        theirs = {ref.id: ref for ref in came if ref.id not in own}
        refs = [theirs[message_id] for message_id in await view.mail.among(theirs)]
        wanted = {ref.id for ref in refs} - {one.ref.id for one in events if one.deleted}
        if not (search.text and wanted):
            return _Queue(refs, wanted)
        hits = await view.guarded_search.messages(search, most=_MAX_LISTED, counted=False)
        return _Queue(refs, wanted & {ref.id for ref in hits.refs})

    async def _own_mail(self, start: SyncCursor) -> set[str]:
        window = Search(spam_and_trash=True).narrowed(after_term(start.since))
        lists = await asyncio.gather(
            *(
                self._view.guarded_search.messages(window, [label], _MAX_LISTED)
                for label in (SENT, DRAFT)
            )
        )
        return {ref.id for matches in lists for ref in matches.refs}

    async def _processed(self, start: SyncCursor) -> set[str]:
        if not (
            self._view.mail.traits.lists_are_cheap and (label := await self._processed_label())
        ):
            return set()
        # Only a history brings up mail from before the window.
        search = Search() if start.sync_token else Search(after_term(start.since))
        return {
            ref.id for ref in (await self._view.guarded_search.messages(search, [label.id])).refs
        }

    async def _processed_label(self) -> Label | None:
        name = self._view.rules().processed_label
        return find_label(await self._labels.all(), name) if name else None

    def _has_news(self, thread: FencedThread, queue: _Queue, start: SyncCursor) -> bool:
        # Its place may be that of mail since thrown away, and the rest be older than this list.
        in_doubt = bool(start.last) and self._lists_in_parts(start)
        theirs = filter(self._is_theirs, thread.messages)
        return any(in_doubt or one.id in queue.wanted for one in theirs)

    def _comes_later(self, thread: FencedThread, until: int) -> bool:
        """Return whether newer mail gives it a place in the part of the backlog not yet listed."""
        return any(
            one.received.timestamp() >= until and SENT not in one.labels and self._is_theirs(one)
            for one in thread.messages
        )

    def _is_theirs(self, message: SafeMessage) -> bool:
        return not (message.labels & {SPAM, TRASH} or self._rows.from_me(message))
