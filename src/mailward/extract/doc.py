"""The text of a Word 97-2003 document ([MS-DOC], section 2.4.1)."""

import re
from collections.abc import Iterator
from io import BytesIO
from struct import unpack_from

from mailward.errors import Invalid
from mailward.extract.legibility import MAY_BE_HIDDEN, WHITE, looks_alike
from mailward.extract.result import OTHER_WAY, SMALLEST_LEGIBLE_POINTS, Extract, locked
from mailward.mail.reading.notes import HIDDEN_TEXT

_WORD_97 = 0xC0
_ENCRYPTED, _SECOND_TABLE, _ONE_BYTE_TEXT = 0x100, 0x200, 0x40000000
_FORMATTING_AT, _PIECES_AT = 0xFA, 0x1A2
_DELETED, _VANISHED, _SIZE, _COLOR, _PALETTE_COLOR = 0x0800, 0x083C, 0x4A43, 0x6870, 0x2A42
_OPERAND_SIZES = (1, 1, 2, 4, 2, 2, 0, 3)
_FIELD_CODE = re.compile("\x13[^\x13\x14\x15]*+[\x14\x15]")
_CHARACTERS = dict.fromkeys(range(32), "") | {7: " | ", 9: "\t", 30: "-"}
_CHARACTERS |= dict.fromkeys(range(10, 15), "\n")


def read_doc(data: bytes) -> Extract:
    from olefile import OleFileIO

    ole = OleFileIO(BytesIO(data))
    main = ole.openstream("WordDocument").read()
    version, flags = unpack_from("<H6xH", main, 2)
    if flags & _ENCRYPTED:
        raise locked()
    if version < _WORD_97:
        raise Invalid("The file is from Word 95 or older, and cannot be read.", OTHER_WAY)
    table = ole.openstream("1Table" if flags & _SECOND_TABLE else "0Table").read()
    notes: dict[str, None] = {}
    shown = bytearray(main)
    for start, end, formatting in _runs(main, table):
        size = int.from_bytes(formatting.get(_SIZE, b"\xff"), "little") / 2
        is_hidden = formatting.get(_VANISHED) in (b"\1", b"\x81") or size < SMALLEST_LEGIBLE_POINTS
        has_text = bool(main[start:end].strip(b"\0\r\7 "))
        if has_text and (is_hidden or formatting.get(_DELETED) in (b"\1", b"\x81")):
            shown[start:end] = bytes(len(main[start:end]))
            notes |= {HIDDEN_TEXT: None} if is_hidden else {}
        elif has_text and _is_white(formatting):
            notes[MAY_BE_HIDDEN] = None
    text = "".join(_pieces(bytes(shown), table))
    for _ in range(3):  # fields nest
        text = _FIELD_CODE.sub("", text)
    text = text.replace("\7\7", " |\r").translate(_CHARACTERS)
    return Extract("doc", re.sub(r"\n{3,}", "\n\n", text), tuple(notes))


def _is_white(formatting: dict[int, bytes]) -> bool:
    color = formatting.get(_COLOR, bytes(3))[:3]
    return formatting.get(_PALETTE_COLOR) == b"\x08" or looks_alike(color, WHITE)


def _pieces(main: bytes, table: bytes) -> Iterator[str]:
    (position,) = unpack_from("<I", main, _PIECES_AT)
    while table[position] == 1:  # formatting comes before the list of pieces
        position += 3 + unpack_from("<H", table, position + 1)[0]
    count = (unpack_from("<I", table, position + 1)[0] - 4) // 12
    bounds = unpack_from(f"<{count + 1}I", table, position + 5)
    for index in range(count):
        (start,) = unpack_from("<I", table, position + 5 + 4 * (count + 1) + 8 * index + 2)
        length = bounds[index + 1] - bounds[index]
        if start & _ONE_BYTE_TEXT:
            start = (start ^ _ONE_BYTE_TEXT) // 2
            yield main[start : start + length].decode("cp1252", "replace")
        else:
            yield main[start : start + 2 * length].decode("utf-16-le", "replace")


def _runs(main: bytes, table: bytes) -> Iterator[tuple[int, int, dict[int, bytes]]]:
    """Yield where each run of characters lies, and its direct formatting."""
    position, length = unpack_from("<II", main, _FORMATTING_AT)
    count = max(length - 4, 0) // 8
    for number in unpack_from(f"<{count}I", table, position + 4 * (count + 1)):
        (page,) = unpack_from("512s", main, (number & 0x3FFFFF) * 512)
        runs = page[511]
        bounds = unpack_from(f"<{runs + 1}I", page)
        for index in range(runs):
            if at := 2 * page[4 * (runs + 1) + index]:
                yield bounds[index], bounds[index + 1], _formatting(page[at + 1 :][: page[at]])


def _formatting(data: bytes) -> dict[int, bytes]:
    found, position = {}, 0
    while position + 2 < len(data):
        (code,) = unpack_from("<H", data, position)
        size = _OPERAND_SIZES[code >> 13] or 1 + data[position + 2]
        found[code] = data[position + 2 : position + 2 + size].ljust(size, b"\0")
        position += 2 + size
    return found
