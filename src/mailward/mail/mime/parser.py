"""Raw MIME to a tree of parts, in the shape that Gmail gives.

The standard library's parser holds a message many times over and recurses without bound. This one
works on offsets into the input, and copies only what a part keeps.
"""

import re
from collections.abc import Iterator

from mailward.mail.mime.charsets import decode
from mailward.mail.mime.headers import decode_header, keyword_of, parameters_of
from mailward.mail.mime.transfer import undo_transfer_encoding
from mailward.mail.types import Headers, Part

MAX_DEPTH = 30
MAX_PARTS = 1_000
MAX_HEADER_FIELDS = 20_000  # in all the parts of a message together, as is the next
MAX_HEADER_BYTES = 1_000_000
MAX_ENCLOSED_BYTES = 60_000_000  # each level of enclosure keeps its own copy

ENCLOSED_TYPES = frozenset({"message/rfc822", "message/global"})

_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+:([^\n]*+(?:\n[ \t][^\n]*+)*+)\n?")
_PREAMBLE = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s++(?=>?From |[A-Z][A-Za-z-]*+: ))?(?:>?From (?![ \t]*:)[^\n]*+\n)?"
)
_BLANK_LINE = re.compile(rb"\r*+\n")
# A line that lost its indent is skipped only where fields plainly go on after it.
_STRAY_LINE = re.compile(rb"(?!--)[^\r\n][^\n]*+\n(?=[A-Za-z][A-Za-z0-9-]*+ ?:[ \t])")
_MEDIA_TYPE = re.compile(r"[a-z0-9.+_-]{1,60}/[a-z0-9.+_-]{1,120}")


def parse_message(raw: bytes) -> Part:
    """Return the tree, and never raise. What lies past a limit becomes a childless multipart."""
    if b"\n" not in raw:
        raw = raw.replace(b"\r", b"\n")
    return _Parser().part(raw, _first_field(raw, 0, len(raw)), len(raw), "", 0)


def parse_headers(raw: bytes) -> Headers:
    return _Parser().headers(raw, _first_field(raw, 0, len(raw)), len(raw))[0]


def describe_part(headers: Headers) -> tuple[str, str]:
    """Return a part's content type and its decoded file name, which may be empty."""
    type_value = headers.get("Content-Type")
    content_type = keyword_of(type_value)
    name = parameters_of(headers.get("Content-Disposition")).get("filename")
    name = decode_header(name or parameters_of(type_value).get("name", ""))
    if not _MEDIA_TYPE.fullmatch(content_type):
        content_type = "application/octet-stream" if name and content_type else "text/plain"
    return content_type, name


def _first_field(raw: bytes, start: int, end: int) -> int:
    preamble = _PREAMBLE.match(raw, start, end)
    return preamble.end() if preamble else start


class _Parser:
    def __init__(self) -> None:
        self._parts_left = MAX_PARTS
        self._fields_left = MAX_HEADER_FIELDS
        self._header_bytes_left = MAX_HEADER_BYTES
        self._enclosed_bytes_left = MAX_ENCLOSED_BYTES

    def headers(self, raw: bytes, position: int, end: int) -> tuple[Headers, int]:
        """Return the fields that start at `position`, and where the body starts."""
        fields: list[tuple[str, str]] = []
        while self._fields_left:
            if field := _FIELD.match(raw, position, end):
                self._header_bytes_left -= field.end() - position
                if self._header_bytes_left < 0:
                    self._fields_left = 0
                    break
                value = field[2].translate(None, b"\r\n").strip()
                fields.append((field[1].decode("ascii"), value.decode("latin-1")))
                self._fields_left -= 1
                position = field.end()
            elif fields and (stray := _STRAY_LINE.match(raw, position, end)):
                position = stray.end()
            else:
                break
        blank = _BLANK_LINE.match(raw, position, end)
        return _decode_raw_bytes(Headers(tuple(fields))), blank.end() if blank else position

    def part(
        self, raw: bytes, start: int, end: int, part_id: str, depth: int, in_digest: bool = False
    ) -> Part:
        self._parts_left -= 1
        headers, start = self.headers(raw, start, end)
        if depth >= MAX_DEPTH or not self._fields_left:
            return Part(part_id, "multipart/mixed", headers, size=end - start)
        content_type, filename = describe_part(headers)
        if in_digest and not headers.get("Content-Type"):
            content_type = "message/rfc822"
        if content_type.startswith("multipart/"):
            spans = _spans(raw, start, end, headers)
            digest = content_type == "multipart/digest"
            if children := self._children(raw, spans, end, part_id, depth + 1, digest):
                return Part(part_id, content_type, headers, filename, children=children)
            content_type = "text/plain"
        data = undo_transfer_encoding(raw[start:end], headers.get("Content-Transfer-Encoding"))
        children = ()
        if content_type in ENCLOSED_TYPES:
            children = (self._enclosed(data, _child_id(part_id, 0), depth + 1),)
        return Part(part_id, content_type, headers, filename, len(data), data, children=children)

    def _children(
        self,
        raw: bytes,
        spans: Iterator[tuple[int, int]],
        end: int,
        parent_id: str,
        depth: int,
        in_digest: bool,
    ) -> tuple[Part, ...]:
        children: list[Part] = []
        for index, (start, stop) in enumerate(spans):
            part_id = _child_id(parent_id, index)
            if self._parts_left <= 0:
                children.append(Part(part_id, "multipart/mixed", size=end - start))
                break
            children.append(self.part(raw, start, stop, part_id, depth, in_digest))
        return tuple(children)

    def _enclosed(self, data: bytes, part_id: str, depth: int) -> Part:
        self._enclosed_bytes_left -= len(data)
        if self._enclosed_bytes_left < 0:
            return Part(part_id, "multipart/mixed", size=len(data))
        return self.part(data, _first_field(data, 0, len(data)), len(data), part_id, depth)


def _child_id(parent_id: str, index: int) -> str:
    return f"{parent_id}.{index}" if parent_id else str(index)


def _decode_raw_bytes(headers: Headers) -> Headers:
    """Decode bytes beyond ASCII as UTF-8 or, as older programs mean them, in the body's charset."""
    if all(value.isascii() and "\x1b" not in value for _, value in headers.fields):
        return headers
    label = parameters_of(headers.get("Content-Type")).get("charset", "")
    return Headers(
        tuple(
            (name, decode(value.encode("latin-1"), label, transcoded=True))
            for name, value in headers.fields
        )
    )


def _spans(raw: bytes, start: int, end: int, headers: Headers) -> Iterator[tuple[int, int]]:
    """Yield where each part starts and ends. A missing last boundary loses nothing."""
    boundary = parameters_of(headers.get("Content-Type")).get("boundary", "").strip()
    if not 0 < len(boundary) <= 1_000:
        return
    marker = re.escape(boundary.encode("utf-8", "replace"))
    delimiter = re.compile(rb"\n--" + marker + rb"(--)?[ \t\r]*+(?=\n|\Z)")
    opened: int | None = None
    for line in delimiter.finditer(raw, max(start - 1, 0), end):
        if opened is not None:
            stop = line.start() - (raw[line.start() - 1] == ord("\r"))
            yield opened, max(opened, stop)
        if line[1]:
            return
        opened = min(line.end() + 1, end)
    if opened is not None and opened < end:
        yield opened, end
