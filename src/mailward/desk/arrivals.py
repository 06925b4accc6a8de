"""The `new` view: mail that has come since a cursor, or does not yet carry the processed label.

Its cursor holds all of its state, since a scheduled job hands it to a new process an hour later.
Whenever it is in doubt it shows a thread again: it never passes one over.
"""

import asyncio
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mailward.desk.cursors import stale_cursor
from mailward.desk.labels import Labels
from mailward.desk.rows import Row, Rows
from mailward.desk.workspace import Workspace
from mailward.errors import NotFound
from mailward.guard.label_names import find_label
from mailward.guard.queries import Search
from mailward.mail.types import DRAFT, SENT, SPAM, TRASH
from mailward.mailbox.protocol import Detail, Feature, Ref, ThreadRef
from mailward.store.database import DAY

_MOST_LISTED = 20_000
_NOT_ARRIVALS = {SENT, DRAFT, SPAM, TRASH}


@dataclass(frozen=True)
class Bookmark:
    since: int
    marker: str = ""  # a point in the mailbox's history, which counts instead of `since`
    last: str = ""  # the id of the last message that was dealt with after that point

    def __str__(self) -> str:
        return f"{self.since}.{self.marker}.{self.last}"

    @classmethod
    def parse(cls, cursor: str) -> "Bookmark":
        if not (match := re.fullmatch(r"([0-9]{1,11})\.([0-9]{0,30})\.(\S{0,256})", cursor)):
            raise stale_cursor()
        return cls(int(match[1]), match[2], match[3])


@dataclass(frozen=True)
class Arrived:
    rows: Sequence[tuple[Row, Bookmark]]  # oldest first, each with the bookmark just after it
    next: Bookmark
    complete: bool


class Arrivals:
    def __init__(self, work: Workspace, labels: Labels, rows: Rows) -> None:
        self._work = work
        self._labels = labels
        self._rows = rows

    async def since(self, start: Bookmark, search: Search, limit: int) -> Arrived:
        work, now = self._work, int(time.time())
        marker = await work.directory.marker() if work.can(Feature.HISTORY) else ""
        (refs, listed_all), seen, _ = await asyncio.gather(
            self._candidates(start, search), self._processed(), self._rows.get_ready()
        )
        ids = [ref.id for ref in refs]
        caught_up = Bookmark(
            max(start.since, now - DAY), marker, "" if marker else "".join(ids[-1:])
        )
        refs = refs[ids.index(start.last) + 1 :] if start.last in ids else refs
        fresh: dict[str, list[str]] = {}
        for ref in refs:
            if ref.id not in seen:  # a thread takes its place by its newest message
                fresh[ref.thread_id] = [*fresh.pop(ref.thread_id, []), ref.id]

        page = list(fresh)[:limit]
        fetched = await work.mail.get_threads([ThreadRef(each) for each in page], Detail.HEADERS)
        for error in fetched.missing.values():
            if not isinstance(error, NotFound):
                raise error  # moving the cursor past it would lose it
        threads = [
            thread
            for thread in fetched.found.values()
            if any(
                one.id in fresh[thread.id] and not one.labels & _NOT_ARRIVALS
                for one in thread.messages
            )
        ]
        rows = await self._rows.build(threads)
        marked = [(row, replace(start, last=fresh[row.thread_id][-1])) for row in rows]
        if len(fresh) > limit:
            return Arrived(marked, replace(start, last=fresh[page[-1]][-1]), complete=False)
        return Arrived(marked, caught_up, listed_all)

    async def _candidates(self, start: Bookmark, search: Search) -> tuple[list[Ref], bool]:
        """Oldest first, and whether these are all."""
        work = self._work
        history = await work.mail.changes_since(start.marker) if start.marker else None
        if history is None:
            window = search.narrowed(*([f"after:{start.since}"] if start.since else []))
            listed = await work.sieve.messages(window.narrowed("-in:drafts"), most=_MOST_LISTED)
            return list(reversed(listed.refs)), listed.complete
        # History also tells of an old message that the owner has only now put inside the fence.
        fence = set(await work.mail.label_ids())
        refs = {one.ref.id: one.ref for one in history.events if one.arrived or one.added & fence}
        if search.text and refs:
            matching = await work.sieve.messages(search, most=_MOST_LISTED)
            inside = {ref.id for ref in matching.refs}
        else:
            inside = set(await work.mail.among(refs))
        return [ref for ref in refs.values() if ref.id in inside], True

    async def _processed(self) -> set[str]:
        name = self._work.rules().processed_label
        if not (name and (label := find_label(await self._labels.all(), name))):
            return set()
        return {ref.id for ref in (await self._work.sieve.messages(Search(), [label.id])).refs}
