"""What a kind of job tells the engine, and does for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mailward.config import Capability
from mailward.jobs.kinds import StepPayload
from mailward.jobs.records import Actor, Job, Step
from mailward.jobs.review import Review
from mailward.jobs.worker import Run


@dataclass(frozen=True)
class Undone:
    total: int  # the messages, drafts, labels or filters that the change had touched
    changed: int = 0
    restoring: Job | None = None  # where putting it back is a job that may wait or run
    note: str = ""  # why something is skipped
    skipped: Mapping[str, Sequence[str]] = field(default_factory=dict)  # message ids, by reason
    incomplete: bool = False  # repeating the undo later will restore more

    def restored(self, restoring: Job | None) -> int:
        """Return how many are back, given `restoring` as it stands now."""
        if restoring is None:
            return self.changed
        return restoring.payload.changed + restoring.payload.unconfirmed


class JobHandler:
    """A kind overrides what applies to it. Its traits are in `kinds.py`."""

    def needs(self, job: Job) -> set[Capability]:
        """Return the capabilities without which no step of the job is claimed."""
        return {job.traits.needs} if job.traits.needs else set()

    def approval_reasons(self, job: Job) -> Sequence[str]:
        """Return why a person must decide, beside `always_asks`. Raise if the rules forbid it."""
        return ()

    def reserve(self, job: Job, by: Actor) -> None:
        """Check the rules and the budgets, inside the transaction that approves the job."""

    async def execute(self, run: Run) -> None:
        """Make the writes of the open steps, each under its claim."""

    async def look(self, job: Job, step: Step[StepPayload]) -> None:
        """Read the mailbox to learn what an unknown step did, and record that. It never writes."""

    async def review(self, job: Job) -> Review:
        """Return what the owner is shown before deciding."""
        return Review(job, job.payload.title)

    async def undo(self, job: Job, only: Sequence[str]) -> Undone:
        """Take back what a closed job did: to the messages `only`, if any are given."""
        return Undone(0)
