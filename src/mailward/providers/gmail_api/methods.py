"""Every Gmail method that Mailward can call, who may call it, and how a call is spelt in HTTP.

What is not in `Method` cannot be reached at all: drafts.send, messages.insert and import, and
every setting but filters and the list of aliases.
"""

import base64
import json
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any
from urllib.parse import quote, urlencode

from mailward.config import Capability, Settings
from mailward.errors import Invalid, LimitReached, not_found
from mailward.providers.google.errors import Effect

Json = dict[str, Any]

MAX_MESSAGE_BYTES = 36_700_160
_MAX_JSON_MESSAGE_BYTES = 5_000_000
_BASE = "/gmail/v1/users/me/"
_ID = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_=+:.-]{0,4095}")


class Method(Enum):
    """The verb, the path, the quota units, what a 404 is about, and the effect."""

    PROFILE = "GET", "profile", 1, "mailbox"
    ALIASES_LIST = "GET", "settings/sendAs", 1, "mailbox"
    HISTORY_LIST = "GET", "history", 2, "point in history"
    MESSAGES_LIST = "GET", "messages", 5, "label"
    MESSAGES_GET = "GET", "messages/{}", 20, "message"
    ATTACHMENTS_GET = "GET", "messages/{}/attachments/{}", 20, "attachment"
    MESSAGES_MODIFY = "POST", "messages/batchModify", 50, "label", Effect.REPEATABLE
    MESSAGES_DELETE = "POST", "messages/batchDelete", 50, "message", Effect.ONCE
    MESSAGES_SEND = "POST", "messages/send", 100, "thread", Effect.SEND
    THREADS_LIST = "GET", "threads", 10, "label"
    THREADS_GET = "GET", "threads/{}", 40, "thread"
    DRAFTS_LIST = "GET", "drafts", 5, "mailbox"
    DRAFTS_GET = "GET", "drafts/{}", 20, "draft"
    DRAFTS_CREATE = "POST", "drafts", 10, "thread", Effect.ONCE
    DRAFTS_UPDATE = "PUT", "drafts/{}", 15, "draft", Effect.ONCE
    DRAFTS_DELETE = "DELETE", "drafts/{}", 10, "draft", Effect.ONCE
    LABELS_LIST = "GET", "labels", 1, "mailbox"
    LABELS_CREATE = "POST", "labels", 5, "mailbox", Effect.ONCE
    LABELS_UPDATE = "PUT", "labels/{}", 5, "label", Effect.REPEATABLE
    LABELS_DELETE = "DELETE", "labels/{}", 5, "label", Effect.ONCE
    FILTERS_LIST = "GET", "settings/filters", 1, "mailbox"
    FILTERS_CREATE = "POST", "settings/filters", 5, "label", Effect.ONCE
    FILTERS_DELETE = "DELETE", "settings/filters/{}", 5, "filter", Effect.ONCE

    def __init__(
        self, verb: str, path: str, units: int, subject: str, effect: Effect = Effect.READ
    ) -> None:
        self.verb = verb
        self.path = path
        self.units = units
        self.subject = subject
        self.effect = effect


_ALWAYS = {Method.PROFILE, Method.LABELS_LIST, Method.ALIASES_LIST}
_READING = {
    Method.MESSAGES_LIST, Method.MESSAGES_GET, Method.ATTACHMENTS_GET, Method.HISTORY_LIST,
    Method.THREADS_LIST, Method.THREADS_GET, Method.DRAFTS_LIST, Method.DRAFTS_GET,
}  # fmt: skip
_LABELLING = {Method.MESSAGES_MODIFY, Method.LABELS_CREATE}
# Whatever acts on mail has to look at it first: the parent of a reply, the labels to restore.
_NEEDED_BY = {
    Capability.READ: _READING,
    Capability.DOWNLOAD: _READING,
    Capability.UNSUBSCRIBE: _READING,
    Capability.DRAFT: {*_READING, Method.DRAFTS_CREATE, Method.DRAFTS_UPDATE, Method.DRAFTS_DELETE},
    Capability.ORGANIZE: {*_READING, *_LABELLING, Method.LABELS_UPDATE},
    # A draft that was sent is removed, and a message that was not can be kept as a draft.
    Capability.SEND: {*_READING, Method.DRAFTS_CREATE, Method.DRAFTS_DELETE},
    Capability.BULK_SEND: set(),
    Capability.FILTERS: {Method.FILTERS_LIST, Method.FILTERS_CREATE, Method.FILTERS_DELETE},
    Capability.DELETE: {*_READING, Method.MESSAGES_DELETE, Method.LABELS_DELETE},
}

SENDER_METHODS = frozenset(
    {Method.MESSAGES_SEND, Method.PROFILE, Method.MESSAGES_LIST, Method.MESSAGES_GET}
)


def mailbox_methods(capabilities: frozenset[Capability], settings: Settings) -> frozenset[Method]:
    """Return the methods that the mailbox may call: never send, whatever the scopes permit."""
    allowed = _ALWAYS.union(*(_NEEDED_BY[capability] for capability in capabilities))
    if settings.label or settings.processed_label:
        allowed |= _LABELLING
    # Labels themselves need a narrower scope than their capabilities do.
    if Capability.ORGANIZE in settings.allow:
        allowed |= {Method.LABELS_CREATE, Method.LABELS_UPDATE}
    if Capability.DELETE in settings.allow:
        allowed.add(Method.LABELS_DELETE)
    return frozenset(allowed)


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


@dataclass(frozen=True, slots=True)
class Request:
    verb: str
    target: str = field(repr=False)  # path and query
    content: bytes = field(default=b"", repr=False)
    content_type: str = ""


@dataclass(frozen=True, slots=True, repr=False)
class Call:
    method: Method
    ids: tuple[str, ...] = ()
    query: Mapping[str, str | int | Sequence[str]] = field(default_factory=dict)
    body: Json | None = None
    upload: bytes | None = None  # a message too large to travel inside `body`

    @property
    def units(self) -> int:
        return self.method.units * (3 if self.query.get("format") in ("full", "raw") else 1)

    @property
    def bulky(self) -> bool:
        """Whether the answer may be tens of megabytes."""
        return self.method is Method.ATTACHMENTS_GET or self.query.get("format") == "raw"

    def request(self) -> Request:
        if not all(map(is_id, self.ids)):
            raise not_found(self.method.subject)
        path = _BASE + self.method.path.format(*(quote(each, safe="") for each in self.ids))
        given = [(name, value) for name, value in self.query.items() if value]
        try:
            query = urlencode([*given, ("prettyPrint", "false")], doseq=True, quote_via=quote)
        except UnicodeEncodeError:
            raise Invalid("The query is not valid Unicode text.", "Write it again.") from None
        if self.body is None:
            return Request(self.method.verb, f"{path}?{query}")
        body = json.dumps(self.body, separators=(",", ":")).encode()
        if self.upload is None:
            return Request(self.method.verb, f"{path}?{query}", body, "application/json")
        boundary = secrets.token_hex(16)
        pieces = (
            f"--{boundary}\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n".encode(),
            body,
            f"\r\n--{boundary}\r\nContent-Type: message/rfc822\r\n\r\n".encode(),
            self.upload,
            f"\r\n--{boundary}--\r\n".encode(),
        )
        return Request(
            self.method.verb,
            f"/upload{path}?uploadType=multipart&{query}",
            b"".join(pieces),
            f"multipart/related; boundary={boundary}",
        )


def require_size(raw: bytes) -> None:
    if len(raw) > MAX_MESSAGE_BYTES:
        raise LimitReached(
            f"The message is {len(raw):,} bytes, and Gmail takes at most {MAX_MESSAGE_BYTES:,}.",
            "Leave out or shrink an attachment.",
        )


def carrying(method: Method, raw: bytes, thread_id: str, *ids: str) -> Call:
    """Build the call that sends a message or saves it as a draft."""
    require_size(raw)
    message = {"threadId": thread_id} if thread_id else {}
    upload = raw if len(raw) > _MAX_JSON_MESSAGE_BYTES else None
    if upload is None:
        message["raw"] = base64.urlsafe_b64encode(raw).decode()
    body: Json = message if method is Method.MESSAGES_SEND else {"message": message}
    return Call(method, ids, body=body, upload=upload)
