"""One stored message. Nothing is parsed until something asks for it."""

import email.utils
import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from mailward.practice import mime

SNIPPET_LENGTH = 200
_PADDING = " \u034f\u200c"
_REPLY_PREFIXES = re.compile(r"^(?:\s*(?:re|fwd?|aw)\s*:)+", re.I)


@dataclass(slots=True, eq=False)
class Message:
    id: str
    thread_id: str
    labels: set[str]
    source: bytes | Callable[[], bytes] = field(repr=False)
    """Its bytes, or what makes them on first use."""
    internal_date: int
    """When Gmail took the message, in milliseconds since the epoch."""
    history_id: int = 0
    search_words: dict[str, str] | None = field(default=None, repr=False)
    _snippet: str | None = field(default=None, repr=False)

    @property
    def raw(self) -> bytes:
        if callable(self.source):
            self.source = self.source()
        return self.source

    @property
    def received(self) -> datetime:
        return datetime.fromtimestamp(self.internal_date / 1000, UTC)

    @property
    def position(self) -> tuple[int, str]:
        """Its place in the mailbox, oldest first."""
        return self.internal_date, self.id

    @property
    def headers(self) -> mime.Headers:
        """Every header, decoded."""
        return [(k, mime.decode_header(k, v)) for k, v in mime.read_headers(self.raw)[0]]

    def header(self, name: str) -> str:
        """The first header of this name, decoded; empty when there is none."""
        return next(iter(mime.header_values(self.raw, (name.lower(),))), "")

    @property
    def root(self) -> mime.Part:
        return mime.parse(self.raw)

    @property
    def snippet(self) -> str:
        """The opening words, HTML-escaped, and padded as a newsletter's preview line is."""
        if self._snippet is None:
            texts = mime.readable_texts(self.root)
            opening = (texts["text/plain"].strip() or texts["text/html"].strip())[:20_000]
            text = " ".join(opening.split())
            if text and texts["text/html"]:
                text += _PADDING * 8
            self._snippet = html.escape(text[:SNIPPET_LENGTH]).replace("&#x27;", "&#39;")
        return self._snippet


def base_subject(subject: str) -> str:
    """What two subjects must share to be in one thread."""
    return " ".join(_REPLY_PREFIXES.sub("", mime.decode_header("Subject", subject)).split())


def message_ids(value: str) -> list[str]:
    return re.findall(r"<[^<>\s]+>", value)


def addresses(headers: mime.Headers, *names: str) -> list[str]:
    """The lower-cased addresses in these headers (named in lower case)."""
    values = [value for name, value in headers if name.lower() in names and value]
    return [address.lower() for _, address in email.utils.getaddresses(values) if address]
