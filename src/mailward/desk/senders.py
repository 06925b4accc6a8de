"""Who wrote a set of messages: found from a sample, then counted exactly from id lists."""

import asyncio
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mailward.desk.rows import looks_bulk
from mailward.desk.workspace import Workspace
from mailward.guard.queries import Search, query_value
from mailward.guard.screen import Shown
from mailward.mail.headers import sender_of
from mailward.mailbox.protocol import Detail, Query


@dataclass(frozen=True)
class SenderCount:
    sender: str
    count: int
    bulk: bool


@dataclass(frozen=True)
class Census:
    senders: Sequence[SenderCount]  # most mail first
    sample: Sequence[Shown]
    total: int
    exact: bool  # False: the counts are those of the sample

    @property
    def others(self) -> int:
        return self.total - sum(each.count for each in self.senders)


async def take_census(
    work: Workspace, ids: Sequence[str], search: Search | None, sample_size: int, top: int
) -> Census:
    """`search` found `ids`; without one, senders can only be counted in the sample."""
    # At random, since evenly spaced picks could keep step with a daily newsletter.
    picks = sorted(random.Random(0).sample(range(len(ids)), min(len(ids), sample_size)))
    fetched = await work.mail.get_messages([ids[pick] for pick in picks], Detail.HEADERS)
    sample = [work.screen.show(message) for message in fetched.found.values()]
    by_address = [
        (sender.key, each) for each in sample if (sender := sender_of(each.source.headers))
    ]
    counts = dict(Counter(address for address, _ in by_address).most_common(top))
    whole = len(sample) == len(ids)
    if search and not whole:
        wanted = set(ids)

        async def count(address: str) -> int:
            narrowed = search.narrowed(f"from:{query_value(address)}")
            pages = work.mail.pages(Query(narrowed.text, (), search.spam_and_trash))
            return len({ref.id async for page in pages for ref in page} & wanted)

        counts = dict(zip(counts, await asyncio.gather(*map(count, counts)), strict=True))
    example = dict(reversed(by_address))
    senders = [
        SenderCount(str(example[address].sender), number, looks_bulk(example[address].source))
        for address, number in sorted(counts.items(), key=lambda pair: -pair[1])
    ]
    return Census(senders, sample, len(ids), exact=whole or search is not None)
