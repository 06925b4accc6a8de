"""The Outbox on this computer: its loopback site, its links, and the tabs that it opens."""

import asyncio
import time
from contextlib import suppress

from mailward.admin.owner import OwnerService
from mailward.errors import MailwardError
from mailward.jobs.records import Job, Phase
from mailward.web.loopback import Loopback, open_browser
from mailward.web.outbox import OutboxPages

_QUIET_SECONDS = 600
_MAX_UNANSWERED_TABS = 5


class ReviewSite:
    def __init__(self, owner: OwnerService, port: int = 0) -> None:
        self._owner = owner
        self.site = self._site = site = Loopback(port)
        self._announced: dict[tuple[str, bool], float] = {}
        OutboxPages(site, owner)

    async def link(self, job: Job | None = None) -> str:
        """A one-time link, for the owner's browser or terminal only."""
        await self._site.start()
        return self._site.link(f"/items/{job.id}" if job else "/")

    async def announce(self, job: Job) -> None:
        """Open a tab for it, though never so often that a model could bury the owner in tabs."""
        now, key = time.monotonic(), (job.id, bool(job.payload.question))
        self._announced = {
            each: at for each, at in self._announced.items() if now - at < _QUIET_SECONDS
        }
        unanswered = sum(not self._was_answered(job_id) for job_id, _ in self._announced)
        if key not in self._announced and unanswered < _MAX_UNANSWERED_TABS:
            self._announced[key] = now
            open_browser(await self.link(job))

    async def until_left(self) -> None:
        """Until no page has been open for a while and nothing runs."""
        while time.monotonic() - self._site.last_seen < _QUIET_SECONDS or any(
            job.phase is Phase.RUNNING for job in self._owner.items()
        ):
            await asyncio.sleep(5)

    async def close(self) -> None:
        await self._site.stop()

    def _was_answered(self, job_id: str) -> bool:
        with suppress(MailwardError):
            job = self._owner.get(job_id)
            return bool(job.approver) or job.ending == "rejected"
        return True
