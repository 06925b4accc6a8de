"""The texts of one message as one string, in which distances to cues can be measured."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate

from mailward.mail.text import visible
from mailward.mail.urls import url_spans
from mailward.view.masking import cues

# Not white space, so that the last word of a subject is never "beside" the first of the body.
_BETWEEN_TEXTS = "\n\0\n"
_SNIPPET_LENGTHS = range(140, 260)
_SHORT_MESSAGE = 1_500
_LETTERS_OF_A_SENTENCE = 60
_LETTERS_PER_STRAY_WORD = 150  # any language has a few words that are spelled like them
_BYTES_OF_PROSE = 30  # bytes, since Chinese says as much in a third of the characters
_OPEN_LABEL = re.compile(r"\[[^\[\]]*\]\(\Z")
ELLIPSIS = ". …"
# Neither matches what is tidy already, or a long text would be held in memory word by word.
_SPACE_RUN = re.compile(r"[^\S\n]{2,}|[^\S\n ]")
_LINE_RUN = re.compile(r" \n[\n ]*|\n[\n ]+")


def may_be_snippet(text: str) -> bool:
    """Return whether it has a snippet's length, so that its last word may be cut short."""
    return len(text) in _SNIPPET_LENGTHS and "\n" not in text


class Spans:
    def __init__(self, spans: Iterable[tuple[int, int]]) -> None:
        self.all = sorted(spans)

    def __bool__(self) -> bool:
        return bool(self.all)

    def before(self, position: int, reach: int) -> tuple[int, int] | None:
        """Return the last span to start before `position`, if it ends within `reach` of it."""
        index = bisect_right(self.all, (position, position))
        return self.all[index - 1] if index and position - self.all[index - 1][1] <= reach else None

    def after(self, position: int, reach: int) -> tuple[int, int] | None:
        index = bisect_right(self.all, (position, position))
        is_near = index < len(self.all) and self.all[index][0] - position <= reach
        return self.all[index] if is_near else None


class Passage:
    def __init__(self, texts: Sequence[str]) -> None:
        tidied = [_LINE_RUN.sub("\n", _SPACE_RUN.sub(" ", visible(text))) for text in texts]
        whole = "".join(_BETWEEN_TEXTS + text for text in tidied) + _BETWEEN_TEXTS
        # A link becomes one character: its length separates nothing, and its words cue nothing.
        pieces: list[str] = []
        urls, position = [], 0
        for start, end in url_spans(whole):
            pieces.append(whole[position:start])
            urls.append(whole[start:end])
            position = end
        self.text = "\1".join([*pieces, whole[position:]])
        self.urls = [
            (end - 1, url)
            for end, url in zip(accumulate(len(piece) + 1 for piece in pieces), urls, strict=True)
        ]
        # Cues are matched in lower case, which is several times quicker than ignoring case.
        self.lower = self.text.replace("İ", "i").lower()
        self.starts = Spans(mark.span() for mark in re.finditer("\0", self.text))
        self.cuts = {
            len(self.text[: end - 1].rstrip(ELLIPSIS))
            for text, (end, _) in zip(texts, self.starts.all[1:], strict=True)
            if may_be_snippet(text)
        }
        self._found: dict[re.Pattern[str], Spans] = {}
        self.subject = self.lower.split("\0", 2)[1].strip()[:300] if len(texts) > 1 else ""
        self.is_short = max(map(len, self.text.split("\0"))) <= _SHORT_MESSAGE

    @cached_property
    def names_a_code(self) -> bool:
        return bool(self.find(cues.CODE) or self.find(cues.PASSPHRASE))

    @cached_property
    def is_about_access(self) -> bool:
        """Whether it speaks anywhere of signing in or of passwords."""
        return any(
            cue.search(self.lower) for cue in (cues.ACCESS, cues.PASSWORD, cues.INSTRUCTIONS)
        )

    @cached_property
    def is_in_an_unknown_language(self) -> bool:
        """Whether it has sentences, but hardly the everyday words of a language with cues."""
        letters = sum(character.isalpha() or not character.isascii() for character in self.lower)
        everyday = len(cues.EVERYDAY_WORD.findall(self.lower))
        return letters >= max(_LETTERS_OF_A_SENTENCE, everyday * _LETTERS_PER_STRAY_WORD)

    @cached_property
    def links_after_prose(self) -> frozenset[int]:
        """The places of the links that a sentence leads up to, unlike a logo's or a menu's."""
        places, last = [], 0
        for position, _ in self.urls:
            between = self.text[max(last, position - 400) : position].rpartition("\0")[2]
            if len(_OPEN_LABEL.sub("", between).encode()) >= _BYTES_OF_PROSE:
                places.append(position)
            last = position
        return frozenset(places)

    def find(self, cue: re.Pattern[str]) -> Spans:
        if cue not in self._found:
            self._found[cue] = Spans(match.span() for match in cue.finditer(self.lower))
        return self._found[cue]
