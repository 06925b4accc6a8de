"""The text of an OpenDocument text or presentation, as LibreOffice writes them."""

import re
from xml.etree.ElementTree import Element

from mailward.extract.legibility import MAY_BE_HIDDEN, WHITE, color_of, looks_alike
from mailward.extract.packages import Package, attribute, table_cell, tag_of
from mailward.extract.result import SMALLEST_LEGIBLE_POINTS, Extract, locked
from mailward.mail.reading.notes import HIDDEN_TEXT

_NOT_TEXT = {"tracked-changes", "automatic-styles", "font-face-decls", "binary-data", "date"}
_NOT_TEXT |= {"desc", "title", "scripts", "forms"}
_CHARACTERS = {"tab": "\t", "line-break": "\n", "s": " "}


def read_opendocument(data: bytes) -> Extract:
    package = Package(data)
    manifest = "META-INF/manifest.xml"
    if manifest in package.names and b"encryption-data" in package.read(manifest):
        raise locked()
    content, styles = package.xml("content.xml"), package.optional_xml("styles.xml")
    document = _Document([*styles.iterfind(".//{*}style"), *content.iterfind(".//{*}style")])
    sections = [document.text(content, {}).strip()]
    for side in ("header", "footer"):
        texts = (document.text(each, {}).strip() for each in styles.iterfind(f".//{{*}}{side}"))
        sections += (f"[{side}]\n{text}" for text in texts if text)
    text = re.sub(r"\n{3,}", "\n\n", "\n\n".join(dict.fromkeys(sections)))
    return Extract("opendocument", text, tuple(document.notes))


class _Document:
    def __init__(self, styles: list[Element]) -> None:
        self._styles = {attribute(style, "name"): style for style in styles}
        self.notes: dict[str, None] = {}

    def text(self, element: Element, outer: dict[str, str], in_paragraph: bool = False) -> str:
        tag = tag_of(element)
        if tag in _NOT_TEXT and not (in_paragraph and element.tag.count(":text:")):
            return ""
        style = outer | self._style(attribute(element, "style-name"))
        if tag == "section" and attribute(element, "display") == "none":
            style["display"] = "none"
        if tag in {"frame", "custom-shape", "page"}:
            style["background-color"] = "unknown"
        in_paragraph = in_paragraph or tag in {"p", "h"}
        pieces = [self._shown(element.text, style) if in_paragraph else ""]
        for child in element:
            pieces.append(self.text(child, style, in_paragraph))
            pieces.append(self._shown(child.tail, style) if in_paragraph else "")
        inner = "".join(pieces)
        match tag:
            case "p" | "h" | "page":
                return f"{inner}\n"
            case "list-item" if inner.strip():
                return f"- {inner}"
            case "note-body" | "annotation":
                return f" [{' '.join(inner.split())}] "
            case "table-cell":
                return table_cell(inner)
            case "table-row":
                return f"|{inner}\n"
            case _:
                return _CHARACTERS.get(tag, inner)

    def _shown(self, text: str | None, style: dict[str, str]) -> str:
        if not text or text.isspace():
            return " " if text else ""
        size = re.fullmatch(r"(\d+\.?\d*)pt", style.get("font-size", ""))
        color = color_of(style.get("color", ""))
        behind = color_of(style.get("background-color", "#ffffff"))
        if (
            style.get("display") == "none"
            or style.get("visibility") == "hidden"
            or (size and float(size[1]) < SMALLEST_LEGIBLE_POINTS)
            or (color and behind and looks_alike(color, behind))
        ):
            self.notes[HIDDEN_TEXT] = None
            return ""
        if color and not behind and looks_alike(color, WHITE):
            self.notes[MAY_BE_HIDDEN] = None
        return text

    def _style(self, name: str) -> dict[str, str]:
        properties: dict[str, str] = {}
        seen = set()
        while name and name not in seen and (style := self._styles.get(name)) is not None:
            seen.add(name)
            for key, value in (pair for group in style for pair in group.items()):
                if value != "transparent":
                    properties.setdefault(key.rpartition("}")[2], value)
            name = attribute(style, "parent-style-name")
        return properties
