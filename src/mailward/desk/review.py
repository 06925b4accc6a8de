"""What the owner is shown before deciding. It is unmasked: it never reaches the model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from mailward.guard.screen import Shown
from mailward.mail.outgoing import Outgoing
from mailward.mail.types import Address
from mailward.mailbox.protocol import Question
from mailward.store.records import Item

ANSWERS_GOOGLE = 'Your yes also answers Google\'s own question about it with "allow once".'

_LINK = re.compile(r"(?:https?://|mailto:)\S+")


@dataclass(frozen=True)
class Flag:
    """Something that should stand out."""

    kind: str
    text: str
    serious: bool = False


@dataclass(frozen=True)
class Answered:
    """The mail that a letter answers or forwards."""

    sender: Address | None
    subject: str
    date: datetime
    text: str


@dataclass(frozen=True)
class LetterReview:
    position: int
    state: str
    message: Outgoing  # read from the stored bytes, which are what will be submitted
    flags: tuple[Flag, ...] = ()
    first_time: frozenset[str] = frozenset()  # recipients whom the owner has never written to
    answered: Answered | None = None
    has_parent: bool = False  # with no `answered`: ask for it when the owner opens this letter

    @property
    def html_differs(self) -> bool:
        """Whether the two bodies differ in their words. Links are listed on their own."""
        message = self.message
        return bool(message.html) and _words(message.html_text) != _words(message.text)

    @property
    def words_and_history(self) -> tuple[str, str]:
        """All of the text, in two parts: a model can write lines that look like history."""
        text, words = self.message.text, self.message.new_text
        return (words, text[len(words) :]) if text.startswith(words) else (text, "")

    @property
    def overtaken(self) -> bool:
        """Someone has written in its thread after the message that it answers."""
        return any(flag.kind == "answered" for flag in self.flags)


@dataclass(frozen=True)
class Outcome:
    """How one message of a send stands. It outlasts the message's bytes."""

    position: int
    state: str
    recipients: Sequence[str]
    subject: str
    note: str = ""


@dataclass(frozen=True)
class Review:
    item: Item
    title: str
    reasons: tuple[str, ...] = ()  # why it needs a person
    letters: tuple[LetterReview, ...] = ()  # of a send: those that have not left yet
    details: tuple[str, ...] = ()  # of any other act: exactly what it would do
    table: tuple[tuple[str, ...], ...] = ()  # a sample of the mail concerned; first row: headings
    question: Question | None = None  # Google's own, to be answered by the same decision


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", _LINK.sub("", text))


def sample_table(sample: Sequence[Shown]) -> tuple[tuple[str, ...], ...]:
    rows = [
        (str(one.sender or ""), one.subject, f"{one.source.received:%Y-%m-%d}") for one in sample
    ]
    return (("From", "Subject", "Date"), *rows) if rows else ()
