"""Which cell styles of an xlsx workbook make a value impossible to read."""

from xml.etree.ElementTree import Element

from mailward.extract.legibility import WHITE, color_of, looks_alike
from mailward.extract.packages import Package
from mailward.extract.result import SMALLEST_LEGIBLE_POINTS

_INDEXED_WHITE = {"1", "9"}


def illegible_styles(package: Package) -> set[str]:
    """Return the numbers of the styles that are tiny, in the colour of their fill, or blank."""
    styles = package.optional_xml("xl/styles.xml")
    light = package.optional_xml("xl/theme/theme1.xml").find(".//{*}lt1/*")
    theme = None if light is None else color_of(light.get("lastClr") or light.get("val", ""))
    fonts = {str(n): each for n, each in enumerate(styles.iterfind("{*}fonts/*"))}
    fills = {str(n): each for n, each in enumerate(styles.iterfind("{*}fills/*"))}
    codes = {
        each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")
    }

    def color(element: Element | None) -> bytes | None:
        if element is None or element.get("tint"):
            return None
        if element.get("theme") == "0":
            return theme
        if (
            element.get("indexed") in _INDEXED_WHITE
            and styles.find("{*}colors/{*}indexedColors") is None
        ):
            return bytes(WHITE)
        return color_of(element.get("rgb", "")[-6:])

    def background(fill: Element | None) -> bytes | None:
        pattern = None if fill is None else fill.find("{*}patternFill")
        if pattern is None:
            return None
        kind = pattern.get("patternType", "none")
        if kind == "solid":
            return color(pattern.find("{*}fgColor"))
        return bytes(WHITE) if kind == "none" else None

    def is_illegible(style: Element) -> bool:
        code = codes.get(style.get("numFmtId"), "")
        font = fonts.get(style.get("fontId", "0"), Element("font"))
        size = font.find("{*}sz")
        if code == ";;;" or (
            size is not None and float(size.get("val", 11)) < SMALLEST_LEGIBLE_POINTS
        ):
            return True
        ink, behind = color(font.find("{*}color")), background(fills.get(style.get("fillId", "0")))
        # A number format such as [Red]0 has a colour of its own.
        return bool(ink and behind and "[" not in code and looks_alike(ink, behind))

    return {str(n) for n, each in enumerate(styles.iterfind("{*}cellXfs/*")) if is_illegible(each)}
