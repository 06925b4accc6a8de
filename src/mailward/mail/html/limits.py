"""Refusing, before it is parsed, HTML that would take the parser too long or too much memory.

A standard HTML parser searches its open elements at each tag, and copies every unclosed <b> or
<font> into each later paragraph. Both grow with the square of the input, so a size cap is not
enough: one pass over the tags estimates them.
"""

import re
from dataclasses import dataclass, field

MAX_CHARACTERS = 5_000_000
MAX_TAGS = 300_000
MAX_NESTING_WORK = 30_000_000  # depth, summed over all tags: a little over 5,000 plain levels
MAX_COPIED_BYTES = 60_000_000
MAX_ATTRIBUTES = 200
MAX_STYLE_STEPS = 500_000

_MAX_ROOT_ATTRIBUTES = 5_000
_BYTES_PER_NODE = 250
_ATTRIBUTE = r"""[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?+"""
_ATTRIBUTES = re.compile(_ATTRIBUTE, re.ASCII)
_TOKEN = re.compile(
    rf"""<(?: ((?i:style|title|textarea|xmp|iframe|noembed|noframes))(?=[\s/>])
              ((?:[\s/]++|{_ATTRIBUTE})*+) .*? (?:(?=</(?i:\1)[\s/>])|\Z)
            | (/?[a-zA-Z][^\s/>]*+) ((?:[\s/]++|{_ATTRIBUTE})*+)
              (>[^<]*+</\3>(?:\s*+<\3>[^<]*+</\3>){{0,7}}+)?  # a few that hold only text
            | !--(?:-?>|.*?(?:--!?>|\Z))
            | [!?/][^>]*+ )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
# These change how the parser splits what follows into tags, which would blind the estimate.
# Mail programs run no script and draw no SVG, so nothing is lost by renaming them.
_OWN_SYNTAX = re.compile(r"<(/?)(script|svg|math|frameset)(?=[\s/>])", re.IGNORECASE | re.ASCII)
_RENAMED = {"script": "noframes", "svg": "x-svg", "math": "x-math", "frameset": "x-frameset"}

_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source"}
_VOID |= {"wbr", "param", "track"}
_FORMATTING = {"a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike"}
_FORMATTING |= {"strong", "tt", "u"}
_FORMATTING_ENDS = {f"/{name}" for name in _FORMATTING}
_CELLS = {"td", "th", "caption"}
_TABLE_PARTS = _CELLS | {"tr", "tbody", "thead", "tfoot", "colgroup"}
_SCOPES = {"table", "object", "applet", "marquee", "template", "select"}
_END_IS_OPTIONAL = {"p", "li", "dd", "dt", "option"}
_CLOSES_ALL_INSIDE = {"div", "ul", "ol", "dl", "blockquote", "center", "section", "pre"}


class TooComplex(Exception):
    """The HTML is past a stated limit."""


@dataclass(slots=True)
class ParseBudget:
    """The work left for one message, so that many parts cannot cost more than one."""

    characters: int = MAX_CHARACTERS
    tags: int = MAX_TAGS
    nesting_work: int = MAX_NESTING_WORK
    copied_bytes: int = MAX_COPIED_BYTES
    style_steps: int = MAX_STYLE_STEPS

    def spend_on_styles(self, steps: int) -> None:
        self.style_steps -= steps
        if self.style_steps < 0:
            raise TooComplex


@dataclass(slots=True)
class _Scope:
    """A table, cell or the like: end tags inside it close nothing outside."""

    name: str
    outer_depth: int = 0
    copy_bytes: int = 0
    elements: list[str] = field(default_factory=list)
    formatting: list[tuple[str, int]] = field(default_factory=list)


def admit(html: str, budget: ParseBudget) -> str:
    """Return the HTML to parse, with its cost taken from the budget. Raises TooComplex."""
    tags = html.count("<")
    if len(html) > budget.characters or tags > budget.tags:
        raise TooComplex
    budget.characters -= len(html)
    budget.tags -= tags
    html = _OWN_SYNTAX.sub(lambda tag: f"<{tag[1]}{_RENAMED[tag[2].lower()]}", html)
    _charge_for_structure(html, budget)
    return html


def _charge_for_structure(html: str, budget: ParseBudget) -> None:
    scopes = [_Scope("body")]
    root_attributes = 0
    work, copied = budget.nesting_work, budget.copied_bytes
    for _, raw_text_attributes, name, attributes, is_closed in _TOKEN.findall(html):
        if len(attributes) > 2 * MAX_ATTRIBUTES or raw_text_attributes:
            _count_attributes(attributes or raw_text_attributes)
        name, scope = name.lower(), scopes[-1]
        depth = scope.outer_depth + len(scope.elements) + len(scope.formatting)
        tags = is_closed.count("<") + 1
        work -= depth * tags
        if name in _FORMATTING:
            if not is_closed:
                size = len(attributes) + _BYTES_PER_NODE * (1 + _count_attributes(attributes))
                scope.formatting.append((name, size))
                scope.copy_bytes += size
        elif name in {"html", "body"}:  # the parser merges the attributes of every repeat
            root_attributes += _count_attributes(attributes)
        elif name in _FORMATTING_ENDS:
            work -= _close_formatting(scope, name[1:])
        elif name and name not in _VOID:
            copied -= scope.copy_bytes * tags
            if name[0] == "/":
                _close(scopes, name[1:])
            elif not is_closed:
                _open(scopes, name, depth)
            elif name in _TABLE_PARTS and scope.name in _CELLS:
                scopes.pop()
        if work < 0 or copied < 0:
            break
    budget.nesting_work, budget.copied_bytes = work, copied
    if work < 0 or copied < 0 or root_attributes > _MAX_ROOT_ATTRIBUTES:
        raise TooComplex


def _count_attributes(attributes: str) -> int:
    count = 0
    for _ in _ATTRIBUTES.finditer(attributes):
        count += 1
        if count > MAX_ATTRIBUTES:
            raise TooComplex
    return count


def _open(scopes: list[_Scope], name: str, depth: int) -> None:
    scope = scopes[-1]
    if name in _TABLE_PARTS:
        if scope.name in _CELLS:
            scopes.pop()
        if name in _CELLS and scopes[-1].name == "table":
            scopes.append(_Scope(name, scopes[-1].outer_depth + 3))
    elif name in _SCOPES:
        scopes.append(_Scope(name, depth + 1, scope.copy_bytes))
    elif not (name in _END_IS_OPTIONAL and scope.elements and scope.elements[-1] == name):
        scope.elements.append(name)


def _close_formatting(scope: _Scope, name: str) -> int:
    """Return the cost of the search, whose steps weigh about ten of the parser's."""
    for steps, (open_name, size) in enumerate(reversed(scope.formatting)):
        if open_name == name:
            del scope.formatting[-1 - steps]
            scope.copy_bytes -= size
            return 10 * steps
    return 10 * len(scope.formatting)


def _close(scopes: list[_Scope], name: str) -> None:
    scope = scopes[-1]
    if name == scope.name and len(scopes) > 1:
        scopes.pop()
    elif name == "table" and scope.name in _CELLS:
        del scopes[-2:]
    elif scope.elements and scope.elements[-1] == name:
        scope.elements.pop()
    elif name in _CLOSES_ALL_INSIDE and name in scope.elements:
        while scope.elements.pop() != name:
            pass
