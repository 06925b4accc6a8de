"""Any other IMAP server: ids from places, and threads from References.

A message id is its folder's digest, the UIDVALIDITY and the UID, so once the server renumbers a
folder an old id names nothing. A thread id is the digest of the Message-ID that the thread grew
from, which each message states for itself.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

from mailward.mail.mime.headers import addresses_in, message_ids_in
from mailward.mail.mime.parser import parse_headers
from mailward.mail.types import IMPORTANT, STARRED, Headers
from mailward.providers.imap.folders import ALL_MAIL, Folder
from mailward.providers.imap.keys import Keys, any_of
from mailward.providers.imap.records import Record, flags_of, headers_of, received_of
from mailward.providers.imap.translation import search_in
from mailward.providers.imap.view import Place, Row, Search, View
from mailward.providers.protocol import DraftRef, Query

_MESSAGE_ID = re.compile(r"([0-9a-f]{8})([0-9a-f]{8})([1-9a-f][0-9a-f]{0,7})")
_THREAD_ID = re.compile(r"[0-9a-f]{16}")
_THREAD_FIELDS = ("References", "In-Reply-To", "Message-ID")
_THREADS_PER_SEARCH = 100
_ROOT_CHARACTERS = 150  # enough to search by, and a hundred fit in one command
_SCAN_STEP = 2_000
# Mail that another program has marked for removal is treated as gone.
_PRESENT: Keys = (b"UNDELETED",)


class StandardView(View):
    ROW_ITEMS = (
        b"INTERNALDATE",
        b"BODY.PEEK[HEADER.FIELDS (FROM MESSAGE-ID IN-REPLY-TO REFERENCES)]",
    )
    LABEL_ITEMS = (b"FLAGS",)

    def row(self, record: Record) -> Row:
        headers = headers_of(record)
        message_id = _message_id(self.place(record[b"UID"]))
        return Row(
            record[b"UID"],
            message_id,
            self._thread_id(headers, message_id),
            int(received_of(record).timestamp()),
            tuple(sender.key for sender in addresses_in(headers, "From")),
        )

    def by_id(
        self, ids: Iterable[str], items: Sequence[bytes], writable: bool = False
    ) -> Iterator[dict[str, Record]]:
        by_folder: dict[str, dict[str, int]] = {}
        for parts in filter(None, map(_MESSAGE_ID.fullmatch, ids)):
            by_folder.setdefault(parts[1], {})[parts[0]] = int(parts[3], 16)
        items = list(dict.fromkeys([b"FLAGS", *items]))
        for folder in self.homes():
            sought = by_folder.get(_digest(folder.path, 8))
            if sought and self.open(folder, writable):
                names = {uid: i for i, uid in sought.items() if i == _message_id(self.place(uid))}
                yield {
                    names[uid]: record
                    for uid, record in self.wire.fetch(names, items).items()
                    if "\\deleted" not in flags_of(record)
                }

    def by_thread(self, ids: Iterable[str], items: Sequence[bytes]) -> Iterator[list[Record]]:
        sought = set(ids)
        for alone in self.by_id(sought, items):
            yield list(alone.values())
        terms = [
            any_of([(b"HEADER", name, root.strip("<>")) for name in _THREAD_FIELDS])
            for root in self._roots(set(filter(_THREAD_ID.fullmatch, sought)))
        ]
        for folder in self.homes():
            if terms and self.open(folder):
                mentions = {
                    uid
                    for start in range(0, len(terms), _THREADS_PER_SEARCH)
                    for uid in self.wire.search(
                        _PRESENT + any_of(terms[start : start + _THREADS_PER_SEARCH])
                    )
                }
                uids = [row.uid for row in self.rows(mentions) if row.thread_id in sought]
                yield list(self.wire.fetch(uids, items).values())

    def appended(self, drafts: Folder, raw: bytes, told: tuple[int, int] | None) -> DraftRef:
        headers = parse_headers(raw)
        if not told and drafts in self.homes():
            self.open(drafts)
            own = message_ids_in(headers.get("Message-ID"))[0]
            for uid in self.wire.search((b"HEADER", "Message-ID", own)):
                told = self.place(uid)[1:]
        # Where the server does not tell and the fence forbids looking, the id names nothing.
        unknown = _digest(headers.get("Message-ID"), 32)
        message_id = _message_id((drafts.path, *told)) if told else unknown
        return DraftRef(message_id, message_id, self._thread_id(headers, message_id))

    def _all_homes(self) -> list[Folder]:
        only_views = (ALL_MAIL, STARRED, IMPORTANT)
        return [each for each in self.folders.every if each.label_id not in only_views]

    def _search(self, query: Query, folder: Folder) -> Search | None:
        search = search_in(self, folder, query)
        return search and Search(_PRESENT + search.keys, search.sift)

    def _thread_id(self, headers: Headers, message_id: str) -> str:
        for name in _THREAD_FIELDS:
            for root in message_ids_in(headers.get(name)):
                thread_id = _digest(root, 16)
                self.memory.roots.put(thread_id, root[:_ROOT_CHARACTERS])
                return thread_id
        return message_id

    def _roots(self, thread_ids: set[str]) -> list[str]:
        """An id that another process gave out is found by reading back from the newest mail."""
        roots = {each: self.memory.roots.get(each) for each in thread_ids}
        steps = self._read_back()
        while not all(roots.values()) and next(steps, False):
            roots = {each: root or self.memory.roots.get(each) for each, root in roots.items()}
        return sorted(filter(None, roots.values()))

    def _read_back(self) -> Iterator[bool]:
        for folder in self.homes():
            uids = self.wire.search(_PRESENT)[::-1] if self.open(folder) else []
            for start in range(0, len(uids), _SCAN_STEP):
                step = uids[start : start + _SCAN_STEP]
                for record in self.wire.fetch(step, self.ROW_ITEMS[-1:]).values():
                    self._thread_id(headers_of(record), "")
                yield True


def _message_id(place: Place) -> str:
    path, validity, uid = place
    return f"{_digest(path, 8)}{validity:08x}{uid:x}"


def _digest(text: str, length: int) -> str:
    return sha256(text.encode("utf-8", "replace")).hexdigest()[:length]
