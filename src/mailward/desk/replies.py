"""Who is waiting for whom: the `needs_reply` and `awaiting_reply` views.

Id lists say who wrote last in each thread, at 5 units for 500 messages. Headers are read only to
tell a real answer from an automatic one, and a thread only when it is likely to be shown.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from mailward.desk.rows import Row, Rows, looks_bulk
from mailward.desk.workspace import Workspace
from mailward.errors import NotFound
from mailward.guard.fence import FencedThread
from mailward.guard.queries import Search
from mailward.mail.headers import addresses_in, is_auto_reply, is_bounce
from mailward.mail.types import DRAFT, INBOX, SENT, Message
from mailward.mailbox.protocol import Detail, Ref, ThreadRef

_MOST_LISTED = 20_000
_MOST_EXAMINED = 140  # in one call: about half a minute's quota
_BATCH = 20


@dataclass(frozen=True)
class Candidate:
    newest: Ref
    mine: bool  # the newest message is known to be the owner's


@dataclass(frozen=True)
class Queue:
    """The threads still to examine, longest wait first."""

    awaiting: bool
    candidates: Sequence[Candidate]
    listed_all: bool


@dataclass(frozen=True)
class Waits:
    rows: Sequence[tuple[Row, datetime]]  # each with the time at which the wait began
    bounces: Sequence[Row]
    missing: Sequence[str]
    rest: Queue


class Replies:
    def __init__(self, work: Workspace, rows: Rows) -> None:
        self._work = work
        self._rows = rows

    async def queue(self, awaiting: bool, search: Search, since: int) -> Queue:
        work, after = self._work, f"after:{since}"
        folder = [SENT] if awaiting else [INBOX]
        if work.mail.label or (not awaiting and re.search(r"\b(in|label):", search.text, re.I)):
            folder = []
        window = Search(after, spam_and_trash=True)  # an answer that was thrown away is an answer
        hits, timeline, sent, drafts, _ = await asyncio.gather(
            work.sieve.messages(search.narrowed(after), folder, _MOST_LISTED),
            work.sieve.messages(window, most=_MOST_LISTED),
            work.sieve.messages(window, [SENT], _MOST_LISTED),
            work.sieve.messages(window, [DRAFT], _MOST_LISTED),
            self._rows.get_ready(fresh_aliases=True),
        )
        mine, unsent = {ref.id for ref in sent.refs}, {ref.id for ref in drafts.refs}
        newest: dict[str, Ref] = {}
        for ref in (*timeline.refs, *hits.refs):
            if ref.id not in unsent:
                newest.setdefault(ref.thread_id, ref)
        threads = [each for each in dict.fromkeys(r.thread_id for r in hits.refs) if each in newest]
        answered = await work.mail.replies_outside(since) if work.mail.label and awaiting else set()
        candidates = [
            Candidate(newest[each], newest[each].id in mine or each in answered)
            for each in reversed(threads)
        ]
        if not awaiting:
            candidates = [each for each in candidates if not each.mine]
        elif work.mail.label:
            candidates = [each for each in candidates if each.mine]
        return Queue(awaiting, candidates, hits.complete and timeline.complete)

    async def examine(self, queue: Queue, limit: int) -> Waits:
        waiting: list[tuple[FencedThread, datetime]] = []
        bounced: list[FencedThread] = []
        missing: list[str] = []
        rest = list(queue.candidates)
        examined = 0
        while rest and len(waiting) + len(bounced) < limit and examined < _MOST_EXAMINED:
            size = min(_BATCH, limit - len(waiting) - len(bounced))
            batch, rest = rest[:size], rest[size:]
            examined += len(batch)
            refs = await self._worth_reading(queue.awaiting, batch)
            fetched = await self._work.mail.get_threads(refs, Detail.HEADERS)
            missing += [
                one for one, error in fetched.missing.items() if not isinstance(error, NotFound)
            ]
            for thread in fetched.found.values():
                last, bounce = self._last_word(thread)
                if bounce and (last or not queue.awaiting):
                    bounced.append(thread)
                elif last and self._waits(queue.awaiting, thread, last):
                    waiting.append((thread, last.received))
            if missing:
                break
        waiting.sort(key=lambda pair: pair[1])
        rows = await self._rows.build([*(thread for thread, _ in waiting), *bounced])
        timed = [(row, since) for row, (_, since) in zip(rows, waiting, strict=False)]
        return Waits(timed, rows[len(waiting) :], missing, replace(queue, candidates=rest))

    async def _worth_reading(self, awaiting: bool, batch: Sequence[Candidate]) -> list[ThreadRef]:
        ids = [each.newest.id for each in batch if not each.mine]
        newest = (await self._work.mail.get_messages(ids, Detail.HEADERS)).found

        def settled(message: Message | None) -> bool:
            if message is None or _automatic(message):
                return False
            mine = self._rows.from_me(message)
            return not mine if awaiting else mine or looks_bulk(message)

        unsettled = [each.newest for each in batch if not settled(newest.get(each.newest.id))]
        return [ThreadRef(ref.thread_id) for ref in unsettled]

    def _last_word(self, thread: FencedThread) -> tuple[Message | None, bool]:
        """The newest message that a person wrote, and whether a bounce came after it."""
        bounce = False
        for message in reversed(thread.messages):
            if DRAFT in message.labels:
                continue
            if not _automatic(message):
                return message, bounce and self._rows.from_me(message)
            bounce = bounce or is_bounce(message.headers)
        return None, bounce

    def _waits(self, awaiting: bool, thread: FencedThread, last: Message) -> bool:
        if thread.answered_outside:
            return awaiting
        if not self._rows.from_me(last):
            return not awaiting and not looks_bulk(last)
        recipients = addresses_in(last.headers, "To", "Cc", "Bcc")
        return awaiting and any(not self._rows.is_mine(each.email) for each in recipients)


def _automatic(message: Message) -> bool:
    return is_auto_reply(message.headers) or is_bounce(message.headers)
