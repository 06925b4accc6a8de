"""The parts of undo that several kinds of job share."""

from collections.abc import Awaitable, Callable

from mailward import clock
from mailward.config import Capability
from mailward.errors import AnswerLost, MailwardError
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import Undone
from mailward.jobs.kinds import JobKind, JobPayload
from mailward.jobs.records import Job, S, Step, StepState
from mailward.jobs.table import JobTable
from mailward.jobs.worker import Run
from mailward.store.database import RETENTION

SKIPPED_EDITS = (
    "What is skipped has changed since, or was undone before. A label that was made stays,"
    " and a filter that forwarded is not made again."
)


async def revert_steps(
    context: JobContext,
    engine: Engine,
    job: Job,
    of_type: type[S],
    revert: Callable[[Run, Job, Step[S]], Awaitable[bool]],
    needs: Capability,
) -> Undone:
    """Take back each step that may have written, last first. `revert` says whether it could."""
    jobs = context.jobs
    steps = jobs.steps(job, of_type, StepState.DONE, StepState.UNKNOWN)
    changed = 0
    payload = JobPayload(title=f"Undo: {job.payload.title}", undoes=job.id)
    async with engine.at_once(JobKind.EDIT, payload, needs) as run:
        for step in reversed(steps):
            with context.transaction():  # marked first, so that two undos at once restore one copy
                if jobs.step(job, of_type, step.position).payload.undone:
                    continue
                jobs.update_step(job, step, undone=True)
            try:
                reverted = await revert(run, job, step)
            except MailwardError as error:
                jobs.update_step(job, step, undone=isinstance(error, AnswerLost))
                raise
            if not reverted:  # it may be possible yet, once a later change has been undone
                jobs.update_step(job, step, undone=False)
            changed += reverted
    jobs.update(job, undone=True)
    return Undone(len(steps), changed, note=SKIPPED_EDITS if changed < len(steps) else "")


def can_be_undone(jobs: JobTable, job: Job) -> bool:
    """Return whether a job has written, and no undo has dealt with all of it."""
    wrote = job.counts.keys() & {StepState.DONE, StepState.UNKNOWN}
    if not (wrote and job.traits.undoable) or job.payload.undoes:
        return False
    if not isinstance(job.payload.undone, str):
        return not job.payload.undone and job.created > clock.now() - RETENTION
    latest = jobs.get(job.payload.undone)
    return latest.state != "done" or latest.payload.incomplete


def undos_of(jobs: JobTable, job: Job) -> list[Job]:
    later = jobs.recent([job.kind, JobKind.EDIT], clock.now() - job.created, job.account)
    return [each for each in later if each.payload.undoes == job.id]


def latest_undo(context: JobContext, job: Job) -> Job | None:
    undone = job.payload.undone
    return context.jobs.get(undone) if isinstance(undone, str) else None


def link_undo(context: JobContext, job: Job, restoring: Job) -> Job:
    """Note that `restoring` undoes `job`, and return it; or else another process's, if earlier."""
    with context.transaction():
        latest = context.jobs.get(job.id).payload.undone
        if latest in (job.payload.undone, restoring.id):
            context.jobs.update(job, undone=restoring.id)
            return restoring
        context.jobs.close(restoring, "expired", StepState.CANCELLED)
        return context.jobs.get(str(latest))
