"""Search in one account: one row for each thread."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mailward import clock
from mailward.config import Capability
from mailward.jobs.workspace import Workspace
from mailward.services.read.summaries import ThreadSummaries, ThreadSummary
from mailward.view.queries import QueryScope
from mailward.view.search import Position


@dataclass(frozen=True)
class Found:
    rows: Sequence[ThreadSummary]
    next: Position | None
    missing: Sequence[str] = ()  # ids of threads that matched and could not be fetched
    omitted: Mapping[str, int] = field(default_factory=dict)
    utc_offset: str = ""  # set when the query named a day
    unchecked: int = 0  # like `missing`, but their ids may not be told
    following: int = 0  # matches after this page: all of them if `counted_all`, else at least
    counted_all: bool = True
    stopped_early: bool = False
    skips_code_mail: bool = False


class Searching:
    def __init__(self, work: Workspace, rows: ThreadSummaries) -> None:
        self._work = work
        self._rows = rows

    @property
    def address(self) -> str:
        return self._work.address

    async def search(self, query: str, limit: int, position: Position | None = None) -> Found:
        work = self._work
        work.permissions.require(Capability.READ)
        search = work.read_query(query)
        hits, _ = await asyncio.gather(
            work.guarded_search.threads(search, limit, position or Position()),
            self._rows.preflight(),
        )
        # Naming a message's files costs 60 units, which mere browsing of a folder is spared.
        rows = await self._rows.build(
            hits.threads, list_files=search.reach > QueryScope.FOLDERS, binned=search.spam_and_trash
        )
        return Found(
            rows,
            hits.next,
            hits.missing,
            hits.omitted,
            utc_offset=self._utc_offset() if search.names_a_day else "",
            unchecked=hits.unchecked,
            following=hits.following,
            counted_all=hits.counted_all,
            stopped_early=hits.stopped_early,
            skips_code_mail=work.guarded_search.probes(search),
        )

    def _utc_offset(self) -> str:
        offset = f"{clock.today(None).astimezone(self._work.zone):%z}"
        return f"{offset[:3]}:{offset[3:5]}"
