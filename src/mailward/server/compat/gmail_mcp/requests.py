"""Calls that may wait for the owner. These tools can ask after one only by repeating it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from mailward import clock
from mailward.errors import MailwardError, NotFound
from mailward.jobs.engine import digest_of
from mailward.jobs.records import Job, JobKind, Phase
from mailward.lru import Lru
from mailward.server.call import Call
from mailward.server.results import Json
from mailward.services.account import AccountServices

Staged = tuple[Job, Json]
"""An item, and what its result will need that the item does not hold."""

_RECENT_SECONDS = 600


def ended_long_ago(job: Job) -> bool:
    return bool(job.closed and clock.now() - job.closed > _RECENT_SECONDS)


class Requests:
    """Remembers each change whose end the model has not heard."""

    def __init__(self) -> None:
        self._untold: Lru[str, Staged] = Lru(1000)

    async def follow(
        self,
        call: Call,
        services: AccountServices,
        what: object,
        stage: Callable[[], Awaitable[Staged]],
    ) -> Staged:
        """Stage an act and see it through, unless this tool was just asked for the same `what`."""
        key = digest_of(call.params.name, what)
        untold = self._recall(services, key)
        # One that still waits is staged again, which finds it unless its content has changed.
        if not untold or untold[0].undecided or untold[0].state in ("expired", "cancelled"):
            if untold:
                self._forget(services, key, untold)
            self._remember(services, key, untold := await stage())
        call.job, memo = untold
        job = call.job
        try:
            job = await call.await_outcome(services, await self._request(services, job))
        except MailwardError:
            job = services.engine.get(job.id, [job.kind])
            if job.phase is Phase.PREPARED:  # no tool here could withdraw it later
                job = services.engine.cancel(job)
            raise
        finally:
            if job.phase is Phase.CLOSED and job.state != "unknown":
                self._forget(services, key, untold)
        return job, memo

    async def _request(self, services: AccountServices, job: Job) -> Job:
        return services.engine.request(job)

    def _recall(self, services: AccountServices, key: str) -> Staged | None:
        """Later the mailbox may have moved on, and the same change is asked for anew."""
        if untold := self._untold.get(key):
            with suppress(NotFound):
                job = services.engine.get(untold[0].id, [untold[0].kind])
                return None if ended_long_ago(job) else (job, untold[1])
        return None

    def _remember(self, services: AccountServices, key: str, staged: Staged) -> None:
        self._untold.put(key, staged)

    def _forget(self, services: AccountServices, key: str, staged: Staged) -> None:
        self._untold.discard(key)


class SendRequests(Requests):
    """A send is remembered in the outbox, so that a repeat after a restart makes no second one."""

    async def _request(self, services: AccountServices, job: Job) -> Job:
        return await services.outbox.confirm(job.id, job.digest)

    def _recall(self, services: AccountServices, key: str) -> Staged | None:
        for job in services.engine.recent(JobKind.SEND):
            if memo := job.facts.get(f"untold {key}"):
                return job, memo
        return None

    def _remember(self, services: AccountServices, key: str, staged: Staged) -> None:
        services.work.jobs.update(staged[0], {f"untold {key}": staged[1]})

    def _forget(self, services: AccountServices, key: str, staged: Staged) -> None:
        with suppress(MailwardError):  # which must not turn a send that has happened into an error
            services.work.jobs.update(staged[0], {f"untold {key}": None})
