"""Hiding the secrets of one message in any text that comes from it."""

import re
from dataclasses import dataclass

from mailward.mail.text import one_line
from mailward.mail.types import Address
from mailward.view.masking import CODE_MASK, MASK, is_link, mask, mask_every_link

LONGEST_LINE = 300
BORROWED = frozenset({"000000"})
"""A code that a letter took from masked mail may have lost its cue there, as in the subject of a
reply. With `mask_all` any one code hides them all, and this one stands in for it."""

_WORD = re.compile(r"\[masked (?:code|link)\]|\w+")
_CAPITALS = re.compile("[A-Z]{3,}")


@dataclass(frozen=True)
class Mask:
    """Replaces known secrets in text; with `mask_all`, everything of the same shape.

    That is for text that the model may have written part of, where hiding only the true secret
    would show which of its guesses was right.
    """

    secrets: frozenset[str] = frozenset()
    mask_all: bool = False

    def with_borrowed_code(self) -> "Mask":
        return Mask(self.secrets | BORROWED, mask_all=True)

    def text(self, text: str) -> str:
        if not self.secrets:
            return text
        masked = self._mask_all_alike(text) if self.mask_all else mask(text, self.secrets)
        return masked.replace(f"!{MASK}", f"! {MASK}")  # which could open a Markdown image

    def line(self, text: str) -> str:
        line = self.text(one_line(text))
        return line if len(line) <= LONGEST_LINE else line[:LONGEST_LINE] + "…"

    def address(self, address: Address) -> Address:
        return Address(self.line(address.email), self.line(address.name))

    def _mask_all_alike(self, text: str) -> str:
        if any(map(is_link, self.secrets)):
            text = mask_every_link(text)
        codes = [secret for secret in self.secrets if not is_link(secret)]
        return _mask_every_code(text, codes) if codes else text


def shapes_of(secrets: frozenset[str]) -> str:
    """Return the value of `SHAPES_HEADER`: all that masking every look-alike needs to know."""
    codes = [secret for secret in secrets if not is_link(secret)]
    lengths = {len(word) for code in codes for word in _WORD.findall(code) if word.isalpha()}
    kinds = ["code"] * bool(codes) + ["link"] * (len(codes) < len(secrets))
    return " ".join([*kinds, *map(str, sorted(lengths))])


def stand_ins(shapes: str) -> frozenset[str]:
    """Return made-up secrets of the shapes that `shapes_of` named."""
    named = {"code": "000000", "link": "https://masked.invalid/"}
    named |= {length: "x" * int(length) for length in re.findall(r"\b[1-9]\d?\b", shapes)}
    return frozenset(named[word] for word in shapes.split() if word in named)


def _mask_every_code(text: str, codes: list[str]) -> str:
    """Mask each word that has a digit, is in capitals, or is as long as a group in a code."""
    lengths = {len(word) for code in codes for word in _WORD.findall(code) if word.isalpha()}

    def hide(match: re.Match[str]) -> str:
        word = match[0]
        is_mask = word.startswith("[")
        is_plain = word.isalpha() and len(word) not in lengths and not _CAPITALS.fullmatch(word)
        return word if is_mask or is_plain else CODE_MASK

    return _WORD.sub(hide, text)
