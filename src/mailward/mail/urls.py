"""Finding web addresses in running text."""

import re
from collections.abc import Iterator

_URL_START = re.compile(r"https?://", re.IGNORECASE)
# As in example.com/reset, which mail programs turn into a link.
_BARE_HOST = r"(?<![\w@./%-])(?:[a-z0-9-]{1,63}+\.){1,6}(?<![0-9]{3}\.)[a-z]{2,24}+[/?](?=[\w?#])"
_ANY_START = re.compile(f"(?i:{_URL_START.pattern})|{_BARE_HOST}")
_STOP = re.compile(r"[\s<>\"`()\[\]\u3000-\u303f\uff00-\uff20]")
_SENTENCE_MARKS = ".,;:!?'*…”’»"


def url_spans(text: str, *, bare: bool = False) -> Iterator[tuple[int, int]]:
    """Where each address starts and ends, without the brackets and punctuation around it.

    With `bare`, also those written without a scheme.
    """
    start, position = _ANY_START if bare else _URL_START, 0
    while match := start.search(text, position):
        end = _end(text, match.end())
        end = match.start() + len(text[match.start() : end].rstrip(_SENTENCE_MARKS))
        if end > match.end():
            yield match.start(), end
        position = max(end, match.end())


def with_scheme(url: str) -> str:
    return url if _URL_START.match(url) else f"https://{url}"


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
