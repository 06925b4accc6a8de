"""The hosted server's reading tools, with the gaps and limits of Google's."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import TypeVar

from mailward.practice.errors import Refusal
from mailward.practice.hosted.account import HostedAccount
from mailward.practice.hosted.schema import LARGEST_PAGE, Json
from mailward.practice.hosted.views import draft_view, filled, label_view, message_view
from mailward.practice.message import Message
from mailward.practice.store import Position

T = TypeVar("T")

MESSAGES_IN_A_ROW = 5
_COUNTED_OMISSIONS = {"PROMPT_INJECTION_SUSPECTED", "DATA_PROTECTION_POLICY"}


def search_threads(account: HostedAccount, arguments: Json) -> Json:
    box, with_trash = account.box, arguments.get("includeTrash", False)
    query = box.selection(arguments.get("query", ""), spam_and_trash=True)
    omitted: dict[str, str] = {}

    def matches(message: Message) -> bool:
        if ("TRASH" in message.labels and not with_trash) or not query(message):
            return False
        if (reason := account.withheld.get(message.id, "")) in _COUNTED_OMISSIONS:
            omitted[message.id] = reason
        return account.shows(message)

    token = arguments.get("pageToken", "")
    if empty := _empty_page(account, token):
        return empty
    hits, more = _first(box.newest_per_thread(matches, _position_in(token)), arguments)
    view = arguments.get("view", "THREAD_VIEW_MINIMAL").removeprefix("THREAD_VIEW_")
    counts = [{"reason": k, "omittedCount": n} for k, n in Counter(omitted.values()).items()]
    return filled(
        {
            "threads": [_row(account, hit.thread_id, view) for hit in hits],
            "nextPageToken": more and _token_after(hits[-1]),
            "resultCountEstimate": hits and str(len(hits)),
            "omittedContent": counts and {"omittedReasonCounts": counts},
        }
    )


def _row(account: HostedAccount, thread_id: str, view: str) -> Json:
    if view == "IDS_ONLY":
        return {"id": thread_id}
    messages = account.thread(thread_id)
    shown = messages[-1:] if view == "SUMMARY" else messages[:MESSAGES_IN_A_ROW]
    form = "METADATA_ONLY" if view == "METADATA_ONLY" else "MINIMAL"
    views = [message_view(message, form) for message in shown]
    return {"id": thread_id, "messageCount": len(messages), "messages": views}


def get_thread(account: HostedAccount, arguments: Json) -> Json:
    messages = account.thread(arguments["threadId"])
    views = [message_view(it, arguments.get("messageFormat", "PLAIN_TEXT")) for it in messages]
    return {"id": arguments["threadId"], "messageCount": len(messages), "messages": views}


def get_message(account: HostedAccount, arguments: Json) -> Json:
    message = account.message(arguments["messageId"])
    return message_view(message, arguments.get("messageFormat", "PLAIN_TEXT"))


def list_drafts(account: HostedAccount, arguments: Json) -> Json:
    box, token = account.box, arguments.get("pageToken", "")
    if empty := _empty_page(account, token):
        return empty
    test = box.selection(arguments.get("query", ""), ["DRAFT"])
    messages, more = _first(box.newest_first(test, _position_in(token)), arguments)
    ids = {message.id: draft_id for draft_id, message in box.drafts.items()}
    form = "PLAIN_TEXT" if arguments.get("view") == "DRAFT_VIEW_FULL" else "METADATA_ONLY"
    drafts = [draft_view(ids[message.id], message, form) for message in messages]
    return filled({"drafts": drafts, "nextPageToken": more and _token_after(messages[-1])})


def get_draft(account: HostedAccount, arguments: Json) -> Json:
    draft_id = arguments["draftId"]
    message = account.box.sent_drafts.get(draft_id) or account.box.draft(draft_id)
    return draft_view(draft_id, message, arguments.get("messageFormat", "PLAIN_TEXT"))


def list_labels(account: HostedAccount, arguments: Json) -> Json:
    return {"labels": [label_view(label) for label in account.box.labels.values()]}


def list_filters(account: HostedAccount, arguments: Json) -> Json:
    token = arguments.get("pageToken", "0")
    if not token.isdecimal():
        raise Refusal(400, "Invalid pageToken")
    rules, more = _first(
        itertools.islice(account.box.filters.values(), int(token), None), arguments
    )
    next_token = more and str(int(token) + len(rules))
    return filled({"filters": [filter_view(rule) for rule in rules], "nextPageToken": next_token})


def filter_view(rule: Json) -> Json:
    """Forwarding, and leaving out chats, have no field here and are not shown."""
    criteria, action = rule["criteria"], rule["action"]
    same = ("from", "to", "subject", "query", "hasAttachment", "size")
    shown = {name: criteria.get(name) for name in same} | {
        "doesNotContainWords": criteria.get("negatedQuery") and [criteria["negatedQuery"]],
        "sizeComparison": criteria.get("sizeComparison", "").upper(),
    }
    changes = {name: action.get(name) for name in ("addLabelIds", "removeLabelIds")}
    return filled({"id": rule["id"], "criteria": filled(shown), "action": filled(changes)})


def _first(items: Iterator[T], arguments: Json) -> tuple[list[T], bool]:
    """A page, and whether there is more."""
    size = arguments.get("pageSize") or 20
    if not 0 < size <= LARGEST_PAGE:
        raise Refusal(400, f"Invalid pageSize: it must be at most {LARGEST_PAGE}.")
    found = list(itertools.islice(items, size + 1))
    return found[:size], len(found) > size


def _empty_page(account: HostedAccount, token: str) -> Json | None:
    if not account.empty_pages:
        return None
    account.empty_pages -= 1
    return {"nextPageToken": token or "start"}


def _token_after(message: Message) -> str:
    return f"{message.internal_date}.{message.id}"


def _position_in(token: str) -> Position | None:
    if token in ("", "start"):
        return None
    moment, _, message_id = token.partition(".")
    if not (moment.removeprefix("-").isdecimal() and message_id):
        raise Refusal(400, "Invalid pageToken")
    return int(moment), message_id
