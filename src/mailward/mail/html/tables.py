"""Telling a table of data from one that only lays out the page, and writing its rows."""

from dataclasses import dataclass, field

MAX_COLUMNS = 100
_MAX_CELL_LINES = 6
_MAX_CELL_CHARACTERS = 600

Line = tuple[int, str]  # quote depth, text


@dataclass(slots=True)
class Table:
    """Rewrites the lines of one table, in place, as its rows and then the table itself end."""

    lines: list[Line]
    quote_depth: int
    is_for_layout: bool
    holds_table: bool = False
    _cells: list[tuple[int, int]] = field(default_factory=list)  # first line, column
    _rows: list[tuple[int, dict[int, str]]] = field(default_factory=list)  # line, text by column
    _row_number: int = 0
    _next_column: int = 0
    _spanned_until: dict[int, int] = field(default_factory=dict)  # column, first free row

    def start_cell(self, columns: int = 1, rows: int = 1) -> None:
        column = self._next_column
        while self._spanned_until and self._spanned_until.get(column, 0) > self._row_number:
            column += 1
        self._cells.append((len(self.lines), column))
        self._next_column = column + columns
        if rows > 1:
            spanned = range(column, min(self._next_column, MAX_COLUMNS))
            self._spanned_until |= dict.fromkeys(spanned, self._row_number + rows)

    def end_row(self) -> None:
        """Put short cells on one line. Longer ones stay one below the other."""
        cells, self._cells = self._cells, []
        self._row_number += 1
        self._next_column = 0
        if len(cells) < 2 or not (texts := self._short_texts(cells)):
            return
        start, depth = cells[0][0], self.quote_depth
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
            cells = "\0".join([texts.get(column, "") for column in columns])
            row = cells.replace("|", "\\|").replace("\0", " | ")
            self.lines[line] = self.quote_depth, f"| {row} |"
        heading = self._rows[0][0]
        self.lines.insert(heading + 1, (self.quote_depth, "|---" * len(columns) + "|"))
        self.lines.append((self.quote_depth, ""))

    def _short_texts(self, cells: list[tuple[int, int]]) -> dict[int, str]:
        """Return the text of each column, or nothing if any cell holds too much to share a line."""
        lines, texts = self.lines, {}
        max_lines = 1 if self.is_for_layout or self.holds_table else _MAX_CELL_LINES
        end = len(lines)
        for start, column in reversed(cells):
            if end - start > 2 * max_lines + 1:
                return {}
            if end - start == 1:
                depth, text = lines[start]
            else:
                filled = [line for line in lines[start:end] if line[1]]
                if len(filled) > max_lines or any(len(t) > _MAX_CELL_CHARACTERS for _, t in filled):
                    return {}
                depth = max((depth for depth, _ in filled), default=0)
                text = " ".join(text for _, text in filled)
            if text:
                if depth != self.quote_depth or len(text) > _MAX_CELL_CHARACTERS:
                    return {}
                texts[column] = text
            end = start
        return dict(reversed(texts.items()))
