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
from mailward.errors import Invalid
from mailward.mail.types import DRAFT, SENT, SPAM, UNREAD, Message
from mailward.providers.hosted.messages import has_files
from mailward.providers.hosted.tools import Json

_MAX_NESTING = 30
_TOKENS = re.compile(r'"[^"]*"|["(){}]|-(?=\S)|\w+:(?=\S)|[^\s"(){}]+')
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORDS = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_CLOSERS = {"(": ")", "{": "}"}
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
        return _words(*headers, *self.file_names, (self.content or {}).get("plaintextBody", ""))


Test = Callable[[Candidate], bool | None]


def loose(label_name: str) -> str:
    """The form in which a search names a label."""
    return re.sub(r"[\s/]", "-", label_name.strip().casefold())


class Matcher:
    """A parsed query. Making one refuses text whose quotes or brackets do not pair up."""

    def __init__(self, text: str, owner: str) -> None:
        self.names_labels = False  # if so, `label_ids` must be filled before `test` is used
        self.label_ids: Mapping[str, str] = {}  # by loose name
        self.reaches_trash = False
        self.confined_to: set[str] = set()  # of DRAFT and SPAM, which no search reaches
        self._owner = owner
        self._tokens = _TOKENS.findall(text)[::-1]
        self._has_choices = not {"OR", "|", "{"}.isdisjoint(self._tokens)
        self._negated = False
        self.test = _every(self._terms("", "", 0))

    def _terms(self, closer: str, operator: str, depth: int) -> list[Test]:
        choices: list[list[Test]] = []
        while (token := self._next()) != closer:
            if token in ("OR", "|") and choices and self._has_operand():
                choices[-1].append(self._term(self._next(), operator, depth))
            elif token == "AROUND" and self._has_operand():
                self._term(self._next(), operator, depth)
                choices.append([_unknown])
            elif token != "AND":
                choices.append([self._term(token, operator, depth)])
        return [_some(choice) for choice in choices]

    def _next(self) -> str:
        return str(self._tokens.pop()) if self._tokens else ""

    def _has_operand(self) -> bool:
        return bool(self._tokens) and self._tokens[-1] not in _CLOSERS.values()

    def _term(self, token: str, operator: str, depth: int) -> Test:
        if token in ("", '"', ")", "}") or depth > _MAX_NESTING:
            raise Invalid(
                "The query's quotes or brackets do not pair up, or are nested too deeply.",
                "Close each quote and bracket.",
            )
        if token in _CLOSERS:
            terms = self._terms(_CLOSERS[token], operator, depth + 1)
            return _every(terms) if token == "(" else _some(terms)
        if token == "-" and self._has_operand():
            self._negated = not self._negated
            test = self._term(self._next(), operator, depth + 1)
            self._negated = not self._negated
            return lambda it: None if (verdict := test(it)) is None else not verdict
        if re.fullmatch(r"\w+:", token) and self._has_operand():
            test = self._term(self._next(), token[:-1].lower(), depth + 1)
            return _unknown if operator else test
        return self._condition(operator, token.strip('"').casefold())

    def _condition(self, operator: str, value: str) -> Test:
        if operator in _HEADERS:
            return self._header(operator, value)
        words = _words(value)
        match operator, value:
            case "", _ if words.strip():
                return lambda it: words in it.words or _absence_in(it)
            case "in" | "is" | "label", _:
                return self._place(loose(value))
            case "category", "primary":
                return lambda it: _TABS.isdisjoint(it.message.labels)
            case "category", _ if (tab := f"CATEGORY_{value.upper()}") in _TABS:
                return lambda it: tab in it.message.labels
            case "has", "attachment":
                return lambda it: None if it.content is None else has_files(it.content)
            case "filename", _:
                return lambda it: None if it.content is None else words in _words(*it.file_names)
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
        words = _words(self._owner if value == "me" and operator != "subject" else value)
        sent_by_owner = (operator, value) == ("from", "me")
        return lambda it: (
            words in _words(*map(it.message.headers.get, _HEADERS[operator]))
            or (sent_by_owner and SENT in it.message.labels)
        )

    def _place(self, name: str) -> Test:
        self.reaches_trash |= name in ("trash", "anywhere") and not self._negated
        if name in _UNSEARCHED and not (self._negated or self._has_choices):
            self.confined_to.add(_UNSEARCHED[name])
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
    """A word that was not found may lie in a body not yet fetched, or inside a file."""
    return None if candidate.content is None or has_files(candidate.content) else False


def _every(tests: list[Test]) -> Test:
    return lambda it: _decided_by(False, (test(it) for test in tests))


def _some(tests: list[Test]) -> Test:
    return lambda it: _decided_by(True, (test(it) for test in tests))


def _decided_by(decisive: bool, verdicts: Iterable[bool | None]) -> bool | None:
    seen = set(verdicts)
    return decisive if decisive in seen else None if None in seen else not decisive


def _words(*texts: str) -> str:
    """Each word between spaces, so that `in` finds whole words and phrases within one text."""
    return "".join(f" {' '.join(_WORDS.findall(text.casefold()))} " for text in texts)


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
