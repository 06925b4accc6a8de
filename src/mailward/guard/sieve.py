"""Every search passes through here, so that no query can learn what the model may not read.

Gmail matches on the real text. If mail that holds a masked code could match, the model could
test guesses at the code. So a query that looks at text never finds such mail, and hidden hits
leave no trace in a page's length, its count or its cursor.
"""

import asyncio
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from mailward.errors import NotFound
from mailward.guard.fence import PAGE, Fence, FencedThread, require_all
from mailward.guard.masking import CUE_QUERY
from mailward.guard.queries import Reach, Search
from mailward.guard.screen import Screen
from mailward.lru import Lru
from mailward.mail.types import Message
from mailward.mailbox.protocol import Detail, Feature, Mailbox, Query, Ref, ThreadRef

_RECENT = "newer_than:7d"
_BATCH = 20


@dataclass(frozen=True)
class Position:
    """How far a search has got. It counts hidden hits too, so it never leaves the server."""

    token: str | None = ""  # None once the provider's list is exhausted
    queued: tuple[ThreadRef, ...] = ()
    seen: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Hits:
    threads: Sequence[FencedThread]
    next: Position | None
    missing: Sequence[str] = ()
    omitted: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Matches:
    refs: Sequence[Ref]  # newest first
    complete: bool


class Sieve:
    def __init__(self, mailbox: Mailbox, fence: Fence, screen: Screen) -> None:
        self._mailbox = mailbox
        self._fence = fence
        self._screen = screen
        self._verdicts: Lru[tuple[object, ...], bool] = Lru(20_000)

    def probes(self, search: Search) -> bool:
        return self._screen.masking and search.reach >= Reach.WORDS

    async def threads(self, search: Search, limit: int, position: Position) -> Hits:
        sifting = self.probes(search) or self._fence.hides_mail
        wanted = limit + sifting  # a further page is promised only once a row of it has been seen
        narrowed = search.narrowed(*(f"-from:{sender}" for sender in self._fence.withheld))
        query = Query(narrowed.text, await self._fence.label_ids(), search.spam_and_trash)
        token, queued, seen = position.token, list(position.queued), set(position.seen)
        own: list[ThreadRef] = []
        if position == Position():
            matches = await self._fence.own_matches(_query(search))
            own = [ThreadRef(ref.thread_id) for ref in matches]
        found: list[tuple[ThreadRef, FencedThread]] = []
        missing: list[str] = []
        omitted: Counter[str] = Counter()

        while len(found) < wanted and (queued or token is not None):
            if not queued:
                page = await self._mailbox.list_threads(query, wanted, token or "")
                omitted.update(page.omitted)
                token = page.next_token or None
                fresh = {ref.id: ref for ref in (*own, *page.items) if ref.id not in seen}
                queued, seen = list(fresh.values()), seen | set(fresh)
            room = wanted - len(found)
            refs, queued = queued[:room], queued[room:]
            fetched = await self._fence.get_threads(refs, Detail.HEADERS)
            for thread_id, error in fetched.missing.items():
                if not isinstance(error, NotFound):
                    if sifting:  # its very id would tell that something matched
                        raise error
                    missing.append(thread_id)
            pairs = [(ref, fetched.found[ref.id]) for ref in refs if ref.id in fetched.found]
            found += await self._sift(search, pairs) if sifting else pairs

        queued = [ref for ref, _ in found[limit:]] + queued
        more = Position(token, tuple(queued), frozenset(seen)) if queued or token else None
        threads = [thread for _, thread in found[:limit]]
        # Under a guard, the provider's count of what it withheld would be an oracle too.
        return Hits(threads, more, missing, {} if sifting else omitted)

    async def messages(
        self, search: Search, label_ids: Sequence[str] = (), most: int | None = None
    ) -> Matches:
        """Ids alone, at 5 units for 500, unless the query's text makes reading them necessary."""
        query = replace(_query(search), label_ids=tuple(label_ids))
        probing = self.probes(search)
        suspects: Collection[str] | None = ()
        if probing:
            suspects = await self._suspects(search, _RECENT)
        refs: dict[str, Ref] = {}
        async for page in self._fence.pages(query):
            step = _BATCH if probing else PAGE
            for start in range(0, len(page), step):
                batch = page[start : start + step]
                unsafe = await self._holding_secrets(
                    [ref.id for ref in batch if suspects is None or ref.id in suspects]
                )
                refs.update((ref.id, ref) for ref in batch if ref.id not in unsafe)
                if most is not None and len(refs) > most:
                    return Matches(list(refs.values())[:most], complete=False)
        return Matches(list(refs.values()), complete=True)

    async def _sift(
        self, search: Search, pairs: Sequence[tuple[ThreadRef, FencedThread]]
    ) -> list[tuple[ThreadRef, FencedThread]]:
        rules = (search.text, self._screen.masking, tuple(self._fence.withheld))
        known = {ref: self._verdicts.get((*rules, ref)) for ref, _ in pairs}
        undecided = [thread for ref, thread in pairs if known[ref] is None]
        unsafe, unmatched = await asyncio.gather(
            self._with_secrets(search, undecided), self._matched_only_outside(search, undecided)
        )
        for ref, thread in pairs:
            if known[ref] is None:
                known[ref] = verdict = thread.id not in unsafe | unmatched
                if ref.version:
                    self._verdicts.put((*rules, ref), verdict)
        return [(ref, thread) for ref, thread in pairs if known[ref]]

    async def _matched_only_outside(
        self, search: Search, threads: Sequence[FencedThread]
    ) -> set[str]:
        mixed = [thread for thread in threads if thread.partly_hidden]
        if not (search.text and mixed):
            return set()
        times = [int(each.received.timestamp()) for thread in mixed for each in thread.messages]
        window = search.narrowed(f"after:{max(0, min(times) - 1)}", f"before:{max(times) + 2}")
        hits = {ref.id async for page in self._fence.pages(_query(window)) for ref in page}
        hits |= {ref.id for ref in await self._fence.own_matches(_query(search))}
        return {each.id for each in mixed if not any(one.id in hits for one in each.messages)}

    async def _with_secrets(self, search: Search, threads: Sequence[FencedThread]) -> set[str]:
        if not (threads and self.probes(search)):
            return set()

        def holds_one(messages: Sequence[Message]) -> bool:
            return any(self._screen.secrets_in(message) for message in messages)

        unsafe = {thread.id for thread in threads if holds_one(thread.messages)}
        suspects = await self._suspects(search)
        singles: dict[str, str] = {}
        whole = []
        for thread in threads:
            unread = [
                message.id
                for message in thread.messages
                if thread.id not in unsafe
                and (suspects is None or message.id in suspects)
                and self._screen.secrets_of(message.id) is None
            ]
            if len(unread) > 2:  # a whole thread costs as much as two messages
                whole.append(ThreadRef(thread.id))
            else:
                singles.update(dict.fromkeys(unread, thread.id))
        holding, fetched = await asyncio.gather(
            self._holding_secrets(list(singles)), self._fence.get_threads(whole, Detail.FULL)
        )
        unsafe |= {singles[message_id] for message_id in holding} | set(fetched.missing)
        require_all(fetched)
        return unsafe | {each.id for each in fetched.found.values() if holds_one(each.messages)}

    async def _suspects(self, search: Search, *terms: str) -> Collection[str] | None:
        """The messages that must be read before they count as hits; None means all of them.

        Text without a digit can only test a secret without one, and such mail has a cue word.
        """
        if search.reach is Reach.DIGITS or Feature.ASKS in self._mailbox.features:
            return None
        cues = Query(" ".join((*terms, CUE_QUERY)), spam_and_trash=True)
        return {ref.id for ref in await anext(self._fence.pages(cues))}

    async def _holding_secrets(self, ids: Sequence[str]) -> set[str]:
        unseen = [each for each in ids if self._screen.secrets_of(each) is None]
        if unseen:
            for message in require_all(
                await self._fence.get_messages(unseen, Detail.FULL)
            ).values():
                self._screen.secrets_in(message)
        return {each for each in ids if self._screen.secrets_of(each) != frozenset()}


def _query(search: Search) -> Query:
    return Query(search.text, (), search.spam_and_trash)
