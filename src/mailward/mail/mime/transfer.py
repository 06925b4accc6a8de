"""Undoing transfer encodings, keeping what can be kept of damaged data."""

import binascii
import re
import string

_BASE64 = (string.ascii_letters + string.digits + "+/").encode()
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64))
_LETTER = rb"[A-Za-z0-9+/]"
_PIECE = re.compile(rb"=*+\s*+(?=%b)((?:%b{4}\s*+)*+(?:%b{2}==|%b{3}=|\Z))" % ((_LETTER,) * 4))
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")


def undo_transfer_encoding(data: bytes, encoding: str) -> bytes:
    encoding = encoding.strip("\"' \t").lower()
    if encoding.startswith("base64"):
        return from_base64(data)
    if encoding.startswith("quoted-printable"):
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=", data))
    return data


def from_base64(data: bytes) -> bytes:
    """Decode base64, also past padding, since some programs encode each line by itself.

    What follows it and is not base64, such as a list's footer, is dropped.
    """
    padding = data.find(b"=")
    if padding < 0 or not _PIECE.match(data, padding):
        return _from_one_piece(data)
    decoded = bytearray(_from_one_piece(data[:padding]))
    position = padding
    while piece := _PIECE.match(data, position):
        decoded += binascii.a2b_base64(piece[1])
        position = piece.end()
    return bytes(decoded)


def _from_one_piece(data: bytes) -> bytes:
    try:
        return binascii.a2b_base64(data)
    except binascii.Error:
        letters = data.translate(None, _NOT_BASE64)
        return binascii.a2b_base64((letters[:-1] if len(letters) % 4 == 1 else letters) + b"==")
