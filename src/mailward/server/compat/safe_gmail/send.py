"""Prepare, confirm, list and discard, for one message and for a batch, over the one outbox."""

import hashlib
import os
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Conflict, Invalid, NotAllowed, NotFound, not_found
from mailward.jobs.kinds import MessageStep, SendPayload
from mailward.jobs.records import Job, Phase, Step, StepState
from mailward.server.call import Call
from mailward.server.compat.safe_gmail import payloads
from mailward.server.compat.wording import answer, why_unfinished
from mailward.server.results import Json
from mailward.server.schema import Arguments, array, record, string
from mailward.server.toolset import Effect, Tool
from mailward.services.account import AccountServices

_MAX_IN_A_BATCH = 25
_SWITCHES = {
    Capability.SEND: "SAFE_GMAIL_MCP_ENABLE_SEND",
    Capability.BULK_SEND: "SAFE_GMAIL_MCP_ENABLE_BULK_SEND",
}
_ASKS = (
    " The owner may have to approve it first: until it has left, this gives an error that says how"
    " it stands. Safe to repeat, and never sends twice."
)


def switched_off() -> frozenset[Capability]:
    return frozenset(each for each, name in _SWITCHES.items() if os.environ.get(name) != "true")


def tools(require_imported: Callable[[], None]) -> list[Tool]:
    one, many = _Sends(require_imported, bulk=False), _Sends(require_imported, bulk=True)
    batch = array(payloads.MESSAGE, minItems=1, maxItems=_MAX_IN_A_BATCH)
    return [
        Tool(
            "prepare_send_email",
            "Stage one message for confirm_send_email. Sends nothing.",
            payloads.MESSAGE,
            Effect.STAGES,
            one.prepare_one,
        ),
        *one.tools("message", "confirm_send_email", "list_pending_sends", "discard_pending_send"),
        Tool(
            "prepare_bulk_send",
            f"Stage up to {_MAX_IN_A_BATCH} messages for confirm_bulk_send. Sends nothing.",
            record({"messages": batch}, "messages"),
            Effect.STAGES,
            many.prepare_many,
        ),
        *many.tools(
            "batch", "confirm_bulk_send", "list_pending_bulk_sends", "discard_pending_bulk_send"
        ),
    ]


@dataclass(frozen=True)
class _Sends:
    """One of the product's two queues. Neither sees the other's sends, nor another tool set's."""

    require_imported: Callable[[], None]  # raises while that product's lists are not taken over
    bulk: bool

    @property
    def _id_name(self) -> str:
        return "pendingBulkId" if self.bulk else "pendingId"

    def tools(self, what: str, confirm: str, listing: str, discard: str) -> list[Tool]:
        named = {self._id_name: string(format="uuid")}
        proven = record(named | {"digest": string("As prepare gave it")}, *named, "digest")
        return [
            Tool(confirm, f"Send a staged {what}.{_ASKS}", proven, Effect.SENDS, self.confirm),
            Tool(
                listing,
                f"Each staged {what} that has not left or expired, oldest first, without bodies.",
                record({}),
                Effect.READS,
                self.pending,
            ),
            Tool(
                discard,
                f"Withdraw a staged {what}.",
                record(named, *named),
                Effect.STAGES,
                self.discard,
            ),
        ]

    async def prepare_one(self, call: Call, arguments: Arguments) -> CallToolResult:
        payload = payloads.payload_of(arguments)
        job = await self._prepare(call, [payload], payloads.digest_of(payload))
        preview = {key: payload[key] for key in ("to", "cc", "bcc", "subject")} | {
            "bodyLength": payloads.utf16_length(payload["body"]),
            "hasHtmlBody": bool(payload["htmlBody"]),
        }
        return self._prepared(call, job, preview)

    async def prepare_many(self, call: Call, arguments: Arguments) -> CallToolResult:
        batch = [payloads.payload_of(each) for each in arguments["messages"]]
        job = await self._prepare(call, batch, payloads.digest_of({"messages": batch}))
        return self._prepared(call, job, _batch(job, [each["subject"] for each in batch]))

    async def confirm(self, call: Call, arguments: Arguments) -> CallToolResult:
        services = call.services
        call.job = job = self._find(services, arguments)
        if switched_off() - (set() if self.bulk else {Capability.BULK_SEND}):
            what = "Sending in bulk" if self.bulk else "Sending"
            raise NotAllowed(f"{what} is switched off, so nothing was sent.", "Tell the owner.")
        self.require_imported()
        if job.state != "expired":
            matches = arguments["digest"] == job.payload_as(SendPayload).their_digest
            job = await services.outbox.confirm(job.id, job.digest if matches else "")
            job = await call.await_outcome(services, job)
        steps = services.outbox.messages(job)
        if job.state != "sent":
            raise _not_sent(services, job, steps)
        ids = [_gmail_id(step) for step in steps]
        if self.bulk:
            return answer({"gmailMessageIds": ids, "sentCount": len(ids)})
        return answer({"gmailMessageId": ids[0]})

    async def pending(self, call: Call, arguments: Arguments) -> CallToolResult:
        services = call.services
        rows = []
        for job in reversed(await services.outbox.recent()):
            if self._is_ours(services, job) and job.phase is not Phase.CLOSED:
                subjects = [step.payload.subject for step in services.outbox.messages(job)]
                single = {
                    "recipients": job.payload_as(SendPayload).their_recipients,
                    "subject": subjects[0],
                }
                rows.append(
                    {
                        self._id_name: _pending_id(job.id),
                        **(_batch(job, subjects) if self.bulk else single),
                        "createdAt": _iso(job.created),
                        "expiresAt": _iso(job.expires),
                        "digest": job.payload_as(SendPayload).their_digest,
                    }
                )
        return answer({"pendingBulkSends" if self.bulk else "pendingSends": rows})

    async def discard(self, call: Call, arguments: Arguments) -> CallToolResult:
        services = call.services
        with suppress(NotFound):
            if (job := self._find(services, arguments)).phase is not Phase.CLOSED:
                call.job = services.outbox.cancel(job.id)
        return answer({"discarded": call.job is not None})

    async def _prepare(self, call: Call, batch: Sequence[Json], digest: str) -> Job:
        self.require_imported()
        call.job, _ = await call.services.outbox.prepare(
            [payloads.letter_of(each) for each in batch],
            bulk=self.bulk,
            their_digest=digest,
            their_recipients=[one for each in batch for one in payloads.recipients_of(each)],
        )
        return call.job

    def _prepared(self, call: Call, job: Job, preview: Json) -> CallToolResult:
        steps = call.services.outbox.messages(job)
        if notes := sorted({note for step in steps for note in step.payload.notes}):
            preview = preview | {"notes": notes}
        return answer(
            {
                self._id_name: _pending_id(job.id),
                "digest": job.payload_as(SendPayload).their_digest,
                "preview": preview | {"expiresAt": _iso(job.expires)},
            }
        )

    def _find(self, services: AccountServices, arguments: Arguments) -> Job:
        try:
            given = uuid.UUID(arguments[self._id_name])
        except ValueError:
            raise Invalid(
                f"`{self._id_name}` is not a UUID.", "Use the one from prepare."
            ) from None
        job = services.outbox.get(given.hex[-12:])
        if not self._is_ours(services, job) or _pending_id(job.id) != str(given):
            raise not_found("send")
        return job

    def _is_ours(self, services: AccountServices, job: Job) -> bool:
        return (
            job.grant.tool_set == services.tool_set
            and job.payload_as(SendPayload).bulk is self.bulk
        )


def _pending_id(job_id: str) -> str:
    """Return a UUID whose last group is the id by which the owner's commands know the send."""
    filler = hashlib.sha256(job_id.encode()).hexdigest()[:20]
    return str(uuid.UUID(filler + job_id, version=4))


def _batch(job: Job, subjects: Sequence[str]) -> Json:
    recipients = job.payload_as(SendPayload).their_recipients
    return {
        "messageCount": len(subjects),
        "totalRecipientCount": len(recipients),
        "recipients": sorted(set(recipients)),
        "subjects": list(subjects),
    }


def _gmail_id(step: Step[MessageStep]) -> str:
    """Return the sent message's id, or nothing if only the owner's word says that it left."""
    return step.payload.sent.id if step.payload.sent else ""


def _not_sent(services: AccountServices, job: Job, steps: Sequence[Step[MessageStep]]) -> Conflict:
    """Return an error with each message's state: safe-gmail has no result for an unsent one."""
    may_have_left = job.counts.keys() & {StepState.DONE, StepState.UNKNOWN, StepState.CLAIMED}
    lines = [f"{'Not complete' if may_have_left else 'Not sent'}: its state is {job.state}."]
    for number, step in enumerate(steps, 1):
        problem = step.payload.problem
        detail = problem.message if problem else _gmail_id(step)
        if may_have_left or detail:
            lines.append(f"Message {number}: {job.state_of(step)}{detail and f' ({detail})'}.")
    if may_have_left:
        lines.append("Do not prepare again what is sent, sending or unknown.")
    return Conflict(" ".join(lines), why_unfinished(services, job))


def _iso(seconds: float) -> str:
    instant = datetime.fromtimestamp(seconds, UTC)
    return instant.isoformat(timespec="milliseconds").replace("+00:00", "Z")
