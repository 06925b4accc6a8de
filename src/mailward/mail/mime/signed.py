"""The content of an S/MIME container that is signed and not encrypted (RFC 5652, section 5)."""

from collections.abc import Iterator

from mailward.mail.mime.headers import parameters_of
from mailward.mail.types import Part

SMIME_TYPES = frozenset({"application/pkcs7-mime", "application/x-pkcs7-mime"})
SIGNED_DATA = bytes.fromhex("2a864886f70d010702")

_DATA = bytes.fromhex("2a864886f70d010701")
_OBJECT_ID, _OCTET_STRING, _CONSTRUCTED = 6, 4, 0x20
_AROUND_CONTENT = {0xA0, _OCTET_STRING | _CONSTRUCTED}
_MAX_ELEMENTS = 200_000


def may_be_signed_body(part: Part) -> bool:
    """Tell from its headers whether a part may wrap the body. Outlook names no `smime-type`."""
    if part.content_type not in SMIME_TYPES or part.filename.lower() not in {"", "smime.p7m"}:
        return False
    kind = parameters_of(part.headers.get("Content-Type")).get("smime-type", "signed-data")
    return kind.lower() == "signed-data"


def signed_content(data: bytes) -> bytes:
    """Return what was signed, or nothing for any other container. The signature is not checked."""
    elements = _elements(data)
    if next((value for tag, value in elements if tag == _OBJECT_ID), None) != SIGNED_DATA:
        return b""
    if (_OBJECT_ID, _DATA) not in elements:  # which reads on to just after it
        return b""
    pieces = []
    for tag, value in elements:
        if tag == _OCTET_STRING:
            pieces.append(value)
        elif tag not in _AROUND_CONTENT or pieces:
            break
    return b"".join(pieces)


def _elements(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield each BER tag in document order, with its value if it is primitive."""
    position = 0
    for _ in range(_MAX_ELEMENTS):
        if position + 2 > len(data):
            return
        tag, length = data[position : position + 2]
        position += 2
        if length & 0x80:
            width = length & 0x7F
            length, position = int.from_bytes(data[position : position + width]), position + width
        length = 0 if tag & _CONSTRUCTED else length
        yield tag, data[position : position + length]
        position += length
