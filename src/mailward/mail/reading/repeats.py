"""Cutting from a reply only the words that an earlier message of its thread already holds.

Layout says where history may be. Comparing says whether it is a copy: a quotation whose original
is not there stays, and so does an answer typed into the old text. Pass masked text, or what is cut
would tell whether a guess at a secret was right.
"""

import re
import string
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto

from mailward.mail.reading.quote_lines import Line, lines_of
from mailward.mail.reading.quotes import Layout

GAP = "[…]"

_DISTINCTIVE = 20  # bytes: a shorter line is a copy only in its old place, since "Yes" may be new
_CONTEXT = 400  # characters of a quote that stay above its answer
_MAX_EARLIER_BYTES = 2_000_000
_MAX_SEARCHED_BYTES = 300_000_000
_LAYOUT_BYTES = (string.whitespace + string.punctuation).encode()
_TYPOGRAPHY = re.compile("[\xa0\u2000-\u2027\u202f\u3000·«»]")
# What differs between the HTML and the plain form of the same words.
_STAND_IN = re.compile(
    r"[(<\[](?:(?:https?://|mailto:|tel:|cid:)[^\s()<>\[\]]*+|image: [^\[\]\n]{0,100}+)[)>\]]"
)
_SAYS_SOMETHING = re.compile(r"[?!)]|://")


class _Kind(Enum):
    BLANK = auto()
    HEADING = auto()
    COPY = auto()
    NEW = auto()


class Conversation:
    """The texts of one thread, oldest first. Each is asked for only when it is needed."""

    def __init__(self, texts: Sequence[Callable[[], str]]) -> None:
        self._texts = texts
        self._letters: dict[int, bytes] = {}

    def new_text(self, text: str, subject: str, earlier: int) -> str:
        """Return `text` less what it repeats of the first `earlier` messages."""
        if not earlier:
            return text
        for joins in (True, False):
            layout = Layout(lines_of(text, joins_old_history=joins), subject, is_threaded=True)
            if layout.is_forward:
                return text
            cut = _Cut(layout, _Earlier(self, earlier))
            if not cut.has_changed_old_history:
                break
        return cut.text() or text

    def text(self, index: int) -> str:
        return self._texts[index]()

    def letters(self, index: int) -> bytes:
        if index not in self._letters:
            self._letters[index] = _letters(self.text(index))
        return self._letters[index]


def _letters(text: str) -> bytes:
    """Return what is left of text however it is wrapped, indented, quoted or marked up."""
    if "/" in text or "mailto:" in text or "[" in text or "tel:" in text:
        text = _STAND_IN.sub("", text)
    if not text.isascii():
        text = _TYPOGRAPHY.sub("", text)
    return text.encode("utf-8", "replace").translate(None, _LAYOUT_BYTES)


class _Earlier:
    """Follows a quotation through the earlier messages, the nearest first."""

    def __init__(self, conversation: Conversation, count: int) -> None:
        self._conversation, self._count = conversation, count
        self._source, self._position = b"", 0
        self._searched = 0

    def continues_with(self, letters: bytes, ahead: bytes) -> bool:
        found = self._source.startswith(letters + ahead, self._position)
        self._position += len(letters) * found
        return found

    def seek(self, letters: bytes, ahead: bytes = b"") -> bool:
        """Return whether `letters` stand anywhere, followed by `ahead`. If so, go on from there."""
        for index in self._nearest_first():
            source = self._conversation.letters(index)
            if (start := source.find(letters + ahead)) >= 0:
                self._source, self._position = source, start + len(letters)
                return True
        return False

    def ends_with(self, letters: bytes) -> bool:
        return self._source.endswith(letters)

    def holds_exactly(self, text: str) -> bool:
        return any(text in self._conversation.text(index) for index in self._nearest_first())

    def openings(self) -> set[bytes]:
        """Return the first letters of each of the nearest messages."""
        nearest = range(max(self._count - 2, 0), self._count)
        return {self._conversation.letters(index)[: 3 * _DISTINCTIVE] for index in nearest}

    def _nearest_first(self) -> Iterator[int]:
        """Yield the messages to search. Past a limit nothing is found, so the text stays."""
        size = 0
        for index in reversed(range(self._count)):
            if size > _MAX_EARLIER_BYTES or self._searched > _MAX_SEARCHED_BYTES:
                return
            yield index
            cost = len(self._conversation.letters(index)) + 1_000
            size, self._searched = size + cost, self._searched + cost


class _Cut:
    def __init__(self, layout: Layout, earlier: _Earlier) -> None:
        self._layout, self._lines, self._earlier = layout, layout.lines, earlier
        self._letters = [_letters(line.text) for line in self._lines]
        self._start, self._end = layout.history()
        self._is_top_posted = self._start < self._end
        if not self._is_top_posted:
            self._start, self._end = self._first_copy(), layout.end_of_own_message()
        self._kinds = list(self._classified())
        self.has_changed_old_history = any(
            kind is _Kind.NEW and "\n" in line.written
            for kind, line in zip(self._kinds, self._lines[self._start :], strict=False)
        )

    def text(self) -> str:
        """Return the text less its copies, which may leave nothing."""
        kept = [line.written for line in self._lines[: self._start]]
        run: list[tuple[_Kind, Line]] = []
        for kind, line in zip(self._kinds, self._lines[self._start :], strict=False):
            if kind is _Kind.NEW:
                kept += [*self._context(run), line.written]
                run = []
            else:
                run.append((kind, line))
        if not any(kind is _Kind.COPY for kind, _ in run):
            kept += [line.written for _, line in run]
            return "\n".join([*kept, *(line.written for line in self._lines[self._end :])])
        below = "\n".join(line.written for line in self._lines[self._end :]).strip("\n")
        return "\n\n".join(filter(None, ["\n".join(kept).rstrip(), below]))

    def _context(self, run: list[tuple[_Kind, Line]]) -> list[str]:
        """Return what stays of the copies above new text: their heading and the last few."""
        copies = [index for index, (kind, _) in enumerate(run) if kind is _Kind.COPY]
        written = [line.written for _, line in run]
        room, first_kept = 0 if self._is_top_posted else _CONTEXT, len(run)
        for index in reversed(copies):
            room -= len(written[index])
            if room < 0 and (first_kept < len(run) or len(written[index]) > 3 * _CONTEXT):
                return [*written[: copies[0]], GAP, *written[first_kept:]]
            first_kept = index
        return written

    def _first_copy(self) -> int:
        """Return the line of the first quote or heading, or at which earlier mail starts over."""
        if (start := self._layout.first_quote()) is not None:
            return start
        openings = [each for each in self._earlier.openings() if len(each) >= 2 * _DISTINCTIVE]
        for index in range(1, len(self._lines) if openings else 0):
            if self._letters[index]:
                following = b"".join(self._letters[index : index + 8])
                if following.startswith(tuple(openings)):
                    return index
        return len(self._lines)

    def _classified(self) -> Iterator[_Kind]:
        headings = self._layout.heading_lines(self._start, self._end)
        own = self._layout.own_lines(self._start, self._end)
        is_below_heading = True
        for index in range(self._start, self._end):
            text, letters = self._lines[index].text, self._letters[index]
            ahead = self._ahead(index, own) if 0 < len(letters) < _DISTINCTIVE else b""
            if not letters:
                says_something = _SAYS_SOMETHING.search(text) and index not in headings
                is_new = says_something and (index in own or not self._earlier.holds_exactly(text))
                yield _Kind.NEW if is_new else _Kind.BLANK
            elif index not in own and self._earlier.continues_with(letters, ahead):
                is_below_heading = False
                yield _Kind.COPY
            elif index in headings:
                is_below_heading = True
                yield _Kind.HEADING
            else:
                is_copy = index not in own and self._is_copy(letters, ahead, is_below_heading)
                is_below_heading = index in own
                yield _Kind.COPY if is_copy else _Kind.NEW

    def _ahead(self, index: int, own: set[int]) -> bytes:
        """Return the first letters of the quote's next line, if it has one."""
        following = (i for i in range(index + 1, min(index + 5, self._end)) if self._letters[i])
        below = next(following, None)
        return b"" if below is None or below in own else self._letters[below][:_DISTINCTIVE]

    def _is_copy(self, letters: bytes, ahead: bytes, opens_a_quote: bool) -> bool:
        if opens_a_quote or len(letters) >= _DISTINCTIVE:
            return self._earlier.seek(letters)
        return self._earlier.seek(letters, ahead) if ahead else self._earlier.ends_with(letters)
