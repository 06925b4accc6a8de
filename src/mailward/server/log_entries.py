"""What a tool call leaves in the log: what it asked for, and which mail its result showed."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from mcp.types import CallToolResult, TextContent

from mailward.errors import Invalid, MailwardError
from mailward.mail.addresses import parse_address
from mailward.policy.recipients import MAX_RECIPIENTS, RecipientsRefused
from mailward.server.call import Call
from mailward.services.call_log import Details
from mailward.services.read.attachments import message_of

_LONGEST = 1000
_QUERY_KEYS = ("query", "q")
_ID_KEYS = ("message_id", "message_ids", "thread_id", "thread_ids", "attachment_id", "messageId")


def client_of(call: Call) -> str:
    params = call.context.session.client_params
    return _clipped(params.client_info.name, 60) if params else ""


def record_call(
    call: Call,
    name: str,
    outcome: str,
    ending: CallToolResult | MailwardError | None,
    fetched: Mapping[str, str],
) -> None:
    """Log a call once for each account that it touched. `fetched`: what passed the gate."""
    arguments, job = call.params.arguments or {}, call.job
    details = Details(query="; ".join(_texts(arguments, *_QUERY_KEYS, "view"))[:_LONGEST])
    shown: dict[str, list[str]] = {}
    recipients: list[str] = []
    subject = ""
    if isinstance(ending, MailwardError):
        details = replace(details, reason=ending.message[:_LONGEST])
        refused = ending.recipients if isinstance(ending, RecipientsRefused) else ()
        recipients = list(dict.fromkeys([*refused, *_recipients(arguments)]))[:MAX_RECIPIENTS]
        subject = _clipped(next(_texts(arguments, "subject"), ""), 200) if recipients else ""
    elif ending:
        text = "\n".join(each.text for each in ending.content if isinstance(each, TextContent))
        result = _parsed(text)
        by_header = {header: one for one, header in fetched.items()}
        ids = [by_header.get(one, one) for one in _shown_in(result)]
        if not (ids or job):  # a drop-in tool's result, which may be prose
            ids = [one for one in fetched if one in text]
        if "attachment" in name or "download" in name:
            ids = call.saved_from or ids + _named_in(arguments)
            paths = (PurePath(each).name for each in _texts(result, "paths"))
            details = replace(details, files=[*_texts(result, "name", "filename"), *paths])
        shown = _by_account(call, ids)
    for account in [job.account] if job else _accounts(call, shown):
        details = replace(details, message_ids=shown.get(account, ()))
        call.router.log.record(account, name, outcome, job, recipients, subject, details)


def _accounts(call: Call, shown: Collection[str]) -> list[str]:
    """Return the accounts whose mail was named; for a search, all that it covered."""
    arguments, router = call.params.arguments or {}, call.router
    named = call.saved_from or _named_in(arguments)
    if named and (accounts := shown or _by_account(call, named)):
        return list(accounts)
    with suppress(MailwardError):
        return [each.address for each in router.chosen(str(arguments.get("account") or ""))]
    return [each.address for each in router.served] or [""]


def _by_account(call: Call, ids: list[str]) -> dict[str, list[str]]:
    groups: dict[str, dict[str, None]] = {}
    account = str((call.params.arguments or {}).get("account") or "")
    for public_id in ids:
        with suppress(MailwardError):
            services, own_id = call.router.stated(public_id, account)
            if services:
                groups.setdefault(services.address, {})[own_id] = None
    return {address: list(own_ids) for address, own_ids in groups.items()}


def _shown_in(result: Any) -> list[str]:
    """Return the ids of the messages of which a JSON result gives more than the id."""
    return [
        each["message_id"]
        for each in _tables(result)
        if isinstance(each.get("message_id"), str)
        and each.keys() & {"from", "subject", "body", "sender", "name"}
    ]


def _named_in(arguments: Any) -> list[str]:
    return [message_of(each) or each for each in _texts(arguments, *_ID_KEYS)]


def _recipients(arguments: Any) -> Iterator[str]:
    for text in _texts(arguments, "to", "cc", "bcc"):
        with suppress(Invalid):
            yield parse_address(text).email


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return None


def _tables(value: Any) -> Iterator[dict[str, Any]]:
    """Yield every JSON object in a value, outermost first."""
    waiting = [value]
    for each in waiting:
        if isinstance(each, dict):
            yield each
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each


def _texts(value: Any, *keys: str) -> Iterator[str]:
    """Yield the strings under these keys, at any depth."""
    for table in _tables(value):
        for found in map(table.get, keys):
            listed = found if isinstance(found, list) else [found]
            yield from (each for each in listed if isinstance(each, str) and each)


def _clipped(text: str, most: int) -> str:
    return text[:most].encode(errors="replace").decode()
