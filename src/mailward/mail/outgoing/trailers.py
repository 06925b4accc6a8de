"""Where a draft's own text ends and the quoted or forwarded message below it begins."""

from dataclasses import dataclass

from mailward.mail.reading import quote_marks as marks

FORWARD_MARKER = "---------- Forwarded message ---------"
SIGNATURE = ".gmail_signature, [data-smartmail=gmail_signature]"  # selects it in HTML
HTML_TRAILER = "div.gmail_quote, blockquote[type=cite]"  # HTML from the model can have neither

_LONGEST_MARK = 200


@dataclass(frozen=True)
class Split:
    own: str
    trailer: str = ""
    is_forward: bool = False


def holds_forward(text: str) -> bool:
    """Return whether a forward begins anywhere in it, even below the mark of a quotation."""
    return any(marks.FORWARD_MARKER.fullmatch(line[:_LONGEST_MARK]) for line in text.split("\n"))


def split_trailer(text: str) -> Split:
    """Split off the quoted or forwarded message. Answers among quoted lines leave no trailer."""
    lines = text.rstrip().split("\n")
    for index, line in enumerate(lines):
        if marks.FORWARD_MARKER.fullmatch(line[:_LONGEST_MARK]):
            return _split_at(lines, index, is_forward=True)
        if marks.ORIGINAL_MARKER.fullmatch(line[:_LONGEST_MARK].strip()):
            return _split_at(lines, index)
    start = len(lines)
    while start and (lines[start - 1].startswith(">") or not lines[start - 1].strip()):
        start -= 1
    if not start or start == len(lines) or not lines[start - 1].rstrip().endswith((":", "：")):
        return Split(text)
    last, before = lines[start - 1], lines[start - 2] if start > 1 else ""
    if marks.DATE.search(last):
        return _split_at(lines, start - 1)
    if marks.ATTRIBUTION_START.match(before) and marks.DATE.search(before):  # a wrapped line
        return _split_at(lines, start - 2)
    return _split_at(lines, start - 1) if marks.WROTE.search(last) else Split(text)


def _split_at(lines: list[str], index: int, *, is_forward: bool = False) -> Split:
    return Split("\n".join(lines[:index]).rstrip(), "\n".join(lines[index:]), is_forward)
