"""Telling what a file is: by its first bytes, then its declared type, then its name."""

import codecs
import re
from io import BytesIO
from zipfile import ZipFile

from mailward.errors import Invalid
from mailward.extract.result import OTHER_WAY, damaged, locked
from mailward.mail.mime.headers import keyword_of
from mailward.mail.mime.signed import SIGNED_DATA
from mailward.mail.types import File

PICTURES = {
    "png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "jpeg": re.compile(rb"\xff\xd8\xff"),
    "gif": re.compile(rb"GIF8[79]a"),
    "webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
    "tiff": re.compile(rb"II\*\0|MM\0\*"),
    "bmp": re.compile(rb"BM....\0\0\0\0", re.DOTALL),
    "avif": re.compile(rb"\0...ftypavi[fs]", re.DOTALL),
    "heif": re.compile(rb"\0...ftyp(?:hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL),
}
_SIGNATURES = {b"%PDF-": "pdf", b"{\\rtf": "rtf", b"\x78\x9f\x3e\x22": "tnef"}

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
    **{kind: kind for kind in ("pptx", "zip")},
    "xlsx": "spreadsheet",
    "odt": "opendocument",
    "tsv": "csv",
    "htm": "html",
    "jpg": "jpeg",
}
_BY_NAME_INSIDE = {
    **dict.fromkeys(("word/document.xml", "word/document2.xml"), "docx"),
    **dict.fromkeys(("xl/workbook.xml", "xl/workbook.bin", "Workbook", "Book"), "spreadsheet"),
    "ppt/presentation.xml": "pptx",
    "WordDocument": "doc",
    "__properties_version1.0": "msg",
}
_BY_OPENING = {b"<!doctype html": "html", b"<html": "html", b"begin:vcalendar": "ics"}
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19]")


def kind_of(file: File) -> str:
    """Return the name of the file's kind. Raises Invalid for a kind that cannot be read."""
    data, content_type = file.data, keyword_of(file.content_type)
    extension = file.name.strip().rpartition(".")[2].lower()
    claimed = _BY_TYPE.get(content_type) or _BY_EXTENSION.get(extension)
    for kind, signature in PICTURES.items():
        if signature.match(data):
            return kind
    for mark, kind in _SIGNATURES.items():
        if data.startswith(mark):
            return kind
    if claimed == "pdf" and b"%PDF-" in data[:1024]:
        return "pdf"
    if data.startswith(b"\x30") and SIGNED_DATA in data[:20]:
        return "p7m"
    if data.startswith((_ZIP, _OLD_OFFICE)):
        if kind := _packed_kind(data):
            return kind
    elif claimed in {"html", "ics", "eml"} or _is_text(
        file, claimed == "csv" or extension == "txt"
    ):
        opening = data[:200].removeprefix(codecs.BOM_UTF8).lstrip().lower()
        shown = next((kind for mark, kind in _BY_OPENING.items() if opening.startswith(mark)), "")
        if shown or claimed in {None, "csv", "html", "ics", "eml"}:
            return shown or claimed or "text"
    if claimed:
        raise damaged(claimed)
    named = f" (.{extension})" if re.fullmatch(r"[a-z0-9]{1,5}", extension) else ""
    raise Invalid(
        f"This kind of file{named} cannot be read.",
        f"PDF, Office files, text, HTML, ics, mail, zip and pictures can. {OTHER_WAY}",
    )


def _packed_kind(data: bytes) -> str:
    """Tell by the names at the top level, since one document may be embedded in another."""
    from olefile import OleFileIO

    try:
        if data.startswith(_ZIP):
            names = set(ZipFile(BytesIO(data)).namelist())
        else:
            names = {path[0] for path in OleFileIO(BytesIO(data)).listdir()}
    except Exception:
        names = set()
    if "EncryptedPackage" in names:
        raise locked()
    if {"mimetype", "content.xml"} <= names:
        return "spreadsheet" if b"opendocument.spreadsheet" in data[:200] else "opendocument"
    kind = next((kind for name, kind in _BY_NAME_INSIDE.items() if name in names), "")
    return kind or ("zip" if names and data.startswith(_ZIP) else "")


def _is_text(file: File, is_named_text: bool) -> bool:
    """Return whether a file is text. One that is named so may have a stray control character."""
    has_mark = file.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if has_mark or file.charset.lower().startswith("utf-16"):
        return True
    opening = file.data[:8_192]
    return len(_BINARY.findall(opening)) <= (len(opening) // 20 if is_named_text else 0)
