"""The tools of Google's server that Mailward calls: what each costs, and who may reach it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from mailward.config import Capability, Settings
from mailward.providers.google.errors import Effect

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    effect: Effect
    kind: str  # what "not found" refers to
    units: int  # of the minute's allowance
    requests: int = 1  # of the day's


SEARCH_THREADS = Tool("search_threads", Effect.READ, "page of results", 700, 10)
GET_THREAD = Tool("get_thread", Effect.READ, "thread", 110)
GET_MESSAGE = Tool("get_message", Effect.READ, "message", 60)
LIST_DRAFTS = Tool("list_drafts", Effect.READ, "page of results", 600, 10)
GET_DRAFT = Tool("get_draft", Effect.READ, "draft", 45)
LIST_LABELS = Tool("list_labels", Effect.READ, "label", 1)
LIST_FILTERS = Tool("list_filters", Effect.READ, "filter", 1)
CREATE_DRAFT = Tool("create_draft", Effect.ONCE, "message", 10)
UPDATE_DRAFT = Tool("update_draft", Effect.ONCE, "draft", 15)
CREATE_LABEL = Tool("create_label", Effect.ONCE, "label", 5)
UPDATE_LABEL = Tool("update_label", Effect.REPEATABLE, "label", 5)
CREATE_FILTER = Tool("create_filter", Effect.ONCE, "label", 5)
UPDATE_MESSAGE_LABELS = Tool("update_message_labels", Effect.REPEATABLE, "message", 5)
UNLABEL_MESSAGE = Tool("unlabel_message", Effect.REPEATABLE, "message", 5)
TRASH_MESSAGE = Tool("trash_message", Effect.REPEATABLE, "message", 20)
MARK_SPAM = Tool("mark_message_spam", Effect.REPEATABLE, "message", 5)
UNMARK_SPAM = Tool("unmark_message_spam", Effect.REPEATABLE, "message", 5)
SEND_MESSAGE = Tool("send_message", Effect.SEND, "thread", 100)

# Every capability reads: a reply needs its original, and a change the labels it started from.
_READING = {SEARCH_THREADS, GET_THREAD, GET_MESSAGE, LIST_DRAFTS, GET_DRAFT, LIST_LABELS}
_LABELLING = {UPDATE_MESSAGE_LABELS, CREATE_LABEL}
_MOVING = {UNLABEL_MESSAGE, TRASH_MESSAGE, MARK_SPAM, UNMARK_SPAM}
_OPENED_BY = {
    Capability.DRAFT: {CREATE_DRAFT, UPDATE_DRAFT},
    Capability.ORGANIZE: {*_LABELLING, *_MOVING, UPDATE_LABEL},
    Capability.FILTERS: {LIST_FILTERS, CREATE_FILTER, CREATE_LABEL},
}


def mailbox_tools(capabilities: Collection[Capability], settings: Settings) -> frozenset[Tool]:
    """Return the tools that the mailbox may call. No capability puts `send_message` here."""
    opened = (_OPENED_BY.get(capability, ()) for capability in capabilities)
    return frozenset(_READING.union(*opened, _LABELLING if settings.processed_label else ()))
