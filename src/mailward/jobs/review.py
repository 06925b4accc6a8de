"""What the owner is shown before deciding. It is unmasked: it never reaches the model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from mailward.jobs.records import Job
from mailward.mail.composing.alternatives import spell_links
from mailward.mail.html import html_to_text
from mailward.mail.html.sanitize import parse_html
from mailward.mail.outgoing.inspection import Outgoing
from mailward.mail.outgoing.trailers import HTML_TRAILER
from mailward.mail.types import Address
from mailward.providers.protocol import Question
from mailward.view.safe import SafeMessage

ANSWERS_GOOGLE = 'Your yes also answers Google\'s own question about it with "allow once".'

_LINK = re.compile(r"""https?://[^\s<>"]+""")
_AFTER_A_LINK = ".,;:!?'*])"


@dataclass(frozen=True)
class Flag:
    """Something that should stand out."""

    kind: str
    text: str
    serious: bool = False
    hidden_mail: bool = False  # it may tell of mail that the model cannot see


@dataclass(frozen=True)
class Answered:
    """The mail that a letter answers or forwards, or a later one in its thread."""

    sender: Address | None
    subject: str
    date: datetime
    text: str
    to: Sequence[Address] = ()
    cc: Sequence[Address] = ()
    files: Sequence[str] = ()


@dataclass(frozen=True)
class LetterReview:
    position: int
    state: str
    message: Outgoing  # read from the stored bytes, which are what will be submitted
    flags: tuple[Flag, ...] = ()
    first_time: frozenset[str] = frozenset()  # recipients whom the owner has never written to
    answered: Answered | None = None
    has_parent: bool = False  # with no `answered`: ask for it when the owner opens this letter
    answers: tuple[str, ...] = ()  # ids of the later mail that its flag "answered" is about

    @property
    def html_differs(self) -> bool:
        """Whether the two bodies differ in their words. Links are listed on their own."""
        message = self.message
        return bool(message.html) and not self._read_alike(message.html_text, message.text)

    @property
    def words_and_history(self) -> tuple[str, str]:
        """All of the text, in two parts. The model can write lines that look like history, but
        cannot mark them as such in the HTML, so that decides what may be shown small."""
        text, words = self.message.text, self.message.new_text
        history = text.removeprefix(words)
        quote = parse_html(self.message.html).css_first(HTML_TRAILER)
        if (
            quote
            and self._read_alike(html_to_text(quote.html or ""), history)
            and text.startswith(words)
        ):
            return words, history
        return text, ""

    @property
    def heading(self) -> list[str]:
        """All that it holds beside its text, a line each, for the terminal and the dialog."""
        message = self.message
        fields = {
            "From": [message.sender],
            "To": message.to,
            "Cc": message.cc,
            "Bcc": message.bcc,
            "Reply-To": message.reply_to,
        }
        return [
            f"Subject: {message.subject}",
            *(f"{name}: {', '.join(map(str, of))}" for name, of in fields.items() if of),
            *(f"File: {one.filename} ({one.size:,} bytes)" for one in message.files),
            *(f"Link: {link}" for link in message.links),
        ]

    @property
    def overtaken(self) -> bool:
        """Someone has written in its thread after the message that it answers."""
        return any(flag.kind == "answered" for flag in self.flags)

    def _read_alike(self, one: str, other: str) -> bool:
        listed = {link.rstrip(_AFTER_A_LINK) for link in self.message.links}

        def unless_listed(link: re.Match[str]) -> str:
            return "" if link[0].rstrip(_AFTER_A_LINK) in listed else link[0]

        def words(text: str) -> list[str]:
            return re.findall(r"[^\W_]+", _LINK.sub(unless_listed, spell_links(text)))

        return words(one) == words(other)


@dataclass(frozen=True)
class Entry:
    """One step of a job that the owner can untick, where the steps are not letters."""

    position: int
    title: str
    lines: tuple[str, ...]
    link: str = ""  # for the owner to open; never for a client's dialog


@dataclass(frozen=True)
class Review:
    job: Job
    title: str
    reasons: tuple[str, ...] = ()  # why it needs a person
    letters: tuple[LetterReview, ...] = ()  # of a send: those that have not left yet
    details: tuple[str, ...] = ()  # of any other act: exactly what it would do
    table: tuple[tuple[str, ...], ...] = ()  # a sample of the mail concerned; first row: headings
    question: Question | None = None  # Google's own, to be answered by the same decision
    entries: tuple[Entry, ...] = ()

    @property
    def seen(self) -> list[str]:
        """What an approval passes on, so that no answer shown here sends a message back."""
        return sorted({each for letter in self.letters for each in letter.answers})


def sample_table(sample: Sequence[SafeMessage]) -> tuple[tuple[str, ...], ...]:
    rows = [(str(one.sender or ""), one.subject, f"{one.received:%Y-%m-%d}") for one in sample]
    return (("From", "Subject", "Date"), *rows) if rows else ()
