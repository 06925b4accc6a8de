"""Files that are text already. HTML and calendars are read as they are in a message."""

from zoneinfo import ZoneInfo

from mailward.extract.result import Extract, Request
from mailward.mail.mime.parts import part_text
from mailward.mail.reading.notes import PAST_LIMIT
from mailward.mail.reading.render import render
from mailward.mail.types import File, Headers, Part

_TYPES = {"html": "text/html", "ics": "text/calendar"}


def read(kind: str, file: File, request: Request) -> Extract:
    content_type = _TYPES.get(kind, "text/plain")
    headers = Headers((("Content-Type", f'{content_type}; charset="{file.charset}"'),))
    part = Part("", content_type, headers, size=len(file.data), data=file.data)
    if kind not in _TYPES:
        return Extract(kind, part_text(part))
    text, notes = rendered(part, request)
    if kind == "ics" and not text:  # tasks, or more than an invitation may hold
        return Extract(kind, part_text(part))
    return Extract(kind, text, notes, is_partial=PAST_LIMIT in notes)


def rendered(part: Part, request: Request) -> tuple[str, tuple[str, ...]]:
    """Return the text of a part, with quoted history, and its notes."""
    result = render(part, zone=ZoneInfo(request.zone) if request.zone else None)
    return result.full_text, result.notes
