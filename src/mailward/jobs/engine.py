"""The one path from staging an act to running it: who must agree, and who runs it.

An item starts running only in `_start`, in the same transaction that found it allowed to.
"""

import hashlib
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import Literal, Protocol

from mailward import clock
from mailward.errors import Conflict, Invalid, LimitReached, NotAllowed, NotFound, not_found
from mailward.jobs.records import BY_RULES, Facts, Job, JobKind, NewStep, Phase, StepState
from mailward.jobs.review import Review
from mailward.jobs.worker import Run, Worker, problem_of
from mailward.jobs.workspace import Workspace
from mailward.store.database import DAY

Channel = Literal["page", "terminal", "client"]
Watch = Callable[[Job], Awaitable[None]]

MAX_PREPARED, MAX_WAITING = 200, 50
_POLL_SECONDS = 0.1
REJECTION_LASTS_SECONDS = 3600
_OWN_WORK_SECONDS = 40  # clients give up on a call after about a minute
_HOLD_SECONDS = 90  # a tab in the background may report only once a minute


class JobHandler(Protocol):
    """One kind of thing that may need the owner."""

    def reasons(self, job: Job) -> Sequence[str]:
        """Why a person must decide; none if the rules suffice. Raises if the rules forbid it."""

    def admit(self, job: Job, by_person: bool) -> None:
        """Check the rules and charge the budgets, inside the transaction that starts it."""

    async def perform(self, run: Run) -> None: ...

    async def review(self, job: Job) -> Review: ...


def digest_of(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Engine:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._jobs = work.jobs
        self._audit = work.store.audit
        self._runner = Worker(work)
        self.handlers: dict[JobKind, JobHandler] = {}

    def stage(
        self,
        kind: JobKind,
        facts: Facts,
        steps: Sequence[NewStep],
        content: object,
        digest: str = "",
    ) -> Job:
        """Store an act, or return the open item that has the same `content`."""
        work = self._work
        key = digest_of(kind, work.grant.fence, work.grant.tool_set, content)
        with work.store.database.transaction():
            for twin in self._jobs.with_content(work.address, key):
                if twin.undecided or kind is not JobKind.SEND:
                    return twin
            if self._jobs.count(work.address, Phase.PREPARED) >= MAX_PREPARED:
                raise _too_many(MAX_PREPARED, "prepared")
            return self._jobs.add(
                account=work.address,
                kind=kind,
                grant=work.grant,
                digest=digest or digest_of(work.address, key),
                content_key=key,
                lifetime=self._lifetime,
                facts=facts,
                steps=steps,
            )

    def get(self, job_id: str, kinds: Collection[JobKind], name: str = "item") -> Job:
        """An item of another account, or from outside the fence, does not exist."""
        with suppress(NotFound):
            if self._jobs.account_of(job_id) == self._work.address:
                job = self._jobs.get(job_id)
                if job.kind in kinds and self._in_view(job):
                    return job
        raise not_found(name)

    def recent(self, *kinds: JobKind, seconds: float = DAY) -> list[Job]:
        return list(filter(self._in_view, self._jobs.recent(kinds, seconds, self._work.address)))

    def request(self, job: Job) -> Job:
        """The model's go-ahead: run it if the rules allow that, else wait for the owner."""
        with self._work.store.database.transaction():
            job = self._jobs.get(job.id)
            if job.phase in (Phase.RUNNING, Phase.CLOSED):
                return job
            self._require_running_allowed(job)
            if job.phase is Phase.STALLED:
                run = self._start(job, job.approver)
            elif job.facts.get("question"):
                return job
            elif reasons := self.handlers[job.kind].reasons(job):
                self._require_not_rejected(job)
                return self.make_wait(job, reasons)
            else:
                self.handlers[job.kind].admit(job, by_person=False)
                run = self._start(job, BY_RULES)
        return self._launch(run)

    def approve(
        self,
        job: Job,
        digest: str,
        channel: Channel,
        skip: Collection[int] = (),
        choice: str = "",
    ) -> Job:
        """A person's yes to what `digest` stands for. `skip`: positions that they unticked."""
        self.require_channel(channel)
        with self._work.store.database.transaction():
            job = self._jobs.get(job.id)
            require_digest(job, digest)
            if not job.decidable:
                raise Conflict(f"This is already {job.state}.", "Nothing more was done.")
            self._require_running_allowed(job)
            offered = dict((job.facts.get("question") or {}).get("choices", ()))
            if choice and choice not in offered:
                raise Invalid("That is not one of Google's choices.", "Pick one that is offered.")
            if skip:
                self._leave_out(job, skip)
            job = self._jobs.update(job, {"choice": choice})
            if job.kind is JobKind.SEND and StepState.PENDING not in job.counts:
                return self.reject(job, channel)
            self.handlers[job.kind].admit(job, by_person=True)
            self._record(job, "approve", channel)
            run = self._start(job, channel)
        return self._launch(run)

    def reject(self, job: Job, channel: Channel, note: str = "") -> Job:
        with self._work.store.database.transaction():
            job = self.end(job, "rejected", StepState.REJECTED, channel)
            return self._jobs.update(job, {"note": note}) if note else job

    def cancel(self, job: Job) -> Job:
        """Withdraw whatever has not begun. A message that is in flight cannot be called back."""
        with self._work.store.database.transaction():
            job = self._jobs.get(job.id)
            if job.ending == "cancelled":
                return job
            if job.phase is Phase.RUNNING and StepState.PENDING in job.counts:
                for step in self._jobs.steps(job):
                    if step.state is StepState.PENDING:
                        self._jobs.update_step(job, step, StepState.CANCELLED)
                self._record(job, "cancel", "cancelled")
                return self._jobs.update(job, ending="cancelled")
            return self.end(job, "cancelled", StepState.CANCELLED, "model")

    def end(
        self, job: Job, ending: str, rest: StepState, by: str, skip: Collection[int] = ()
    ) -> Job:
        with self._work.store.database.transaction():
            job = self._jobs.get(job.id)
            if not job.decidable:
                raise Conflict(f"This is already {job.state}.", "It was left as it is.")
            if skip:
                self._leave_out(job, skip)
            self._record(job, "cancel" if by == "model" else "reject", f"{rest} ({by})")
            self._jobs.close(job.id, ending, rest)
            return self._jobs.get(job.id)

    def hold(self, job: Job) -> None:
        """The owner has it open, so it does not expire just yet."""
        until = clock.now() + _HOLD_SECONDS
        with self._work.store.database.transaction(durable=False):
            job = self._jobs.get(job.id)
            if job.phase is not Phase.CLOSED and job.expires < until:
                self._jobs.update(job, expires=until)

    def issue_nonce(self, job: Job) -> str:
        """For the client channel: good for one answer about this item, and replaces any other."""
        nonce = secrets.token_urlsafe(24)
        self._jobs.update(job, nonce=digest_of(nonce, job.digest))
        return nonce

    def answer(self, job: Job, nonce: str, approve: bool | None) -> Job:
        """Take the client's answer. Anything but an explicit one only uses up the nonce."""
        self.require_channel("client")
        genuine = self._jobs.spend_nonce(job, digest_of(nonce, job.digest))
        job = self._jobs.get(job.id)
        if not genuine or approve is None or job.phase is not Phase.WAITING:
            return job
        if approve:
            return self.approve(job, job.digest, "client")
        return self.reject(job, "client")

    async def wait(
        self, job: Job, seconds: float, watch: Watch | None = None, since: float | None = None
    ) -> Job:
        """Until it has ended, for at most `seconds`; work that is under way gets longer."""
        started = since or time.monotonic()
        while True:
            job = self._jobs.get(job.id)
            if watch:
                await watch(job)
            patience = {
                Phase.WAITING: 0 if job.facts.get("problem") else seconds,
                Phase.RUNNING: max(seconds, _OWN_WORK_SECONDS),
            }
            if time.monotonic() - started >= patience.get(job.phase, 0):
                return job
            await self._runner.pause(job, _POLL_SECONDS)

    async def finish(self, job: Job, watch: Watch | None = None) -> Job:
        """For the owner's commands, which have no client to keep waiting."""
        while job.phase is Phase.RUNNING:
            job = await self.wait(job, 0, watch)
        return job

    def raise_problem(self, job: Job) -> None:
        """If the rules or the provider stopped an item before it did anything, say why."""
        untouched = not {StepState.DONE, StepState.UNKNOWN} & set(job.counts)
        if untouched and job.phase is not Phase.RUNNING and (problem := problem_of(job.facts)):
            raise problem

    def require_channel(self, channel: Channel) -> None:
        if channel not in self._work.rules().approval.channels:
            raise NotAllowed(
                f"Approving through the {channel} is switched off.",
                "Use a channel that approval.channels lists in config.toml.",
            )

    async def close(self) -> None:
        await self._runner.close()

    @property
    def _lifetime(self) -> float:
        return self._work.rules().approval.expires_minutes * 60

    def _in_view(self, job: Job) -> bool:
        fence = self._work.grant.fence
        return not fence or job.grant.fence.casefold() == fence.casefold()

    def _require_running_allowed(self, job: Job) -> None:
        if job.kind is not JobKind.QUESTION:
            self._work.stop_if_dry_run(state=job.state)
            self._work.stop_if_paused()

    def _require_not_rejected(self, job: Job) -> None:
        """The owner is not asked again about what they have just rejected."""
        if job.kind is JobKind.SEND:
            return  # the outbox judges each message on its own
        for other in self._jobs.recent([job.kind], REJECTION_LASTS_SECONDS, job.account):
            if other.digest == job.digest and StepState.REJECTED in other.counts:
                note = other.facts.get("note")
                hint = f"Their note: {note}" if note else "Ask them what should change."
                raise Conflict("The owner has rejected this.", hint)

    def make_wait(self, job: Job, reasons: Sequence[str]) -> Job:
        if job.phase is Phase.PREPARED:
            if self._jobs.count(job.account, Phase.WAITING) >= MAX_WAITING:
                raise _too_many(MAX_WAITING, "waiting for the owner")
            self._record(job, "ask", "waiting")
        facts = {"reasons": list(reasons), "problem": None}
        return self._jobs.update(job, facts, phase=Phase.WAITING)

    def _leave_out(self, job: Job, positions: Collection[int]) -> None:
        if job.kind is not JobKind.SEND:
            raise Invalid("Only messages of a send can be left out.", "Approve or reject it whole.")
        for step in self._jobs.steps(job):
            if step.position in positions and step.state is StepState.PENDING:
                self._jobs.update_step(job, step, StepState.REJECTED)
                self._audit.record_item(job, "reject", "unticked", step.facts)

    def _start(self, job: Job, approver: str) -> Run:
        expires = job.expires if job.phase is Phase.STALLED else clock.now() + self._lifetime
        job = self._jobs.update(
            job, {"problem": None}, approver=approver, nonce="", expires=max(expires, job.expires)
        )
        return Run(self._work, job, self._jobs.lease(job))

    def _launch(self, run: Run) -> Job:
        self._runner.launch(run, self.handlers[run.job.kind].perform)
        return self._jobs.get(run.job.id)

    def _record(self, job: Job, action: str, outcome: str) -> None:
        if job.kind is not JobKind.SEND:
            self._audit.record_item(job, action, outcome)
            return
        for step in self._jobs.steps(job):
            if step.state is StepState.PENDING:
                self._audit.record_item(job, action, outcome, step.facts)


def require_digest(job: Job, digest: str) -> None:
    if digest != job.digest:
        raise Invalid(
            "The digest does not match what was prepared. Nothing was done.",
            "Use the digest that came with this id.",
        )


def _too_many(most: int, what: str) -> LimitReached:
    return LimitReached(
        f"{most} items are already {what}.", "Cancel some, or wait until they are decided."
    )
