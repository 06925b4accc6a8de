"""Reading the model's search text: is it well formed, what does it match on, and which days."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from enum import IntEnum

from mailward.errors import Invalid

MAX_CHARACTERS = 2048

_TOKEN = re.compile(r'\s+|[(){}]|(?:"[^"]*"|[^\s(){}"])+')
_TERM = re.compile(r"(?P<sign>-?)(?P<operator>[a-zA-Z_0-9]+):(?P<value>.*)")
_QUOTED = re.compile(r'"([^"]+)"')
_ONE_WORD = re.compile(r"[\w@][\w.@+=/'<>&-]*|<[\w.@+=/$%-]+>")
_DAY = re.compile(r"([0-9]{4})[/-]([0-9]{1,2})[/-]([0-9]{1,2})")
_INSTANT = re.compile("[0-9]{9,11}")
_COULD_BE_A_TOKEN = re.compile(r"\d|[a-zA-Z_-]{16}")
_CLOSERS = {"(": ")", "{": "}"}
_CONNECTIVES = {"OR", "AND", "|"}
_DATE_OPERATORS = {"after", "before", "older", "newer"}
_BINS = {"spam", "trash", "anywhere"}
# A number that stands as a word, as in from:code.482913, could match a code in a sender's name.
_PARTY = r"[^0-9]+|(?!.*(?<![a-z0-9])[0-9]{3,}(?![a-z0-9]))\S*[@.]\S+"

# Gmail searches a term that it does not understand as text, so `is:482913` could match "your code
# is 482913". Only these forms are known not to look at the text.
_BROWSING = {
    "in": "inbox|sent|drafts?|spam|trash|anywhere|snoozed|archive|chats?|important|starred",
    "is": "unread|read|starred|unstarred|important|snoozed|muted|sent|drafts?",
    "category": "primary|personal|social|promotions|updates|forums|reservations|purchases",
    "label": ".+",
    **dict.fromkeys(("newer_than", "older_than"), "[0-9]{1,5}[hdmy]"),
    **dict.fromkeys(_DATE_OPERATORS, "[0-9]+"),
}
_DESCRIBING = {
    "has": "attachment|userlabels|nouserlabels|drive|document|spreadsheet|presentation|youtube",
    "rfc822msgid": r"\S+@\S+",
    "filename": "pdf|docx?|xlsx?|pptx?|csv|txt|zip|ics|eml|png|jpe?g",
    **dict.fromkeys(("larger", "smaller", "size"), "[0-9]{1,10}[km]?b?"),
    **dict.fromkeys(("from", "to", "cc", "bcc", "deliveredto", "list"), _PARTY),
}


class QueryScope(IntEnum):
    """How deep into a message a query looks."""

    FOLDERS = 0  # labels and dates
    HEADERS = 1  # people, sizes and kinds of file
    WORDS = 2
    DIGITS = 3  # text that could be a guess at any code or token


@dataclass(frozen=True)
class Search:
    text: str = ""
    reach: QueryScope = QueryScope.FOLDERS
    spam_and_trash: bool = False
    names_a_day: bool = False
    names_a_place: bool = False  # it asks for a folder or a label
    guesses: frozenset[str] = frozenset()  # the numbers and tokens that it looks for in text

    def narrowed(self, *terms: str) -> "Search":
        """Add terms of our own. They go first, and the text cannot start with OR to undo them."""
        return replace(self, text=" ".join((*terms, self.text)).strip())


@dataclass(frozen=True)
class _Scope:
    """What governs a term: the `-` and the operator before it, or before a bracket around it."""

    operator: str = ""
    negated: bool = False


def read_query(text: str, zone: tzinfo | None) -> Search:
    """Check a query, and turn its days into instants: Gmail would read them as Pacific time."""
    tokens = _tokens(text)
    groups = [_Scope()]
    search = Search()
    for index, token in enumerate(tokens):
        if token in _CLOSERS:
            lead = tokens[index - 1] if index else ""
            groups.append(_split(lead, groups[-1])[0] if _leads_group(lead) else groups[-1])
        elif token in _CLOSERS.values():
            groups.pop()
        elif _is_term(tokens, index):
            scope, value = _split(token, groups[-1])
            if scope.operator in _DATE_OPERATORS and not _INSTANT.fullmatch(value):
                instant = _midnight(value.strip('"'), zone)
                tokens[index], value = token.removesuffix(value) + instant, instant
                search = replace(search, names_a_day=True)
            search = _with_term(search, scope, value)
    return replace(search, text="".join(tokens))


def after_term(seconds: int) -> str:
    """No term at all for the start of time: Gmail is not known to read `after:0` as a date."""
    return f"after:{seconds}" if seconds > 0 else ""


def query_value(text: str) -> str:
    """Text from a mail, such as an address, as one value that cannot become an operator."""
    if re.fullmatch(r"\w[\w.@+=-]*", text):
        return text
    return '"{}"'.format(" ".join(re.sub(r"[^\w.@+='-]", " ", text).split()))


def guessable_words(text: str) -> Iterator[str]:
    """Those with a digit, or as long as a token, in the form in which a search compares them."""
    words = re.finditer(r"\w+", unicodedata.normalize("NFKC", text).casefold())
    return (word[0] for word in words if _COULD_BE_A_TOKEN.search(word[0]))


def _tokens(text: str) -> list[str]:
    """Terms, brackets and single spaces. The quotation marks and brackets are known to pair."""
    if len(text) > MAX_CHARACTERS:
        raise Invalid(f"A query can have at most {MAX_CHARACTERS} characters.", "Shorten it.")
    text = re.sub("[“”„]", '"', " ".join(text.split()))
    if text.count('"') % 2 or any(character < " " for character in text):
        raise _malformed("an unclosed quotation mark or a control character")
    tokens = _TOKEN.findall(text)
    if tokens and _CONNECTIVES & {tokens[0], tokens[-1]}:
        raise _malformed("OR or AND with nothing on one side")
    awaited = []
    for token in tokens:
        if token in _CLOSERS:
            awaited.append(_CLOSERS[token])
        elif token in _CLOSERS.values() and (not awaited or awaited.pop() != token):
            raise _malformed("a bracket that closes nothing")
    if awaited:
        raise _malformed("an unclosed bracket")
    return tokens


def _leads_group(token: str) -> bool:
    """As in -(a b) and from:(a OR b)."""
    term = _TERM.fullmatch(token)
    if term is None:
        return token == "-"
    return not term["value"] and term["operator"].lower() in _BROWSING | _DESCRIBING


def _is_term(tokens: list[str], index: int) -> bool:
    token = tokens[index]
    if token == " " or token in _CONNECTIVES:
        return False
    before_a_group = index + 1 < len(tokens) and tokens[index + 1] in _CLOSERS
    return not (before_a_group and _leads_group(token))


def _split(token: str, around: _Scope) -> tuple[_Scope, str]:
    negated = around.negated != token.startswith("-")
    if term := _TERM.fullmatch(token):
        return _Scope(term["operator"].lower(), negated), term["value"]
    return _Scope(around.operator, negated), token.removeprefix("-")


def _with_term(search: Search, scope: _Scope, value: str) -> Search:
    is_place = scope.operator in ("in", "label") and not scope.negated
    is_bin = is_place and value.strip('"').lower() in _BINS
    reach = _reach(scope.operator, value)
    guesses = guessable_words(f"{scope.operator} {value}") if reach is QueryScope.DIGITS else ()
    return replace(
        search,
        reach=max(search.reach, reach),
        guesses=search.guesses.union(guesses),
        spam_and_trash=search.spam_and_trash or is_bin,
        names_a_place=search.names_a_place or is_place,
    )


def _reach(operator: str, value: str) -> QueryScope:
    # Gmail could split any other value, such as ""482913, and search the rest of it as text.
    quoted = _QUOTED.fullmatch(value)
    if quoted or _ONE_WORD.fullmatch(value):
        plain = (quoted[1] if quoted else value).lower()
        for forms, reach in ((_BROWSING, QueryScope.FOLDERS), (_DESCRIBING, QueryScope.HEADERS)):
            if operator in forms and re.fullmatch(forms[operator], plain):
                return reach
    text = unicodedata.normalize("NFKC", f"{operator} {value}")
    return QueryScope.DIGITS if _COULD_BE_A_TOKEN.search(text) else QueryScope.WORDS


def _midnight(day: str, zone: tzinfo | None) -> str:
    with suppress(ValueError, OverflowError, OSError):
        if match := _DAY.fullmatch(day):
            year, month, number = map(int, match.groups())
            return str(max(0, int(datetime(year, month, number, tzinfo=zone).timestamp())))
    raise Invalid(f"{day!r} is not a date that can be read.", "Write it as in after:2026/12/31.")


def _malformed(fault: str) -> Invalid:
    return Invalid(f"The query has {fault}.", "Correct it and search again.")
