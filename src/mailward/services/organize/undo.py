"""The parts of undo that several kinds of job share."""

from collections.abc import Awaitable, Callable, Sequence

from mailward import clock
from mailward.config import Capability
from mailward.errors import Conflict
from mailward.jobs.context import JobContext
from mailward.jobs.duplicates import require_no_claimant
from mailward.jobs.engine import Engine
from mailward.jobs.handler import Undone
from mailward.jobs.kinds import JobKind, JobPayload, StepPayload
from mailward.jobs.records import Job, Phase, S, Step, StepState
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
    steps: Sequence[Step[S]],
    revert: Callable[[Run, Job, Step[S]], Awaitable[bool]],
    needs: Capability,
) -> Undone:
    """Take back each step that may have written, last first. `revert` says whether it could.

    A step counts as undone only once that is seen, so an undo that was cut off can be repeated.
    """
    jobs = context.jobs
    steps = [step for step in steps if step.state in (StepState.DONE, StepState.UNKNOWN)]
    for earlier in undos_of(jobs, job):
        await engine.wait(earlier, 0)
    changed = 0
    payload = JobPayload(title=f"Undo: {job.payload.title}", undoes=job.id)
    async with engine.at_once(JobKind.EDIT, payload, needs) as run:
        reverted = await _reverted_before(context, engine, job, run)
        for step in reversed(steps):
            if jobs.step(job, StepPayload, step.position).payload.undone:
                continue
            # One that is skipped may be possible yet, once a later change has been undone.
            if step.position in reverted or await revert(run, job, step):
                jobs.update_step(job, step, undone=True)
                changed += 1
        jobs.update(job, undone=True)
    return Undone(len(steps), changed, note=SKIPPED_EDITS if changed < len(steps) else "")


async def _reverted_before(context: JobContext, engine: Engine, job: Job, run: Run) -> set[int]:
    """Return the positions that earlier undos took back, perhaps without hearing so."""
    jobs, positions = context.jobs, set()
    for earlier in undos_of(jobs, job):
        if earlier.id == run.job.id:
            continue
        if earlier.phase is Phase.RUNNING:
            raise Conflict("That change is being undone.", "Ask again in a minute.")
        for step in jobs.steps(earlier, StepPayload, StepState.UNKNOWN):
            require_no_claimant(context.store.home, earlier, step)
        for step in jobs.steps(await engine.look(earlier), StepPayload, StepState.DONE):
            if step.payload.reverts is not None:
                positions.add(step.payload.reverts)
    return positions


def can_be_undone(jobs: JobTable, job: Job) -> bool:
    """Return whether a job has written, and no undo has dealt with all of it."""
    wrote = job.counts.keys() & {StepState.DONE, StepState.UNKNOWN}
    is_kept = job.created > clock.now() - RETENTION
    if not (wrote and is_kept and job.traits.undoable) or job.payload.undoes:
        return False
    return not is_undone(jobs, job)


def is_undone(jobs: JobTable, job: Job) -> bool:
    """Return whether an undo has ended that left nothing for a later one."""
    if not isinstance(job.payload.undone, str):
        return job.payload.undone
    latest = jobs.get(job.payload.undone)
    return latest.state == "done" and not latest.payload.incomplete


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
