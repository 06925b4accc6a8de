"""Tells the owner's phone, through ntfy, that something needs them.

A notice is made of the fixed words here, counts, and the phone page's address. Nothing that came
from mail or from the model can enter one.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache

from pydantic import TypeAdapter, ValidationError

from mailward import clock
from mailward.app import App
from mailward.auth.accounts import Account
from mailward.auth.google import http_client
from mailward.auth.tokens import Tokens
from mailward.config import Settings
from mailward.errors import AuthFailed, MailwardError, Unavailable
from mailward.home import Home
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Job, Phase, StepState
from mailward.plural import counted
from mailward.store.audit import Audit

GATHER_SECONDS = 10  # so that a burst makes one notice
GAP_SECONDS = 120  # between two notices
_LONGEST_GAP = 1800  # between two tries at a server that fails
_TIMEOUT_SECONDS = 10
_LOG_ROWS = 50
LOGIN_CHECK_SECONDS = 3600
_CHECK_IT = "Check `notify.ntfy` in config.toml."


class Cause(Enum):
    WAITING = "waiting"
    CAME_BACK = "back"
    LOGIN = "login"


@dataclass(frozen=True)
class Notices:
    """What has been told. It is stored, so that a restart or a second daemon repeats nothing."""

    told: frozenset[str] = field(default_factory=frozenset)
    quiet_until: float = 0
    failures: int = 0
    problem: str = ""  # of the last try


class Notifier:
    def __init__(self, app: App) -> None:
        self._app = app
        self._first_seen: float | None = None  # of what is not told yet
        self._logins = ""  # changes with each sign-in
        self._logins_since = clock.now()
        self._login_failed = False
        self._logins_tried = clock.now()

    async def check(self) -> bool:
        """Send a notice if one is due, and return whether anything was contacted.

        A failure is stored for `doctor`, and tried again later.
        """
        app, home = self._app, self._app.home
        settings = app.settings.current()
        if not settings.notify.ntfy or not home.database.exists():
            return False
        try_logins = clock.now() >= self._logins_tried + LOGIN_CHECK_SECONDS
        dead = await self._try_logins() if try_logins else set()
        jobs = app.jobs.recent(list(JobKind), 0)
        causes = {f"{job.id} {cause.value}": cause for job in jobs if (cause := _cause_of(job))}
        before = stored_notices(home)
        causes |= self._failed_logins(before, dead)
        running = {job.id for job in jobs if job.phase is Phase.RUNNING}  # it may fail as before

        told = frozenset(key for key in before.told if key in causes or key.split()[0] in running)
        untold, now = causes.keys() - told, clock.now()
        self._first_seen = (self._first_seen or now) if untold else None
        if not self._first_seen or now < max(self._first_seen + GATHER_SECONDS, before.quiet_until):
            _swap(home, before, replace(before, told=told))
            return try_logins
        sent = Notices(told | untold, now + GAP_SECONDS)
        if not _swap(home, before, sent):
            return False
        self._first_seen = None
        try:
            await publish(settings, _words(causes.values()))
        except MailwardError as error:
            pause = min(GAP_SECONDS * 2**before.failures, _LONGEST_GAP)
            _swap(home, sent, Notices(told, now + pause, before.failures + 1, error.message))
        return True

    async def _try_logins(self) -> set[str]:
        """Try each login, and return those that are refused.

        One can die while nothing uses it, or fail only a part of a call, which the log hides.
        """
        self._logins_tried = clock.now()
        return {one.login for one in self._app.accounts.list() if await _is_refused(self._app, one)}

    def _failed_logins(self, notices: Notices, dead: set[str]) -> dict[str, Cause]:
        """Return a cause if a login has been refused since the last sign-in."""
        logins = "logins " + " ".join(sorted(each.login for each in self._app.accounts.list()))
        if logins != self._logins:
            self._logins_since = clock.now() if self._logins else self._logins_since
            self._logins, self._login_failed = logins, False
        self._login_failed |= bool(dead & set(logins.split())) or any(
            entry.outcome == AuthFailed.code and entry.at >= self._logins_since
            for entry in Audit(self._app.store.database).latest(_LOG_ROWS)
        )
        return {logins: Cause.LOGIN} if self._login_failed or logins in notices.told else {}


async def _is_refused(app: App, account: Account) -> bool:
    """Return whether a login is dead. An OAuth one costs no quota and loads no provider."""
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            if account.via == "imap":
                from mailward.admin.status import check

                return isinstance((await check(app.home, account)).problem, AuthFailed)
            await Tokens(app.accounts, account.address).access_token()
    except (MailwardError, TimeoutError) as error:
        return isinstance(error, AuthFailed)
    return False


async def publish(settings: Settings, text: str) -> None:
    """Post one notice. Errors never name the address, which is a secret and may hold a password."""
    import httpx2

    assert settings.notify.ntfy
    headers = {"Title": "Mailward"}
    if settings.phone.origin:
        headers["Click"] = settings.phone.origin + "/"
    try:
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            http_client(_TIMEOUT_SECONDS) as client,
            client.stream("POST", settings.notify.ntfy, content=text, headers=headers) as answer,
        ):
            status = answer.status_code
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        raise Unavailable(
            f"The ntfy server could not be reached ({type(error).__name__}).", _CHECK_IT
        ) from None
    if not 200 <= status < 300:
        raise Unavailable(f"The ntfy server refused the notice (HTTP {status}).", _CHECK_IT)


def stored_notices(home: Home) -> Notices:
    with suppress(OSError, ValidationError):
        return _format().validate_json(home.notices.read_bytes())
    return Notices()


@cache
def _format() -> TypeAdapter[Notices]:
    return TypeAdapter(Notices)


def _swap(home: Home, old: Notices, new: Notices) -> bool:
    """Store `new`, unless another process has changed `old` meanwhile."""
    if new == old:
        return True
    with home.lock(home.notices):
        if unchanged := stored_notices(home) == old:
            home.write(home.notices, _format().dump_json(new).decode())
        return unchanged


def _cause_of(job: Job) -> Cause | None:
    problem = job.payload.problem
    if job.phase is Phase.STALLED and problem and problem.error == AuthFailed.code:
        return Cause.LOGIN
    if job.phase is Phase.WAITING:
        return Cause.CAME_BACK if job.run_at else Cause.WAITING  # an approval sets that time
    if job.phase is Phase.CLOSED and job.traits.itemized and StepState.UNKNOWN in job.counts:
        return Cause.CAME_BACK
    return None


def _words(causes: Iterable[Cause]) -> str:
    counts = Counter(causes)
    lines = {
        Cause.WAITING: f"{counted(counts[Cause.WAITING], 'item')} to decide.",
        Cause.CAME_BACK: f"{counted(counts[Cause.CAME_BACK], 'approved item')} came back to you.",
        Cause.LOGIN: "A login has stopped working. Run mailward doctor on your computer.",
    }
    return " ".join(line for cause, line in lines.items() if counts[cause])
