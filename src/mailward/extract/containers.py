"""Files that hold other files: zip archives, mail, and signed containers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Self
from zipfile import BadZipFile, ZipFile, ZipInfo
from zlib import error as ZlibError

from mailward.errors import Invalid
from mailward.extract.result import (
    MAX_FILE_BYTES,
    OTHER_WAY,
    Request,
    damaged,
    locked,
    too_demanding,
)
from mailward.extract.texts import rendered
from mailward.mail.mime.charsets import decode
from mailward.mail.mime.parser import parse_headers, parse_message
from mailward.mail.mime.parts import file_of
from mailward.mail.mime.signed import signed_content
from mailward.mail.outgoing.bodies import contents_of
from mailward.mail.types import File, Part

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    load: Callable[[], File]

    @classmethod
    def of(cls, file: File) -> Self:
        return cls(file.name, len(file.data), lambda: file)


@dataclass(frozen=True)
class Container:
    members: Sequence[Member]
    text: str = ""
    notes: tuple[str, ...] = ()


def open_zip(file: File, request: Request) -> Container:
    archive = ZipFile(BytesIO(file.data))
    entries = [
        entry
        for entry in archive.infolist()
        if not (entry.is_dir() or entry.filename.startswith("__MACOSX/"))
    ]
    # Names are in the charset of the sender's computer, which is easier told from all together.
    unlabelled = [entry for entry in entries if not entry.flag_bits & _UTF8_NAME]
    written = b"\0".join(entry.filename.encode("cp437", "replace") for entry in unlabelled)
    names = dict(zip(unlabelled, decode(written).split("\0"), strict=False))
    return Container(
        [
            Member(name, entry.file_size, partial(_unpack, archive, entry, name))
            for entry in entries
            for name in [names.get(entry, entry.filename)]
        ]
    )


def _unpack(archive: ZipFile, entry: ZipInfo, name: str) -> File:
    if entry.flag_bits & _ENCRYPTED:
        raise locked()
    if entry.file_size > MAX_FILE_BYTES:
        raise too_demanding()
    try:
        return File(name, "", archive.read(entry))
    except (BadZipFile, ZlibError, NotImplementedError, EOFError, OSError):
        raise damaged("zip") from None


def open_mail(file: File, request: Request) -> Container:
    if not parse_headers(file.data).fields:
        raise damaged("eml")
    message = parse_message(file.data)
    text, notes = rendered(Part("", "message/rfc822", children=(message,)), request)
    files = (file_of(part, part.data or b"") for part in contents_of(message).files)
    return Container([Member.of(each) for each in files], text, notes)


def open_signed(file: File, request: Request) -> Container:
    if not (content := signed_content(file.data)):
        raise Invalid("The file is encrypted, or holds only a signature.", OTHER_WAY)
    if parse_headers(content[:20_000]).get("Content-Type"):
        return open_mail(File(file.name, "message/rfc822", content), request)
    return Container([Member.of(File(file.name.removesuffix(".p7m"), "", content))])
