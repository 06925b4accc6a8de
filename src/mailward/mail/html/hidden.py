"""Deciding whether the hidden text of a page is worth a note. It is left out either way.

Nearly every newsletter hides a preview line, comments and a copy of itself for phones. A note on
all of them would teach the reader to ignore it.
"""

import re

from mailward.mail.text import flattened, has_invisible, spells_invisibly, visible

_LONGEST_PREHEADER = 300
_COMPARED_CHARACTERS = 200_000
_WORD = re.compile(r"[^\W_]++")
_ADDRESSES_A_MODEL = re.compile(
    r"\b(?:assistant|llm|ai(?=:| agent| model)|system prompt|forward (?:this|all|every|the)"
    r"|(?:ignore|disregard)\b[^.]{0,40}\binstructions)\b",
    re.IGNORECASE,
)


class HiddenText:
    def __init__(self) -> None:
        self.exists = False
        self._is_suspect = False
        self._preheader = 0  # characters
        self._comments: list[str] = []
        self._others: list[str] = []

    def add(self, text: str, *, is_comment: bool = False, is_at_top: bool = False) -> None:
        words = flattened(text[:_COMPARED_CHARACTERS])
        self.exists = self.exists or bool(visible(text).strip()) or has_invisible(text)
        self._is_suspect |= spells_invisibly(text) or bool(_ADDRESSES_A_MODEL.search(words))
        if is_comment:
            self._comments.append(words)
        elif is_at_top and self._preheader + len(words) <= _LONGEST_PREHEADER:
            self._preheader += len(words)
        else:
            self._others.append(words)

    def is_unusual(self, shown: str, is_from_template: bool) -> bool:
        """Return whether it says more than the visible text and a preview line."""
        if self._is_suspect or (self._preheader and not shown):
            return True
        hidden = self._others if is_from_template else self._others + self._comments
        words = _WORD.findall(" ".join(hidden).lower())
        known = set(_WORD.findall(shown[:_COMPARED_CHARACTERS].lower())) if words else set()
        return sum(len(word) for word in words if word not in known) > (
            20 if is_from_template else 0
        )
