"""Lists of threads, messages and drafts, from a search that takes only text and names threads."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field

from mailward.errors import Invalid, MailwardError, NotAllowed, NotFound, RateLimited, not_found
from mailward.mail.types import DRAFT, SPAM, TRASH, Message
from mailward.providers.hosted.calls import Caller, each
from mailward.providers.hosted.fetcher import Fetcher
from mailward.providers.hosted.labels import list_labels
from mailward.providers.hosted.matching import Candidate, Matcher, loose
from mailward.providers.hosted.messages import (
    draft_as_message,
    members_of,
    message_from,
    withheld_from,
)
from mailward.providers.hosted.tools import GET_THREAD, LIST_DRAFTS, SEARCH_THREADS, Json, Tool
from mailward.providers.protocol import Detail, DraftRef, Page, Query, Ref, ThreadRef

MATCH_UNKNOWN = "MATCH_UNKNOWN"
"""In `Page.omitted`: messages of a matching thread that may or may not match themselves."""

_LARGEST_PAGE = 50
_MAX_EMPTY_PAGES = 3
_SYSTEM_TERMS = {
    **{label: f"in:{label.lower()}" for label in ("INBOX", "SENT", "TRASH", "SPAM")},
    **{label: f"is:{label.lower()}" for label in ("UNREAD", "STARRED", "IMPORTANT")},
    **{
        f"CATEGORY_{tab}": f"category:{tab.lower()}"
        for tab in ("SOCIAL", "PROMOTIONS", "UPDATES", "FORUMS")
    },
    "CATEGORY_PERSONAL": "category:primary",
    DRAFT: "in:drafts",
}


@dataclass(frozen=True)
class _Search:
    text: str
    labels: frozenset[str]
    trash: bool
    matcher: Matcher

    @property
    def places(self) -> frozenset[str]:
        """The labels that every match must carry, as far as that is known."""
        return self.labels | self.matcher.confined_to

    def admits(self, message: Message) -> bool:
        return self.labels <= message.labels and (self.trash or TRASH not in message.labels)


class Searcher:
    def __init__(self, caller: Caller, fetcher: Fetcher) -> None:
        self._caller = caller
        self._fetcher = fetcher

    async def threads(self, query: Query, limit: int, token: str) -> Page[ThreadRef]:
        search = await self._prepare(query)
        if DRAFT in search.places:
            return await self._threads_of_drafts(search, limit, token)
        rows, next_token, omitted = await self._rows(search, limit, token)
        refs = []
        for row in rows:
            if withheld_from(row) or not row.get("messages"):
                refs.append(ThreadRef(row["id"]))
                continue
            thread = self._fetcher.remember_thread(row)
            # Google reads a label's name loosely, so it may have matched another label.
            if any(search.admits(message) for message in thread.messages):
                refs.append(ThreadRef(thread.id, thread.version))
        return Page(refs, next_token, omitted)

    async def messages(self, query: Query, limit: int, token: str) -> Page[Ref]:
        """Return the messages known to match. Those that only might are counted as omitted."""
        progress = Progress.read(token)
        omitted: Counter[str] = Counter()
        if DRAFT in query.label_ids:
            return Page([])  # no search finds a draft, so none is paid for
        if progress.needs_a_page:
            search = await self._prepare(query, matching=True)
            try:
                rows, next_token, omitted = await self._rows(search, limit, progress.page_token)
                sorted_out = await each(rows, lambda row: self._matches_in(row, search))
            except RateLimited as error:
                raise _too_long(error) if token else error from None
            omitted += Counter({MATCH_UNKNOWN: sum(undecided for _, undecided in sorted_out)})
            progress.add([found for found, _ in sorted_out], next_token)
        return Page(progress.take(limit), progress.token, omitted)

    async def drafts(self, query: Query, limit: int, token: str) -> Page[DraftRef]:
        search = await self._prepare(Query(query.text, tuple(set(query.label_ids) - {DRAFT})))
        drafts, next_token, omitted = await self._drafts(search, limit, token, {})
        return Page([self._fetcher.remember_draft(draft) for draft in drafts], next_token, omitted)

    async def _threads_of_drafts(self, search: _Search, limit: int, token: str) -> Page[ThreadRef]:
        """Return a thread for each matching draft. Google's own threads never hold drafts."""
        view = {"view": "DRAFT_VIEW_FULL"}
        drafts, next_token, omitted = await self._drafts(search, limit, token, view)
        rows: dict[str, list[Json]] = {}
        for draft in drafts:
            ref = self._fetcher.remember_draft(draft)
            if ref.message_id and ref.thread_id:
                rows.setdefault(ref.thread_id, []).append(draft_as_message(draft))
        threads = (self._fetcher.remember_thread({"id": k, "messages": v}) for k, v in rows.items())
        return Page([ThreadRef(it.id, it.version) for it in threads], next_token, omitted)

    async def _drafts(
        self, search: _Search, limit: int, token: str, view: Json
    ) -> tuple[Sequence[Json], str, Counter[str]]:
        arguments = {"query": search.text, "pageSize": min(limit, _LARGEST_PAGE), **view}
        drafts, next_token, omitted = await self._page(LIST_DRAFTS, "drafts", arguments, token)
        kept = [it for it in drafts if search.labels <= {DRAFT, *it.get("labelIds", ())}]
        return kept, next_token, omitted

    async def _prepare(self, query: Query, matching: bool = False) -> _Search:
        matcher = Matcher(query.text, self._caller.address)
        if SPAM in matcher.confined_to:
            raise NotAllowed(
                "Google's hosted server does not give out spam.", "The owner can look in Gmail."
            )
        terms = dict(_SYSTEM_TERMS)
        if not terms.keys() >= set(query.label_ids) or (matching and matcher.names_labels):
            labels = await list_labels(self._caller)
            matcher.label_ids = {loose(label.name): label.id for label in labels}
            wanted = (label for label in labels if label.id in query.label_ids)
            terms = {label.id: _label_term(label.name) for label in wanted} | terms
        if not terms.keys() >= set(query.label_ids):
            raise not_found("label")
        text = query.text.strip()
        if query.label_ids:
            # The matcher has refused unpaired brackets, so the text cannot leave these.
            bracketed = [f"({text})"] if text else []
            text = " ".join([*(terms[label] for label in query.label_ids), *bracketed])
        trash = query.spam_and_trash or TRASH in query.label_ids or matcher.reaches_trash
        return _Search(text, frozenset(query.label_ids), trash, matcher)

    async def _rows(
        self, search: _Search, limit: int, token: str
    ) -> tuple[Sequence[Json], str, Counter[str]]:
        size = min(limit, _LARGEST_PAGE)
        arguments = {"query": search.text, "pageSize": size, "includeTrash": search.trash}
        return await self._page(SEARCH_THREADS, "threads", arguments, token)

    async def _page(
        self, tool: Tool, key: str, arguments: Json, token: str
    ) -> tuple[Sequence[Json], str, Counter[str]]:
        omitted: Counter[str] = Counter()
        for _ in range(_MAX_EMPTY_PAGES):
            given = {name: it for name, it in (arguments | {"pageToken": token}).items() if it}
            page = await self._caller.call(tool, given)
            for entry in page.get("omittedContent", {}).get("omittedReasonCounts", ()):
                omitted[entry.get("reason", "UNSPECIFIED")] += int(entry.get("omittedCount", 0))
            token = page.get("nextPageToken", "")
            if page.get(key) or not token:
                break
        return page.get(key, ()), token, +omitted

    async def _matches_in(self, row: Json, search: _Search) -> tuple[list[Message], int]:
        """Return the thread's matching messages, and how many more might match."""
        if row.get("messages") and not withheld_from(row):
            self._fetcher.remember_thread(row)
        matches, undecided = _sort_out(row, search, with_content=False)
        if not undecided:
            return matches, 0
        arguments = {"threadId": row["id"], "messageFormat": "PLAIN_TEXT"}
        thread = await self._caller.attempt(GET_THREAD, arguments)
        if isinstance(thread, NotFound | NotAllowed):
            return matches, undecided
        if isinstance(thread, MailwardError):
            raise thread
        return _sort_out(row | thread, search, with_content=True)


def _sort_out(thread: Json, search: _Search, with_content: bool) -> tuple[list[Message], int]:
    members = members_of(thread)
    everyone = (
        Candidate(message_from(data, Detail.HEADERS), data if with_content else None)
        for data in members
    )
    candidates = [it for it in everyone if search.admits(it.message)]
    unseen = withheld_from(thread) if members else max(1, withheld_from(thread))
    # Google found a match in this thread, so a message that alone can be that match, is.
    if len(members) == 1 and not unseen:
        return [it.message for it in candidates], 0
    verdicts = [(it.message, search.matcher.test(it)) for it in candidates]
    possible = [message for message, verdict in verdicts if verdict is not False]
    if len(possible) == 1 and not unseen:
        return possible, 0
    certain = [message for message, verdict in verdicts if verdict]
    # Where our reading of the query finds nothing, Google's differs, and any of them may match.
    return certain, len(possible or ([] if unseen else candidates)) - len(certain) + unseen


def _label_term(name: str) -> str:
    if '"' in name or "\\" in name:
        raise Invalid(
            "Google's server cannot search by a label with a quote or backslash in its name.",
            "The owner can rename the label.",
        )
    return f'label:"{name}"'


def _too_long(error: RateLimited) -> RateLimited:
    """Return the error for a list that quota cut short. It restarts, so waiting may not help."""
    hint = "A minute covers lists of 1,000 threads at most: narrow the query, as by date."
    error.hint += f" {hint}"
    return error


@dataclass
class Progress:
    """How far a list has got. It travels as the page token."""

    page_token: str = ""  # Google's
    reached: float = math.inf  # no page to come has a newer match
    held: list[tuple[float, str, str]] = field(default_factory=list)  # time, id and thread id

    @classmethod
    def read(cls, token: str) -> "Progress":
        if not token:
            return cls()
        try:
            page_token, reached, held = json.loads(token)
            return cls(str(page_token), float(reached), [(float(a), b, c) for a, b, c in held])
        except (ValueError, TypeError):
            raise Invalid(
                "This cursor is not from this search.", "Search again without it."
            ) from None

    @property
    def token(self) -> str:
        return json.dumps(astuple(self)) if self.held or self.page_token else ""

    @property
    def needs_a_page(self) -> bool:
        return not self.held or self.held[0][0] < self.reached

    def add(self, matches_by_thread: Sequence[Sequence[Message]], next_token: str) -> None:
        for matches in filter(None, matches_by_thread):
            found = [(it.received.timestamp(), it.id, it.thread_id) for it in matches]
            self.held += found
            self.reached = max(found)[0]
        self.held.sort(reverse=True)
        self.page_token = next_token
        if not next_token:
            self.reached = -math.inf

    def take(self, limit: int) -> list[Ref]:
        ready = [Ref(*ids) for moment, *ids in self.held[:limit] if moment >= self.reached]
        del self.held[: len(ready)]
        return ready
