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
class ComposeRequest:
    """A letter. What is None is kept from the draft being revised, or else derived."""

    to: Sequence[str] | None = None
    cc: Sequence[str] | None = None
    bcc: Sequence[str] | None = None
    subject: str | None = None
    body: str | None = None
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
        return not (self.has_words or self.in_reply_to_header) and all(x is None for x in given)
