"""The process that parses one file. Each way, a line of JSON is followed by bytes."""

import json
import sys
from dataclasses import asdict, replace

from mailward.errors import Invalid, MailwardError
from mailward.extract import confinement
from mailward.extract.dispatch import read
from mailward.extract.result import MAX_CHARACTERS, OTHER_WAY, Extract, Request
from mailward.mail.reading.notes import HIDDEN_TEXT
from mailward.mail.text import defuse_images, has_invisible, visible
from mailward.mail.types import File


def main() -> None:
    confinement.confine()
    answer, sys.stdout = sys.stdout.buffer, sys.stderr  # a library may print
    name, content_type, charset, fields = json.loads(sys.stdin.buffer.readline())
    request, picture = Request(**fields), b""
    try:
        file = File(name, content_type, sys.stdin.buffer.read(), charset)
        extract = _cleaned(read(file, request), request)
        fields = asdict(replace(extract, image=None))
        if extract.image:
            fields["image"], picture = extract.image.content_type, extract.image.data
    except MailwardError as error:
        fields = {"error": error.code, "message": error.message, "hint": error.hint}
    answer.write(json.dumps(fields).encode() + b"\n" + picture)
    answer.flush()


def _cleaned(extract: Extract, request: Request) -> Extract:
    text, notes = extract.text[:MAX_CHARACTERS], list(extract.notes)
    if is_cut := len(extract.text) > MAX_CHARACTERS:
        notes.append(f"The text is cut after {MAX_CHARACTERS:,} characters.")
    if has_invisible(text):
        notes.append(HIDDEN_TEXT)
    text = defuse_images(visible(text)).strip("\n")
    if not (text.strip() or extract.image or extract.has_pictures or request.to_end):
        raise Invalid(" ".join(["The file holds no visible text.", *notes]), OTHER_WAY)
    is_partial = extract.is_partial or is_cut
    return replace(extract, text=text, notes=tuple(dict.fromkeys(notes)), is_partial=is_partial)


if __name__ == "__main__":
    main()
