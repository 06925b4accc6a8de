"""Choosing the reader for a file, and reading the files inside an archive or a message."""

from dataclasses import replace

from mailward.errors import Invalid, MailwardError
from mailward.extract import containers, outlook, texts
from mailward.extract.containers import Container
from mailward.extract.doc import read_doc
from mailward.extract.docx import read_docx
from mailward.extract.kinds import PICTURES, kind_of
from mailward.extract.opendocument import read_opendocument
from mailward.extract.pdf import read_pdf
from mailward.extract.pictures import read_picture
from mailward.extract.pptx import read_pptx
from mailward.extract.result import (
    ENOUGH_CHARACTERS,
    MAX_CHARACTERS,
    OTHER_WAY,
    Extract,
    Request,
    damaged,
    too_demanding,
)
from mailward.extract.rtf import read_rtf
from mailward.extract.spreadsheets import read_spreadsheet
from mailward.mail.reading.notes import ENCRYPTED, PAST_LIMIT, UNREADABLE
from mailward.mail.text import one_line
from mailward.mail.types import File

MAX_MEMBERS = 1_000
MEMBERS_IN_FIRST_PASS = 20
MAX_DEPTH = 2  # an archive in an attached message is opened, and one inside that is not

_DOCUMENTS = {
    "doc": read_doc,
    "docx": read_docx,
    "opendocument": read_opendocument,
    "pptx": read_pptx,
    "rtf": read_rtf,
    "spreadsheet": read_spreadsheet,
}
_CONTAINERS = {
    "eml": containers.open_mail,
    "msg": outlook.open_msg,
    "p7m": containers.open_signed,
    "tnef": outlook.open_tnef,
    "zip": containers.open_zip,
}


def read(file: File, request: Request, depth: int = 0) -> Extract:
    """Read a file of any kind. No error repeats the file's own text."""
    if not file.data:
        raise Invalid("The file is empty.", "Ask the sender for another copy.")
    kind = kind_of(file)
    try:
        if kind in _CONTAINERS:
            if depth >= MAX_DEPTH:
                raise Invalid("It is nested too deeply to be opened.", OTHER_WAY)
            container = _CONTAINERS[kind](file, request)
            if request.member:
                return _one_member(container, request, depth + 1)
            return _all_members(kind, container, request, depth + 1)
        if request.member:
            raise Invalid("This file holds no other files.", "Leave out `member`.")
        if kind in PICTURES:
            return read_picture(file, kind, request)
        if kind == "pdf":
            return read_pdf(file, request)
        if kind in _DOCUMENTS:
            return _DOCUMENTS[kind](file.data)
        return texts.read(kind, file, request)
    except MailwardError:
        raise
    except (MemoryError, RecursionError):
        raise too_demanding() from None
    except Exception:  # parsers raise all kinds, with the file's own text in the message
        raise damaged(kind) from None


def _one_member(container: Container, request: Request, depth: int) -> Extract:
    if not 0 < request.member <= len(container.members):
        count = len(container.members)
        raise Invalid(f"The files in it number {count}.", "Read it without `member` for the list.")
    return read(container.members[request.member - 1].load(), replace(request, member=0), depth)


def _all_members(kind: str, container: Container, request: Request, depth: int) -> Extract:
    """Return the container's own text, a numbered list of its files, and the text of the first."""
    members = container.members[:MAX_MEMBERS]
    is_partial, has_pictures = len(container.members) > MAX_MEMBERS, False
    notes = [*container.notes]
    if is_partial:
        notes.append(f"Only the first {MAX_MEMBERS:,} files are listed.")
    is_partial |= not {ENCRYPTED, PAST_LIMIT, UNREADABLE}.isdisjoint(notes)
    room = MAX_CHARACTERS if request.to_end else ENOUGH_CHARACTERS
    inner = replace(request, start=0, pictures=False)
    lines, sections = [], []
    for number, member in enumerate(members, 1):
        name, remark = one_line(member.name)[-200:], ""
        by_itself = f"read it with member={number}" if depth == 1 else "not shown"
        if room <= 0 or (number > MEMBERS_IN_FIRST_PASS and not request.to_end):
            remark, is_partial = by_itself, True
        else:
            try:
                extract = read(member.load(), inner, depth)
            except MailwardError as error:
                remark, is_partial = error.message, is_partial or member.size > 0
            else:
                has_pictures |= extract.has_pictures
                is_partial |= extract.is_partial
                if extract.has_pictures or extract.next_start is not None:
                    remark = f"for all of it, {by_itself}" if extract.text else by_itself
                if extract.text.strip():
                    sections.append(f"[file {number}: {name}]\n{extract.text.strip()}")
                    room -= len(extract.text)
                notes += (f"File {number}: {note}" for note in extract.notes)
        lines.append(f"{number}. {name} ({member.size:,} bytes){remark and ': '}{remark}")
    listing = "\n".join(["Files in it:", *lines]) if lines else ""
    text = "\n\n".join(filter(None, [container.text, listing, *sections]))
    return Extract(kind, text, tuple(notes[:30]), has_pictures=has_pictures, is_partial=is_partial)
