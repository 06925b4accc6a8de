"""The daemon's work for a phone: the page and the notices, each only once it is set up."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from mailward.admin.notifier import Notifier
from mailward.app import App
from mailward.config.model import PhoneSettings
from mailward.daemon.idle import Idle
from mailward.errors import MailwardError

if TYPE_CHECKING:
    from mailward.web.phone.site import PhoneSite

TICK_SECONDS = 1.0
_LONGEST_PAUSE = 60
_log = logging.getLogger(__name__)


async def serve_phone(app: App, idle: Idle) -> None:
    """Run until cancelled. Each has its own loop, so that a dead ntfy server delays nothing."""
    page, notifier = _Page(app, idle), Notifier(app)

    async def notify() -> None:
        if await notifier.check():
            idle.note_work()

    try:
        await asyncio.gather(_repeat(page.follow), _repeat(notify))
    finally:
        await page.close()


class _Page:
    def __init__(self, app: App, idle: Idle) -> None:
        self._app = app
        self._idle = idle
        self._site: PhoneSite | None = None
        self._settings: PhoneSettings | None = None

    async def follow(self) -> None:
        """Open, move or close the port as the settings say. A change ends every session."""
        if self._site:
            self._idle.note_work(self._site.last_request)
        settings = self._app.settings.current().phone
        if settings == self._settings:
            return
        await self.close()
        if settings.origin:
            from mailward.web.phone.site import PhoneSite

            self._site = PhoneSite(self._app, settings)
            await self._site.start()
        self._settings = settings

    async def close(self) -> None:
        if self._site:
            await self._site.stop()
        self._site = self._settings = None


async def _repeat(work: Callable[[], Awaitable[None]]) -> None:
    pause, last = TICK_SECONDS, ""
    while True:
        problem = ""
        try:
            await work()
        except MailwardError as error:
            problem = error.message
        except Exception as error:  # its text could hold mail
            problem = f"Mailward met an internal error ({type(error).__name__})."
        if problem and problem != last:
            _log.warning("For the phone: %s", problem)
        pause, last = min(pause * 2, _LONGEST_PAUSE) if problem else TICK_SECONDS, problem
        await asyncio.sleep(pause)
