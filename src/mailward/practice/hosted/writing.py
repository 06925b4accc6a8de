"""The hosted server's tools that save, send and change, as Google's are reported to."""

import base64
import binascii
import html
import re
from dataclasses import replace
from datetime import UTC, datetime

from mailward.practice.composing import Content, compose
from mailward.practice.errors import Refusal
from mailward.practice.hosted.account import HostedAccount
from mailward.practice.hosted.reading import filter_view
from mailward.practice.hosted.schema import Json
from mailward.practice.hosted.views import IN_LABEL_LIST, bodies_of, filled, label_view, people_in
from mailward.practice.labels import SET_BY_GMAIL, Label
from mailward.practice.message import Message

MAX_FILE_BYTES = 25 * 2**20
_BARE_ADDRESS = re.compile(r"[^\s<>@,;]+@[^\s<>@,;]+")


def create_draft(account: HostedAccount, arguments: Json) -> Json:
    parent, arguments = None, _signed(account, arguments)
    if parent_id := arguments.get("replyToMessageId"):
        parent = account.message(parent_id)
        arguments = _quoting(parent, arguments)
    raw = _composed(account, _with_html(arguments), parent)
    draft_id = account.box.add_draft(raw, parent.thread_id if parent else None)
    return {"id": draft_id, "threadId": account.box.draft(draft_id).thread_id}


def update_draft(account: HostedAccount, arguments: Json) -> Json:
    """Empty fields keep their values; files and the thread are lost."""
    old = account.box.draft(arguments["draftId"])
    kept: Json = {name: [it for _, it in people_in(old, name)] for name in ("to", "cc", "bcc")}
    kept["subject"] = old.header("Subject")
    kept["body"], kept["htmlBody"] = bodies_of(old)
    raw = _composed(account, kept | filled(arguments), None)
    new = account.box.replace_draft(arguments["draftId"], raw, None)
    return {"id": arguments["draftId"], "threadId": new.thread_id}


def send_message(account: HostedAccount, arguments: Json) -> Json:
    if not arguments.get("to"):
        raise Refusal(400, "to is required.")
    thread_id = arguments.get("replyThreadId")
    parent = account.thread(thread_id)[-1] if thread_id else None
    sent = account.box.submit(_composed(account, _signed(account, arguments), parent), thread_id)
    return {"id": sent.id, "threadId": sent.thread_id}


def _composed(account: HostedAccount, fields: Json, parent: Message | None) -> bytes:
    for name in ("to", "cc", "bcc"):
        if not all(map(_BARE_ADDRESS.fullmatch, fields.get(name, ()))):
            raise Refusal(400, f"Invalid email address in '{name}'.")
    files = [_file(attachment) for attachment in fields.get("attachments", ())]
    if sum(len(data) for _, _, data in files) > MAX_FILE_BYTES:
        raise Refusal(400, "Total attachment size exceeds 25MB.")
    content = Content(
        cc=fields.get("cc"),
        bcc=fields.get("bcc"),
        subject=fields.get("subject") or (None if parent else ""),
        body=fields.get("body") or (None if fields.get("htmlBody") else ""),
        html=fields.get("htmlBody") or None,
        attachments=files,
        reply_to=parent,
    )
    return compose(account.box.default_alias.header, fields.get("to"), datetime.now(UTC), content)


def _file(attachment: Json) -> tuple[str, str, bytes]:
    try:
        data = base64.b64decode(attachment["content"], validate=True)
    except (KeyError, binascii.Error, ValueError):
        raise Refusal(400, "Invalid value at 'content'.") from None
    kind = attachment.get("mimeType") or "application/octet-stream"
    return attachment.get("filename") or "noname", kind, data


def _signed(account: HostedAccount, fields: Json) -> Json:
    """Add the default signature, which is off unless asked for."""
    signature = account.box.default_alias.signature
    if not (signature and fields.get("includeSignature")):
        return fields
    text = re.sub("<[^>]*>", "", signature.replace("<br>", "\n"))
    words = _with_html(fields)["htmlBody"]
    return fields | {
        "body": f"{fields.get('body', '').rstrip()}\n\n-- \n{text}\n",
        "htmlBody": f'{words}<div class="gmail_signature">{signature}</div>',
    }


def _quoting(parent: Message, fields: Json) -> Json:
    original = bodies_of(parent)[0]
    quoted = "".join(f"> {line}\n" for line in original.splitlines())
    opening = f"On {parent.header('Date')}, {parent.header('From')} wrote:"
    fields = fields | {"body": f"{fields.get('body', '')}\n\n{opening}\n{quoted}"}
    if fields.get("htmlBody"):
        quote = f"{html.escape(opening)}<blockquote>{html.escape(original)}</blockquote>"
        fields["htmlBody"] += f'<div class="gmail_quote">{quote}</div>'
    return fields


def _with_html(fields: Json) -> Json:
    lines = html.escape(fields.get("body", "")).replace("\n", "<br>")
    return {"htmlBody": lines and f"<div>{lines}</div>"} | filled(fields)


def update_message_labels(account: HostedAccount, arguments: Json) -> Json:
    add, remove = arguments.get("addLabelIds", ()), arguments.get("removeLabelIds", ())
    if {"TRASH", "SPAM"} & {*add, *remove}:
        raise Refusal(400, "Invalid label: TRASH and SPAM have tools of their own.")
    message = _relabel(account, arguments, add, remove)
    return filled({"messageId": message.id, "labelIds": sorted(message.labels)})


def unlabel_message(account: HostedAccount, arguments: Json) -> Json:
    if "SPAM" in arguments["labelIds"]:
        raise Refusal(400, "Invalid label: SPAM")
    _relabel(account, arguments, [], arguments["labelIds"])
    return {}


def trash_message(account: HostedAccount, arguments: Json) -> Json:
    _relabel(account, arguments, ["TRASH"], [])
    return {}


def mark_message_spam(account: HostedAccount, arguments: Json) -> Json:
    _relabel(account, arguments, ["SPAM"], [])
    return {}


def unmark_message_spam(account: HostedAccount, arguments: Json) -> Json:
    account.box.relabel(arguments["messageId"], remove=["SPAM"])
    return {}


def _relabel(account: HostedAccount, arguments: Json, add: list[str], remove: list[str]) -> Message:
    message = account.message(arguments["messageId"])
    for label in (*add, *remove):
        if label in SET_BY_GMAIL or label not in account.box.labels:
            raise Refusal(400, f"Invalid label: {label}")
    account.box.relabel(message.id, add, remove)
    return message


def create_label(account: HostedAccount, arguments: Json) -> Json:
    label = account.box.save_label(_changed(Label("", ""), arguments))
    if arguments.get("autoCreateParentLabels", True):
        steps = label.name.split("/")
        for depth in range(1, len(steps)):
            account.box.label("/".join(steps[:depth]))
    return label_view(label)


def update_label(account: HostedAccount, arguments: Json) -> Json:
    if arguments["labelId"] not in account.box.labels:
        raise Refusal(404)
    label = account.box.labels[arguments["labelId"]]
    return label_view(account.box.save_label(_changed(label, arguments)))


def _changed(label: Label, arguments: Json) -> Label:
    in_label_list = {theirs: ours for ours, theirs in IN_LABEL_LIST.items()}
    changes = {
        "name": arguments.get("displayName"),
        "color": arguments.get("color"),
        "in_label_list": in_label_list.get(arguments.get("labelListVisibility", "")),
        "in_message_list": arguments.get("messageListVisibility", "").lower(),
    }
    return replace(label, **filled(changes))


def create_filter(account: HostedAccount, arguments: Json) -> Json:
    criteria, action = dict(arguments["criteria"]), arguments["action"]
    words = [criteria.get("query", ""), *criteria.pop("containWords", ())]
    criteria |= {
        "query": " ".join(words).strip(),
        "negatedQuery": " OR ".join(criteria.pop("doesNotContainWords", ())),
        "sizeComparison": criteria.get("sizeComparison", "").lower(),
    }
    for label in (label for labels in action.values() for label in labels):
        if label not in account.box.labels:
            raise Refusal(400, f"Invalid label: {label}")
    return filter_view(account.box.filters[account.box.add_filter(filled(criteria), action)])
