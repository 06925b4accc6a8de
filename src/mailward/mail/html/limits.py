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

_BYTES_PER_NODE = 250
_ATTRIBUTE = r"""[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?+"""
_ATTRIBUTES = re.compile(_ATTRIBUTE, re.ASCII)
_TOKEN = re.compile(
    rf"""<(?: (style|title|textarea|xmp|iframe|noembed|noframes)(?=[\s/>])
              ((?:[\s/]++|{_ATTRIBUTE})*+) .*? (?:(?=</\1[\s/>])|\Z)
            | (/?[a-z][^\s/>]*+) ((?:[\s/]++|{_ATTRIBUTE})*+)
            | !--(?:-?>|.*?(?:--!?>|\Z))
            | [!?/][^>]*+ )""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL | re.ASCII,
)
# These change how the parser splits what follows into tags, which would blind the estimate.
# Mail programs run no script and draw no SVG, so nothing is lost by renaming them.
_OWN_SYNTAX = re.compile(r"<(/?)(script|svg|math|frameset)(?=[\s/>])", re.IGNORECASE | re.ASCII)
_RENAMED = {"script": "noframes", "svg": "x-svg", "math": "x-math", "frameset": "x-frameset"}

_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source"}
_VOID |= {"wbr", "param", "track"}
_FORMATTING = {"a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike"}
_FORMATTING |= {"strong", "tt", "u"}
_CELLS = {"td", "th", "caption"}
_TABLE_PARTS = _CELLS | {"tr", "tbody", "thead", "tfoot", "colgroup"}
_SCOPES = {"table", "object", "applet", "marquee", "template", "select"}
_END_IS_OPTIONAL = {"p", "li", "dd", "dt", "option"}
_CLOSES_ALL_INSIDE = {"div", "ul", "ol", "dl", "blockquote", "center", "section", "pre"}


class TooComplex(Exception):
    """The HTML is past a stated limit."""


@dataclass(slots=True)
class Allowance:
    """What is left for one message, so that many parts cannot cost more than one."""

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


def admit(html: str, allowance: Allowance) -> str:
    """The HTML to parse, with its cost taken from the allowance. Raises TooComplex."""
    tags = html.count("<")
    if len(html) > allowance.characters or tags > allowance.tags:
        raise TooComplex
    allowance.characters -= len(html)
    allowance.tags -= tags
    html = _OWN_SYNTAX.sub(lambda tag: f"<{tag[1]}{_RENAMED[tag[2].lower()]}", html)
    _charge_for_structure(html, allowance)
    return html


def _charge_for_structure(html: str, allowance: Allowance) -> None:
    scopes = [_Scope("body")]
    root_attributes = 0
    for token in _TOKEN.finditer(html):
        _, raw_text_attributes, name, attributes = token.groups()
        if not name:
            _count_attributes(raw_text_attributes or "")
            continue
        name, scope = name.lower(), scopes[-1]
        if len(attributes) > 2 * MAX_ATTRIBUTES:
            _count_attributes(attributes)
        depth = scope.outer_depth + len(scope.elements) + len(scope.formatting)
        allowance.nesting_work -= depth
        if name in _FORMATTING:
            size = len(attributes) + _BYTES_PER_NODE * (1 + _count_attributes(attributes))
            scope.formatting.append((name, size))
            scope.copy_bytes += size
        elif name in {"html", "body"}:  # the parser merges the attributes of every repeat
            root_attributes += _count_attributes(attributes)
        elif name[0] == "/":
            _close(scopes, name[1:], allowance)
        elif name not in _VOID:
            allowance.copied_bytes -= scope.copy_bytes
            _open(scopes, name, depth)
        if allowance.nesting_work < 0 or allowance.copied_bytes < 0 or root_attributes > 5_000:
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


def _close(scopes: list[_Scope], name: str, allowance: Allowance) -> None:
    scope = scopes[-1]
    if name in _FORMATTING:
        for index in range(len(scope.formatting) - 1, -1, -1):
            if scope.formatting[index][0] == name:
                scope.copy_bytes -= scope.formatting.pop(index)[1]
                break
            allowance.nesting_work -= 10  # a step of this search costs more than the parser's
        return
    allowance.copied_bytes -= scope.copy_bytes
    if name == scope.name and len(scopes) > 1:
        scopes.pop()
    elif name == "table" and scope.name in _CELLS:
        del scopes[-2:]
    elif scope.elements and scope.elements[-1] == name:
        scope.elements.pop()
    elif name in _CLOSES_ALL_INSIDE and name in scope.elements:
        while scope.elements.pop() != name:
            pass
