"""Read a stored message as Gmail does: any bytes give headers and a tree of parts."""

import binascii
import email.message
import email.utils
import html
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import webencodings

Headers = list[tuple[str, str]]

MAX_DEPTH = 200
_FIELD = re.compile(rb"([!-9;-~]+)[ \t]*:[ \t]*([^\n]*(?:\n[ \t][^\n]*)*)\n?")
_BLANK_LINE = re.compile(rb"\r?\n")
_STRAY_LINE = re.compile(rb"[^\n]*\n(?=[!-9;-~]+:)")
_WORD = r"=\?([^?\s]+)\?([bBqQ])\?([^?]*)\?="
_ENCODED_RUN = re.compile(rf"{_WORD}(?:\s*{_WORD})*")
_ADDRESS_FIELDS = {"from", "to", "cc", "bcc", "reply-to", "sender"}
_MARKUP = re.compile(
    r"<!--.*?(?:-->|\Z)|<(style|script|title)\b.*?(?:</\1|\Z)[^<>]*>?|<[^<>]*>", re.S | re.I
)


@dataclass(slots=True)
class Part:
    id: str
    headers: Headers
    type: str
    charset: str
    filename: str
    encoded: bytes
    children: list["Part"] = field(default_factory=list)

    @property
    def data(self) -> bytes:
        """The content, with its transfer encoding undone."""
        encoding = first_header(self.headers, "Content-Transfer-Encoding").lower()
        if encoding == "base64":
            return _from_base64(self.encoded)
        return binascii.a2b_qp(self.encoded) if encoding == "quoted-printable" else self.encoded

    @property
    def is_inline_text(self) -> bool:
        return self.type.startswith("text/") and not self.filename

    @property
    def text(self) -> str:
        return decode_text(self.data, self.charset)

    def walk(self) -> Iterator["Part"]:
        pending = [self]
        while pending:
            part = pending.pop()
            yield part
            pending.extend(reversed(part.children))


def split_message(raw: bytes) -> tuple[list[tuple[str, bytes, bytes]], int]:
    """Each header's name, value and whole lines, and the offset of the body."""
    fields: list[tuple[str, bytes, bytes]] = []
    at = 0
    while not (blank := _BLANK_LINE.match(raw, at)):
        if found := _FIELD.match(raw, at):
            fields.append((found[1].decode(), found[2], found[0]))
        elif not (found := _STRAY_LINE.match(raw, at)):
            return fields, at
        at = found.end()
    return fields, blank.end()


def read_headers(raw: bytes) -> tuple[Headers, int]:
    """The headers, unfolded but with their encoded words, and the offset of the body."""
    fields, body_at = split_message(raw)
    return [(name, _unfolded(value)) for name, value, _ in fields], body_at


def header_values(raw: bytes, names: tuple[str, ...]) -> list[str]:
    """The decoded values of these headers (named in lower case), leaving the rest unread."""
    return [
        decode_header(name, _unfolded(value))
        for name, value, _ in split_message(raw)[0]
        if name.lower() in names
    ]


def with_headers(raw: bytes, replacements: dict[str, str]) -> bytes:
    """The message with these headers in place of any of the same name."""
    fields, body_at = split_message(raw)
    newline = b"\r\n" if b"\r\n" in raw[:body_at] else b"\n"
    replaced = {name.lower() for name in replacements}
    lines = [whole.rstrip(b"\r\n") for name, _, whole in fields if name.lower() not in replaced]
    lines += [f"{name}: {value}".encode() for name, value in replacements.items()]
    return newline.join([*lines, b"", raw[body_at:]])


def first_header(headers: Headers, name: str) -> str:
    wanted = name.lower()
    return next((value for key, value in headers if key.lower() == wanted), "")


def decode_text(data: bytes, charset: str) -> str:
    encoding = webencodings.lookup(charset) if charset not in ("", "us-ascii") else None
    if encoding and encoding.name == "iso-2022-jp":
        # Gmail shows the NEC signs (№, ①) that Python knows only as part of JIS X 0213.
        return data.replace(b"\x1b$B", b"\x1b$(Q").decode("iso2022_jp_2004", "replace")
    if encoding:
        return str(webencodings.decode(data, encoding)[0])
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def decode_header(name: str, value: str) -> str:
    """The value with its encoded words as text; a display name is quoted where it must be."""

    def decode_run(run: re.Match[str]) -> str:
        words = re.findall(_WORD, run[0])
        text = "".join(
            decode_text(b"".join(_word_bytes(*word[1:]) for word in group), charset)
            for charset, group in itertools.groupby(words, lambda w: w[0].partition("*")[0].lower())
        )
        if name.lower() not in _ADDRESS_FIELDS or not re.search(r'[][()<>@,;:"\\]', text):
            return text
        quote = "" if value.count('"', 0, run.start()) % 2 else '"'
        return quote + email.utils.quote(text) + quote

    return _ENCODED_RUN.sub(decode_run, value) if "=?" in value else value


def parse(raw: bytes, part_id: str = "", default_type: str = "text/plain", depth: int = 0) -> Part:
    """The tree of parts, numbered as Gmail's partId. Past MAX_DEPTH a part stays unopened."""
    headers, body_at = read_headers(raw)
    described = email.message.Message()
    described.set_default_type(default_type)
    for name in ("Content-Type", "Content-Disposition"):
        if value := first_header(headers, name):
            described[name] = value
    filename = _parameter(described, "Content-Disposition", "filename") or _parameter(
        described, "Content-Type", "name"
    )
    part = Part(
        id=part_id,
        headers=headers,
        type=described.get_content_type(),
        charset=_parameter(described, "Content-Type", "charset").lower(),
        filename=decode_header("", filename),
        encoded=raw[body_at:],
    )
    pieces = []
    if part.type.startswith("multipart/"):
        pieces = split_multipart(part.encoded, _boundary(described))
        if pieces:
            part.encoded = b""
        else:
            part.type = "text/plain"
    elif part.type == "message/rfc822":
        pieces = [part.data]
    if depth < MAX_DEPTH:
        child_type = "message/rfc822" if part.type == "multipart/digest" else "text/plain"
        for index, piece in enumerate(pieces):
            child_id = f"{part_id}.{index}" if part_id else str(index)
            part.children.append(parse(piece, child_id, child_type, depth + 1))
    return part


def split_multipart(body: bytes, boundary: str) -> list[bytes]:
    """The parts between the boundary lines; the closing line may be missing."""
    if not boundary:
        return []
    line = rb"^--" + re.escape(boundary.encode(errors="replace")) + rb"(--)?[ \t]*\r?(?:\n|\Z)"
    pieces: list[bytes] = []
    start = None
    for found in re.finditer(line, body, re.M):
        if start is not None:
            pieces.append(body[start : found.start()].removesuffix(b"\n").removesuffix(b"\r"))
        if found[1]:
            return pieces
        start = found.end()
    return pieces if start is None else [*pieces, body[start:]]


def readable_texts(root: Part) -> dict[str, str]:
    """The words of the message's plain and HTML bodies, by type."""
    texts = {"text/plain": "", "text/html": ""}
    for part in root.walk():
        if part.is_inline_text and part.type in texts:
            text = part.text
            if part.type == "text/html":
                text = html.unescape(_MARKUP.sub(" ", text))
            texts[part.type] += text + "\n"
    return texts


def _unfolded(value: bytes) -> str:
    return decode_text(value.translate(None, b"\r\n"), "").strip()


def _boundary(described: email.message.Message) -> str:
    return _parameter(described, "Content-Type", "boundary").rstrip()


def _parameter(described: email.message.Message, header: str, name: str) -> str:
    try:
        value = described.get_param(name, "", header)
    except (TypeError, ValueError):  # The library fails on RFC 2231 pieces that it cannot order.
        return ""
    if isinstance(value, tuple):
        charset, _, text = value
        return decode_text(text.encode("latin-1", "replace"), (charset or "").lower())
    return value


def _word_bytes(encoding: str, text: str) -> bytes:
    data = text.encode(errors="replace")
    return _from_base64(data) if encoding in "bB" else binascii.a2b_qp(data, header=True)


def _from_base64(data: bytes) -> bytes:
    try:
        return binascii.a2b_base64(data + b"==")
    except binascii.Error:
        letters = re.sub(rb"[^A-Za-z0-9+/]", b"", data)
        return binascii.a2b_base64(letters[: len(letters) // 4 * 4])
