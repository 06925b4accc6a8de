"""The table of REST methods: address, quota cost and scopes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import unquote

from mailward.practice import scopes as may
from mailward.practice.rest import mail, settings
from mailward.practice.rest.context import Context, Json
from mailward.practice.wire import Request

CONTENT_SURCHARGE = 3
"""A get in the full or raw format costs this many times as much."""

_ROOT = re.compile(r"(?:/upload)?/gmail/v1/users/(?P<user>[^/]+)/")


@dataclass(frozen=True)
class Method:
    name: str
    route: str
    units: int
    scopes: frozenset[str]
    answer: Callable[[Context], Json | None]

    def cost(self, request: Request) -> int:
        has_formats = self.name in ("messages.get", "threads.get", "drafts.get")
        if has_formats and request.param("format", "full").lower() in ("full", "raw"):
            return self.units * CONTENT_SURCHARGE
        return self.units


# fmt: off
METHODS = [Method(*row) for row in (
    ("getProfile", "GET profile", 1, may.PROFILE, mail.get_profile),
    ("messages.list", "GET messages", 5, may.READ, mail.list_messages),
    ("messages.get", "GET messages/{id}", 20, may.READ, mail.get_message),
    ("messages.send", "POST messages/send", 100, may.SEND, mail.send_message),
    ("messages.modify", "POST messages/{id}/modify", 5, may.MODIFY, mail.modify_message),
    ("messages.batchModify", "POST messages/batchModify", 50, may.MODIFY, mail.batch_modify),
    ("messages.trash", "POST messages/{id}/trash", 20, may.TRASH, mail.trash_message),
    ("messages.untrash", "POST messages/{id}/untrash", 5, may.TRASH, mail.untrash_message),
    ("messages.delete", "DELETE messages/{id}", 10, may.DELETE, mail.delete_message),
    ("messages.batchDelete", "POST messages/batchDelete", 50, may.DELETE, mail.batch_delete),
    ("attachments.get", "GET messages/{messageId}/attachments/{id}", 20, may.READ_CONTENT,
        mail.get_attachment),
    ("threads.list", "GET threads", 10, may.READ, mail.list_threads),
    ("threads.get", "GET threads/{id}", 40, may.READ, mail.get_thread),
    ("threads.modify", "POST threads/{id}/modify", 10, may.MODIFY, mail.modify_thread),
    ("threads.trash", "POST threads/{id}/trash", 20, may.TRASH, mail.trash_thread),
    ("threads.untrash", "POST threads/{id}/untrash", 10, may.TRASH, mail.untrash_thread),
    ("threads.delete", "DELETE threads/{id}", 20, may.DELETE, mail.delete_thread),
    ("drafts.list", "GET drafts", 5, may.READ_DRAFTS, mail.list_drafts),
    ("drafts.get", "GET drafts/{id}", 20, may.READ_DRAFTS, mail.get_draft),
    ("drafts.create", "POST drafts", 10, may.CREATE_DRAFTS, mail.create_draft),
    ("drafts.update", "PUT drafts/{id}", 15, may.EDIT_DRAFTS, mail.update_draft),
    ("drafts.delete", "DELETE drafts/{id}", 10, may.EDIT_DRAFTS, mail.delete_draft),
    ("drafts.send", "POST drafts/send", 100, may.SEND_DRAFT, mail.send_draft),
    ("history.list", "GET history", 2, may.READ, mail.list_history),
    ("labels.list", "GET labels", 1, may.READ_LABELS, settings.list_labels),
    ("labels.get", "GET labels/{id}", 1, may.READ_LABELS, settings.get_label),
    ("labels.create", "POST labels", 5, may.CREATE_LABELS, settings.create_label),
    ("labels.update", "PUT labels/{id}", 5, may.EDIT_LABELS, settings.update_label),
    ("labels.patch", "PATCH labels/{id}", 5, may.EDIT_LABELS, settings.patch_label),
    ("labels.delete", "DELETE labels/{id}", 5, may.EDIT_LABELS, settings.delete_label),
    ("filters.list", "GET settings/filters", 1, may.READ_FILTERS, settings.list_filters),
    ("filters.get", "GET settings/filters/{id}", 1, may.READ_FILTERS, settings.get_filter),
    ("filters.create", "POST settings/filters", 5, may.EDIT_FILTERS, settings.create_filter),
    ("filters.delete", "DELETE settings/filters/{id}", 5, may.EDIT_FILTERS, settings.delete_filter),
    ("sendAs.list", "GET settings/sendAs", 1, may.READ_SETTINGS, settings.list_aliases),
    ("sendAs.get", "GET settings/sendAs/{id}", 1, may.READ_SETTINGS, settings.get_alias),
)]
# fmt: on

_ROUTES = [(re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", it.route)), it) for it in METHODS]


def find(request: Request) -> tuple[Method, str, dict[str, str]] | None:
    """The method at this address, the user named in it, and its ids."""
    if root := _ROOT.match(request.path):
        route = f"{request.verb} {request.path[root.end() :]}"
        for pattern, method in _ROUTES:
            if found := pattern.fullmatch(route):
                ids = {name: unquote(value) for name, value in found.groupdict().items()}
                return method, unquote(root["user"]), ids
    return None
