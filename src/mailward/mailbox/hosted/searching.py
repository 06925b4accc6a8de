"""Lists of threads, messages and drafts, from a search that takes only text and names threads."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mailward.errors import Invalid, MailwardError, NotAllowed, NotFound, not_found
from mailward.mail.types import DRAFT, TRASH, Message
from mailward.mailbox.hosted.calls import Caller, each
from mailward.mailbox.hosted.labels import list_labels
from mailward.mailbox.hosted.matching import Candidate, Matcher, loose
from mailward.mailbox.hosted.messages import members_of, message_from, withheld_from
from mailward.mailbox.hosted.reading import Reader
from mailward.mailbox.hosted.tools import GET_THREAD, LIST_DRAFTS, SEARCH_THREADS, Json, Tool
from mailward.mailbox.protocol import Detail, DraftRef, Page, Query, Ref, ThreadRef

MATCH_UNKNOWN = "MATCH_UNKNOWN"
"""In `Page.omitted`: messages of a matching thread that may or may not match themselves."""

_LARGEST_PAGE = 50
_MOST_EMPTY_PAGES = 3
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

    def admits(self, message: Message) -> bool:
        return self.labels <= message.labels and (self.trash or TRASH not in message.labels)


class Searcher:
    def __init__(self, caller: Caller, reader: Reader) -> None:
        self._caller = caller
        self._reader = reader

    async def threads(self, query: Query, limit: int, token: str) -> Page[ThreadRef]:
        search = await self._prepare(query)
        rows, next_token, omitted = await self._rows(search, limit, token)
        refs = []
        for row in rows:
            if withheld_from(row) or not row.get("messages"):
                refs.append(ThreadRef(row["id"]))
                continue
            thread = self._reader.remember_thread(row)
            # Google reads a label's name loosely, so it may have matched another label.
            if any(search.admits(message) for message in thread.messages):
                refs.append(ThreadRef(thread.id, thread.version))
        return Page(refs, next_token, omitted)

    async def messages(self, query: Query, limit: int, token: str) -> Page[Ref]:
        """Only messages that are known to match. Those that only might are counted as omitted."""
        size, page_token, last = _read_token(token) if token else (limit, "", None)
        search = await self._prepare(query, matching=True)
        rows, next_token, omitted = await self._rows(search, size, page_token)
        matches: list[Message] = []
        for found, undecided in await each(rows, lambda row: self._matches_in(row, search)):
            matches += found
            omitted += Counter({MATCH_UNKNOWN: undecided})
        matches.sort(key=_position, reverse=True)
        if last:
            matches, omitted = [it for it in matches if _position(it) < last], Counter()
        if len(matches) > limit:
            token = json.dumps([size, page_token, *_position(matches[limit - 1])])
        else:
            token = json.dumps([size, next_token]) if next_token else ""
        return Page([Ref(it.id, it.thread_id) for it in matches[:limit]], token, omitted)

    async def drafts(self, query: Query, limit: int, token: str) -> Page[DraftRef]:
        search = await self._prepare(Query(query.text, tuple(set(query.label_ids) - {DRAFT})))
        arguments = {"query": search.text, "pageSize": min(limit, _LARGEST_PAGE)}
        drafts, next_token, omitted = await self._page(LIST_DRAFTS, "drafts", arguments, token)
        kept = [draft for draft in drafts if search.labels.issubset(draft.get("labelIds", ()))]
        return Page([self._reader.remember_draft(draft) for draft in kept], next_token, omitted)

    async def _prepare(self, query: Query, matching: bool = False) -> _Search:
        matcher = Matcher(query.text, self._caller.address)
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
        for _ in range(_MOST_EMPTY_PAGES):
            given = {name: it for name, it in (arguments | {"pageToken": token}).items() if it}
            page = await self._caller.call(tool, given)
            for entry in page.get("omittedContent", {}).get("omittedReasonCounts", ()):
                omitted[entry.get("reason", "UNSPECIFIED")] += int(entry.get("omittedCount", 0))
            token = page.get("nextPageToken", "")
            if page.get(key) or not token:
                break
        return page.get(key, ()), token, +omitted

    async def _matches_in(self, row: Json, search: _Search) -> tuple[list[Message], int]:
        """The thread's matching messages, and how many more might match."""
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


def _position(message: Message) -> tuple[float, str]:
    return message.received.timestamp(), message.id


def _read_token(token: str) -> tuple[int, str, tuple[float, str] | None]:
    """Google's page size and token, and the last message that was given from that page."""
    try:
        fields = json.loads(token)
    except ValueError:
        fields = None
    match fields:
        case [int(size), str(page_token)]:
            return size, page_token, None
        case [int(size), str(page_token), float(moment), str(message_id)]:
            return size, page_token, (moment, message_id)
    raise Invalid("This cursor is not from this search.", "Search again without it.")
