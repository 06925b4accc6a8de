"""The REST methods on messages, threads, drafts and history."""

from collections.abc import Iterable

from mailward.practice.errors import Refusal
from mailward.practice.labels import SET_BY_GMAIL
from mailward.practice.message import Message
from mailward.practice.rest import views
from mailward.practice.rest.context import Context, Json, strings_of, value_of
from mailward.practice.store import Change

MAX_BATCH_IDS = 1000
MAX_LABEL_CHANGES = 100
_FORMATS = ("minimal", "metadata", "full")
_HISTORY_KEYS = {
    "messageAdded": "messagesAdded",
    "messageDeleted": "messagesDeleted",
    "labelAdded": "labelsAdded",
    "labelRemoved": "labelsRemoved",
}


def get_profile(context: Context) -> Json:
    box = context.box
    return {
        "emailAddress": box.address,
        "messagesTotal": len(box.messages),
        "threadsTotal": len(box.threads),
        "historyId": str(box.history_id),
    }


def list_messages(context: Context) -> Json:
    return context.listing("messages", context.box.newest_first, views.ids)


def get_message(context: Context) -> Json:
    format = context.format(*_FORMATS, "raw")
    return views.message_in_format(context, context.box.message(context.id), format)


def get_attachment(context: Context) -> Json:
    return views.attachment(context.box.message(context.ids["messageId"]), context.id)


def send_message(context: Context) -> Json:
    return views.brief(context.box.submit(*_outgoing(context, context.body)))


def modify_message(context: Context) -> Json:
    return _relabel_message(context, *_label_changes(context))


def trash_message(context: Context) -> Json:
    return _relabel_message(context, ["TRASH"], [])


def untrash_message(context: Context) -> Json:
    return _relabel_message(context, [], ["TRASH"])


def delete_message(context: Context) -> None:
    context.box.delete(context.id)


def batch_modify(context: Context) -> None:
    _relabel(context, _batch_messages(context), *_label_changes(context))


def batch_delete(context: Context) -> None:
    for message in _batch_messages(context):
        context.box.delete(message.id)


def list_threads(context: Context) -> Json:
    box = context.box

    def describe(message: Message) -> Json:
        return {
            "id": message.thread_id,
            "snippet": box.threads[message.thread_id][-1].snippet,
            "historyId": str(box.thread_history_ids[message.thread_id]),
        }

    return context.listing("threads", box.newest_per_thread, describe)


def get_thread(context: Context) -> Json:
    format = context.format(*_FORMATS)
    messages = context.box.thread(context.id)
    return {
        "id": context.id,
        "historyId": str(context.box.thread_history_ids[context.id]),
        "messages": [views.message_in_format(context, message, format) for message in messages],
    }


def modify_thread(context: Context) -> Json:
    return _relabel_thread(context, *_label_changes(context))


def trash_thread(context: Context) -> Json:
    return _relabel_thread(context, ["TRASH"], [])


def untrash_thread(context: Context) -> Json:
    return _relabel_thread(context, [], ["TRASH"])


def delete_thread(context: Context) -> None:
    for message in context.box.thread(context.id):
        context.box.delete(message.id)


def list_drafts(context: Context) -> Json:
    draft_ids = {message.id: draft_id for draft_id, message in context.box.drafts.items()}

    def describe(message: Message) -> Json:
        return {"id": draft_ids[message.id], "message": views.ids(message)}

    return context.listing("drafts", context.box.newest_first, describe, "DRAFT")


def get_draft(context: Context) -> Json:
    format = context.format(*_FORMATS, "raw")
    message = context.box.sent_drafts.get(context.id) or context.box.draft(context.id)
    return {"id": context.id, "message": views.message_in_format(context, message, format)}


def create_draft(context: Context) -> Json:
    draft_id = context.box.add_draft(*_outgoing(context, _draft_message(context)))
    return {"id": draft_id, "message": views.brief(context.box.drafts[draft_id])}


def update_draft(context: Context) -> Json:
    message = context.box.replace_draft(context.id, *_outgoing(context, _draft_message(context)))
    return {"id": context.id, "message": views.brief(message)}


def send_draft(context: Context) -> Json:
    draft_id = value_of(context.body, "id", str)
    if not draft_id:
        raise Refusal(400, "Invalid draft")
    resource = _draft_message(context)
    if raw := context.raw_message(resource):
        context.box.replace_draft(draft_id, raw, value_of(resource, "threadId", str))
    return views.brief(context.box.send_draft(draft_id, lingers=False))


def delete_draft(context: Context) -> None:
    context.box.delete_draft(context.id)


def list_history(context: Context) -> Json:
    request = context.request
    if not request.param("startHistoryId"):
        raise Refusal(400, "Missing required parameter: startHistoryId")
    kinds = set(request.query.get("historyTypes", _HISTORY_KEYS))
    if unknown := kinds - _HISTORY_KEYS.keys():
        raise Refusal(400, f"Invalid value at 'history_types': {min(unknown)}")
    label = request.param("labelId")
    start = context.number("pageToken", context.number("startHistoryId", 0))
    page, more = context.take_page(
        change
        for change in context.box.changes_since(start)
        if change.kind in kinds and (not label or label in change.labels + change.changed)
    )
    return {
        "history": [_history_record(change) for change in page],
        "nextPageToken": str(page[-1].id) if more else None,
        "historyId": str(context.box.shown_history_id),
    }


def _history_record(change: Change) -> Json:
    ids = {"id": change.message_id, "threadId": change.thread_id}
    entry = {"message": {**ids, "labelIds": list(change.labels)}, "labelIds": list(change.changed)}
    return {"id": str(change.id), "messages": [ids], _HISTORY_KEYS[change.kind]: [entry]}


def _draft_message(context: Context) -> Json:
    return value_of(context.body, "message", dict)


def _outgoing(context: Context, resource: Json) -> tuple[bytes, str]:
    if not (raw := context.raw_message(resource)):
        text = "'raw' RFC822 payload message string or uploading message via /upload/* URL required"
        raise Refusal(400, text)
    return raw, value_of(resource, "threadId", str)


def _label_changes(context: Context) -> tuple[list[str], list[str]]:
    add = context.label_ids(context.body, "addLabelIds")
    remove = context.label_ids(context.body, "removeLabelIds")
    if not add and not remove:
        raise Refusal(400, "No label to add or remove specified")
    if max(len(add), len(remove)) > MAX_LABEL_CHANGES:
        raise Refusal(400, "Too many labels to add or remove")
    if fixed := SET_BY_GMAIL.intersection(add + remove):
        raise Refusal(400, f"Invalid label: {min(fixed)}")
    if set(add) & set(remove):
        raise Refusal(400, "Cannot both add and remove the same label")
    return add, remove


def _batch_messages(context: Context) -> list[Message]:
    """The messages named in a batch. Unknown ids are passed over; malformed ones are refused."""
    ids = strings_of(context.body, "ids")
    if not 0 < len(ids) <= MAX_BATCH_IDS:
        raise Refusal(400, f"The number of ids must be between 1 and {MAX_BATCH_IDS}")
    messages = []
    for message_id in dict.fromkeys(ids):
        try:
            messages.append(context.box.message(message_id))
        except Refusal as refusal:
            if refusal.status != 404:
                raise
    return messages


def _relabel(
    context: Context, messages: Iterable[Message], add: list[str], remove: list[str]
) -> None:
    for message in messages:
        is_draft = "DRAFT" in message.labels
        allowed = [label for label in add if not is_draft or label == "TRASH"]
        context.box.relabel(message.id, allowed, remove)


def _relabel_message(context: Context, add: list[str], remove: list[str]) -> Json:
    message = context.box.message(context.id)
    _relabel(context, [message], add, remove)
    return views.brief(message)


def _relabel_thread(context: Context, add: list[str], remove: list[str]) -> Json:
    messages = context.box.thread(context.id)
    _relabel(context, messages, add, remove)
    return {"id": context.id, "messages": [views.brief(message) for message in messages]}
