"""Telling which threads hold one message, since its headers cost 20 units and a thread's 40.

Only a list of every id in the mailbox proves that: imported mail can join a thread with any date,
so the newest ids say nothing about the rest. One page of ids comes at no extra round trip, and so
this serves mailboxes that fit in one.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable

from mailward.errors import MailwardError
from mailward.lru import Lru
from mailward.mail.types import Thread
from mailward.providers.gmail_api import codec
from mailward.providers.gmail_api.methods import Json
from mailward.providers.protocol import Page, Query, Ref, ThreadRef


def thread_of_one(ref: ThreadRef, entry: Json) -> Thread | None:
    """`entry` is the message. None if something else in the thread has changed after it."""
    if str(entry.get("historyId")) != ref.version:
        return None
    return Thread(ref.id, (codec.message(entry),), ref.version)


class Singles:
    def __init__(self, all_mail: Callable[[], Awaitable[Page[Ref]]]) -> None:
        self._all_mail = all_mail
        self._singles: Lru[ThreadRef, bool] = Lru(1000)
        self._searched: Lru[Query, bool] = Lru(200)
        self._too_large = False

    def __contains__(self, ref: ThreadRef) -> bool:
        return bool(self._singles.get(ref))

    async def beside(self, query: Query, listing: Awaitable[Page[ThreadRef]]) -> Page[ThreadRef]:
        """Await a listing, and learn about its threads in the same request."""
        if self._too_large or self._searched.get(query):  # searched: its threads are in the cache
            return await listing
        self._searched.put(query, True)
        threads, alone = await asyncio.gather(listing, self._alone())
        for ref in threads.items:
            if ref.version and ref.id in alone:
                self._singles.put(ref, True)
        return threads

    async def _alone(self) -> set[str]:
        try:
            mail = await self._all_mail()
        except MailwardError:
            return set()
        self._too_large = bool(mail.next_token)
        if self._too_large:
            return set()
        sizes = Counter(ref.thread_id for ref in mail.items)
        return {ref.id for ref in mail.items if ref.id == ref.thread_id and sizes[ref.id] == 1}
