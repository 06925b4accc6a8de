"""Whether text on a slide has the colour of what lies behind it."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from mailward.extract.legibility import WHITE, color_of, looks_alike
from mailward.extract.packages import Package, tag_of

_INHERITS_FROM = ("ppt/slideLayouts/", "ppt/slideMasters/", "ppt/theme/")
_FILLS = {"solidFill", "gradFill", "blipFill", "pattFill", "grpFill"}

Color = Sequence[int] | None  # None where it cannot be told


class SlideColors:
    def __init__(
        self, package: Package, name: str, slide: Element, parsed: dict[str, Element]
    ) -> None:
        """`parsed` keeps the layouts, masters and themes, which slides share."""
        layers = [slide]
        for folder in _INHERITS_FROM:
            related = package.relationships(name).values()
            if not (name := next((each for each in related if each.startswith(folder)), "")):
                break
            if name not in parsed:
                parsed[name] = package.optional_xml(name)
            layers.append(parsed[name])
        self._scheme = {tag_of(each): each for each in layers[-1].iterfind(".//{*}clrScheme/*")}
        self._names: dict[str, str] = {}
        for layer in reversed(layers):
            for path in ("{*}clrMap", "{*}clrMapOvr/{*}overrideClrMapping"):
                for mapping in layer.iterfind(path):
                    self._names |= mapping.attrib
        fills = [each for layer in layers for each in layer.iterfind("{*}cSld/{*}bg/*")]
        self._background = self._background_of(fills[0]) if fills else WHITE
        self._is_bare = not any(map(_has_paint, layers[:3]))

    def is_invisible(self, run: Element, shape: Element | None) -> bool | None:
        """Return None where a picture or another shape may lie behind text that would be."""
        color = self._color(run.find("{*}rPr/{*}solidFill"))
        if not color or run.find("{*}rPr/{*}highlight") is not None:
            return False
        if shape is not None and (fill := self._color(shape.find("{*}spPr/{*}solidFill"))):
            return looks_alike(color, fill)
        if not looks_alike(color, self._background or WHITE):
            return False
        return True if self._background and self._is_bare else None

    def _background_of(self, fill: Element) -> Color:
        if tag_of(fill) == "bgRef":  # a theme's first background is plain, and the others not
            return self._color(fill) if fill.get("idx") == "1001" else None
        return self._color(fill.find("{*}solidFill"))

    def _color(self, fill: Element | None) -> Color:
        color = fill.find("*") if fill is not None else None
        if color is None or len(color):  # its children lighten or darken it
            return None
        if tag_of(color) == "schemeClr":
            name = color.get("val", "")
            color = self._scheme.get(self._names.get(name, name), color).find("*")
        return None if color is None else color_of(color.get("lastClr") or color.get("val", ""))


def _has_paint(layer: Element) -> bool:
    """Return whether anything on it could cover the background."""
    things = map(tag_of, layer.iterfind("{*}cSld/{*}spTree//*"))
    fills = map(tag_of, layer.iterfind("{*}cSld/{*}spTree//{*}spPr/*"))
    return bool(
        {"pic", "graphicFrame", "fillRef"}.intersection(things) or _FILLS.intersection(fills)
    )
