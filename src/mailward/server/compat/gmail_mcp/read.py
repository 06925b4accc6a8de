"""Searching, and reading messages and threads."""

import asyncio
from collections.abc import Mapping, Sequence

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Invalid, MailwardError, NotFound
from mailward.server.call import Call
from mailward.server.compat.gmail_mcp.arguments import choice, count, identifier, public_ids
from mailward.server.compat.gmail_mcp.results import as_json, lines, text
from mailward.server.compat.single_mail import date_of, people_of, read_body, sender_of
from mailward.server.results import Json
from mailward.server.schema import Arguments, boolean, integer, record, string
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.account import AccountServices
from mailward.services.read.attachments import attachment_id
from mailward.services.read.summaries import ThreadSummary
from mailward.view.safe import SafeFile, SafeMessage

_SUMMARY_BYTES = 500
_MAX_EXPANDED = 100
_MAX_ROUNDS = 3
_CODES = " A search for words leaves out mail with one-time codes: find that by sender or date."


def tools(offer: Offer) -> Offered:
    denial = offer.denial(Capability.READ)
    read = {
        "messageId": identifier(),
        "format": choice("full", "summary", "headers_only"),
        "maxBodyLength": integer("In bytes; 0: no cap", default=104448, minimum=0, maximum=2**20),
        "includeAttachments": boolean(default=True),
    }
    search = {"query": string("A Gmail search"), "maxResults": count(10, 500)}
    thread = {"threadId": identifier(), "format": choice("full", "metadata", "minimal")}
    threads = {"query": string("A Gmail search", default="in:inbox"), "maxResults": count(50, 500)}
    for name, description, schema, run in (
        (
            "read_email",
            "Read one message, with the ids of its attachments. It stays unread.",
            record(read, "messageId"),
            read_email,
        ),
        (
            "search_emails",
            f"Find messages, newest first.{_CODES}",
            record(search, "query"),
            search_emails,
        ),
        (
            "get_thread",
            "Read all the messages of a thread, oldest first.",
            record(thread, "threadId"),
            get_thread,
        ),
        (
            "list_inbox_threads",
            f"List threads, each with its latest message.{_CODES}",
            record(threads),
            list_inbox_threads,
        ),
        (
            "get_inbox_with_threads",
            f"List threads with all their messages; at most {_MAX_EXPANDED} when expanded.",
            record({**threads, "expandThreads": boolean(default=True)}),
            get_inbox_with_threads,
        ),
    ):
        yield Tool(name, description, schema, Effect.READS, run), denial


async def read_email(call: Call, arguments: Arguments) -> CallToolResult:
    form, message_id = arguments["format"], arguments["messageId"]
    if form == "headers_only":
        message, not_labelled = await call.services.reader.message(message_id), ""
    else:
        message, not_labelled = await read_body(call.services, message_id)
    fields = {
        "Thread ID": message.thread_id,
        "Message-ID": message.header("Message-ID"),
        "Subject": message.subject,
        "From": sender_of(message),
        "To": people_of(message, "To"),
        **{name: each for name in ("Cc", "Bcc") if (each := people_of(message, name))},
        "Date": date_of(message),
    }
    if form == "headers_only":
        return text("\n\n".join(filter(None, [lines(fields), _attachments(message, arguments)])))
    notes = [*message.notes, not_labelled]
    head = "\n".join([lines(fields), *(f"Note: {note}" for note in notes if note)])
    most = _SUMMARY_BYTES if form == "summary" else arguments["maxBodyLength"]
    parts = [head, _cut(message.full_text, most), _attachments(message, arguments)]
    return text("\n\n".join(filter(None, parts)))


def _cut(body: str, most: int) -> str:
    data = body.encode()
    if not 0 < most < len(data):
        return body
    kept = data[:most].decode(errors="ignore")
    return f"{kept}\n\n[Message clipped: {len(data) - len(kept.encode())} more bytes]"


def _attachments(message: SafeMessage, arguments: Arguments) -> str:
    files = files_with_ids(message)
    if not (files and arguments["includeAttachments"]) or arguments["format"] == "summary":
        return ""
    rows = (
        f"- {one['filename']} ({one['mimeType']}, {round(one['size'] / 1024)} KB, ID: {one['id']})"
        for one in files
    )
    return "\n".join([f"Attachments ({len(files)}):", *rows])


async def search_emails(call: Call, arguments: Arguments) -> CallToolResult:
    read, omitted = await call.services.listing.messages(
        arguments["query"], arguments["maxResults"]
    )
    failed = [error for error in read.missing.values() if not isinstance(error, NotFound)]
    if failed and not read.messages:
        raise failed[0]
    rows = [
        lines({"ID": key, "Subject": m.subject, "From": sender_of(m), "Date": date_of(m)})
        for key, m in read.messages.items()
    ]
    if failed:
        rows.append(f"[{len(failed)} more matched and could not be fetched. {failed[0].message}]")
    return text("\n\n".join([*rows, *(f"[{each}]" for each in _withheld(omitted))]))


def _withheld(omitted: Mapping[str, int]) -> list[str]:
    return [f"Google withheld {number}: {why}." for why, number in omitted.items() if number]


async def get_thread(call: Call, arguments: Arguments) -> CallToolResult:
    return as_json(
        await _thread(call.services, arguments["threadId"], arguments["format"] == "full")
    )


async def _thread(services: AccountServices, thread_id: str, bodies: bool) -> Json:
    read = await services.reader.thread(thread_id, bodies)
    shown = list(read.messages.values())
    note = await services.reader.note_shown(read, shown) if bodies else ""
    messages = [message_json(each) for each in shown]
    thread = {"threadId": thread_id, "messageCount": len(messages), "messages": messages}
    return thread | ({"note": note} if note else {})


async def list_inbox_threads(call: Call, arguments: Arguments) -> CallToolResult:
    rows, gaps = await _rows(call.services, arguments)
    return _listed([_summary(row) for row in rows], gaps)


async def get_inbox_with_threads(call: Call, arguments: Arguments) -> CallToolResult:
    if not arguments["expandThreads"]:
        return await list_inbox_threads(call, arguments)
    if arguments["maxResults"] > _MAX_EXPANDED:
        raise Invalid(
            f"`maxResults` should be at most {_MAX_EXPANDED} when threads are expanded.",
            "Ask for fewer, or set expandThreads to false.",
        )
    rows, gaps = await _rows(call.services, arguments)

    async def expanded(row: ThreadSummary) -> Json | None:
        try:
            return await _thread(call.services, row.thread_id, bodies=True)
        except MailwardError as error:
            gaps.append(f"Thread {row.thread_id} could not be read: {error.message}")
            return None

    return _listed([each for each in await asyncio.gather(*map(expanded, rows)) if each], gaps)


async def _rows(
    services: AccountServices, arguments: Arguments
) -> tuple[list[ThreadSummary], list[str]]:
    """Return the matching threads, and notes on what they lack: these tools have no cursor."""
    rows: list[ThreadSummary] = []
    position, wanted = None, arguments["maxResults"]
    for _ in range(_MAX_ROUNDS):
        found = await services.searcher.threads(arguments["query"], wanted - len(rows), position)
        rows += found.items
        if found.retry_after:
            return rows, [f"More may match. Ask again in {found.retry_after} seconds."]
        if lost := len(found.missing):
            return rows, [f"{lost} of the threads could not be fetched, and more may match."]
        if not (position := found.next) or len(rows) >= wanted:
            return rows, _withheld(found.omitted)
    return rows, ["The search stopped early, and more may match. Narrow it by date."]


def _summary(row: ThreadSummary) -> Json:
    newest = row.newest
    return {
        "threadId": row.thread_id,
        "snippet": newest.snippet,
        "historyId": row.version,
        "messageCount": row.count,
        "latestMessage": {
            "from": sender_of(newest),
            "subject": newest.subject,
            "date": date_of(newest),
        },
    }


def _listed(threads: Sequence[Json], gaps: Sequence[str]) -> CallToolResult:
    result = {"resultCount": len(threads), "threads": threads}
    return as_json(result | ({"incomplete": gaps} if gaps else {}))


def file_json(file: SafeFile) -> Json:
    return {"filename": file.name, "mimeType": file.content_type, "size": file.size}


def files_with_ids(message: SafeMessage) -> list[Json]:
    return [
        {"id": attachment_id(message.id, file.part_id), **file_json(file)} for file in message.files
    ]


def message_json(message: SafeMessage) -> Json:
    fields = {
        "messageId": message.id,
        "threadId": message.thread_id,
        "from": sender_of(message),
        **{name.lower(): people_of(message, name) for name in ("To", "Cc", "Bcc")},
        "subject": message.subject,
        "date": date_of(message),
        "body": message.full_text,
        "labelIds": public_ids(message.labels),
        "attachments": [file_json(file) for file in message.files],
    }
    return fields | ({"notes": list(message.notes)} if message.notes else {})
