"""Attachments by their short id: reading them as text, and handing over their bytes."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mailward.config import Capability
from mailward.errors import LimitReached, NotAllowed, NotFound, not_found
from mailward.jobs.workspace import Workspace
from mailward.mail.mime.headers import subject_of
from mailward.mail.types import File
from mailward.policy.folders import MAX_DOWNLOAD_BYTES
from mailward.providers.protocol import Detail, Feature
from mailward.view.file_check import Verdict, check_file
from mailward.view.redactor import SafeFile, SafeMessage

if TYPE_CHECKING:
    from mailward.extract import Extract


def attachment_id(message_id: str, part_id: str) -> str:
    """Gmail's own ids are hundreds of characters long and change with every read."""
    return f"{message_id}_p{part_id.replace('.', '-')}"


def message_of(attachment: str) -> str:
    return attachment.rpartition("_p")[0]


@dataclass(frozen=True)
class Attachment:
    message: SafeMessage
    shown: SafeFile
    file: File  # as it is, not masked


class Attachments:
    def __init__(self, work: Workspace) -> None:
        self._work = work

    async def fetch(self, wanted: str, most: int = MAX_DOWNLOAD_BYTES) -> Attachment:
        try:
            message = await self._work.mail.get_message(message_of(wanted) or "-", Detail.FULL)
        except NotFound:
            raise not_found("attachment") from None
        shown = self._work.redactor.show(message)
        for file in shown.files:
            if attachment_id(message.id, file.part_id) == wanted:
                return await self.of(shown, file, most)
        raise not_found("attachment")

    async def of(
        self, message: SafeMessage, file: SafeFile, most: int = MAX_DOWNLOAD_BYTES
    ) -> Attachment:
        """A file of more than `most` bytes is refused before it is fetched."""
        self._work.permissions.require(Capability.READ, Feature.ATTACHMENTS)
        if file.size > most:
            raise LimitReached(
                f"The file has {file.size:,} bytes, and at most {most:,} are fetched for this.",
                "The owner can open it in Gmail.",
            )
        whole = await self._work.mail.get_file(message.source, file.part_id)
        return Attachment(message, file, whole)

    async def read(
        self, wanted: str, start: int = 0, member: int = 0
    ) -> tuple[SafeFile, "Extract"]:
        """Return a file's masked text or its picture, or those of one file inside it."""
        from mailward.extract import MAX_FILE_BYTES, Request, extract

        attachment = await self.fetch(wanted, MAX_FILE_BYTES)
        redactor, message = self._work.redactor, attachment.message
        if redactor.masking and redactor.draws_on_masked_mail(message.source):
            # Apart from its own message, a file may lack the cue by which its code is known.
            raise NotAllowed(
                "This draft draws on mail with a masked code, so its files are not shown.",
                "Read the attachment in the message that it came from.",
            )
        named = replace(attachment.file, name=attachment.shown.name)  # errors repeat the name
        around = (await extract(named)).text if member and redactor.masking else ""
        has_secret = bool(redactor.veil_for_attachment(message, around).secrets)
        request = Request(start, member, not has_secret, zone=self._work.rules().time_zone or "")
        content = await extract(named, request)
        veil = redactor.veil_for_attachment(message, around, content.text)
        if content.has_pictures and veil.secrets and not content.text:
            raise NotAllowed(
                "This picture or scan belongs to a message with a masked code, and may show it.",
                "Ask the owner to look at it in Gmail.",
            )
        return attachment.shown, replace(
            content,
            text=veil.text(content.text),
            notes=tuple(map(veil.text, content.notes)),
            image=None if veil.secrets else content.image,
        )

    async def check(self, attachment: Attachment) -> Verdict:
        """Tell whether the file holds a secret. With masking off, none does."""
        redactor, message = self._work.redactor, attachment.message
        if not redactor.masking:
            return Verdict.CLEAN
        if redactor.draws_on_masked_mail(message.source):
            return Verdict.SECRET
        return await check_file(attachment.file, subject_of(message.source.headers), message.veil)
