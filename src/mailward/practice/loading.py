"""Load .eml files, folders of them and Google Takeout's mbox into a practice mailbox."""

import codecs
import csv
import email.utils
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mailward.practice import mime
from mailward.practice.errors import Refusal
from mailward.practice.labels import SYSTEM_LABELS, loose_name
from mailward.practice.mailbox import NEW_MAIL, Mailbox
from mailward.practice.message import Message

_SUFFIXES = (".eml", ".mbox")
_MAIL_HEADERS = {"from", "to", "subject", "date", "message-id", "received", "content-type"}
_SEPARATOR = re.compile(rb"^From \S+ +\w{3} \w{3} [^\n]*\d\d:\d\d[^\n]*\n", re.M)
_ESCAPED_FROM = re.compile(rb"^>(>*From )", re.M)
_TAKEOUT_LABELS = {loose_name(label.replace("_", " ")): label for label in SYSTEM_LABELS} | {
    "drafts": "DRAFT",
    "bin": "TRASH",
}
_TAKEOUT_STATES = ("opened", "archived")
_LAST_DATE = 4_102_444_800  # The year 2100: a later Date header is a mistake.


@dataclass(slots=True)
class _Found:
    raw: bytes
    received: float
    labels: str | None
    thread_id: str | None


def load(box: Mailbox, paths: Iterable[Path | str]) -> list[Message]:
    """Add the mail at these paths, and return it in the order read.

    Raises ValueError, naming the path and the cause, before anything is added.
    """
    found = [mail for path in paths for file in _files(Path(path)) for mail in _read(file)]
    added = {}
    with box.lock:
        # Oldest first, so that a reply finds its parent.
        for index, mail in sorted(enumerate(found), key=lambda pair: pair[1].received):
            labels = NEW_MAIL if mail.labels is None else _takeout_labels(box, mail.labels)
            added[index] = box.add(mail.raw, labels, mail.received, mail.thread_id)
    return [added[index] for index in range(len(found))]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".") and file.is_file()
    )
    if not files:
        raise ValueError(f"{path}: this folder holds no .eml or .mbox file")
    return files


def _read(path: Path) -> Iterator[_Found]:
    if not path.is_file():
        raise ValueError(f"{path}: no such file or folder")
    try:
        data = path.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
    except OSError as error:
        raise ValueError(f"{path}: cannot be read ({error.strerror})") from error
    if not data:
        raise ValueError(f"{path}: the file is empty")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError(f"{path}: the file is UTF-16 text; save the message as UTF-8")
    if path.suffix.lower() == ".eml" or not _SEPARATOR.match(data):
        yield _describe(data, str(path))
        return
    for number, piece in enumerate(_SEPARATOR.split(data)[1:], 1):
        # The blank line before the next separator belongs to the mbox, not to the message.
        if piece.endswith((b"\n\n", b"\n\r\n")):
            piece = piece.removesuffix(b"\n").removesuffix(b"\r")
        yield _describe(_ESCAPED_FROM.sub(rb"\1", piece), f"{path}, message {number}")


def _describe(raw: bytes, where: str) -> _Found:
    headers = {name.lower(): value for name, value in reversed(mime.read_headers(raw)[0])}
    if _MAIL_HEADERS.isdisjoint(headers):
        raise ValueError(f"{where}: no mail headers found; expected an .eml file or an mbox")
    thread = re.fullmatch(r"[0-9]{1,19}", headers.get("x-gm-thrid", ""))
    return _Found(
        raw,
        _timestamp(headers.get("date", "")) or time.time(),
        headers.get("x-gmail-labels"),
        format(int(thread[0]), "x") if thread else None,
    )


def _timestamp(date: str) -> float | None:
    try:
        seconds = email.utils.parsedate_to_datetime(date).timestamp()
    except (ValueError, OverflowError, OSError):
        return None
    return seconds if 0 < seconds < _LAST_DATE else None


def _takeout_labels(box: Mailbox, header: str) -> list[str]:
    text = " ".join(mime.decode_header("X-Gmail-Labels", header).split())
    labels = []
    for name in next(csv.reader([text], skipinitialspace=True), []):
        if loose_name(name) not in _TAKEOUT_STATES:
            try:
                labels.append(_TAKEOUT_LABELS.get(loose_name(name)) or box.label(name.strip()))
            except Refusal:  # A reserved name, such as Muted, is a state and not a label.
                continue
    return labels
