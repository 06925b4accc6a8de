"""What every adapter offers: a Mailbox, and apart from it a Sender.

Adapters raise only `MailwardError`. An id that is unknown or malformed gives `not_found(kind)`.
A write that may have taken effect without an answer gives `AnswerLost`; any other error from a
write means that it did not happen. A method whose `Feature` is not declared raises `NotAllowed`.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import Generic, Protocol, TypeVar, runtime_checkable

from mailward.errors import MailwardError
from mailward.mail.types import Alias, Filter, Label, Message, Thread

T = TypeVar("T")

SEND_MARK = "X-Mailward-Id"
"""Gmail replaces Message-ID, so a sent message is recognised by this header instead."""


class Feature(Enum):
    """What an adapter can do beyond searching and reading."""

    ATTACHMENTS = auto()  # get_part, get_raw
    ALIASES = auto()  # mail can leave from an address that we choose
    HISTORY = auto()  # marker, changes_since
    CREATE_DRAFT = auto()
    REPLACE_DRAFT = auto()
    DELETE_DRAFT = auto()
    RELABEL = auto()  # relabel, but for TRASH and SPAM; also save_label of a new, plain label
    TRASH = auto()  # relabel with TRASH and SPAM
    EDIT_LABEL = auto()  # save_label with a colour, or of an existing label
    FILTERS = auto()  # filters, create_filter
    DELETE_FILTER = auto()
    DELETE_FOREVER = auto()  # delete_messages, delete_label
    SEND = auto()  # a Sender comes with it
    ASKS = auto()  # the provider puts questions of its own to the owner


@dataclass(frozen=True, slots=True)
class Traits:
    """Facts about a provider that callers plan by. The defaults are those of Gmail's REST API."""

    lists_are_cheap: bool = True  # False: one list costs as much as ten reads
    flat_list_cost: bool = True  # a page of 500 ids costs what a page of one does
    thread_versions: bool = True  # `list_threads` cheaply gives versions that spare a fetch
    categories: bool = True  # a message's labels include its category, as its search does
    substring_search: bool = False  # a search term also matches part of a word
    reads_spam: bool = True
    rewrites_drafts: bool = False  # takes fields, not MIME: sets From and quotes a reply itself
    drafts_are_messages: bool = True  # `get_messages` gives a draft in full
    write_batch: int = 1000  # messages to relabel in one step
    web_link: bool = True  # Gmail's website opens its ids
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
    version: str = ""  # when given, an adapter may answer from a cached copy of that version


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
    """Newest first. A page may be short, even empty, and still have a `next_token`."""

    items: Sequence[T]
    next_token: str = ""
    omitted: Mapping[str, int] = field(default_factory=dict)  # withheld by the provider, by reason


@dataclass(frozen=True, slots=True)
class Fetched(Generic[T]):
    """Every id asked for is in one of the two; `found` keeps the order of the request."""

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
class History:
    events: Sequence[Event]  # oldest first
    marker: str


@dataclass(frozen=True, slots=True)
class Question:
    """Something that the provider will do only after a person has chosen."""

    key: str  # the same for the same call with the same arguments
    reading: bool  # asks to read, not to change or send
    title: str
    preview: str  # may hold mail text: for the owner's eyes, never the model's
    choices: tuple[tuple[str, str], ...]  # value, and its wording


ALLOW_ONCE, DENY_ONCE = "ALLOW_ONCE", "DENY_ONCE"
Ask = Callable[[Question], Awaitable[str]]
"""Gives the value that a person chose, or raises. Adapters let what it raises pass unchanged."""


class Mailbox(Protocol):
    @property
    def address(self) -> str: ...

    @property
    def features(self) -> frozenset[Feature]: ...

    @property
    def traits(self) -> Traits: ...

    async def labels(self) -> Sequence[Label]: ...

    async def aliases(self) -> Sequence[Alias]:
        """At least the account's own address."""

    async def list_messages(self, query: Query, limit: int, token: str = "") -> Page[Ref]:
        """At most `limit` ids; `limit` is at most 500."""

    async def list_threads(self, query: Query, limit: int, token: str = "") -> Page[ThreadRef]:
        """Threads in which a message matches."""

    async def get_messages(self, ids: Sequence[str], detail: Detail) -> Fetched[Message]: ...

    async def get_threads(self, refs: Sequence[ThreadRef], detail: Detail) -> Fetched[Thread]: ...

    async def get_part(self, message_id: str, part_id: str) -> bytes: ...

    async def get_raw(self, message_id: str) -> bytes: ...

    async def list_drafts(self, query: Query, limit: int, token: str = "") -> Page[DraftRef]: ...

    async def get_draft(self, draft_id: str) -> Draft:
        """A draft that has been sent is not found."""

    async def create_draft(self, raw: bytes, thread_id: str) -> DraftRef: ...

    async def replace_draft(self, draft_id: str, raw: bytes, thread_id: str) -> DraftRef: ...

    async def delete_draft(self, draft_id: str) -> None: ...

    async def marker(self) -> str:
        """The present point in the mailbox's history."""

    async def changes_since(self, marker: str, apart: bool = False) -> History | None:
        """None when the provider no longer remembers that far back.

        `apart`: many gains and many losses are expected, so ask for the two side by side.
        """

    async def relabel(self, ids: Sequence[str], add: Sequence[str], remove: Sequence[str]) -> None:
        """At most 1,000 ids; unknown ones are passed over. Safe to repeat."""

    async def save_label(self, label: Label) -> Label:
        """Creates it when its id is empty. A name that is taken gives `Conflict`."""

    async def delete_label(self, label_id: str) -> None: ...

    async def delete_messages(self, ids: Sequence[str]) -> None:
        """For good. At most 1,000 ids."""

    async def filters(self) -> Sequence[Filter]: ...

    async def create_filter(self, rule: Filter) -> Filter: ...

    async def delete_filter(self, filter_id: str) -> None: ...

    def quota(self, relabelling: int = 0) -> Mapping[str, int]:
        """The provider's own allowance that is left, and what relabelling that many would cost.

        Empty where waiting a minute always restores it.
        """

    async def close(self) -> None: ...


@runtime_checkable
class UidLookup(Protocol):
    """A mailbox in which the messages of the fence's folder also have numbers: IMAP's UIDs."""

    async def uids_of(self, ids: Sequence[str]) -> dict[str, int]: ...

    async def ids_of(self, uids: Sequence[int]) -> dict[int, str]: ...


@dataclass(frozen=True, slots=True)
class SentMatch:
    ref: Ref
    certain: bool  # False: it only resembles what was submitted


class Sender(Protocol):
    """The only way out. The outbox alone holds one."""

    def check(self, raw: bytes) -> None:
        """Refuse now, before the owner is asked, what `send` could not carry."""

    async def preflight(self) -> None:
        """Do now whatever could fail or wait: refresh the token, make room in the quota."""

    async def send(self, raw: bytes, thread_id: str) -> Ref:
        """Submit once, with no retry of any kind."""

    async def find_sent(self, raw: bytes, submitted: datetime) -> SentMatch | None:
        """Look in Sent, Trash included, for a submission whose answer was lost."""
