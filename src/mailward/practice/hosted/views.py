"""Messages, drafts and labels in the fields of Google's hosted server."""

import base64
import email.utils
import re
import secrets

from mailward.practice import mime
from mailward.practice.errors import Refusal
from mailward.practice.hosted.schema import Json
from mailward.practice.labels import Label
from mailward.practice.message import Message

_RECIPIENTS = {"toRecipients": "to", "ccRecipients": "cc", "bccRecipients": "bcc"}
_NOT_IN_DRAFTS = {"addressDisplayNames", "internalDate", "historyId", "sizeEstimate"}
IN_LABEL_LIST = {
    "labelShow": "LABEL_SHOW",
    "labelShowIfUnread": "LABEL_SHOW_IF_UNREAD",
    "labelHide": "LABEL_HIDE",
}


def filled(fields: Json) -> Json:
    """Google leaves out whatever is empty, zero or false."""
    return {name: value for name, value in fields.items() if value}


def message_view(message: Message, form: str) -> Json:
    people = {name: people_in(message, name) for name in ("from", "to", "cc", "bcc")}
    names = {address: name for group in people.values() for name, address in group if name}
    view: Json = {
        "id": message.id,
        "threadId": message.thread_id,
        "labelIds": sorted(message.labels - {"SPAM"}),
        "sender": next((address for _, address in people["from"]), ""),
        **{key: [address for _, address in people[name]] for key, name in _RECIPIENTS.items()},
        "addressDisplayNames": [{"emailAddress": k, "displayName": v} for k, v in names.items()],
        "date": message.received.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "internalDate": str(message.internal_date),
        "historyId": str(message.history_id),
        "sizeEstimate": len(message.raw),
    }
    if form != "METADATA_ONLY":
        view |= {"subject": message.header("Subject"), "snippet": message.snippet}
    if form == "RAW":
        if files_in(message):
            raise Refusal(400, "RAW format is not supported for messages with attachments.")
        view["raw"] = base64.urlsafe_b64encode(message.raw).decode().rstrip("=")
    if form in ("PLAIN_TEXT", "FULL_CONTENT"):
        plain, markup = bodies_of(message)
        view["plaintextBody"] = _decoded_twice(
            plain or mime.readable_texts(message.root)["text/html"]
        )
        view["htmlBody"] = _decoded_twice(markup) if form == "FULL_CONTENT" else ""
        view["attachments"] = [_attachment_view(part) for part in files_in(message)]
        view["attachmentIds"] = [attachment["id"] for attachment in view["attachments"]]
    return filled(view)


def draft_view(draft_id: str, message: Message, form: str) -> Json:
    view = message_view(message, form) | {"id": draft_id, "messageId": message.id}
    left_out = {*_NOT_IN_DRAFTS, "attachments", "attachmentIds"}
    return {name: value for name, value in view.items() if name not in left_out}


def label_view(label: Label) -> Json:
    return filled(
        {
            "labelId": label.id,
            "name": label.name,
            "labelType": "SYSTEM" if label.is_system else "USER",
            "color": label.color,
            "labelListVisibility": IN_LABEL_LIST[label.in_label_list],
            "messageListVisibility": label.in_message_list.upper(),
        }
    )


def people_in(message: Message, header: str) -> list[tuple[str, str]]:
    """Each name and address."""
    values = mime.header_values(message.raw, (header,))
    return [pair for pair in email.utils.getaddresses(values) if pair[1]]


def bodies_of(message: Message) -> tuple[str, str]:
    """The plain text and the HTML."""
    texts = [part for part in _leaves(message.root) if _is_body(part)]
    plain, markup = (
        "".join(part.text for part in texts if part.type == kind).replace("\r\n", "\n")
        for kind in ("text/plain", "text/html")
    )
    return plain, markup


def files_in(message: Message) -> list[mime.Part]:
    return [part for part in _leaves(message.root) if not _is_body(part)]


def _leaves(part: mime.Part) -> list[mime.Part]:
    if part.type.startswith("multipart/"):
        return [leaf for child in part.children for leaf in _leaves(child)]
    return [part]


def _is_body(part: mime.Part) -> bool:
    return part.type in ("text/plain", "text/html") and not part.filename


def _attachment_view(part: mime.Part) -> Json:
    changing_id = "ANGjdJ" + secrets.token_urlsafe(24)
    fields = {"id": changing_id, "filename": part.filename, "mimeType": part.type}
    return filled(fields | {"partId": part.id})


def _decoded_twice(text: str) -> str:
    """Google has been seen to undo quoted-printable a second time, which spoils links."""
    return re.sub(r"=([2-7][0-9A-F])", lambda found: chr(int(found[1], 16)), text)
