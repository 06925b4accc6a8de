"""Labels and filters, to and from Google's fields."""

from mailward.errors import NotAllowed
from mailward.mail.types import Criteria, Filter, Label
from mailward.providers.hosted.calls import Caller
from mailward.providers.hosted.tools import (
    CREATE_FILTER,
    CREATE_LABEL,
    LIST_FILTERS,
    LIST_LABELS,
    UPDATE_LABEL,
    Json,
)

_IN_LABEL_LIST = {
    "LABEL_SHOW": "labelShow",
    "LABEL_SHOW_IF_UNREAD": "labelShowIfUnread",
    "LABEL_HIDE": "labelHide",
}
_IN_MESSAGE_LIST = {"SHOW": "show", "HIDE": "hide"}


def is_system(label_id: str) -> bool:
    """Tell Gmail's own label ids, such as INBOX, from the owner's, such as Label_53."""
    return label_id.isupper()


async def list_labels(caller: Caller) -> list[Label]:
    return [_label_from(data) for data in (await caller.call(LIST_LABELS, {})).get("labels", ())]


async def save_label(caller: Caller, label: Label) -> Label:
    in_label_list = {ours: theirs for theirs, ours in _IN_LABEL_LIST.items()}
    arguments: Json = {
        "displayName": label.name,
        "labelListVisibility": in_label_list.get(label.in_label_list, label.in_label_list),
        "messageListVisibility": label.in_message_list.upper(),
    }
    if label.color:
        # Deprecated for 21 presets, but those cannot give back a colour that undo restores.
        arguments["color"] = {"backgroundColor": label.color[0], "textColor": label.color[1]}
    if label.id:
        return _label_from(await caller.call(UPDATE_LABEL, arguments | {"labelId": label.id}))
    arguments["autoCreateParentLabels"] = False
    return _label_from(await caller.call(CREATE_LABEL, arguments))


def _label_from(data: Json) -> Label:
    color = data.get("color") or {}
    background, text = color.get("backgroundColor"), color.get("textColor")
    return Label(
        id=data.get("labelId", ""),
        name=data.get("name", ""),
        system=data.get("labelType") == "SYSTEM" or is_system(data.get("labelId", "")),
        color=(background, text) if background and text else None,
        in_label_list=_IN_LABEL_LIST.get(data.get("labelListVisibility", ""), "labelShow"),
        in_message_list=_IN_MESSAGE_LIST.get(data.get("messageListVisibility", ""), "show"),
    )


async def list_filters(caller: Caller) -> list[Filter]:
    filters: list[Filter] = []
    arguments: Json = {"pageSize": 50}
    while True:
        page = await caller.call(LIST_FILTERS, arguments)
        filters += map(_filter_from, page.get("filters", ()))
        if not page.get("nextPageToken"):
            return filters
        arguments = arguments | {"pageToken": page["nextPageToken"]}


async def create_filter(caller: Caller, rule: Filter) -> Filter:
    criteria = rule.criteria
    if rule.forward:
        raise NotAllowed("Mailward never makes a filter that forwards.", "Nothing was changed.")
    if criteria.exclude_chats:
        raise NotAllowed(
            "Google's hosted server has no filters that exclude chats.", "Leave that out."
        )
    fields = {
        "from": criteria.sender,
        "to": criteria.to,
        "subject": criteria.subject,
        "query": criteria.query,
        "doesNotContainWords": [criteria.negated_query] if criteria.negated_query else [],
        "hasAttachment": criteria.has_attachment,
        "size": criteria.size,
        "sizeComparison": criteria.size_comparison.upper(),
    }
    action = {"addLabelIds": list(rule.add), "removeLabelIds": list(rule.remove)}
    arguments = {
        "criteria": {name: value for name, value in fields.items() if value},
        "action": {name: value for name, value in action.items() if value},
    }
    return _filter_from(arguments | await caller.call(CREATE_FILTER, arguments))


def _filter_from(data: Json) -> Filter:
    fields, action = data.get("criteria", {}), data.get("action", {})
    comparison = fields.get("sizeComparison", "")
    criteria = Criteria(
        sender=fields.get("from", ""),
        to=fields.get("to", ""),
        subject=fields.get("subject", ""),
        query=" ".join([fields.get("query", ""), *fields.get("containWords", ())]).strip(),
        negated_query=" OR ".join(fields.get("doesNotContainWords", ())),
        has_attachment=bool(fields.get("hasAttachment")),
        size=int(fields.get("size", 0)),
        size_comparison=comparison.lower() if comparison in ("LARGER", "SMALLER") else "",
    )
    add, remove = action.get("addLabelIds", ()), action.get("removeLabelIds", ())
    return Filter(criteria, tuple(add), tuple(remove), id=data.get("id", ""))
