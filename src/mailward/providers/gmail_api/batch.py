"""Google's HTTP batch format: many GET requests in one multipart body, and their answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from mailward.providers.gmail_api.methods import Request

# Targets are percent-encoded, so no part can hold a line that looks like this boundary.
_BOUNDARY = "mailward-batch"
_ANSWER_BOUNDARY = re.compile(r'boundary=(?:"([^"]+)"|([^;\s]+))', re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_CONTENT_ID = re.compile(rb"^content-id:[ <]*(?:response-)?[ <]*([0-9]{1,4})\b", re.I | re.M)
_STATUS_LINE = re.compile(rb"^HTTP/[0-9.]+ ([0-9]{3})", re.MULTILINE)
_RETRY_AFTER = re.compile(rb"^retry-after: *([0-9]+)", re.I | re.M)


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    body: bytes = field(repr=False)
    retry_after: str = ""


def pack(requests: Sequence[Request]) -> Request:
    parts = "".join(
        f"--{_BOUNDARY}\r\nContent-Type: application/http\r\nContent-ID: <{number}>\r\n\r\n"
        f"{request.verb} {request.target} HTTP/1.1\r\n\r\n\r\n"
        for number, request in enumerate(requests)
    )
    content = f"{parts}--{_BOUNDARY}--\r\n".encode()
    return Request("POST", "/batch/gmail/v1", content, f"multipart/mixed; boundary={_BOUNDARY}")


def unpack(content_type: str, content: bytes, count: int) -> dict[int, Answer]:
    """Return the answers by the position of their request, without any that cannot be placed."""
    boundary = _ANSWER_BOUNDARY.search(content_type)
    if not boundary:
        return {}
    delimiter = f"--{boundary[1] or boundary[2]}".encode()
    # What follows the last delimiter is the closing dashes, or a part that was cut short.
    *parts, _ = content.split(b"\n" + delimiter)
    if parts and not parts[0].startswith(delimiter):
        del parts[0]
    answers = {}
    for position, part in enumerate(parts):
        status = _STATUS_LINE.search(part)
        if not status:
            continue
        if named := _CONTENT_ID.search(part, 0, status.start()):
            position = int(named[1])
        elif len(parts) != count:
            continue
        blank = _BLANK_LINE.search(part, status.end())
        body_start = blank.end() if blank else len(part)
        retry_after = _RETRY_AFTER.search(part, status.end(), body_start)
        answers[position] = Answer(
            int(status[1]), part[body_start:], retry_after[1].decode() if retry_after else ""
        )
    return answers
