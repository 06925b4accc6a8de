"""Calls that may wait for the owner. These tools can ask after one only by repeating it."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from mailward.desk.approvals import digest_of
from mailward.desk.desk import Desk
from mailward.errors import MailwardError, NotFound
from mailward.lru import Lru
from mailward.server.call import Call
from mailward.server.results import Json
from mailward.store.records import Item, Kind, Phase

Staged = tuple[Item, Json]
"""An item, and what its result will need that the item does not hold."""

# Later the mailbox may have moved on, and the same change is asked for anew. A send never is.
_CHANGE_STANDS_SECONDS = 600


class Requests:
    def __init__(self) -> None:
        self._untold: Lru[str, Staged] = Lru(1000)  # those whose end the model has not heard

    async def follow(
        self, call: Call, desk: Desk, what: object, stage: Callable[[], Awaitable[Staged]]
    ) -> Staged:
        """Stage an act and see it through, unless this tool was just asked for the same `what`."""
        key = digest_of(call.params.name, what)
        item, memo = self._under_way(desk, key) or await stage()
        self._untold.put(key, (item, memo))
        call.item = item
        try:
            if item.kind is Kind.SEND:
                item = await desk.outbox.confirm(item.id, item.digest)
            else:
                item = desk.approvals.request(item)
            item = await call.see_through(desk, item)
        except MailwardError:
            item = desk.approvals.get(item.id, [item.kind])
            if item.phase is Phase.PREPARED:  # no tool here could withdraw it later
                item = desk.approvals.cancel(item)
            raise
        finally:
            if item.phase is Phase.CLOSED and item.state != "unknown":
                self._untold.discard(key)
        return item, memo

    def _under_way(self, desk: Desk, key: str) -> Staged | None:
        """One that still waits is staged again, which finds it unless its content has changed."""
        if untold := self._untold.get(key):
            with suppress(NotFound):
                item = desk.approvals.get(untold[0].id, [untold[0].kind])
                age = time.time() - item.closed if item.closed else 0
                is_stale = item.kind is not Kind.SEND and age > _CHANGE_STANDS_SECONDS
                if not (item.undecided or is_stale or item.state in ("expired", "cancelled")):
                    return item, untold[1]
        return None
