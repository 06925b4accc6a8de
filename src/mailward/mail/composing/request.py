"""What is to be written."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from mailward.errors import Invalid, LimitReached
from mailward.mail.types import File, Headers

MAX_BODY_CHARACTERS = 500_000


@dataclass(frozen=True)
class Original:
    """A message that is answered or forwarded. All of it is untrusted."""

    headers: Headers
    text: str  # what to quote
    date: datetime
    files: tuple[File, ...] = ()
    html: str = ""  # for a reply, already masked and sanitized; empty for plain mail
    invitation: str = ""  # its calendar part, where that is not among the files


class Edit(NamedTuple):
    old: str
    new: str


@dataclass(frozen=True)
class ComposeRequest:
    """A letter. What is None is kept from the draft being revised, or else derived."""

    to: Sequence[str] | None = None
    cc: Sequence[str] | None = None
    bcc: Sequence[str] | None = None
    subject: str | None = None
    body: str | None = None
    replace: Sequence[Edit] = ()
    markdown: bool = False
    sender: str | None = None
    in_reply_to: str = ""
    reply_all: bool = False
    forward: str = ""
    draft_id: str = ""
    attach_paths: Sequence[str] | None = None
    attach_ids: Sequence[str] | None = None
    # For the drop-in tool sets:
    html: str | None = None  # the caller's own, which is sanitized
    plain_only: bool = False
    quote: bool = True
    signature: bool = True
    forward_files: bool = True
    thread_id: str = ""  # reply to this thread's newest message
    in_reply_to_header: str = ""  # a Message-ID to thread under, where there is no original
    # What the ids and paths above name, once it has been fetched:
    original: Original | None = None
    files: Sequence[File] | None = None
    mask: Callable[[str], str] = str  # gives a word of the draft as the model is shown it
    provider_signs: bool = False  # the provider adds the signature, which it does not give out

    @property
    def answered(self) -> Original | None:
        return None if self.forward else self.original

    @property
    def forwarded(self) -> Original | None:
        return self.original if self.forward else None

    @property
    def file_lists(self) -> list[Sequence[str]]:
        return [each for each in (self.attach_paths, self.attach_ids) if each is not None]

    @property
    def keeps_files(self) -> bool:
        """New files join a draft's own. An empty list, of either kind, first removes those."""
        return all(self.file_lists)

    @property
    def has_words(self) -> bool:
        return self.body is not None or self.html is not None

    @property
    def is_empty(self) -> bool:
        given = (self.to, self.cc, self.bcc, self.subject, self.sender, self.files, self.original)
        has_content = self.has_words or self.replace or self.in_reply_to_header
        return not has_content and all(each is None for each in given)


def checked_text(text: str) -> str:
    """Return a caller's text with plain line ends. Raises if no message could hold it."""
    if len(text) > MAX_BODY_CHARACTERS:
        raise LimitReached(
            f"The body is longer than {MAX_BODY_CHARACTERS:,} characters.",
            "Shorten it, or attach the text as a file.",
        )
    if re.search("[\0\ud800-\udfff]", text):
        raise Invalid("The body holds a null or half a character.", "Pass it as plain text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
