"""Whether a file holds a secret. Sending and downloading both ask here."""

from enum import Enum

from mailward.errors import Invalid, LimitReached
from mailward.mail.types import File
from mailward.view.mask import Mask
from mailward.view.masking import find_secrets, mask

_NO_SECRETS = Mask()


class Verdict(Enum):
    CLEAN = "clean"
    SECRET = "secret"
    UNCHECKED = "unchecked"  # locked, damaged, of an unknown kind, or past a limit


async def check_file(file: File, subject: str, known: Mask = _NO_SECRETS) -> Verdict:
    """Read a file to its end. `subject` and `known` are those of the message that it came in.

    Nothing reads the words in a picture or scan. It counts as clean where the model may look at it
    anyway, which is in mail without a secret.
    """
    from mailward.extract import Request, extract

    if not file.data:
        return Verdict.CLEAN
    request = Request(pictures=False, to_end=True)
    try:
        content = await extract(file, request)
    except (Invalid, LimitReached):
        return Verdict.UNCHECKED
    if find_secrets(subject, content.text) or mask(content.text, known.secrets) != content.text:
        return Verdict.SECRET
    if content.is_partial or (content.has_pictures and known.secrets):
        return Verdict.UNCHECKED
    return Verdict.CLEAN
