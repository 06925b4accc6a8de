"""Any other IMAP server: ids from places, and threads from References.

A message id is its folder's digest, the UIDVALIDITY and the UID, so once the server renumbers a
folder an old id names nothing. A thread id is the digest of the Message-ID that the thread grew
from, which each message states for itself.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256

from mailward.mail.mime.headers import addresses_in, message_ids_in, subject_of
from mailward.mail.mime.parser import parse_headers
from mailward.mail.types import IMPORTANT, STARRED, Headers
from mailward.providers.imap.errors import Refused
from mailward.providers.imap.folders import ALL_MAIL, Folder
from mailward.providers.imap.keys import Keys, any_of
from mailward.providers.imap.records import Record, flags_of, headers_of, received_of
from mailward.providers.imap.translation import search_in
from mailward.providers.imap.view import Place, Row, Search, ThreadClues, View
from mailward.providers.protocol import DraftRef, Query

_MESSAGE_ID = re.compile(r"([0-9a-f]{8})([0-9a-f]{8})([1-9a-f][0-9a-f]{0,7})")
_THREAD_ID = re.compile(r"[0-9a-f]{16}")
_THREAD_FIELDS = ("References", "In-Reply-To", "Message-ID")
_THREADS_PER_SEARCH = 100
_ROOT_CHARACTERS = 150  # enough to search by, and a hundred fit in one command
_SCAN_STEP = 2_000
_SUBJECT_CHARACTERS = 60
_REPLY_PREFIXES = re.compile(r"^(\s*\w{1,4}\s*[:：]){1,20}")
_NEWEST = (
    200  # of each folder, read for replies under another subject where headers cannot be searched
)
# Mail that another program has marked for removal is treated as gone.
_PRESENT: Keys = (b"UNDELETED",)


class StandardView(View):
    ROW_ITEMS = (
        b"INTERNALDATE",
        b"BODY.PEEK[HEADER.FIELDS (FROM SUBJECT MESSAGE-ID IN-REPLY-TO REFERENCES)]",
    )
    LABEL_ITEMS = (b"FLAGS",)

    def row(self, record: Record) -> Row:
        headers = headers_of(record)
        place = self.place(record[b"UID"])
        return Row(
            record[b"UID"],
            _message_id(place),
            self._thread_id(headers, place) or _message_id(place),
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
                    for uid, record in self.session.fetch(names, items).items()
                    if "\\deleted" not in flags_of(record)
                }

    def by_thread(self, ids: Iterable[str], items: Sequence[bytes]) -> Iterator[list[Record]]:
        sought = set(ids)
        for alone in self.by_id(sought, items):
            yield list(alone.values())
        clues = self._clues(set(filter(_THREAD_ID.fullmatch, sought)))
        given: set[Place] = set()
        while clues:
            was_failing = self.cache.header_search_fails
            for _ in filter(self.open, self.homes()):
                rows = self.rows(self._candidates(clues))
                places = {self.place(row.uid) for row in rows if row.thread_id in sought} - given
                given |= places
                yield list(self.session.fetch((place[2] for place in places), items).values())
            if self.cache.header_search_fails == was_failing:
                return  # else the folders before the one that showed it need a second look

    def appended(self, drafts: Folder, raw: bytes, told: tuple[int, int] | None) -> DraftRef:
        headers = parse_headers(raw)
        if not told and drafts in self.homes():
            self.open(drafts)
            own = message_ids_in(headers.get("Message-ID"))[0]
            for uid in self.session.search((b"HEADER", "Message-ID", own)):
                told = self.place(uid)[1:]
        # Where the server does not tell and the fence forbids looking, the id names nothing.
        unknown = _digest(headers.get("Message-ID"), 32)
        message_id = _message_id((drafts.path, *told)) if told else unknown
        return DraftRef(message_id, message_id, self._thread_id(headers) or message_id)

    def _all_homes(self) -> list[Folder]:
        only_views = (ALL_MAIL, STARRED, IMPORTANT)
        return [each for each in self.folders.every if each.label_id not in only_views]

    def _search(self, query: Query, folder: Folder) -> Search | None:
        search = search_in(self, folder, query)
        return search and Search(_PRESENT + search.keys, search.sift)

    def _thread_id(self, headers: Headers, place: Place | None = None) -> str:
        """Return a message's thread id, or nothing if its headers name no Message-ID at all."""
        for name in _THREAD_FIELDS:
            for root in message_ids_in(headers.get(name)):
                thread_id = _digest(root, 16)
                if not (clues := self.cache.threads.get(thread_id)):
                    subject = _REPLY_PREFIXES.sub("", subject_of(headers)).strip()
                    clues = ThreadClues(root[:_ROOT_CHARACTERS], subject[:_SUBJECT_CHARACTERS])
                    self.cache.threads.put(thread_id, clues)
                if place:
                    clues.seen.add(place)
                return thread_id
        return ""

    def _candidates(self, threads: Sequence[ThreadClues]) -> set[int]:
        """Return the UIDs in the open folder that may belong to these threads.

        Yahoo refuses to search these headers, and iCloud matches only a whole, bracketed id. Once
        a server shows such a fault, subjects and the newest mail are looked at as well.
        """
        seen = {
            place[2] for each in threads for place in each.seen if place == self.place(place[2])
        }
        found: set[int] = set()
        try:
            found = self._matching(
                [
                    any_of([(b"HEADER", name, each.root) for name in _THREAD_FIELDS])
                    for each in threads
                ]
            )
        except Refused:
            self.cache.header_search_fails = True
        if seen <= found and not self.cache.header_search_fails:
            return found
        present = self.session.search(_PRESENT)
        if missed := (seen - found).intersection(present):
            self.cache.header_search_fails = True
        if self.cache.header_search_fails:
            found.update(missed, present[-_NEWEST:])
            subjects = sorted({each.subject for each in threads} - {""})
            with suppress(Refused):
                alike = self._matching([(b"SUBJECT", each) for each in subjects])
                found.update(sorted(alike)[-_SCAN_STEP:])
        return found

    def _matching(self, terms: Sequence[Keys]) -> set[int]:
        return {
            uid
            for start in range(0, len(terms), _THREADS_PER_SEARCH)
            for uid in self.session.search(
                _PRESENT + any_of(terms[start : start + _THREADS_PER_SEARCH])
            )
        }

    def _clues(self, thread_ids: set[str]) -> list[ThreadClues]:
        """Return what is known of each thread, seeking unknown ids from the newest mail back."""
        clues = {each: self.cache.threads.get(each) for each in sorted(thread_ids)}
        steps = self._read_back()
        while not all(clues.values()) and next(steps, False):
            clues = {each: known or self.cache.threads.get(each) for each, known in clues.items()}
        return list(filter(None, clues.values()))

    def _read_back(self) -> Iterator[bool]:
        for folder in self.homes():
            uids = self.session.search(_PRESENT)[::-1] if self.open(folder) else []
            for start in range(0, len(uids), _SCAN_STEP):
                step = uids[start : start + _SCAN_STEP]
                for uid, record in self.session.fetch(step, self.ROW_ITEMS[-1:]).items():
                    self._thread_id(headers_of(record), self.place(uid))
                yield True


def _message_id(place: Place) -> str:
    path, validity, uid = place
    return f"{_digest(path, 8)}{validity:08x}{uid:x}"


def _digest(text: str, length: int) -> str:
    return sha256(text.encode("utf-8", "replace")).hexdigest()[:length]
