"""Outgoing MIME as the fields that Google's server takes. What they cannot carry is refused."""

import base64

from mailward.errors import Invalid, LimitReached, NotAllowed
from mailward.mail.headers import addresses_in, subject_of
from mailward.mail.mime import parse_message
from mailward.mail.parts import attachments_of, is_readable, part_text
from mailward.mail.types import Part
from mailward.mailbox.hosted.tools import Json

UNREADABLE_FILES = "application/x-mailward-unreadable"
"""The type of the part that stands in for a draft's files, which Google does not give out."""

_MOST_FILE_BYTES = 25_000_000
_BODY_FIELDS = {"text/plain": "body", "text/html": "htmlBody"}


def files_would_be_lost() -> NotAllowed:
    return NotAllowed(
        "This draft has files, which Google's hosted server does not give out, so they would be "
        "lost. Nothing was changed.",
        "The owner can finish the draft in Gmail.",
    )


def fields_of(raw: bytes, address: str) -> Json:
    root = parse_message(raw)
    if {sender.key for sender in addresses_in(root.headers, "From")} - {address.lower()}:
        raise NotAllowed(
            "Google's hosted server cannot set From, so mail cannot leave from another address.",
            "Leave out `from`.",
        )
    if root.headers.get("Reply-To"):
        raise NotAllowed("Google's hosted server cannot set Reply-To.", "Leave it out.")
    fields: Json = {
        name: [recipient.email for recipient in addresses_in(root.headers, name)]
        for name in ("to", "cc", "bcc")
    }
    fields["subject"] = subject_of(root.headers)
    files = []
    for part in _leaves(root):
        name = _BODY_FIELDS.get(part.content_type)
        if name and is_readable(part):
            fields[name] = fields.get(name, "") + part_text(part).replace("\r\n", "\n")
        else:
            files.append(part)
    if sum(part.size for part in files) > _MOST_FILE_BYTES:
        raise LimitReached(
            "Google's hosted server takes at most 25 MB of files in a message.",
            "Leave out or shrink an attachment.",
        )
    fields["attachments"] = [_attachment(part) for part in files]
    return {name: value for name, value in fields.items() if value}


def fields_to_send(raw: bytes, address: str) -> Json:
    fields = fields_of(raw, address)
    if "to" not in fields:
        raise Invalid("Google's hosted server sends no mail without To.", "Give someone in `to`.")
    return fields


def _leaves(part: Part) -> list[Part]:
    """An enclosed message counts as one file."""
    if part.content_type.startswith("multipart/") and part.children:
        return [leaf for child in part.children for leaf in _leaves(child)]
    return [part]


def _attachment(part: Part) -> Json:
    if part.content_type == UNREADABLE_FILES:
        raise files_would_be_lost()
    if part.data is None:
        raise Invalid("The message has too many parts, or nests too deeply.", "Simplify it.")
    named = next(iter(attachments_of(part)), part)
    return {
        "content": base64.b64encode(part.data).decode(),
        "filename": named.filename,
        "mimeType": part.content_type,
    }
