"""Submitting a message once, and finding it in Sent when the answer was lost."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from mailward.errors import NotFound
from mailward.lru import Lru
from mailward.mail.mime.parser import parse_headers
from mailward.mail.types import SEND_MARK, SENT
from mailward.providers.gmail_api import codec
from mailward.providers.gmail_api.cache import Cache
from mailward.providers.gmail_api.client import Client
from mailward.providers.gmail_api.errors import MissingScope
from mailward.providers.gmail_api.mailbox import MAX_PAGE, list_page
from mailward.providers.gmail_api.methods import (
    Call,
    Method,
    carrying,
    require_size,
)
from mailward.providers.google.quota import Cost
from mailward.providers.protocol import Query, Ref
from mailward.providers.writes import SentMatch

_SENT = Query(label_ids=(SENT,), spam_and_trash=True)  # no `q`: search lags behind a send
_CLOCK_SKEW = timedelta(minutes=15)
_LATEST_FILING = timedelta(hours=6)
_STEP = 5  # messages looked at in one go, in each direction
_MAX_STEPS = 15
_MAX_PAGES = 40


@dataclass(frozen=True, slots=True)
class _Sent:
    ref: Ref
    date: datetime
    mark: str


class ApiSender:
    def __init__(self, client: Client, cache: Cache) -> None:
        self._client = client
        self._cache = cache
        self._seen: Lru[str, _Sent] = Lru(1000)

    def check(self, raw: bytes) -> None:
        require_size(raw)

    async def preflight(self) -> None:
        # A send gets no second try, so this one-unit call meets a dead token or network first.
        with suppress(MissingScope, NotFound):
            await self._client.call(Call(Method.PROFILE), dict)
        await self._client.requester.make_room(Cost(Method.MESSAGES_SEND.units))

    async def send(self, raw: bytes, thread_id: str) -> Ref:
        self._cache.forget_thread(thread_id)
        return await self._client.call(carrying(Method.MESSAGES_SEND, raw, thread_id), codec.ref)

    async def find_sent(self, raw: bytes, submitted: datetime) -> SentMatch | None:
        """Find our header in Sent: first in the newest mail, then around the submission."""
        mark = parse_headers(raw).get(SEND_MARK).strip()
        if not mark:
            return None
        page = await list_page(self._client, Method.MESSAGES_LIST, codec.ref, _SENT, MAX_PAGE, "")
        refs = list(page.items)
        if sighting := _among(await self._look(refs[:_STEP]), mark):
            return sighting
        earliest, latest = submitted - _CLOCK_SKEW, submitted + _LATEST_FILING
        for _ in range(_MAX_PAGES):
            if not page.next_token or any(s.date < earliest for s in await self._look(refs[-1:])):
                break
            page = await list_page(
                self._client, Method.MESSAGES_LIST, codec.ref, _SENT, MAX_PAGE, page.next_token
            )
            refs += page.items
        split = await self._count_newer(refs, submitted)
        newer, older = refs[:split][::-1], refs[split:]
        for _ in range(_MAX_STEPS):
            seen = await self._look(newer[:_STEP] + older[:_STEP])
            if sighting := _among(seen, mark):
                return sighting
            newer = [] if any(each.date > latest for each in seen) else newer[_STEP:]
            older = [] if any(each.date < earliest for each in seen) else older[_STEP:]
        return None

    async def _count_newer(self, refs: list[Ref], moment: datetime) -> int:
        """Count the messages newer than `moment` by bisection, dropping any that vanished."""
        low, high, probe = 0, len(refs), _STEP - 1
        while low < high:
            probe = min(probe, high - 1)
            seen = await self._look([refs[probe]])
            if not seen:
                del refs[probe]
                high -= 1
            elif seen[0].date > moment:
                low = probe + 1
            else:
                high = probe
            probe = (low + high) // 2
        return low

    async def _look(self, refs: Sequence[Ref]) -> list[_Sent]:
        return [each for each in await asyncio.gather(*map(self._look_at, refs)) if each]

    async def _look_at(self, ref: Ref) -> _Sent | None:
        if seen := self._seen.get(ref.id):
            return seen
        query = {"format": "metadata", "metadataHeaders": SEND_MARK}
        try:
            call = Call(Method.MESSAGES_GET, (ref.id,), query)
            message = await self._client.call(call, codec.message)
        except NotFound:
            return None
        seen = _Sent(ref, message.received, message.headers.get(SEND_MARK).strip())
        self._seen.put(ref.id, seen)
        return seen


def _among(seen: Sequence[_Sent], mark: str) -> SentMatch | None:
    return next((SentMatch(each.ref, certain=True) for each in seen if each.mark == mark), None)
