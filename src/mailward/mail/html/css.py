"""Reading CSS, keeping only what decides whether text can be seen.

Tokenizing every style attribute in full would take seconds on a large newsletter.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from mailward.mail.html.limits import ParseBudget

SCREEN_WIDTH = 1_000.0
DEFAULT_FONT_SIZE = 16.0

Color = tuple[float, float, float, float]  # red, green, blue and alpha, each from 0 to 1

_STRING = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
_COMMENT = re.compile(rf"({_STRING}|url\([^()]*+\))|/\*.*?(?:\*/|\Z)", re.DOTALL)
_DECLARATION = re.compile(rf"""(?:[^;"'(]++|{_STRING}|\([^()]*+\)|\()++""", re.DOTALL)
_STRUCTURE = re.compile(rf"{_STRING}|url\([^()]*+\)|[{{}};]", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|(.))", re.DOTALL)
_NUMBER = r"[+-]?(?:[0-9]{1,20}(?:\.[0-9]{1,20})?|\.[0-9]{1,20})(?:e[+-]?[0-9]{1,2})?"
_LENGTH = re.compile(rf"(?:calc\(\s*)?({_NUMBER})([a-z%]*)\s*\)?")
_WORD = re.compile(r"[^\s(]++(?:\([^()]*+\))?")
_WIDTH_QUERY = re.compile(r"\(\s*(min|max)-(?:device-)?width\s*:\s*([^()\s]+)\s*\)")
_PIXELS_PER = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "q": 0.95}
_PIXELS_PER |= {"rem": DEFAULT_FONT_SIZE, "vw": 10, "vh": 8, "vmin": 8, "vmax": 10}
_SHARE_OF_BASE = {"em": 1, "%": 0.01, "ex": 0.5, "ch": 0.5}
_NAMED_SIZE = re.compile(r"(?:x{1,3}-)?(?:small|large)|medium|initial")
_DISPLAY = re.compile(
    r"none|block|contents|flow-root|list-item|initial|unset|revert|flex|grid"
    r"|inline(?:-block|-flex|-grid|-table)?|table(?:-cell|-row|-caption|-\w+-group)?"
)
_ALIASES = {"overflow-x": "overflow", "overflow-y": "overflow", "-webkit-transform": "transform"}
_ALIASES |= {"-webkit-background-clip": "background-clip"}
_KEPT_AS_WRITTEN = {"content-visibility", "overflow", "position", "clip", "clip-path", "transform"}
_KEPT_AS_WRITTEN |= {"filter", "white-space", "background-clip", "background-image", "scale"}
_KEPT_AS_WRITTEN |= {"height", "max-height", "min-height", "width", "max-width", "line-height"}
_KEPT_AS_WRITTEN |= {"left", "right", "top", "bottom", "margin-left", "margin-top", "text-indent"}
_KEPT_AS_WRITTEN |= {"text-decoration", "zoom", "min-width"}
# A browser works these out, and we do not. Text pasted from a web page is full of them.
_COMPUTED_COLOR = re.compile(r"\b(?:var|(?:ok)?(?:lab|lch)|color|color-mix|light-dark)\(")
_COMPUTED_SIZE = re.compile(r"(?:var|calc|clamp|min|max)\(")
_VARIABLE_NAME = re.compile(r"--[\w-]++")
_VARIABLE = re.compile(r"var\(\s*+(--[\w-]++)\s*+(?:,((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+))?\)")
_SHORTHANDS = {
    "font": ("font-size",),
    "background": ("background-color", "background-image"),
    "margin": ("margin-top", "margin-left"),
}
_PENDING = "\0"  # between a property's name and a value that waits for its variables
_LONGEST_VALUE = 1_000
_MAX_SUBSTITUTIONS = 30


class Declarations(NamedTuple):
    normal: dict[str, str]
    important: dict[str, str]


def parse_declarations(css: str) -> Declarations:
    """Parse a block. As in a browser, a senseless value does not override a valid one."""
    found = Declarations({}, {})
    for declaration in _DECLARATION.findall(_without_comments(css)):
        name, _, value = _in_lower_case(unescape(declaration)).partition(":")
        value, _, flag = value.partition("!")
        if flag.strip() in {"", "important"}:
            into = found.important if flag else found.normal
            name, value = name.strip(), value.strip()[:_LONGEST_VALUE]
            if name.startswith("--"):
                into[name] = value
            elif "var(" in value:
                longhands = _SHORTHANDS.get(name, (_ALIASES.get(name, name),))
                into.update(dict.fromkeys(longhands, name + _PENDING + value))
            else:
                into.update(_longhands(name, value))
    return found


def resolve_variables(
    styles: dict[str, str], inherited: dict[str, str], budget: ParseBudget
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the styles with each var() filled in, and the variables for the children."""
    own = {name: value for name, value in styles.items() if name.startswith("--")}
    variables = inherited
    if not own.items() <= inherited.items():
        budget.spend_on_styles(len(inherited) // 50)
        scope = inherited | own
        variables = scope | {name: _filled(value, scope, budget) for name, value in own.items()}
    resolved = {}
    for name, value in styles.items():
        written, is_pending, pending = value.partition(_PENDING)
        if not is_pending:
            resolved[name] = value
            continue
        filled = _filled(pending, variables, budget)
        # An undefined variable unsets the property. An unknown background hides no text.
        is_set = "var(" not in filled or name.startswith("background")
        if is_set and (longhand := _longhands(written, filled).get(name)):
            resolved[name] = longhand
    return resolved, variables


def _filled(value: str, variables: dict[str, str], budget: ParseBudget) -> str:
    """Return `value` with its variables substituted, as far as the first that is undefined."""
    for _ in range(_MAX_SUBSTITUTIONS):
        use = _VARIABLE.search(value)
        if not use or (replacement := variables.get(use[1], use[2])) is None:
            break
        budget.spend_on_styles(1)
        value = f"{value[: use.start()]}{replacement}{value[use.end() :]}".strip()[:_LONGEST_VALUE]
    return value


def _in_lower_case(css: str) -> str:
    """Lower the case, first marking the capitals in variable names, which are case-sensitive."""
    if "--" in css:
        css = _VARIABLE_NAME.sub(lambda name: re.sub("(?=[A-Z])", "_-_", name[0]), css)
    return css.lower()


def parse_rules(css: str) -> Iterator[tuple[str, str]]:
    """Return the selectors and declarations of each rule that holds on a desktop screen."""
    css = _without_comments(css.replace("<!--", " ").replace("-->", " "))
    start, depth, prelude = 0, 0, ""
    for token in _STRUCTURE.finditer(css):
        if token[0] == "{" and not depth:
            prelude, start = css[start : token.start()].strip(), token.end()
            depth = 0 if _is_group_that_applies(prelude.lower()) else 1
        elif token[0] == "{":
            depth += 1
        elif token[0] == "}" and depth > 1:
            depth -= 1
        elif token[0] == "}" or (token[0] == ";" and not depth):
            if depth and not prelude.startswith("@"):
                yield prelude, css[start : token.start()]
            start, depth = token.end(), 0
    if depth and not prelude.startswith("@"):
        yield prelude, css[start:]


def media_applies(queries: str) -> bool:
    return any(_query_applies(query.strip()) for query in queries.lower().split(","))


def pixels(value: str, base: float = DEFAULT_FONT_SIZE) -> float | None:
    """Return a length in pixels; `base` is what "1em" and "100%" come to."""
    if not (length := _LENGTH.fullmatch(value)):
        return None
    if length[2] in _SHARE_OF_BASE:
        return float(length[1]) * _SHARE_OF_BASE[length[2]] * base
    return float(length[1]) * _PIXELS_PER[length[2]] if length[2] in _PIXELS_PER else None


def color_of(value: str) -> Color | None:
    return _parse_color(value) if 0 < len(value) < 60 else None


def is_computed_color(value: str) -> bool:
    return _COMPUTED_COLOR.search(value) is not None and not color_of(value)


def unescape(css: str) -> str:
    if "\\" not in css:
        return css
    return _ESCAPE.sub(lambda escape: escape[2] or chr(min(int(escape[1], 16), 0xFFFD)), css)


@lru_cache(maxsize=1_024)
def _parse_color(value: str) -> Color | None:
    if re.fullmatch("#[0-9a-f]{6}", value):
        red, green, blue = bytes.fromhex(value[1:])
        return red / 255, green / 255, blue / 255, 1.0
    from tinycss2.color4 import parse_color

    try:
        color = parse_color(value)
        if color is None or isinstance(color, str):
            return None
        red, green, blue = (min(max(c or 0, 0), 1) for c in color.to("srgb").coordinates)
    except (NotImplementedError, ValueError, IndexError, OverflowError):
        return None
    return red, green, blue, color.alpha


def _without_comments(css: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or " ", css) if "/*" in css else css


def _longhands(name: str, value: str) -> dict[str, str]:
    name = _ALIASES.get(name, name)
    if name in _KEPT_AS_WRITTEN:
        return {name: value}
    is_valid: object = False
    match name:
        case "display":
            is_valid = _DISPLAY.fullmatch(value)
        case "visibility":
            is_valid = value in {"visible", "hidden", "collapse", "initial"}
        case "opacity":
            is_valid = pixels(value) is not None
        case "color" | "-webkit-text-fill-color" | "background-color":
            is_valid = color_of(value) or value in {"inherit", "currentcolor", "initial"}
            is_valid = is_valid or is_computed_color(value) or value == "windowtext"
        case "font-size" if pixels(value) is not None:
            is_valid = value[0] != "-"
        case "font-size" if _NAMED_SIZE.fullmatch(value) or _COMPUTED_SIZE.match(value):
            return {name: "1rem"}
        case "font":
            sizes = (word.partition("/")[0] for word in value.split())
            size = next((s for s in sizes if s == "0" or (not s.isdigit() and _is_size(s))), "")
            return _longhands("font-size", size)
        case "background":
            colors = (w for w in _WORD.findall(value)[:12] if color_of(w) or w == "currentcolor")
            color = next(colors, value if is_computed_color(value) else "transparent")
            image = value if re.search(r"(?:url|gradient|var)\(", value) else "none"
            return {"background-color": color, "background-image": image}
        case "margin" if sides := value.split():
            left = sides[3] if len(sides) > 3 else sides[min(1, len(sides) - 1)]
            return {"margin-top": sides[0], "margin-left": left}
    return {name: value} if is_valid else {}


def _is_size(value: str) -> bool:
    return pixels(value) is not None or _NAMED_SIZE.fullmatch(value) is not None


def _is_group_that_applies(prelude: str) -> bool:
    return prelude.startswith("@media") and media_applies(prelude.removeprefix("@media"))


def _query_applies(query: str) -> bool:
    negated = query.startswith("not ")
    terms = " ".join(query.removeprefix("not ").removeprefix("only ").split()).split(" and")
    return negated != all(_term_applies(term.strip()) for term in terms)


def _term_applies(term: str) -> bool:
    if (width := _WIDTH_QUERY.fullmatch(term)) and (limit := pixels(width[2])) is not None:
        return limit <= SCREEN_WIDTH if width[1] == "min" else limit >= SCREEN_WIDTH
    return term.replace(" ", "") in {"", "all", "screen", "(prefers-color-scheme:light)"}
