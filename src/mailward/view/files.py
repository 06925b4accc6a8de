"""Attachments and message sources: their masked text, and their bytes if they hold no secret."""

from dataclasses import replace
from typing import TYPE_CHECKING

from mailward.errors import LimitReached, NotAllowed
from mailward.mail.mime.headers import subject_of
from mailward.mail.types import File
from mailward.policy.folders import MAX_DOWNLOAD_BYTES
from mailward.view.fence import MailView
from mailward.view.file_check import Verdict, check_file
from mailward.view.safe import SafeFile, SafeMessage

if TYPE_CHECKING:
    from mailward.extract import Extract

SKIPPED = "A file that cannot be checked is skipped where its message holds a masked code."


class Attachment:
    """A file that has been fetched. Its bytes leave through `savable`, or `originals`."""

    def __init__(self, message: SafeMessage, shown: SafeFile, file: File) -> None:
        self.message = message
        self.shown = shown
        self._file = file
        self._masking = message._redactor.masking
        # Apart from its own message, a file may lack the cue by which its code is known.
        self._borrowed = self._masking and message._redactor.draws_on_masked_mail(message._source)

    @classmethod
    async def fetch(
        cls, view: MailView, message: SafeMessage, file: SafeFile, most: int = MAX_DOWNLOAD_BYTES
    ) -> "Attachment":
        """Fetch a file, unless it has more than `most` bytes."""
        if file.size > most:
            raise LimitReached(
                f"The file has {file.size:,} bytes, and at most {most:,} are fetched for this.",
                "The owner can open it in Gmail.",
            )
        return cls(message, file, await view._get_file(message._source, file.part_id))

    async def read(self, start: int, member: int, zone: str, revealed: bool) -> "Extract":
        """Return its text or its picture, or those of one file inside it.

        They are masked, unless the owner has agreed to reveal this message's secrets.
        """
        from mailward.extract import Request, extract

        if self._borrowed:
            raise NotAllowed(
                "This draft draws on mail with a masked code, so its files are not shown.",
                "Read the attachment in the message that it came from.",
            )
        named = replace(self._file, name=self.shown.name)  # errors repeat the name
        if revealed:
            return await extract(named, Request(start, member, zone=zone))
        around = (await extract(named)).text if member and self._masking else ""
        has_secret = bool(self.message._mask_with(around).secrets)
        content = await extract(named, Request(start, member, not has_secret, zone=zone))
        mask = self.message._mask_with(around, content.text)
        if content.has_pictures and mask.secrets and not content.text:
            raise NotAllowed(
                "This picture or scan belongs to a message with a masked code, and may show it.",
                "reveal_secret asks the owner for it.",
            )
        return replace(
            content,
            text=mask.text(content.text),
            notes=tuple(map(mask.text, content.notes)),
            image=None if mask.secrets else content.image,
        )

    async def check(self) -> Verdict:
        """Tell whether it holds a secret. With masking off, no file does."""
        if not self._masking:
            return Verdict.CLEAN
        if self._borrowed:
            return Verdict.SECRET
        subject = subject_of(self.message._source.headers)
        return await check_file(self._file, subject, self.message._mask)

    async def savable(self) -> File | None:
        """Return the file, or None if it is to be skipped. Raise if it holds a secret."""
        if (verdict := await self.check()) is Verdict.SECRET:
            raise _unmaskable(f"The attachment {self.shown.name!r}")
        if verdict is Verdict.UNCHECKED and self.message.has_secret:
            return None
        return replace(self._file, name=self.shown.name)


async def savable_source(view: MailView, message: SafeMessage) -> bytes:
    """Return the bytes of a message that was fetched in full, unless it or a file has a secret."""
    if message.has_secret:
        raise _unmaskable("The message's source")
    for file in message.files if message._redactor.masking else ():
        await (await Attachment.fetch(view, message, file)).savable()
    return await view._get_raw(message._source)


def _unmaskable(what: str) -> NotAllowed:
    return NotAllowed(
        f"{what} holds a one-time code or sign-in link, which cannot be masked there.",
        "Nothing was saved. Read it instead, or save the message as txt.",
    )
