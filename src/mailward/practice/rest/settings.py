"""The REST methods on labels, filters and sending addresses."""

from dataclasses import replace

from mailward.practice.errors import Refusal
from mailward.practice.labels import Label
from mailward.practice.rest.context import Context, Json, value_of
from mailward.practice.settings import Alias


def list_labels(context: Context) -> Json:
    return {"labels": [_label_json(label) for label in context.box.labels.values()]}


def get_label(context: Context) -> Json:
    label = _label(context)
    messages = [message for message in context.box.messages.values() if label.id in message.labels]
    unread = [message for message in messages if "UNREAD" in message.labels]
    return {
        **_label_json(label),
        "messagesTotal": len(messages),
        "messagesUnread": len(unread),
        "threadsTotal": len({message.thread_id for message in messages}),
        "threadsUnread": len({message.thread_id for message in unread}),
    }


def create_label(context: Context) -> Json:
    return _save_label(context, Label("", ""))


def update_label(context: Context) -> Json:
    return _save_label(context, Label(_label(context).id, ""))


def patch_label(context: Context) -> Json:
    return _save_label(context, _label(context))


def delete_label(context: Context) -> None:
    context.box.delete_label(context.id)


def list_filters(context: Context) -> Json | None:
    return {"filter": list(context.box.filters.values())} if context.box.filters else None


def get_filter(context: Context) -> Json:
    if context.id not in context.box.filters:
        raise Refusal(404)
    return context.box.filters[context.id]


def create_filter(context: Context) -> Json:
    action: Json = value_of(context.body, "action", dict)
    if action.get("forward"):  # No practice account has a verified forwarding address.
        raise Refusal(400, "Unrecognized forwarding address", "failedPrecondition")
    labels = {key: context.label_ids(action, key) for key in ("addLabelIds", "removeLabelIds")}
    filter_id = context.box.add_filter(value_of(context.body, "criteria", dict), labels)
    return context.box.filters[filter_id]


def delete_filter(context: Context) -> None:
    del context.box.filters[get_filter(context)["id"]]


def list_aliases(context: Context) -> Json:
    return {"sendAs": [_alias_json(context, alias) for alias in context.box.aliases.values()]}


def get_alias(context: Context) -> Json:
    if context.id not in context.box.aliases:
        raise Refusal(404)
    return _alias_json(context, context.box.aliases[context.id])


def _label(context: Context) -> Label:
    if context.id not in context.box.labels:
        raise Refusal(404)
    return context.box.labels[context.id]


def _save_label(context: Context, base: Label) -> Json:
    """Store `base` with the fields that the request gives."""
    body = context.body
    color: Json = value_of(body, "color", dict)
    label = replace(
        base,
        name=value_of(body, "name", str) or base.name,
        color={key: value_of(color, key, str) for key in color} or base.color,
        in_label_list=value_of(body, "labelListVisibility", str) or base.in_label_list,
        in_message_list=value_of(body, "messageListVisibility", str) or base.in_message_list,
    )
    return _label_json(context.box.save_label(label))


def _label_json(label: Label) -> Json:
    if label.is_system:
        return {"id": label.id, "name": label.name, "type": "system"}
    return {
        "id": label.id,
        "name": label.name,
        "type": "user",
        "labelListVisibility": label.in_label_list,
        "messageListVisibility": label.in_message_list,
        "color": label.color,
    }


def _alias_json(context: Context, alias: Alias) -> Json:
    view: Json = {
        "sendAsEmail": alias.address,
        "displayName": alias.name,
        "replyToAddress": alias.reply_to,
        "signature": alias.signature,
        "isDefault": alias is context.box.default_alias or None,
    }
    if alias.address == context.box.address:
        return {**view, "isPrimary": True}
    status = "accepted" if alias.verified else "pending"
    return {**view, "treatAsAlias": True, "verificationStatus": status}
