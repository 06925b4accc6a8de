"""Running an approved item in the background, under a lease that is renewed while it works."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from typing import TypeVar

from mailward.config import Capability, snapshot
from mailward.errors import (
    Conflict,
    Invalid,
    LimitReached,
    MailwardError,
    NotAllowed,
    NotFound,
    Unavailable,
)
from mailward.jobs.records import Facts, Job, JobKind, Phase, Step, StepState
from mailward.jobs.table import LEASE_SECONDS
from mailward.jobs.workspace import Workspace
from mailward.policy.capabilities import LABELS
from mailward.providers.pacing import approved_work
from mailward.providers.protocol import Question

T = TypeVar("T")

_NEEDS = {
    JobKind.SEND: Capability.SEND,
    JobKind.CHANGE: Capability.ORGANIZE,
    JobKind.FILTER: Capability.FILTERS,
    JobKind.DELETE: Capability.DELETE,
}
_QUOTA_WAITS = 13
_log = logging.getLogger(__name__)
_GRACE_SECONDS = 1.5  # clients kill a server that lingers about two seconds after they hang up


class QuestionOpen(NotAllowed):
    """Google asks about an act that no person has approved. Nothing has happened yet."""

    def __init__(self, question: Question) -> None:
        super().__init__("Google asks the owner to confirm this.", "Tell the owner.")
        self.question = question


class Blocked(Exception):
    """The rules, or a failure that would repeat, stop the rest of an item."""

    def __init__(self, cause: MailwardError) -> None:
        self.cause = cause


@dataclass
class Run:
    work: Workspace
    job: Job
    lease: str
    stopping: bool = False

    def open_steps(self) -> list[Step]:
        """An unknown message is never submitted again; any other step is safe to repeat."""
        repeatable = self.job.kind is not JobKind.SEND
        return [
            step
            for step in self.work.jobs.steps(self.job)
            if step.state is StepState.PENDING or (repeatable and step.state is StepState.UNKNOWN)
        ]

    @contextmanager
    def claim(self, step: Step, **intent: object) -> Iterator[None]:
        """One durable transaction, before the request: the body adds the act's own checks."""
        store = self.work.store
        if self.stopping:
            raise asyncio.CancelledError
        with store.database.transaction(), snapshot():
            self.work.jobs.renew(self.job, self.lease)
            if self.work.jobs.steps(self.job, step.position)[0].state is not step.state:
                raise Conflict("It was cancelled.")
            try:
                self.work.stop_if_dry_run()
                self.work.stop_if_paused()
                self.work.require_current_fence()
                if needed := _NEEDS.get(self.job.kind):
                    self.work.permissions.require(
                        needed, scope=LABELS if needed is Capability.DELETE else ""
                    )
            except MailwardError as error:
                raise Blocked(error) from error
            yield
            self.work.jobs.update_step(self.job, step, StepState.CLAIMED, **intent)

    def record(self, step: Step, state: StepState, **facts: object) -> Step:
        return self.work.jobs.update_step(self.job, step, state, **facts)

    @contextmanager
    def ending_if_refused(self) -> Iterator[None]:
        """A request that Gmail would refuse again ends the item: there is nothing to resume."""
        store = self.work.store
        try:
            yield
        except (Invalid, NotFound) as error:
            with store.database.transaction():
                self.work.jobs.renew(self.job, self.lease)
                for step in self.work.jobs.steps(self.job):
                    if step.state in (StepState.PENDING, StepState.CLAIMED, StepState.UNKNOWN):
                        self.record(step, StepState.FAILED)
                self.work.jobs.update(self.job, {"problem": problem_facts(error)})


async def retry_on_quota(call: Callable[[], Awaitable[T]]) -> T:
    """No client waits on background work, so it can sit out Gmail's minute of quota."""
    for _ in range(_QUOTA_WAITS if current_run.get() else 0):
        with suppress(LimitReached):
            return await call()
        await asyncio.sleep(5)
    return await call()


current_run: ContextVar[Run | None] = ContextVar("current_run", default=None)


class Worker:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._running: dict[str, tuple[Run, asyncio.Task[None]]] = {}

    def launch(self, run: Run, perform: Callable[[Run], Awaitable[None]]) -> None:
        """The work outlives the call that started it, so a client's timeout cannot cut it off."""
        task = asyncio.create_task(self._run(run, perform))
        self._running[run.lease] = (run, task)
        task.add_done_callback(lambda _: self._running.pop(run.lease))

    async def pause(self, job: Job, seconds: float) -> None:
        """Sleep, but wake as soon as this process has finished the item."""
        if tasks := [task for run, task in self._running.values() if run.job.id == job.id]:
            await asyncio.wait(tasks, timeout=seconds)
        else:
            await asyncio.sleep(seconds)

    async def close(self) -> None:
        """Begin no further step, and give the one in flight a moment to end."""
        tasks = [task for _, task in self._running.values()]
        for run, _ in self._running.values():
            run.stopping = True
        if tasks:
            await asyncio.wait(tasks, timeout=_GRACE_SECONDS)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, run: Run, perform: Callable[[Run], Awaitable[None]]) -> None:
        current_run.set(run)
        renewing = asyncio.create_task(self._renew(run))
        stop: BaseException | None = None
        try:
            with approved_work():
                await perform(run)
        except (MailwardError, Blocked) as error:
            stop = error
        except Exception as error:
            _log.error("Item %s stopped on an unexpected %s", run.job.id, type(error).__name__)
            stop = Unavailable("Mailward met an internal error.", "Tell the owner.")
        finally:
            renewing.cancel()
            # If the database refuses, the lease lapses and leads to the same place.
            with suppress(MailwardError):
                self._end(run, stop)

    async def _renew(self, run: Run) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 3)
            with suppress(MailwardError):
                self._work.jobs.renew(run.job, run.lease)

    def _end(self, run: Run, stop: BaseException | None) -> None:
        store = self._work.store
        with store.database.transaction():
            self._work.jobs.renew(run.job, run.lease)
            self._work.jobs.release(run.job.id, run.lease)
            job = self._work.jobs.get(run.job.id)
            cause = stop.cause if isinstance(stop, Blocked) else stop
            if job.phase is Phase.STALLED and isinstance(cause, MailwardError):
                facts: Facts = {"problem": problem_facts(cause)}
                if isinstance(cause, QuestionOpen):
                    facts = {"question": asdict(cause.question), "reasons": [cause.message]}
                if isinstance(stop, Blocked | QuestionOpen):  # going on takes a fresh decision
                    job = self._work.jobs.update(job, facts, phase=Phase.WAITING, approver="")
                else:
                    job = self._work.jobs.update(job, facts)
            if job.kind is not JobKind.SEND:
                store.audit.record_item(job, job.kind, job.state)


def problem_facts(error: MailwardError) -> Facts:
    words = {"message": error.message, "hint": error.hint}
    return {"error": error.code, **words, "http_status": error.http_status}


def problem_of(facts: Facts) -> MailwardError | None:
    if not (problem := facts.get("problem")):
        return None
    kinds = {kind.code: kind for kind in MailwardError.__subclasses__()}
    error = kinds[problem["error"]](problem["message"], problem["hint"])
    error.http_status = problem["http_status"]
    return error
