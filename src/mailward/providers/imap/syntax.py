"""Gmail's search syntax as a tree, for servers that do not speak it."""

import re
from dataclasses import dataclass

from mailward.errors import Invalid

MAX_DEPTH = 20

_TOKEN = re.compile(
    r"""(?P<close>[)}])
      | (?P<minus>-(?=[^\s)}]))
      | (?P<operator>[A-Za-z][A-Za-z0-9_]*+):(?!//)
      | (?P<open>[({])
      | "(?P<phrase>[^"]*+)"?
      | (?P<word>[^\s(){}"]++)""",
    re.VERBOSE,
)
_VALUE = re.compile(r'\s*+(?:(?P<open>[({])|"(?P<phrase>[^"]*+)"?|(?P<word>[^\s(){}"]++))')


@dataclass(frozen=True, slots=True)
class Term:
    operator: str  # lower case; empty for free text
    value: str


@dataclass(frozen=True, slots=True)
class Group:
    any: bool  # one member is enough
    members: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Not:
    member: "Node"


Node = Term | Group | Not


def parse(text: str) -> Group:
    """As in Gmail, OR binds tighter than the space between terms."""
    return _Parser(text).group("", "", 0)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    def group(self, opener: str, operator: str, depth: int) -> Group:
        """`operator` is the one before the bracket, as in from:{a b}."""
        members: list[list[Node]] = []
        joining = False
        while (token := self._next()) and not token["close"]:
            if token["word"] in ("OR", "|"):
                if not members:
                    raise _malformed("OR has nothing before it")
                joining = True
            elif token["word"] != "AND":
                node = self._node(token, operator, depth)
                if joining:
                    members[-1].append(node)
                else:
                    members.append([node])
                joining = False
        if opener + (token[0] if token else "") not in ("", "()", "{}"):
            raise _malformed("its brackets do not match")
        if joining:
            raise _malformed("OR has nothing after it")
        if opener and not members:
            raise _malformed("a pair of brackets is empty")
        either = (each[0] if len(each) == 1 else Group(True, tuple(each)) for each in members)
        return Group(opener == "{", tuple(either))

    def _node(self, token: re.Match[str] | None, operator: str, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise _malformed(f"it is nested more than {MAX_DEPTH} deep")
        if not token or token.lastgroup == "close":
            raise _malformed("a minus or an operator has nothing after it")
        if token.lastgroup == "minus":
            return Not(self._node(self._next(), operator, depth + 1))
        if token.lastgroup == "operator":
            name = token["operator"].lower()
            if name in ("re", "fw", "fwd"):  # a pasted subject line
                return Term(operator, token[0])
            value = _VALUE.match(self._text, self._position)
            self._position = value.end() if value else self._position
            return self._node(value, name, depth)
        if token.lastgroup == "open":
            return self.group(token["open"], operator, depth + 1)
        if token["word"] == "AROUND":
            return Term("around", "")
        word = token["word"]
        return Term(operator, (word.removeprefix("+") or word) if word else token["phrase"])

    def _next(self) -> re.Match[str] | None:
        token = _TOKEN.search(self._text, self._position)
        self._position = token.end() if token else len(self._text)
        return token


def _malformed(reason: str) -> Invalid:
    return Invalid(f"The query cannot be read: {reason}.", "Put literal text in double quotes.")
