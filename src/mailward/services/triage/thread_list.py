"""Listing a period's threads where lists are costly, without paging through its bulk mail.

Each page names its senders. One mail of each frequent sender is read, and those that prove to be
bulk are left out of the next search, unless the owner has written to them.
"""

from collections import defaultdict
from collections.abc import Sequence

from mailward.mail.mime.headers import is_bulk, sender_of
from mailward.mail.types import SENT
from mailward.providers.protocol import Detail
from mailward.services.read.classify import is_automatic
from mailward.services.triage.correspondents import BulkSender, Correspondents
from mailward.view.account import AccountView
from mailward.view.fence import FencedThread
from mailward.view.queries import Search, query_value
from mailward.view.safe import SafeMessage
from mailward.view.search import Position

MAX_THREADS = 250  # a quarter of a minute's quota
_PAGE = 50
_MAX_PAGES, _MAX_MORE_PAGES = 7, 3
_LIST_IN_READS = 10
_MAX_LEFT_OUT = 60  # senders; each lengthens the query
_MIXED = {"CATEGORY_UPDATES": "-category:updates", "CATEGORY_FORUMS": "-category:forums"}


class ThreadList:
    """`mostly_bulk` holds the ids of mail that is to be read last."""

    def __init__(self, view: AccountView, people: Correspondents, search: Search) -> None:
        self._view = view
        self._people = people
        self._search = search
        self._sampled: dict[str, SafeMessage] = {}
        self._bulk: list[str] = []
        self._before = ""
        self.threads: dict[str, FencedThread] = {}
        self.mostly_bulk: set[str] = set()
        self.complete = False

    async def list_all(self) -> None:
        self.complete = await self._list((), MAX_THREADS // _PAGE, skip_bulk=False)

    async def list_without_bulk(self) -> None:
        self.complete = await self._list((), _MAX_PAGES, skip_bulk=True)
        mail = [one for thread in self.threads.values() for one in thread.messages]
        self.mostly_bulk = {one.id for one in mail if not one.labels.isdisjoint(_MIXED)}
        if self.mostly_bulk and not self.complete:  # notifications must not crowd out people
            await self._list(tuple(_MIXED.values()), _MAX_MORE_PAGES, skip_bulk=True)
        if not self._bulk:
            return
        await self._people.look_up(self._bulk, [one.headers for one in self._sampled.values()])
        known = [sender for sender in self._bulk if await self._people.written_to(sender)]
        if known:
            self._before = ""
            senders = " ".join(f"from:{query_value(sender)}" for sender in known)
            self.complete &= await self._list((f"{{{senders}}}",), _MAX_MORE_PAGES, skip_bulk=False)
        for sender, newest in self._by_sender().items():
            if sender in known:
                self.mostly_bulk.update(one.id for one in newest)
            elif sender in self._bulk:
                for one in newest:
                    del self.threads[one.thread_id]

    async def _list(self, terms: Sequence[str], pages: int, skip_bulk: bool) -> bool:
        """Add the threads that match, and return whether that was all of them."""
        position, whole, kept = Position(), True, 0
        for _ in range(pages):
            left_out = [f"-from:{query_value(each)}" for each in self._bulk if skip_bulk]
            search = self._search.narrowed(*filter(None, (self._before, *terms, *left_out)))
            hits = await self._view.guarded_search.threads(search, _PAGE, position)
            self.threads |= {thread.id: thread for thread in hits.items}
            whole &= not hits.missing
            found_bulk = skip_bulk and await self._find_bulk(more_to_list=bool(hits.next))
            if not hits.next:
                return whole
            kept += sum(_sender(thread.messages[-1]) not in self._bulk for thread in hits.items)
            position = hits.next
            if found_bulk and hits.items:  # another query, which must go on from this page
                reached = min(thread.messages[-1].received for thread in hits.items)
                self._before, position = f"before:{int(reached.timestamp()) + 1}", Position()
            if kept >= MAX_THREADS:
                break
        return False

    async def _find_bulk(self, more_to_list: bool) -> bool:
        """Read one mail of each frequent sender, and return whether any is a new bulk sender."""
        frequent = {
            sender: newest
            for sender, newest in self._by_sender().items()
            if len(newest) > (1 if more_to_list else 3) and sender not in self._sampled
        }
        saves = sum(map(len, frequent.values()))
        if not (more_to_list or self._bulk or saves > _LIST_IN_READS):
            return False
        samples = {newest[0].id: sender for sender, newest in frequent.items()}
        read = await self._view.mail.get_messages(list(samples), Detail.HEADERS)
        self._sampled |= {samples[one.id]: one for one in read.found.values()}
        found = [
            samples[one.id]
            for one in read.found.values()
            if is_bulk(one.headers)
            and not is_automatic(one)
            and self._people.bulk_sender(one.headers) == BulkSender(samples[one.id])
        ][: _MAX_LEFT_OUT - len(self._bulk)]
        self._bulk += found
        return bool(found)

    def _by_sender(self) -> dict[str, list[SafeMessage]]:
        """Return the newest message of each thread in which the owner has not written."""
        newest = defaultdict(list)
        for thread in self.threads.values():
            if not any(SENT in one.labels for one in thread.messages):
                newest[_sender(thread.messages[-1])].append(thread.messages[-1])
        return newest


def _sender(message: SafeMessage) -> str:
    return sender.key if (sender := sender_of(message.headers)) else ""
