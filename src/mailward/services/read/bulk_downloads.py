"""Saves the files of many messages, named by date and sender, with an index of them."""

import asyncio
import csv
import io
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mailward import clock
from mailward.config import Capability
from mailward.errors import (
    Invalid,
    LimitReached,
    MailwardError,
    NotAllowed,
    NotFound,
    Unavailable,
    Unfetchable,
)
from mailward.mail.types import File
from mailward.policy.folders import MAX_DOWNLOAD_BYTES
from mailward.services.read.attachments import Attachments
from mailward.services.read.downloads import MAX_FILES, Downloads
from mailward.view.account import AccountView
from mailward.view.files import SKIPPED
from mailward.view.safe import SafeFile, SafeMessage

MAX_MESSAGES = 1000
Progress = Callable[[int, int], Awaitable[None]]

_AT_ONCE = 5
_SECONDS = 40  # clients give up on a call after about a minute
_LOGO_BYTES = 100_000
_LOGO_NAME = re.compile(r"logo|^(?:image\d{3}\.|outlook-)", re.IGNORECASE)
_SENDER_BYTES = 40
# Where lists are parted by semicolons, a spreadsheet starts a cell after one even inside quotes.
_FORMULA = re.compile(r"(?:^|(?<=[;\t]))(?=[\s\"]*+[=+\-@＝＋－＠])")
_VALUE = re.compile(r"(?=\D*+\d)[\W\d]*+(?:[eE][+-]?\d++)?\W*+")
_DATE_WORD = re.compile(
    r"(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?|[ap]m)(?![a-z])",
    re.IGNORECASE,
)

Row = tuple[str, str, str, str]
_COLUMNS: Row = ("Date", "From", "Subject", "File")


@dataclass(frozen=True)
class Remaining:
    """The messages still to be saved, and the index of those before them."""

    ids: Sequence[str]
    form: str = ""
    rows: Sequence[Row] = ()


@dataclass
class Collected:
    paths: list[Path] = field(default_factory=list)  # of new files
    sources: list[str] = field(default_factory=list)  # ids of the messages that gave a file
    already_saved: int = 0
    logos: int = 0
    skipped: list[tuple[str, str, str]] = field(default_factory=list)  # message id, name, why
    missing: list[str] = field(default_factory=list)
    index: Path | None = None
    rest: Remaining | None = None
    problem: MailwardError | None = None  # what cut it short


class BulkDownloads:
    def __init__(self, view: AccountView, attachments: Attachments, downloads: Downloads) -> None:
        self._view = view
        self._attachments = attachments
        self._downloads = downloads

    async def matching(self, query: str, form: str) -> list[str]:
        """Return the ids of the matching messages that have something to save, oldest first."""
        view = self._view
        for capability in (Capability.DOWNLOAD, Capability.READ):
            view.permissions.require(capability)
        search = view.read_query(query).narrowed("" if form else "has:attachment", "-in:drafts")
        matches = await view.guarded_search.messages(search, most=MAX_MESSAGES)
        if not matches.complete:
            raise Invalid(
                f"More than {MAX_MESSAGES:,} messages match.",
                "Nothing was saved. Narrow the query.",
            )
        return [ref.id for ref in reversed(matches.refs)]

    async def collect(self, start: Remaining, progress: Progress) -> Collected:
        """Save each message's attachments, or the message in a format, as far as one call may."""
        self._view.permissions.require(Capability.DOWNLOAD)
        if not start.form:
            self._view.permissions.require(Capability.READ)
        turn = _Turn(self._view, self._attachments, self._downloads, start)
        try:
            await turn.run(progress)
        except (LimitReached, Unavailable) as error:
            if len(turn.left) == len(start.ids):
                raise
            turn.result.problem = error
        result, rows = turn.result, list(dict.fromkeys(turn.rows))
        if rows:
            result.index, _ = self._downloads.save_once(_index(rows))
        result.rest = Remaining(turn.left, start.form, rows) if turn.left else None
        return result


class _Turn:
    """One call's share of a set."""

    def __init__(
        self, view: AccountView, attachments: Attachments, downloads: Downloads, start: Remaining
    ) -> None:
        self._view = view
        self._attachments = attachments
        self._downloads = downloads
        self._form = start.form
        self._files = self._bytes = 0
        self.left = list(start.ids)
        self.rows = list(start.rows)
        self.result = Collected()

    async def run(self, progress: Progress) -> None:
        total, deadline = len(self.left), clock.now() + _SECONDS
        while self.left and clock.now() < deadline:
            ahead = self.left[:_AT_ONCE]
            fetched = await asyncio.gather(*map(self._message, ahead), return_exceptions=True)
            batch = self._fitting(fetched)
            if not batch:
                return
            outcomes = await asyncio.gather(*map(self._files_of, batch), return_exceptions=True)
            for message, files in zip(batch, outcomes, strict=True):
                if isinstance(files, BaseException):
                    raise files
                self._save(message, files)
                del self.left[0]
            await progress(total - len(self.left), total)

    async def _message(self, message_id: str) -> SafeMessage | None:
        try:
            return await self._downloads.message(message_id)
        except (NotFound, Unfetchable):
            return None

    def _fitting(
        self, fetched: Sequence[SafeMessage | BaseException | None]
    ) -> list[SafeMessage | None]:
        """Return those, from the start, that stay within a call's limits; at first at least one."""
        batch: list[SafeMessage | None] = []
        for message in fetched:
            if isinstance(message, BaseException):
                if batch:
                    break
                raise message
            sizes = self._sizes(message) if message else []
            files, size = self._files + len(sizes), self._bytes + sum(sizes)
            if self._files and (files > MAX_FILES or size > MAX_DOWNLOAD_BYTES):
                break
            self._files, self._bytes = files, size
            batch.append(message)
        return batch

    def _sizes(self, message: SafeMessage) -> list[int]:
        return [message.size] if self._form else [file.size for file in _documents(message)]

    async def _files_of(self, message: SafeMessage | None) -> list[tuple[str, File | str]]:
        """Return each file's name, with the file or with why it is not saved."""
        if message is None:
            return []
        chosen: Sequence[SafeFile | None] = [None] if self._form else _documents(message)
        if len(chosen) > MAX_FILES or sum(self._sizes(message)) > MAX_DOWNLOAD_BYTES:
            return [("", "It holds more than one call saves. Name the attachments that you need.")]
        files: list[tuple[str, File | str]] = []
        for shown in chosen:
            name = shown.name if shown else f"{message.subject or 'message'}.{self._form}"
            try:
                if shown:
                    file = await (await self._attachments.of(message, shown)).savable()
                else:
                    file = await self._downloads.export(message, self._form)
                files.append((name, file or SKIPPED))
            except (Invalid, NotAllowed, NotFound, Unfetchable) as error:
                files.append((name, error.message))
        return files

    def _save(self, message: SafeMessage | None, files: Sequence[tuple[str, File | str]]) -> None:
        result = self.result
        if message is None:
            result.missing.append(self.left[0])
            return
        day, sender = f"{message.received.astimezone(self._view.zone):%Y-%m-%d}", message.sender
        who = (sender.name or sender.email) if sender else ""
        who = who.encode()[:_SENDER_BYTES].decode(errors="ignore")
        result.logos += 0 if self._form else len(message.files) - len(_documents(message))
        for name, file in files:
            if isinstance(file, str):
                result.skipped.append((message.id, name, file))
                continue
            path, is_new = self._downloads.save_once(replace(file, name=f"{day} {who} {name}"))
            result.paths += [path] * is_new
            result.sources.append(message.id)
            result.already_saved += not is_new
            self.rows.append((day, str(sender or ""), message.subject, path.name))


def _documents(message: SafeMessage) -> list[SafeFile]:
    """Return its files, less the small pictures that only decorate it."""

    def is_logo(file: SafeFile) -> bool:
        is_small_picture = file.content_type.startswith("image/") and file.size < _LOGO_BYTES
        return is_small_picture and bool(file.embedded or _LOGO_NAME.search(file.name))

    return [file for file in message.files if not is_logo(file)]


def _index(rows: Sequence[Row]) -> File:
    """Return the rows as CSV, with the byte order mark by which Excel knows UTF-8."""
    text, rows = io.StringIO(), sorted(rows)
    cells = ((day, *map(_as_text, others)) for day, *others in rows)
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([_COLUMNS, *cells])
    name = f"index {rows[0][0]} to {rows[-1][0]}.csv"
    return File(name, "text/csv", text.getvalue().encode("utf-8-sig"))


def _as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would read as a formula, number or date."""
    is_value = _VALUE.fullmatch(_DATE_WORD.sub("", cell)) or cell.lower() in ("true", "false")
    return "'" * bool(is_value and not _FORMULA.match(cell)) + _FORMULA.sub("'", cell)
