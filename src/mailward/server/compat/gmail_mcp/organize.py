"""Changing the labels of mail, and deleting it for good."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Invalid, NotFound, not_found
from mailward.features import Feature
from mailward.jobs.kinds import ChangePayload, JobKind, RelabelStep
from mailward.jobs.records import Job, Phase, StepState
from mailward.server.call import Call
from mailward.server.compat.gmail_mcp.arguments import count, identifier, identifiers, own_id
from mailward.server.compat.gmail_mcp.results import follow, require_done, text, unfinished
from mailward.server.schema import Arguments, record
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.organize.diffs import journalled
from mailward.services.organize.selection import Change
from mailward.services.requests import Staged

_MAX_LOOKED_UP = 50
_ID_PREFIX = 16
_NO_MESSAGE = not_found("message").message
_A_DRAFT = "A draft takes no label."
_WAITS = " Hiding much mail, or a security alert, waits for the owner."


def tools(offer: Offer) -> Offered:
    denial = offer.denial
    no_changes, no_deleting = denial(Capability.ORGANIZE), denial(Capability.DELETE)
    no_spam = denial(Capability.ORGANIZE, Feature.TRASH)
    one, many = {"messageId": identifier()}, {"messageIds": identifiers(maxItems=1000)}
    labels = {"addLabelIds": identifiers(), "removeLabelIds": identifiers()}
    unused = "Has no effect: the server picks the size"
    batch = {**many, "batchSize": count(50, 100, unused)}
    for name, description, schema, run, why_not in (
        (
            "modify_email",
            "Add and remove labels on a message. Remove INBOX to archive, add TRASH to trash.",
            record({**one, "labelIds": identifiers("Also added"), **labels}, "messageId"),
            modify_email,
            no_changes,
        ),
        (
            "batch_modify_emails",
            f"Add and remove labels on many messages.{_WAITS}",
            record(batch | labels, "messageIds"),
            batch_modify_emails,
            no_changes,
        ),
        (
            "modify_thread",
            "Add and remove labels on every message of a thread.",
            record({"threadId": identifier(), **labels}, "threadId"),
            modify_thread,
            no_changes,
        ),
        ("move_to_spam", "Move a message to Spam.", record(one, "messageId"), spam, no_spam),
        (
            "move_to_spam_batch",
            f"Move many messages to Spam.{_WAITS}",
            record({**many, "batchSize": count(1000, 1000, unused)}, "messageIds"),
            batch_spam,
            no_spam,
        ),
        (
            "delete_email",
            "Ask the owner to delete a message for good. Nothing undoes it: prefer adding TRASH.",
            record(one, "messageId"),
            delete_email,
            no_deleting,
        ),
        (
            "batch_delete_emails",
            "Ask the owner to delete many messages for good. Nothing undoes it.",
            record(batch, "messageIds"),
            batch_delete_emails,
            no_deleting,
        ),
    ):
        yield Tool(name, description, schema, Effect.CHANGES, run), why_not


def relabelling(
    arguments: Arguments,
    message_ids: Sequence[str] | None = None,
    thread_ids: Sequence[str] | None = None,
) -> Change:
    added = [*arguments.get("labelIds", ()), *arguments.get("addLabelIds", ())]
    return Change(
        message_ids,
        thread_ids,
        add_labels=list(map(own_id, added)),
        remove_labels=list(map(own_id, arguments.get("removeLabelIds", ()))),
        labels_by_id=True,
    )


async def modify_email(call: Call, arguments: Arguments) -> CallToolResult:
    await _change_one(call, relabelling(arguments, [arguments["messageId"]]))
    return text(f"Email {arguments['messageId']} labels updated successfully.")


async def modify_thread(call: Call, arguments: Arguments) -> CallToolResult:
    await _change_one(call, relabelling(arguments, thread_ids=[arguments["threadId"]]))
    return text(f"Thread {arguments['threadId']} labels updated successfully.")


async def spam(call: Call, arguments: Arguments) -> CallToolResult:
    await _change_one(call, Change([arguments["messageId"]], actions=["spam"]))
    return text(f"Email {arguments['messageId']} moved to Spam successfully.")


async def _change_one(call: Call, change: Change) -> None:
    job = await _change(call, change)
    if job.payload.not_found:
        raise not_found("thread" if change.thread_ids else "message")
    if not job.payload.count:
        raise Invalid(_A_DRAFT, "Use update_draft or delete_draft.")
    require_done(call.services, job)


async def _change(call: Call, change: Change) -> Job:
    async def stage() -> Staged:
        return (await call.services.organizer.plan([change])).job, {}

    job, _ = await follow(call, JobKind.CHANGE, asdict(change), stage)
    return job


async def batch_modify_emails(call: Call, arguments: Arguments) -> CallToolResult:
    return await _change_many(call, relabelling(arguments, arguments["messageIds"]))


async def batch_spam(call: Call, arguments: Arguments) -> CallToolResult:
    return await _change_many(call, Change(arguments["messageIds"], actions=["spam"]))


async def _change_many(call: Call, change: Change) -> CallToolResult:
    if not (asked := list(dict.fromkeys(change.message_ids or ()))):
        return _tally(asked, {})
    job = await _change(call, change)
    if job.phase is Phase.RUNNING or job.state not in ("done", "partial"):
        raise unfinished(call.services, job)
    failures = dict.fromkeys(asked, _A_DRAFT) | dict.fromkeys(job.payload.not_found, _NO_MESSAGE)
    problem, steps = job.payload.problem, call.services.steps(job, RelabelStep)
    for step in steps:
        for each in step.payload.ids:
            if step.state is StepState.DONE:
                del failures[each]
            else:
                failures[each] = problem.message if problem else "Not done. Repeat this call."
    # Gmail passes over unknown ids in silence, and of many ids none was looked up beforehand.
    accounted_for = journalled(steps).keys() | failures.keys()
    unchanged = (
        []
        if job.payload_as(ChangePayload).all_exist
        else [i for i in asked if i not in accounted_for]
    )
    if len(unchanged) > _MAX_LOOKED_UP:
        note = f"Of these, {len(unchanged)} did not change: they were so already, or do not exist."
        return _tally(asked, failures, note)
    gone = await call.services.listing.missing(unchanged)
    return _tally(asked, failures | dict.fromkeys(gone, _NO_MESSAGE))


async def delete_email(call: Call, arguments: Arguments) -> CallToolResult:
    job = await _delete(call, [arguments["messageId"]])
    if not job.payload.changed:
        raise not_found("message")
    return text(f"Email {arguments['messageId']} deleted successfully.")


async def batch_delete_emails(call: Call, arguments: Arguments) -> CallToolResult:
    if not (asked := list(dict.fromkeys(arguments["messageIds"]))):
        return _tally(asked, {})
    try:
        job = await _delete(call, asked)
    except NotFound:
        return _tally(asked, dict.fromkeys(asked, _NO_MESSAGE))
    note = ""
    if left := job.payload.count - job.payload.changed:
        note = f"Of these, {left} had gone out of reach meanwhile and were not deleted."
    return _tally(asked, dict.fromkeys(job.payload.not_found, _NO_MESSAGE), note)


async def _delete(call: Call, ids: Sequence[str]) -> Job:
    async def stage() -> Staged:
        return await call.services.deletion.messages(ids), {}

    job, _ = await follow(call, JobKind.DELETE, ids, stage)
    require_done(call.services, job)
    return job


def _tally(asked: Sequence[str], failures: Mapping[str, str], note: str = "") -> CallToolResult:
    report = [f"Successfully processed: {len(asked) - len(failures)} messages", note]
    report.append(f"Failed to process: {len(failures)} messages")
    report += [f"- {each[:_ID_PREFIX]}... ({why})" for each, why in failures.items()]
    return text("\n".join(filter(None, report)))
