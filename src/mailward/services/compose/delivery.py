"""Submitting approved messages, each at most once, and settling those whose answer was lost.

A message's claim is committed before its request. So a crash, at any point, leaves it either
untouched or claimed, and a claimed message is never submitted again: it becomes `unknown`.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime

from mailward import clock
from mailward.errors import (
    AnswerLost,
    Conflict,
    Invalid,
    LimitReached,
    MailwardError,
    NotAllowed,
)
from mailward.jobs.engine import REJECTION_LASTS_SECONDS
from mailward.jobs.records import BY_RULES, Job, Phase, Step, StepState
from mailward.jobs.worker import Blocked, QuestionOpen, Run, problem_facts, retry_on_quota
from mailward.jobs.workspace import Workspace
from mailward.mail.outgoing.inspection import inspect
from mailward.policy.capabilities import COMPOSE
from mailward.policy.recipients import check_recipients
from mailward.providers.protocol import Feature, Ref
from mailward.providers.writes import Sender
from mailward.services.compose.drafts import Drafts

_SENT_BLOCKS_SECONDS = 600
_MAX_FAULTS_IN_A_ROW = 2


def require_no_twin(work: Workspace, job: Job, step: Step, grant: bool = False) -> None:
    """Refuse a message whose content another item is sending, may have sent, or has just sent."""
    now = clock.now()
    for other, phase, state, at in work.jobs.twins(work.address, step.fingerprint):
        if other == job.id:
            continue
        queued = grant and state is StepState.PENDING and phase in (Phase.RUNNING, Phase.STALLED)
        if queued or state in (StepState.CLAIMED, StepState.UNKNOWN):
            raise Conflict(
                "The same message is being sent, or may have been sent already.",
                "Do not send it again. list_outbox shows how that send stands.",
            )
        if state is StepState.DONE and at > min(now - _SENT_BLOCKS_SECONDS, job.created):
            raise Conflict("The same message has just been sent.", "Do not send it again.")


def require_not_rejected(work: Workspace, step: Step) -> None:
    for _, _, state, at in work.jobs.twins(work.address, step.fingerprint):
        if state is StepState.REJECTED and at > clock.now() - REJECTION_LASTS_SECONDS:
            raise Conflict("The owner has rejected this message.", "Ask them what should change.")


class Delivery:
    def __init__(self, work: Workspace, drafts: Drafts, sender: Sender | None) -> None:
        self._work = work
        self._jobs = work.jobs
        self._drafts = drafts
        self._sender = sender

    @property
    def sender(self) -> Sender:
        if self._sender is None:
            raise NotAllowed("This account can no longer send.", "Tell the owner.")
        return self._sender

    async def deliver(self, run: Run, reasons: Callable[[Job], Sequence[str]]) -> None:
        """`reasons` tells why a person is needed, by the rules as they stand at that moment."""
        faults = 0
        for step in run.open_steps():
            fault = await self._deliver_one(run, step, reasons)
            faults = faults + 1 if fault else 0
            if fault and faults == _MAX_FAULTS_IN_A_ROW:
                raise fault  # Gmail is in trouble: keep the rest for the next confirm_send

    async def settle(self, job: Job) -> Job:
        """Look in Sent. Not finding a message proves nothing, so it then stays unknown."""
        if StepState.UNKNOWN not in job.counts:
            return job
        for step in self._jobs.steps(job):
            if step.state is StepState.UNKNOWN:
                await self._look_for(job, step)
        return self._jobs.get(job.id)

    async def _deliver_one(
        self, run: Run, step: Step, reasons: Callable[[Job], Sequence[str]]
    ) -> MailwardError | None:
        """Returns a fault that the next message would probably meet too."""
        work, job = self._work, run.job
        raw = self._jobs.content(job, step)
        if raw is None:  # cancelled since the run began
            return None
        recipients = [each.email for each in inspect(raw).recipients]
        await self.sender.preflight()
        try:
            await self._require_draft_unchanged(step)
        except Conflict as error:
            self._fail(run, step, error)
            return None
        try:
            with run.claim(step):
                require_no_twin(work, job, step)
                check_recipients(recipients, work.rules().send)
                if job.approver == BY_RULES and (why := reasons(job)):
                    raise Blocked(NotAllowed(why[0], "Call confirm_send again to ask the owner."))
                work.budgets.spend("send", 1, f"{job.id}/{step.position}")
                work.store.audit.record_item(job, "send", "sending", step.facts)
        except LimitReached as error:
            raise Blocked(error) from error
        except (Conflict, NotAllowed) as error:
            self._fail(run, step, error)
            return None
        return await self._submit(run, step, raw)

    async def _submit(self, run: Run, step: Step, raw: bytes) -> MailwardError | None:
        job = run.job
        try:
            ref = await self.sender.send(raw, step.facts["thread_id"])
        except QuestionOpen:
            with self._work.store.database.transaction():
                run.record(step, StepState.PENDING)
                self._work.ledger.reduce_to(f"{job.id}/{step.position}", "send", 0)
            raise
        except AnswerLost as error:
            step = self._finish(job, step, StepState.UNKNOWN)
            return None if await self._look_for(job, step) else error
        except MailwardError as error:
            self._finish(job, step, StepState.FAILED, problem=problem_facts(error))
            return None if isinstance(error, Invalid) else error
        await self._sent(job, step, ref)
        return None

    async def _look_for(self, job: Job, step: Step) -> bool:
        raw = self._jobs.content(job, step)
        if not (self._sender and raw):
            return False
        try:
            sighting = await self._sender.find_sent(raw, datetime.fromtimestamp(step.at, UTC))
        except MailwardError:
            return False
        if sighting and sighting.certain:
            await self._sent(job, step, sighting.ref)
        elif sighting:
            with self._work.store.database.transaction():
                if self._jobs.steps(job, step.position)[0].state is StepState.UNKNOWN:
                    self._jobs.update_step(job, step, StepState.UNKNOWN, probable=sighting.ref.id)
        return bool(sighting and sighting.certain)

    async def _sent(self, job: Job, step: Step, ref: Ref) -> None:
        work = self._work
        self._finish(job, step, StepState.DONE, sent=asdict(ref))
        await work.mail.adopt_sent(ref.id, work.can_label)
        if not (draft := step.facts["draft"]):
            return
        removed = False
        if work.can(Feature.DELETE_DRAFT) and work.permissions.has_scope(COMPOSE):
            with suppress(MailwardError):
                await self._require_draft_unchanged(step)
                if step.facts.get("revises"):  # what left is no copy of it, so undo needs one
                    await self._drafts.discard(draft["id"])
                else:
                    await retry_on_quota(lambda: work.mail.delete_draft(draft["id"]))
                removed = True
        if not removed:
            self._jobs.update_step(job, step, StepState.DONE, draft_remains=True)

    async def _require_draft_unchanged(self, step: Step) -> None:
        if draft := step.facts["draft"]:
            now = await retry_on_quota(lambda: self._work.mail.find_draft(draft["id"]))
            if now is None or now.message_id != draft["message_id"]:
                raise Conflict(
                    "The draft has been edited, sent or deleted since it was prepared.",
                    "Nothing was sent. Read the draft, and prepare it again if it is still wanted.",
                )

    def _fail(self, run: Run, step: Step, error: MailwardError) -> None:
        """For a message that was never claimed. One that has been cancelled since stays so."""
        job = run.job
        with self._work.store.database.transaction():
            self._jobs.renew(job, run.lease)
            if self._jobs.steps(job, step.position)[0].state is StepState.PENDING:
                self._finish(job, step, StepState.FAILED, problem=problem_facts(error))

    def _finish(self, job: Job, step: Step, state: StepState, **facts: object) -> Step:
        with self._work.store.database.transaction():
            current = self._jobs.steps(job, step.position)[0]
            if current.state is StepState.DONE:  # another process found it in Sent first
                return current
            step = self._jobs.update_step(job, step, state, **facts)
            self._work.store.audit.record_item(job, "send", job.state_of(step), step.facts)
        return step
