"""Finding web addresses in running text."""

import re
from collections.abc import Iterator

_URL_START = re.compile(r"https?://", re.IGNORECASE)
_BARE_START = re.compile(
    r"(?<![\w@./%-])(?:[a-z0-9-]{1,63}+\.){1,6}[a-z]{2,24}+(?::\d{1,5})?[/?]",
    re.IGNORECASE | re.ASCII,
)
_STOP = re.compile(r"[\s<>\"`()\[\]\u3000-\u303f\uff00-\uff20]")
_SENTENCE_MARKS = ".,;:!?'*…”’»"

SHORTENED = "/…"  # follows the host, in place of the rest of a long address


def url_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where each address starts and ends, less brackets and punctuation around it."""
    return _spans(_URL_START, text)


def bare_url_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of addresses like example.com/reset, which mail programs link too."""
    return _spans(_BARE_START, text)


def _spans(start: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while match := start.search(text, position):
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
