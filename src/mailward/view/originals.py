"""Unmasked mail, for building a letter and for the owner's review. Never for a result.

Only composing may import this. What it gives has passed the fence and `withhold_from`.
"""

from dataclasses import dataclass

from mailward.mail.types import File, Message
from mailward.providers.protocol import Draft
from mailward.view.fence import MailView
from mailward.view.files import Attachment
from mailward.view.safe import SafeMessage


@dataclass(frozen=True)
class OriginalMessage:
    message: Message
    text: str = ""  # less quoted history; this and the rest only if it was fetched in full
    full_text: str = ""
    masked_text: str = ""  # `full_text` with its secrets masked, and otherwise as it was


def original_of(shown: SafeMessage) -> OriginalMessage:
    if not (rendered := shown._rendered):
        return OriginalMessage(shown._source)
    masked = shown._mask.text(rendered.full_text)
    return OriginalMessage(shown._source, rendered.text, rendered.full_text, masked)


def original_file(attachment: Attachment) -> File:
    return attachment._file


async def original_draft(view: MailView, draft_id: str) -> Draft:
    return await view._get_draft(draft_id)
