"""The one path from a staged job to a running one: who must agree, and what they decided.

A staged job becomes approved only in `_start`, in the transaction that found that it may.
"""

import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from mailward import clock
from mailward.config import Capability
from mailward.errors import Conflict, Invalid, MailwardError, NotAllowed
from mailward.jobs.context import Announce, Blocked, JobContext, NeedsDecision
from mailward.jobs.duplicates import StillClaimed, require_no_claimant
from mailward.jobs.handler import JobHandler
from mailward.jobs.kinds import KINDS, JobKind, JobPayload, StepPayload
from mailward.jobs.records import Actor, Job, Phase, StepState
from mailward.jobs.rejections import require_not_rejected
from mailward.jobs.review import Review
from mailward.jobs.staging import Staging, digest_of, too_many
from mailward.jobs.worker import Run, Worker
from mailward.jobs.writer import Writer
from mailward.providers.protocol import ALLOW_ALWAYS

Watch = Callable[[Job], Awaitable[None]]

MAX_WAITING = 50
_POLL_SECONDS = 0.1
_OWN_WORK_SECONDS = 40  # clients give up on a call after about a minute
_HOLD_SECONDS = 90  # a tab in the background may report only once a minute


class Engine(Staging):
    """Decides and starts the jobs of one account. What differs by kind is in `handlers`."""

    def __init__(self, context: JobContext, writer: Writer, announce: Announce) -> None:
        super().__init__(context)
        self._worker = Worker(context, writer, announce)
        self.writer = writer
        self.handlers: dict[JobKind, JobHandler] = {}

    def unfinished(self) -> list[Job]:
        """Return the jobs that wait, run or are unsettled, of those that this grant covers."""
        kinds = [kind for kind in JobKind if KINDS[kind].asks_owner]
        return [
            job
            for job in self.recent(*kinds, seconds=0)
            if job.phase is not Phase.PREPARED
            and (job.phase is not Phase.CLOSED or job.state == "unknown")
            and self.needs(job) <= self._context.permissions.allowed
        ]

    def needs(self, job: Job) -> set[Capability]:
        return self.handlers[job.kind].needs(job)

    async def review(self, job: Job) -> Review:
        review = await self.handlers[job.kind].review(job)
        reasons = (*job.payload.reasons, *review.reasons)
        return replace(review, reasons=reasons, question=job.payload.question)

    # Deciding

    def request(self, job: Job) -> Job:
        """Take the model's go-ahead: run the job if the rules allow that, else ask the owner."""
        with self._context.transaction():
            job = self._jobs.get(job.id)
            if job.phase in (Phase.RUNNING, Phase.CLOSED):
                return job
            self._require_writes_allowed(job)
            if (job := self._recheck(job)).undecided:
                if job.payload.question:
                    return job
                if job.phase is Phase.PREPARED:
                    require_not_rejected(self._context, job)
                if reasons := self._reasons_to_ask(job):
                    return self.ask(job, reasons)
                job = self._start(self._jobs.update(job, seen=()), Actor.RULES)
        return self._launch(job)

    def ask(self, job: Job, reasons: Sequence[str]) -> Job:
        """Put a job before the owner."""
        with self._context.transaction():
            if job.phase is Phase.PREPARED:
                if self._jobs.count(job.account, Phase.WAITING) >= MAX_WAITING:
                    raise too_many(MAX_WAITING, "waiting for the owner")
                self._log(job, "ask", "waiting", Actor.MODEL)
            self._jobs.ask(job, self._context.lifetime)
            return self._jobs.update(job, reasons=list(reasons), problem=None)

    def approve(
        self,
        job: Job,
        digest: str,
        by: Actor,
        skip: Collection[int] = (),
        choice: str = "",
        seen: Collection[str] = (),
    ) -> Job:
        """Take a person's yes to what `digest` stands for.

        `skip` are the positions that they unticked, and `seen` comes from the review that they saw.
        """
        self.require_channel(by)
        with self._context.transaction():
            job = self._decidable(job)
            require_digest(job, digest)
            self._require_writes_allowed(job)
            question = job.payload.question
            if choice and choice not in dict(question.choices if question else ()):
                raise Invalid("That is not one of Google's choices.", "Pick one that is offered.")
            self._leave_out(job, skip, by)
            job = self._jobs.update(job, choice=choice, seen=list(seen))
            if job.traits.itemized and StepState.PENDING not in job.counts:
                return self.reject(job, by)
            self._log(job, "approve", by, by)
            job = self._start(job, by)
        return self._launch(job)

    def reject(self, job: Job, by: Actor, note: str = "") -> Job:
        with self._context.transaction():
            job = self.end(job, "rejected", StepState.REJECTED, by)
            return self._jobs.update(job, note=note) if note else job

    def cancel(self, job: Job, by: Actor) -> Job:
        """Withdraw whatever has not begun. A request that is in flight cannot be called back."""
        with self._context.transaction():
            job = self._jobs.get(job.id)
            if job.phase is Phase.RUNNING and StepState.PENDING in job.counts:
                self._log(job, "cancel", f"cancelled ({by})", by)
                self._jobs.cancel_rest(job)
            elif job.ending != "cancelled":
                self.end(job, "cancelled", StepState.CANCELLED, by)
            if by is not Actor.MODEL:
                self._jobs.update(job, cancelled_by_owner=True)
            return self._jobs.get(job.id)

    def end(
        self, job: Job, ending: str, rest: StepState, by: Actor, skip: Collection[int] = ()
    ) -> Job:
        """Close a job that is not running. Its pending steps take the state `rest`."""
        with self._context.transaction():
            job = self._decidable(job)
            self._leave_out(job, skip, by)
            self._log(
                job, "cancel" if rest is StepState.CANCELLED else "reject", f"{rest} ({by})", by
            )
            self._jobs.close(job, ending, rest)
            return self._jobs.get(job.id)

    def hold(self, job: Job) -> None:
        """Keep a job that the owner has open from expiring, and from going on without them."""
        until = min(clock.now() + _HOLD_SECONDS, job.created + job.traits.lifetime)
        with self._context.transaction(durable=False):
            job = self._jobs.get(job.id)
            stopped = job.phase is Phase.STALLED and job.run_at <= clock.now() and not job.scheduled
            if stopped and job.traits.asks_owner:
                self._jobs.ask(job, self._context.lifetime)
                self._jobs.update(job, reasons=["It was interrupted. Nothing is done twice."])
            elif job.undecided and job.expires < until:
                self._jobs.set_expiry(job, until)

    def issue_nonce(self, job: Job, seen: Collection[str]) -> str:
        """Return a nonce for the client's dialog. It is good for one answer, and ends any other."""
        nonce = secrets.token_urlsafe(24)
        with self._context.transaction():
            if self._jobs.get(job.id).undecided:
                self._jobs.set_nonce(job, digest_of(nonce, job.digest))
                self._jobs.update(job, seen=list(seen))
        return nonce

    def answer(self, job: Job, nonce: str, approve: bool | None) -> Job:
        """Take the client's answer. Anything but an explicit one only uses up the nonce."""
        self.require_channel(Actor.CLIENT)
        genuine = self._jobs.spend_nonce(job, digest_of(nonce, job.digest))
        shown, job = job.digest, self._jobs.get(job.id)
        if not genuine or approve is None or job.phase is not Phase.WAITING:
            return job
        if approve:
            always = job.payload.question and job.payload.question.offers_always
            choice = ALLOW_ALWAYS if always else ""
            return self.approve(job, shown, Actor.CLIENT, (), choice, job.payload.seen)
        return self.reject(job, Actor.CLIENT)

    def require_channel(self, by: Actor) -> None:
        if by not in self._context.rules().approval.channels:
            raise NotAllowed(
                f"Approving through the {by} is switched off.",
                "Use a channel that approval.channels lists in config.toml.",
            )

    # Running

    @asynccontextmanager
    async def at_once(
        self, kind: JobKind, payload: JobPayload, *needs: Capability
    ) -> AsyncIterator[Run]:
        """Run the block as a job that needs no approval. It adds steps with `Run.claim_new`."""
        with self._context.transaction(durable=False):
            self._context.require_writes_allowed()
            run = self._worker.lease(self.queue(kind, payload, (), Actor.RULES), needs)
        async with self._worker.holding(run):
            yield run

    def resume(self, job: Job) -> Job:
        """Start an approved job in the background, if it is due and its approval still holds."""
        with self._context.transaction():
            job = self._recheck(self._jobs.get(job.id))
        return self._launch(job)

    async def run(self, job: Job) -> None:
        """Run a job that has just been queued, in this task."""
        if run := self._lease(job):
            await self._worker.run(run, self.handlers[job.kind].execute)

    async def wait(
        self, job: Job, seconds: float, watch: Watch | None = None, since: float | None = None
    ) -> Job:
        """Wait until the job has ended, for at most `seconds`. Work under way gets longer."""
        started = since or time.monotonic()
        while True:
            job = self._jobs.get(job.id)
            if job.phase is Phase.STALLED and not job.payload.problem:  # its process has gone
                job = self.resume(job)
            if watch:
                await watch(job)
            patience = {
                Phase.WAITING: 0 if job.payload.problem else seconds,
                Phase.RUNNING: max(seconds, _OWN_WORK_SECONDS),
            }
            if time.monotonic() - started >= patience.get(job.phase, 0):
                return job
            await self._worker.sleep_on(job, _POLL_SECONDS)

    async def finish(self, job: Job, watch: Watch | None = None) -> Job:
        """Wait for as long as the job runs."""
        while job.phase is Phase.RUNNING:
            job = await self.wait(job, 0, watch)
        return job

    def raise_problem(self, job: Job) -> None:
        """Raise what stopped a job, if it has done nothing."""
        untouched = not {StepState.DONE, StepState.UNKNOWN} & set(job.counts)
        if not (untouched and job.payload.problem) or job.phase is Phase.RUNNING:
            return
        error = job.payload.problem.as_error()
        if job.phase is Phase.STALLED:
            if error.retry_after:  # it is only held
                return
            error.hint += " It stays approved, and Mailward tries it again by itself."
        raise error

    async def look(self, job: Job) -> Job:
        """Settle by reading the mailbox those unknown steps that no run will take up again."""
        if StepState.UNKNOWN not in job.counts:
            return job
        if job.phase is Phase.CLOSED or not job.traits.repeatable:
            for step in self._jobs.steps(job, StepPayload, StepState.UNKNOWN):
                try:
                    require_no_claimant(self._context.store.home, job, step)
                except StillClaimed:
                    if not job.traits.itemized:  # looking never declares a message unsent
                        continue
                await self.handlers[job.kind].look(job, step)
        return self._jobs.get(job.id)

    async def close(self) -> None:
        await self._worker.close()

    def _reasons_to_ask(self, job: Job) -> Sequence[str]:
        reasons = self.handlers[job.kind].approval_reasons(job)
        return [job.traits.always_asks] if job.traits.always_asks else reasons

    def _start(self, job: Job, by: Actor) -> Job:
        self.handlers[job.kind].reserve(job, by)
        job = self._jobs.get(job.id)  # the handler may have set its times
        run_at = max(job.run_at, clock.now()) if job.undecided or job.scheduled else clock.now()
        return self._jobs.approve(job, by, run_at, self._context.lifetime)

    def _recheck(self, job: Job) -> Job:
        """Send a stalled job that is due back to the owner, if its approval no longer holds."""
        if job.phase is not Phase.STALLED or job.run_at > clock.now() or not job.traits.asks_owner:
            return job
        try:
            self._context.require_timely(job)
            by_rules = job.approver is Actor.RULES
            if by_rules and (reasons := self._reasons_to_ask(job)):
                raise NeedsDecision(" ".join(reasons))
        except MailwardError as error:
            self._worker.stall(job, error if isinstance(error, Blocked) else Blocked(error.message))
        return self._jobs.get(job.id)

    def _launch(self, job: Job) -> Job:
        if run := self._lease(job):
            self._worker.launch(run, self.handlers[job.kind].execute)
        return self._jobs.get(job.id)

    def _lease(self, job: Job) -> Run | None:
        with self._context.transaction():
            job = self._jobs.get(job.id)
            if job.phase is not Phase.STALLED or job.run_at > clock.now() or self._worker.stopping:
                return None
            return self._worker.lease(job, self.needs(job))

    def _decidable(self, job: Job) -> Job:
        job = self._jobs.get(job.id)
        if not job.decidable:
            raise Conflict(f"This is already {job.state}.", "It was left as it is.")
        return job

    def _require_writes_allowed(self, job: Job) -> None:
        if job.traits.writes:
            self._context.require_writes_allowed(state=job.state)

    def _leave_out(self, job: Job, positions: Collection[int], by: Actor) -> None:
        if not positions:
            return
        if not job.traits.itemized:
            raise Invalid("Only messages of a send can be left out.", "Approve or reject it whole.")
        for step in self._jobs.steps(job, StepPayload, StepState.PENDING):
            if step.position in positions:
                self._jobs.update_step(job, step, StepState.REJECTED)
                self._context.log(job, "reject", "unticked", step, by)


def require_digest(job: Job, digest: str) -> None:
    if digest != job.digest:
        raise Invalid(
            "The digest does not match what was prepared. Nothing was done.",
            "Use the digest that came with this id.",
        )
