"""What reading a file gives, and the limits on it."""

from dataclasses import dataclass

from mailward.errors import Invalid, LimitReached
from mailward.mail.types import File

MAX_FILE_BYTES = 50_000_000
MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64, the most that common models take
MAX_CHARACTERS = 1_000_000
MAX_SECONDS = 30
MAX_MEMORY_BYTES = 768 * 2**20

OTHER_WAY = "Ask the owner to open it in Gmail."


@dataclass(frozen=True, slots=True)
class Extract:
    kind: str  # pdf, docx, spreadsheet, csv, text, html, ics, eml or image
    text: str = ""
    notes: tuple[str, ...] = ()
    image: File | None = None
    next_start: int | None = None  # the pages of a PDF that are done, if more follow


def locked() -> Invalid:
    return Invalid("The file is locked with a password.", OTHER_WAY)


def damaged(kind: str) -> Invalid:
    return Invalid(
        f"The file is damaged or cut short: it cannot be read as {kind}.",
        "Ask the sender for another copy.",
    )


def too_demanding() -> LimitReached:
    return LimitReached("Reading the file takes more time or memory than is allowed.", OTHER_WAY)
