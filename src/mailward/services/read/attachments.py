"""Attachments by their short id."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from mailward.config import Capability
from mailward.errors import NotFound, not_found
from mailward.features import Feature
from mailward.policy.folders import MAX_DOWNLOAD_BYTES
from mailward.providers.protocol import Detail
from mailward.view.account import AccountView
from mailward.view.files import Attachment
from mailward.view.safe import SafeFile, SafeMessage

if TYPE_CHECKING:
    from mailward.extract import Extract


def attachment_id(message_id: str, part_id: str) -> str:
    """Return a short, stable id. Gmail's own are very long and change with every read."""
    return f"{message_id}_p{part_id.replace('.', '-')}"


def message_of(attachment: str) -> str:
    return attachment.rpartition("_p")[0]


class Attachments:
    def __init__(self, view: AccountView, is_revealed: Callable[[str], bool]) -> None:
        self._view = view
        self._is_revealed = is_revealed  # whether the owner has agreed to show a message's secrets

    async def fetch(self, wanted: str, most: int = MAX_DOWNLOAD_BYTES) -> Attachment:
        try:
            message = await self._view.mail.get_message(message_of(wanted) or "-", Detail.FULL)
        except NotFound:
            raise not_found("attachment") from None
        for file in message.files:
            if attachment_id(message.id, file.part_id) == wanted:
                return await self.of(message, file, most)
        raise not_found("attachment")

    async def of(
        self, message: SafeMessage, file: SafeFile, most: int = MAX_DOWNLOAD_BYTES
    ) -> Attachment:
        """Fetch one of a message's files, unless it has more than `most` bytes."""
        self._view.permissions.require(Capability.READ, Feature.ATTACHMENTS)
        return await Attachment.fetch(self._view.mail, message, file, most)

    async def read(
        self, wanted: str, start: int = 0, member: int = 0
    ) -> tuple[SafeFile, "Extract"]:
        """Return a file's masked text or its picture, or those of one file inside it."""
        from mailward.extract import MAX_FILE_BYTES

        attachment = await self.fetch(wanted, MAX_FILE_BYTES)
        zone = self._view.rules().time_zone or ""
        revealed = self._is_revealed(attachment.message.id)
        return attachment.shown, await attachment.read(start, member, zone, revealed)
