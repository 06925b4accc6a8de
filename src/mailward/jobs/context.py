"""What the jobs of one account run under: its grant, today's rules, and the local state."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from mailward import clock
from mailward.errors import NotAllowed
from mailward.jobs.kinds import StepPayload
from mailward.jobs.records import Actor, Grant, Job, S, Step, StepState
from mailward.jobs.table import JobTable
from mailward.policy.budgets import Budgets
from mailward.store import Store
from mailward.store.audit import Details
from mailward.store.usage import BudgetUsage
from mailward.view.account import AccountView

Announce = Callable[[Job], Awaitable[None]]
"""Draws the owner's attention to a job that waits."""


class Blocked(NotAllowed):
    """The rest of a job cannot go on without a fresh decision."""


class NeedsDecision(Blocked):
    """Nothing is wrong, but a person must look again. The message tells them why."""


class DryRun(Blocked):
    """Raised in place of a write while `dry_run` is set. `would` tells what was about to happen."""

    def __init__(self, would: Mapping[str, object] | None = None) -> None:
        super().__init__("The owner has set a dry run, so nothing was sent or changed.")
        self.would = would or {}


@dataclass(frozen=True)
class JobContext(AccountView):
    grant: Grant
    store: Store
    jobs: JobTable
    budget_usage: BudgetUsage
    budgets: Budgets

    @property
    def lifetime(self) -> float:
        """How long a job waits for a decision, in seconds."""
        return self.rules().approval.expires_minutes * 60

    def transaction(self, durable: bool = True) -> AbstractContextManager[None]:
        return self.store.database.transaction(durable)

    def require_current_fence(self) -> None:
        """Raise if the owner has set another fence since these services were opened."""
        if self.rules().label not in (None, self.grant.fence):
            raise Blocked("The owner's rules have changed.", "The rest was not done.")

    def stop_if_dry_run(self, **would: object) -> None:
        if self.rules().dry_run:
            raise DryRun(would)

    def require_writes_allowed(self, **would: object) -> None:
        """Raise in a dry run, or while the owner has paused."""
        self.stop_if_dry_run(**would)
        if self.store.paused:
            raise Blocked(
                "The owner has paused sending and changes.", "Nothing was done. Tell the owner."
            )

    def require_timely(self, job: Job, due: float = 0) -> None:
        """Raise if an approval has gone stale, by a pause or `late_minutes` without progress."""
        if not job.traits.asks_owner or not job.traits.writes:
            return
        due, minutes = max(due, job.run_at), self.rules().approval.late_minutes
        held_for = job.payload.problem.retry_after if job.payload.problem else 0
        if self.store.resumed_since(due - held_for):
            raise NeedsDecision("It was approved before a pause.")
        if clock.now() > due + minutes * 60:
            raise NeedsDecision(f"It was approved, and is now over {minutes:g} minutes late.")

    def record(self, job: Job, step: Step[S], state: StepState, **changes: Any) -> bool:
        """Store and log how a step has turned out. Return False if it was already known as done."""
        with self.transaction():
            before = self.jobs.step(job, StepPayload, step.position)
            if before.state is StepState.DONE:
                return False
            if state is StepState.DONE:
                self.jobs.postpone(job, before.at)  # a job that makes progress is not late
            step = self.jobs.update_step(job, step, state, **changes)
            if job.traits.itemized or not job.traits.asks_owner:
                self.log(job, step.payload.act or job.kind, job.state_of(step), step)
            return True

    def log(
        self,
        job: Job,
        action: str,
        outcome: str,
        step: Step[StepPayload] | None = None,
        by: Actor | None = None,
    ) -> None:
        """Add a line to the audit log, about one step or else about the whole job."""
        about = step.payload if step else StepPayload()
        self.store.audit.record(
            job.account,
            action,
            outcome,
            item=job.id,
            digest=job.logged_digest,
            recipients=about.recipients,
            subject=about.subject if about.recipients or about.subject else job.payload.title,
            actor=by or "",
            details=Details(reason=about.problem.message) if about.problem else None,
        )
