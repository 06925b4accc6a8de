"""Reading the model's search text: is it well formed, what does it match on, and which days."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from enum import IntEnum

from mailward.errors import Invalid

MOST_CHARACTERS = 2048

_TOKEN = re.compile(r'\s+|[(){}]|(?:"[^"]*"|[^\s(){}"])+')
_TERM = re.compile(r"(?P<sign>[-+]*)(?P<operator>[a-zA-Z_0-9]+):(?P<value>.*)", re.DOTALL)
_DAY = re.compile(r"([0-9]{4})[/-]([0-9]{1,2})[/-]([0-9]{1,2})")
_CLOSERS = {"(": ")", "{": "}"}
_CONNECTIVES = {"OR", "AND", "|"}
_DATE_OPERATORS = {"after", "before", "older", "newer"}
_PARTY = r"[^0-9]+|\S+[@.]\S+"

# Gmail searches a term that it does not understand as text, so `is:482913` could match "your code
# is 482913". Only these forms are known not to look at the text.
_BROWSING = {
    "in": "inbox|sent|drafts?|spam|trash|anywhere|snoozed|archive|chats?|important|starred",
    "is": "unread|read|starred|unstarred|important|snoozed|muted|sent|drafts?",
    "category": "primary|personal|social|promotions|updates|forums|reservations|purchases",
    "label": ".+",
    **dict.fromkeys(("newer_than", "older_than"), "[0-9]+[hdmy]"),
    **dict.fromkeys(_DATE_OPERATORS, "[0-9]+"),
}
_DESCRIBING = {
    "has": "attachment|userlabels|nouserlabels|drive|document|spreadsheet|presentation|youtube",
    "rfc822msgid": r"\S+@\S+",
    "filename": "pdf|docx?|xlsx?|pptx?|csv|txt|zip|ics|eml|png|jpe?g",
    **dict.fromkeys(("larger", "smaller", "size"), "[0-9]+[km]?b?"),
    **dict.fromkeys(("from", "to", "cc", "bcc", "deliveredto", "list"), _PARTY),
}


class Reach(IntEnum):
    """How deep into a message a query looks."""

    FOLDERS = 0  # labels and dates
    HEADERS = 1  # people, sizes and kinds of file
    WORDS = 2
    DIGITS = 3  # text that could be a guess at any code or token


@dataclass(frozen=True)
class Search:
    text: str = ""
    reach: Reach = Reach.FOLDERS
    spam_and_trash: bool = False
    names_a_day: bool = False

    def narrowed(self, *terms: str) -> "Search":
        """Add terms of our own. They go first, and the text cannot start with OR to undo them."""
        return replace(self, text=" ".join((*terms, self.text)).strip())


def read_query(text: str, zone: tzinfo | None) -> Search:
    """Check a query, and turn its days into instants: Gmail would read them as Pacific time."""
    if len(text) > MOST_CHARACTERS:
        raise Invalid(f"A query can have at most {MOST_CHARACTERS} characters.", "Shorten it.")
    text = re.sub("[“”„]", '"', " ".join(text.split()))
    if text.count('"') % 2 or any(character < " " for character in text):
        raise _malformed("an unclosed quotation mark or a control character")
    tokens = _TOKEN.findall(text)
    if tokens and _CONNECTIVES & {tokens[0], tokens[-1]}:
        raise _malformed("OR or AND with nothing on one side")

    groups: list[tuple[str, str]] = []  # the closing bracket, and the operator that governs it
    opening = ""  # an operator with no value, as in from:(a OR b)
    reach, spam_and_trash, names_a_day = Reach.FOLDERS, False, False
    for index, token in enumerate(tokens):
        operator, value = groups[-1][1] if groups else "", token
        if token in _CLOSERS:
            groups.append((_CLOSERS[token], opening or operator))
        elif token in _CLOSERS.values():
            if not groups or groups.pop()[0] != token:
                raise _malformed("a bracket that closes nothing")
        elif token not in (" ", "-", *_CONNECTIVES):
            if term := _TERM.fullmatch(token):
                operator, value = term["operator"].lower(), term["value"]
                if not value and "".join(tokens[index + 1 : index + 2]) in _CLOSERS:
                    opening = operator
                    continue
                if operator in _DATE_OPERATORS and not re.fullmatch("[0-9]{9,11}", value):
                    value, names_a_day = _midnight(value.strip('"'), zone), True
                    tokens[index] = f"{term['sign']}{operator}:{value}"
            value = value.strip('"').lower()
            reach = max(reach, _reach(operator, value, token))
            spam_and_trash |= operator in ("in", "label") and value in ("spam", "trash", "anywhere")
        opening = ""
    if groups:
        raise _malformed("an unclosed bracket")
    return Search("".join(tokens), reach, spam_and_trash, names_a_day)


def query_value(text: str) -> str:
    """Text from a mail, such as an address, as one value that cannot become an operator."""
    if re.fullmatch(r"\w[\w.@+=-]*", text):
        return text
    return '"{}"'.format(" ".join(re.sub(r"[^\w.@+='-]", " ", text).split()))


def _reach(operator: str, value: str, token: str) -> Reach:
    if '"' not in value:
        for forms, reach in ((_BROWSING, Reach.FOLDERS), (_DESCRIBING, Reach.HEADERS)):
            if operator in forms and re.fullmatch(forms[operator], value):
                return reach
    could_be_a_token = re.search(r"\d|[a-zA-Z_-]{16}", token)
    return Reach.DIGITS if could_be_a_token else Reach.WORDS


def _midnight(day: str, zone: tzinfo | None) -> str:
    try:
        if match := _DAY.fullmatch(day):
            year, month, number = map(int, match.groups())
            return str(max(0, int(datetime(year, month, number, tzinfo=zone).timestamp())))
    except (ValueError, OverflowError, OSError):
        pass
    raise Invalid(f"{day!r} is not a date that can be read.", "Write it as in after:2026/12/31.")


def _malformed(fault: str) -> Invalid:
    return Invalid(f"The query has {fault}.", "Correct it and search again.")
