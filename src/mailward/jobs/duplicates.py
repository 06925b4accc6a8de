"""Never twice: refuses what may have been written already, or may be yet.

A lease cannot tell a dead process from one that is asleep between its claim and its request. So a
claimant also holds a lock on a file, which the system frees only when the process ends. While it is
held, no one may say that the step did not happen, or claim it again.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from mailward import clock
from mailward.errors import Conflict, Unavailable
from mailward.home import Home
from mailward.jobs.kinds import StepPayload
from mailward.jobs.records import Job, Phase, Step, StepState
from mailward.jobs.table import JobTable

_SENT_BLOCKS_SECONDS = 600


class StillClaimed(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "The process that began this is alive, perhaps suspended, and could yet finish it.",
            "Let that process go on, or end it. Then try again.",
        )


@contextmanager
def claimant_lock(home: Home, job: Job, step: Step[StepPayload]) -> Iterator[None]:
    """Hold the step's lock, or raise `StillClaimed`. SQLite's lock is portable."""
    file = home.claims / f"{job.id}-{step.position}"
    try:
        home.claims.mkdir(mode=0o700, exist_ok=True)
        file.touch(mode=0o600)
        holder = sqlite3.connect(file, timeout=0, isolation_level=None)
    except (OSError, sqlite3.Error) as error:
        raise Unavailable(
            f"{home.claims} cannot be written. Sending and changes are stopped.",
            "The owner should check for a full disk, and run `mailward doctor`.",
        ) from error
    with closing(holder):
        try:
            holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error:
            raise StillClaimed from None
        try:
            yield
        finally:
            if os.name == "nt":  # where an open file cannot be removed
                holder.close()
            with suppress(OSError):
                file.unlink()


def require_no_claimant(home: Home, job: Job, step: Step[StepPayload]) -> None:
    """Raise `StillClaimed` if the process that claimed this step could still make its request."""
    with claimant_lock(home, job, step):
        pass


def require_no_duplicate(jobs: JobTable, job: Job, step: Step[StepPayload]) -> None:
    """Refuse content that another job is sending, may have sent, or has just sent.

    It is checked at staging, and again in the transaction that claims the step.
    """
    if not step.fingerprint:
        return
    for other, phase, state, at in jobs.duplicates(job.account, step.fingerprint):
        if other == job.id:
            continue
        queued = state is StepState.PENDING and phase in (Phase.RUNNING, Phase.STALLED)
        if (queued and job.undecided) or state in (StepState.CLAIMED, StepState.UNKNOWN):
            raise Conflict(
                "The same message is scheduled, is being sent, or may have been sent already.",
                "Do not send it again. list_outbox shows how that send stands.",
            )
        if state is StepState.DONE and at > min(clock.now() - _SENT_BLOCKS_SECONDS, job.created):
            raise Conflict("The same message has just been sent.", "Do not send it again.")
