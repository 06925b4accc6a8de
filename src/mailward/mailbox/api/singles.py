"""Telling which threads hold one message, since its headers cost 20 units and a thread's 40.

A thread takes the id of the message that started it. If that message is the thread's only one among
the mailbox's newest ids, any other must bear an earlier date and yet have come later, as imported
mail does. `Single.thread_from` looks for signs of that, and then the thread is fetched after all.
It sees none if the first message is no reply and was changed after the import.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from mailward.errors import MailwardError
from mailward.lru import Lru
from mailward.mail.types import Thread
from mailward.mailbox.api import shapes
from mailward.mailbox.api.methods import Json
from mailward.mailbox.protocol import Page, Query, Ref, ThreadRef


@dataclass(frozen=True, slots=True)
class Single:
    ref: ThreadRef
    all_mail_listed: bool

    def thread_from(self, entry: Json) -> Thread | None:
        """`entry` is the message. None if the thread may hold another."""
        message = shapes.message(entry)
        is_reply = message.headers.get("In-Reply-To") or message.headers.get("References")
        changed_last = str(entry.get("historyId")) == self.ref.version
        if changed_last and (self.all_mail_listed or not is_reply):
            return Thread(self.ref.id, (message,), self.ref.version)
        return None


class Singles:
    def __init__(self, newest_mail: Callable[[], Awaitable[Page[Ref]]]) -> None:
        self._newest_mail = newest_mail
        self._singles: Lru[ThreadRef, Single] = Lru(1000)
        self._searched: Lru[Query, bool] = Lru(200)

    def get(self, ref: ThreadRef) -> Single | None:
        return self._singles.get(ref)

    async def beside(self, query: Query, listing: Awaitable[Page[ThreadRef]]) -> Page[ThreadRef]:
        """Await a listing, and learn about its threads in the same request."""
        if self._searched.get(query):  # its threads are in the cache, so the 5 units are spared
            return await listing
        self._searched.put(query, True)
        threads, newest = await asyncio.gather(listing, self._newest_or_none())
        sizes = Counter(ref.thread_id for ref in newest.items)
        alone = {ref.id for ref in newest.items if ref.id == ref.thread_id and sizes[ref.id] == 1}
        for ref in threads.items:
            if ref.version and ref.id in alone:
                self._singles.put(ref, Single(ref, all_mail_listed=not newest.next_token))
        return threads

    async def _newest_or_none(self) -> Page[Ref]:
        try:
            return await self._newest_mail()
        except MailwardError:
            return Page([])
