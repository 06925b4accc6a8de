"""Messages in Gmail's JSON."""

import base64
import secrets

from mailward.practice import mime
from mailward.practice.errors import Refusal
from mailward.practice.message import Message
from mailward.practice.rest.context import Context, Json

_ATTACHMENT_PREFIX = "ANGjdJ"


def ids(message: Message) -> Json:
    return {"id": message.id, "threadId": message.thread_id}


def brief(message: Message) -> Json:
    return {**ids(message), "labelIds": sorted(message.labels)}


def message_in_format(context: Context, message: Message, format: str) -> Json:
    view = {
        **brief(message),
        "snippet": message.snippet,
        "sizeEstimate": len(message.raw),
        "historyId": str(message.history_id),
        "internalDate": str(message.internal_date),
    }
    if format == "raw":
        view["raw"] = _base64(message.raw)
    elif format == "full":
        view["payload"] = _part(message, message.root, context.inline_limit)
    elif format == "metadata":
        wanted = {name.lower() for name in context.request.query.get("metadataHeaders", ())}
        root = message.root
        headers = [header for header in root.headers if not wanted or header[0].lower() in wanted]
        view["payload"] = {"partId": "", "mimeType": root.type, "headers": _headers(headers)}
    return view


def attachment(message: Message, attachment_id: str) -> Json:
    """The original bytes of the part that an id, new or old, was given for."""
    try:
        token = base64.urlsafe_b64decode(attachment_id.removeprefix(_ATTACHMENT_PREFIX) + "==")
        _, message_id, part_id, _ = token.decode().split(":")
    except ValueError:
        raise Refusal(400, "Invalid attachment token") from None
    part = next((part for part in message.root.walk() if part.id == part_id), None)
    if message_id != message.id or part is None:
        raise Refusal(400, "Invalid attachment token")
    data = part.data
    return {"size": len(data), "data": _base64(data)}


def _part(message: Message, part: mime.Part, inline_limit: int) -> Json:
    data = part.data
    body: Json = {"size": len(data)}
    if data and part.is_inline_text and len(data) <= inline_limit:
        data = part.text.encode(errors="replace")
        body = {"size": len(data), "data": _base64(data)}
    elif data:
        token = f"{secrets.token_hex(8)}:{message.id}:{part.id}:{secrets.token_hex(80)}"
        body["attachmentId"] = _ATTACHMENT_PREFIX + _base64(token.encode()).rstrip("=")
    return {
        "partId": part.id,
        "mimeType": part.type,
        "filename": part.filename,
        "headers": _headers(part.headers),
        "body": body,
        "parts": [_part(message, child, inline_limit) for child in part.children],
    }


def _headers(headers: mime.Headers) -> list[Json]:
    return [{"name": name, "value": mime.decode_header(name, value)} for name, value in headers]


def _base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode()
