"""Unread mail, and the label that takes a message off that list while leaving it unread."""

from mcp.types import CallToolResult

from mailward.server.call import Call
from mailward.server.compat.single_mail import html_of, internal_date, read_body, sender_of
from mailward.server.compat.wording import answer
from mailward.server.results import Json, tidy
from mailward.server.schema import Arguments, integer, record, string
from mailward.server.toolset import Effect, Tool
from mailward.view.safe import SafeMessage


async def list_unread_email_headers(call: Call, arguments: Arguments) -> CallToolResult:
    listing = call.services.listing
    messages = await listing.summaries(await listing.unprocessed(arguments["maxResults"]))
    return answer({"messages": [_headers(each) for each in messages]})


async def read_email_body(call: Call, arguments: Arguments) -> CallToolResult:
    services = call.services
    message, not_labelled = await read_body(services, arguments["messageId"].strip())
    rules = services.rules()
    body = {
        "textBody": message.full_text,
        "htmlBody": html_of(message),
        "processedLabel": None if not_labelled or rules.dry_run else rules.processed_label,
        "notes": [*message.notes, *filter(None, [not_labelled])],
    }
    return answer(_headers(message) | tidy(body, keep=["textBody"]))


def _headers(message: SafeMessage) -> Json:
    fields = {
        "messageId": message.id,
        "threadId": message.thread_id,
        "from": sender_of(message),
        "to": [str(each) for each in message.addresses("To")],
        "cc": [str(each) for each in message.addresses("Cc")],
        "subject": message.subject,
        "date": message.header("Date"),
        "rfcMessageId": message.header("Message-ID"),
        "snippet": message.snippet,
        "labelIds": sorted(message.labels),
        "internalDate": internal_date(message),
    }
    return tidy(fields, keep=["to", "cc", "snippet", "labelIds"])


TOOLS = (
    Tool(
        "list_unread_email_headers",
        "Unread messages whose body has not been read here yet, newest first. Gives no bodies.",
        record({"maxResults": integer(minimum=1, maximum=50, default=10)}),
        Effect.READS,
        list_unread_email_headers,
    ),
    Tool(
        "read_email_body",
        "Read one message. It stays unread, and gets a label that takes it off the unread list.",
        record({"messageId": string(minLength=1)}, "messageId"),
        Effect.STAGES,
        read_email_body,
    ),
)
