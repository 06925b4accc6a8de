"""Saving mail and attachments into the download folder. A saved file is masked like a result."""

import json
from collections.abc import Sequence
from html import escape
from pathlib import Path

from mailward.config import Capability
from mailward.errors import Invalid, NotAllowed, not_found
from mailward.home import Home
from mailward.mail.types import File
from mailward.policy.folders import find_download, save_download
from mailward.providers.protocol import Detail
from mailward.services.read.attachments import Attachments, attachment_id
from mailward.view.account import AccountView
from mailward.view.files import SKIPPED, savable_source
from mailward.view.safe import SafeFile, SafeMessage

FORMATS = ("eml", "txt", "json", "html")
MAX_FILES = 100


class Downloads:
    def __init__(self, view: AccountView, attachments: Attachments, home: Home) -> None:
        self._view = view
        self._attachments = attachments
        self._home = home

    async def download(
        self, message_id: str, wanted: Sequence[str], form: str
    ) -> tuple[list[Path], list[str]]:
        """Return the saved paths and the names of the skipped files.

        With neither attachments nor a format named, it saves all attachments, or else the message.
        """
        message = await self.message(message_id)
        by_id = {attachment_id(message.id, file.part_id): file for file in message.files}
        if set(wanted) - set(by_id):
            raise not_found("attachment in that message")
        chosen = [by_id[each] for each in dict.fromkeys(wanted)]
        if not (wanted or form):
            chosen = list(message.files)
        files, skipped = await self.savable(message, chosen)
        if form or not chosen:
            files.append(await self.export(message, form or "eml"))
        return [self.save(file) for file in files], [each.name for each in skipped]

    async def message(self, message_id: str) -> SafeMessage:
        self._view.permissions.require(Capability.DOWNLOAD)
        return await self._view.mail.get_message(message_id, Detail.FULL)

    async def files(self, message: SafeMessage, chosen: Sequence[SafeFile]) -> list[File]:
        """Return all of the chosen files, or raise."""
        files, skipped = await self.savable(message, chosen)
        if skipped:
            raise NotAllowed(f"{skipped[0].name!r} was not saved. {SKIPPED}")
        return files

    async def savable(
        self, message: SafeMessage, chosen: Sequence[SafeFile]
    ) -> tuple[list[File], list[SafeFile]]:
        """Return the files that may be saved, and those that are skipped."""
        _check_count(chosen)
        files, skipped = [], []
        for shown in chosen:
            if file := await (await self._attachments.of(message, shown)).savable():
                files.append(file)
            else:
                skipped.append(shown)
        return files, skipped

    async def export(self, message: SafeMessage, form: str, remote_images: bool = False) -> File:
        name = f"{message.id}.{form}"
        if form == "eml":
            _check_count(message.files)
            return File(name, "message/rfc822", await savable_source(self._view.mail, message))
        fields = {
            "From": str(message.sender or ""),
            "To": ", ".join(map(str, message.addresses("To"))),
            "Cc": ", ".join(map(str, message.addresses("Cc"))),
            "Subject": message.subject,
            "Date": message.received.astimezone(self._view.zone).isoformat(),
        }
        if form == "json":
            content = {key.lower(): value for key, value in fields.items()} | {
                "message_id": message.id,
                "thread_id": message.thread_id,
                "body": message.full_text,
                "attachments": [file.name for file in message.files],
            }
            return File(name, "application/json", json.dumps(content, ensure_ascii=False).encode())
        head = "".join(f"{key}: {value}\n" for key, value in fields.items() if value)
        if form == "txt":
            return File(name, "text/plain", f"{head}\n{message.full_text}\n".encode())

        from mailward.mail.html.sanitize import export_html

        body = message.html(remote_images) or f"<pre>{escape(message.full_text)}</pre>"
        return File(
            name, "text/html", export_html(f"<pre>{escape(head)}</pre>{body}", remote_images)
        )

    def save(self, file: File, subfolder: str = "") -> Path:
        self._view.permissions.require(Capability.DOWNLOAD)
        rules = self._view.rules().files
        return save_download(file, rules.download_to, self._home, subfolder, rules.mark_downloads)

    def save_once(self, file: File) -> tuple[Path, bool]:
        """Save a file unless it is there already. Return its path, and whether it is new."""
        found = find_download(file, self._view.rules().files.download_to, self._home)
        return found or self.save(file), found is None


def _check_count(files: Sequence[SafeFile]) -> None:
    if len(files) > MAX_FILES:
        raise Invalid(f"At most {MAX_FILES} attachments at once.", "Name the ones you need.")
