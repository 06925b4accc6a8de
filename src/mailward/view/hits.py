"""The ids that one search matches, in order and each once, as far as a call needs them."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mailward.errors import LimitReached, MailwardError, Unavailable
from mailward.mail.query import EVERYTHING, NOTHING, Node, Term, conjuncts, parse, render
from mailward.providers.protocol import Detail, Query, Ref
from mailward.view.fence import MailView
from mailward.view.fetching import PAGE
from mailward.view.guessing import Checked, GuessGuard
from mailward.view.queries import Search, after_term
from mailward.view.withholding import MAX_HEADERS_READ

_IN_DRAFTS = {Term(op, name) for op in ("in", "is", "label") for name in ("draft", "drafts")}


@dataclass(frozen=True)
class Position:
    """How far a search has got. It knows of hidden mail, so it never leaves the server."""

    started: bool = False
    token: str | None = ""  # None once the provider's list is exhausted
    queued: tuple[str, ...] = ()  # matches that have not been shown
    seen: frozenset[str] = frozenset()  # all that were ever queued
    unread: tuple[Ref, ...] = ()  # to be read before they can match
    uncleared: tuple[Ref, ...] = ()  # matches that may yet prove to be withheld
    judged_here: frozenset[str] = frozenset()  # the provider's list does not decide these
    failed: frozenset[str] = frozenset()  # could not be fetched once already
    older: str = ""  # a term that keeps mail that comes later out of the provider's list


class HitList:
    """Serves one call. `queued` holds ids of threads if `threads`, and else of messages.

    `drafts`: list the drafts. `own`: under a fence, also the drafts and sends made under it.
    `clear`: read the headers of each match, if senders are withheld, before it is queued.
    """

    def __init__(
        self,
        view: MailView,
        guard: GuessGuard,
        search: Search,
        position: Position,
        label_ids: Sequence[str] = (),
        threads: bool = False,
        drafts: bool = False,
        own: bool = False,
        clear: bool = True,
    ) -> None:
        self._view = view
        self._guard = guard
        self._search = search
        self._label_ids = tuple(label_ids)
        self._threads = threads
        self._own = own
        self._tree = parse(search.text)
        in_drafts = threads and not _IN_DRAFTS.isdisjoint(conjuncts(self._tree))
        self._drafts = drafts or (in_drafts and not view.traits.drafts_are_messages)
        self._clear = clear and bool(view.withheld) and not self._drafts
        self._uncleared = list(position.uncleared)
        self._guarded = guard.applies_to(search)
        self._reads_left = guard.max_read
        self._unversioned: set[str] = set()
        self._started, self._token = position.started, position.token
        self._seen, self._judged_here = set(position.seen), position.judged_here
        self.queued, self.unread = list(position.queued), list(position.unread)
        self.failed = set(position.failed)
        self._older = position.older
        self.thread_of: dict[str, str] = {}  # of the messages that this call queued
        self.versions: dict[str, str] = {}  # never kept: one could vouch for labels that changed
        self.omitted: Counter[str] = Counter()  # by the provider, by reason
        self.trouble: MailwardError | None = None  # why mail that had to be read was not

    @property
    def hides_some(self) -> bool:
        """Whether the length of the provider's list may depend on what the model cannot see."""
        any_age = self._guarded and self._guard.any_age
        return self._view.hides_mail or any_age or bool(self._judged_here)

    @property
    def recent_unread(self) -> bool:
        """Whether mail of the last hour is still to be searched, which no query's words decide."""
        return bool(self.unread) and not self._guard.any_age

    @property
    def listed_all(self) -> bool:
        return self._token is None and not (self.unread or self._uncleared)

    def position(self) -> Position | None:
        """Return where to go on from, or None if nothing is left."""
        if self.listed_all and not self.queued:
            return None
        return Position(
            self._started,
            self._token,
            tuple(self.queued),
            frozenset(self._seen),
            tuple(self.unread),
            tuple(self._uncleared),
            self._judged_here,
            frozenset(self.failed),
            self._older,
        )

    async def fill(self, count: float) -> None:
        """Queue at least `count` matches, unless the list or this call's reads run out."""
        if not self._started:
            await self._start()
        count += self.hides_some  # then a next page is promised only on seeing a match in it
        while len(self.queued) < count:
            if self._uncleared:
                await self._clear_next(int(count) - len(self.queued))
            elif self.unread and self._reads_left and not self.trouble:
                await self._judge_unread()
            elif self._token is None or (self.unread and self._guard.any_age):
                return
            else:
                await self._next_page(PAGE if self._view.traits.flat_list_cost else count)

    async def _start(self) -> None:
        search, guard = self._search, self._guard
        if self._guarded:
            guard.charge(search)
        if self._guarded and not guard.any_age:
            recent = await self._all(guard.to_read(search))
            checked = await self._read(recent)
            if not all((one := checked.get(ref.id)) and not one.masked for ref in recent):
                self.unread, self._judged_here = recent, frozenset(ref.id for ref in recent)
                self._older = guard.older_term()
                await self._judge_unread()
        if self._own:
            self._take(await self._view.own_matches(self._query(self._listed)))
        self._started = True

    @property
    def _listed(self) -> Search:
        """The search whose list is paged through."""
        any_age = self._guarded and self._guard.any_age
        return self._guard.to_read(self._search) if any_age else self._search.narrowed(self._older)

    async def _next_page(self, size: float) -> None:
        view, query, token = self._view, self._query(self._listed), self._token or ""
        limit = int(min(size, PAGE))
        if self._threads and not self.hides_some:
            threads = await view.list_threads(query, limit, token)
            self.versions |= {ref.id: ref.version for ref in threads.items}
            self._queue(Ref(ref.id, ref.id) for ref in threads.items)
            self._token, omitted = threads.next_token or None, threads.omitted
        elif self._drafts:
            self._take(await self._all(self._listed))
            self._token, omitted = None, {}
        else:
            listing = view.list_messages(query, limit, token)
            page, _ = await asyncio.gather(listing, self._learn_versions(query))
            self._take(page.items)
            self._token, omitted = page.next_token or None, page.omitted
        if not (self._guarded or view.hides_mail):  # or the count would tell what that mail says
            self.omitted.update(omitted)

    async def _learn_versions(self, query: Query) -> None:
        """List the threads too where that spares fetching those that are cached."""
        if self._threads and self._view.traits.thread_versions and not self._token:
            refs = (await self._view.list_threads(query, PAGE)).items
            self.versions = {ref.id: ref.version for ref in refs if ref.id not in self._unversioned}

    def _take(self, listed: Iterable[Ref]) -> None:
        if self._guarded and self._guard.any_age:
            self.unread += listed
        else:
            self._queue(ref for ref in listed if ref.id not in self._judged_here)

    def _queue(self, refs: Iterable[Ref], cleared: bool = False) -> None:
        for ref in refs:
            if self._clear and not cleared:
                self._uncleared.append(ref)
            elif (key := self._key(ref)) not in self._seen:
                self._seen.add(key)
                self.queued.append(key)
                self.thread_of[key] = ref.thread_id

    def _key(self, ref: Ref) -> str:
        return ref.thread_id if self._threads else ref.id

    async def _clear_next(self, count: int) -> None:
        """Queue those of the next matches that are not withheld. One is enough for a thread."""
        firsts: dict[str, Ref] = {}
        for ref in self._uncleared:
            if len(firsts) < min(count, MAX_HEADERS_READ) and self._key(ref) not in self._seen:
                firsts.setdefault(self._key(ref), ref)
        read = {ref.id for ref in firsts.values()}
        shown = await self._view.withholding.without(read)
        self._queue((ref for ref in firsts.values() if ref.id in shown), cleared=True)
        self._uncleared = [
            ref
            for ref in self._uncleared
            if ref.id not in read and self._key(ref) not in self._seen
        ]

    async def _judge_unread(self) -> None:
        checked = await self._read(self.unread)
        by_query: dict[Node, dict[str, Checked]] = defaultdict(dict)
        for message_id, message in checked.items():
            if message:
                tree = self._guard.query_for(self._search, self._tree, message)
                by_query[tree][message_id] = message
        lists = await asyncio.gather(*(self._matching(*each) for each in by_query.items()))
        matching = set().union(*lists)
        for ref in self.unread:
            if (message := checked.get(ref.id)) and message.masked:
                self._unversioned.add(ref.thread_id)  # or a guess would decide what it costs
        self._queue(ref for ref in self.unread if ref.id in matching)
        self.unread = [ref for ref in self.unread if ref.id not in checked]

    async def _matching(self, tree: Node, messages: dict[str, Checked]) -> set[str]:
        """Return those of the messages that the provider says match `tree`."""
        if tree == NOTHING:
            return set()
        if tree == EVERYTHING or (self._guard.any_age and render(tree) == self._listed.text):
            return set(messages)
        times = [message.received for message in messages.values()]
        window = after_term(min(times) - 1), f"before:{max(times) + 2}"
        listed = await self._all(replace(self._search, text=render(tree)).narrowed(*window))
        return {ref.id for ref in listed} & messages.keys()

    async def _read(self, refs: Sequence[Ref]) -> dict[str, Checked | None]:
        """Read as many as this call may. None stands for one that is gone or is never given out."""
        known = ((ref.id, self._guard.checked(ref.id)) for ref in refs)
        checked: dict[str, Checked | None] = {id_: message for id_, message in known if message}
        ids = [ref.id for ref in refs if ref.id not in checked]
        ids = [] if self.trouble else ids[: self._reads_left]
        self._reads_left -= len(ids)
        if self._drafts:
            fetched = await self._view.get_draft_messages(ids)
        else:
            fetched = await self._view.get_messages(ids, Detail.FULL)
        checked |= {id_: self._guard.check(message) for id_, message in fetched.found.items()}
        for message_id, error in fetched.missing.items():
            if isinstance(error, LimitReached | Unavailable):
                self.trouble = error
            else:
                checked[message_id] = None
        return checked

    async def _all(self, search: Search) -> list[Ref]:
        query = self._query(search)
        if self._drafts:
            return [Ref(one.message_id, one.thread_id) for one in await self._view.drafts(query)]
        listed = [ref async for page in self._view.pages(query) for ref in page]
        return [*(await self._view.own_matches(query) if self._own else ()), *listed]

    def _query(self, search: Search) -> Query:
        return Query(search.text, self._label_ids, search.spam_and_trash)
