"""A no holds for `expires_minutes`: the same job is refused, and a like one needs a person.

What the owner has cancelled needs a person too, but is not refused. Alike are mail to any of the
same recipients (`sending.py`), and the same act on any of the same messages (`thresholds.py`).
"""

from mailward import clock
from mailward.errors import Conflict
from mailward.jobs.context import JobContext
from mailward.jobs.kinds import StepPayload
from mailward.jobs.records import Job, S, Step, StepState


def rejected_steps(context: JobContext, job: Job, of_type: type[S]) -> list[Step[S]]:
    """Return what the owner has lately rejected or cancelled in other jobs of this kind."""
    return [
        step
        for other in _rejected(context, job)
        for step in context.jobs.steps(other, of_type, StepState.REJECTED, StepState.CANCELLED)
        if step.state is StepState.REJECTED or other.payload.cancelled_by_owner
    ]


def require_not_rejected(context: JobContext, job: Job) -> None:
    """Refuse a job that is, whole and unchanged, what the owner has rejected."""

    def content(of: Job, state: StepState) -> set[str]:
        if not job.traits.itemized:
            return {of.digest}
        return {step.fingerprint for step in context.jobs.steps(of, StepPayload, state)}

    for other in _rejected(context, job):
        same = content(other, StepState.REJECTED) == content(job, StepState.PENDING)
        if same and StepState.REJECTED in other.counts:
            note = other.payload.note if other.grant.fence == job.grant.fence else ""
            hint = f"Their note: {note}" if note else "Ask them what should change."
            raise Conflict("The owner has rejected this.", hint)


def _rejected(context: JobContext, job: Job) -> list[Job]:
    rejected = context.jobs.rejected(job.account, job.kind, clock.now() - context.lifetime)
    return [other for other in rejected if other.id != job.id]
