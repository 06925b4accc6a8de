"""The mailbox during one operation: which folders may be opened, and what their messages are.

`GmailView` and `StandardView` fill in how each kind of server names, threads and searches mail.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from mailward.errors import NotAllowed, not_found
from mailward.lru import Lru
from mailward.mail.types import DRAFT, SPAM, STARRED, TRASH, UNREAD
from mailward.providers.imap.errors import Refused
from mailward.providers.imap.folders import ALL_MAIL, Folder, Folders
from mailward.providers.imap.keys import Keys
from mailward.providers.imap.records import Record, flags_of
from mailward.providers.protocol import DraftRef, Query

if TYPE_CHECKING:
    from mailward.providers.imap.transport import Session

Place = tuple[str, int, int]
"""A folder's path, its UIDVALIDITY and a UID: the same message for ever, or none."""

FLAG_KEYS: dict[str, Keys] = {UNREAD: (b"UNSEEN",), STARRED: (b"FLAGGED",)}
_ASKS_FOR_BIN = re.compile(r"(?<![\w-])(?:in|is|label):[({\"]?(trash|spam|anywhere)\b", re.I)


@dataclass(frozen=True, slots=True)
class Row:
    """What never changes about a message, and is enough to put it in a list."""

    uid: int
    id: str
    thread_id: str
    received: int  # seconds since the epoch
    senders: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Search:
    """The server finds at least every match. `sift` drops what only we can tell is none."""

    keys: Keys
    sift: Callable[[list[Row]], list[Row]] = list


@dataclass
class ThreadClues:
    """What is known of a thread on a server that has no thread ids, to find its messages by."""

    root: str  # the Message-ID that it grew from
    subject: str  # without "Re:" and the like
    seen: set[Place] = field(default_factory=set)  # where its messages were, and may still be


@dataclass
class Cache:
    """Kept between operations. It holds only what cannot change, so it is never stale."""

    rows: Lru[Place, Row] = field(default_factory=lambda: Lru(30_000))
    snippets: Lru[str, str] = field(default_factory=lambda: Lru(2_000))
    places: Lru[str, Place] = field(default_factory=lambda: Lru(30_000))  # by Gmail's message id
    threads: Lru[str, ThreadClues] = field(default_factory=lambda: Lru(30_000))
    file_names: Lru[str, tuple[str, ...]] = field(default_factory=lambda: Lru(10_000))
    header_search_fails: bool = False  # it has refused one, or missed a message that is there


class View(ABC):
    ROW_ITEMS: ClassVar[tuple[bytes, ...]]
    LABEL_ITEMS: ClassVar[tuple[bytes, ...]]

    def __init__(
        self, session: "Session", folders: Folders, cache: Cache, address: str, label: str | None
    ) -> None:
        self.session = session
        self.folders = folders
        self.cache = cache
        self.address = address
        self.fence = folders.fence(label) if label else None
        self._opened: tuple[Folder, bool] | None = None
        self._validity = self._count = 0

    @property
    def folder(self) -> Folder:
        """The folder that is open."""
        assert self._opened
        return self._opened[0]

    def open(self, folder: Folder, writable: bool = False) -> bool:
        """Select a folder, and return whether it has anything to read. Nothing else selects."""
        if self.fence and folder != self.fence:
            raise NotAllowed("That folder is out of reach.", "Nothing was changed.")
        if self._opened != (folder, writable):
            self._opened = None
            try:
                self._validity, self._count = self.session.open(folder.path, writable)
            except Refused as refusal:
                # A shared folder may be listed for an account that is not allowed to read it.
                if self.fence or not folder.is_users or "[NOPERM]" not in refusal.reason:
                    raise
                return False
            self._opened = (folder, writable)
        return self._count > 0

    def homes(self) -> list[Folder]:
        """Return folders that between them show each message in reach exactly once."""
        return [self.fence] if self.fence else self._all_homes()

    def searches(self, query: Query) -> Iterator[Search]:
        """Open in turn each folder that may hold a match, and yield its search."""
        known = {label.id for label in self.folders.labels()}
        if not known.issuperset(query.label_ids):
            raise not_found("label")
        asked = {word.upper() for word in _ASKS_FOR_BIN.findall(query.text)} | {*query.label_ids}
        left_out = set() if query.spam_and_trash or "ANYWHERE" in asked else {SPAM, TRASH} - asked
        for folder in self.homes():
            search = None if folder.label_id in left_out else self._search(query, folder)
            if search and self.open(folder):
                yield search

    def rows(self, uids: Iterable[int]) -> list[Row]:
        known = {uid: self.cache.rows.get(self.place(uid)) for uid in uids}
        unknown = [uid for uid, row in known.items() if not row]
        if len(unknown) > 2:  # they may all be bad ones: a good one shows that the server works
            unknown += [uid for uid, row in known.items() if row][:1]
        for uid, record in self.session.fetch(unknown, self.ROW_ITEMS).items():
            known[uid] = row = self.row(record)
            self.cache.rows.put(self.place(uid), row)
        return [row for row in known.values() if row]

    def place(self, uid: int) -> Place:
        return self.folder.path, self._validity, uid

    def labels_of(self, record: Record) -> set[str]:
        flags = flags_of(record)
        by_flag = {
            UNREAD: "\\seen" not in flags,
            STARRED: "\\flagged" in flags,
            DRAFT: "\\draft" in flags,
        }
        return {self.folder.label_id, *(label for label in by_flag if by_flag[label])} - {ALL_MAIL}

    @abstractmethod
    def row(self, record: Record) -> Row:
        """Return the row of a record from the open folder that has at least `ROW_ITEMS`."""

    @abstractmethod
    def by_id(
        self, ids: Iterable[str], items: Sequence[bytes], writable: bool = False
    ) -> Iterator[dict[str, Record]]:
        """Open in turn each folder that holds some of these messages, and yield their `items`."""

    @abstractmethod
    def by_thread(self, ids: Iterable[str], items: Sequence[bytes]) -> Iterator[list[Record]]:
        """Like `by_id`, for every message of these threads."""

    @abstractmethod
    def appended(self, drafts: Folder, raw: bytes, told: tuple[int, int] | None) -> DraftRef:
        """Finish with a draft that has just been appended, and name it."""

    @abstractmethod
    def _all_homes(self) -> list[Folder]: ...

    @abstractmethod
    def _search(self, query: Query, folder: Folder) -> Search | None:
        """Return the search for a folder, or None if nothing in it can match."""
