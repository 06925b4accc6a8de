"""Writing visible HTML as light Markdown: paragraphs, lists, quotes, links and data tables."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from mailward.mail.html.cascade import Attributes
from mailward.mail.html.links import Links, link_target
from mailward.mail.html.tables import MAX_COLUMNS, Line, Table
from mailward.mail.text import has_invisible, spells_invisibly, visible

_MAX_MARKED_DEPTH = 8  # of quotes and lists: deeper levels are written like this one

_BLOCKS = {"div", "center", "section", "article", "header", "footer", "main", "nav", "aside"}
_BLOCKS |= {"address", "form", "fieldset", "legend", "figure", "figcaption", "details", "summary"}
_BLOCKS |= {"dl", "dt", "dd", "caption", "option", "textarea", "dialog"}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_BLOCK_DISPLAYS = {"block", "flex", "grid", "table", "table-row", "list-item"}
_SIDE_BY_SIDE = {"inline-block", "table-cell", "inline-table", "inline-flex"}
_NO_MARGIN = re.compile(r"margin(?:-bottom)?\s*:\s*0[a-z]*\s*(?:;|$)", re.IGNORECASE)
_ONLY_INDENTS = re.compile(r"border\s*:\s*none(?!.*border-left)", re.IGNORECASE | re.DOTALL)

Closer = Callable[[], None] | None


@dataclass(slots=True)
class _Link:
    target: str
    start: int  # the first piece of its text on the line being written
    picture: str = ""  # the label of a picture in it
    has_text: bool = False


class MarkdownWriter:
    def __init__(self, links: Links) -> None:
        self.dropped_invisible = False
        self.dropped_spelling = False
        self._links = links
        self._last_button = ("", "")  # its label, and what was written for it
        self._lines: list[Line] = []
        self._pieces: list[str] = []  # of the line being written
        self._marker = ""  # for the next line with text, as in "- "
        self._keeps_spaces = False
        self._quote_depth = 0
        self._link: _Link | None = None
        self._struck_from: int | None = None
        self._struck: list[str] = []
        self._next_numbers: list[int | None] = []
        self._tables: list[Table] = []

    @property
    def is_empty(self) -> bool:
        return not (self._lines or self._pieces)

    def text(self, text: str, keeps_spaces: bool) -> None:
        if not (self._pieces or keeps_spaces or text.strip(" \t\n")):
            return
        if not (text.isascii() and text.isprintable()):
            shown = visible(text)
            if len(shown) < len(text):
                self.dropped_invisible = self.dropped_invisible or has_invisible(text)
                self.dropped_spelling = self.dropped_spelling or spells_invisibly(text)
            text = shown
        if not keeps_spaces:
            self._pieces.append(text)
            return
        for number, line in enumerate(text.split("\n")):
            if number:
                self._break_line()
            self._keeps_spaces = True
            self._pieces.append(line)

    def picture(self, label: str) -> None:
        """Offer a picture's label, which is written only if the picture is all of a link."""
        if self._link and not self._link.picture:
            self._link.picture = label

    def open(self, tag: str, attributes: Attributes, display: str, is_struck: bool) -> Closer:
        """Start an element. What is returned, if anything, is to be called at its end."""
        closer: Closer = None
        if opener := _OPENERS.get(tag):
            if tag == "a" and display not in {"", "inline"}:
                self._space()
            closer = opener(self, tag, attributes)
        elif (tag in _BLOCKS and display != "inline") or display in _BLOCK_DISPLAYS:
            closer = self._end_line
            closer()
        elif display in _SIDE_BY_SIDE:
            closer = self._space
            closer()
        return self._open_struck(closer) if is_struck and self._struck_from is None else closer

    def finish(self) -> str:
        self._end_line()
        written: list[str] = []
        gap: int | None = None
        for depth, text in self._lines:
            if not text:
                gap = depth if gap is None else min(gap, depth)
                continue
            if gap is not None and written:
                written.append(">" * min(gap, depth, _MAX_MARKED_DEPTH))
            gap = None
            written.append(f"{'>' * min(depth, _MAX_MARKED_DEPTH)} {text}" if depth else text)
        return "\n".join(written)

    def _space(self) -> None:
        self._pieces.append(" ")

    def _end_line(self) -> None:
        if not self._pieces:
            return
        if self._struck_from is not None:
            self._note_struck()
            self._struck_from = 0
        if self._link:
            self._write_link(self._link)
            self._link.start = 0
        if self._struck:
            self._pieces.append(f" (struck out: {'; '.join(self._struck)})")
            self._struck.clear()
        line = "".join(self._pieces)
        text = line.rstrip() if self._keeps_spaces else " ".join(line.split())
        self._pieces.clear()
        self._keeps_spaces = False
        if text:
            self._lines.append((self._quote_depth, self._marker + text))
            self._marker = ""
        elif "\xa0" in line:
            self._blank_line()

    def _blank_line(self) -> None:
        self._end_line()
        if self._lines and self._lines[-1] != (self._quote_depth, ""):
            self._lines.append((self._quote_depth, ""))

    def _break_line(self) -> None:
        count = len(self._lines)
        self._end_line()
        if len(self._lines) == count:
            self._blank_line()

    def _open_struck(self, closer: Closer) -> Closer:
        """Start struck-out words, which stay in place and are named at the end of the line."""
        self._struck_from = len(self._pieces)

        def close() -> None:
            self._note_struck()
            self._struck_from = None
            if closer:
                closer()

        return close

    def _note_struck(self) -> None:
        if words := "".join(self._pieces[self._struck_from :]).split():
            self._struck.append(
                " ".join(words if len(words) < 9 else [*words[:4], "…", *words[-3:]])
            )

    def _write_link(self, link: _Link) -> None:
        inside = "".join(self._pieces[link.start :])
        if text := " ".join(inside.split()):
            link.has_text = True
            self._drop_button_labelled(text)
            before, after = " " * inside[0].isspace(), " " * inside[-1].isspace()
            self._pieces[link.start :] = [before + self._links.write(text, link.target) + after]

    def _write_button(self, link: _Link) -> None:
        if link.picture and not link.has_text and link.target not in self._links.targets:
            self._last_button = link.picture, self._links.write_button(link.picture, link.target)
            self._pieces.append(f" {self._last_button[1]} ")

    def _drop_button_labelled(self, text: str) -> None:
        """Drop a picture's label if the same words follow as a link, as under a product."""
        label, written = self._last_button
        if label.casefold() == text.casefold():
            for index in range(max(len(self._lines) - 2, 0), len(self._lines)):
                if self._lines[index][1] == written:
                    self._lines[index] = self._lines[index][0], ""

    def _open_link(self, _tag: str, attributes: Attributes) -> Closer:
        target = link_target(attributes.get("href") or "")
        if not target:
            return None
        outer = self._link
        if outer:
            self._write_link(outer)
        self._link = _Link(target, len(self._pieces))

        def close() -> None:
            if self._link:
                self._write_link(self._link)
                self._write_button(self._link)
            self._link = outer and _Link(outer.target, len(self._pieces))

        return close

    def _open_break(self, _tag: str, _attributes: Attributes) -> Closer:
        self._break_line()
        return None

    def _open_rule(self, _tag: str, _attributes: Attributes) -> Closer:
        self._blank_line()
        if self._lines and self._lines[-2:-1] != [(self._quote_depth, "---")]:
            self._lines.append((self._quote_depth, "---"))
        return None

    def _open_raised(self, _tag: str, _attributes: Attributes) -> Closer:
        """Set raised digits apart, so that a footnote or cents do not join the number."""
        start, line = len(self._pieces), len(self._lines)

        def close() -> None:
            pieces = self._pieces
            is_on_one_line = line == len(self._lines) and 0 < start < len(pieces)
            if is_on_one_line and pieces[start - 1][-1:].isdigit() and pieces[start][:1].isdigit():
                pieces[start] = f"^{pieces[start]}"

        return close

    def _open_input(self, _tag: str, attributes: Attributes) -> Closer:
        if (attributes.get("type") or "").lower() in {"submit", "button"}:
            self.text(f" {attributes.get('value') or ''} ", False)
        return None

    def _open_paragraph(self, tag: str, attributes: Attributes) -> Closer:
        # Word and Outlook write every line as a paragraph without margins.
        is_one_line = "Mso" in (attributes.get("class") or "") or bool(self._next_numbers)
        is_one_line = is_one_line or bool(_NO_MARGIN.search(attributes.get("style") or ""))
        separate = self._end_line if is_one_line else self._blank_line
        separate()
        return self._marked(_HEADINGS[tag], separate) if tag in _HEADINGS else separate

    def _marked(self, marker: str, end: Callable[[], None]) -> Closer:
        self._marker = marker

        def close() -> None:
            end()
            self._marker = ""

        return close

    def _open_quote(self, _tag: str, attributes: Attributes) -> Closer:
        self._end_line()
        if _ONLY_INDENTS.search((attributes.get("style") or "")[:500]):
            return self._end_line
        self._quote_depth += 1

        def close() -> None:
            self._end_line()
            self._quote_depth -= 1
            self._blank_line()

        return close

    def _open_list(self, tag: str, attributes: Attributes) -> Closer:
        self._end_line()
        self._next_numbers.append(_number(attributes, "start") if tag == "ol" else None)

        def close() -> None:
            self._end_line()
            self._next_numbers.pop()

        return close

    def _open_item(self, _tag: str, _attributes: Attributes) -> Closer:
        self._end_line()
        numbers = self._next_numbers or [None]
        indent, number = "  " * min(len(numbers) - 1, _MAX_MARKED_DEPTH), numbers[-1]
        if number is not None:
            numbers[-1] = number + 1
        return self._marked(indent + ("- " if number is None else f"{number}. "), self._end_line)

    def _open_table(self, _tag: str, attributes: Attributes) -> Closer:
        self._end_line()
        if self._tables:
            self._tables[-1].holds_table = True
        is_for_layout = attributes.get("role") in {"presentation", "none"}
        self._tables.append(Table(self._lines, self._quote_depth, is_for_layout))

        def close() -> None:
            self._end_line()
            self._tables.pop().end()

        return close

    def _open_row(self, _tag: str, _attributes: Attributes) -> Closer:
        return self._tables[-1].end_row if self._tables else None

    def _open_cell(self, _tag: str, attributes: Attributes) -> Closer:
        if not self._tables:
            return self._end_line
        if "colspan" in attributes or "rowspan" in attributes:
            columns = min(_number(attributes, "colspan"), MAX_COLUMNS) or 1
            self._tables[-1].start_cell(columns, _number(attributes, "rowspan"))
        else:
            self._tables[-1].start_cell()
        return self._end_line


def _number(attributes: Attributes, name: str) -> int:
    value = attributes.get(name)
    return int(value) if value and len(value) < 10 and value.isdecimal() else 1


_OPENERS: dict[str, Callable[[MarkdownWriter, str, Attributes], Closer]] = {
    "a": MarkdownWriter._open_link,
    "br": MarkdownWriter._open_break,
    "hr": MarkdownWriter._open_rule,
    "sup": MarkdownWriter._open_raised,
    "input": MarkdownWriter._open_input,
    "blockquote": MarkdownWriter._open_quote,
    "li": MarkdownWriter._open_item,
    "table": MarkdownWriter._open_table,
    "tr": MarkdownWriter._open_row,
    **dict.fromkeys(("td", "th"), MarkdownWriter._open_cell),
    **dict.fromkeys(("ul", "ol", "menu"), MarkdownWriter._open_list),
    **dict.fromkeys(("p", "pre", "xmp", *_HEADINGS), MarkdownWriter._open_paragraph),
}
