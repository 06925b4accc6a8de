"""The process that parses one file: a request and the bytes on stdin, JSON on stdout."""

import json
import sys

from mailward.errors import Invalid, MailwardError
from mailward.extract import confinement, documents, texts
from mailward.extract.pdf import read_pdf
from mailward.extract.result import (
    MAX_CHARACTERS,
    OTHER_WAY,
    Extract,
    damaged,
    too_demanding,
)
from mailward.mail.reading import notes as mail_notes
from mailward.mail.text import defuse_images, has_invisible, visible


def main() -> None:
    confinement.confine()
    kind, content_type, start = json.loads(sys.stdin.buffer.readline())
    try:
        answer = _shown(_read(kind, sys.stdin.buffer.read(), content_type, start))
    except MailwardError as error:
        answer = {"error": error.code, "message": error.message, "hint": error.hint}
    sys.stdout.write(json.dumps(answer))


def _read(kind: str, data: bytes, content_type: str, start: int) -> Extract:
    try:
        match kind:
            case "pdf":
                return read_pdf(data, start)
            case "docx":
                return documents.read_docx(data)
            case "spreadsheet":
                return documents.read_spreadsheet(data)
            case _:
                return texts.read(kind, data, content_type)
    except MailwardError:
        raise
    except (MemoryError, RecursionError):
        raise too_demanding() from None
    except Exception:  # parsers raise all kinds, with the file's own text in the message
        raise damaged(kind) from None


def _shown(extract: Extract) -> dict[str, object]:
    text, notes = extract.text[:MAX_CHARACTERS], list(extract.notes)
    if len(extract.text) > MAX_CHARACTERS:
        notes.append(f"The text is cut after {MAX_CHARACTERS:,} characters.")
    if has_invisible(text):
        notes.append(mail_notes.HIDDEN_TEXT)
    text = defuse_images(visible(text)).strip("\n")
    if not text.strip():
        raise Invalid(" ".join(["The file holds no visible text.", *notes]), OTHER_WAY)
    return {"text": text, "notes": [*dict.fromkeys(notes)], "next_start": extract.next_start}


if __name__ == "__main__":
    main()
