"""Gmail's JSON to our types and back. Any empty list or false value may be absent from it."""

import base64
import html
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import webencodings

from mailward.mail.mime.headers import decode_header, keyword_of, parameters_of
from mailward.mail.mime.parser import ENCLOSED_TYPES, describe_part
from mailward.mail.types import Address, Alias, Criteria, Filter, Headers, Label, Message, Part
from mailward.providers.gmail_api.methods import Json
from mailward.providers.protocol import DraftRef, Event, Ref

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LINE_BREAK = re.compile(r"[\r\n]+")
_WINDOWS_BYTES = {
    ord(bytes([byte]).decode("cp1252", "ignore") or chr(byte)): byte for byte in range(0x80, 0xA0)
}
_CRITERIA = {
    "sender": "from",
    "to": "to",
    "subject": "subject",
    "query": "query",
    "negated_query": "negatedQuery",
    "has_attachment": "hasAttachment",
    "exclude_chats": "excludeChats",
    "size": "size",
    "size_comparison": "sizeComparison",
}


@dataclass(frozen=True, slots=True)
class Tree:
    """A message with its parts, and the handles by which Gmail gives the data that it held back."""

    message: Message
    root: Part
    handles: Mapping[str, str]  # attachment ids, by part id


def decoded(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


def ref(entry: Json) -> Ref:
    return Ref(entry["id"], entry["threadId"])


def draft_ref(entry: Json) -> DraftRef:
    return DraftRef(entry["id"], entry["message"]["id"], entry["message"]["threadId"])


def message(entry: Json) -> Message:
    return Message(
        id=entry["id"],
        thread_id=entry["threadId"],
        labels=frozenset(entry.get("labelIds", ())),
        received=_EPOCH + timedelta(milliseconds=int(entry.get("internalDate", 0))),
        headers=_headers(entry.get("payload", {})),
        snippet=html.unescape(entry.get("snippet", "")),
        size=int(entry.get("sizeEstimate", 0)),
    )


def _headers(payload: Json) -> Headers:
    return Headers(
        tuple(
            (header["name"], _LINE_BREAK.sub("", header.get("value", "")))
            for header in payload.get("headers", ())
        )
    )


def tree(entry: Json) -> Tree:
    """Decode a full message, numbering its parts as `mail.mime` does for the raw one."""
    nodes: list[tuple[str, Json]] = [("", entry["payload"])]
    for part_id, node in nodes:  # grows as it goes: parents come before their children
        nodes.extend(zip(_child_ids(part_id, node), node.get("parts", ()), strict=True))
    built: dict[str, Part] = {}
    handles = {}
    for part_id, node in reversed(nodes):
        children = tuple(built.pop(child) for child in _child_ids(part_id, node))
        built[part_id] = _part(part_id, node, children)
        if handle := node.get("body", {}).get("attachmentId"):
            handles[part_id] = handle
    return Tree(message(entry), built[""], handles)


def _child_ids(part_id: str, node: Json) -> list[str]:
    prefix = f"{part_id}." if part_id else ""
    return [f"{prefix}{number}" for number in range(len(node.get("parts", ())))]


def _part(part_id: str, node: Json, children: tuple[Part, ...]) -> Part:
    headers = _headers(node)
    content_type = keyword_of(node.get("mimeType", "")) or describe_part(headers)[0]
    body = node.get("body", {})
    data = None
    if body.get("data") or not (children or body.get("attachmentId") or body.get("size")):
        data = decoded(body.get("data", ""))
    transcoded = data is not None and content_type.startswith("text/")
    if data and transcoded:
        data = _converted_once(data, headers)
    size = int(body.get("size", 0))
    if not size and content_type in ENCLOSED_TYPES:
        size = sum(map(_rough_size, children))  # given only as its children, it has no size
    return Part(
        id=part_id,
        content_type=content_type,
        headers=headers,
        filename=decode_header(node["filename"]) if node.get("filename") else "",
        size=size,
        data=data,
        transcoded=transcoded,
        children=children,
    )


def _converted_once(data: bytes, headers: Headers) -> bytes:
    """Undo Gmail's double conversion of UTF-8 text that was labelled as Latin-1."""
    if data.isascii():
        return data
    label = parameters_of(headers.get("Content-Type")).get("charset", "")
    encoding = webencodings.lookup(label) if label.isascii() else None
    if encoding and encoding.name == "windows-1252":
        with suppress(UnicodeError):
            return data.decode().translate(_WINDOWS_BYTES).encode("latin-1").decode().encode()
    return data


def _rough_size(root: Part) -> int:
    size, waiting = 0, [root]
    while waiting:
        part = waiting.pop()
        size += part.size + sum(len(name) + len(value) + 4 for name, value in part.headers.fields)
        if not part.size:
            waiting += part.children
    return size


def with_parts(root: Part, replacements: Mapping[str, Part]) -> Part:
    built: dict[str, Part] = {}
    for part in reversed(list(root.walk())):
        children = tuple(built.pop(child.id) for child in part.children)
        built[part.id] = replacements.get(part.id) or replace(part, children=children)
    return built[root.id]


def events(record: Json) -> Iterator[Event]:
    for change in record.get("messagesAdded", ()):
        yield Event(ref(change["message"]), arrived=True)
    for change in record.get("labelsAdded", ()):
        yield Event(ref(change["message"]), added=frozenset(change.get("labelIds", ())))
    for change in record.get("labelsRemoved", ()):
        yield Event(ref(change["message"]), removed=frozenset(change.get("labelIds", ())))
    for change in record.get("messagesDeleted", ()):
        yield Event(ref(change["message"]), deleted=True)


def label(entry: Json) -> Label:
    color = entry.get("color")
    return Label(
        id=entry["id"],
        name=entry["name"],
        system=entry.get("type") == "system",
        color=(color["backgroundColor"], color["textColor"]) if color else None,
        in_label_list=entry.get("labelListVisibility", "labelShow"),
        in_message_list=entry.get("messageListVisibility", "show"),
    )


def label_json(wanted: Label) -> Json:
    entry: Json = {
        "name": wanted.name,
        "labelListVisibility": wanted.in_label_list,
        "messageListVisibility": wanted.in_message_list,
    }
    if wanted.id:
        entry["id"] = wanted.id
    if wanted.color:
        entry["color"] = {"backgroundColor": wanted.color[0], "textColor": wanted.color[1]}
    return entry


def verified_aliases(answer: Json) -> list[Alias]:
    return [
        Alias(
            Address(entry["sendAsEmail"], entry.get("displayName", "")),
            default=bool(entry.get("isDefault")),
            signature_html=entry.get("signature", ""),
            reply_to=entry.get("replyToAddress", ""),
        )
        for entry in answer.get("sendAs", ())
        if entry.get("isPrimary") or entry.get("verificationStatus") == "accepted"
    ]


def mail_filter(entry: Json) -> Filter:
    criteria, action = entry.get("criteria", {}), entry.get("action", {})
    given = {ours: criteria[theirs] for ours, theirs in _CRITERIA.items() if criteria.get(theirs)}
    if given.get("size_comparison") == "unspecified":
        del given["size_comparison"]
    return Filter(
        Criteria(**given),
        add=tuple(action.get("addLabelIds", ())),
        remove=tuple(action.get("removeLabelIds", ())),
        forward=action.get("forward", ""),
        id=entry["id"],
    )


def filter_json(rule: Filter) -> Json:
    criteria = {theirs: getattr(rule.criteria, ours) for ours, theirs in _CRITERIA.items()}
    action = {"addLabelIds": list(rule.add), "removeLabelIds": list(rule.remove)}
    return {
        "criteria": {name: value for name, value in criteria.items() if value},
        "action": {name: value for name, value in action.items() if value},
    }
