"""Who wrote a set of messages: found from a sample, then counted exactly from id lists.

Headers cost 20 units a message, and a sender's ids 5 units for 500. So the sample is drawn a little
at a time, and each round only from the mail that no sender found so far accounts for.
"""

import asyncio
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mailward.errors import LimitReached, MailwardError, NotFound, Unavailable
from mailward.mail.mime.headers import sender_of
from mailward.providers.protocol import Detail, Query
from mailward.services.read.classify import looks_bulk
from mailward.view.account import AccountView
from mailward.view.queries import Search, query_value
from mailward.view.safe import SafeMessage

_ROUND = 20


@dataclass(frozen=True)
class SenderCount:
    sender: str
    count: int
    bulk: bool
    message: SafeMessage  # the newest that was read


@dataclass(frozen=True)
class SenderStats:
    senders: Sequence[SenderCount]  # most mail first
    sample: Sequence[SafeMessage]
    total: int
    exact: bool  # False: the counts are those of the sample
    problem: MailwardError | None = None  # what cut the count short


async def count_senders(
    view: AccountView,
    ids: Sequence[str],
    search: Search | None,
    sample_size: int,
    top: int,
    newest: bool = False,
) -> SenderStats:
    """Count the senders of `ids`: exactly if `search` found them, and else in a sample.

    `newest` also reads each list's newest message, to tell how it can be left.
    """
    tally = _Tally(view, ids)
    if search is None or len(ids) <= sample_size or not view.mail.traits.lists_are_cheap:
        await tally.draw(sample_size)
        return tally.stats(top, exact=len(tally.sample) == len(ids))
    for drawn in range(0, sample_size, _ROUND):
        try:
            await tally.draw(min(_ROUND, sample_size - drawn))
            if not tally.problem:
                await tally.count_leaders(search, top)
        except (LimitReached, Unavailable) as error:
            tally.problem = error
        if tally.problem or tally.ranking_is_certain(top):
            break
    if newest and not tally.problem:
        await tally.read_newest(top)
    return tally.stats(top, exact=tally.has_counts or not tally.problem)


class _Tally:
    def __init__(self, view: AccountView, ids: Sequence[str]) -> None:
        self._view = view
        self._ids = ids
        self.sample: list[SafeMessage] = []
        self.problem: MailwardError | None = None
        self._examples: dict[str, SafeMessage] = {}  # by address
        self._read: dict[str, str] = {}  # by message id: the address in its header
        self._listed: dict[str, set[str]] = {}  # by address: the ids that a search for it gave

    @property
    def has_counts(self) -> bool:
        return bool(self._listed)

    async def draw(self, size: int) -> None:
        known = self._authors()
        unknown = [each for each in self._ids if each not in known]
        # At random, since evenly spaced picks could keep step with a daily newsletter.
        picks = sorted(random.Random(0).sample(range(len(unknown)), min(len(unknown), size)))
        fetched = await self._view.mail.get_messages([unknown[n] for n in picks], Detail.HEADERS)
        errors = (each for each in fetched.missing.values() if not isinstance(each, NotFound))
        self.problem = next(errors, None)
        for message in fetched.found.values():
            self.sample.append(message)
            if sender := sender_of(message.headers):
                self._read[message.id] = sender.key
                self._keep_if_newest(sender.key, message)

    async def read_newest(self, top: int) -> None:
        """Read the newest message of each leading list: its way to leave is the one that works."""
        authors, newest = self._authors(), {}
        for each in reversed(self._ids):
            newest[authors.get(each)] = each
        lists = [
            address
            for address, _ in self._leaders(top)
            if self._examples[address].headers.get("List-Unsubscribe")
        ]
        unread = [newest[address] for address in lists if newest[address] not in self._read]
        for message in (await self._view.mail.get_messages(unread, Detail.HEADERS)).found.values():
            if sender := sender_of(message.headers):
                self._keep_if_newest(sender.key, message)

    async def count_leaders(self, search: Search, top: int) -> None:
        seen = Counter(address for address in self._read.values() if address not in self._listed)
        await asyncio.gather(*(self._list(search, address) for address, _ in seen.most_common(top)))

    def ranking_is_certain(self, top: int) -> bool:
        """Return whether the mail not yet accounted for is too little to change the leaders."""
        counts = [count for _, count in self._leaders(top)]
        counted = sum(address in self._listed for address in self._authors().values())
        least = counts[-1] if counts and len(counts) == top else 0
        return len(self._ids) - counted <= least

    def stats(self, top: int, exact: bool) -> SenderStats:
        senders = []
        for address, count in self._leaders(top):
            example = self._examples[address]
            senders.append(SenderCount(str(example.sender), count, looks_bulk(example), example))
        return SenderStats(senders, self.sample, len(self._ids), exact, self.problem)

    def _keep_if_newest(self, address: str, message: SafeMessage) -> None:
        if message.received > self._examples.setdefault(address, message).received:
            self._examples[address] = message

    async def _list(self, search: Search, address: str) -> None:
        narrowed = search.narrowed(f"from:{query_value(address)}")
        pages = self._view.mail.pages(Query(narrowed.text, (), search.spam_and_trash))
        found = {ref.id async for page in pages for ref in page}
        self._listed[address] = found.intersection(self._ids)

    def _authors(self) -> dict[str, str]:
        """Return senders by message id. A search for news@ finds daily.news@, so longer wins."""
        authors: dict[str, str] = {}
        for address in sorted(self._listed, key=len):
            authors.update(dict.fromkeys(self._listed[address], address))
        return authors | self._read

    def _leaders(self, top: int) -> list[tuple[str, int]]:
        addresses = self._authors().values()
        counted = (each for each in addresses if each in self._listed or not self._listed)
        return sorted(Counter(counted).items(), key=lambda pair: (-pair[1], pair[0]))[:top]
