"""Finding one-time codes and sign-in links in a message, and hiding them. A heuristic.

The search guard relies on one rule: a code without any digit is recognised only where the English
word "code" is in the message.
"""

import re
from collections.abc import Iterator

from mailward.view.masking.codes import codes_in
from mailward.view.masking.cues import CODE, CUE_QUERY
from mailward.view.masking.hiding import (
    CODE_MASK,
    MASK,
    is_link,
    mask,
    mask_every_link,
    placeholder_in,
)
from mailward.view.masking.links import secret_links_in
from mailward.view.masking.passage import Passage

__all__ = [
    "CODE_MASK",
    "CUE_QUERY",
    "MASK",
    "find_possible_secrets",
    "find_secrets",
    "is_link",
    "mask",
    "mask_every_link",
    "placeholder_in",
]

_FORWARDED_HEAD = re.compile(r"^Subject: (.*)\n(?:(?:To|Cc|Date|Sent): .*\n){0,4}", re.MULTILINE)
_EVERY_CUE = "Reset your password with this verification code"
# A word with a digit or in capitals, which may have stood on a line of its own.
_ODD_WORD = re.compile(r"(?<!\S)(?:(?=[\w-]{0,30}\d)[\w-]{4,30}|[A-Z-]{4,30})(?!\S)")


def find_secrets(*texts: str) -> frozenset[str]:
    """The secrets in the texts of one message. Each text is context for the others."""
    found = _secrets_in(*texts)
    for text in texts:
        for subject, body in _forwarded_in(text):
            found |= _secrets_in(subject, body)
    return found


def find_possible_secrets(subject: str, opening: str) -> frozenset[str]:
    """What would be secret in the start of a message, if the rest of it were about signing in."""
    found = _secrets_in(subject, opening, _EVERY_CUE)
    if (lines := _with_line_breaks(subject, opening)) != opening:
        found |= _secrets_in(subject, lines, _EVERY_CUE)
    return found


def _with_line_breaks(subject: str, opening: str) -> str:
    """A snippet has lost them, and a code is often known only by standing alone."""

    def set_apart(word: re.Match[str]) -> str:
        in_a_sentence = word[0].isdigit() and opening[: word.start()].rstrip()[-1:].isalnum()
        if in_a_sentence and not CODE.search(f"{subject}\n{opening}".lower()):
            return word[0]
        return f"\n{word[0]}\n"

    return _ODD_WORD.sub(set_apart, opening)


def _secrets_in(*texts: str) -> frozenset[str]:
    passage = Passage(texts)
    return frozenset([*codes_in(passage), *secret_links_in(passage)])


def _forwarded_in(text: str) -> Iterator[tuple[str, str]]:
    """Each forwarded subject and body: read apart, they give what the original did."""
    pieces = _FORWARDED_HEAD.split(text)
    return zip(pieces[1::2], pieces[2::2], strict=True)
