"""Choosing how much of a message's text a read shows: quoted history and long addresses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from mailward.mail.reading.quotes import has_unmarked_history, without_reply_prefix
from mailward.mail.reading.repeats import Conversation
from mailward.mail.reading.shorten import shorten_links
from mailward.mail.types import DRAFT
from mailward.view.safe import SafeMessage


@dataclass(frozen=True)
class Wanted:
    quotes: bool = False  # quoted history too
    links: bool = False  # long addresses whole


@dataclass(frozen=True)
class Body:
    text: str
    is_cut: bool
    is_shortened: bool


class ThreadText:
    """The visible messages of one thread, oldest first, against which its replies are compared."""

    def __init__(self, messages: Sequence[SafeMessage]) -> None:
        # A draft may be deleted, and the model writes drafts, so none counts as an original.
        self._originals: list[SafeMessage] = []
        self._earlier: dict[str, int] = {}
        for message in messages:
            self._earlier[message.id] = len(self._originals)
            if DRAFT not in message.labels:
                self._originals.append(message)
        self._conversation = Conversation([partial(_full_text, one) for one in self._originals])

    def has_mail_before(self, message: SafeMessage) -> bool:
        return bool(self._earlier.get(message.id))

    def new_text(self, message: SafeMessage) -> str:
        earlier = self._earlier[message.id]
        return self._conversation.new_text(message.full_text, message.subject, earlier)

    def repeats_subject(self, message: SafeMessage) -> bool:
        """Return whether it has the subject of the message before it."""
        earlier = self._earlier[message.id]
        subjects = (one.subject for one in (message, *self._originals[earlier - 1 : earlier]))
        return bool(earlier) and len(set(map(without_reply_prefix, subjects))) == 1


def needs_its_thread(message: SafeMessage) -> bool:
    """Return whether only the earlier mail can tell what in it is new."""
    return has_unmarked_history(message.full_text, message.headers)


def body_of(message: SafeMessage, wanted: Wanted, thread: ThreadText | None) -> Body:
    """Return the text to show. History is found by comparing with `thread`, or else by layout."""
    if wanted.quotes:
        text = message.full_text
    else:
        text = thread.new_text(message) if thread else message.text
    short = text if wanted.links else shorten_links(text, message.link_targets)
    return Body(short, is_cut=text != message.full_text, is_shortened=short != text)


def _full_text(message: SafeMessage) -> str:
    return message.full_text
