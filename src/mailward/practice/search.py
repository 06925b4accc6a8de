"""Gmail's search language: a query becomes a test of one message."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from mailward.practice import mime
from mailward.practice.errors import Refusal
from mailward.practice.labels import CATEGORIES, SYSTEM_LABELS, Label, loose_name
from mailward.practice.message import Message

Test = Callable[[Message], bool]

_MAX_NESTING = 50
_TOKEN = re.compile(r'[(){}]|-(?=\S)|[A-Za-z_0-9]+:(?=\S)|"[^"]*"?|[^\s(){}"]+')
# Scripts written without spaces are matched letter by letter.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_HEADERS = {
    "from": ("from",),
    "to": ("to", "cc", "bcc"),
    "cc": ("cc",),
    "bcc": ("bcc",),
    "subject": ("subject",),
    "list": ("list-id",),
    "deliveredto": ("delivered-to",),
}
_PLACES = {loose_name(label): label for label in SYSTEM_LABELS} | {
    "drafts": "DRAFT",
    "chats": "CHAT",
}
_CATEGORIES = {name.lower(): f"CATEGORY_{name}" for name in CATEGORIES}
_SECONDS = {"h": 3600, "d": 86_400, "m": 30 * 86_400, "y": 365 * 86_400}
_BYTES = {"": 1, "k": 1024, "m": 1024 * 1024}


class Query:
    """A parsed query. Unknown operators are searched as text, and brackets may be unbalanced."""

    def __init__(self, text: str, labels: Mapping[str, Label], owner: str, now: float) -> None:
        self.reaches_spam_and_trash = False
        self._now = now
        self._labels = labels
        self._owner = owner
        self._tokens = _TOKEN.findall(text)[::-1]
        terms = self._sequence("", "", 0)
        self.matches: Test = _all(terms)
        self.earliest = max((it.moment for it in terms if isinstance(it, _Since)), default=None)
        """No match is older than this, in milliseconds, so a search can stop there."""

    def _sequence(self, closer: str, operator: str, depth: int) -> list[Test]:
        """The terms up to `closer`. OR binds its two neighbours tighter than a space does."""
        groups: list[list[Test]] = []
        joins = False
        while self._tokens and (token := self._tokens.pop()) != closer:
            if token in ("OR", "|"):
                joins = bool(groups)
            elif token == "AROUND" and groups and self._tokens and self._tokens[-1].isdecimal():
                self._tokens.pop()  # Both words are required; their distance is not checked.
            elif token not in ("AND", ")", "}"):
                if not joins:
                    groups.append([])
                groups[-1].append(self._term(token, operator, depth))
                joins = False
        return [_any(group) for group in groups]

    def _term(self, token: str, operator: str, depth: int) -> Test:
        if depth > _MAX_NESTING:
            raise Refusal(400, "Invalid search query")
        if token == "(":
            return _all(self._sequence(")", operator, depth + 1))
        if token == "{":
            return _any(self._sequence("}", operator, depth + 1))
        if self._tokens and self._tokens[-1] not in (")", "}"):
            if token == "-":
                reached = self.reaches_spam_and_trash
                negated = self._term(self._tokens.pop(), operator, depth + 1)
                self.reaches_spam_and_trash = reached
                return lambda message: not negated(message)
            if re.fullmatch(r"\w+:", token):
                if not operator:
                    return self._term(self._tokens.pop(), token[:-1].lower(), depth + 1)
                token += self._tokens.pop()
        value = token.strip('"')
        return self._operator(operator, value) or _has_words("text", f"{operator} {value}")

    def _operator(self, operator: str, value: str) -> Test | None:
        lowered = value.lower()
        if operator in ("from", "to", "cc", "bcc") and lowered == "me":
            names_owner = _has_words(operator, self._owner)
            return _any([_has_label("SENT"), names_owner]) if operator == "from" else names_owner
        if operator in _HEADERS or operator == "filename":
            return _has_words(operator, value)
        match operator, lowered:
            case "in" | "is" | "label", _:
                return self._place(loose_name(value))
            case "category", "primary":
                others = set(_CATEGORIES.values()) - {"CATEGORY_PERSONAL"}
                return lambda message: others.isdisjoint(message.labels)
            case "category", _:
                return _has_label(_CATEGORIES.get(lowered, ""))
            case "has", "attachment":
                return lambda message: bool(_words_of(message, "filename").strip())
            case "has", "userlabels" | "nouserlabels":
                wanted = lowered == "userlabels"
                return lambda message: bool(message.labels.difference(SYSTEM_LABELS)) == wanted
            case "rfc822msgid", _:
                return lambda message: message.header("Message-ID").strip("<>") == value.strip("<>")
            case "larger" | "size" | "smaller", _:
                return _size_test(operator, lowered)
            case "after" | "newer" | "newer_than" | "before" | "older" | "older_than", _:
                return _date_test(operator, lowered, self._now)
        return None

    def _place(self, name: str) -> Test:
        if name in ("anywhere", "spam", "trash"):
            self.reaches_spam_and_trash = True
        if name == "anywhere":
            return lambda message: True
        if name == "read":
            return lambda message: "UNREAD" not in message.labels
        named = (label.id for label in self._labels.values() if loose_name(label.name) == name)
        return _has_label(_PLACES.get(name) or next(named, ""))


def _all(tests: list[Test]) -> Test:
    def passes_all(message: Message) -> bool:
        for test in tests:  # noqa: SIM110 (a generator takes three times as long)
            if not test(message):
                return False
        return True

    return tests[0] if len(tests) == 1 else passes_all


def _any(tests: list[Test]) -> Test:
    searches = [test for test in tests if isinstance(test, _HasAnyOf)]
    if len(searches) == len(tests) > 1 and len({each.field for each in searches}) == 1:
        return _HasAnyOf(searches[0].field, [one for each in searches for one in each.phrases])
    return tests[0] if len(tests) == 1 else lambda message: any(test(message) for test in tests)


def _has_label(label_id: str) -> Test:
    return lambda message: label_id in message.labels


def _has_words(field: str, phrase: str) -> Test:
    wanted = _words(phrase)
    if not wanted.strip():
        return lambda message: False
    return _HasAnyOf(field, [wanted])


class _HasAnyOf:
    """One test for many words, so that a long list of them does not slow every benchmark."""

    def __init__(self, field: str, phrases: list[str]) -> None:
        self.field = field
        self.phrases = phrases
        self._openings = {phrase.split()[0] for phrase in phrases}

    def __call__(self, message: Message) -> bool:
        words = _words_of(message, self.field)
        if len(self.phrases) == 1:
            return self.phrases[0] in words
        return not self._openings.isdisjoint(words.split()) and any(
            phrase in words for phrase in self.phrases
        )


def _size_test(operator: str, value: str) -> Test | None:
    if not (found := re.fullmatch(r"([0-9]{1,15})([km]?)b?", value)):
        return None
    size = int(found[1]) * _BYTES[found[2]]
    if operator == "smaller":
        return lambda message: len(message.raw) < size
    return lambda message: len(message.raw) > size


@dataclass(frozen=True, slots=True)
class _Since:
    moment: float

    def __call__(self, message: Message) -> bool:
        return message.internal_date >= self.moment


def _date_test(operator: str, value: str, now: float) -> Test | None:
    seconds = _seconds_ago(value, now) if operator.endswith("_than") else _epoch_seconds(value)
    if seconds is None:
        return None
    moment = seconds * 1000
    if operator.startswith(("after", "newer")):
        return _Since(moment)
    return lambda message: message.internal_date < moment


def _seconds_ago(value: str, now: float) -> float | None:
    found = re.fullmatch(r"([0-9]{1,9})([hdmy])", value)
    return now - int(found[1]) * _SECONDS[found[2]] if found else None


def _epoch_seconds(value: str) -> float | None:
    """Epoch seconds as given, or a date's midnight in Pacific time."""
    if re.fullmatch(r"[0-9]{1,12}", value):
        return int(value)
    for form in ("%Y/%m/%d", "%Y-%m-%d", "%m/%d/%Y"):
        try:
            day = datetime.strptime(value, form)
        except ValueError:
            continue
        return day.replace(tzinfo=ZoneInfo("America/Los_Angeles")).timestamp()
    return None


def _words(text: str) -> str:
    """The words with one space round each, so that `in` finds whole words and phrases."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _words_of(message: Message, field: str) -> str:
    if message.search_words is None:
        message.search_words = {}
    if field not in message.search_words:
        message.search_words[field] = "".join(_words(text) for text in _texts(message, field))
    return message.search_words[field]


def _texts(message: Message, field: str) -> list[str]:
    if field in _HEADERS:
        return mime.header_values(message.raw, _HEADERS[field])
    root = message.root
    filenames = [part.filename for part in root.walk() if part.filename]
    if field == "filename":
        return filenames
    headers = mime.header_values(message.raw, ("from", "to", "cc", "bcc", "subject"))
    # Gmail also searches inside PDF and Office files; text files stand in for them all.
    files = [part.text for part in root.walk() if part.filename and part.type.startswith("text/")]
    return [*headers, *filenames, *files, *mime.readable_texts(root).values()]
