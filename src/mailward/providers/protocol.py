"""What providers give to read, and the facts that they state about themselves.

Every provider is a `Reader`, and has those other protocols, here and in `writes`, that its
`features` name. Providers raise only `MailwardError`; an unknown or malformed id is `not_found`.
"""

from bisect import bisect_right
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Generic, Protocol, TypeVar, cast, runtime_checkable

from mailward.errors import MailwardError, NotAllowed
from mailward.features import Feature
from mailward.mail.types import Alias, Filter, Label, Message, Thread

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Traits:
    """Facts about a provider that callers plan by. The defaults are those of Gmail's REST API."""

    has_quota: bool = True
    lists_are_cheap: bool = True  # False: one list costs as much as ten reads
    flat_list_cost: bool = True  # a page of 500 ids costs what a page of one does
    thread_versions: bool = True  # `list_threads` cheaply gives versions that spare a fetch
    categories: bool = True  # a message's labels include its category, as its search does
    substring_search: bool = False  # a search term also matches part of a word
    reads_spam: bool = True
    rewrites_drafts: bool = False  # takes fields, not MIME: sets From, and adds the signature
    drafts_are_messages: bool = True  # `get_messages` gives a draft in full
    write_batch: int = 1000  # messages to relabel in one step
    web_link: bool = True  # Gmail's website opens its ids
    google_verdicts: bool = True  # Google receives its mail, and tops it with its own checks
    asks_owner: bool = False  # puts questions of its own to the owner


class Detail(Enum):
    LABELS = auto()  # ids, labels and date
    HEADERS = auto()  # also every header, and the snippet
    FULL = auto()  # also the part tree, with the data of each part that `mail.parts.is_body` picks


@dataclass(frozen=True, slots=True)
class Query:
    """A message matches when it carries every label and matches `text`, in Gmail's syntax."""

    text: str = ""
    label_ids: tuple[str, ...] = ()
    spam_and_trash: bool = False


@dataclass(frozen=True, slots=True)
class Ref:
    id: str
    thread_id: str


@dataclass(frozen=True, slots=True)
class ThreadRef:
    id: str
    version: str = ""  # when given, a provider may answer from a cached copy of that version


@dataclass(frozen=True, slots=True)
class DraftRef:
    id: str
    message_id: str  # changes with every edit of the draft
    thread_id: str


@dataclass(frozen=True, slots=True)
class Draft:
    ref: DraftRef
    message: Message  # with its headers
    raw: bytes


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    """One page of a list, newest first. Even an empty one may have a `next_token`."""

    items: Sequence[T]
    next_token: str = ""
    omitted: Mapping[str, int] = field(default_factory=dict)  # withheld by the provider, by reason


@dataclass(frozen=True, slots=True)
class Fetched(Generic[T]):
    """A batch's results, in the order asked for, and the error for each id that is missing."""

    found: Mapping[str, T]
    missing: Mapping[str, MailwardError] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Event:
    """One thing that happened to one message."""

    ref: Ref
    arrived: bool = False
    deleted: bool = False
    added: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Changes:
    events: Sequence[Event]  # oldest first
    sync_token: str
    records: Sequence[int] = ()  # each event's place in the history, as a sync token gives one
    last_record: int = 0  # also of those that are no event

    def since(self, sync_token: str) -> Sequence[Event]:
        """Return the events after a token that is no older than the one that was asked for."""
        return self.events[bisect_right(self.records, int(sync_token)) :]

    def reaches(self, sync_token: str) -> bool:
        """Return whether all up to that token is certainly here. History can lag."""
        return self.last_record >= int(sync_token)


@dataclass(frozen=True, slots=True)
class Question:
    """Something that the provider will do only after a person has chosen."""

    key: str  # the same for the same call with the same arguments
    reading: bool  # asks to read, not to change or send
    title: str
    preview: str  # may hold mail text: for the owner's eyes, never the model's
    choices: tuple[tuple[str, str], ...]  # value, and its wording
    tool: str = ""  # what an "always" would cover

    @property
    def offers_always(self) -> bool:
        return self.reading and ALLOW_ALWAYS in dict(self.choices)


ALLOW_ONCE, ALLOW_ALWAYS, DENY_ONCE = "ALLOW_ONCE", "ALLOW_TOOL_ALWAYS", "DENY_ONCE"
Ask = Callable[[Question], Awaitable[str]]
"""Returns the value that a person chose, or raises. Providers let what it raises pass unchanged."""


class Reader(Protocol):
    @property
    def address(self) -> str: ...

    @property
    def features(self) -> frozenset[Feature]: ...

    @property
    def traits(self) -> Traits: ...

    async def labels(self) -> Sequence[Label]: ...

    async def aliases(self) -> Sequence[Alias]:
        """Return the addresses that mail can leave from, the account's own among them."""

    async def list_messages(self, query: Query, limit: int, token: str = "") -> Page[Ref]:
        """List at most `limit` matching messages; `limit` is at most 500."""

    async def list_threads(self, query: Query, limit: int, token: str = "") -> Page[ThreadRef]:
        """List the threads in which a message matches."""

    async def list_drafts(self, query: Query, limit: int, token: str = "") -> Page[DraftRef]: ...

    async def get_messages(self, ids: Sequence[str], detail: Detail) -> Fetched[Message]: ...

    async def get_threads(self, refs: Sequence[ThreadRef], detail: Detail) -> Fetched[Thread]: ...

    async def get_draft(self, draft_id: str) -> Draft:
        """Return a draft. One that has been sent is not found."""

    def quota(self, relabelling: int = 0) -> Mapping[str, int]:
        """Return what is left of a daily quota, if any, and the cost of relabelling that many."""

    async def close(self) -> None: ...


@runtime_checkable
class FileReader(Protocol):
    async def get_part(self, message_id: str, part_id: str) -> bytes: ...

    async def get_raw(self, message_id: str) -> bytes: ...


@runtime_checkable
class History(Protocol):
    async def sync_token(self) -> str:
        """Return the present point in the mailbox's history."""

    async def changes_since(self, sync_token: str) -> Changes | None:
        """Return what has happened since; None if the provider no longer remembers that point."""


@runtime_checkable
class FilterReader(Protocol):
    async def filters(self) -> Sequence[Filter]: ...


@runtime_checkable
class DraftLookup(Protocol):
    """A mailbox whose list of drafts can lack those that Mailward saved under a fence."""

    async def own_drafts(self, ids: Sequence[str]) -> list[DraftRef]:
        """Those of these drafts, all saved by Mailward, that are still there."""


@runtime_checkable
class UidLookup(Protocol):
    """A mailbox in which the messages of the fence's folder also have numbers: IMAP's UIDs."""

    async def uids_of(self, ids: Sequence[str]) -> dict[str, int]: ...

    async def ids_of(self, uids: Sequence[int]) -> dict[int, str]: ...

    async def drafts_folder(self) -> str: ...


@runtime_checkable
class GapReporter(Protocol):
    """A mailbox whose lists and threads go on without a message that its server will not give."""

    def has_gaps(self) -> bool:
        """Return whether that has lately happened."""


@runtime_checkable
class ListMemory(Protocol):
    """A mailbox whose lists of messages come with their whole threads."""

    def just_listed(self, thread_ids: Iterable[str]) -> list[ThreadRef]:
        """Return these, with a version for each that a list of the last minute held."""


def supported(provider: Reader, protocol: Callable[..., T]) -> T:
    """Return the provider as that protocol, or refuse if it does not have it."""
    if not isinstance(provider, cast(type, protocol)):
        raise NotAllowed(
            "This is not possible with the way this account is connected.",
            "Nothing was changed. The owner can do it in their mail program.",
        )
    return cast(T, provider)
