"""What each command does for one logged-in connection. Callers hold the mailbox's lock."""

import re
from collections.abc import Iterator

from mailward.practice import mime
from mailward.practice.labels import Label
from mailward.practice.mailbox import Mailbox
from mailward.practice.message import Message, message_ids
from support.practice_imap import bodies
from support.practice_imap.criteria import Criteria, label_called
from support.practice_imap.folders import ALL_MAIL, GMAIL_NAMES, Folders, Numbering
from support.practice_imap.grammar import (
    Atom,
    Bad,
    No,
    Word,
    bracketed,
    from_utf7,
    in_set,
    listed,
    literal,
    string,
    text,
    to_utf7,
)

_BODY = re.compile(r"BODY(\.PEEK)?\[(.*)\](?:<(\d+)\.(\d+)>)?")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class Session:
    def __init__(self, box: Mailbox, folders: Folders) -> None:
        self._box = box
        self._folders = folders
        self._folder = ""
        self._writable = False
        self._numbering = Numbering()

    @property
    def is_outdated(self) -> bool:
        """Whether the selected folder has been renumbered since it was selected."""
        return bool(self._folder) and self._folders.numbering(self._folder) is not self._numbering

    def answer(self, verb: str, words: list[Word]) -> tuple[list[bytes], str]:
        """The untagged lines, and the text after OK."""
        match verb, words:
            case "LIST", [_, _]:
                return list(self._list()), "Success"
            case "SELECT" | "EXAMINE", [name]:
                return self._select(from_utf7(text(name)), writable=verb == "SELECT")
            case "CREATE", [name]:
                self._box.save_label(Label("", from_utf7(text(name))))
                return [], "Success"
            case "APPEND", [name, *_, bytes(raw)]:
                return [], self._append(self._folders.named(from_utf7(text(name))), raw)
            case "UID SEARCH", [_, *_] if self._folder:
                return [self._search(words)], "SEARCH completed (Success)"
            case "UID FETCH", [uids, items] if self._folder:
                return list(self._fetch(uids, listed(items))), "Success"
            case "UID STORE", [uids, item, values] if self._folder:
                change, _, silent = text(item).upper().partition(".")
                self._store(uids, change, listed(values))
                return [] if silent else list(self._fetch(uids, [Atom(change[1:])])), "Success"
        raise Bad("Could not parse command")

    def _list(self) -> Iterator[bytes]:
        yield b'LIST (\\HasChildren \\Noselect) "/" ' + string(self._folders.prefix)
        for name, flag in self._folders.shown().values():
            flags = f"\\HasNoChildren {flag}".strip().encode()
            yield b'LIST (%b) "/" %b' % (flags, string(to_utf7(name)))

    def _select(self, name: str, writable: bool) -> tuple[list[bytes], str]:
        self._folder = ""
        self._folder, self._writable = self._folders.named(name), writable
        self._numbering = self._folders.numbering(self._folder)
        lines = [
            rb"FLAGS (\Answered \Flagged \Draft \Deleted \Seen)",
            b"OK [UIDVALIDITY %d] UIDs valid." % self._numbering.validity,
            b"%d EXISTS" % len(self._numbering.uids),
            b"0 RECENT",
            b"OK [UIDNEXT %d] Predicted next UID." % self._numbering.next_uid,
        ]
        return lines, f"[READ-{'WRITE' if writable else 'ONLY'}] Selected. (Success)"

    def _append(self, folder: str, raw: bytes) -> str:
        """A message that the account already holds is given the label, and is not stored again."""
        labels = [] if folder == ALL_MAIL else [folder]
        own = message_ids(mime.first_header(mime.read_headers(raw)[0], "Message-ID"))[:1]
        if held := own and self._box.search(f'rfc822msgid:"{own[0]}"', spam_and_trash=True):
            message = held[0]
            self._box.relabel(message.id, labels, {"TRASH", "SPAM"}.difference(labels))
        else:
            message = self._box.add(raw, labels)
        numbering = self._folders.numbering(folder)
        return f"[APPENDUID {numbering.validity} {numbering.uids[message.id]}] (Success)"

    def _search(self, words: list[Word]) -> bytes:
        if isinstance(words[0], str) and words[0].upper() == "CHARSET":
            words = words[2:]
        elif any(isinstance(word, bytes) and not word.isascii() for word in words):
            raise Bad("Text beyond ASCII needs a CHARSET")
        test = Criteria(self._box, self._numbering.next_uid - 1).every(words)
        found = (b" %d" % uid for _, uid, it in self._messages(b"1:*") if test(uid, it))
        return b"SEARCH" + b"".join(found)

    def _fetch(self, uids: Word, items: list[Word]) -> Iterator[bytes]:
        names = [name for item in items if (name := text(item).upper()) != "UID"]
        for number, uid, message in self._messages(uids):
            answers = [self._item(message, name) for name in names]
            yield b"%d FETCH %b" % (number, bracketed([b"UID %d" % uid, *answers]))

    def _item(self, message: Message, name: str) -> bytes:
        if body := _BODY.fullmatch(name):
            if self._writable and not body[1]:
                self._box.relabel(message.id, remove=["UNREAD"])
            data, origin = bodies.section(message.raw, body[2]), ""
            if data is not None and body[3]:
                data, origin = data[int(body[3]) :][: int(body[4])], f"<{body[3]}>"
            value = b"NIL" if data is None else literal(data)
            return f"BODY[{body[2]}]{origin} ".encode() + value
        return name.encode() + b" " + self._attribute(message, name)

    def _attribute(self, message: Message, name: str) -> bytes:
        match name:
            case "X-GM-MSGID":
                return b"%d" % int(message.id, 16)
            case "X-GM-THRID":
                return b"%d" % int(message.thread_id, 16)
            case "X-GM-LABELS":
                return bracketed(self._label_names(message))
            case "FLAGS":
                flags = {
                    rb"\Seen": "UNREAD" not in message.labels,
                    rb"\Flagged": "STARRED" in message.labels,
                    rb"\Draft": "DRAFT" in message.labels,
                }
                return bracketed(flag for flag, is_set in flags.items() if is_set)
            case "INTERNALDATE":
                moment = message.received
                return string(f"{moment:%d}-{_MONTHS[moment.month - 1]}-{moment:%Y %H:%M:%S} +0000")
            case "RFC822.SIZE":
                return b"%d" % len(message.raw)
            case "BODYSTRUCTURE":
                return bodies.structure(message.root)
        raise Bad("Could not parse command")

    def _label_names(self, message: Message) -> Iterator[bytes]:
        """Without the selected folder's own, and without categories."""
        for label_id in sorted(message.labels - {self._folder}):
            label = self._box.labels[label_id]
            if label_id in GMAIL_NAMES:
                yield string(GMAIL_NAMES[label_id])
            elif not label.is_system:
                name = to_utf7(label.name)
                yield name.encode() if name.isalnum() else string(name)

    def _store(self, uids: Word, item: str, values: list[Word]) -> None:
        if not self._writable:
            raise No("STORE attempt on READ-ONLY folder (Failure)")
        if item not in ("+FLAGS", "-FLAGS", "+X-GM-LABELS", "-X-GM-LABELS"):
            raise Bad("Could not parse command")
        along: set[str] = set()
        against: set[str] = set()
        if item.endswith("LABELS"):
            along = {self._label_for(value) for value in values} - {self._folder}
        for flag in (text(value).lower() for value in values if item.endswith("FLAGS")):
            if flag == "\\seen":
                against.add("UNREAD")
            elif flag == "\\flagged":
                along.add("STARRED")
            else:
                raise No("The practice mailbox keeps no such flag (Failure)")
        add, remove = (along, against) if item[0] == "+" else (against, along)
        for _, _, message in self._messages(uids):
            self._box.relabel(message.id, add, remove)

    def _label_for(self, word: Word) -> str:
        """Gmail makes a label that it does not know."""
        name = from_utf7(text(word))
        folders = {shown: key for key, (shown, _) in self._folders.shown().items()}
        return folders.get(name) or label_called(self._box, word) or self._box.label(name)

    def _messages(self, uids: Word) -> list[tuple[int, int, Message]]:
        """Each one's sequence number, UID and self."""
        chosen = in_set(uids, self._numbering.next_uid - 1)
        return [
            (number, uid, self._box.messages[message_id])
            for number, (message_id, uid) in enumerate(self._numbering.uids.items(), 1)
            if chosen(uid)
        ]
