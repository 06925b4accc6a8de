"""Splitting a body into lines, and telling how deeply each is quoted."""

import re
from typing import NamedTuple

MAX_LINES = 50_000

_QUOTE_PREFIX = re.compile(r"(?: {0,2}>)++")
# The older history of a long thread is thousands of lines, none of which decides anything.
_LINE_OR_OLD_HISTORY = re.compile(r"^(?:> ?>[^\n]*+(?:\n> ?>[^\n]*+)*+|[^\n]*+)", re.MULTILINE)
_OTHER_PREFIX = re.compile(r" {0,8}(?:[|:}\]%+~]|\w{0,12}>)(?= |>|\Z)|[ \t]++")
_FRAMED = re.compile(r">>> .{1,220} >>>")
_OPEN_ADDRESS = re.compile(r"[(<]https?://[^\s()<>]*+\Z")
_FULL_LINE = 58
_SENTENCE_END = re.compile(r"""[.?!:。？！]["')\]]?\Z""")


class Line(NamedTuple):
    depth: int
    text: str  # without quote marks
    written: str


def lines_of(text: str, *, joins_old_history: bool = True) -> list[Line]:
    """Split the text into lines. Past MAX_LINES, the last one holds all the rest."""
    written = _LINE_OR_OLD_HISTORY.findall(text) if joins_old_history else text.split("\n")
    if len(written) > MAX_LINES:
        written[MAX_LINES:] = ["\n".join(written[MAX_LINES:])]
    lines = [_line(each) for each in written]
    _mend_rewrapped_quotes(lines)
    _unquote_signature(lines)
    return lines


def mark_quote_at(lines: list[Line], first: int) -> bool:
    """Count as quoted the lines that start as this one does, with "|" or an indent for ">".

    Tables and code look the same, so this is only for the line below an attribution.
    """
    opening = lines[first].written
    prefix = None if lines[first].depth or opening.endswith("|") else _OTHER_PREFIX.match(opening)
    if not prefix:
        return False
    mark = prefix[0]
    if mark.isspace():  # some programs indent only the first line of unmarked history
        following = [line for line in lines[first : first + 8] if line.text][:2]
        if len(mark.expandtabs()) < 2 or not all(
            line.written.startswith(mark) for line in following
        ):
            return False
    for index in range(first, len(lines)):
        if (written := lines[index].written).startswith(mark):
            lines[index] = Line(1, written[len(mark) :].strip(), written)
    return True


def _line(written: str) -> Line:
    prefix = _QUOTE_PREFIX.match(written)
    # An mbox file escapes "From" with ">", and GroupWise frames its attribution with ">>>".
    if not prefix or written.startswith(">From ") or _FRAMED.fullmatch(written):
        return Line(0, written.strip(), written)
    return Line(prefix[0].count(">"), written[prefix.end() :].strip(), written)


def _mend_rewrapped_quotes(lines: list[Line]) -> None:
    """Count as quoted the ends of full lines that rewrapping pushed onto a line of their own."""
    has_mended = False
    for index in range(1, len(lines)):
        above, line = lines[index - 1], lines[index]
        if (
            line.depth
            or not (line.text and above.depth)
            or not above.written.lstrip().startswith(">")
        ):
            continue
        last = above.written[above.written.rfind("\n") + 1 :]
        first_word = line.text.split(maxsplit=1)[0]
        below = lines[index + 1] if index + 1 < len(lines) else Line(0, "", "")
        ends_an_address = line.text == first_word and _OPEN_ADDRESS.search(last[-300:])
        if below.depth and (ends_an_address or line.written.startswith((" (http", " <http"))):
            lines[index] = line._replace(depth=above.depth)
            continue
        if len(last) + len(first_word) < _FULL_LINE or len(last) > 100:
            continue
        goes_on = not _SENTENCE_END.search(last[-2:])
        is_a_tail = len(line.text) < 25 or line.text == first_word
        if below.depth:
            is_pushed = (goes_on and (is_a_tail or not line.text[0].isupper())) or (
                has_mended and is_a_tail and not _SENTENCE_END.search(line.text)
            )
        else:
            is_pushed = not below.text and goes_on and is_a_tail and has_mended
        if is_pushed:
            lines[index], has_mended = line._replace(depth=above.depth), True


def _unquote_signature(lines: list[Line]) -> None:
    """Count nothing below a signature's "--" as quoted, since a ">" there is ornament."""
    start = next((i for i in range(len(lines) - 1, -1, -1) if lines[i].written == "--"), None)
    if start is None or len(lines) - start > 15:
        return
    has_quote_above = any(line.depth for line in lines[:start])
    for index in range(start + 1, len(lines) if has_quote_above else 0):
        lines[index] = lines[index]._replace(depth=0)
