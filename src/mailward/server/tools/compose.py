"""Drafts and the outbox."""

from collections.abc import Sequence

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Invalid
from mailward.features import Feature
from mailward.jobs.kinds import MessageStep
from mailward.jobs.records import Job, Step, StepState
from mailward.mail.composing import ComposeRequest, Edit
from mailward.policy.times import MAX_AHEAD
from mailward.server.call import Call
from mailward.server.results import Json, fitting, instant, success, tidy
from mailward.server.schema import (
    Arguments,
    Schema,
    array,
    boolean,
    integer,
    record,
    string,
    strings,
)
from mailward.server.tools.wording import ids_of, job_status, send_at
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.account import AccountServices
from mailward.services.compose.composer import MAX_LETTERS, Composed
from mailward.services.compose.drafts import Saved
from mailward.services.compose.schedule import Timing
from mailward.services.cursors import Cursors
from mailward.services.router import (
    AccountRouter,
    has_attachment,
    has_draft,
    has_message,
    only_account,
)

_UNKNOWN = (
    "Gmail's answer was lost, so it may have left. Do not send it again: list_outbox looks for it"
    " in Sent, and the owner can settle it."
)


def _letters(described: bool, **more: Schema) -> Schema:
    """Return the schema of a list of letters. To save room, only one tool's is `described`."""

    def note(text: str) -> str:
        return text if described else ""

    letter = {
        "to": strings(),
        "cc": strings(),
        "bcc": strings(),
        "subject": string(),
        "body": string(note("Without a signature or quoted history: both are added")),
        "markdown": boolean(),
        "from": string(note("One of the owner's aliases")),
        "in_reply_to": string(note("A message_id; recipients, subject and alias follow from it")),
        "reply_all": boolean(),
        "forward": string(note("A message_id; it goes along whole")),
        "draft_id": string(note("Start from this draft: what is left out stays, [] clears a list")),
        "replace": array(
            record({"old": string(), "new": string()}, "old", "new"),
            note("With draft_id: edit words in place, keeping all else"),
        ),
        "attach_paths": strings(note("Files in the owner's attachment folder")),
        "attach_ids": strings(note("Attachments already in the mailbox")),
    }
    return record(
        {"messages": array(record(letter), minItems=1, maxItems=MAX_LETTERS), **more}, "messages"
    )


def tools(offer: Offer) -> Offered:
    no_drafts, no_sends = offer.denial(Capability.DRAFT), offer.denial(Capability.SEND)
    revises = not offer.denial(Capability.DRAFT, Feature.REPLACE_DRAFT)
    description = (
        f"Save {'or revise ' if revises else 'new '}drafts, replies and forwards. Sends nothing."
    )
    yield Tool("save_drafts", description, _letters(True), Effect.ADDS, save_drafts), no_drafts
    schema = record({"draft_id": string()}, "draft_id")
    yield (
        Tool("discard_draft", "Discard a draft, with undo.", schema, Effect.CHANGES, discard_draft),
        offer.denial(Capability.DRAFT, Feature.DELETE_DRAFT),
    )
    many = "one message" if offer.denial(Capability.BULK_SEND) else f"up to {MAX_LETTERS} messages"
    description = (
        f"Stage {many} for confirm_send. Sends nothing. draft_id alone stages that draft as it is."
    )
    timing = {
        "send_at": string("ISO 8601; the owner's zone if no offset"),
        "spacing_seconds": integer(minimum=0, maximum=MAX_AHEAD),
        "unless_answered": boolean("Skip whoever writes first, or bounced"),
    }
    schema = _letters(bool(no_drafts), **timing)
    yield Tool("prepare_send", description, schema, Effect.STAGES, prepare_send), no_sends
    description = (
        "Ask the owner to approve a prepared send; it leaves when they do. Safe to repeat: it gives"
        " the state, and never sends twice."
    )
    schema = record({"send_id": string(), "digest": string()}, "send_id", "digest")
    yield Tool("confirm_send", description, schema, Effect.SENDS, confirm_send), no_sends
    description = "Open sends and the last day's, newest first."
    schema = record({"cursor": string()})
    yield Tool("list_outbox", description, schema, Effect.READS, ListOutbox()), no_sends
    description = "Withdraw a send that has not left."
    schema = record({"send_id": string()}, "send_id")
    yield Tool("cancel_send", description, schema, Effect.STAGES, cancel_send), no_sends


async def _read_letters(
    router: AccountRouter, arguments: Arguments
) -> tuple[AccountServices, list[ComposeRequest]]:
    """Return the letters and their account, which their ids decide if they have any."""
    account = arguments.get("account", "")
    served: set[AccountServices] = set()

    async def own(public_id: str, key: str) -> str:
        probe = {"draft_id": has_draft, "attach_ids": has_attachment}.get(key, has_message)
        if not public_id.strip():
            raise Invalid(f"`{key}` is empty.", "Give an id, or leave it out.")
        services, own_id = await router.locate(public_id, probe, account)
        served.add(services)
        return own_id

    letters = []
    for given in arguments["messages"]:
        fields = {"sender" if key == "from" else key: value for key, value in given.items()}
        for key in ("in_reply_to", "forward", "draft_id"):
            if fields.get(key):
                fields[key] = await own(fields[key], key)
        if "attach_ids" in fields:
            fields["attach_ids"] = [await own(each, "attach_ids") for each in fields["attach_ids"]]
        fields["replace"] = tuple(Edit(**each) for each in fields.get("replace", ()))
        letters.append(ComposeRequest(**fields))
    services = only_account(served) or router.one(account or router.sending_as(letters[0].sender))
    return services, letters


async def save_drafts(call: Call, arguments: Arguments) -> CallToolResult:
    services, letters = await _read_letters(call.router, arguments)
    call.job, saved = await services.drafts.save(letters)
    failed = [(number, each.error) for number, each in enumerate(saved, 1) if each.error]
    saved = [each for each in saved if each.ref]
    typos = await _typos(services, [each.composed for each in saved])
    result = {
        "change_id": call.job.id,
        "drafts": [
            _draft(call.router, services, each) | typo
            for each, typo in zip(saved, typos, strict=True)
        ],
        "missing": [
            {"message": n, "error": error.code, "cause": error.message} for n, error in failed
        ],
    }
    return success(tidy(result, keep=["drafts"]))


async def _typos(services: AccountServices, letters: Sequence[Composed]) -> list[Json]:
    meant = await services.people.did_you_mean({one for each in letters for one in each.typed})
    return [
        {"did_you_mean": [meant[one] for one in each.typed if one in meant]} for each in letters
    ]


def _draft(router: AccountRouter, services: AccountServices, saved: Saved) -> Json:
    assert saved.ref
    public, wanted = ids_of(router, services), saved.composed.thread_id
    note = "The same draft was there already." if saved.existed else ""
    if wanted and saved.ref.thread_id != wanted:
        note = "Gmail put it in a new thread, as it does when the subject differs."
    return {
        "draft_id": public(saved.ref.id),
        "thread_id": public(saved.ref.thread_id),
        **saved.composed.preview(),
        "link": services.drafts.link(saved.ref),
        "note": note,
    }


async def discard_draft(call: Call, arguments: Arguments) -> CallToolResult:
    services, draft_id = await call.router.locate(
        arguments["draft_id"], has_draft, arguments.get("account", "")
    )
    call.job = await services.drafts.discard(draft_id)
    return success({"change_id": call.job.id})


async def prepare_send(call: Call, arguments: Arguments) -> CallToolResult:
    services, letters = await _read_letters(call.router, arguments)
    timing = {key: value for key, value in arguments.items() if key not in ("messages", "account")}
    call.job, composed = await services.outbox.prepare(letters, Timing(**timing))
    typos = await _typos(services, composed)
    result = {
        "send_id": call.job.id,
        "digest": call.job.digest,
        "state": call.job.state,
        "send_at": send_at(services, call.job),
        "preview": [each.preview() | typo for each, typo in zip(composed, typos, strict=True)],
        "expires": instant(call.job.expires),
    }
    return success(tidy(result))


async def confirm_send(call: Call, arguments: Arguments) -> CallToolResult:
    services, send_id = call.router.holder_of(arguments["send_id"], "send")
    job = await call.await_outcome(
        services, await services.outbox.confirm(send_id, arguments["digest"])
    )
    messages = [
        _message(call.router, services, job, step) for step in services.outbox.messages(job)
    ]
    return success(tidy({**_send(services, job), "messages": messages}))


def _send(services: AccountServices, job: Job) -> Json:
    send = {
        "send_id": job.id,
        **job_status(services, job, "Call confirm_send again"),
    }
    if StepState.UNKNOWN in job.counts:
        send["hint"] = f"{_UNKNOWN} {send['hint'] or ''}".strip()
    return send


def _message(
    router: AccountRouter, services: AccountServices, job: Job, step: Step[MessageStep]
) -> Json:
    public, letter = ids_of(router, services), step.payload
    sent, problem = letter.sent, letter.problem
    note = "Its draft is still in Gmail." if letter.draft_remains else ""
    if step.state is StepState.KEPT:
        note = "The owner kept it as a draft instead." if letter.kept else ""
    return {
        "state": job.state_of(step),
        "recipients": letter.recipients,
        "edited_by_owner": letter.edited,
        "message_id": sent and public(sent.id),
        "thread_id": sent and public(sent.thread_id),
        "draft_id": public(letter.draft_id),
        "probable_match": public(letter.probable) if step.state is StepState.UNKNOWN else "",
        "error": problem and problem.error,
        "note": f"{problem.message} {problem.hint}" if problem else letter.skipped_because or note,
    }


class ListOutbox:
    def __init__(self) -> None:
        self._cursors: Cursors[Sequence[Json]] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        if cursor := arguments.get("cursor"):
            sends = self._cursors.redeem(cursor)
        else:
            served = call.router.chosen(arguments.get("account", ""))
            jobs = [
                (services, job) for services in served for job in await services.outbox.recent()
            ]
            jobs.sort(key=lambda pair: -pair[1].created)
            sends = [self._row(call.router, services, job) for services, job in jobs]
        shown = fitting(sends)
        more = self._cursors.issue(sends[shown:]) if sends[shown:] else None
        return success(tidy({"sends": sends[:shown], "next_cursor": more}, keep=["sends"]))

    def _row(self, router: AccountRouter, services: AccountServices, job: Job) -> Json:
        letters = [step.payload for step in services.outbox.messages(job)]
        row = {
            "send_id": job.id,
            "account": services.address if router.several else None,
            "state": job.state,
            "send_at": send_at(services, job),
            "digest": job.digest if job.closed is None else None,
            "recipients": list(dict.fromkeys(one for each in letters for one in each.recipients)),
            "subjects": list(dict.fromkeys(each.subject for each in letters)),
            "owner_note": job.payload.note,
            "edited_by_owner": sorted({name for each in letters for name in each.edited}),
        }
        return tidy(row)


async def cancel_send(call: Call, arguments: Arguments) -> CallToolResult:
    services, send_id = call.router.holder_of(arguments["send_id"], "send")
    call.job = services.outbox.cancel(send_id)
    return success(tidy(_send(services, call.job)))
