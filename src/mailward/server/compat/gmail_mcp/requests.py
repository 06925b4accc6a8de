"""Calls that may wait for the owner. These tools can ask after one only by repeating it."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from mailward.errors import MailwardError
from mailward.jobs.engine import digest_of
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Actor, Job, Phase
from mailward.server.call import Call
from mailward.services.account import AccountServices
from mailward.store.database import DAY

Staged = tuple[Job, Mapping[str, Any]]
"""A job, and what its result will need that the job does not hold."""

RECENT_SECONDS = 600


async def follow(
    call: Call,
    services: AccountServices,
    kind: JobKind,
    what: object,
    stage: Callable[[], Awaitable[Staged]],
) -> Staged:
    """Stage a job and wait for it, unless this tool has yet to report on the same `what`."""
    engine, key, sends = services.engine, digest_of(call.params.name, what), kind is JobKind.SEND
    # Later the mailbox may have moved on, and the same change is asked for anew.
    job = engine.recall(kind, key, DAY if sends else RECENT_SECONDS)
    # One that still waits is staged again, which finds it unless its content has changed.
    if job is None or job.undecided or job.state in ("expired", "cancelled"):
        if job:
            engine.remember(job, key, None)
        job, memo = await stage()
        engine.remember(job, key, memo)
    else:
        memo = job.payload.untold[key]
    call.job = job
    try:
        job = await services.outbox.confirm(job.id, job.digest) if sends else engine.request(job)
        job = await call.await_outcome(services, job)
    except MailwardError:
        job = engine.get(job.id, [kind])
        if job.phase is Phase.PREPARED:  # no tool here could withdraw it later
            job = engine.cancel(job, Actor.MODEL)
        raise
    finally:
        if job.phase is Phase.CLOSED and job.state != "unknown":
            with suppress(MailwardError):  # which must not turn what has happened into an error
                engine.remember(job, key, None)
    return job, memo
