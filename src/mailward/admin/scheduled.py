"""What the owner can do to scheduled mail: cancel it, move it, or send it now."""

from collections.abc import Collection

from mailward.admin.daemon import daemon_status
from mailward.app import App
from mailward.errors import Invalid
from mailward.jobs.kinds import JobKind, SendPayload
from mailward.jobs.records import Actor, Job, Phase, StepState
from mailward.policy.times import future_time
from mailward.services.compose.schedule import in_words, require_within_reach


def cancel(app: App, job: Job, by: Actor) -> Job:
    """Withdraw whatever of a job has not begun."""
    if not job.traits.asks_owner:
        raise Invalid("That is not in the outbox.", "`mailward undo` takes a change back.")
    return app.services(job.account, job.grant).engine.cancel(job, by)


def reschedule(
    app: App, job: Job, digest: str, when: str | None, by: Actor, seen: Collection[str] = ()
) -> Job:
    """Approve a send for another time, typed in the owner's zone; None is now.

    It is an approval like any other, so `by` must be one of the owner's channels.
    """
    if job.kind is not JobKind.SEND:
        raise Invalid("Only mail can be given another time.", "Nothing was done.")
    account = app.services(job.account, job.grant)
    work = account.work
    send_at = 0 if when is None else future_time(when, "The time", work.zone)
    with work.transaction():
        job = work.jobs.get(job.id)
        left = job.counts.get(StepState.PENDING, 0)
        require_within_reach(send_at, job.payload_as(SendPayload).spacing, left)
        if job.phase is Phase.STALLED:
            work.jobs.ask(job, work.lifetime)
        work.jobs.update(job, send_at=send_at)
        work.jobs.set_times(job, {step.position: 0 for step in account.outbox.messages(job)})
        work.log(job, "reschedule", "now" if when is None else "moved", by=by)
        return account.engine.approve(job, digest, by, seen={*seen, *job.payload.seen})


def when_it_leaves(app: App, job: Job) -> str:
    """Return for the owner when an approved send leaves, and a warning if nothing will send it."""
    work, daemon = app.services(job.account, job.grant).work, daemon_status(app.home)
    warning = [] if daemon.running else [daemon.message, daemon.cure]
    return " ".join([*in_words(work.jobs, job, work.zone), *warning])
