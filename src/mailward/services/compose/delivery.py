"""Submits approved messages, finds those whose answer was lost, and cleans up after them."""

from contextlib import suppress
from dataclasses import replace

from mailward.errors import Conflict, Invalid, MailwardError, NotAllowed, NotFound
from mailward.features import Feature
from mailward.jobs.context import Blocked, JobContext, NeedsDecision
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler
from mailward.jobs.kinds import CleanupStep, JobKind, JobPayload, MessageStep, SendPayload
from mailward.jobs.records import Actor, Job, NewStep, Step, StepState
from mailward.jobs.worker import QuestionOpen, Run
from mailward.mail.outgoing.inspection import inspect
from mailward.policy.capabilities import COMPOSE
from mailward.providers.protocol import DraftRef, Ref
from mailward.services.compose.answers import later_answers
from mailward.services.compose.drafts import Drafts
from mailward.services.compose.followups import reason_to_skip
from mailward.services.compose.schedule import put_off, require_no_limit_bounce, require_on_time

ANSWERED = "Someone has written in its thread after the message that it answers."
_MAX_FAULTS_IN_A_ROW = 2


class Delivery:
    def __init__(self, context: JobContext, engine: Engine) -> None:
        self._context = context
        self._jobs = context.jobs
        self._engine = engine

    async def deliver(self, run: Run) -> None:
        """Send what is due. A message whose thread was answered goes back to the owner."""
        faults = 0
        await self._engine.look(run.job)
        for step in run.open_steps(MessageStep):
            if put_off(self._jobs, run.job):
                break
            fault = await self._deliver_one(run, step)
            faults = faults + 1 if fault else 0
            if fault and faults == _MAX_FAULTS_IN_A_ROW:
                raise fault  # Gmail is in trouble: keep the rest for later
        pending = self._jobs.steps(run.job, MessageStep, StepState.PENDING)
        if rest := [step.run_at for step in pending if not _overtaken(run.job, step)]:
            self._jobs.postpone(run.job, min(rest))
            put_off(self._jobs, run.job)
        elif pending:
            raise NeedsDecision(ANSWERED)

    async def look_in_sent(self, job: Job, step: Step[MessageStep]) -> None:
        """Settle an unknown message as sent if it is there. Not finding it proves nothing."""
        if ref := await self._find(job, step):
            self._record_sent(job, step, ref)

    async def _find(self, job: Job, step: Step[MessageStep]) -> Ref | None:
        match = None
        with suppress(MailwardError):
            if raw := self._jobs.content(job, step):
                match = await self._engine.writer.find_sent(raw, step.at)
        if match and not match.certain:
            self._jobs.update_step(job, step, probable=match.ref.id)
        return match.ref if match and match.certain else None

    async def _deliver_one(self, run: Run, step: Step[MessageStep]) -> MailwardError | None:
        """Send one message. Return a fault that the next one would probably meet too."""
        context, job, letter = self._context, run.job, step.payload
        if (raw := self._jobs.content(job, step)) is None:  # cancelled since the run began
            return None
        if job.payload_as(SendPayload).unless_answered and (
            reason := await reason_to_skip(context, letter, inspect(raw), job.created)
        ):
            with suppress(Conflict):  # it was cancelled meanwhile
                context.record(job, step, StepState.SKIPPED, skipped_because=reason)
            return None
        if _overtaken(job, step):
            return None
        await require_no_limit_bounce(context, job)
        await self._engine.writer.preflight()
        draft_changed = letter.draft and not await _is_unchanged(context, letter.draft)
        if answers := await later_answers(context.mail, letter):  # last, so that it is up to date
            step = self._jobs.update_step(job, step, answers=answers)
            if _overtaken(job, step):
                return None

        def check() -> None:
            if draft_changed:
                raise Conflict(
                    "The draft has been edited, sent or deleted since it was prepared.",
                    "Nothing was sent. Read the draft, and prepare it again if it is still wanted.",
                )
            require_on_time(context, step)

        claim = None
        try:
            with run.claim(step, check=check) as claim:
                cleanup = self._record_sent(job, step, await claim.send())
        except MailwardError as error:
            step = self._jobs.step(job, MessageStep, step.position)
            if isinstance(error, Blocked) or step.state is StepState.PENDING:
                raise
            if step.state is not StepState.UNKNOWN or not (ref := await self._find(job, step)):
                return error if claim and not isinstance(error, Invalid) else None
            cleanup = self._record_sent(job, step, ref)
        if cleanup:
            await self._engine.run(cleanup)
        return None

    def _record_sent(self, job: Job, step: Step[MessageStep], ref: Ref) -> Job | None:
        """Record a message as sent. Return its clean-up, queued in the same transaction."""
        context, has_draft = self._context, bool(step.payload.draft)
        with context.transaction():
            if not context.record(job, step, StepState.DONE, sent=ref, draft_remains=has_draft):
                return None
            steps, cleanup = [], CleanupStep(send_id=job.id, position=step.position)
            if (
                has_draft
                and context.can(Feature.DELETE_DRAFT)
                and context.granted.has_scope(COMPOSE)
            ):
                steps.append(NewStep(cleanup))
            if fence := context.mail.label or job.grant.fence:  # it is inside, even with no label
                context.store.own_mail(job.account, fence).note_sent(ref.id)
            if context.mail.label and context.can_label:
                steps.append(NewStep(replace(cleanup, message_id=ref.id)))
            payload, by = JobPayload(title="Clean up after a send"), job.approver or Actor.RULES
            return self._engine.queue(JobKind.CLEANUP, payload, steps, by) if steps else None


class Cleanup(JobHandler):
    """Removes the draft of a message that has left, and labels one sent under a fence."""

    def __init__(self, context: JobContext, drafts: Drafts) -> None:
        self._context = context
        self._drafts = drafts

    async def execute(self, run: Run) -> None:
        context = self._context
        for step in run.open_steps(CleanupStep):
            try:
                if message_id := step.payload.message_id:
                    with run.claim(step) as claim:
                        await claim.add_fence_label(message_id)
                    context.own.forget_sent(message_id)
                else:
                    await self._remove_draft(run, step)
            except (Conflict, NotAllowed, NotFound) as error:
                if isinstance(error, Blocked) and not isinstance(error, QuestionOpen):
                    raise
                context.record(run.job, step, StepState.FAILED)  # not worth asking the owner about

    async def _remove_draft(self, run: Run, step: Step[CleanupStep]) -> None:
        context = self._context
        send = context.jobs.get(step.payload.send_id)
        message = context.jobs.step(send, MessageStep, step.payload.position)
        draft = message.payload.draft
        current = draft and await context.mail.find_draft(draft.id)
        if draft and current and current.message_id != draft.message_id:
            raise Conflict("The owner has edited the draft since.")
        if current and message.payload.revises:  # what left is no copy of it, so undo needs one
            await self._drafts.discard(current.id)
        elif current:
            with run.claim(step) as claim:
                await claim.delete_draft(current.id)
        with context.transaction():
            context.record(run.job, step, StepState.DONE)
            context.jobs.update_step(send, message, draft_remains=False)


def _overtaken(job: Job, step: Step[MessageStep]) -> bool:
    """Return whether the message has an answer that the approving review did not show."""
    return not step.payload.answers.keys() <= set(job.payload.seen)


async def _is_unchanged(context: JobContext, draft: DraftRef) -> bool:
    current = await context.mail.find_draft(draft.id)
    return current is not None and current.message_id == draft.message_id
