"""The review page, kept by the daemon so that it outlives the client that caused it.

A server asks the daemon to show a job, and the daemon opens the browser itself. The one-time link
never crosses the socket, so a caller gains nothing but a tab in the owner's browser.
"""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from mailward.app import App
from mailward.daemon.idle import NEVER
from mailward.errors import MailwardError
from mailward.home import Home
from mailward.jobs.records import Job, Phase
from mailward.store.presence import running_daemon

if TYPE_CHECKING:
    from mailward.web.review import ReviewSite

_SHOWN = b"shown\n"
_ANSWER_SECONDS = 10
_DESKTOP_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_CURRENT_DESKTOP", "BROWSER")


class Console:
    """Loads the web server only when a job first waits."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._site: ReviewSite | None = None
        self._requests: asyncio.Server | None = None
        self._last_shown = NEVER

    @property
    def has_page(self) -> bool:
        return self._site is not None

    @property
    def last_used(self) -> float:
        """When a job was last to be shown, or a page last asked for, by the monotonic clock."""
        return max(self._last_shown, self._site.site.last_request if self._site else NEVER)

    async def start(self) -> int:
        """Listen for servers' requests, and return the port."""
        self._requests = await asyncio.start_server(self._answer, "127.0.0.1", 0, limit=64)
        return int(self._requests.sockets[0].getsockname()[1])

    async def close(self) -> None:
        if self._requests:
            self._requests.close()
        if self._site:
            await self._site.close()

    async def announce(self, job: Job) -> None:
        await self._show(job)

    async def _show(self, job: Job) -> bool:
        """Open the job's page. Return False if this process cannot."""
        from mailward.admin.owner import OwnerService
        from mailward.web.loopback import has_browser
        from mailward.web.review import ReviewSite

        self._last_shown = time.monotonic()
        if "page" not in self._app.settings.current(job.account).approval.channels:
            return False
        os.environ.update(await asyncio.to_thread(_desktop_environment))
        if not has_browser():
            return False
        self._site = self._site or ReviewSite(OwnerService(self._app))
        await self._site.announce(job)
        return True

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        from mailward.admin.owner import OwnerService

        with suppress(MailwardError, OSError, ValueError):
            line = await asyncio.wait_for(reader.readline(), _ANSWER_SECONDS)
            job = OwnerService(self._app).get(line.decode())
            if job.phase is Phase.WAITING and await self._show(job):
                writer.write(_SHOWN)
        writer.close()


async def shown_by_daemon(home: Home, job: Job) -> bool:
    """Ask the daemon to show a job to the owner. Return False if there is none that can."""
    if not ((state := running_daemon(home)) and state.port):
        return False
    with suppress(OSError, ValueError):
        async with asyncio.timeout(_ANSWER_SECONDS):
            reader, writer = await asyncio.open_connection("127.0.0.1", state.port)
            try:
                writer.write(f"{job.id}\n".encode())
                return await reader.readline() == _SHOWN
            finally:
                writer.close()
    return False


def _desktop_environment() -> dict[str, str]:
    """Return the desktop's variables: systemd starts a service before the desktop sets them."""
    if sys.platform != "linux" or os.environ.get("SYSTEMD_EXEC_PID") != str(os.getpid()):
        return {}
    command = ["systemctl", "--user", "show-environment"]
    with suppress(OSError, subprocess.SubprocessError):
        shown = subprocess.run(command, capture_output=True, text=True, timeout=5, check=True)
        pairs = (line.partition("=") for line in shown.stdout.splitlines())
        return {name: value for name, _, value in pairs if name in _DESKTOP_VARIABLES}
    return {}
