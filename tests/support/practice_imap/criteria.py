"""SEARCH keys as a test of one message."""

from collections.abc import Callable, Iterator
from datetime import datetime

from mailward.practice.mailbox import Mailbox
from mailward.practice.message import Message
from support.practice_imap.folders import GMAIL_NAMES
from support.practice_imap.grammar import Atom, Bad, Word, from_utf7, in_set, text

Test = Callable[[int, Message], bool]

_BY_LABEL = {"UNSEEN": "UNREAD", "FLAGGED": "STARRED", "DRAFT": "DRAFT"}
_SYSTEM_LABELS = {name.lower(): label_id for label_id, name in GMAIL_NAMES.items()}


def label_called(box: Mailbox, word: Word) -> str | None:
    """The id of a label as X-GM-LABELS names it."""
    name = from_utf7(text(word))
    label = box.label_named(name)
    return _SYSTEM_LABELS.get(name.lower()) or (label.id if label else None)


class Criteria:
    def __init__(self, box: Mailbox, largest_uid: int) -> None:
        self._box = box
        self._largest_uid = largest_uid

    def every(self, words: list[Word]) -> Test:
        rest = iter(words)
        tests = [self._key(word, rest) for word in rest if word != Atom("ALL")]
        if len(tests) == 1:
            return tests[0]
        return lambda uid, it: all(test(uid, it) for test in tests)

    def _key(self, word: Word, rest: Iterator[Word]) -> Test:
        if isinstance(word, list):
            return self.every(word)
        match word.upper() if isinstance(word, Atom) else None:
            case "ALL":
                return lambda uid, it: True
            case "NOT":
                negated = self._key(next(rest), rest)
                return lambda uid, it: not negated(uid, it)
            case "OR":
                left, right = self._key(next(rest), rest), self._key(next(rest), rest)
                return lambda uid, it: left(uid, it) or right(uid, it)
            case "UID":
                chosen = in_set(next(rest), self._largest_uid)
                return lambda uid, it: chosen(uid)
            case "SINCE":
                day = datetime.strptime(text(next(rest)), "%d-%b-%Y").date()
                return lambda uid, it: it.received.date() >= day
            case "HEADER":
                name, value = text(next(rest)), text(next(rest)).lower()
                return lambda uid, it: value in it.header(name).lower()
            case "X-GM-MSGID":
                message_id = format(int(text(next(rest))), "x")
                return lambda uid, it: it.id == message_id
            case "X-GM-THRID":
                thread_id = format(int(text(next(rest))), "x")
                return lambda uid, it: it.thread_id == thread_id
            case "X-GM-LABELS":
                label_id = label_called(self._box, next(rest))
                return lambda uid, it: label_id in it.labels
            case "X-GM-RAW":
                matches = self._box.selection(text(next(rest)), spam_and_trash=True)
                return lambda uid, it: matches(it)
            case str(key) if key in _BY_LABEL:
                return lambda uid, it: _BY_LABEL[key] in it.labels
        raise Bad("Could not parse command")
