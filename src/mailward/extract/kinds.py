"""Telling what a file is: by its first bytes, then its declared type, then its name."""

import codecs
import re

from mailward.errors import Invalid
from mailward.extract.result import OTHER_WAY, damaged, locked
from mailward.mail.mime.headers import keyword_of
from mailward.mail.types import File

PICTURES = {
    "png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "jpeg": re.compile(rb"\xff\xd8\xff"),
    "gif": re.compile(rb"GIF8[79]a"),
    "webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}

_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BY_TYPE = {
    "application/pdf": "pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "spreadsheet",
    "text/csv": "csv",
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/calendar": "ics",
    "application/ics": "ics",
    "message/rfc822": "eml",
    "message/global": "eml",
    **{f"image/{kind}": kind for kind in PICTURES},
}
_BY_EXTENSION = {
    **{kind: kind for kind in ("pdf", "docx", "csv", "html", "ics", "eml", *PICTURES)},
    "xlsx": "spreadsheet",
    "tsv": "csv",
    "htm": "html",
    "jpg": "jpeg",
}
_BY_OPENING = {b"<!doctype html": "html", b"<html": "html", b"begin:vcalendar": "ics"}
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19]")


def kind_of(file: File) -> str:
    """Raises Invalid for a kind that cannot be read."""
    data, content_type = file.data, keyword_of(file.content_type)
    extension = file.name.strip().rpartition(".")[2].lower()
    claimed = _BY_TYPE.get(content_type) or _BY_EXTENSION.get(extension)
    for kind, signature in PICTURES.items():
        if signature.match(data):
            return kind
    if data.startswith(b"%PDF-") or (claimed == "pdf" and b"%PDF-" in data[:1024]):
        return "pdf"
    if data.startswith((_ZIP, _OLD_OFFICE)):
        if kind := _office_kind(data):
            return kind
    elif claimed in {"html", "ics", "eml"} or _is_text(data):
        opening = data[:200].removeprefix(codecs.BOM_UTF8).lstrip().lower()
        shown = next((kind for mark, kind in _BY_OPENING.items() if opening.startswith(mark)), "")
        if shown or claimed in {None, "csv", "html", "ics", "eml"}:
            return shown or claimed or "text"
    if claimed:
        raise damaged(claimed)
    named = f" (.{extension})" if re.fullmatch(r"[a-z0-9]{1,5}", extension) else ""
    raise Invalid(
        f"This kind of file{named} cannot be read.",
        "PDF, docx, spreadsheets, CSV, text, HTML, ics, eml, png, jpeg, gif and webp can. "
        + OTHER_WAY,
    )


def _office_kind(data: bytes) -> str:
    """By the names inside, which a container stores as they are: nothing is parsed here."""
    if data.startswith(_OLD_OFFICE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise locked()
        is_word = "WordDocument".encode("utf-16-le") in data
        return "spreadsheet" if "Workbook".encode("utf-16-le") in data and not is_word else ""
    if b"word/document.xml" in data:
        return "docx"
    is_sheet = b"xl/workbook." in data or b"opendocument.spreadsheet" in data[:200]
    return "spreadsheet" if is_sheet and b"ppt/presentation.xml" not in data else ""


def _is_text(data: bytes) -> bool:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return is_wide or not _BINARY.search(data, 0, 8_192)
