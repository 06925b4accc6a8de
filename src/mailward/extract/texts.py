"""Files that are text already. HTML, calendars and mail are read as they are in a message."""

from mailward.extract.result import Extract, damaged
from mailward.mail.mime.parser import parse_headers, parse_message
from mailward.mail.mime.parts import attachments_of, part_text
from mailward.mail.reading.render import render
from mailward.mail.text import one_line
from mailward.mail.types import Headers, Part

_TYPES = {"html": "text/html", "ics": "text/calendar", "eml": "message/rfc822"}


def read(kind: str, data: bytes, declared_type: str) -> Extract:
    headers = Headers((("Content-Type", declared_type),))
    part = Part("", _TYPES.get(kind, "text/plain"), headers, size=len(data), data=data)
    if kind not in _TYPES:
        return Extract(kind, part_text(part))
    if kind == "eml":
        return _read_mail(data)
    rendered = render(part)
    if kind == "ics" and not rendered.full_text:  # tasks, or more than an invitation may hold
        return Extract(kind, part_text(part))
    return Extract(kind, rendered.full_text, rendered.notes)


def _read_mail(data: bytes) -> Extract:
    if not parse_headers(data).fields:
        raise damaged("eml")
    message = parse_message(data)
    rendered = render(Part("", _TYPES["eml"], children=(message,)))
    names = ", ".join(one_line(part.filename)[:80] for part in attachments_of(message)[:20])
    listing = f"\n\nAttached to it: {names}" if names else ""
    return Extract("eml", rendered.full_text + listing, rendered.notes)
