"""Judging the model's query: which terms look at text, and which days and places it names."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from enum import IntEnum

from mailward.errors import Invalid
from mailward.mail.query import Group, Node, Not, Term, parse, render, terms

MAX_CHARACTERS = 2048

_ONE_WORD = re.compile(r"[\w@][\w.@+=/'<>&-]*|<[\w.@+=/$%-]+>")
_DAY = re.compile(r"([0-9]{4})[/-]([0-9]{1,2})[/-]([0-9]{1,2})")
_INSTANT = re.compile("[0-9]{9,11}")
_COULD_BE_A_TOKEN = re.compile(r"\d|[a-zA-Z_-]{16}")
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
    """A query that `read_query` has judged, or one of the server's own, which is trusted."""

    text: str = ""
    reach: QueryScope = QueryScope.FOLDERS
    spam_and_trash: bool = False
    names_a_day: bool = False
    names_a_place: bool = False  # it asks for a folder or a label
    text_terms: frozenset[Term] = frozenset()  # the model's terms that look at text
    from_model: bool = False

    @property
    def phrases(self) -> list[str]:
        """The free words and phrases that a match may contain."""
        found = terms(parse(self.text))
        return [term.value for term, negated in found if not (term.operator or negated)]

    def narrowed(self, *terms: str) -> "Search":
        """Return it with terms of our own before it."""
        return replace(self, text=" ".join((*terms, self.text)).strip())


def read_query(text: str, zone: tzinfo | None) -> Search:
    """Parse and judge a query. Its days become instants: Gmail would read them as Pacific time."""
    if len(text) > MAX_CHARACTERS:
        raise Invalid(f"A query can have at most {MAX_CHARACTERS} characters.", "Shorten it.")
    typed = parse(text)
    tree = _with_instants(typed, zone)
    reaches = {term: _reach(term) for term, _ in terms(tree)}
    wanted = [(term.operator, term.value.lower()) for term, minus in terms(tree) if not minus]
    return Search(
        render(tree),
        reach=max(reaches.values(), default=QueryScope.FOLDERS),
        spam_and_trash=any(op in ("in", "is", "label") and name in _BINS for op, name in wanted),
        names_a_day=tree != typed,
        names_a_place=any(op in ("in", "label") for op, _ in wanted),
        text_terms=frozenset(term for term, reach in reaches.items() if reach >= QueryScope.WORDS),
        from_model=True,
    )


def after_term(seconds: int) -> str:
    """Return `after:` that instant; nothing for 0, which Gmail is not known to read as a date."""
    return f"after:{seconds}" if seconds > 0 else ""


def query_value(text: str) -> str:
    """Return text from a mail, such as an address, as one value that cannot become an operator."""
    if re.fullmatch(r"\w[\w.@+=-]*", text):
        return text
    return '"{}"'.format(" ".join(re.sub(r"[^\w.@+='-]", " ", text).split()))


def _with_instants(node: Node, zone: tzinfo | None) -> Node:
    if isinstance(node, Not):
        return Not(_with_instants(node.member, zone))
    if isinstance(node, Group):
        return Group(node.any, tuple(_with_instants(member, zone) for member in node.members))
    if node.operator in _DATE_OPERATORS and not _INSTANT.fullmatch(node.value):
        return Term(node.operator, _midnight(node.value, zone))
    return node


def _reach(term: Term) -> QueryScope:
    # Gmail could split any other value, and search the rest of it as text.
    if term.quoted or _ONE_WORD.fullmatch(term.value):
        for forms, reach in ((_BROWSING, QueryScope.FOLDERS), (_DESCRIBING, QueryScope.HEADERS)):
            if term.operator in forms and re.fullmatch(forms[term.operator], term.value.lower()):
                return reach
    text = unicodedata.normalize("NFKC", f"{term.operator} {term.value}")
    return QueryScope.DIGITS if _COULD_BE_A_TOKEN.search(text) else QueryScope.WORDS


def _midnight(day: str, zone: tzinfo | None) -> str:
    with suppress(ValueError, OverflowError, OSError):
        if match := _DAY.fullmatch(day):
            year, month, number = map(int, match.groups())
            zone = zone or (UTC if year <= 1970 else None)  # Windows has no local time that early
            return str(max(0, int(datetime(year, month, number, tzinfo=zone).timestamp())))
    raise Invalid(f"{day!r} is not a date that can be read.", "Write it as in after:2026/12/31.")
