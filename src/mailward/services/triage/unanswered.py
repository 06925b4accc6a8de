"""The `needs_reply` and `awaiting_reply` views of one account: reading as few candidates as it can.

A candidate's newest headers are read first, and its thread only if those do not rule it out. One
bulk mail rules out the rest of its sender's, from an id list. A candidate leaves the queue only
when it is ruled out or shown, so a failure at any point loses nothing.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from mailward import clock
from mailward.errors import LimitReached, MailwardError, NotFound, RateLimited, Unavailable
from mailward.mail.mime.headers import is_bulk
from mailward.services.read.summaries import ThreadSummaries, ThreadSummary
from mailward.services.triage.candidates import Candidate, Queue, list_candidates
from mailward.services.triage.correspondents import BulkSender, Correspondents
from mailward.services.triage.reads import CachedReads
from mailward.services.triage.verdict import Verdicts
from mailward.view.account import AccountView
from mailward.view.fence import FencedThread
from mailward.view.queries import Search
from mailward.view.safe import SafeMessage

_MIN_UNITS, _MAX_UNITS = 100, 4500  # in one call
_SHARE_OF_MINUTE = 0.75  # for all calls together, so that the rows can then be read and answered
_MINUTE = 60
_MAX_SECONDS = 20  # after which a call begins no further round
_HEADER_UNITS, _THREAD_UNITS, _LIST_UNITS = 20, 40, 5
_ROUND = 20
_ROUND_AMONG_BULK = 8  # a larger one would mostly read the same few senders
_ROUND_WITHOUT_QUOTA = 100
_FEW = 3  # so few mails of a bulk sender are read anyway: one may be personal
_LISTS_HOLD_SECONDS = 300
_MAX_REMEMBERED = 100


def may_pass(error: MailwardError) -> bool:
    """Return whether the same request can succeed later with no help from the owner."""
    return isinstance(error, LimitReached | Unavailable)


@dataclass(frozen=True)
class Wait:
    row: ThreadSummary  # it shows the message that has had no answer, or the bounce
    since: datetime


@dataclass(frozen=True)
class Waits:
    found: Sequence[Wait]
    rest: Queue
    missing: Mapping[str, MailwardError]  # by thread id; those whose error `may_pass` are in `rest`
    problem: MailwardError | None  # what stopped the call, if it was not one thread's failure


class Replies:
    def __init__(self, view: AccountView, rows: ThreadSummaries) -> None:
        self._view = view
        self._rows = rows
        self._bulk_senders: list[BulkSender] = []  # found by the latest calls
        self._reads = CachedReads(view)
        self._people = Correspondents(view, rows)
        self._spent: list[tuple[float, int]] = []  # when, and how many units

    async def queue(self, awaiting: bool, search: Search, since: int) -> Queue:
        queue, _ = await asyncio.gather(
            list_candidates(
                self._view, Correspondents(self._view, self._rows), awaiting, search, since
            ),
            self._rows.preflight(fresh_aliases=True),
        )
        return queue

    async def examine(self, queue: Queue, limit: int) -> Waits:
        """Return the `limit` longest waits, or those that this call's share of the quota finds."""
        try:
            if not await self._reads.sync():
                self._people = Correspondents(self._view, self._rows)
        except (LimitReached, Unavailable) as error:
            return Waits([], queue, {}, error)
        scan = _Scan(self._view, self._rows, queue, self._reads, self._people)
        problem: MailwardError | None = None
        try:
            await self._run(scan, limit)
        except (LimitReached, Unavailable) as error:
            problem = error
        known = dict.fromkeys([*scan.bulk_senders, *self._bulk_senders])
        self._bulk_senders = list(known)[:_MAX_REMEMBERED]
        found = [each.found for each in scan.candidates.values() if each.found][:limit]
        try:
            rows = await self._rows.build(
                [thread for thread, _ in found],
                featuring={thread.id: message for thread, message in found},
            )
        except (LimitReached, Unavailable) as error:
            rows, problem = [], error
        shown = {row.thread_id for row in rows}
        rest = [each for thread_id, each in scan.candidates.items() if thread_id not in shown]
        waits = [Wait(row, row.newest.received) for row in rows]
        return Waits(waits, replace(queue, candidates=rest), scan.missing, problem)

    async def _run(self, scan: "_Scan", limit: int) -> None:
        """Run a scan on what is left of triage's share of the quota."""
        traits = self._view.mail.traits
        if not (traits.has_quota and traits.lists_are_cheap):
            units = _MAX_UNITS // 2 if traits.has_quota else math.inf  # hosted reads cost double
            await scan.run(limit, self._bulk_senders, units)
            return
        self._spent = [each for each in self._spent if each[0] > clock.now() - _MINUTE]
        share = self._view.rules().gmail.units_per_minute * _SHARE_OF_MINUTE
        left = share - sum(units for _, units in self._spent)
        allowed = min(_MAX_UNITS, max(_MIN_UNITS, left))
        try:
            finished = await scan.run(limit, self._bulk_senders, allowed)
        finally:
            self._spent.append((clock.now(), scan.units))
        if not finished and scan.units >= left:
            oldest = next((at for at, units in self._spent if units), clock.now())
            raise RateLimited(
                "The rest of this minute's Gmail quota is kept for reading and answering.",
                oldest + _MINUTE - clock.now(),
            )


class _Scan:
    """One call's reading of a queue."""

    def __init__(
        self,
        view: AccountView,
        rows: ThreadSummaries,
        queue: Queue,
        reads: CachedReads,
        people: Correspondents,
    ) -> None:
        self._view = view
        self._queue = queue
        self._reads = reads
        self._people = people
        people.known = {**queue.written_to, **people.known}
        self._verdicts = Verdicts(view, rows, self._people)
        self._costly_lists = not view.mail.traits.lists_are_cheap
        self._read_units = 0
        self._earlier_lookups = people.lookups
        self._listed: set[BulkSender] = set()
        self.candidates = {each.newest.thread_id: each for each in queue.candidates}
        self.missing: dict[str, MailwardError] = {}
        self.bulk_senders: list[BulkSender] = []

    @property
    def units(self) -> int:
        """What this scan has cost."""
        return self._read_units + _LIST_UNITS * (self._people.lookups - self._earlier_lookups)

    async def run(self, limit: int, known_senders: Sequence[BulkSender], units: float) -> bool:
        """Return whether the page is settled."""
        deadline = clock.now() + _MAX_SECONDS
        unread = sum(not each.likely for each in self.candidates.values())
        if not self._queue.awaiting and unread > max(_ROUND, len(known_senders)):
            await self._rule_out(known_senders)
        while (batch := self._next_round(limit)) and self.units < units:
            if not self._costly_lists:  # there, each round costs a list of its own
                del batch[math.ceil(min(len(batch), (units - self.units) / _THREAD_UNITS)) :]
            await _all(
                self._read_headers([each for each in batch if not each.likely]),
                self._read_threads([each for each in batch if each.likely]),
            )
            if clock.now() > deadline or self._should_stop():
                break
        return not self._next_round(limit)

    def _next_round(self, limit: int) -> list[Candidate]:
        """Return the next candidates that have waited longer than a full page's last row."""
        unsure, room = [], limit
        for thread_id, candidate in self.candidates.items():
            if candidate.found:
                room -= 1
                if not room:
                    break
            elif thread_id not in self.missing:
                unsure.append(candidate)
        if not self._view.mail.traits.has_quota:
            return unsure[:_ROUND_WITHOUT_QUOTA]
        # People first, in case the quota does not reach to the end.
        batch = ([each for each in unsure if not each.mostly_bulk] or unsure)[:_ROUND]
        likely = [each for each in batch if each.likely][: max(room, 1)]
        others = [each for each in batch if not each.likely]
        among_people = self._queue.awaiting or self._costly_lists
        return likely + (others if among_people else others[:_ROUND_AMONG_BULK])

    def _should_stop(self) -> bool:
        """Return whether quota or an outage ends the scan. A few broken threads do not."""
        errors = self.missing.values()
        return len(errors) >= _ROUND_AMONG_BULK or any(isinstance(e, LimitReached) for e in errors)

    async def _read_headers(self, batch: Sequence[Candidate]) -> None:
        if not batch:
            return
        fetched, paid_for = await self._reads.messages([each.newest for each in batch])
        self._read_units += _HEADER_UNITS * paid_for
        senders: list[BulkSender] = []
        if self._costly_lists and not self._queue.awaiting:
            await self._people.look_up((), [one.headers for one in fetched.found.values()])

        async def judge(candidate: Candidate) -> None:
            thread_id, awaiting = candidate.newest.thread_id, self._queue.awaiting
            if not (message := fetched.found.get(candidate.newest.id)):
                if may_pass(error := fetched.missing[candidate.newest.id]):
                    self.missing[thread_id] = error
                else:  # the rest of its thread may still be there
                    self.candidates[thread_id] = replace(candidate, likely=True)
            elif await self._verdicts.settles(awaiting, message, candidate.owner_wrote):
                del self.candidates[thread_id]
                if not (awaiting or candidate.owner_wrote) and is_bulk(message.headers):
                    senders.extend(filter(None, [self._people.bulk_sender(message.headers)]))
            elif candidate.alone and clock.now() - self._queue.listed_at < _LISTS_HOLD_SECONDS:
                await self._judge(candidate, FencedThread(thread_id, (message,)))
            else:
                self.candidates[thread_id] = replace(candidate, likely=True, read=message)

        await _all(*map(judge, batch))
        if not self._view.mail.traits.has_quota:  # a search is slower than reading a few headers
            senders = [sender for sender, count in Counter(senders).items() if count > _FEW]
        if not self._should_stop():
            await self._rule_out(senders)

    async def _read_threads(self, batch: Sequence[Candidate]) -> None:
        if not batch:
            return
        fresh = clock.now() - self._queue.listed_at < _LISTS_HOLD_SECONDS
        versions = self._queue.versions if fresh else {}
        fetched, paid_for = await self._reads.threads([each.newest for each in batch], versions)
        self._read_units += _THREAD_UNITS * paid_for
        for thread_id, error in fetched.missing.items():
            if not isinstance(error, NotFound):
                self.missing[thread_id] = error
            if not may_pass(error):
                del self.candidates[thread_id]
        await _all(*(self._judge(self.candidates[one.id], one) for one in fetched.found.values()))

    async def _judge(self, candidate: Candidate, thread: FencedThread) -> None:
        if candidate.read:
            thread = _with_headers(thread, candidate.read)
        try:
            if self._queue.awaiting:
                message = await self._verdicts.awaiting_reply(thread)
            else:
                message = await self._verdicts.needing_reply(thread, self._queue.binned)
        except NotFound as error:  # deleted just now: the next call reads the thread as it is then
            self.missing[thread.id] = error
            return
        if message:
            self.candidates[thread.id] = replace(candidate, found=(thread, message))
        else:
            del self.candidates[thread.id]

    async def _rule_out(self, senders: Iterable[BulkSender]) -> None:
        fresh = set(senders) - self._listed
        self._listed |= fresh
        await _all(*map(self._rule_out_one, fresh))

    async def _rule_out_one(self, sender: BulkSender) -> None:
        """Drop a sender's mail unread or, if the owner has written to it, leave it until last."""
        if self._costly_lists or len(self._unread()) <= _FEW:  # costly ones left bulk senders out
            return
        ids = await self._people.mail_of(sender, self._queue.since)
        if sum(c.newest.id in ids for c in self._unread()) <= _FEW:
            return
        written_to = await self._people.written_to(sender.address)
        self.bulk_senders.append(sender)
        for each in self._unread():
            if each.newest.id in ids and written_to:
                self.candidates[each.newest.thread_id] = replace(each, mostly_bulk=True)
            elif each.newest.id in ids:
                del self.candidates[each.newest.thread_id]

    def _unread(self) -> list[Candidate]:
        """Return candidates that their sender may rule out: the owner has not written there."""
        return [c for c in self.candidates.values() if not (c.likely or c.owner_wrote or c.found)]


async def _all(*steps: Awaitable[None]) -> None:
    """Run these side by side. Raise only once all have ended, since each changes the queue."""
    for outcome in await asyncio.gather(*steps, return_exceptions=True):
        if outcome:
            raise outcome


def _with_headers(thread: FencedThread, read: SafeMessage) -> FencedThread:
    """Return the thread with this fuller message: hosted threads lack most headers."""
    messages = (read if one.id == read.id else one for one in thread.messages)
    return replace(thread, messages=tuple(messages))
