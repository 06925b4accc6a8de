"""The CSS that may go into outgoing mail: inline only, and unable to reach outside its element."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from mailward.mail.html.css import color_of, media_applies, parse_rules, pixels

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_MATCHING_STEPS = 1_000_000
MAX_INLINED_CHARACTERS = 2_000_000

_SIDE = "(?:-(?:top|right|bottom|left))?"
_COMMON = (
    rf"color|background(?:-color)?|font-(?:family|size|style|weight)|(?:margin|padding){_SIDE}"
    rf"|border{_SIDE}(?:-(?:color|style|width))?|border-(?:collapse|radius|spacing)|direction"
    r"|text-(?:align|decoration|transform)|vertical-align|(?:max-)?width|list-style-type"
)
# Layout, with which a writer could also pile words on top of each other.
_LAYOUT = (
    r"font|display|float|clear|(?:min-)?height|min-width|(?:line|max)-height|white-space"
    r"|background-(?:image|position|repeat|size)|table-layout|box-sizing|letter-spacing"
    r"|word-(?:break|wrap)|list-style|unicode-bidi"
)
_OWN_PROPERTY, _ANY_PROPERTY = re.compile(_COMMON), re.compile(f"{_COMMON}|{_LAYOUT}")
_KEYWORDS = """
ltr rtl auto left right center justify start end top middle bottom baseline normal bold bolder
lighter italic oblique none underline overline line-through collapse separate solid dashed dotted
double thin medium thick small large x-small x-large xx-large smaller larger uppercase lowercase
capitalize disc circle square decimal inherit serif sans-serif monospace system-ui arial helvetica
neue verdana tahoma georgia times new roman courier calibri aptos segoe ui roboto trebuchet ms
"""
KEYWORDS = frozenset(_KEYWORDS.split())
_COMPOUND = r"(?=[\w.#*])(?:[\w-]++|\*)?+(?:[.#][\w-]++)*+"
_SELECTOR = re.compile(rf"{_COMPOUND}(?:(?:\s*+>\s*+|\s++){_COMPOUND}){{0,8}}")
_REMOTE_PICTURE = re.compile(r"""https?://[^\s"'()\\]+""")


def safe_style(style: str, *, forwarded: bool) -> tuple[str, bool]:
    """Return the harmless declarations, and whether that is all of them.

    Only a `forwarded` original keeps its layout, free words such as font names, and backgrounds.
    """
    return (_safe_style if len(style) < 1_000 else _safe_style.__wrapped__)(style, forwarded)


@lru_cache(maxsize=256)
def _safe_style(style: str, forwarded: bool) -> tuple[str, bool]:
    import tinycss2

    allowed = _ANY_PROPERTY if forwarded else _OWN_PROPERTY
    given = tinycss2.parse_blocks_contents(style[:10_000], skip_comments=True, skip_whitespace=True)
    kept = [
        f"{each.lower_name}:{tinycss2.serialize(each.value).strip()}{'!important' * each.important}"
        for each in given
        if each.type == "declaration"
        and allowed.fullmatch(each.lower_name)
        and (forwarded or len(each.value) <= 24)
        and all(_is_safe(token, each.lower_name, forwarded) for token in each.value)
    ]
    return ";".join(kept), len(kept) == len(given)


def _is_safe(token: Any, name: str, forwarded: bool) -> bool:
    match token.type:
        case "whitespace" | "literal":
            return token.type == "whitespace" or token.value in {",", "/"}
        case "number" | "percentage" | "dimension":
            size = pixels(token.serialize().lower(), 16 if token.type == "dimension" else 100)
            most = 2_000 if forwarded or name.endswith(("width", "weight")) else 100
            return size is not None and 0 <= size <= most and len(token.representation) <= 8
        case "ident" | "string":
            words = token.value.lower().split()
            is_known = KEYWORDS.issuperset(words) or color_of(token.value.lower()) is not None
            return is_known or (forwarded and re.fullmatch(r"[\w .-]*", token.value) is not None)
        case "url":
            return forwarded and _REMOTE_PICTURE.fullmatch(token.value) is not None
        case "function" if token.lower_name == "url":
            address = "".join(str(getattr(each, "value", "(")) for each in token.arguments).strip()
            return forwarded and _REMOTE_PICTURE.fullmatch(address) is not None
        case "function" | "hash":
            return color_of(token.serialize().lower()) is not None
    return False


def inline_sheets(page: "LexborHTMLParser") -> None:
    """Move the rules of the page's style sheets into the elements that they match on a desktop.

    A sheet would apply to the whole message. Rules with more than names, classes and ids are
    dropped, as are those past the limits.
    """
    matched: defaultdict[int, list[tuple[tuple[int, ...], str]]] = defaultdict(list)
    matcher, room = _Matcher(page), MAX_INLINED_CHARACTERS
    for order, (selector, block) in enumerate(_rules(page)):
        rank = selector.count("#"), selector.count("."), len(selector.split()), order
        for node in matcher.matches(selector):
            if (room := room - len(block)) > 0:
                matched[node.mem_id].append((rank, block))
    for node in page.css("*"):
        if blocks := [block for _, block in sorted(matched[node.mem_id])]:
            node.attrs["style"] = ";".join([*blocks, node.attributes.get("style") or ""])


def _rules(page: "LexborHTMLParser") -> Iterator[tuple[str, str]]:
    for sheet in page.tags("style"):
        if media_applies(sheet.attributes.get("media") or ""):
            for selectors, block in parse_rules(sheet.text()):
                for selector in map(str.strip, selectors.split(",")):
                    if _SELECTOR.fullmatch(selector):
                        yield selector, block


class _Matcher:
    """Matches one step of a selector at a time. A whole one can take exponential time."""

    def __init__(self, page: "LexborHTMLParser") -> None:
        self._page = page
        self._size = len(page.css("*"))
        self._steps_left = MAX_MATCHING_STEPS

    def matches(self, selector: str) -> list["LexborNode"]:
        from selectolax.lexbor import SelectolaxError

        found: list[LexborNode] | None = None
        for combinator, compound in re.findall(r"(>?)\s*([^\s>]+)", selector):
            self._steps_left -= 10 + self._size // 20
            candidates = []
            with suppress(SelectolaxError):
                candidates = self._page.css(compound) if self._steps_left > 0 else []
            self._steps_left -= len(candidates)
            if found is not None:
                outer = {node.mem_id for node in found}
                candidates = [each for each in candidates if self._is_in(each, outer, combinator)]
            found = candidates
        return found or []

    def _is_in(self, node: "LexborNode", outer: set[int], combinator: str) -> bool:
        parent = node.parent
        while parent is not None and self._steps_left > 0:
            self._steps_left -= 1
            if parent.mem_id in outer or combinator:
                return parent.mem_id in outer
            parent = parent.parent
        return False
