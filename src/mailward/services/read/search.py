"""Search in one account: a row for each thread, or for each matching message."""

import asyncio
from dataclasses import replace

from mailward import clock
from mailward.config import Capability
from mailward.mail.reading.excerpt import excerpt
from mailward.providers.protocol import Detail
from mailward.services.read.summaries import MessageSummary, ThreadSummaries, ThreadSummary
from mailward.view.account import AccountView
from mailward.view.queries import QueryScope, Search
from mailward.view.search import Hits, Position


class Searcher:
    def __init__(self, view: AccountView, rows: ThreadSummaries) -> None:
        self._view = view
        self._rows = rows

    async def threads(
        self, query: str, limit: int, position: Position | None = None
    ) -> Hits[ThreadSummary]:
        """Return the next threads in which a message matches."""
        search = self._search(query)
        hits, _ = await asyncio.gather(
            self._view.guarded_search.threads(search, limit, position or Position()),
            self._rows.preflight(),
        )
        # Naming a message's files costs 60 units, which mere browsing of a folder is spared.
        rows = await self._rows.build(
            hits.items, list_files=search.reach > QueryScope.FOLDERS, binned=search.spam_and_trash
        )
        return hits.of(rows)

    async def messages(
        self, query: str, limit: int, position: Position | None = None
    ) -> Hits[MessageSummary]:
        """Return the next matching messages. Bodies are read only if there are words to quote."""
        search = self._search(query)
        phrases = search.phrases
        hits = await self._view.guarded_search.message_page(
            search, limit, position or Position(), Detail.FULL if phrases else Detail.HEADERS
        )
        rows = await self._rows.of_messages(hits.items)
        return hits.of([replace(row, excerpt=excerpt(row.message.text, phrases)) for row in rows])

    def utc_offset(self, query: str) -> str:
        """Return the offset of the zone in which the query's days are read, if it names any."""
        if not self._view.read_query(query).names_a_day:
            return ""
        offset = f"{clock.today(self._view.zone):%z}"
        return f"{offset[:3]}:{offset[3:5]}"

    def _search(self, query: str) -> Search:
        self._view.permissions.require(Capability.READ)
        return self._view.read_query(query)
