"""Google's message fields as our mail types, with headers and a part tree made from them."""

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import format_datetime, parsedate_to_datetime

from mailward.mail.mime.parser import parse_headers, parse_message
from mailward.mail.mime.parts import is_body
from mailward.mail.types import DRAFT, Address, Headers, Message, Part, Thread
from mailward.providers.hosted.tools import Json
from mailward.providers.protocol import Detail

RECIPIENT_FIELDS = {"To": "toRecipients", "Cc": "ccRecipients", "Bcc": "bccRecipients"}
FORMAT_FOR = {
    Detail.LABELS: "METADATA_ONLY",
    Detail.HEADERS: "MINIMAL",
    Detail.FULL: "FULL_CONTENT",
}

# Stands in for a Message-ID that Google does not give, so that a reply can still name its parent.
_STAND_IN = "@gmail-id.invalid>"


def message_from(data: Json, detail: Detail) -> Message:
    """Build a message from its MIME where `data` has that, and otherwise from its fields."""
    message = Message(
        id=data.get("id", ""),
        thread_id=data.get("threadId", ""),
        labels=frozenset(data.get("labelIds", ())),
        received=_received(data),
        size=int(data.get("sizeEstimate", 0)),
    )
    if detail is Detail.LABELS:
        return message
    root = None
    if raw := raw_in(data):
        root = parse_message(raw) if detail is Detail.FULL else None
        headers = root.headers if root else parse_headers(raw)
    else:
        headers = _headers_from(data, message.received)
        root = _tree_from(data, headers) if detail is Detail.FULL else None
    if not headers.get("Message-ID"):
        headers = Headers((*headers.fields, ("Message-ID", f"<{message.id}{_STAND_IN}")))
    snippet = html.unescape(data.get("snippet", ""))
    return replace(message, headers=headers, snippet=snippet, root=root, partial_headers=not raw)


def id_behind(message_id_header: str) -> str:
    """Return Gmail's id for the message, if this Message-ID is one of our stand-ins."""
    return message_id_header[1 : -len(_STAND_IN)] if message_id_header.endswith(_STAND_IN) else ""


def raw_in(data: Json) -> bytes:
    return base64.urlsafe_b64decode(data.get("raw", "") + "==")


def has_files(data: Json) -> bool:
    return bool(data.get("attachments") or data.get("attachmentIds"))


def members_of(thread: Json) -> list[Json]:
    """Return a thread's messages, oldest first, each naming its thread."""
    members = [{"threadId": thread.get("id", "")} | data for data in thread.get("messages", ())]
    return sorted(members, key=_received)


def draft_as_message(draft: Json) -> Json:
    labels = sorted({DRAFT, *draft.get("labelIds", ())})
    return draft | {"id": draft.get("messageId", ""), "labelIds": labels}


def withheld_from(thread: Json) -> int:
    """Count the thread's messages that did not come with it."""
    return max(0, int(thread.get("messageCount", 0)) - len(thread.get("messages", ())))


def thread_of(thread_id: str, messages: Sequence[Message]) -> Thread:
    state = json.dumps([(message.id, sorted(message.labels)) for message in messages])
    return Thread(thread_id, tuple(messages), hashlib.sha256(state.encode()).hexdigest()[:16])


def _received(data: Json) -> datetime:
    with suppress(KeyError, ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(int(data["internalDate"]) / 1000, UTC)
    # Google's schema says only that these are strings.
    for name in ("internalDate", "date"):
        for parse in (datetime.fromisoformat, parsedate_to_datetime):
            with suppress(KeyError, ValueError):
                moment = parse(data[name])
                return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return datetime.fromtimestamp(0, UTC)


def _headers_from(data: Json, received: datetime) -> Headers:
    names = {
        entry.get("emailAddress", "").lower(): entry.get("displayName", "")
        for entry in data.get("addressDisplayNames", ())
    }

    def listed(addresses: Sequence[str]) -> str:
        return ", ".join(str(Address(it, names.get(it.lower(), ""))) for it in addresses if it)

    fields = {
        "From": listed([data.get("sender", "")]),
        **{name: listed(data.get(key, ())) for name, key in RECIPIENT_FIELDS.items()},
        "Subject": data.get("subject", ""),
        "Date": format_datetime(received),
    }
    return Headers(tuple((name, " ".join(it.splitlines())) for name, it in fields.items() if it))


def _tree_from(data: Json, headers: Headers) -> Part:
    texts = {"text/plain": data.get("plaintextBody"), "text/html": data.get("htmlBody")}
    versions = [(kind, text.encode(errors="replace")) for kind, text in texts.items() if text]
    body = tuple(
        Part(f"0.{index}", kind, _typed(f"{kind}; charset=utf-8"), size=len(text), data=text)
        for index, (kind, text) in enumerate(versions or [("text/plain", b"")])
    )
    files = data.get("attachments") or [{} for _ in data.get("attachmentIds", ())]
    children = (
        Part("0", "multipart/alternative", _typed("multipart/alternative"), children=body),
        *(_file_from(file, str(index)) for index, file in enumerate(files, 1)),
    )
    return Part("", "multipart/mixed", headers, children=children)


def _file_from(file: Json, part_id: str) -> Part:
    headers = Headers((("Content-Disposition", "attachment"),))
    content_type, name = file.get("mimeType", "").lower(), file.get("filename", "")
    part = Part(part_id, content_type, headers, name, size_known=False)
    # An invitation or enclosed message without its data would be read as an empty one.
    if not part.content_type or is_body(part):
        return replace(part, content_type="application/octet-stream")
    return part


def _typed(content_type: str) -> Headers:
    return Headers((("Content-Type", content_type),))
