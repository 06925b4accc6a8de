"""Results and errors in the shapes of gmail-mcp."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from mcp.types import CallToolResult, TextContent

from mailward.desk.desk import Desk
from mailward.errors import AuthFailed, MailwardError, NotAllowed, NotFound
from mailward.guard.budgets import BudgetSpent
from mailward.mail.text import visible
from mailward.server.native.wording import standing
from mailward.server.results import Json, instant
from mailward.store.database import DAY
from mailward.store.records import Item

_TAG = "untrusted-tool-output"
_FORGED_TAG = re.compile(rf"<(?=\s*/?\s*{_TAG})", re.IGNORECASE)
# The desk's hints speak of Mailward's own tools and arguments.
_OUR_WORDS = {
    "read_mail, by its draft_id": "get_draft",
    "mailbox_status": "list_email_labels",
    "list_outbox": "The owner's `mailward outbox`",
    "Call confirm_send again": "Repeat this call",
    "Give `to`, or `in_reply_to`": "Give `to`",
    "its draft_id": "update_draft",
    "actions, add_labels or remove_labels": "the ids of labels to add or remove",
}


def text(content: str, structured: Json | None = None) -> CallToolResult:
    wrapped = f"<{_TAG}>\n{_FORGED_TAG.sub('&lt;', visible(content))}\n</{_TAG}>"
    return CallToolResult(content=[TextContent(text=wrapped)], structured_content=structured)


def as_json(result: Json) -> CallToolResult:
    written = visible(json.dumps(result, ensure_ascii=False, indent=2))
    return text(_FORGED_TAG.sub(r"\\u003c", written), result)


def lines(fields: Mapping[str, object]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in fields.items())


def failure(error: MailwardError) -> CallToolResult:
    said = f"{error.message} {error.hint}".strip()
    for ours, theirs in _OUR_WORDS.items():
        said = said.replace(ours, theirs)
    result = None
    if isinstance(error, BudgetSpent):
        period, days = ("daily", 1) if error.window == "day" else ("monthly", 30)
        free = error.frees_up.timestamp() if error.frees_up else time.time() + days * DAY
        result = {
            "source": "mcp_safeguard",
            "error_type": f"mcp_rate_limit_{period}_exceeded",
            "message": error.message,
            "hint": error.hint,
            "retry_after": instant(free),
        }
        said = json.dumps(result, indent=2)
    content = TextContent(text=visible(said))
    return CallToolResult(content=[content], structured_content=result, is_error=True)


@contextmanager
def with_http_status() -> Iterator[None]:
    """gmail-mcp names it in the errors of its draft and download tools."""
    try:
        yield
    except (NotFound, AuthFailed) as error:
        error.message = f"HTTP {404 if isinstance(error, NotFound) else 401}: {error.message}"
        raise


def unfinished(desk: Desk, item: Item, lead: str = "Not done") -> MailwardError:
    """These tools have no state but success and error, so what has not happened is an error."""
    facts = standing(desk, item, "Repeat this call")
    note = facts["owner_note"] and f"The owner's note: {facts['owner_note']}"
    details = [*(facts["reasons"] or ()), facts["problem"], note, facts["hint"]]
    return NotAllowed(
        f"{lead}: request {item.id} is {item.state}.", " ".join(filter(None, details))
    )


def require_done(desk: Desk, item: Item) -> None:
    if item.state != "done":
        raise unfinished(desk, item)
