"""Word documents and spreadsheets, as their reader sees them."""

import csv
import re
from io import BytesIO, StringIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from mailward.extract.result import MAX_CHARACTERS, Extract, locked, too_demanding
from mailward.mail.reading.notes import HIDDEN_TEXT

MAX_UNPACKED_BYTES = 200_000_000

_SIDE_PART = re.compile(r"word/(header|footer|footnotes|endnotes|comments)\d*\.xml")
# Deleted text, formatting, and the second copy of a text box that older programs read.
_NOT_TEXT = {"del", "moveFrom", "pPr", "rPr", "Fallback"}
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def read_docx(data: bytes) -> Extract:
    archive = _archive(data)
    names = archive.namelist()
    styles = _xml(archive, "word/styles.xml") if "word/styles.xml" in names else Element("styles")
    document = _Document(styles)
    sections = [document.text(_xml(archive, "word/document.xml")).strip()]
    for side in filter(None, map(_SIDE_PART.fullmatch, sorted(names))):
        if text := document.text(_xml(archive, side[0])).strip():
            sections.append(f"[{side[1]}]\n{text}")
    text = re.sub(r"\n{3,}", "\n\n", "\n\n".join(dict.fromkeys(sections)))
    return Extract("docx", text, (HIDDEN_TEXT,) if document.has_hidden_text else ())


def read_spreadsheet(data: bytes) -> Extract:
    from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum

    if data.startswith(b"PK"):
        _archive(data)
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    except PasswordError:
        raise locked() from None
    sheets = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    output = StringIO()
    writer = csv.writer(output, lineterminator="\n")
    for name in sheets:
        heading = f"\n[sheet {name}]\n"
        sheet = workbook.get_sheet_by_name(name)
        for row in sheet.iter_rows() if sheet.height else ():
            cells = [_cell(value) for value in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                output.write(heading)
                writer.writerow(cells)
                heading = ""
            if output.tell() > MAX_CHARACTERS:
                break
    hidden = len(workbook.sheets_metadata) - len(sheets)
    notes = (f"Hidden sheets were left out: {hidden}.",) if hidden else ()
    return Extract("spreadsheet", output.getvalue(), notes)


def _cell(value: object) -> str:
    """A number as Excel shows it: to 15 digits, and whole ones without ".0"."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _archive(data: bytes) -> ZipFile:
    archive = ZipFile(BytesIO(data))
    if any(entry.flag_bits & 1 for entry in archive.infolist()):
        raise locked()
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise too_demanding()
    return archive


class _WithoutEntities(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str, system: str) -> None:
        raise ValueError("Word writes no document type, and one could define entity bombs")


def _xml(archive: ZipFile, name: str) -> Element:
    return ElementTree.fromstring(
        archive.read(name), ElementTree.XMLParser(target=_WithoutEntities())
    )


class _Document:
    def __init__(self, styles: Element) -> None:
        self._styles = {_attribute(style, "styleId"): style for style in styles}
        self.has_hidden_text = False

    def text(self, element: Element, paragraph_style: str = "") -> str:
        tag = element.tag.rpartition("}")[2]
        if tag in _NOT_TEXT:
            return ""
        if tag == "t":
            return element.text or ""
        if tag == "p":
            paragraph_style = _attribute(element.find("{*}pPr/{*}pStyle"), "val")
        inner = "".join(self.text(child, paragraph_style) for child in element)
        match tag:
            case "r" if self._is_vanished(element, paragraph_style):
                self.has_hidden_text |= bool(inner.strip())
                return ""
            case "p":
                is_item = element.find("{*}pPr/{*}numPr") is not None
                return f"- {inner}\n" if is_item else f"{inner}\n"
            case "tc":
                return f" {' '.join(inner.split())} |"
            case "tr":
                return f"|{inner}\n"
            case _:
                return _CHARACTERS.get(tag, inner)

    def _is_vanished(self, run: Element, paragraph_style: str) -> bool:
        """The run's own formatting decides, then its style, then its paragraph's."""
        run_style = _attribute(run.find("{*}rPr/{*}rStyle"), "val")
        for holder in (run, *self._lineage(run_style), *self._lineage(paragraph_style)):
            if (vanish := holder.find("{*}rPr/{*}vanish")) is not None:
                return _attribute(vanish, "val") not in {"0", "false", "off"}
        return False

    def _lineage(self, name: str) -> list[Element]:
        lineage: list[Element] = []
        while name and (style := self._styles.get(name)) is not None and style not in lineage:
            lineage.append(style)
            name = _attribute(style.find("{*}basedOn"), "val")
        return lineage


def _attribute(element: Element | None, name: str) -> str:
    """Whatever its namespace, since Word's strict format has another one."""
    attributes = element.items() if element is not None else ()
    return next((value for key, value in attributes if key.endswith(f"}}{name}")), "")
