"""The tools that the hosted server serves: their arguments, costs and scopes, strictly checked."""

from dataclasses import dataclass
from typing import Any

from mailward.practice.errors import Refusal

Json = dict[str, Any]
Shape = type | tuple[str, ...] | list["Shape"] | dict[str, "Shape"]
"""A plain type, the values of an enum, a list of one shape, or an object's fields."""

LARGEST_PAGE = 50

_THREAD_FORMAT = ("MINIMAL", "FULL_CONTENT", "METADATA_ONLY", "PLAIN_TEXT")
_FORMAT = (*_THREAD_FORMAT, "RAW")
_VIEW = tuple(f"THREAD_VIEW_{it}" for it in ("METADATA_ONLY", "MINIMAL", "IDS_ONLY", "SUMMARY"))
_PAGE: dict[str, Shape] = {"pageSize": int, "pageToken": str}
_LETTER: dict[str, Shape] = {
    **{name: [str] for name in ("to", "cc", "bcc")},
    **dict.fromkeys(("subject", "body", "htmlBody"), str),
    "attachments": [{"content": str, "filename": str, "mimeType": str, "inline": bool}],
}
_SIGNED: dict[str, Shape] = {"includeSignature": bool}
_LABEL: dict[str, Shape] = {
    "displayName": str,
    "color": {"backgroundColor": str, "textColor": str},
    "labelListVisibility": ("LABEL_SHOW", "LABEL_SHOW_IF_UNREAD", "LABEL_HIDE"),
    "messageListVisibility": ("SHOW", "HIDE"),
}
_CRITERIA: dict[str, Shape] = {
    **dict.fromkeys(("from", "to", "subject", "query"), str),
    "containWords": [str],
    "doesNotContainWords": [str],
    "hasAttachment": bool,
    "size": int,
    "sizeComparison": ("SMALLER", "LARGER"),
}
_CHANGE: dict[str, Shape] = {"addLabelIds": [str], "removeLabelIds": [str]}
_ID: dict[str, Shape] = {"messageId": str}

_PREFIX = "https://www.googleapis.com/auth/gmail."
_MODIFY = frozenset({"https://mail.google.com/", _PREFIX + "modify"})
_READ = _MODIFY | {_PREFIX + "readonly"}
_COMPOSE = _MODIFY | {_PREFIX + "compose"}
_SETTINGS = frozenset({_PREFIX + "settings.basic"})


@dataclass(frozen=True)
class Tool:
    arguments: dict[str, Shape]
    required: tuple[str, ...]
    scopes: frozenset[str]
    """Any one is enough."""
    units: int
    requests: int = 1

    def check(self, arguments: object) -> None:
        _check(self.arguments, arguments, "arguments")
        assert isinstance(arguments, dict)
        for name in self.required:
            if not arguments.get(name):
                raise Refusal(400, f"{name} is required.")

    @property
    def input_schema(self) -> Json:
        return _json_schema(self.arguments) | {"required": list(self.required)}


TOOLS = {
    "search_threads": Tool(
        {"query": str, **_PAGE, "view": _VIEW, "includeTrash": bool}, (), _READ, 700, 10
    ),
    "get_thread": Tool(
        {"threadId": str, "messageFormat": _THREAD_FORMAT}, ("threadId",), _READ, 110
    ),
    "get_message": Tool({**_ID, "messageFormat": _FORMAT}, ("messageId",), _READ, 60),
    "list_drafts": Tool(
        {"query": str, **_PAGE, "view": ("DRAFT_VIEW_METADATA_ONLY", "DRAFT_VIEW_FULL")},
        (),
        _READ | _COMPOSE,
        600,
        10,
    ),
    "get_draft": Tool(
        {"draftId": str, "messageFormat": _FORMAT}, ("draftId",), _READ | _COMPOSE, 45
    ),
    "create_draft": Tool({**_LETTER, **_SIGNED, "replyToMessageId": str}, (), _COMPOSE, 10),
    "update_draft": Tool({"draftId": str, **_LETTER}, ("draftId",), _COMPOSE, 15),
    "send_message": Tool(
        {**_LETTER, **_SIGNED, "replyThreadId": str}, (), _COMPOSE | {_PREFIX + "send"}, 100
    ),
    "update_message_labels": Tool({**_ID, **_CHANGE}, ("messageId",), _MODIFY, 5),
    "unlabel_message": Tool({**_ID, "labelIds": [str]}, ("messageId", "labelIds"), _MODIFY, 5),
    "trash_message": Tool(_ID, ("messageId",), _MODIFY, 20),
    "mark_message_spam": Tool(_ID, ("messageId",), _MODIFY, 5),
    "unmark_message_spam": Tool(_ID, ("messageId",), _MODIFY, 5),
    "list_labels": Tool({}, (), _READ, 1),
    "create_label": Tool({**_LABEL, "autoCreateParentLabels": bool}, ("displayName",), _MODIFY, 5),
    "update_label": Tool({"labelId": str, **_LABEL}, ("labelId",), _MODIFY, 5),
    "list_filters": Tool(_PAGE, (), _READ | _SETTINGS, 1),
    "create_filter": Tool(
        {"criteria": _CRITERIA, "action": _CHANGE}, ("criteria", "action"), _SETTINGS, 5
    ),
}


def _check(shape: Shape, value: object, name: str) -> None:
    if isinstance(shape, dict) and isinstance(value, dict):
        for key, item in value.items():
            if key not in shape:
                raise Refusal(
                    400, f'Invalid JSON payload received. Unknown name "{key}": Cannot find field.'
                )
            _check(shape[key], item, key)
    elif isinstance(shape, list) and isinstance(value, list):
        for item in value:
            _check(shape[0], item, name)
    elif not (value in shape if isinstance(shape, tuple) else type(value) is shape):
        raise Refusal(400, f"Invalid value at '{name}'.")


def _json_schema(shape: Shape) -> Json:
    if isinstance(shape, dict):
        return {"type": "object", "properties": {k: _json_schema(v) for k, v in shape.items()}}
    if isinstance(shape, list):
        return {"type": "array", "items": _json_schema(shape[0])}
    if isinstance(shape, tuple):
        return {"type": "string", "enum": list(shape)}
    return {"type": {str: "string", int: "integer", bool: "boolean"}[shape]}
