"""Telling a table of data from one that only lays out the page, and writing its rows."""

from dataclasses import dataclass, field

MAX_COLUMNS = 100
_MAX_CELL_LINES = 6
_MAX_CELL_CHARACTERS = 600

Line = tuple[int, str]  # quote depth, text


@dataclass(slots=True)
class _Cell:
    first_line: int
    column: int


@dataclass(slots=True)
class Table:
    """Rewrites the lines of one table, in place, as its rows and then the table itself end."""

    lines: list[Line]
    is_for_layout: bool
    holds_table: bool = False
    _cells: list[_Cell] = field(default_factory=list)
    _rows: list[tuple[int, dict[int, str]]] = field(default_factory=list)  # line, text by column
    _row_number: int = 0
    _next_column: int = 0
    _spanned_until: dict[int, int] = field(default_factory=dict)  # column, first free row

    def start_cell(self, columns: int, rows: int) -> None:
        column = self._next_column
        while self._spanned_until.get(column, 0) > self._row_number:
            column += 1
        self._cells.append(_Cell(len(self.lines), column))
        self._next_column = column + columns
        if rows > 1:
            spanned = range(column, min(self._next_column, MAX_COLUMNS))
            self._spanned_until |= dict.fromkeys(spanned, self._row_number + rows)

    def end_row(self) -> None:
        """Cells that hold little go on one line. Longer ones stay one below the other."""
        cells, self._cells = self._cells, []
        self._row_number += 1
        self._next_column = 0
        if len(cells) < 2 or not (texts := self._short_texts(cells)):
            return
        start, depth = cells[0].first_line, self.lines[-1][0]
        first, *others = texts.values()
        is_labelled = len(others) == 1 and (first.endswith(":") or first in "•·-*")
        self.lines[start:] = [(depth, (" " if is_labelled else " | ").join(texts.values()))]
        if not is_labelled:
            self._rows.append((start, texts))

    def end(self) -> None:
        """Give a data table its grid, so that an empty cell does not shift the others."""
        if self.is_for_layout or self.holds_table:
            return
        columns = sorted({column for _, texts in self._rows for column in texts})
        if sum(len(texts) > 1 for _, texts in self._rows) < 2 or len(columns) > MAX_COLUMNS:
            return
        for line, texts in self._rows:
            cells = (texts.get(column, "").replace("|", "\\|") for column in columns)
            self.lines[line] = self.lines[line][0], f"| {' | '.join(cells)} |"
        heading = self._rows[0][0]
        self.lines.insert(heading + 1, (self.lines[heading][0], "|---" * len(columns) + "|"))

    def _short_texts(self, cells: list[_Cell]) -> dict[int, str]:
        texts: dict[int, str] = {}
        ends = [*(cell.first_line for cell in cells[1:]), len(self.lines)]
        most_lines = 1 if self.is_for_layout or self.holds_table else _MAX_CELL_LINES
        for cell, end in zip(cells, ends, strict=True):
            if end - cell.first_line > 2 * most_lines + 1:
                return {}
            filled = [line for line in self.lines[cell.first_line : end] if line[1]]
            size = sum(len(text) for _, text in filled)
            is_quote = any(depth != self.lines[-1][0] for depth, _ in filled)
            if is_quote or len(filled) > most_lines or size > _MAX_CELL_CHARACTERS:
                return {}
            if filled:
                texts[cell.column] = " ".join(text for _, text in filled)
        return texts
