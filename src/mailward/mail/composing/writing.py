"""What is to be written."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from mailward.mail.types import File, Headers


@dataclass(frozen=True)
class Original:
    """A message that is answered or forwarded. All of it is untrusted."""

    headers: Headers
    text: str  # what to quote
    date: datetime
    files: tuple[File, ...] = ()


@dataclass(frozen=True)
class Writing:
    """What is None is taken from the draft being revised, or else derived. [] clears a list."""

    to: Sequence[str] | None = None
    cc: Sequence[str] | None = None
    bcc: Sequence[str] | None = None
    subject: str | None = None
    body: str | None = None
    markdown: bool = False
    html: str | None = None  # the caller's own HTML, which is made inert
    sender: str | None = None
    files: Sequence[File] | None = None
    adds_files: bool = False  # `files` join the draft's own, where they would replace them
    reply: Original | None = None
    reply_all: bool = False
    forward: Original | None = None
    quote: bool = True
    signature: bool = True
    plain_only: bool = False
    in_reply_to_header: str = ""  # a Message-ID to thread under, where there is no original

    @property
    def original(self) -> Original | None:
        return self.reply or self.forward

    @property
    def keeps_files(self) -> bool:
        return self.files is None or self.adds_files

    @property
    def has_words(self) -> bool:
        return self.body is not None or self.html is not None

    @property
    def is_empty(self) -> bool:
        given = (self.to, self.cc, self.bcc, self.subject, self.sender, self.files, self.original)
        return not (self.has_words or self.in_reply_to_header) and all(x is None for x in given)
