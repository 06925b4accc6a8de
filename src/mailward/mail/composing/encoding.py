"""Header values and MIME entities as they go on the wire. Text passed in stays text."""

import base64
import binascii
import re
import secrets
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from mailward.mail.mime.header_block import fold
from mailward.mail.text import flattened
from mailward.mail.types import Address, File, Part

_PLAIN_WORDS = re.compile(r"[!-~]{1,200}(?: [!-~]{1,200})*")
_PLAIN_FILE_NAME = re.compile(r"[\w .,()+&@#'\[\]-]{1,200}", re.ASCII)
_TOKEN = re.compile(r"[\w-]{1,40}", re.ASCII)
_FILE_TYPE = re.compile(r"(?!multipart/|message/)[a-z0-9.+_-]{1,60}/[a-z0-9.+_-]{1,120}")
_MAIL_LINES = re.compile(rb"(?:[^\r\n\0]{0,998}+\r\n)*+[^\r\n\0]{0,998}+")
_BYTES_PER_WORD = 39  # 64 characters once encoded, which fits after "Subject: "


def header_text(text: str) -> str:
    return text if _needs_no_encoding(text) else _encoded_words(text)


def header_addresses(addresses: Iterable[Address]) -> str:
    return ", ".join(map(_header_address, addresses))


def text_entity(subtype: str, text: str) -> bytes:
    data = binascii.b2a_qp(text.encode()).replace(b"\n", b"\r\n")
    return _entity([("Content-Type", f'text/{subtype}; charset="UTF-8"')], "quoted-printable", data)


def file_entity(file: File) -> bytes:
    """Return a file as a part, which is inline if it has a content id."""
    name = flattened(file.name)[-255:] or "attachment"
    content_type = file.content_type.partition(";")[0].strip().lower()
    is_enclosed = content_type == "message/rfc822" and _MAIL_LINES.fullmatch(file.data)
    if not (is_enclosed or _FILE_TYPE.fullmatch(content_type)):
        content_type = "application/octet-stream"
    # Some mail programs read only the older form of the name, and some only the newer.
    if _PLAIN_FILE_NAME.fullmatch(name):
        older, newer = name, f'filename="{name}"'
    else:
        older, newer = _encoded_words(name), _extended_file_name(name)
    charset = f"; charset={file.charset}" if _TOKEN.fullmatch(file.charset) else ""
    fields = [
        ("Content-Type", f'{content_type}{charset}; name="{older}"'),
        ("Content-Disposition", f"{'inline' if file.content_id else 'attachment'}; {newer}"),
        *([("Content-ID", f"<{file.content_id}>")] if file.content_id else []),
    ]
    return _leaf(fields, content_type, file.data)


def invitation_entity(calendar: str) -> bytes:
    """Return a calendar as the part that mail programs show with buttons to answer it."""
    method = re.search(r"^METHOD:([A-Z]{1,20})\s*$", calendar, re.MULTILINE)
    content_type = 'text/calendar; charset="UTF-8"' + (f"; method={method[1]}" if method else "")
    return _leaf([("Content-Type", content_type)], "text/calendar", calendar.encode())


def kept_entity(part: Part) -> bytes:
    """Return a part of a draft with the same bytes and the same description."""
    fields = [
        (name, value)
        for name, value in part.headers.fields
        if name.lower().startswith(("content-", "x-attachment-id"))
        and name.lower() != "content-transfer-encoding"
    ]
    return _leaf(fields, part.content_type, part.data or b"")


def multipart(subtype: str, entities: Sequence[bytes]) -> bytes:
    """Return several entities as one. A single one needs no wrapper."""
    if len(entities) == 1:
        return entities[0]
    boundary = secrets.token_hex(14)
    pieces = [fold("Content-Type", f'multipart/{subtype}; boundary="{boundary}"')]
    for entity in entities:
        pieces += f"\r\n--{boundary}\r\n".encode(), entity
    return b"".join([*pieces, f"\r\n--{boundary}--\r\n".encode()])


def _leaf(fields: list[tuple[str, str]], content_type: str, data: bytes) -> bytes:
    if content_type == "message/rfc822":  # which may not be encoded
        return _entity(fields, "7bit" if data.isascii() else "8bit", data)
    encoded = base64.b64encode(data)
    lines = (encoded[start : start + 76] for start in range(0, len(encoded), 76))
    wrapped = bytearray()
    for line in lines:
        wrapped += line + b"\r\n"
    return _entity(fields, "base64", wrapped)


def _entity(fields: list[tuple[str, str]], encoding: str, data: bytes | bytearray) -> bytes:
    described = [*fields, ("Content-Transfer-Encoding", encoding)]
    return b"".join([*(fold(name, value) for name, value in described), b"\r\n", data])


def _header_address(address: Address) -> str:
    if not address.name:
        return address.email
    if not _needs_no_encoding(address.name):
        return f"{_encoded_words(address.name)} <{address.email}>"
    if re.fullmatch(r"[\w '-]+", address.name):
        return f"{address.name} <{address.email}>"
    escaped = re.sub(r'["\\]', r"\\\g<0>", address.name)
    return f'"{escaped}" <{address.email}>'


def _needs_no_encoding(text: str) -> bool:
    return "=?" not in text and _PLAIN_WORDS.fullmatch(text) is not None


def _encoded_words(text: str) -> str:
    chunks: list[bytes] = []
    for character in map(str.encode, text):
        if not chunks or len(chunks[-1]) + len(character) > _BYTES_PER_WORD:
            chunks.append(b"")
        chunks[-1] += character
    return " ".join(f"=?UTF-8?B?{base64.b64encode(chunk).decode()}?=" for chunk in chunks)


def _extended_file_name(name: str) -> str:
    sections = [quote(name[start : start + 60], safe="") for start in range(0, len(name), 60)]
    sections[0] = f"UTF-8''{sections[0]}"
    if len(sections) == 1:
        return f"filename*={sections[0]}"
    return "; ".join(f"filename*{number}*={text}" for number, text in enumerate(sections))
