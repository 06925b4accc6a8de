"""Outgoing MIME as the fields that Google's server takes. What they cannot carry is refused."""

import base64

from mailward.errors import Invalid, LimitReached, NotAllowed
from mailward.mail.html.sanitize import parse_html
from mailward.mail.outgoing.inspection import inspect
from mailward.mail.outgoing.trailers import HTML_TRAILER, split_trailer
from mailward.mail.types import Part
from mailward.providers.hosted.tools import Json

UNREADABLE_FILES = "application/x-mailward-unreadable"
"""The type of the part that stands in for a draft's files, which Google does not give out."""

_MAX_FILE_BYTES = 25_000_000


def files_would_be_lost() -> NotAllowed:
    return NotAllowed(
        "This draft has files, which Google's hosted server does not give out, so they would be "
        "lost. Nothing was changed.",
        "The owner can finish the draft in Gmail.",
    )


def fields_of(raw: bytes, address: str) -> Json:
    """Turn MIME into Google's fields, reading it as the rules and the review do."""
    mail = inspect(raw)
    if mail.sender.key != address.lower():
        raise NotAllowed(
            "Google's hosted server cannot set From, so mail cannot leave from another address.",
            "Leave out `from`.",
        )
    if mail.reply_to:
        raise NotAllowed("Google's hosted server cannot set Reply-To.", "Leave it out.")
    if sum(part.size for part in mail.files) > _MAX_FILE_BYTES:
        raise LimitReached(
            "Google's hosted server takes at most 25 MB of files in a message.",
            "Leave out or shrink an attachment.",
        )
    people = {"to": mail.to, "cc": mail.cc, "bcc": mail.bcc}
    fields = {
        **{name: [it.email for it in group] for name, group in people.items()},
        "subject": mail.subject,
        "body": mail.text.replace("\r\n", "\n"),
        "htmlBody": mail.html.replace("\r\n", "\n"),
        "attachments": [_attachment(part) for part in mail.files],
        "includeSignature": mail.signed_by_provider,
    }
    return {name: value for name, value in fields.items() if value}


def without_quotation(fields: Json) -> Json:
    """Return a reply's fields less the quotation that Mailward composed, if it has one."""
    page = parse_html(fields.get("htmlBody", ""))
    if not (page.body and (quotation := page.css_first(HTML_TRAILER))):
        return fields
    quotation.decompose()
    text = split_trailer(fields.get("body", "")).own
    return fields | {"body": text, "htmlBody": (page.body.inner_html or "").removesuffix("<br>")}


def fields_to_send(raw: bytes, address: str) -> Json:
    fields = fields_of(raw, address)
    if "to" not in fields:
        raise Invalid("Google's hosted server sends no mail without To.", "Give someone in `to`.")
    return fields


def _attachment(part: Part) -> Json:
    if part.content_type == UNREADABLE_FILES:
        raise files_would_be_lost()
    return {
        "content": base64.b64encode(part.data or b"").decode(),
        "filename": part.filename,
        "mimeType": part.content_type,
    }
