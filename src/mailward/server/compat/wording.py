"""What the sets' results and errors have in common."""

import json
from collections.abc import Mapping

from mcp.types import CallToolResult, TextContent

from mailward.errors import MailwardError
from mailward.jobs.records import Job
from mailward.mail.text import visible
from mailward.server.results import Json
from mailward.server.tools.wording import job_status
from mailward.services.account import AccountServices

AGAIN = "Repeat this call"
# The services' hints speak of Mailward's own tools and arguments, which a set does not have.
_OUR_WORDS = {
    "mailbox_status": "Gmail",
    "list_outbox": "The owner's `mailward outbox`",
    "Call confirm_send again": AGAIN,
    "Give `to`, or `in_reply_to`": "Give `to`",
}


def indented(result: object) -> str:
    return json.dumps(result, ensure_ascii=False, indent=2)


def answer(result: Json | list[Json]) -> CallToolResult:
    structured = {"result": result} if isinstance(result, list) else result
    text = TextContent(text=indented(result))
    return CallToolResult(content=[text], structured_content=structured)


def translated(text: str, words: Mapping[str, str] | None = None) -> str:
    """Replace the names of Mailward's own tools in a text. `words` adds a set's names."""
    for ours, theirs in {**_OUR_WORDS, **(words or {})}.items():
        text = text.replace(ours, theirs)
    return visible(text)


def plain_failure(error: MailwardError, words: Mapping[str, str] | None = None) -> CallToolResult:
    text = translated(f"{error.message} {error.hint}".strip(), words)
    return CallToolResult(content=[TextContent(text=text)], is_error=True)


def why_unfinished(services: AccountServices, job: Job) -> str:
    """Return a hint that says why a job is not done. No set has a result field for that."""
    facts = job_status(services, job, AGAIN)
    note = facts["owner_note"] and f"The owner's note: {facts['owner_note']}"
    details = [*(facts["reasons"] or ()), facts["problem"], note, facts["hint"]]
    return " ".join(filter(None, details))
