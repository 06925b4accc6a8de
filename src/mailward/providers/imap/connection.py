"""The one kept connection: opened on first use, used by one job at a time, off the event loop."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import anyio

from mailward.errors import AnswerLost, MailwardError
from mailward.providers.imap.errors import Dropped, Refused
from mailward.providers.imap.folders import Folders
from mailward.providers.imap.login import ImapLogin

if TYPE_CHECKING:
    from mailward.providers.imap.transport import Session

T = TypeVar("T")
Job = Callable[["Session", Folders], T]


class Connection:
    def __init__(self, login: ImapLogin, timeout: float) -> None:
        self._login = login
        self._timeout = timeout
        self._lock = anyio.Lock()
        self._session: Session | None = None

    async def run(self, job: Job[T], repeatable: bool = False) -> T:
        """Run a job. After a drop it starts over once, if it wrote nothing or is `repeatable`."""
        async with self._lock:
            return await anyio.to_thread.run_sync(self._run, job, repeatable)

    async def close(self) -> None:
        async with self._lock:
            session, self._session = self._session, None
            if session:
                await anyio.to_thread.run_sync(session.log_out)

    def _run(self, job: Job[T], repeatable: bool) -> T:
        try:
            return self._attempt(job)
        except Dropped:
            pass
        except AnswerLost as lost:
            if not repeatable:
                raise
            try:
                return self._attempt(job)
            except MailwardError:
                raise lost from None
        return self._attempt(job)

    def _attempt(self, job: Job[T]) -> T:
        from mailward.providers.imap.transport import Session

        session = self._session = self._session or Session(
            self._login.with_password(), self._timeout
        )
        try:
            # Listing first keeps labels current, and finds a dead connection before any write.
            return job(session, Folders(session.folders(), session.is_gmail))
        except BaseException as error:
            unsound = isinstance(error, Dropped | Refused | AnswerLost)
            if unsound or not isinstance(error, MailwardError):
                self._session = None
                session.abandon()
            raise
