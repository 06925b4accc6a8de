"""The one kept connection: opened on first use, used by one job at a time, off the event loop."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import anyio

from mailward.errors import AnswerLost, MailwardError
from mailward.providers.imap.errors import Dropped, Refused
from mailward.providers.imap.folders import Folders
from mailward.providers.imap.login import ImapLogin

if TYPE_CHECKING:
    from mailward.providers.imap.transport import Wire

T = TypeVar("T")
Job = Callable[["Wire", Folders], T]


class Connection:
    def __init__(self, login: ImapLogin, timeout: float) -> None:
        self._login = login
        self._timeout = timeout
        self._lock = anyio.Lock()
        self._wire: Wire | None = None

    async def run(self, job: Job[T], repeatable: bool = False) -> T:
        """Starts over once after a drop: if nothing was written yet, or if it is `repeatable`."""
        async with self._lock:
            return await anyio.to_thread.run_sync(self._run, job, repeatable)

    async def close(self) -> None:
        async with self._lock:
            wire, self._wire = self._wire, None
            if wire:
                await anyio.to_thread.run_sync(wire.log_out)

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
        from mailward.providers.imap.transport import Wire

        wire = self._wire = self._wire or Wire(self._login.with_password(), self._timeout)
        try:
            # Listing first keeps labels current, and finds a dead connection before any write.
            return job(wire, Folders(wire.folders(), wire.is_gmail))
        except BaseException as error:
            unsound = isinstance(error, Dropped | Refused | AnswerLost)
            if unsound or not isinstance(error, MailwardError):
                self._wire = None
                wire.abandon()
            raise
