"""Finding the style rules that apply to each element, in one pass down the document.

Every step of every selector ("table", ".note" in "table > .note") has one bit, and an element's
matches are one integer. A selector engine that searches backwards from each element can be made
to take exponential time; this cannot.
"""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from mailward.mail.html.css import Declarations, parse_declarations, parse_rules, unescape
from mailward.mail.html.limits import ParseBudget, TooComplex

MAX_SELECTOR_STEPS = 10_000

Attributes = Mapping[str, str | None]
_Test = Callable[[Attributes, bool], bool]  # given also whether the element is a first child

_NAME = r"(?:[\w-]|\\[0-9a-f]{1,6}\s?|\\.)++"
_PIECE = re.compile(
    rf"""(?P<name>[.\#]?{_NAME}|\*) | :(?P<state>root|link|any-link|first-child)(?![\w-])
       | :not\((?P<excluded>[.\#]{_NAME})\)
       | \[\s*+(?P<attribute>[\w-]++)\s*+(?:(?P<operator>[~^$*|]?)=\s*+
           (?P<value>"[^"]*+"|'[^']*+'|[^\s\]]*+)\s*+[is]?)?\]
       | \s*+(?P<combinator>[>+~])\s*+ | \s++""",
    re.VERBOSE,
)
_COMPARISONS: dict[str, Callable[[str, str], bool]] = {
    "": operator.eq,
    "~": lambda actual, wanted: wanted in actual.split(),
    "^": str.startswith,
    "$": str.endswith,
    "*": operator.contains,
    "|": lambda actual, wanted: f"{actual}-".startswith(f"{wanted}-"),
}


@dataclass(slots=True)
class Matches:
    """The selector steps matched so far around the children of one element."""

    parent: int = 0
    ancestors: int = 0
    previous_sibling: int = 0
    earlier_siblings: int = 0
    has_child: bool = False


@dataclass(slots=True)
class _Step:
    combinator: str  # how it relates to the step before; "" for the first
    names: set[str] = field(default_factory=set)  # as in "td", ".note" and "#top"
    tests: list[_Test] = field(default_factory=list)
    is_first_child: bool = False


class Cascade:
    def __init__(self, sheets: Iterable[str], budget: ParseBudget) -> None:
        self._budget = budget
        self._steps: list[_Step] = []
        self._steps_by_name: defaultdict[str, list[int]] = defaultdict(list)
        self._after = dict.fromkeys(("", " ", ">", "+", "~"), 0)
        self._tested = self._last = 0
        self._looks_at_siblings = False
        self._rules: dict[int, tuple[tuple[int, ...], Declarations]] = {}
        self._named: dict[tuple[str, str | None, str | None], int] = {}
        for sheet in sheets:
            budget.spend_on_styles(len(sheet) // 5)
            for selectors, block in parse_rules(sheet):
                declarations = parse_declarations(block)
                if declarations.normal or declarations.important:
                    for selector in selectors.lower().split(","):
                        self._add(_parse_selector(selector.strip()), declarations)

    @property
    def has_rules(self) -> bool:
        return bool(self._steps)

    def match(self, tag: str, attributes: Attributes, around: Matches) -> tuple[int, Matches]:
        """Return the rules that an element matches, and the context for its children."""
        key = tag, attributes.get("class"), attributes.get("id")
        named = self._named.get(key)
        if named is None:
            named = self._named[key] = self._by_name(tag, attributes)
        if not (named or self._looks_at_siblings):
            return 0, Matches(0, around.ancestors) if around.parent else around
        after = self._after
        matched = named & (
            after[""]
            | (around.ancestors << 1 & after[" "])
            | (around.parent << 1 & after[">"])
            | (around.previous_sibling << 1 & after["+"])
            | (around.earlier_siblings << 1 & after["~"])
        )
        if matched & self._tested:
            size = sum(len(value or "") for value in attributes.values())
            for index in _bits(matched & self._tested):
                tests = self._steps[index].tests
                self._budget.spend_on_styles(len(tests) * (1 + size // 200))
                if not all(test(attributes, not around.has_child) for test in tests):
                    matched ^= 1 << index
        around.previous_sibling = matched
        around.earlier_siblings |= matched
        around.has_child = True
        return matched & self._last, Matches(matched, around.ancestors | matched)

    def styles(self, rules: int, inline: str) -> dict[str, str]:
        """Return the winning value of each property."""
        self._budget.spend_on_styles(2 * rules.bit_count() + len(inline) // 10)
        ranked = sorted((self._rules[index] for index in _bits(rules)), key=lambda rule: rule[0])
        blocks = [*(declarations for _, declarations in ranked), parse_declarations(inline)]
        styles: dict[str, str] = {}
        for block in blocks:
            styles |= block.normal
        for block in blocks:
            styles |= block.important
        return styles

    def _add(self, steps: list[_Step], declarations: Declarations) -> None:
        if not steps:
            return
        if len(self._steps) + len(steps) > MAX_SELECTOR_STEPS:
            raise TooComplex
        for step in steps:
            index = len(self._steps)
            self._steps.append(step)
            self._steps_by_name[min(step.names, default="*")].append(index)
            self._after[step.combinator] |= 1 << index
            self._looks_at_siblings |= step.is_first_child or step.combinator in {"+", "~"}
            self._tested |= bool(step.tests) << index
        kinds = [name[0] for step in steps for name in step.names]
        classes = kinds.count(".") + sum(len(step.tests) for step in steps)
        self._last |= 1 << index
        self._rules[index] = (kinds.count("#"), classes, len(kinds), index), declarations

    def _by_name(self, tag: str, attributes: Attributes) -> int:
        names = {"*", tag, *_names_of(attributes)}
        candidates = [index for name in names for index in self._steps_by_name.get(name, ())]
        self._budget.spend_on_styles(len(candidates))
        return sum(1 << index for index in candidates if self._steps[index].names <= names)


def _names_of(attributes: Attributes) -> list[str]:
    classes = (attributes.get("class") or "").lower().split()
    return [f"#{attributes.get('id') or ''}".lower(), *(f".{name}" for name in classes)]


def _bits(number: int) -> Iterator[int]:
    while number:
        index = number.bit_length() - 1
        number ^= 1 << index
        yield index


def _parse_selector(selector: str) -> list[_Step]:
    """Return its steps, or none for one like a:hover that does not hold for mail at rest."""
    steps, position = [_Step("")], 0
    while position < len(selector):
        if not (piece := _PIECE.match(selector, position)):
            return []
        position = piece.end()
        if piece["name"] or piece["state"] == "root":
            steps[-1].names |= {unescape(piece["name"] or "html")} - {"*"}
        elif piece["state"] or piece["excluded"] or piece["attribute"]:
            steps[-1].tests.append(_test_for(piece))
            steps[-1].is_first_child |= piece["state"] == "first-child"
        elif piece.start() and position < len(selector):
            steps.append(_Step(piece["combinator"] or " "))
        else:
            return []
    return steps if selector else []


def _test_for(piece: re.Match[str]) -> _Test:
    if piece["state"] == "first-child":
        return lambda _, is_first: is_first
    if excluded := piece["excluded"]:
        return lambda attributes, _: excluded not in _names_of(attributes)
    name = piece["attribute"] or "href"
    if piece["value"] is None:
        return lambda attributes, _: name in attributes
    compare, wanted = _COMPARISONS[piece["operator"]], piece["value"].strip("\"'")
    return lambda attributes, _: compare((attributes.get(name) or "").lower(), wanted)
