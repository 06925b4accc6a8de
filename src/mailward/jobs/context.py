"""What the jobs of one account run under: its grant, today's rules, and the local state."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from mailward.errors import NotAllowed
from mailward.jobs.kinds import StepPayload
from mailward.jobs.records import Actor, Grant, Job, S, Step, StepState
from mailward.jobs.table import JobTable
from mailward.policy.budgets import Budgets
from mailward.store import Store
from mailward.store.usage import Ledger
from mailward.view.account import AccountView


class Blocked(NotAllowed):
    """The rest of a job cannot go on without a fresh decision."""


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
    ledger: Ledger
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

    def record(self, job: Job, step: Step[S], state: StepState, **changes: Any) -> bool:
        """Store and log how a step has turned out. Return False if it was already known as done."""
        with self.transaction():
            if self.jobs.step(job, StepPayload, step.position).state is StepState.DONE:
                return False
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
            digest=job.digest,
            recipients=about.recipients,
            subject=about.subject if about.recipients or about.subject else job.payload.title,
            actor=by or "",
        )
