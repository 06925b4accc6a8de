"""What can be done about a job afterwards: try it again, settle it, or take it back."""

from collections.abc import Sequence

from mailward.errors import Conflict, Invalid
from mailward.jobs.context import JobContext
from mailward.jobs.duplicates import require_no_claimant
from mailward.jobs.engine import Engine
from mailward.jobs.handler import Undone
from mailward.jobs.kinds import JobKind, RelabelStep, StepPayload
from mailward.jobs.records import Actor, Job, Phase, Step, StepState


def failed_steps(context: JobContext, job: Job) -> list[Step[StepPayload]]:
    """Return the steps that have failed and can be tried again, as their content is stored."""
    if not job.traits.itemized or job.phase is Phase.RUNNING:
        return []
    failed = context.jobs.steps(job, StepPayload, StepState.FAILED)
    return [step for step in failed if context.jobs.content(job, step) is not None]


def try_again(context: JobContext, engine: Engine, job: Job, by: Actor) -> Job:
    """Put the steps that have failed before the owner again."""
    with context.transaction():
        job = context.jobs.get(job.id)
        if not (steps := failed_steps(context, job)):
            raise Conflict("Nothing there can be tried again.", "It was left as it is.")
        for step in steps:
            context.jobs.update_step(job, step, StepState.PENDING, problem=None)
            context.log(job, "try again", "waiting", step, by)
        context.jobs.set_nonce(job, "")  # a dialog that is open did not show these
        return engine.ask(job, ["It failed before, and did not leave."])


def settle(
    context: JobContext, job: Job, happened: bool, by: Actor, position: int | None = None
) -> list[int]:
    """Take a person's word on unknown steps, and return their positions. It writes nothing."""
    with context.transaction():
        unknown = context.jobs.steps(job, StepPayload, StepState.UNKNOWN)
        steps = [step for step in unknown if position in (None, step.position)]
        if not (job.traits.itemized and steps):
            raise Conflict("No message there is unknown.", "`mailward outbox` shows the states.")
        for step in steps:
            if not happened:
                require_no_claimant(context.store.home, job, step)
            context.jobs.update_step(job, step, StepState.DONE if happened else StepState.FAILED)
            context.log(job, "settle", "sent" if happened else "not sent", step, by)
    return [step.position for step in steps]


async def undo(
    context: JobContext, engine: Engine, job_id: str, by: Actor, message_ids: Sequence[str] = ()
) -> Undone:
    """Take back what a job did, and end whatever it has not done yet."""
    job = engine.get(job_id, list(JobKind), "change")
    if not job.traits.undoable or job.payload.undoes:
        raise Invalid(
            "Sent mail, permanent deletion and an undo itself cannot be undone.",
            "Give the change_id of a change to mail, drafts, labels or filters.",
        )
    if message_ids and job.traits.step is not RelabelStep:
        raise Invalid(
            "Only a change to mail can be undone for some messages.", "Leave out message_ids."
        )
    for capability in engine.needs(job):
        context.permissions.require(capability)
    if job.phase is Phase.RUNNING:
        raise Conflict("That change is still running.", "Undo it when it has ended.")
    for step in context.jobs.steps(job, StepPayload, StepState.UNKNOWN):
        require_no_claimant(context.store.home, job, step)
    context.require_writes_allowed()
    if job.phase is not Phase.CLOSED:
        job = engine.end(job, "rejected", StepState.CANCELLED, by)
    undone = await engine.handlers[job.kind].undo(await engine.look(job), message_ids)
    outcome = "requested" if undone.restoring else f"{undone.changed} of {undone.total}"
    context.log(job, "undo", outcome, by=by)
    return undone
