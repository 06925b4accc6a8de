"""Never twice: a step is refused if one with the same content may already have been written."""

from mailward import clock
from mailward.errors import Conflict
from mailward.jobs.kinds import StepPayload
from mailward.jobs.records import Job, Phase, Step, StepState
from mailward.jobs.table import JobTable

_SENT_BLOCKS_SECONDS = 600


def require_no_duplicate(jobs: JobTable, job: Job, step: Step[StepPayload]) -> None:
    """Refuse content that another job is sending, may have sent, or has just sent.

    It is checked at staging, and again in the transaction that claims the step.
    """
    if not step.fingerprint:
        return
    for other, phase, state, at in jobs.duplicates(job.account, step.fingerprint):
        if other == job.id:
            continue
        queued = state is StepState.PENDING and phase in (Phase.RUNNING, Phase.STALLED)
        if (queued and job.undecided) or state in (StepState.CLAIMED, StepState.UNKNOWN):
            raise Conflict(
                "The same message is being sent, or may have been sent already.",
                "Do not send it again. list_outbox shows how that send stands.",
            )
        if state is StepState.DONE and at > min(clock.now() - _SENT_BLOCKS_SECONDS, job.created):
            raise Conflict("The same message has just been sent.", "Do not send it again.")
