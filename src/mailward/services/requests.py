"""Requests that may wait for the owner, for tools that can ask after one only by repeating it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from mailward.errors import MailwardError
from mailward.jobs.engine import Engine
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Actor, Job, Phase
from mailward.jobs.staging import digest_of
from mailward.store.database import DAY

Staged = tuple[Job, Mapping[str, Any]]
"""A job, and what its result will need that the job does not hold."""

RECENT_SECONDS = 600


class Requests:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def once(
        self,
        kind: JobKind,
        request: Sequence[object],
        stage: Callable[[], Awaitable[Staged]],
        run: Callable[[Job], Awaitable[Job]],
    ) -> Staged:
        """Stage a job and run it, unless the outcome of the same `request` is yet to be told."""
        engine, key = self._engine, digest_of(*request)
        # Later the mailbox may have moved on, and the same change is asked for anew.
        job = engine.recall(kind, key, DAY if kind is JobKind.SEND else RECENT_SECONDS)
        # One that still waits is staged again, which finds it unless its content has changed.
        if job is None or job.undecided or job.state in ("expired", "cancelled"):
            if job:
                engine.remember(job, key, None)
            job, memo = await stage()
            engine.remember(job, key, memo)
        else:
            memo = job.payload.untold[key]
        try:
            job = await run(job)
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
