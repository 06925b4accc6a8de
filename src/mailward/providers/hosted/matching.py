"""Which messages of a thread match a query, since Google's search names only the thread.

Each test gives True, False, or None where the message's fields cannot tell.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from mailward import clock
from mailward.mail.query import Group, Node, Not, Term, conjuncts, parse, terms, words
from mailward.mail.types import DRAFT, SENT, SPAM, UNREAD, Message
from mailward.providers.hosted.messages import has_files
from mailward.providers.hosted.tools import Json

_HEADERS = {
    "from": ("From",),
    "to": ("To", "Cc", "Bcc"),
    "cc": ("Cc",),
    "bcc": ("Bcc",),
    "subject": ("Subject",),
}
_TABS = {f"CATEGORY_{name}" for name in ("SOCIAL", "PROMOTIONS", "UPDATES", "FORUMS")}
_UNSEARCHED = {"draft": DRAFT, "drafts": DRAFT, "spam": SPAM}
_SECONDS = {"h": 3600, "d": 86_400, "m": 30 * 86_400, "y": 365 * 86_400}
_BYTES = {"": 1, "k": 2**10, "m": 2**20}


@dataclass
class Candidate:
    message: Message  # with headers
    content: Json | None  # its fields with the body and file names, once those are fetched

    @cached_property
    def file_names(self) -> list[str]:
        return [file.get("filename", "") for file in (self.content or {}).get("attachments", ())]

    @cached_property
    def words(self) -> str:
        headers = map(self.message.headers.get, ("From", "To", "Cc", "Bcc", "Subject"))
        return words(*headers, *self.file_names, (self.content or {}).get("plaintextBody", ""))


Test = Callable[[Candidate], bool | None]


def loose(label_name: str) -> str:
    """Return a label's name in the form that a search uses."""
    return re.sub(r"[\s/]", "-", label_name.strip().casefold())


class Matcher:
    """A query as a test of one message. `confined_to` is of DRAFT and SPAM, which no search has."""

    def __init__(self, text: str, owner: str) -> None:
        self.names_labels = False  # if so, `label_ids` must be filled before `test` is used
        self.label_ids: Mapping[str, str] = {}  # by loose name
        self._owner = owner
        tree = parse(text)
        wanted = (_place_of(term) for term, negated in terms(tree) if not negated)
        self.reaches_trash = not {"trash", "anywhere"}.isdisjoint(wanted)
        required = map(_place_of, conjuncts(tree))
        self.confined_to = {_UNSEARCHED[name] for name in required if name in _UNSEARCHED}
        self.test = self._test(tree)

    def _test(self, node: Node) -> Test:
        if isinstance(node, Not):
            test = self._test(node.member)
            return lambda it: None if (verdict := test(it)) is None else not verdict
        if isinstance(node, Group):
            tests = [self._test(member) for member in node.members]
            return lambda it: _decided_by(node.any, (test(it) for test in tests))
        return self._condition(node.operator, node.value.casefold())

    def _condition(self, operator: str, value: str) -> Test:
        if operator in _HEADERS:
            return self._header(operator, value)
        sought = words(value)
        match operator, value:
            case "", _ if sought.strip():
                return lambda it: sought in it.words or _absence_in(it)
            case "in" | "is" | "label", _:
                return self._place(loose(value))
            case "category", "primary":
                return lambda it: _TABS.isdisjoint(it.message.labels)
            case "category", _ if (tab := f"CATEGORY_{value.upper()}") in _TABS:
                return lambda it: tab in it.message.labels
            case "has", "attachment":
                return lambda it: None if it.content is None else has_files(it.content)
            case "filename", _:
                return lambda it: None if it.content is None else sought in words(*it.file_names)
            case "after" | "newer" | "newer_than", _ if start := _moment(operator, value):
                return lambda it: it.message.received.timestamp() >= start
            case "before" | "older" | "older_than", _ if moment := _moment(operator, value):
                return lambda it: it.message.received.timestamp() < moment
            case "larger" | "size", _ if least := _size(value):
                return lambda it: it.message.size > least if it.message.size else None
            case "smaller", _ if size := _size(value):
                return lambda it: it.message.size < size if it.message.size else None
        return _unknown

    def _header(self, operator: str, value: str) -> Test:
        sought = words(self._owner if value == "me" and operator != "subject" else value)
        sent_by_owner = (operator, value) == ("from", "me")
        return lambda it: (
            sought in words(*map(it.message.headers.get, _HEADERS[operator]))
            or (sent_by_owner and SENT in it.message.labels)
        )

    def _place(self, name: str) -> Test:
        if name == "anywhere":
            return lambda it: True
        if name == "read":
            return lambda it: UNREAD not in it.message.labels
        if name in ("inbox", "sent", "unread", "starred", "important", "trash", "spam"):
            return lambda it: name.upper() in it.message.labels
        if name in ("draft", "drafts", "chat", "chats"):
            return lambda it: False
        self.names_labels = True
        return lambda it: (
            self.label_ids[name] in it.message.labels if name in self.label_ids else None
        )


def _unknown(candidate: Candidate) -> None:
    return None


def _absence_in(candidate: Candidate) -> bool | None:
    """Return False if a word is surely absent, or None: it may be in an unread body or file."""
    return None if candidate.content is None or has_files(candidate.content) else False


def _place_of(node: Node) -> str:
    if isinstance(node, Term) and node.operator in ("in", "is", "label"):
        return loose(node.value)
    return ""


def _decided_by(decisive: bool, verdicts: Iterable[bool | None]) -> bool | None:
    seen = set(verdicts)
    return decisive if decisive in seen else None if None in seen else not decisive


def _moment(operator: str, value: str) -> float | None:
    if operator.endswith("_than"):
        age = re.fullmatch(r"([0-9]{1,9})([hdmy])", value)
        return clock.now() - int(age[1]) * _SECONDS[age[2]] if age else None
    if re.fullmatch(r"[0-9]{9,12}", value):
        return int(value)
    with suppress(ValueError):
        day = datetime.strptime(value.replace("-", "/"), "%Y/%m/%d")
        return day.replace(tzinfo=ZoneInfo("America/Los_Angeles")).timestamp()
    return None


def _size(value: str) -> int | None:
    size = re.fullmatch(r"([0-9]{1,15})([km]?)b?", value)
    return int(size[1]) * _BYTES[size[2]] if size else None
