"""Every search passes through here, so that no query can learn what the model may not read.

Gmail matches on the real text. If mail that holds a masked code could match, the model could
test guesses at the code. So a query that looks at text never finds such mail, and hidden hits
leave no trace in a page's length, its count or its cursor.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mailward.errors import LimitReached, NotFound
from mailward.lru import Lru
from mailward.providers.protocol import Detail, Feature, Query, Reader, Ref, ThreadRef
from mailward.view.code_files import CodeFiles, ReadText
from mailward.view.code_mail import CodeMail
from mailward.view.fence import PAGE, FencedThread, MailView
from mailward.view.omissions import counting_omitted
from mailward.view.queries import QueryScope, Search, after_term
from mailward.view.redactor import Redactor

# What one call may spend on mail that it will not show; the next call goes on from there. Mail
# counts only the first time. Otherwise 39 planted mails, reused for ever, would make every right
# guess at a code the one that stops a page early.
MAX_PASSED_OVER = 40
MAX_READ = 80

_RECENT = "newer_than:7d"
_BATCH = 20
_QUOTA_STEPS = {"requests_left_today": 500, "units_left_this_minute": 5000}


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
    unchecked: int = 0  # could not be fetched, and may hold a secret, so their ids are not told
    following: int = 0  # how many more threads the model may be told that there are
    counted_all: bool = True
    stopped_early: bool = False


@dataclass(frozen=True)
class Matches:
    refs: Sequence[Ref]  # newest first
    complete: bool
    omitted: Mapping[str, int] = field(default_factory=dict)  # by the provider, by reason


@dataclass
class _PageBuilder:
    """What one call has made of the hits so far."""

    found: list[tuple[ThreadRef, FencedThread]] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    unchecked: int = 0
    hidden: int = 0
    passed_over: int = 0  # those of the hidden that were new


class _Listing:
    """The provider's hits, each thread once."""

    def __init__(self, mailbox: Reader, query: Query, position: Position) -> None:
        self._mailbox = mailbox
        self._query = query
        self._seen = set(position.seen)
        self.token = position.token
        # A version noted in an earlier call could vouch for labels that have changed since.
        self.queued = [ThreadRef(ref.id) for ref in position.queued]
        self.omitted: Counter[str] = Counter()

    @property
    def has_more(self) -> bool:
        return bool(self.queued) or self.token is not None

    def add(self, refs: Sequence[ThreadRef]) -> None:
        fresh = {ref.id: ref for ref in refs if ref.id not in self._seen}
        self.queued += fresh.values()
        self._seen.update(fresh)

    async def take(self, count: int, page_size: int) -> list[ThreadRef]:
        if len(self.queued) < count and self.token is not None:
            page = await self._mailbox.list_threads(self._query, page_size, self.token)
            self.omitted.update(page.omitted)
            self.token = page.next_token or None
            self.add(page.items)
        taken, self.queued = self.queued[:count], self.queued[count:]
        return taken

    def position(self) -> Position | None:
        if not self.has_more:
            return None
        return Position(self.token, tuple(self.queued), frozenset(self._seen))


class GuardedSearch:
    def __init__(
        self, mailbox: Reader, fence: MailView, redactor: Redactor, read_text: ReadText
    ) -> None:
        self._mailbox = mailbox
        self._fence = fence
        self._redactor = redactor
        self._files = CodeFiles(fence, redactor, mailbox.features, read_text)
        self._verdicts: Lru[tuple[object, ...], bool] = Lru(20_000)
        self._passed_over: Lru[str, bool] = Lru(20_000)

    def probes(self, search: Search) -> bool:
        return self._redactor.masking and search.reach >= QueryScope.WORDS

    def quota(self, relabelling: int = 0) -> Mapping[str, int]:
        """The provider's allowance, rounded down: a hidden hit shows in what its search cost."""
        figures = self._mailbox.quota(relabelling)
        if not (self._redactor.masking or self._fence.hides_mail):
            return figures
        return {
            name: figure - figure % _QUOTA_STEPS.get(name, 1) for name, figure in figures.items()
        }

    async def threads(self, search: Search, limit: int, position: Position) -> Hits:
        sifting = self._sifts(search)
        wanted = limit + 1 if sifting else limit  # promise a next page only on seeing a row of it
        # Over the API, 500 ids cost what one does, and they give a count.
        page_size = PAGE if Feature.HISTORY in self._mailbox.features else wanted
        listing = await self._listing(search, position)
        code_mail = self.code_mail(search)
        haul = _PageBuilder()
        while listing.has_more and len(haul.found) < wanted:
            if haul.passed_over >= MAX_PASSED_OVER or haul.missing or haul.unchecked:
                break
            count = max(wanted - len(haul.found), min(haul.hidden, _BATCH))
            await self._examine(search, await listing.take(count, page_size), code_mail, haul)

        threads = [thread for _, thread in haul.found[:limit]]
        listing.queued[:0] = [ref for ref, _ in haul.found[limit:]]
        # Under a guard, the length of the list and the provider's count of what it withheld
        # would both be oracles.
        following = int(len(haul.found) > limit) if sifting else len(listing.queued)
        return Hits(
            threads,
            listing.position(),
            haul.missing,
            omitted={} if sifting else listing.omitted,
            unchecked=haul.unchecked,
            following=following,
            counted_all=not listing.has_more if sifting else listing.token is None,
            stopped_early=listing.has_more and len(haul.found) < wanted,
        )

    async def messages(
        self, search: Search, label_ids: Sequence[str] = (), most: int | None = None
    ) -> Matches:
        """Ids alone, at 5 units for 500, unless the query's text makes reading them necessary."""
        with counting_omitted() as omitted:
            matches = await self._messages(search, label_ids, most)
        return matches if self._sifts(search) else replace(matches, omitted=+omitted)

    def _sifts(self, search: Search) -> bool:
        """Whether some hits may be hidden, so that any count of them would be an oracle."""
        return self.probes(search) or self._fence.hides_mail

    async def _messages(
        self, search: Search, label_ids: Sequence[str], most: int | None
    ) -> Matches:
        if code_mail := self.code_mail(search):
            await code_mail.list_suspects(_RECENT)
        step = _BATCH if code_mail else PAGE
        refs: dict[str, Ref] = {}
        read = 0
        async for page in self._fence.pages(_query(search, label_ids)):
            for start in range(0, len(page), step):
                batch = {ref.id: ref for ref in page[start : start + step]}
                if code_mail:
                    read += len(code_mail.unread_suspects(list(batch)))
                    if read > MAX_READ:
                        raise _too_much_to_read()
                    for message_id in await code_mail.messages_holding_one(list(batch)):
                        del batch[message_id]
                refs.update(batch)
                if most is not None and len(refs) > most:
                    return Matches(list(refs.values())[:most], complete=False)
        return Matches(list(refs.values()), complete=True)

    def code_mail(self, search: Search) -> CodeMail | None:
        """None if the search cannot test a guess at a code."""
        if not self.probes(search):
            return None
        return CodeMail(self._fence, self._redactor, self._files, self._mailbox.features, search)

    async def _listing(self, search: Search, position: Position) -> _Listing:
        narrowed = search.narrowed(*(f"-from:{sender}" for sender in self._fence.withheld))
        query = _query(narrowed, await self._fence.label_ids())
        listing = _Listing(self._mailbox, query, position)
        if position == Position():
            own = await self._fence.own_matches(_query(search))
            listing.add([ThreadRef(ref.thread_id) for ref in own])
        return listing

    async def _examine(
        self,
        search: Search,
        refs: Sequence[ThreadRef],
        code_mail: CodeMail | None,
        haul: _PageBuilder,
    ) -> None:
        rules = (search.text, self._redactor.masking, tuple(self._fence.withheld))
        verdicts = {ref.id: self._verdicts.get((*rules, ref)) for ref in refs}
        refs = [ref for ref in refs if verdicts[ref.id] is not False]
        fetching = self._fence.get_threads(refs, Detail.HEADERS)
        if code_mail and None in verdicts.values():
            fetched, _ = await asyncio.gather(fetching, code_mail.list_suspects())
        else:
            fetched = await fetching

        undecided = [each for each in fetched.found.values() if verdicts[each.id] is None]
        hidden, unreadable = await self._to_hide(search, undecided, code_mail)
        for thread_id in hidden:
            haul.passed_over += not self._passed_over.get(thread_id)
            self._passed_over.put(thread_id, True)
        haul.hidden += len(hidden)
        haul.unchecked += len(unreadable)
        for ref in refs:
            if ref.id in fetched.found and ref.id not in unreadable:
                if ref.version:
                    self._verdicts.put((*rules, ref), ref.id not in hidden)
                if ref.id not in hidden:
                    haul.found.append((ref, fetched.found[ref.id]))
        for thread_id, error in fetched.missing.items():
            if isinstance(error, NotFound):
                continue
            if code_mail and code_mail.suspects_thread(thread_id):
                haul.unchecked += 1
            else:
                haul.missing.append(thread_id)

    async def _to_hide(
        self, search: Search, threads: Sequence[FencedThread], code_mail: CodeMail | None
    ) -> tuple[set[str], set[str]]:
        """The ids of the threads to hide, and of those that could not be read to tell."""
        unmatched = self._matched_only_outside(search, threads)
        if not code_mail:
            return await unmatched, set()
        outside, (holding, unreadable) = await asyncio.gather(
            unmatched, code_mail.threads_holding_one(threads)
        )
        return outside | holding, unreadable - outside

    async def _matched_only_outside(
        self, search: Search, threads: Sequence[FencedThread]
    ) -> set[str]:
        mixed = [thread for thread in threads if thread.partly_hidden]
        if not (search.text and mixed):
            return set()
        times = [int(each.received.timestamp()) for thread in mixed for each in thread.messages]
        window = search.narrowed(after_term(min(times) - 1), f"before:{max(times) + 2}")
        hits = {ref.id async for page in self._fence.pages(_query(window)) for ref in page}
        hits |= {ref.id for ref in await self._fence.own_matches(_query(search))}
        return {each.id for each in mixed if not any(one.id in hits for one in each.messages)}


def _query(search: Search, label_ids: Sequence[str] = ()) -> Query:
    return Query(search.text, tuple(label_ids), search.spam_and_trash)


def _too_much_to_read() -> LimitReached:
    return LimitReached(
        f"This text matches more than {MAX_READ} messages that must first be checked for codes.",
        "Select by sender, label or date instead. Or ask again: the check goes on from here.",
    )
