"""Outlook's own forms of a message: .msg ([MS-OXMSG]) and winmail.dat ([MS-OXTNEF]).

Both are lists of MAPI properties: one for the message, and one for each attachment.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from io import BytesIO

from mailward.extract.containers import Container, Member
from mailward.extract.result import Request
from mailward.extract.rtf import read_rtf
from mailward.extract.texts import rendered
from mailward.mail.mime.charsets import decode
from mailward.mail.text import one_line
from mailward.mail.types import File, Part

Properties = dict[int, tuple[int, bytes]]  # the type and the value, by id

_OBJECT, _STRING, _UNICODE, _BINARY, _MULTIPLE = 0x0D, 0x1E, 0x1F, 0x102, 0x1000
_FIXED_SIZES = {0x05: 8, 0x06: 8, 0x07: 8, 0x14: 8, 0x40: 8, 0x48: 16}  # all others take 4
_SUBJECT, _SENT, _SENDER_NAME, _SENDER, _SENDER_SMTP = 0x0037, 0x0039, 0x0C1A, 0x0C1F, 0x5D01
_CC, _TO, _BODY, _RTF, _HTML = 0x0E03, 0x0E04, 0x1000, 0x1009, 0x1013
_DISPLAY_NAME, _DATA, _SHORT_NAME, _NAME, _MEDIA_TYPE = 0x3001, 0x3701, 0x3704, 0x3707, 0x370E
_HTML_CODE_PAGE, _CODE_PAGE = 0x3FDE, 0x3FFD
_CODE_PAGES = {65001: "utf-8", 20866: "koi8-r", 50220: "iso-2022-jp", 51932: "euc-jp"}
_CODE_PAGES |= {28590 + number: f"iso-8859-{number}" for number in range(1, 16)}

_TNEF_ATTACHMENT, _TNEF_LISTS = 0x9002, {0x9003, 0x9005}
_TNEF_PROPERTIES = {0x8004: _SUBJECT, 0x800C: _BODY, 0x800F: _DATA, 0x8010: _SHORT_NAME}
_TNEF_PROPERTIES |= {0x9007: _CODE_PAGE}
_MSG_STREAM = re.compile(r"__substg1\.0_([0-9A-F]{4})([0-9A-F]{4})", re.IGNORECASE)
_MSG_ENCLOSED = "__substg1.0_3701000D"


def open_tnef(file: File, request: Request) -> Container:
    message: Properties = {}
    attachments: list[Properties] = []
    stream = BytesIO(file.data[6:])
    while len(head := stream.read(9)) == 9:
        level, attribute, _, length = struct.unpack("<BHHI", head)
        value = stream.read(length)
        stream.read(2)  # a checksum
        if attribute == _TNEF_ATTACHMENT:
            attachments.append({})
        properties = attachments[-1] if level == 2 and attachments else message
        if attribute in _TNEF_PROPERTIES:
            properties[_TNEF_PROPERTIES[attribute]] = _STRING, value
        elif attribute in _TNEF_LISTS:
            try:
                properties.update(_tnef_properties(value))
            except struct.error:  # a list that is cut short gives what it has
                continue
    return _container(message, attachments, request)


def _tnef_properties(data: bytes) -> Iterator[tuple[int, tuple[int, bytes]]]:
    stream = BytesIO(data)

    def number() -> int:
        return int(struct.unpack("<I", stream.read(4))[0])

    def padded(length: int) -> bytes:
        return stream.read(length + -length % 4)[:length]

    for _ in range(number()):
        key, kind = divmod(number(), 0x10000)
        if key >= 0x8000:  # a named property: a GUID, then a number or a name
            stream.read(16)
            padded(number() if number() else 4)
        is_counted = kind & ~_MULTIPLE in {_OBJECT, _STRING, _UNICODE, _BINARY}
        count = number() if is_counted or kind & _MULTIPLE else 1
        for _ in range(min(count, len(data) // 4)):
            value = padded(number() if is_counted else _FIXED_SIZES.get(kind & ~_MULTIPLE, 4))
            yield key, (kind, value[16:] if kind == _OBJECT else value)


def open_msg(file: File, request: Request) -> Container:
    from olefile import OleFileIO

    ole = OleFileIO(BytesIO(file.data))
    folders: defaultdict[tuple[str, ...], Properties] = defaultdict(dict)
    for *path, name in ole.listdir():
        properties, data = folders[tuple(path)], ole.openstream([*path, name]).read()
        if stream := _MSG_STREAM.fullmatch(name):
            properties[int(stream[1], 16)] = int(stream[2], 16), data
        elif name.startswith("__properties"):  # a header of 8, 24 or 32 bytes, then 16 for each
            entries = data[len(data) % 16 :]
            for kind, key, value in struct.iter_unpack("<HH4x8s", entries):
                if key in {_SENT, _CODE_PAGE, _HTML_CODE_PAGE}:
                    properties[key] = kind, value

    def message_at(path: tuple[str, ...]) -> Container:
        inside = [each for each in folders if each and each[:-1] == path]
        attached = sorted(each for each in inside if each[-1].startswith("__attach"))
        enclosed = [each for each in attached if (*each, _MSG_ENCLOSED) in folders]
        files = [folders[each] for each in attached if each not in enclosed]
        found = [_container(folders[path], files, request)]
        found += (message_at((*each, _MSG_ENCLOSED)) for each in enclosed)
        return Container(
            [member for each in found for member in each.members],
            "\n\n--- Enclosed message ---\n".join(each.text for each in found),
            tuple(note for each in found for note in each.notes),
        )

    return message_at(())


def _container(message: Properties, attachments: list[Properties], request: Request) -> Container:
    def text(properties: Properties, *keys: int, code_page: int = _CODE_PAGE) -> str:
        kind, value = next((properties[key] for key in keys if key in properties), (0, b""))
        if kind == _UNICODE:
            return value.decode("utf-16-le", "replace").rstrip("\0")
        page = int.from_bytes(message.get(code_page, (0, b""))[1][:4], "little")
        return decode(value.rstrip(b"\0"), _CODE_PAGES.get(page, f"cp{page}"))

    notes: tuple[str, ...] = ()
    if html := text(message, _HTML, code_page=_HTML_CODE_PAGE).encode():
        body, notes = rendered(
            Part("", "text/html", size=len(html), data=html, transcoded=True), request
        )
    elif not (body := text(message, _BODY)).strip() and _RTF in message:
        from compressed_rtf import decompress

        rich = read_rtf(decompress(message[_RTF][1]))
        body, notes = rich.text, rich.notes
    fields = {
        "From": f"{text(message, _SENDER_NAME)} {text(message, _SENDER_SMTP, _SENDER)}".strip(),
        "To": text(message, _TO),
        "Cc": text(message, _CC),
        "Date": _date(message[_SENT][1]) if _SENT in message else "",
        "Subject": text(message, _SUBJECT),
    }
    head = "\n".join(f"{name}: {one_line(value)}" for name, value in fields.items() if value)
    files = (
        File(
            text(each, _NAME, _SHORT_NAME, _DISPLAY_NAME) or "attachment",
            text(each, _MEDIA_TYPE),
            each.get(_DATA, (0, b""))[1],
        )
        for each in attachments
    )
    return Container([Member.of(each) for each in files], f"{head}\n\n{body}".strip(), notes)


def _date(file_time: bytes) -> str:
    seconds = int.from_bytes(file_time, "little") // 10**7
    return f"{datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds % 2**37):%F %H:%M} UTC"
