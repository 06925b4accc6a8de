"""Undoing transfer encodings, keeping what can be kept of damaged data."""

import binascii
import string

_BASE64 = (string.ascii_letters + string.digits + "+/").encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64))


def undo_transfer_encoding(data: bytes, encoding: str) -> bytes:
    encoding = encoding.strip("\"' \t").lower()
    if encoding.startswith("base64"):
        return from_base64(data)
    if encoding.startswith("quoted-printable"):
        return binascii.a2b_qp(data)
    return data


def from_base64(data: bytes) -> bytes:
    try:
        return binascii.a2b_base64(data)
    except binascii.Error:
        letters = data.translate(None, _NOT_BASE64)
        return binascii.a2b_base64((letters[:-1] if len(letters) % 4 == 1 else letters) + b"==")
