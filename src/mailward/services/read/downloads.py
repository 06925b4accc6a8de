"""Saving mail and attachments into the download folder. A saved file is masked like a result."""

import json
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from pathlib import Path

from mailward.config import Capability
from mailward.errors import Invalid, NotAllowed, not_found
from mailward.home import Home
from mailward.jobs.workspace import Workspace
from mailward.mail.reading.render import shown_pages
from mailward.mail.text import defuse_images
from mailward.mail.types import File
from mailward.policy.folders import save_download
from mailward.providers.protocol import Detail
from mailward.services.read.attachments import Attachments, attachment_id
from mailward.view.file_check import Verdict
from mailward.view.redactor import SafeFile, SafeMessage

FORMATS = ("eml", "txt", "json", "html")
MAX_FILES = 100
SKIPPED = "A file that cannot be checked is skipped where its message holds a masked code."


def shown_html(message: SafeMessage, images: bool = False) -> str:
    """Sanitized, with no word or link that its text lacks; empty if the message has no HTML."""
    from mailward.mail.html.sanitize import inert_html

    pages, links = shown_pages(message.source.root) if message.source.root else ([], ())
    if pages and message.veil.secrets:
        # Markup can split a code or spell it in entities, so such mail is given as its masked text.
        return f"<pre>{escape(message.full_text)}</pre>"
    html = "\n".join(inert_html(page, images=images, links=set(links)) for page in pages)
    return html if images else defuse_images(html)


class Downloads:
    def __init__(self, work: Workspace, attachments: Attachments, home: Home) -> None:
        self._work = work
        self._attachments = attachments
        self._home = home

    async def download(
        self, message_id: str, wanted: Sequence[str], form: str
    ) -> tuple[list[Path], list[str]]:
        """Return the saved paths and the names of the skipped files.

        With neither attachments nor a format named, it saves all attachments, or else the message.
        """
        message = await self.message(message_id)
        by_id = {attachment_id(message.source.id, file.part_id): file for file in message.files}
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
        self._work.permissions.require(Capability.DOWNLOAD)
        return self._work.redactor.show(await self._work.mail.get_message(message_id, Detail.FULL))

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
        if len(chosen) > MAX_FILES:
            raise Invalid(f"At most {MAX_FILES} attachments at once.", "Name the ones you need.")
        files, skipped = [], []
        for shown in chosen:
            attachment = await self._attachments.of(message, shown)
            if (verdict := await self._attachments.check(attachment)) is Verdict.SECRET:
                raise _unmaskable(f"The attachment {shown.name!r}")
            if verdict is Verdict.UNCHECKED and message.veil.secrets:
                skipped.append(shown)
            else:
                files.append(replace(attachment.file, name=shown.name))
        return files, skipped

    async def export(self, message: SafeMessage, form: str, remote_images: bool = False) -> File:
        name = f"{message.source.id}.{form}"
        if form == "eml":
            if message.veil.secrets:
                raise _unmaskable("The message's source")
            if self._work.redactor.masking:
                await self.files(message, message.files)
            return File(name, "message/rfc822", await self._work.mail.get_raw(message.source))
        fields = {
            "From": str(message.sender or ""),
            "To": ", ".join(map(str, message.addresses("To"))),
            "Cc": ", ".join(map(str, message.addresses("Cc"))),
            "Subject": message.subject,
            "Date": message.source.received.astimezone(self._work.zone).isoformat(),
        }
        if form == "json":
            content = {key.lower(): value for key, value in fields.items()} | {
                "message_id": message.source.id,
                "thread_id": message.source.thread_id,
                "body": message.full_text,
                "attachments": [file.name for file in message.files],
            }
            return File(name, "application/json", json.dumps(content, ensure_ascii=False).encode())
        head = "".join(f"{key}: {value}\n" for key, value in fields.items() if value)
        if form == "txt":
            return File(name, "text/plain", f"{head}\n{message.full_text}\n".encode())

        from mailward.mail.html.export import export_html

        body = shown_html(message, remote_images) or f"<pre>{escape(message.full_text)}</pre>"
        return File(
            name, "text/html", export_html(f"<pre>{escape(head)}</pre>{body}", remote_images)
        )

    def save(self, file: File, subfolder: str = "") -> Path:
        self._work.permissions.require(Capability.DOWNLOAD)
        rules = self._work.rules().files
        return save_download(file, rules.download_to, self._home, subfolder, rules.mark_downloads)


def _unmaskable(what: str) -> NotAllowed:
    return NotAllowed(
        f"{what} holds a one-time code or sign-in link, which cannot be masked there.",
        "Nothing was saved. Read it instead, or save the message as txt.",
    )
