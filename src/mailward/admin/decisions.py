"""What the owner asks for on a page, as one value that a channel can check before it counts."""

from dataclasses import dataclass
from enum import StrEnum

from mailward.errors import Invalid
from mailward.jobs.records import Job
from mailward.services.compose.owner_edits import Fields


class Verb(StrEnum):
    APPROVE = "approve"
    KEEP = "keep"  # as drafts
    REJECT = "reject"
    EDIT = "edit"
    FOUND = "found"  # in Sent, of a message whose answer was lost
    NOT_FOUND = "not-found"
    UNDO = "undo"
    MOVE = "move"  # approve a send for another time
    NOW = "now"  # approve a send for now, whatever its time was
    CANCEL = "cancel"  # withdraw what was approved; unlike a rejection, it bars nothing
    AGAIN = "again"  # put the messages that have failed before the owner again


@dataclass(frozen=True)
class Decision:
    verb: Verb
    digest: str  # of the job as it was shown
    chosen: frozenset[int] = frozenset()  # the positions of the messages that are ticked
    keep: frozenset[int] = frozenset()  # of the others, those to be kept as drafts
    note: str = ""  # for the model
    choice: str = ""  # the answer to Google's own question
    seen: frozenset[str] = frozenset()  # the `Review.seen` of the page
    position: int | None = None  # the one message that is edited or settled
    fields: Fields | None = None
    when: str = ""  # the time to move it to, in the owner's zone


def require_shown(job: Job, digest: str) -> None:
    if digest != job.digest:
        raise Invalid(
            "This has been edited since you saw it. Nothing was done.", "Read it, and decide again."
        )
