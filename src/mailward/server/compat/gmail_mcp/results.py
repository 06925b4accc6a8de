"""Results and errors in the shapes of gmail-mcp."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager

from mcp.types import CallToolResult, TextContent

from mailward import clock
from mailward.errors import MailwardError, NotAllowed, NotFound
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Job
from mailward.mail.text import visible
from mailward.policy.budgets import BudgetSpent
from mailward.server.call import Call
from mailward.server.compat.wording import answer, indented, plain_failure, why_unfinished
from mailward.server.results import Json, instant
from mailward.services.account import AccountServices
from mailward.services.requests import Staged

_TAG = "untrusted-tool-output"
_FORGED_TAG = re.compile(rf"<(?=\s*/?\s*{_TAG})", re.IGNORECASE)
_THEIR_WORDS = {
    "read_mail, by its draft_id": "get_draft",
    "mailbox_status": "list_email_labels",
    "its draft_id": "update_draft",
    "actions, add_labels or remove_labels": "the ids of labels to add or remove",
}


def text(content: str, structured: Json | None = None) -> CallToolResult:
    wrapped = f"<{_TAG}>\n{_FORGED_TAG.sub('&lt;', visible(content))}\n</{_TAG}>"
    return CallToolResult(content=[TextContent(text=wrapped)], structured_content=structured)


def as_json(result: Json) -> CallToolResult:
    return text(_FORGED_TAG.sub(r"\\u003c", visible(indented(result))), result)


def lines(fields: Mapping[str, object]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in fields.items())


def failure(error: MailwardError) -> CallToolResult:
    if not isinstance(error, BudgetSpent):
        return plain_failure(error, _THEIR_WORDS)
    period, days = ("daily", 1) if error.window == "day" else ("monthly", 30)
    free = error.frees_up.timestamp() if error.frees_up else clock.now() + days * 86_400
    result = {
        "source": "mcp_safeguard",
        "error_type": f"mcp_rate_limit_{period}_exceeded",
        "message": error.message,
        "hint": error.hint,
        "retry_after": instant(free),
    }
    return answer(result).model_copy(update={"is_error": True})


@contextmanager
def with_http_status() -> Iterator[None]:
    """Put the HTTP status in an error's message, as gmail-mcp's draft and download tools do."""
    try:
        yield
    except MailwardError as error:
        # What is hidden was never asked of Gmail, and must read like what does not exist.
        if status := 404 if isinstance(error, NotFound) else error.http_status:
            error.message = f"HTTP {status}: {error.message}"
        raise


def unfinished(services: AccountServices, job: Job, lead: str = "Not done") -> MailwardError:
    return NotAllowed(f"{lead}: request {job.id} is {job.state}.", why_unfinished(services, job))


def require_done(services: AccountServices, job: Job) -> None:
    if job.state != "done":
        raise unfinished(services, job)


async def follow(
    call: Call, kind: JobKind, what: object, stage: Callable[[], Awaitable[Staged]]
) -> Staged:
    """Stage a job, ask for it and wait. Repeating the call for the same `what` follows that job."""
    services, sends = call.services, kind is JobKind.SEND

    async def run(job: Job) -> Job:
        call.job = job
        job = await services.outbox.confirm(job.id, job.digest) if sends else services.request(job)
        return await call.await_outcome(services, job)

    return await services.requests.once(kind, (call.params.name, what), stage, run)
