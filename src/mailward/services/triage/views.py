"""The views that answer "what needs me?"."""

from mailward import clock
from mailward.config import Capability
from mailward.services.organize.labels import Labels
from mailward.services.read.summaries import ThreadSummaries
from mailward.services.triage.candidates import Queue
from mailward.services.triage.new_mail import Arrivals, Arrived, SyncCursor
from mailward.services.triage.senders import SenderStats, count_senders
from mailward.services.triage.thread_list import MAX_THREADS
from mailward.services.triage.unanswered import Replies, Waits
from mailward.store.database import DAY
from mailward.view.account import AccountView
from mailward.view.queries import Search, after_term

DEFAULT_DAYS = 30
_NEW_DAYS = 7
_SAMPLE = 60
_MAX_COUNTED = 50_000


class Triage:
    def __init__(self, view: AccountView, labels: Labels, rows: ThreadSummaries) -> None:
        self._view = view
        self._replies = Replies(view, rows)
        self._arrivals = Arrivals(view, labels, rows)

    async def queue(self, awaiting: bool, query: str, days: int | None) -> Queue:
        return await self._replies.queue(awaiting, self._search(query), _ago(days or DEFAULT_DAYS))

    async def waits(self, queue: Queue, limit: int) -> Waits:
        return await self._replies.examine(queue, limit)

    def first_cursor(self, days: int | None) -> str:
        """Return where `new` begins when it is given no cursor."""
        if days is None and (self._view.mail.label or self._view.rules().processed_label):
            return str(SyncCursor(0))  # the label, not the date, says what is still to do
        return str(SyncCursor(_ago(days or _NEW_DAYS)))

    async def new(self, query: str, limit: int, cursor: str) -> Arrived:
        return await self._arrivals.since(SyncCursor.parse(cursor), self._search(query), limit)

    async def senders(self, query: str, days: int | None, limit: int) -> tuple[SenderStats, bool]:
        """Return who sent the matching mail, and whether all of it was counted."""
        search = self._search(query).narrowed("-in:sent", "-in:drafts")
        if days:
            search = search.narrowed(after_term(_ago(days)))
        most = _MAX_COUNTED if self._view.mail.traits.lists_are_cheap else MAX_THREADS
        matches = await self._view.guarded_search.messages(search, most=most)
        ids = [ref.id for ref in matches.refs]
        stats = await count_senders(self._view, ids, search, _SAMPLE, limit, newest=True)
        return stats, matches.complete

    def _search(self, query: str) -> Search:
        self._view.permissions.require(Capability.READ)
        return self._view.read_query(query)


def _ago(days: int) -> int:
    return max(0, int(clock.now()) - days * DAY)
