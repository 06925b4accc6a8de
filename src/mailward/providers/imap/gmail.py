"""Gmail's extensions: its own ids, threads, labels and search."""

import re
from collections.abc import Iterable, Iterator, Sequence

from mailward.errors import Unavailable
from mailward.mail.mime.headers import message_ids_in
from mailward.mail.mime.parser import parse_headers
from mailward.mail.types import DRAFT, IMPORTANT, INBOX, SENT, SPAM, STARRED, TRASH
from mailward.providers.imap.folders import USER_PREFIX, Folder
from mailward.providers.imap.keys import EVERYTHING, Keys, all_of, any_of
from mailward.providers.imap.records import Record, bytes_of, received_of
from mailward.providers.imap.view import FLAG_KEYS, Row, Search, View
from mailward.providers.protocol import DraftRef, Query

_SYSTEM_NAMES = {
    INBOX: "\\Inbox",
    SENT: "\\Sent",
    DRAFT: "\\Draft",
    IMPORTANT: "\\Important",
    STARRED: "\\Starred",
    TRASH: "\\Trash",
    SPAM: "\\Spam",
}
_SYSTEM_IDS = {name.lower(): label_id for label_id, name in _SYSTEM_NAMES.items()}
_SEARCH_TERMS = {INBOX: "in:inbox", SENT: "in:sent", DRAFT: "in:drafts", IMPORTANT: "is:important"}
_ID = re.compile(r"[1-9a-f][0-9a-f]{0,15}")
_IDS_PER_SEARCH = 200


def label_name(label_id: str) -> str:
    """Return a label's name in X-GM-LABELS."""
    return _SYSTEM_NAMES.get(label_id) or label_id.removeprefix(USER_PREFIX)


class GmailView(View):
    ROW_ITEMS = (b"X-GM-MSGID", b"X-GM-THRID", b"INTERNALDATE")
    LABEL_ITEMS = (b"FLAGS", b"X-GM-LABELS")

    def row(self, record: Record) -> Row:
        uid, message_id = record[b"UID"], f"{record[b'X-GM-MSGID']:x}"
        self.cache.places.put(message_id, self.place(uid))
        received = int(received_of(record).timestamp())
        return Row(uid, message_id, f"{record[b'X-GM-THRID']:x}", received)

    def labels_of(self, record: Record) -> set[str]:
        from imapclient import imap_utf7

        labels = super().labels_of(record)  # with the open folder's own, which Gmail leaves out
        for value in record.get(b"X-GM-LABELS") or ():
            name = imap_utf7.decode(b"NIL" if value is None else bytes_of(value))
            if not name.startswith("\\"):
                labels.add(USER_PREFIX + name)
            elif system := _SYSTEM_IDS.get(name.lower()):
                labels.add(system)
        return labels

    def by_id(
        self, ids: Iterable[str], items: Sequence[bytes], writable: bool = False
    ) -> Iterator[dict[str, Record]]:
        sought = set(filter(_ID.fullmatch, ids))
        items = list(dict.fromkeys([b"X-GM-MSGID", *items]))
        for folder in self.homes():
            if not sought or not self.open(folder, writable):
                continue
            places = filter(None, map(self.cache.places.get, sought))
            remembered = [place[2] for place in places if place == self.place(place[2])]
            found = self._fetch(remembered, items, sought)
            found |= self._fetch(self._uids(b"X-GM-MSGID", sought - found.keys()), items, sought)
            sought -= found.keys()
            if found:
                yield found

    def by_thread(self, ids: Iterable[str], items: Sequence[bytes]) -> Iterator[list[Record]]:
        sought = set(filter(_ID.fullmatch, ids))
        for folder in self.homes():
            if sought and self.open(folder):
                yield list(self.session.fetch(self._uids(b"X-GM-THRID", sought), items).values())

    def appended(self, drafts: Folder, raw: bytes, told: tuple[int, int] | None) -> DraftRef:
        if self.fence and self.fence != drafts:
            # Gmail keeps one message per Message-ID, so this labels the draft and makes no copy.
            told = self.session.append_draft(self.fence.path, raw)
        self.open(self.fence or drafts)
        if told:
            uids = [told[1]]
        else:
            message_id = message_ids_in(parse_headers(raw).get("Message-ID"))[0]
            uids = self.session.search((b"HEADER", "Message-ID", message_id))
        for row in self.rows(uids[-1:]):
            return DraftRef(row.id, row.id, row.thread_id)
        raise Unavailable("Gmail does not show the draft yet.")

    def _all_homes(self) -> list[Folder]:
        bins = filter(None, map(self.folders.of, (TRASH, SPAM)))
        return [self.folders.all_mail(), *bins]

    def _search(self, query: Query, folder: Folder) -> Search | None:
        labels = [label for label in query.label_ids if label != folder.label_id]
        if {TRASH, SPAM}.intersection(labels) and not self.fence:
            return None
        # Labels are keys of their own, so nothing in the text can widen the search past them.
        keys = [_carrying(label) for label in labels]
        if query.text.strip():
            keys.append((b"X-GM-RAW", query.text))
        return Search(all_of(keys) or EVERYTHING)

    def _uids(self, key: bytes, ids: Iterable[str]) -> list[int]:
        terms = [(b"%b %d" % (key, int(each, 16)),) for each in sorted(ids)]
        return [
            uid
            for start in range(0, len(terms), _IDS_PER_SEARCH)
            for uid in self.session.search(any_of(terms[start : start + _IDS_PER_SEARCH]))
        ]

    def _fetch(self, uids: list[int], items: list[bytes], ids: set[str]) -> dict[str, Record]:
        records = self.session.fetch(uids, items).values()
        named = {f"{record[b'X-GM-MSGID']:x}": record for record in records}
        return {message_id: record for message_id, record in named.items() if message_id in ids}


def _carrying(label_id: str) -> Keys:
    """Return keys for mail with this label, by Gmail's own search where that can name it."""
    from imapclient import imap_utf7

    if label_id in FLAG_KEYS:
        return FLAG_KEYS[label_id]
    name = label_name(label_id)
    if label_id in _SEARCH_TERMS or not {'"', "\\"} & set(name):
        return b"X-GM-RAW", _SEARCH_TERMS.get(label_id) or f'label:"{name}"'
    return b"X-GM-LABELS", imap_utf7.encode(name).decode("ascii")
