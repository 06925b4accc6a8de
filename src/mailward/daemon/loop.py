"""The daemon: runs whatever is due, through the same claims as any other process."""

import asyncio
import logging
import signal
import time
from contextlib import suppress
from pathlib import Path

import mailward
from mailward.app import App
from mailward.daemon.console import Console
from mailward.daemon.idle import Idle
from mailward.daemon.phone import serve_phone
from mailward.errors import MailwardError
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Phase
from mailward.store.presence import DaemonState, present, publish

TICK_SECONDS = 1.0
_LONGEST_PAUSE = 60
_INSTALLED = Path(mailward.__file__)
_SETTLE_SECONDS = 15.0  # for an upgrade to put its other files in place
_log = logging.getLogger(__name__)


async def run_daemon(app: App) -> bool:
    """Work until told to stop. Return True to be started anew: after an upgrade, or when idle."""
    app.accounts.never_wait_for_keys()
    console, stop, upgrade, idle = Console(app), asyncio.Event(), _Upgrade(), Idle()
    app.announce = console.announce
    with suppress(NotImplementedError):  # Windows has no such signal
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    with present(app.home, app.home.daemon_lock):
        phone = asyncio.create_task(serve_phone(app, idle))
        try:
            port, last, pause = await console.start(), "", TICK_SECONDS
            while not (stop.is_set() or upgrade.is_complete() or _has_rested(app, console, idle)):
                problem = await _run_due(app, idle)
                # Each try at a locked keychain may put a prompt before the owner.
                pause = min(pause * 2, _LONGEST_PAUSE) if problem else TICK_SECONDS
                if problem and problem != last:
                    _log.warning("%s", problem)
                last = problem
                with suppress(MailwardError):
                    publish(app.home, DaemonState(port, problem))
                # Due times are by the wall clock, so a short tick also notices the end of a sleep.
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), pause)
        finally:
            phone.cancel()
            await asyncio.wait([phone])
            await console.close()
    return not stop.is_set()


def _has_rested(app: App, console: Console, idle: Idle) -> bool:
    """Return whether to restart now. No job may be running, and no page may be in use."""
    idle.note_work(console.last_used)
    if not idle.calls_for_restart():
        return False
    idle.note_work()  # if not now, then after another rest
    # A browser may freeze the tab of a waiting job, which then asks for nothing.
    busy = {Phase.RUNNING, Phase.WAITING} if console.has_page else {Phase.RUNNING}
    with suppress(MailwardError):
        return not any(job.phase in busy for job in app.jobs.recent(list(JobKind), 0))
    return False


async def _run_due(app: App, idle: Idle) -> str:
    """Start what is due. Return what stood in the way, if anything did."""
    try:
        if await app.run_due():
            idle.note_work()
        app.settings.current()
        for job_id in app.jobs.due() if app.home.database.exists() else ():
            app.jobs.get(job_id)  # it was passed over: this raises why, if it cannot be read
    except MailwardError as error:
        return error.message
    except Exception as error:  # its text could hold mail
        return f"Mailward met an internal error ({type(error).__name__})."
    return ""


class _Upgrade:
    """Notices that the package's files have been replaced."""

    def __init__(self) -> None:
        self._running = self._latest = _stamp()
        self._since = time.monotonic()

    def is_complete(self) -> bool:
        if (stamp := _stamp()) != self._latest:
            self._latest, self._since = stamp, time.monotonic()
        settled = time.monotonic() - self._since > _SETTLE_SECONDS
        return settled and stamp not in (None, self._running)


def _stamp() -> tuple[int, int, int] | None:
    try:
        stat = _INSTALLED.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns, stat.st_size
