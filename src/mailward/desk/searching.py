"""Search: one row for each thread, over one account or several."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from mailward.desk.rows import Row, Rows
from mailward.desk.workspace import Workspace
from mailward.errors import MailwardError
from mailward.guard.queries import Reach
from mailward.guard.sieve import Position
from mailward.settings import Capability


@dataclass(frozen=True)
class Found:
    rows: Sequence[Row]
    next: Position | None
    missing: Sequence[str] = ()  # ids of threads that matched and could not be fetched
    omitted: Mapping[str, int] = field(default_factory=dict)
    utc_offset: str = ""  # set when the query named a day


class Searching:
    def __init__(self, work: Workspace, rows: Rows) -> None:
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
            work.sieve.threads(search, limit, position or Position()), self._rows.get_ready()
        )
        # Naming a message's files costs 60 units, which mere browsing of a folder is spared.
        rows = await self._rows.build(
            hits.threads, search.reach > Reach.FOLDERS, search.spam_and_trash
        )
        offset = datetime.now().astimezone(work.zone).isoformat()[-6:] if search.names_a_day else ""
        return Found(rows, hits.next, hits.missing, hits.omitted, offset)


@dataclass
class MergedSearch:
    """One search over several accounts, newest first. It is also the state behind a cursor."""

    query: str
    positions: dict[Searching, Position | None]  # of the accounts that have more to give
    held: list[tuple[str, Row]] = field(default_factory=list)  # fetched and not yet shown
    missing: list[tuple[str, str]] = field(default_factory=list)
    failures: dict[str, MailwardError] = field(default_factory=dict)
    omitted: Counter[str] = field(default_factory=Counter)
    utc_offset: str = ""

    async def filled(self, limit: int) -> "MergedSearch":
        """A copy that holds the next `limit` rows of every account. One failure hides no others."""
        merged = MergedSearch(self.query, dict(self.positions), list(self.held))
        have = Counter(address for address, _ in self.held)
        short = [each for each in self.positions if have[each.address] < limit]
        outcomes = await asyncio.gather(
            *(
                one.search(self.query, limit - have[one.address], self.positions[one])
                for one in short
            ),
            return_exceptions=True,
        )
        for account, found in zip(short, outcomes, strict=True):
            merged.positions.pop(account)
            if isinstance(found, MailwardError):
                merged.failures[account.address] = found
            elif isinstance(found, BaseException):
                raise found
            else:
                merged._take(account, found)
        if merged.failures and len(merged.failures) == len(self.positions) and not merged.held:
            raise next(iter(merged.failures.values()))
        if len({address for address, _ in merged.held}) > 1:
            merged.held.sort(key=lambda held: held[1].newest.source.received, reverse=True)
        return merged

    def _take(self, account: Searching, found: Found) -> None:
        if found.next:
            self.positions[account] = found.next
        self.held += [(account.address, row) for row in found.rows]
        self.missing += [(account.address, thread_id) for thread_id in found.missing]
        self.omitted.update(found.omitted)
        self.utc_offset = self.utc_offset or found.utc_offset
