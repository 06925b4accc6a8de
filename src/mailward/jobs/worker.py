"""Runs approved jobs, each under a lease that is renewed while it works."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

from mailward import clock
from mailward.config import Capability
from mailward.errors import Invalid, MailwardError, NotFound, RateLimited, Unavailable
from mailward.jobs.context import Announce, Blocked, JobContext, NeedsDecision
from mailward.jobs.kinds import Problem, StepPayload
from mailward.jobs.records import Job, NewStep, Phase, S, Step, StepState
from mailward.jobs.table import LEASE_SECONDS
from mailward.jobs.writer import Claim, Cost, Lease, Writer
from mailward.policy.budgets import BudgetSpent
from mailward.providers.pacing import approved_work
from mailward.providers.protocol import Question

T = TypeVar("T")

_LONGEST_WAIT = 120  # for a longer one the job is put down, and any process takes it up
_FIRST_BACKOFF = 15
_GRACE_SECONDS = 1.5  # clients kill a server that lingers about two seconds after they hang up
_log = logging.getLogger(__name__)


class QuestionOpen(NeedsDecision):
    """Google asks about an act that no person has approved. Nothing has happened yet."""

    def __init__(self, question: Question) -> None:
        super().__init__("Google asks the owner to confirm this.", "Tell the owner.")
        self.question = question


@dataclass(frozen=True)
class Run:
    """One process's turn at a job."""

    _worker: "Worker"
    lease: Lease

    @property
    def job(self) -> Job:
        return self.lease.job

    def open_steps(self, of_type: type[S]) -> list[Step[S]]:
        """Return the steps that are due. An unknown one is among them only if it is repeatable."""
        again = [StepState.UNKNOWN] if self.job.traits.repeatable else []
        steps = self._worker.context.jobs.steps(self.job, of_type, StepState.PENDING, *again)
        return [step for step in steps if step.run_at <= clock.now()]

    def claim(
        self,
        step: Step[S],
        cost: Cost | None = None,
        check: Callable[[], object] | None = None,
        **intent: Any,
    ) -> AbstractContextManager[Claim[S]]:
        """Claim a step at the write gate. See `Writer.claim`."""
        if self._worker.stopping:
            raise asyncio.CancelledError
        return self._worker.writer.claim(self.lease, step, cost, check, **intent)

    def claim_new(
        self,
        payload: S,
        cost: Cost | None = None,
        old: bytes | None = None,
        check: Callable[[], object] | None = None,
    ) -> AbstractContextManager[Claim[S]]:
        """Add a step and claim it. `old` is the content that it will replace, kept for undo."""
        step = self._worker.context.jobs.add_step(self.job, NewStep(payload, old))
        return self.claim(step, cost, check)

    async def wait_as_told(self, refusal: RateLimited) -> None:
        """Wait out a short refusal for rate, which does not make the job late. Raise a long one."""
        context = self._worker.context
        if refusal.retry_after > _LONGEST_WAIT or clock.now() > self.job.expires:
            raise refusal
        await clock.sleep(refusal.retry_after)
        job = context.jobs.get(self.job.id)
        if not context.store.resumed_since(job.run_at):  # which the next claim must still see
            context.jobs.postpone(job, min(job.run_at + refusal.retry_after, clock.now()))


current_run: ContextVar[Run | None] = ContextVar("current_run", default=None)
"""The approved job that this task is running."""

Execute = Callable[[Run], Awaitable[None]]


async def retry_on_quota(call: Callable[[], Awaitable[T]]) -> T:
    """Repeat a call that is refused for rate, if it is part of an approved job."""
    while run := current_run.get():
        try:
            return await call()
        except RateLimited as error:
            await run.wait_as_told(error)
    return await call()


class Worker:
    def __init__(self, context: JobContext, writer: Writer, announce: Announce) -> None:
        self.context = context
        self.writer = writer
        self.announce = announce
        self.stopping = False
        self._tasks: dict[asyncio.Task[None], str] = {}  # with the ids of their jobs

    def lease(self, job: Job, needs: Collection[Capability]) -> Run:
        token = self.context.jobs.lease(job)
        return Run(self, Lease(self.context.jobs.update(job, problem=None), token, needs))

    def launch(self, run: Run, execute: Execute) -> None:
        """Run a job in the background, so that a client's timeout cannot cut it off."""
        task = asyncio.create_task(self.run(run, execute))
        self._tasks[task] = run.job.id
        task.add_done_callback(self._tasks.pop)

    async def run(self, run: Run, execute: Execute) -> None:
        """Run a job until it ends or stops. What stopped it is stored with the job."""
        outer = current_run.set(run)
        try:
            async with self.holding(run):
                with approved_work():
                    await retry_on_quota(lambda: execute(run))
        except MailwardError:
            pass
        except Exception as error:
            _log.error("Job %s stopped on an unexpected %s", run.job.id, type(error).__name__)
        finally:
            current_run.reset(outer)
        with suppress(MailwardError):
            if (job := self.context.jobs.get(run.job.id)).phase is Phase.WAITING:
                await self.announce(job)

    @asynccontextmanager
    async def holding(self, run: Run) -> AsyncIterator[None]:
        """Renew the lease during the block, and release it afterwards."""
        renewing = asyncio.create_task(self._renew(run.lease))
        stop: MailwardError | None = None
        try:
            yield
        except Exception as error:
            internal = Unavailable("Mailward met an internal error.", "Tell the owner.")
            stop = error if isinstance(error, MailwardError) else internal
            raise
        finally:
            renewing.cancel()
            with suppress(MailwardError):  # then the lease lapses, to the same effect
                self._release(run, stop)
            self.context.jobs.let_lapse(run.lease.token)

    async def sleep_on(self, job: Job, seconds: float) -> None:
        """Sleep, but wake as soon as this process has finished the job."""
        if tasks := [task for task, job_id in self._tasks.items() if job_id == job.id]:
            await asyncio.wait(tasks, timeout=seconds)
        else:
            await asyncio.sleep(seconds)

    async def close(self) -> None:
        """Begin no further step, and give the ones in flight a moment to end."""
        self.stopping = True
        if tasks := list(self._tasks):
            await asyncio.wait(tasks, timeout=_GRACE_SECONDS)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _renew(self, lease: Lease) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 3)
            with suppress(MailwardError):
                self.context.jobs.renew(lease.job.id, lease.token)

    def _release(self, run: Run, stop: MailwardError | None) -> None:
        context, jobs, job = self.context, self.context.jobs, run.job
        with context.transaction():
            if not jobs.renew(job.id, run.lease.token):
                return
            final = isinstance(stop, Invalid | NotFound)  # it would be refused again
            if stop and final:
                jobs.update(job, problem=Problem.of(stop))
                for step in run.open_steps(StepPayload):
                    # One that may have taken effect stays unknown, so that undo looks for it.
                    if step.state is StepState.PENDING or not job.traits.undoable:
                        context.record(job, step, StepState.FAILED)
            jobs.release(job.id, run.lease.token)
            if stop and jobs.get(job.id).phase is Phase.STALLED:
                if final and job.traits.undoable:
                    jobs.close(job)
                else:
                    self.stall(job, stop)
            if job.traits.asks_owner and not job.traits.itemized:
                context.log(job, job.kind, jobs.get(job.id).state)

    def stall(self, job: Job, cause: MailwardError) -> None:
        """Store why the rest was not done. It goes back to the owner, or is tried again later."""
        context, jobs, now = self.context, self.context.jobs, clock.now()
        if isinstance(cause, QuestionOpen):
            jobs.update(job, question=cause.question)
        if isinstance(cause, NeedsDecision):
            job = jobs.update(job, reasons=[cause.message], problem=None)
        else:
            job = jobs.update(job, problem=Problem.of(cause))
        if isinstance(cause, Blocked | BudgetSpent) and job.traits.asks_owner:
            jobs.ask(job, context.lifetime)
        elif cause.retry_after:
            until = datetime.fromtimestamp(now + cause.retry_after, context.zone)
            hint = f"The rest stays approved, and goes on by itself on {until:%d %b at %H:%M}."
            jobs.update(job, problem=replace(Problem.of(cause), hint=hint))
            jobs.postpone(job, until.timestamp())
        else:
            # Each try may cost a message or two, so tries get rarer, until the job is late.
            lost = job.counts.get(StepState.FAILED, 0) + job.counts.get(StepState.UNKNOWN, 0)
            wait = max(_FIRST_BACKOFF * 2**lost, now - job.run_at)
            late = job.run_at + context.rules().approval.late_minutes * 60 + 1
            jobs.back_off(job, min(now + wait, late) if job.traits.asks_owner else now + wait)
