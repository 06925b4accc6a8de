"""Finding web addresses in running text."""

import re
from collections.abc import Iterator

_URL_START = re.compile(r"https?://", re.IGNORECASE)
_STOP = re.compile(r"[\s<>\"`()\[\]\u3000-\u303f\uff00-\uff20]")
_SENTENCE_MARKS = ".,;:!?'*…”’»"


def url_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each address starts and ends, without the brackets and punctuation around it."""
    position = 0
    while match := _URL_START.search(text, position):
        end = _end(text, match.end())
        end = match.start() + len(text[match.start() : end].rstrip(_SENTENCE_MARKS))
        if end > match.end():
            yield match.start(), end
        position = max(end, match.end())


def _end(text: str, position: int) -> int:
    depth = 0
    for stop in _STOP.finditer(text, position):
        if stop[0] in "([":
            depth += 1
        elif stop[0] in ")]" and depth:
            depth -= 1
        else:
            return stop.start()
    return len(text)
