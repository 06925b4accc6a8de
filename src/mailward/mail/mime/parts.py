"""What each part of a message is for: body text to read, or a file to list."""

import mimetypes
import re
from dataclasses import replace
from functools import cache

from mailward.mail.mime.charsets import decode
from mailward.mail.mime.headers import keyword_of, parameters_of
from mailward.mail.mime.parser import ENCLOSED_TYPES
from mailward.mail.mime.signed import may_be_signed_body
from mailward.mail.types import File, Part

MAX_BODY_BYTES = 5_000_000
MAX_CALENDAR_BYTES = 200_000

CALENDAR_TYPES = frozenset({"text/calendar", "application/ics"})
REPORT_TYPES = frozenset(
    {
        "message/delivery-status",
        "message/global-delivery-status",
        "message/disposition-notification",
        "message/feedback-report",
    }
)
HEADER_TYPES = frozenset({"text/rfc822-headers", "message/global-headers"})
PROSE_TYPES = frozenset({"text/plain", "text/html", "text/enriched", "text/markdown"})
# Other renderings of the body, which are neither read nor worth listing.
_UNUSED_TYPES = frozenset(
    {"text/x-amp-html", "text/watch-html", "text/vnd.google.email-reaction+json"}
)
_META_CHARSET = re.compile(rb"<meta[^<>]{0,200}?charset\s*=\s*[\"']?([\w:.-]+)", re.IGNORECASE)


def is_body(part: Part) -> bool:
    """Return whether `render` needs this part's data, without looking at that data."""
    limit = MAX_CALENDAR_BYTES if part.content_type in CALENDAR_TYPES else MAX_BODY_BYTES
    return not part.children and part.size <= limit and is_readable(part)


def is_readable(part: Part) -> bool:
    """Return whether a mail program shows the part as text in the message, whatever its size."""
    if part.content_type in PROSE_TYPES:
        disposition = keyword_of(part.headers.get("Content-Disposition"))
        is_whole_message = not part.id and disposition == "inline"
        return is_whole_message or (disposition != "attachment" and not part.filename)
    return may_be_signed_body(part) or any(
        part.content_type in types
        for types in (CALENDAR_TYPES, REPORT_TYPES, HEADER_TYPES, ENCLOSED_TYPES)
    )


def attachments_of(root: Part) -> list[Part]:
    """Return the files in a message, each with a name, enclosed messages and theirs included."""
    return [_named(part) for part in root.walk() if _is_file(part)]


def file_of(part: Part, data: bytes) -> File:
    """Return a part as a file. `data` is as it was sent, so the declared charset holds for it."""
    charset = parameters_of(part.headers.get("Content-Type")).get("charset", "")
    return File(part.filename, part.content_type, data, charset, content_id_of(part))


def content_id_of(part: Part) -> str:
    return part.headers.get("Content-ID").strip("<> ")


def part_text(part: Part) -> str:
    data = part.data or b""
    label = parameters_of(part.headers.get("Content-Type")).get("charset", "")
    if not label and part.content_type == "text/html":
        meta = _META_CHARSET.search(data, 0, 4_096)
        # A page that could be read this far as ASCII is not UTF-16, whatever it claims.
        label = meta[1].decode() if meta and b"16" not in meta[1] else ""
    return decode(data, label, transcoded=part.transcoded)


def _is_file(part: Part) -> bool:
    if part.content_type.startswith("multipart/"):
        return False
    if part.filename.strip() or part.content_type in ENCLOSED_TYPES:
        return True
    return not (part.children or is_body(part) or part.content_type in _UNUSED_TYPES)


def _named(part: Part) -> Part:
    if part.filename.strip():
        return part
    extension = _standard_types().guess_extension(part.content_type) or ""
    return replace(part, filename=f"part-{part.id or 0}{extension}")


@cache
def _standard_types() -> mimetypes.MimeTypes:
    """Return Python's own table, so that a name is the same on every machine."""
    return mimetypes.MimeTypes()
