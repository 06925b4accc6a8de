"""What is asked of a file, what reading it gives, and the limits on that."""

from dataclasses import dataclass

from mailward.errors import Invalid, LimitReached
from mailward.mail.types import File

MAX_FILE_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 200_000_000
MAX_CHARACTERS = 1_000_000
ENOUGH_CHARACTERS = 200_000  # for one pass over a PDF or an archive
MAX_SECONDS = 30
MAX_MEMORY_BYTES = 768 * 2**20
SMALLEST_LEGIBLE_POINTS = 2.5

OTHER_WAY = "Ask the owner to open it in Gmail."


@dataclass(frozen=True, slots=True)
class Request:
    start: int = 0  # or the `next_start` of an earlier extract
    member: int = 0  # the number of one file in an archive or a message, from 1
    pictures: bool = True  # without them, a picture or scan only sets `has_pictures`
    to_end: bool = False  # in one pass, and without an error where there is no text
    zone: str = ""  # for the times of events; empty for this computer's


@dataclass(frozen=True, slots=True)
class Extract:
    kind: str
    text: str = ""
    notes: tuple[str, ...] = ()
    image: File | None = None
    next_start: int | None = None  # the pages that are done, if more follow
    has_pictures: bool = False  # a picture or scan, whose words `text` lacks
    is_partial: bool = False  # something else was cut, or could not be read


def locked() -> Invalid:
    return Invalid("The file is locked with a password.", OTHER_WAY)


def damaged(kind: str) -> Invalid:
    return Invalid(
        f"The file is damaged or cut short: it cannot be read as {kind}.",
        "Ask the sender for another copy.",
    )


def too_demanding() -> LimitReached:
    return LimitReached("Reading the file takes more time or memory than is allowed.", OTHER_WAY)
