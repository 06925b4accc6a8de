"""How rows, files and the state of a job are put in a result."""

from collections.abc import Callable, Iterable
from functools import partial

from mailward import clock
from mailward.errors import Unavailable
from mailward.jobs.records import Job, Phase
from mailward.policy.times import iso_time
from mailward.server.results import Json, instant, tidy
from mailward.services.account import AccountServices
from mailward.services.compose.schedule import next_time
from mailward.services.multi_account import Failures
from mailward.services.read.attachments import attachment_id
from mailward.services.read.summaries import MessageSummary, ThreadSummary
from mailward.services.router import AccountRouter
from mailward.view.safe import SafeFile, SafeMessage

GAPS = "The mail server would not give out some mail, which may be missing here."
_SNIPPET = 140
_MAX_FILES_IN_A_ROW = 20


def ids_of(router: AccountRouter, services: AccountServices) -> Callable[[str], str]:
    return partial(router.public_id, services.address)


def date_of(services: AccountServices, message: SafeMessage) -> str:
    return message.received.astimezone(services.zone).isoformat(timespec="seconds")


def file_json(public: Callable[[str], str], message_id: str, file: SafeFile) -> Json:
    return {
        "id": public(attachment_id(message_id, file.part_id)),
        "name": file.name,
        "type": file.content_type,
        "size": file.size if file.size_known else None,
    }


def row_json(router: AccountRouter, services: AccountServices, row: ThreadSummary) -> Json:
    public, newest = ids_of(router, services), row.newest
    fields = {
        "thread_id": public(row.thread_id),
        "count": row.count,
        "unread": row.unread,
        "labels": row.labels,
        "last_from_me": row.last_from_me,
        "message_id": public(newest.id),
        "from": str(newest.sender or ""),
        "to": [str(each) for each in newest.addresses("To")[:3]] if row.last_from_me else None,
        "subject": newest.subject,
        "date": date_of(services, newest),
        "snippet": _snippet(newest),
        "bulk": row.bulk or None,
        "auto_reply": row.auto_reply or None,
        "bounce": row.bounce or None,
        "draft_id": public(row.draft_ids[-1]) if row.draft_ids else None,
        "other_draft_ids": [public(each) for each in row.draft_ids[:-1]],
        "has_files": row.has_files or len(row.files) > _MAX_FILES_IN_A_ROW or None,
        "attachments": [file_json(public, *each) for each in row.files[-_MAX_FILES_IN_A_ROW:]],
    }
    return tidy(fields, keep=["labels"])


def message_row_json(router: AccountRouter, services: AccountServices, row: MessageSummary) -> Json:
    public, message = ids_of(router, services), row.message
    files = message.files[:_MAX_FILES_IN_A_ROW]
    return {
        "message_id": public(message.id),
        "thread_id": public(message.thread_id),
        "draft_id": public(row.draft_id),
        "from": str(message.sender or ""),
        "to": [str(each) for each in message.addresses("To")[:3]],
        "subject": message.subject,
        "date": date_of(services, message),
        "excerpt": row.excerpt,
        "snippet": "" if row.excerpt else _snippet(message),
        "attachments": [file_json(public, message.id, file) for file in files],
    }


def _snippet(message: SafeMessage) -> str:
    snippet = message.snippet
    return snippet if len(snippet) <= _SNIPPET else snippet[:_SNIPPET].rstrip() + "…"


def failures_json(failures: Failures) -> list[Json]:
    return [
        {
            "account": services.address,
            "error": error.code,
            "message": error.message,
            "hint": error.hint,
            **({"retry_after": error.retry_after} if error.retry_after else {}),
        }
        for services, error in failures.items()
    ]


def gaps_json(served: Iterable[AccountServices]) -> list[Json]:
    """Return an entry of `missing` for each account whose server has kept a message back."""
    error = Unavailable(GAPS, "The owner may be able to open it in their mail program.")
    return failures_json({services: error for services in served if services.has_gaps})


def job_status(services: AccountServices, job: Job, ask_again: str) -> Json:
    """Return a job's state, and what the model should do about it. `ask_again` names the call."""
    hint = None
    if job.phase is Phase.WAITING:
        channels = services.rules().approval.channels
        ways = {"page": "`mailward review`", "terminal": f"`mailward approve {job.id}`"}
        ways["phone"] = "their phone"
        how = " or ".join(way for channel, way in ways.items() if channel in channels)
        hint = f"Waiting for the owner, who decides with {how or 'the dialog'}. Tell them."
    elif job.phase is Phase.RUNNING:
        hint = f"Still under way. {ask_again} to follow it."
    elif job.scheduled:
        hint = f"Approved: it leaves by itself at send_at. {daemon_warning(services)}".strip()
    elif held := resumes_at(job):
        hint = f"The rest is approved, and goes on by itself at {held}. Do not ask for it again."
    elif job.phase is Phase.STALLED:
        hint = (
            f"It stopped, and goes on by itself. {ask_again} to resume now; nothing is done twice."
        )
    problem = job.payload.problem
    return {
        "state": job.state,
        "owner_note": job.payload.note,
        "reasons": job.payload.reasons if job.phase is Phase.WAITING else None,
        "problem": problem and problem.message,
        "send_at": send_at(services, job),
        "resumes_at": None if job.scheduled else resumes_at(job),
        "hint": hint,
    }


def send_at(services: AccountServices, job: Job) -> str | None:
    """Return when a send's next message is to leave, in the owner's zone."""
    return iso_time(at, services.zone) if (at := next_time(job)) else None


def daemon_warning(services: AccountServices) -> str:
    if services.daemon_runs():
        return ""
    return (
        "No daemon is running, so what is timed happens only while a client has Mailward open."
        " Tell the owner, who can run `mailward daemon install`."
    )


def resumes_at(job: Job) -> str | None:
    """Return when an approved job that is held will go on."""
    return instant(job.run_at) if job.phase is Phase.STALLED and job.run_at > clock.now() else None
