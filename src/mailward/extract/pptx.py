"""The text of a PowerPoint presentation, slide by slide."""

from xml.etree.ElementTree import Element

from mailward.extract.legibility import MAY_BE_HIDDEN
from mailward.extract.packages import Package, attribute, table_cell, tag_of
from mailward.extract.result import SMALLEST_LEGIBLE_POINTS, Extract
from mailward.extract.slide_colors import SlideColors
from mailward.mail.reading.notes import HIDDEN_TEXT

_MAIN_PART = "ppt/presentation.xml"
_RELATED = {"ppt/diagrams/data": "diagram", "ppt/charts/chart": "chart"}
_RELATED |= {"ppt/notesSlides/": "speaker notes"}


def read_pptx(data: bytes) -> Extract:
    package = Package(data)
    parts = package.relationships(_MAIN_PART)
    names = [
        parts[attribute(each, "id")]
        for each in package.xml(_MAIN_PART).iterfind(".//{*}sldIdLst/*")
        if attribute(each, "id")
    ]
    sections, hidden_slides = [], 0
    notes: dict[str, None] = {}
    parsed: dict[str, Element] = {}
    for number, name in enumerate(names, 1):
        slide = package.xml(name)
        if slide.get("show") in {"0", "false"}:
            hidden_slides += 1
            continue
        colors = SlideColors(package, name, slide, parsed)
        lines = [f"[slide {number} of {len(names)}]", _text(slide, notes, colors).strip()]
        related = sorted(package.names.intersection(package.relationships(name).values()))
        for prefix, label in _RELATED.items():
            for part in (each for each in related if each.startswith(prefix)):
                if text := _text(package.xml(part), notes).strip():
                    lines += f"[{label}]", text
        sections.append("\n".join(filter(None, lines)))
    if hidden_slides:
        notes[f"Hidden slides were left out: {hidden_slides}."] = None
    return Extract("pptx", "\n\n".join(sections), tuple(notes))


def _text(
    element: Element,
    notes: dict[str, None],
    colors: SlideColors | None = None,
    shape: Element | None = None,
) -> str:
    tag = tag_of(element)
    if tag == "Fallback" or (tag == "fld" and element.get("type") == "slidenum"):
        return ""
    if tag in {"t", "v"}:
        return (element.text or "") + " " * (tag == "v")
    shape = element if tag == "sp" else shape
    inner = "".join(_text(child, notes, colors, shape) for child in element)
    if inner.strip():
        is_invisible = colors.is_invisible(element, shape) if colors and tag == "r" else False
        if is_invisible or _is_hidden(element, tag):
            notes[HIDDEN_TEXT] = None
            return ""
        if is_invisible is None:
            notes[MAY_BE_HIDDEN] = None
    match tag:
        case "p" | "cat" | "val" | "tx":
            return f"{inner.strip()}\n" if inner.strip() else ""
        case "br":
            return "\n"
        case "tc":
            return table_cell(inner)
        case "tr":
            return f"|{inner}\n"
        case _:
            return inner


def _is_hidden(element: Element, tag: str) -> bool:
    if tag == "r" and (formatting := element.find("{*}rPr")) is not None:
        size = formatting.get("sz", "")
        return size.isdecimal() and int(size) / 100 < SMALLEST_LEGIBLE_POINTS
    shape = element.find("*/{*}cNvPr")
    return shape is not None and shape.get("hidden") in {"1", "true"}
