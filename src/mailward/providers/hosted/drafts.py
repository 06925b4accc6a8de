"""Reading, saving and revising drafts, and refusing a revision that would lose something."""

import html
from email.message import EmailMessage
from email.policy import SMTP

from mailward.errors import MailwardError, NotAllowed
from mailward.mail.mime.headers import addresses_in, message_ids_in
from mailward.mail.mime.parser import parse_headers, parse_message
from mailward.mail.mime.parts import is_body
from mailward.mail.types import Headers
from mailward.providers.hosted.calls import Caller
from mailward.providers.hosted.errors import unreadable
from mailward.providers.hosted.fetcher import Fetcher
from mailward.providers.hosted.messages import draft_as_message, message_from, raw_in
from mailward.providers.hosted.outgoing import (
    UNREADABLE_FILES,
    fields_of,
    files_would_be_lost,
    without_quotation,
)
from mailward.providers.hosted.tools import CREATE_DRAFT, GET_DRAFT, UPDATE_DRAFT, Json, Tool
from mailward.providers.protocol import Detail, Draft, DraftRef

_INSTEAD = "Save a new draft instead, and tell the owner to discard the old one in Gmail."


class Drafts:
    def __init__(self, caller: Caller, fetcher: Fetcher) -> None:
        self._caller = caller
        self._fetcher = fetcher

    async def get(self, draft_id: str) -> Draft:
        data = await self._fetch(draft_id)
        ref = self._fetcher.remember_draft(data)
        message = message_from(draft_as_message(data), Detail.HEADERS)
        return Draft(ref, message, raw_in(data) or _stand_in_for(data, message.headers))

    async def create(self, raw: bytes, thread_id: str) -> DraftRef:
        self._caller.require(CREATE_DRAFT)
        fields = fields_of(raw, self._caller.address)
        if thread_id and (parent := _parent_of(raw)):
            fields = without_quotation(fields)
            # Google quotes the message that is named here, so a guess could copy hidden mail.
            fields["replyToMessageId"] = await self._fetcher.id_of(parent, thread_id)
            if not fields["replyToMessageId"]:
                raise NotAllowed(
                    "Mailward cannot tell Google's server which message this draft answers.",
                    "Answer another message of the thread, or save it as a new message.",
                )
        return await self._save(CREATE_DRAFT, fields)

    async def replace(self, draft_id: str, raw: bytes, thread_id: str) -> DraftRef:
        self._caller.require(UPDATE_DRAFT)
        fields = fields_of(raw, self._caller.address)
        fields.pop("includeSignature", None)  # update_draft has no such argument
        if not (old := raw_in(await self._fetch(draft_id))):
            raise files_would_be_lost()
        if _parent_of(old) or (thread_id and _parent_of(raw)):
            raise NotAllowed(
                "Google's hosted server takes a revised reply out of its thread. "
                "Nothing was changed.",
                _INSTEAD,
            )
        filled = _filled_fields(old)
        if "htmlBody" in filled and "body" in fields:
            # The old HTML would be kept, and it is what a mail program shows.
            shown = html.escape(fields["body"]).replace("\n", "<br>\n")
            fields.setdefault("htmlBody", f"<div>{shown}</div>")
        if kept := filled - fields.keys():
            raise NotAllowed(
                f"Google's hosted server cannot clear a draft's `{min(kept)}`. "
                "Nothing was changed.",
                _INSTEAD,
            )
        return await self._save(UPDATE_DRAFT, fields | {"draftId": draft_id})

    async def _fetch(self, draft_id: str) -> Json:
        if isinstance(data := await self._fetcher.draft(draft_id), MailwardError):
            raise data
        return data

    async def _save(self, tool: Tool, fields: Json) -> DraftRef:
        saved = await self._caller.call(tool, fields)
        if not saved.get("id"):
            raise unreadable(tool)
        if not saved.get("messageId"):
            # The draft is saved by now, so this look must neither fail the call nor ask anyone.
            arguments = {"draftId": saved["id"], "messageFormat": "METADATA_ONLY"}
            looked = await self._caller.attempt(GET_DRAFT, arguments, asking=False)
            saved = saved if isinstance(looked, MailwardError) else looked | saved
        return self._fetcher.remember_draft(saved)


def _parent_of(raw: bytes) -> str:
    return next(iter(message_ids_in(parse_headers(raw).get("In-Reply-To"))), "")


def _filled_fields(raw: bytes) -> set[str]:
    root = parse_message(raw)
    texts = {
        part.content_type for part in root.walk() if is_body(part) and (part.data or b"").strip()
    }
    filled = {
        **{name: addresses_in(root.headers, name) for name in ("to", "cc", "bcc")},
        "subject": root.headers.get("Subject"),
        "body": "text/plain" in texts,
        "htmlBody": "text/html" in texts,
    }
    return {name for name, value in filled.items() if value}


def _stand_in_for(data: Json, headers: Headers) -> bytes:
    """Build MIME for a draft with files, in whose place is a part that cannot be sent.

    The same draft always gives the same bytes, since they are compared to notice an edit.
    """
    message = EmailMessage(SMTP)
    for name in ("From", "To", "Cc", "Bcc", "Subject", "Date"):
        if value := headers.get(name):
            message[name] = value
    # Base64, so that no text can pass for the fixed boundaries.
    message.set_content(data.get("plaintextBody", ""), cte="base64")
    if markup := data.get("htmlBody"):
        message.add_alternative(markup, subtype="html", cte="base64")
        message.set_boundary("=_versions")
    main_type, _, subtype = UNREADABLE_FILES.partition("/")
    note = b"This draft's files are in Gmail."
    message.add_attachment(note, main_type, subtype, filename="files kept in Gmail")
    message.set_boundary("=_parts")
    return message.as_bytes()
