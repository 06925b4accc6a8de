"""Gmail's search syntax as a tree: parsing it, writing it out again, and simplifying it.

This is the only parser of queries. A provider is sent `render(tree)`, never the text as typed, so
it cannot read a query differently from the guard that judged it.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mailward.errors import Invalid

MAX_DEPTH = 30
AROUND = "AROUND"
"""The operator of the term that stands between two words in `a AROUND 5 b`."""

OPERATORS = frozenset(
    {"from", "to", "cc", "bcc", "subject", "list", "deliveredto", "rfc822msgid", "filename"}
    | {"has", "in", "is", "label", "category", "larger", "smaller", "size"}
    | {"after", "before", "older", "newer", "older_than", "newer_than"}
)

_TOKEN = re.compile(
    r"""(?P<close>[)}])
      | (?P<either>\||OR(?![^\s(){}"|]))
      | (?P<minus>-(?=[^\s)}|]))
      | AROUND\s++(?P<around>[0-9]{1,3})(?![^\s(){}"|])
      | (?P<operator>[A-Za-z][A-Za-z0-9_]*+):(?!//)
      | (?P<open>[({])
      | "(?P<phrase>[^"]*+)"
      | (?P<word>[^\s(){}"|]++)""",
    re.VERBOSE,
)
_VALUE = re.compile(r'\s*+(?:(?P<open>[({])|"(?P<phrase>[^"]*+)"|(?P<word>[^\s(){}"|]++))')
_NEEDS_NO_QUOTES = re.compile(r'(?![-+]|(?:OR|AND|AROUND)\Z)[^\s(){}"|:]+')
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


@dataclass(frozen=True, slots=True)
class Term:
    operator: str  # lower case; empty for free text
    value: str
    quoted: bool = False


@dataclass(frozen=True, slots=True)
class Group:
    any: bool  # one member is enough
    members: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Not:
    member: "Node"


Node = Term | Group | Not
EVERYTHING, NOTHING = Group(False, ()), Group(True, ())


def parse(text: str) -> Node:
    """Return the tree of a query, or raise Invalid. As in Gmail, OR binds tighter than a space."""
    text = re.sub("[“”„]", '"', " ".join(text.split()))
    if text.count('"') % 2 or any(character < " " for character in text):
        raise _malformed("it has an unclosed quotation mark or a control character")
    return _Parser(text).group("", "", 0)


def render(node: Node) -> str:
    """Return text that parses to this tree. It never starts with OR, so terms can go before it."""
    if isinstance(node, Group) and not node.any:
        return " ".join(map(_operand, node.members))
    return _operand(node)


def conjuncts(node: Node) -> tuple[Node, ...]:
    """Return the parts of a query that every match must satisfy."""
    return node.members if isinstance(node, Group) and not node.any else (node,)


def terms(node: Node, negated: bool = False) -> Iterator[tuple[Term, bool]]:
    """Yield each term, and whether it is negated."""
    if isinstance(node, Term):
        yield node, negated
    elif isinstance(node, Not):
        yield from terms(node.member, not negated)
    else:
        for member in node.members:
            yield from terms(member, negated)


def assume(node: Node, truth: Callable[[Term, bool], bool | None], negated: bool = False) -> Node:
    """Return the query that is left once `truth(term, negated)` has decided some of its terms.

    A term for which it gives None stays. The result may be EVERYTHING or NOTHING.
    """
    if isinstance(node, Term):
        verdict = truth(node, negated)
        return node if verdict is None else EVERYTHING if verdict else NOTHING
    if isinstance(node, Not):
        return _negation(assume(node.member, truth, not negated))
    return _group(node.any, [assume(member, truth, negated) for member in node.members])


def words(*texts: str) -> str:
    """Return each word between spaces, so that `in` finds whole words and phrases in one text."""
    return "".join(f" {' '.join(_WORD.findall(text.casefold()))} " for text in texts)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    def group(self, opener: str, operator: str, depth: int) -> Node:
        """Parse up to the closing bracket. `operator` is the one before it, as in from:{a b}."""
        members: list[list[Node]] = []
        joining = False
        while (token := self._next()) and not token["close"]:
            if token["either"]:
                if not members:
                    raise _malformed("OR has nothing before it")
                joining = True
            elif token["word"] not in ("AND", "-"):
                if not joining:
                    members.append([])
                members[-1].append(self._node(token, operator, depth))
                joining = False
        if opener + (token[0] if token else "") not in ("", "()", "{}"):
            raise _malformed("its brackets do not match")
        if joining:
            raise _malformed("OR has nothing after it")
        if opener and not members:
            raise _malformed("a pair of brackets is empty")
        return _group(opener == "{", [_group(True, choices) for choices in members])

    def _node(self, token: re.Match[str] | None, operator: str, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise _malformed(f"it is nested more than {MAX_DEPTH} deep")
        match token and token.lastgroup:
            case "minus":
                return _negation(self._node(self._next(), operator, depth + 1))
            case "operator" if token:
                return self._after_colon(token["operator"], operator, depth)
            case "open" if token:
                return self.group(token["open"], operator, depth + 1)
            case "around" if token:
                return Term(AROUND, token["around"])
            case "phrase" if token:
                return Term(operator, token["phrase"], quoted=True)
            case "word" if token:
                word = token["word"]
                if word.startswith("+") and len(word) > 1 and not operator:
                    return Term("", word[1:], quoted=True)
                return Term(operator, word, quoted=not _NEEDS_NO_QUOTES.fullmatch(word))
        raise _malformed("a term is empty after its minus or its operator")

    def _after_colon(self, name: str, around: str, depth: int) -> Node:
        """Parse an operator's value. An unknown name with none, as in `Re: Lunch`, is a word."""
        value = _VALUE.match(self._text, self._position)
        is_apart = not value or value[0].startswith(" ")
        if name.lower() in ("re", "fw", "fwd") or (is_apart and name.lower() not in OPERATORS):
            return Term(around, f"{name}:", quoted=True)
        self._position = value.end() if value else self._position
        return self._node(value, name.lower(), depth)

    def _next(self) -> re.Match[str] | None:
        token = _TOKEN.search(self._text, self._position)
        self._position = token.end() if token else len(self._text)
        return token


def _group(any_: bool, members: list[Node]) -> Node:
    if (decisive := EVERYTHING if any_ else NOTHING) in members:
        return decisive
    flat: list[Node] = []
    for member in members:
        flat += member.members if isinstance(member, Group) and member.any == any_ else [member]
    return flat[0] if len(flat) == 1 else Group(any_, tuple(flat))


def _negation(node: Node) -> Node:
    if isinstance(node, Group) and not node.members:
        return Group(not node.any, ())
    return node.member if isinstance(node, Not) else Not(node)


def _operand(node: Node) -> str:
    if isinstance(node, Not):
        return f"-{_operand(node.member)}"
    if isinstance(node, Group):
        return "({})".format((" OR " if node.any else " ").join(map(_operand, node.members)))
    if node.operator == AROUND:
        return f"{AROUND} {node.value}"
    value = f'"{node.value}"' if node.quoted else node.value
    return f"{node.operator}:{value}" if node.operator else value


def _malformed(reason: str) -> Invalid:
    return Invalid(f"The query cannot be read: {reason}.", "Put literal text in double quotes.")
