"""Stores new jobs and finds them again. A staged job waits for `engine.py` to decide it."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from mailward import clock
from mailward.errors import LimitReached, NotFound, not_found
from mailward.jobs.context import JobContext
from mailward.jobs.duplicates import require_no_duplicate
from mailward.jobs.kinds import KINDS, JobKind, JobPayload, StepPayload
from mailward.jobs.records import Actor, Grant, Job, NewStep, Phase, StepState
from mailward.jobs.rejections import require_not_rejected
from mailward.store.database import DAY

MAX_PREPARED = 200
_UNUSED_SECONDS = 3600  # after which a prepared job makes room for a new one


def digest_of(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Staging:
    """The jobs of one account, under one grant."""

    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._jobs = context.jobs

    def stage(
        self,
        kind: JobKind,
        payload: JobPayload,
        steps: Sequence[NewStep[StepPayload]],
        content: object,
        digest: str = "",
        run_at: float = 0,
    ) -> Job:
        """Store a job, or return the open one that has the same `content`."""
        context = self._context
        key = digest_of(kind, context.grant.fence, context.grant.tool_set, content)
        with context.transaction():
            same = self._jobs.with_content(context.address, key)
            job = next((each for each in same if each.undecided or each.traits.repeatable), None)
            if job is None:
                if self._jobs.count(context.address, Phase.PREPARED) >= MAX_PREPARED:
                    self._jobs.expire_unused(context.address, clock.now() - _UNUSED_SECONDS)
                if self._jobs.count(context.address, Phase.PREPARED) >= MAX_PREPARED:
                    raise too_many(MAX_PREPARED, "prepared")
                digest = digest or digest_of(context.address, key)
                job = self._add(
                    kind, payload, steps=steps, digest=digest, content_key=key, run_at=run_at
                )
            if job.traits.itemized:
                if job.phase is Phase.PREPARED:
                    require_not_rejected(context, job)
                for step in self._jobs.steps(job, StepPayload, StepState.PENDING):
                    require_no_duplicate(self._jobs, job, step)
                self._log(job, "prepare", job.state, Actor.MODEL)
            return job

    def queue(
        self,
        kind: JobKind,
        payload: JobPayload,
        steps: Sequence[NewStep[StepPayload]],
        by: Actor,
        grant: Grant | None = None,
    ) -> Job:
        """Store a job that an earlier approval covers. It is due at once, and is not started."""
        if KINDS[kind].asks_owner:
            raise RuntimeError(f"A job of the kind {kind} must be staged.")
        with self._context.transaction():
            job = self._add(kind, payload, grant, steps=steps)
            return self._jobs.approve(job, by, clock.now(), self._context.lifetime)

    def get(self, job_id: str, kinds: Collection[JobKind], name: str = "item") -> Job:
        """Return a job. One of another account, or from outside the fence, does not exist."""
        with suppress(NotFound):
            if self._jobs.account_of(job_id) == self._context.address:
                job = self._jobs.get(job_id)
                if job.kind in kinds and self._in_view(job):
                    return job
        raise not_found(name)

    def recent(self, *kinds: JobKind, seconds: float = DAY) -> list[Job]:
        return list(filter(self._in_view, self._jobs.recent(kinds, seconds, self._context.address)))

    def remember(self, job: Job, key: str, memo: Mapping[str, Any] | None) -> None:
        """Store an idempotency key with a job, so that a repeated call finds it. None removes it.

        `memo` is what the call's result needs and the job does not hold.
        """
        with self._context.transaction():
            untold = {**self._jobs.get(job.id).payload.untold, key: memo}
            self._jobs.update(job, untold={k: v for k, v in untold.items() if v is not None})

    def recall(self, kind: JobKind, key: str, seconds: float) -> Job | None:
        """Return the job with that idempotency key, unless it was closed over `seconds` ago."""
        recent = self.recent(kind, seconds=seconds)
        return next((job for job in recent if key in job.payload.untold), None)

    def _add(
        self, kind: JobKind, payload: JobPayload, grant: Grant | None = None, **details: Any
    ) -> Job:
        context = self._context
        return self._jobs.add(
            account=context.address,
            kind=kind,
            grant=grant or context.grant,
            payload=payload,
            expires=clock.now() + min(context.lifetime, KINDS[kind].lifetime),
            **details,
        )

    def _in_view(self, job: Job) -> bool:
        fence = self._context.grant.fence
        return not fence or job.grant.fence.casefold() == fence.casefold()

    def _log(self, job: Job, action: str, outcome: str, by: Actor) -> None:
        """Log a decision: for each pending step if the kind is itemized, else once."""
        if not job.traits.itemized:
            self._context.log(job, action, outcome, by=by)
            return
        for step in self._jobs.steps(job, StepPayload, StepState.PENDING):
            self._context.log(job, action, outcome, step, by)


def too_many(most: int, what: str) -> LimitReached:
    return LimitReached(
        f"{most} items are already {what}.", "Cancel some, or wait until they are decided."
    )
