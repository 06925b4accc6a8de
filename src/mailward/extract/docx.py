"""The text of a Word document, as its reader sees it."""

import re
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from mailward.extract.legibility import MAY_BE_HIDDEN, WHITE, color_of, looks_alike
from mailward.extract.packages import Package, attribute, table_cell, tag_of
from mailward.extract.result import SMALLEST_LEGIBLE_POINTS, Extract
from mailward.mail.reading.notes import HIDDEN_TEXT

_SIDE_PART = re.compile(r"word/(header|footer|footnotes|endnotes|comments)\d*\.xml")
_MAIN_PART = re.compile(r"word/document\d*\.xml")
# Deleted text, formatting, and the second copy of a text box that older programs read.
_NOT_TEXT = {"del", "moveFrom", "pPr", "rPr", "Fallback"}
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}

Background = Sequence[int] | None  # None where it cannot be told


def read_docx(data: bytes) -> Extract:
    package = Package(data)
    main = package.xml(min(filter(_MAIN_PART.fullmatch, package.names)))
    sides = [
        (side[1], package.xml(side[0]))
        for side in filter(None, map(_SIDE_PART.fullmatch, sorted(package.names)))
    ]
    page: Background = color_of(attribute(main.find("{*}background"), "color")) or WHITE
    roots = [main, *(root for _, root in sides)]
    if any(root.find(".//{*}anchor[@behindDoc='1']") is not None for root in roots):
        page = None
    document = _Document(package.optional_xml("word/styles.xml"))
    sections = [document.text(main, page).strip()]
    for name, root in sides:
        if text := document.text(root, page).strip():
            sections.append(f"[{name}]\n{text}")
    text = re.sub(r"\n{3,}", "\n\n", "\n\n".join(dict.fromkeys(sections)))
    return Extract("docx", text, tuple(document.notes))


class _Document:
    def __init__(self, styles: Element) -> None:
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self.notes: dict[str, None] = {}

    def text(self, element: Element, behind: Background, paragraph_style: str = "") -> str:
        tag = tag_of(element)
        if tag in _NOT_TEXT:
            return ""
        if tag == "t":
            return element.text or ""
        if tag == "p":
            paragraph_style = attribute(element.find("{*}pPr/{*}pStyle"), "val")
        behind = self._background(element, tag, behind, paragraph_style)
        inner = "".join(self.text(child, behind, paragraph_style) for child in element)
        match tag:
            case "r" if inner.strip() and self._is_hidden(element, behind, paragraph_style):
                self.notes[HIDDEN_TEXT] = None
                return ""
            case "p":
                is_item = element.find("{*}pPr/{*}numPr") is not None
                return f"- {inner}\n" if is_item else f"{inner}\n"
            case "tc":
                return table_cell(inner)
            case "tr":
                return f"|{inner}\n"
            case _:
                return _CHARACTERS.get(tag, inner)

    def _background(self, element: Element, tag: str, outer: Background, style: str) -> Background:
        if tag == "txbxContent":
            return None
        if tag == "tbl":
            lineage = self._lineage(attribute(element.find("{*}tblPr/{*}tblStyle"), "val"))
            if any(each.find(".//{*}shd") is not None for each in lineage):
                return None
        if tag not in {"p", "tc", "tbl"}:
            return outer
        holders = (element, *self._lineage(style if tag == "p" else ""))
        fills = (attribute(each.find(f"{{*}}{tag}Pr/{{*}}shd"), "fill") for each in holders)
        return next(filter(None, map(color_of, fills)), outer)

    def _is_hidden(self, run: Element, behind: Background, paragraph_style: str) -> bool:
        """Return whether a run is hidden, by its formatting, its style or its paragraph's."""
        run_style = attribute(run.find("{*}rPr/{*}rStyle"), "val")
        holders = (run, *self._lineage(run_style), *self._lineage(paragraph_style))
        found = {tag_of(each): each for one in holders[::-1] for each in one.iterfind("{*}rPr/*")}
        if "vanish" in found and attribute(found["vanish"], "val") not in {"0", "false", "off"}:
            return True
        if run.find("{*}t") is None:  # it holds a text box, whose runs have formatting of their own
            return False
        half_points = attribute(found.get("sz"), "val")
        if half_points.isdecimal() and int(half_points) / 2 < SMALLEST_LEGIBLE_POINTS:
            return True
        color = color_of(attribute(found.get("color"), "val"))
        if not color or attribute(found.get("highlight"), "val") not in {"", "none", "white"}:
            return False
        if behind := color_of(attribute(found.get("shd"), "fill")) or behind:
            return looks_alike(color, behind)
        if looks_alike(color, WHITE):
            self.notes[MAY_BE_HIDDEN] = None
        return False

    def _lineage(self, name: str) -> Iterator[Element]:
        seen = set()
        while name and name not in seen and (style := self._styles.get(name)) is not None:
            seen.add(name)
            yield style
            name = attribute(style.find("{*}basedOn"), "val")
