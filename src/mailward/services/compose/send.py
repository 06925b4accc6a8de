"""The outbox: stages the exact bytes of messages, and asks for them to be sent."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from mailward import clock
from mailward.config import Capability
from mailward.errors import Conflict, Invalid, NotAllowed
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine, require_digest
from mailward.jobs.handler import JobHandler
from mailward.jobs.kinds import JobKind, MessageStep, SendPayload, StepPayload
from mailward.jobs.records import Actor, Job, NewStep, Step, StepState
from mailward.jobs.review import Review
from mailward.jobs.sending import reasons_to_ask
from mailward.jobs.staging import digest_of
from mailward.jobs.worker import Run
from mailward.mail.composing import ComposeRequest, stamp
from mailward.mail.types import SEND_MARK
from mailward.plural import counted
from mailward.policy.recipients import check_recipients
from mailward.services.compose.composer import Composed, Composer, added_recipients
from mailward.services.compose.delivery import ANSWERED, Delivery
from mailward.services.compose.review import SendReviewer
from mailward.services.compose.schedule import Timing, fix_times


class Outbox:
    def __init__(self, context: JobContext, engine: Engine, letters: Composer) -> None:
        self._context = context
        self._engine = engine
        self._letters = letters

    async def prepare(
        self, letters: Sequence[ComposeRequest], timing: Timing | None = None, **details: Any
    ) -> tuple[Job, list[Composed]]:
        """Stage messages, sending nothing. `details` are fields of the `SendPayload`."""
        context = self._context
        context.permissions.require(Capability.SEND)
        if len(letters) > 1:
            context.permissions.require(Capability.BULK_SEND)
        times = timing.as_fields(len(letters), context.zone) if timing else {}
        details |= times
        composed = await self._letters.compose_all(letters)
        await self._check(composed)
        steps = [_step(each) for each in composed]
        for step in steps:
            self._engine.writer.check_sendable(step.content or b"")
        sealed = [(hashlib.sha256(s.content or b"").hexdigest(), asdict(s.payload)) for s in steps]
        content = [(s.fingerprint, s.payload.draft and asdict(s.payload.draft)) for s in steps]
        payload = SendPayload(title=f"Send {counted(len(steps), 'message')}", **details)
        digest = digest_of(context.address, sealed, *times.items())
        return self._engine.stage(
            JobKind.SEND, payload, steps, [content, details], digest
        ), composed

    def get(self, send_id: str) -> Job:
        return self._engine.get(send_id, [JobKind.SEND], "send")

    async def confirm(self, send_id: str, digest: str) -> Job:
        """Ask for a send. The digest shows which one the model means, and proves no consent."""
        self._context.permissions.require(Capability.SEND)
        job = self.get(send_id)
        if not digest or digest != job.payload_as(SendPayload).prepared_digest:
            require_digest(job, digest)
        for capability in self._engine.needs(job):
            self._context.permissions.require(capability)
        return self._engine.request(await self._engine.look(job))

    async def recent(self) -> list[Job]:
        return [await self._engine.look(job) for job in self._engine.recent(JobKind.SEND)]

    def cancel(self, send_id: str) -> Job:
        return self._engine.cancel(self.get(send_id), Actor.MODEL)

    def messages(self, job: Job) -> list[Step[MessageStep]]:
        return self._context.jobs.steps(job, MessageStep)

    async def _check(self, composed: Sequence[Composed]) -> None:
        if len({each.send_key for each in composed}) < len(composed):
            raise Conflict("Two of the messages are identical.", "Give each once.")
        if not all(each.recipients for each in composed):
            raise Invalid("A message has no recipient.", "Give `to`, or `in_reply_to`.")
        # A draft that the owner wrote may name any sender; Gmail would replace it unseen.
        senders = {each.message.sender.key for each in composed if each.draft} - {""}
        aliases = await self._context.mail.aliases() if senders else ()
        listed = not any(alias.others_unknown for alias in aliases)
        if listed and senders - {alias.address.key for alias in aliases}:
            raise NotAllowed("The draft's sender is not a verified alias.", "Give `from`.")


class SendHandler(JobHandler):
    def __init__(self, context: JobContext, engine: Engine) -> None:
        self._context = context
        self._delivery = Delivery(context, engine)
        self._reviewer = SendReviewer(context)

    def needs(self, job: Job) -> set[Capability]:
        return super().needs(job) | ({Capability.BULK_SEND} if job.progress[1] > 1 else set())

    def approval_reasons(self, job: Job) -> Sequence[str]:
        self.reserve(job, Actor.RULES)
        letters = [
            step.payload for step in self._context.jobs.steps(job, MessageStep, StepState.PENDING)
        ]
        if all(one.answers for one in letters):
            return [ANSWERED]
        return reasons_to_ask(self._context, job, letters)

    def reserve(self, job: Job, by: Actor) -> None:
        """Refuse early. Each message is checked again, and charged, as it is claimed."""
        pending = self._context.jobs.steps(job, MessageStep, StepState.PENDING)
        for step in pending:
            check_recipients(step.payload.recipients, self._context.rules().send)
        if job.payload_as(SendPayload).send_at <= clock.now():  # else that day's budget decides
            self._context.budgets.check("send", len(pending))
        fix_times(self._context.jobs, job)

    async def execute(self, run: Run) -> None:
        await self._delivery.deliver(run)

    async def look(self, job: Job, step: Step[StepPayload]) -> None:
        await self._delivery.look_in_sent(
            job, self._context.jobs.step(job, MessageStep, step.position)
        )

    async def review(self, job: Job) -> Review:
        return await self._reviewer.review(job)


def _step(composed: Composed) -> NewStep[MessageStep]:
    message, draft = composed.message, composed.draft
    payload = MessageStep(
        recipients=composed.recipients,
        subject=composed.shown.subject,
        thread_id=composed.thread_id,
        masked=composed.masked,
        unchecked=composed.unchecked,
        notes=composed.notes,
        carries_more=bool(
            message.files or message.forwards or added_recipients(message, composed.parent)
        ),
        parent=composed.parent,
        draft=draft.ref if draft else None,
        revises=draft is not None and draft.raw != composed.raw,
    )
    return NewStep(payload, marked(composed.raw), composed.send_key)


def marked(raw: bytes) -> bytes:
    """Return a message with the header by which it can be found in Sent."""
    return stamp(raw, SEND_MARK, secrets.token_hex(16))
