"""Choosing the sentence of a message that a search matched."""

import re
from collections.abc import Sequence

from mailward.mail.query import words
from mailward.mail.text import one_line

MAX_CHARACTERS = 300

_LINK = re.compile(r"\[([^\[\]]*)\]\([^\s()]*\)")
_NEW_ITEM = r"\n(?=[^\S\n]*+(?:\n|[-*•>|#]|[0-9]+[.)]\s))"
_SENTENCE_END = re.compile(rf"(?<=[.!?])\s+(?![\sa-z])|(?<=[。！？])|{_NEW_ITEM}")


def excerpt(text: str, phrases: Sequence[str]) -> str:
    """Return the sentences that hold the most of these phrases, or "" if none holds any.

    The best one always comes; others as good follow while there is room.
    """
    sought = {each for each in map(words, phrases) if each.strip()}
    best: list[str] = []
    most = 1
    for sentence in _SENTENCE_END.split(without_link_targets(text)) if sought else ():
        present = words(sentence)
        if (count := sum(each in present for each in sought)) >= most:
            best, most = best if count == most else [], count
            if not best or sum(len(each) + 3 for each in best) + len(sentence) <= MAX_CHARACTERS:
                best.append(_around_match(one_line(sentence), sought))
    return " … ".join(dict.fromkeys(best))


def without_link_targets(markdown: str) -> str:
    """Return the text with each link as its label alone."""
    return _LINK.sub(r"\1", markdown)


def _around_match(sentence: str, sought: set[str]) -> str:
    if len(sentence) <= MAX_CHARACTERS:
        return sentence
    step = MAX_CHARACTERS // 3
    starts = range(0, len(sentence), step)
    found = (
        at for at in starts if any(one in words(sentence[at : at + 2 * step]) for one in sought)
    )
    start = max(0, next(found, 0) - step // 2)
    end = start + MAX_CHARACTERS
    return f"{'…' if start else ''}{sentence[start:end].strip()}{'…' if sentence[end:] else ''}"
