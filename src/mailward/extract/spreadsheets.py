"""The sheets of a workbook as CSV, without what is hidden."""

import csv
import re
from io import BytesIO, StringIO
from xml.parsers import expat

from mailward.extract.cell_styles import illegible_styles
from mailward.extract.legibility import MAY_BE_HIDDEN
from mailward.extract.packages import Package, attribute
from mailward.extract.result import MAX_CHARACTERS, Extract, locked

_WORKBOOK = "xl/workbook.xml"
_LAST_COLUMN = 16_384
_RESTYLES_CELLS = re.compile(rb"<(?:\w+:)?(?:conditionalFormatting|tablePart|picture)\b")


def read_spreadsheet(data: bytes) -> Extract:
    from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum

    package = Package(data) if data.startswith(b"PK") else None
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    except PasswordError:
        raise locked() from None
    parts = _sheet_parts(package) if package and _WORKBOOK in package.names else {}
    sheets = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    hidden = {"sheets": len(workbook.sheets_metadata) - len(sheets), "rows": 0, "columns": 0}
    hidden["cells"], is_doubtful = 0, False
    styles = illegible_styles(package) if package and parts else set()
    output = StringIO()
    writer = csv.writer(output, lineterminator="\n")
    for name in sheets:
        heading = f"\n[sheet {name}]\n"
        sheet = workbook.get_sheet_by_name(name)
        if not (sheet.height and sheet.start):
            continue
        source = package.read(parts[name]) if package and name in parts else b""
        rows, columns, illegible = _hidden(source, styles)
        if illegible and _RESTYLES_CELLS.search(source):
            illegible, is_doubtful = {}, True
        first = sheet.start[1] + 1
        hidden["columns"] += len(columns.intersection(range(first, first + sheet.width)))
        for number, row in enumerate(sheet.iter_rows(), 1):
            blank = illegible.get(number, ())
            hidden["cells"] += len(blank)
            cells = [
                "" if at in blank else _cell(value)
                for at, value in enumerate(row, first)
                if at not in columns
            ]
            while cells and not cells[-1]:
                cells.pop()
            if cells and number in rows:
                hidden["rows"] += 1
            elif cells:
                output.write(heading)
                writer.writerow(cells)
                heading = ""
            if output.tell() > MAX_CHARACTERS:
                break
    notes = [f"Hidden {what} were left out: {count}." for what, count in hidden.items() if count]
    if is_doubtful:
        notes.append(MAY_BE_HIDDEN)
    if not parts:
        notes.append("Hidden rows and columns cannot be told in this format, and are included.")
    return Extract("spreadsheet", output.getvalue(), tuple(notes))


def _cell(value: object) -> str:
    """Write a number as Excel shows it: to 15 digits, and whole ones without ".0"."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _sheet_parts(package: Package) -> dict[str, str]:
    targets = package.relationships(_WORKBOOK)
    sheets = package.xml(_WORKBOOK).iterfind(".//{*}sheet")
    parts = {sheet.get("name", ""): targets.get(attribute(sheet, "id"), "") for sheet in sheets}
    return {name: part for name, part in parts.items() if part in package.names}


def _hidden(sheet: bytes, styles: set[str]) -> tuple[set[int], set[int], dict[int, set[int]]]:
    """Return the hidden rows and columns, from 1, and by row the values that have these styles."""
    rows: set[int] = set()
    columns: set[int] = set()
    cells: dict[int, set[int]] = {}
    row, column, style = 0, 0, ""

    def opened(name: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, style
        tag, is_hidden = name.rpartition(":")[2], attributes.get("hidden") in {"1", "true"}
        if tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0
            rows.update([row] if is_hidden else [])
        elif tag == "c" and styles:
            column = _column_of(attributes.get("r", "")) or column + 1
            style = attributes.get("s", "0")
        elif tag in {"v", "is"} and style in styles:
            cells.setdefault(row, set()).add(column)
        elif tag == "col" and is_hidden:
            first, last = int(attributes["min"]), int(attributes["max"])
            columns.update(range(max(first, 1), min(last, _LAST_COLUMN) + 1))

    if b"hidden" in sheet or (styles and sheet):
        parser = expat.ParserCreate()
        parser.StartElementHandler = opened
        parser.Parse(sheet, True)
    return rows, columns, cells


def _column_of(reference: str) -> int:
    """Return 28 for "AB7", and 0 for no reference."""
    letters = reference.rstrip("0123456789").upper()[:3]
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters)))
