"""When the owner must decide a change to mail, and what a change is charged.

The two thresholds count all unapproved changes of a rolling day, so that a big change cannot be
had in small pieces.
"""

from collections import defaultdict

from mailward import clock
from mailward.jobs.context import JobContext
from mailward.jobs.kinds import ChangePayload, RelabelStep
from mailward.jobs.records import Job, StepState
from mailward.jobs.rejections import rejected_steps
from mailward.mail.types import INBOX
from mailward.plural import counted
from mailward.policy.budgets import BudgetName
from mailward.services.organize.selection import BINS
from mailward.store.database import DAY

_BUDGET: BudgetName = "modify"
_UNAPPROVED, _UNAPPROVED_BINNING = "unapproved changes", "unapproved trashing"


class Thresholds:
    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._usage = context.budget_usage

    def reasons(self, job: Job) -> list[str]:
        """Return why a person must decide. Raise if a budget forbids it whatever they say."""
        change, most = job.payload_as(ChangePayload), self._context.rules().approval
        reasons = []
        self._context.budgets.check("labels", change.new_labels)
        if self._is_big(job):
            reasons.append(
                f"It takes a day's unapproved changes past {most.changes_over} messages."
            )
        else:
            self._context.budgets.check(_BUDGET, _size(job) - self._usage.spent_on(job.id, _BUDGET))
        if self._passes(job, _UNAPPROVED_BINNING, change.binning, most.trash_over):
            reasons.append(f"It takes a day's unapproved trash and spam past {most.trash_over}.")
        if change.alerts:
            reasons.append(f"It would hide {counted(change.alerts, 'security alert')} from you.")
        if again := self._rejected_before(job):
            reasons.append(f"You have lately rejected the same for {counted(again, 'message')}.")
        return reasons

    def charge(self, job: Job, by_person: bool) -> None:
        """Charge for all that it might change. A big change that the owner has approved is free."""
        self.refund(job, changed=0, binned=0)  # it may have been admitted once before
        if not (by_person and self._is_big(job)):
            self._context.budgets.spend(_BUDGET, _size(job), job.id)
        if not by_person:
            self._usage.spend(_UNAPPROVED, _size(job), job.id)
            self._usage.spend(_UNAPPROVED_BINNING, job.payload_as(ChangePayload).binning, job.id)

    def refund(self, job: Job, changed: int, binned: int) -> None:
        """Give back what it was charged beyond what it really did."""
        with self._context.transaction(durable=False):
            self._usage.reduce_to(job.id, _BUDGET, changed)
            self._usage.reduce_to(job.id, _UNAPPROVED, changed)
            self._usage.reduce_to(job.id, _UNAPPROVED_BINNING, binned)

    def _rejected_before(self, job: Job) -> int:
        """Return for how many of its messages the owner has rejected one of its acts."""
        rejected: dict[str, set[str]] = defaultdict(set)
        for step in rejected_steps(self._context, job, RelabelStep):
            # A no to the bins is no ruling on archiving, though both take mail out of the inbox.
            acts = _acts(step.payload)
            for act in acts - {f"-{INBOX}"} if "bin" in acts else acts:
                rejected[act].update(step.payload.ids)
        steps = self._context.jobs.steps(job, RelabelStep, StepState.PENDING) if rejected else []
        again = (
            rejected[act].intersection(s.payload.ids) for s in steps for act in _acts(s.payload)
        )
        return len(set[str]().union(*again))

    def _is_big(self, job: Job) -> bool:
        return self._passes(
            job, _UNAPPROVED, _size(job), self._context.rules().approval.changes_over
        )

    def _passes(self, job: Job, family: str, amount: int, most: int) -> bool:
        today = self._usage.spent(family, clock.now() - DAY)
        others = today - self._usage.spent_on(job.id, family)
        return amount > 0 and others + amount > most


def _acts(chunk: RelabelStep) -> set[str]:
    """Return what is done to each message, however it was asked for."""
    gained = {f"+{each}" for each in (*chunk.add, *map(str.casefold, chunk.create))}
    binned = {"bin", f"-{INBOX}"} if BINS.intersection(chunk.add) else set()
    return gained | binned | {f"-{each}" for each in chunk.remove}


def _size(job: Job) -> int:
    return job.payload_as(ChangePayload).size
