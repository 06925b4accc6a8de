"""Sending once through Google's server, and looking for a send whose answer was lost."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from mailward.errors import LimitReached, Unavailable
from mailward.mail.mime.headers import addresses_in, subject_of
from mailward.mail.mime.parser import parse_headers
from mailward.mail.types import SENT, Headers, Message
from mailward.providers.google.errors import TokenRejected
from mailward.providers.google.quota import Cost
from mailward.providers.hosted.calls import Caller
from mailward.providers.hosted.errors import unreadable
from mailward.providers.hosted.fetcher import Fetcher
from mailward.providers.hosted.outgoing import fields_to_send
from mailward.providers.hosted.searching import Searcher
from mailward.providers.hosted.tools import GET_THREAD, LIST_LABELS, SEARCH_THREADS, SEND_MESSAGE
from mailward.providers.protocol import Detail, Query, Ref
from mailward.providers.writes import SentMatch

_CLOCK_SKEW = timedelta(minutes=2)
_LATEST_FILING = timedelta(hours=1)


class HostedSender:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller.with_tools(SEND_MESSAGE, SEARCH_THREADS, GET_THREAD, LIST_LABELS)
        self._fetcher = Fetcher(self._caller)
        self._searcher = Searcher(self._caller, self._fetcher)

    def check(self, raw: bytes) -> None:
        fields_to_send(raw, self._caller.address)

    async def preflight(self) -> None:
        # A send gets no second try, so this one-unit call meets a dead token or network first.
        outcome = await self._caller.attempt(LIST_LABELS, {}, asking=False)
        if isinstance(outcome, TokenRejected | Unavailable | LimitReached):
            raise outcome
        rounds = 2  # the second answers Google's question
        cost = Cost(rounds * SEND_MESSAGE.units, rounds * SEND_MESSAGE.requests)
        await self._caller.transport.requester.make_room(cost)

    async def send(self, raw: bytes, thread_id: str) -> Ref:
        fields = fields_to_send(raw, self._caller.address)
        if thread_id and parse_headers(raw).get("In-Reply-To"):
            # Unlike replyToMessageId, this works under the send scope alone.
            fields["replyThreadId"] = thread_id
        sent = await self._caller.call(SEND_MESSAGE, fields)
        if not sent.get("id"):
            raise unreadable(SEND_MESSAGE)
        return Ref(sent["id"], sent.get("threadId", ""))

    async def find_sent(self, raw: bytes, submitted: datetime) -> SentMatch | None:
        """Find sent mail with the same recipients and subject: no header of ours survives."""
        headers = parse_headers(raw)
        earliest, latest = submitted - _CLOCK_SKEW, submitted + _LATEST_FILING
        terms = [f"after:{earliest.timestamp():.0f}", f"before:{latest.timestamp():.0f}"]
        terms += [
            f'to:"{it.email}"' for it in addresses_in(headers, "To")[:1] if '"' not in it.email
        ]
        page = await self._searcher.threads(Query(" ".join(terms), (SENT,), True), 50, "")
        threads = await self._fetcher.threads(page.items, Detail.HEADERS)
        messages = (message for thread in threads.found.values() for message in thread.messages)
        alike = _alike(headers, (it for it in messages if earliest <= it.received <= latest))
        best = min(alike, key=lambda message: abs(message.received - submitted), default=None)
        return SentMatch(Ref(best.id, best.thread_id), certain=False) if best else None


def _alike(headers: Headers, messages: Iterable[Message]) -> list[Message]:
    def likeness(of: Headers) -> tuple[set[str], list[str]]:
        return {it.key for it in addresses_in(of, "To", "Cc")}, subject_of(of).split()

    wanted = likeness(headers)
    return [it for it in messages if SENT in it.labels and likeness(it.headers) == wanted]
