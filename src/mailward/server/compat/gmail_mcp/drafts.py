"""Saving, listing, reading and deleting drafts."""

import base64
from dataclasses import replace
from email.message import EmailMessage
from email.policy import SMTPUTF8

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Invalid
from mailward.features import Feature
from mailward.mail.composing import ComposeRequest
from mailward.policy.capabilities import COMPOSE
from mailward.server.call import Call
from mailward.server.compat.gmail_mcp import letters
from mailward.server.compat.gmail_mcp.arguments import choice, count, identifier, public_ids
from mailward.server.compat.gmail_mcp.results import as_json, text, with_http_status
from mailward.server.compat.single_mail import html_of, internal_date, usual_headers
from mailward.server.results import Json
from mailward.server.schema import Arguments, boolean, record, string
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.read.attachments import attachment_id
from mailward.view.safe import SafeMessage

DRAFT_ID = {"id": identifier("A draft's id")}


def accept_draft_id(arguments: Arguments) -> Arguments:
    """Accept `draftId` for `id`, as the servers that gmail-mcp descends from call it."""
    given = dict(arguments)
    if (draft_id := given.pop("draftId", None)) is not None:
        if given.get("id") not in (None, draft_id):
            raise Invalid("`id` and `draftId` name different drafts.", "Give one of them.")
        given["id"] = draft_id
    return given


def tools(offer: Offer) -> Offered:
    denial = offer.denial
    no_reading = denial(Capability.READ) and denial(Capability.READ, scope=COMPOSE)
    yield (
        Tool(
            "draft_email",
            "Save a new draft. Sends nothing.",
            record(letters.MESSAGE, *letters.REQUIRED),
            Effect.ADDS,
            draft_email,
        ),
        denial(Capability.DRAFT),
    )
    listing = {
        "maxResults": count(20, 500),
        "pageToken": string(maxLength=2048),
        "q": string("A Gmail search", maxLength=2048),
        "includeSpamTrash": boolean(default=False),
    }
    description = "List the ids of drafts, newest first."
    yield Tool("list_drafts", description, record(listing), Effect.READS, list_drafts), no_reading
    yield (
        Tool(
            "get_draft",
            "Read a draft, in the shape of a Gmail API message: bodies are in base64url.",
            record({**DRAFT_ID, "format": choice("full", "metadata", "minimal", "raw")}, "id"),
            Effect.READS,
            get_draft,
            accept_draft_id,
        ),
        no_reading,
    )
    yield (
        Tool(
            "update_draft",
            "Replace a draft's recipients, subject, body and attachments."
            " What is left out is dropped.",
            record({**DRAFT_ID, **letters.MESSAGE}, "id", *letters.REQUIRED),
            Effect.CHANGES,
            update_draft,
            accept_draft_id,
        ),
        denial(Capability.DRAFT, Feature.REPLACE_DRAFT),
    )
    yield (
        Tool(
            "delete_draft",
            "Delete a draft.",
            record(DRAFT_ID, "id"),
            Effect.CHANGES,
            delete_draft,
            accept_draft_id,
        ),
        denial(Capability.DRAFT, Feature.DELETE_DRAFT),
    )


async def draft_email(call: Call, arguments: Arguments) -> CallToolResult:
    with with_http_status():
        draft_id, _, notes = await _save(call, await letters.message(call.services, arguments))
    return text(f"Email draft created successfully with ID: {draft_id}{notes}")


async def update_draft(call: Call, arguments: Arguments) -> CallToolResult:
    with with_http_status():
        letter = await letters.message(call.services, arguments)
        whole = replace(letter, cc=letter.cc or [], bcc=letter.bcc or [], attach_ids=[])
        draft_id, message_id, notes = await _save(call, replace(whole, draft_id=arguments["id"]))
    return text(f"Draft {draft_id} updated successfully.\nMessage ID: {message_id}{notes}")


async def _save(call: Call, letter: ComposeRequest) -> tuple[str, str, str]:
    call.job, (saved,) = await call.services.drafts.save([letter])
    assert saved.ref
    return saved.ref.id, saved.ref.message_id, letters.noted(saved.composed.notes)


async def delete_draft(call: Call, arguments: Arguments) -> CallToolResult:
    with with_http_status():
        call.job = await call.services.drafts.discard(arguments["id"])
    return text(f"Draft {arguments['id']} deleted successfully.")


async def list_drafts(call: Call, arguments: Arguments) -> CallToolResult:
    token = arguments.get("pageToken") or "0"
    if not (token.isascii() and token.isdigit()):
        raise Invalid("That is not a pageToken of this list.", "Use nextPageToken, or none.")
    with with_http_status():
        refs = await call.services.listing.drafts(
            arguments.get("q", ""), arguments["includeSpamTrash"]
        )
    end = int(token) + arguments["maxResults"]
    page = refs[int(token) : end]
    result = {
        "drafts": [{"id": r.id, "messageId": r.message_id, "threadId": r.thread_id} for r in page],
        "count": len(page),
        "resultSizeEstimate": len(refs),
    }
    return as_json(result | ({"nextPageToken": str(end)} if refs[end:] else {}))


async def get_draft(call: Call, arguments: Arguments) -> CallToolResult:
    """Return a draft, rebuilt from its masked fields: Gmail's own bytes cannot be masked."""
    with with_http_status():
        shown = await call.services.listing.draft(arguments["id"])
    form = arguments["format"]
    message: Json = {
        "id": shown.id,
        "threadId": shown.thread_id,
        "labelIds": public_ids(shown.labels),
        "snippet": shown.snippet,
        "sizeEstimate": shown.size,
        "internalDate": internal_date(shown),
    }
    if form == "raw":
        message["raw"] = _encoded(_rebuilt(shown))
    elif form != "minimal":
        headers = [{"name": name, "value": value} for name, value in usual_headers(shown).items()]
        payload = _payload(shown)
        if form == "metadata":
            payload = {"mimeType": payload["mimeType"]}
        message["payload"] = payload | {"headers": headers}
    return as_json({"id": arguments["id"], "message": message})


def _payload(shown: SafeMessage) -> Json:
    def prose(kind: str, content: str) -> Json:
        data = content.encode()
        body = {"size": len(data), "data": _encoded(data)}
        return {"mimeType": f"text/{kind}", "filename": "", "body": body}

    def multipart(kind: str, *parts: Json) -> Json:
        whole = {"mimeType": f"multipart/{kind}", "filename": "", "body": {"size": 0}}
        return whole | {"parts": list(parts)}

    content = prose("plain", shown.full_text)
    if html := html_of(shown):
        content = multipart("alternative", content, prose("html", html))
    files = [
        {
            "mimeType": file.content_type,
            "filename": file.name,
            "body": {"size": file.size, "attachmentId": attachment_id(shown.id, file.part_id)},
        }
        for file in shown.files
    ]
    return multipart("mixed", content, *files) if files else content


def _rebuilt(shown: SafeMessage) -> bytes:
    content = EmailMessage(SMTPUTF8)
    content.set_content(shown.full_text)
    if html := html_of(shown):
        content.add_alternative(html, subtype="html")
    head = "".join(f"{name}: {value}\r\n" for name, value in usual_headers(shown).items())
    return head.encode() + content.as_bytes()


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode()
