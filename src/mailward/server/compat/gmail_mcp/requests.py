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

_RECENT_SECONDS = 600


def ended_long_ago(item: Item) -> bool:
    return bool(item.closed and time.time() - item.closed > _RECENT_SECONDS)


class Requests:
    """Remembers each change whose end the model has not heard."""

    def __init__(self) -> None:
        self._untold: Lru[str, Staged] = Lru(1000)

    async def follow(
        self, call: Call, desk: Desk, what: object, stage: Callable[[], Awaitable[Staged]]
    ) -> Staged:
        """Stage an act and see it through, unless this tool was just asked for the same `what`."""
        key = digest_of(call.params.name, what)
        untold = self._recall(desk, key)
        # One that still waits is staged again, which finds it unless its content has changed.
        if not untold or untold[0].undecided or untold[0].state in ("expired", "cancelled"):
            if untold:
                self._forget(desk, key, untold)
            self._remember(desk, key, untold := await stage())
        call.item, memo = untold
        item = call.item
        try:
            item = await call.see_through(desk, await self._request(desk, item))
        except MailwardError:
            item = desk.approvals.get(item.id, [item.kind])
            if item.phase is Phase.PREPARED:  # no tool here could withdraw it later
                item = desk.approvals.cancel(item)
            raise
        finally:
            if item.phase is Phase.CLOSED and item.state != "unknown":
                self._forget(desk, key, untold)
        return item, memo

    async def _request(self, desk: Desk, item: Item) -> Item:
        return desk.approvals.request(item)

    def _recall(self, desk: Desk, key: str) -> Staged | None:
        """Later the mailbox may have moved on, and the same change is asked for anew."""
        if untold := self._untold.get(key):
            with suppress(NotFound):
                item = desk.approvals.get(untold[0].id, [untold[0].kind])
                return None if ended_long_ago(item) else (item, untold[1])
        return None

    def _remember(self, desk: Desk, key: str, staged: Staged) -> None:
        self._untold.put(key, staged)

    def _forget(self, desk: Desk, key: str, staged: Staged) -> None:
        self._untold.discard(key)


class SendRequests(Requests):
    """A send is remembered in the outbox, so that a repeat after a restart makes no second one."""

    async def _request(self, desk: Desk, item: Item) -> Item:
        return await desk.outbox.confirm(item.id, item.digest)

    def _recall(self, desk: Desk, key: str) -> Staged | None:
        for item in desk.approvals.recent(Kind.SEND):
            if memo := item.facts.get(f"untold {key}"):
                return item, memo
        return None

    def _remember(self, desk: Desk, key: str, staged: Staged) -> None:
        desk.work.store.items.update(staged[0], {f"untold {key}": staged[1]})

    def _forget(self, desk: Desk, key: str, staged: Staged) -> None:
        with suppress(MailwardError):  # which must not turn a send that has happened into an error
            desk.work.store.items.update(staged[0], {f"untold {key}": None})
