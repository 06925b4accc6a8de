"""Reading what FETCH says about one message."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum
from typing import Any

from mailward.mail.mime.parser import parse_headers
from mailward.mail.types import Headers

Record = dict[bytes, Any]
"""By item name. Any choice of header fields is under BODY[HEADER], and part of a section under
the section's own name."""


class Flag(Enum):
    """The only flags that Mailward ever changes."""

    SEEN = rb"\Seen"
    FLAGGED = rb"\Flagged"


def bytes_of(value: object) -> bytes:
    """Return a parsed value as bytes. The parser makes None of NIL, and a number of digits."""
    if isinstance(value, int):
        return b"%d" % value
    return value if isinstance(value, bytes) else b""


def text_of(value: object) -> str:
    return bytes_of(value).decode("utf-8", "replace")


def headers_of(record: Record) -> Headers:
    return parse_headers(bytes_of(record.get(b"BODY[HEADER]")))


def flags_of(record: Record) -> set[str]:
    return {text_of(flag).lower() for flag in record.get(b"FLAGS") or ()}


def received_of(record: Record) -> datetime:
    try:
        moment = parsedate_to_datetime(text_of(record.get(b"INTERNALDATE")))
    except ValueError:
        return datetime.fromtimestamp(0, UTC)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
