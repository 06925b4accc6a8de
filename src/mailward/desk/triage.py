"""The views that answer "what needs me?"."""

import time

from mailward.desk.arrivals import Arrivals, Arrived, Bookmark
from mailward.desk.labels import Labels
from mailward.desk.replies import MOST_HOSTED, Queue, Replies, Waits
from mailward.desk.rows import Rows
from mailward.desk.senders import Census, take_census
from mailward.desk.workspace import Workspace
from mailward.guard.queries import Search, after_term
from mailward.mailbox.protocol import Feature
from mailward.settings import Capability
from mailward.store.database import DAY

DEFAULT_DAYS = 30
_NEW_DAYS = 7
_SAMPLE = 60
_MOST_COUNTED = 50_000


class Triage:
    def __init__(self, work: Workspace, labels: Labels, rows: Rows) -> None:
        self._work = work
        self._replies = Replies(work, rows)
        self._arrivals = Arrivals(work, labels, rows)

    async def queue(self, awaiting: bool, query: str, days: int | None) -> Queue:
        return await self._replies.queue(awaiting, self._search(query), _ago(days or DEFAULT_DAYS))

    async def waits(self, queue: Queue, limit: int) -> Waits:
        return await self._replies.examine(queue, limit)

    async def new(self, query: str, days: int | None, limit: int, cursor: str) -> Arrived:
        work = self._work
        if cursor:
            start = Bookmark.parse(cursor)
        elif days is None and (work.mail.label or work.rules().processed_label):
            start = Bookmark(0)  # the label, not the date, says what is still to do
        else:
            start = Bookmark(_ago(days or _NEW_DAYS))
        return await self._arrivals.since(start, self._search(query), limit)

    async def senders(self, query: str, days: int | None, limit: int) -> tuple[Census, bool]:
        """Also tells whether every matching message was counted."""
        search = self._search(query).narrowed("-in:sent", "-in:drafts")
        if days:
            search = search.narrowed(after_term(_ago(days)))
        most = MOST_HOSTED if self._work.can(Feature.ASKS) else _MOST_COUNTED
        matches = await self._work.sieve.messages(search, most=most)
        ids = [ref.id for ref in matches.refs]
        return await take_census(self._work, ids, search, _SAMPLE, limit), matches.complete

    def _search(self, query: str) -> Search:
        self._work.permissions.require(Capability.READ)
        return self._work.read_query(query)


def _ago(days: int) -> int:
    return max(0, int(time.time()) - days * DAY)
