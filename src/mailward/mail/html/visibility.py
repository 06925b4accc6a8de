"""Deciding from an element's styles whether a person could read its text."""

import re
from typing import NamedTuple

from mailward.mail.html.css import (
    DEFAULT_FONT_SIZE,
    SCREEN_WIDTH,
    Color,
    color_of,
    is_computed_color,
    pixels,
)

SMALLEST_LEGIBLE_PIXELS = 4
FAINTEST_LEGIBLE = 0.08  # the largest difference from the background in any colour channel
OFF_SCREEN_PIXELS = 900

_BLACK: Color = (0, 0, 0, 1)
_WHITE: Color = (1, 1, 1, 1)
_FUNCTION = re.compile(r"([a-z3]++)\(([^()]*+)\)")


class Look(NamedTuple):
    """What an element hands down to the text and elements inside it."""

    font_size: float = DEFAULT_FONT_SIZE
    scale: float = 1.0
    color: Color | None = _BLACK  # None where it cannot be told
    background: Color | None = _WHITE  # None over a picture
    opacity: float = 1.0
    invisible: bool = False
    indented_away: bool = False
    flattened: bool = False  # in a line of no height, whose overflow is cut off
    keeps_spaces: bool = False

    @property
    def shows_pictures(self) -> bool:
        return not self.invisible and min(self.opacity, self.scale) > FAINTEST_LEGIBLE

    @property
    def is_legible(self) -> bool:
        size = self.font_size * self.scale
        if self.invisible or self.indented_away or self.flattened or size < SMALLEST_LEGIBLE_PIXELS:
            return False
        strength = self.opacity * (self.color[3] if self.color else 1)
        if self.color and self.background:
            strength *= max(abs(self.color[i] - self.background[i]) for i in range(3))
        return strength > FAINTEST_LEGIBLE


def look_inside(outer: Look, styles: dict[str, str]) -> Look | None:
    """Return what the element hands down, or None if it is gone with all that it holds."""
    if _is_removed(styles) or _is_clipped(styles) or _is_off_screen(styles):
        return None
    color = _text_color(outer, styles)
    size = pixels(styles.get("font-size", ""), outer.font_size)
    indent = pixels(styles.get("text-indent", ""), SCREEN_WIDTH / 60)
    visibility, spaces = styles.get("visibility"), styles.get("white-space")
    return Look(
        outer.font_size if size is None else size,
        outer.scale * _scale(styles),
        color,
        _background(outer, styles, color),
        outer.opacity * _opacity(styles),
        visibility in {"hidden", "collapse"} if visibility else outer.invisible,
        outer.indented_away if indent is None else _is_indented_away(indent, styles),
        _is_flattened(styles) if "line-height" in styles else outer.flattened,
        spaces.startswith(("pre", "break")) if spaces else outer.keeps_spaces,
    )


def _is_removed(styles: dict[str, str]) -> bool:
    return styles.get("display") == "none" or styles.get("content-visibility") == "hidden"


def _is_clipped(styles: dict[str, str]) -> bool:
    if re.search("hidden|clip|auto|scroll", styles.get("overflow", "")):
        for side in ("width", "height"):
            sizes = (_length(styles, name) for name in (side, f"max-{side}"))
            is_tiny = any(size is not None and size <= 2 for size in sizes)
            if is_tiny and _shift(styles, f"min-{side}") <= 2:
                return True
    for name, values in _functions(styles, "clip", "clip-path"):
        if name == "rect" and len(values) == 4:
            return values[2] - values[0] <= 2 or values[1] - values[3] <= 2
        if name in {"circle", "ellipse", "polygon"}:
            return not any(values if name == "polygon" else values[:1])
        if name == "inset":
            return max(values) >= 50 and "%" in styles.get("clip-path", "")
    return False


def _is_off_screen(styles: dict[str, str]) -> bool:
    across, down = _shift(styles, "margin-left"), min(_shift(styles, "margin-top"), 0)
    if styles.get("position") in {"absolute", "fixed", "relative"}:
        across += _shift(styles, "left") or -_shift(styles, "right")
        down += _shift(styles, "top") or -_shift(styles, "bottom")
    shifts = [across, down]
    for name, values in _functions(styles, "transform"):
        shifts += values if name.startswith("translate") else ()
    return min(shifts) <= -OFF_SCREEN_PIXELS / 2 or max(shifts) >= 2 * OFF_SCREEN_PIXELS


def _shift(styles: dict[str, str], name: str) -> float:
    return _length(styles, name) or 0


def _length(styles: dict[str, str], name: str) -> float | None:
    if not (value := styles.get(name)):
        return None
    return pixels(value, SCREEN_WIDTH if value.endswith("%") else DEFAULT_FONT_SIZE)


def _is_flattened(styles: dict[str, str]) -> bool:
    return pixels(styles["line-height"]) == 0 and styles.get("overflow") == "hidden"


def _is_indented_away(indent: float, styles: dict[str, str]) -> bool:
    pushed_out = styles["text-indent"] == "100%" and styles.get("overflow") == "hidden"
    return pushed_out or abs(indent) >= OFF_SCREEN_PIXELS


def _functions(styles: dict[str, str], *names: str) -> list[tuple[str, list[float]]]:
    """Return each call with numeric arguments in the values; a percentage comes as its number."""
    calls = []
    for name in names:
        for function, arguments in _FUNCTION.findall(styles[name]) if name in styles else ():
            lengths = (pixels(word.rstrip("%")) for word in arguments.replace(",", " ").split())
            if values := [length for length in lengths if length is not None]:
                calls.append((function, values))
    return calls


def _scale(styles: dict[str, str]) -> float:
    factors = [pixels(styles.get("scale", ""), 1), pixels(styles.get("zoom", ""), 1) or None]
    for name, values in _functions(styles, "transform"):
        factors += values[:2] if name.startswith("scale") else ()
    return min((abs(factor) for factor in factors if factor is not None), default=1.0)


def _opacity(styles: dict[str, str]) -> float:
    shares = [pixels(styles.get("opacity", ""), 1)]
    shares += (values[0] for name, values in _functions(styles, "filter") if name == "opacity")
    return max(min([1.0, *(share for share in shares if share is not None)]), 0.0)


def _text_color(outer: Look, styles: dict[str, str]) -> Color | None:
    value = styles.get("-webkit-text-fill-color") or styles.get("color", "inherit")
    if styles.get("background-clip") == "text" and "(" in styles.get("background-image", ""):
        # The letters are painted with the background.
        return None
    if value in {"inherit", "currentcolor"}:
        return outer.color
    return _BLACK if value in {"initial", "windowtext"} else color_of(value)


def _background(outer: Look, styles: dict[str, str], text_color: Color | None) -> Color | None:
    value = styles.get("background-color", "")
    if "(" in styles.get("background-image", "").replace("url()", "") or is_computed_color(value):
        return None
    own = text_color if value == "currentcolor" else color_of(value)
    if own is None or own[3] == 0:
        return outer.background
    if outer.background is None or own[3] == 1:
        return own if own[3] == 1 else None
    red, green, blue = (own[i] * own[3] + outer.background[i] * (1 - own[3]) for i in range(3))
    return red, green, blue, 1
