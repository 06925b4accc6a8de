"""Gives the model the secrets of one message, once, after a person has said yes."""

from contextlib import suppress
from datetime import tzinfo

from mailward.config import Capability
from mailward.errors import Invalid, Unavailable
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler
from mailward.jobs.kinds import REVEAL_SECONDS, JobKind, RevealPayload, StepPayload
from mailward.jobs.records import Actor, Job, NewStep, StepState
from mailward.jobs.review import Review
from mailward.jobs.worker import Run
from mailward.mail.reading.authentication import failed_checks, is_authenticated
from mailward.mail.types import DRAFT, SEND_MARK, SPAM
from mailward.plural import counted
from mailward.providers.protocol import Detail
from mailward.view.safe import SafeMessage
from mailward.view.secrets import secrets_of


class Reveals:
    def __init__(self, context: JobContext, engine: Engine) -> None:
        self._context = context
        self._engine = engine

    async def request(self, message_id: str) -> Job:
        """Ask the owner, unless an answer of theirs about this message is still to be collected."""
        context = self._context
        message = await self._message(message_id)
        # The model chose the subject of such mail, by which the owner would judge it.
        if DRAFT in message.labels or message.headers.get(SEND_MARK):
            raise Invalid("That message was written here.", "Name the one that the code came in.")
        if not (message.has_secret or message.files):
            raise Invalid("Nothing is masked in that message.", "Read it with read_mail.")
        for job in self._recent(message.id):
            if job.ending != "expired" and not job.payload_as(RevealPayload).collected:
                return job if job.closed else self._engine.request(job)
        sender = message.sender.email if message.sender else "no address"
        payload = RevealPayload(
            title=f"Show your assistant what is masked in mail from {sender}",
            message_id=message.id,
            details=_details(message, context.mail.traits.google_verdicts, context.zone),
        )
        steps = [NewStep(StepPayload(subject=message.subject))]
        return self._engine.request(self._engine.stage(JobKind.REVEAL, payload, steps, message.id))

    async def collect(self, job: Job) -> list[str] | None:
        """Return the secrets if the owner has agreed and no call has had them yet."""
        if job.state != "done":
            return None
        context = self._context
        message = await self._message(job.payload_as(RevealPayload).message_id)
        with context.transaction():
            if context.jobs.get(job.id).payload_as(RevealPayload).collected:
                return None
            context.jobs.update(job, collected=True)
            context.log(
                job, job.kind, "collected", context.jobs.step(job, StepPayload, 0), Actor.MODEL
            )
        return secrets_of(message)

    def covers_files_of(self, message_id: str) -> bool:
        """Return whether the owner has lately agreed. Reading goes on without the database."""
        with suppress(Unavailable):
            return any(job.state == "done" for job in self._recent(message_id))
        return False

    async def _message(self, message_id: str) -> SafeMessage:
        self._context.permissions.require(Capability.READ)
        return await self._context.mail.get_message(message_id, Detail.FULL)

    def _recent(self, message_id: str) -> list[Job]:
        recent = self._engine.recent(JobKind.REVEAL, seconds=REVEAL_SECONDS)
        return [job for job in recent if job.payload_as(RevealPayload).message_id == message_id]


class RevealHandler(JobHandler):
    def __init__(self, context: JobContext) -> None:
        self._context = context

    async def execute(self, run: Run) -> None:
        """End the job. The secrets are never stored: `collect` reads them from the message."""
        for step in run.open_steps(StepPayload):
            self._context.record(run.job, step, StepState.DONE)

    async def review(self, job: Job) -> Review:
        return Review(job, job.payload.title, details=job.payload_as(RevealPayload).details)


def _details(message: SafeMessage, trust_verdict: bool, zone: tzinfo | None) -> tuple[str, ...]:
    """Return what the owner judges by. The address stands first, as a name can say anything."""
    sender = message.sender
    if trust_verdict and is_authenticated(message.headers):
        verdict = "authenticated"
    elif failed := failed_checks(message.headers):
        verdict = f"NOT authenticated: it failed {' and '.join(failed)}"
    else:
        verdict = "NOT authenticated"
    lines = [
        f"From: {sender.email if sender else 'no address'} ({verdict})",
        f"Subject: {message.subject}",
        f"Received: {message.received.astimezone(zone):%d %b %Y, %H:%M}",
    ]
    if SPAM in message.labels:
        lines.append("It is in Spam.")
    if message.files:
        files = counted(len(message.files), "file")
        lines.append(f"Its {files} can then be read unmasked, for {REVEAL_SECONDS // 60} minutes.")
    return tuple(lines)
