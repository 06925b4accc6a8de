"""Unmasked mail, for building a letter and for the owner's review. Never for a result.

Only composing may import this. What it gives has passed the fence and `withhold_from`, unless it
says otherwise.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC

from mailward import clock
from mailward.mail.mime.parser import parse_message
from mailward.mail.types import DRAFT, File, Message
from mailward.providers.protocol import Draft, DraftRef, Query
from mailward.view.fence import MailView
from mailward.view.files import Attachment
from mailward.view.mask import Mask, shapes_of
from mailward.view.redactor import Redactor
from mailward.view.safe import SafeMessage


@dataclass(frozen=True)
class Masking:
    apply: Callable[[str], str] = str
    shapes: str = ""  # for `SHAPES_HEADER`; empty if nothing is masked


@dataclass(frozen=True)
class OriginalMessage:
    message: Message
    text: str = ""  # less quoted history; this and the rest only if it was fetched in full
    full_text: str = ""
    links: tuple[str, ...] = ()  # those that its text shows
    masking: Masking = Masking()


def original_of(shown: SafeMessage) -> OriginalMessage:
    if not (rendered := shown._rendered):
        return OriginalMessage(shown._source)
    masking = Masking(shown._mask.text, shapes_of(shown._mask.secrets))
    return OriginalMessage(
        shown._source, rendered.text, rendered.full_text, rendered.links, masking
    )


def masking_of_draft(redactor: Redactor, ref: DraftRef, raw: bytes) -> Masking:
    """Return the masking under which the model reads a draft."""
    if not redactor.masking:
        return Masking()
    secrets = _secrets_in(redactor, raw) | (redactor._secrets.get(ref.message_id) or set())
    mask = Mask(secrets, mask_all=True)
    if redactor._own.drew_on_masked_mail(ref.id):
        mask = mask.with_borrowed_code()
    return Masking(mask.text, shapes_of(secrets))


def shows_shapes(redactor: Redactor, raw: bytes, shapes: str) -> bool:
    """Return whether a read of this letter would mask these shapes without being told to."""
    return set(shapes.split()) <= set(shapes_of(_secrets_in(redactor, raw)).split())


def _secrets_in(redactor: Redactor, raw: bytes) -> frozenset[str]:
    root, key = parse_message(raw), hashlib.sha256(raw).hexdigest()
    message = Message(key, "", frozenset({DRAFT}), clock.today(UTC), root.headers, root=root)
    return redactor._secrets_in(message)


def original_file(attachment: Attachment) -> File:
    return attachment._file


async def original_draft(view: MailView, draft_id: str) -> Draft:
    return await view._get_draft(draft_id)


async def newest_drafts(view: MailView) -> Sequence[DraftRef]:
    """Return the newest drafts, to find one whose id was lost. It looks past the fence."""
    return (await view._mailbox.list_drafts(Query(), 100)).items


async def any_draft(view: MailView, draft_id: str) -> Draft:
    """Return a draft from past the fence, only to compare it with one that Mailward wrote."""
    return await view._mailbox.get_draft(draft_id)
