"""The text of a PDF, page by page."""

from io import BytesIO

from mailward.errors import Invalid
from mailward.extract.result import OTHER_WAY, Extract, damaged, locked, too_demanding
from mailward.mail.text import visible

MAX_PAGES = 50  # with text, in one extract
ENOUGH_CHARACTERS = 200_000


def read_pdf(data: bytes, start: int) -> Extract:
    from pypdf import PasswordType, PdfReader
    from pypdf.errors import LimitReachedError

    reader = PdfReader(BytesIO(data))
    # Many files are encrypted only to forbid printing, and open without a password.
    if reader.is_encrypted and reader.decrypt("") == PasswordType.NOT_DECRYPTED:
        raise locked()
    total = len(reader.pages)
    if not 0 <= start < total:
        raise Invalid(f"The PDF has {total} pages.", "Read it again from the start.")
    pages: list[str] = []
    blank: list[int] = []
    broken: list[int] = []
    number = start
    while number < total and len(pages) < MAX_PAGES and sum(map(len, pages)) < ENOUGH_CHARACTERS:
        number += 1
        try:
            text = reader.pages[number - 1].extract_text()
        except (MemoryError, LimitReachedError):
            raise too_demanding() from None
        except Exception:  # one bad page leaves the others readable
            broken.append(number)
            continue
        if visible(text).strip():
            pages.append(f"[page {number} of {total}]\n{text.strip()}")
        else:
            blank.append(number)
    if not pages and not start:
        if broken:
            raise damaged("pdf")
        raise Invalid("The PDF holds no text: it is a scan, or its pages are blank.", OTHER_WAY)
    causes = (("Scanned or blank, so without text", blank), ("Damaged, so left out", broken))
    notes = tuple(f"{cause}: {_listed(numbers)}." for cause, numbers in causes if numbers)
    text = "\n\n".join(pages) or f"[no text after page {start} of {total}]"
    return Extract("pdf", text, notes, next_start=number if number < total else None)


def _listed(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 20} more" if len(numbers) > 20 else ""
    return f"page{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:20]))}{more}"
