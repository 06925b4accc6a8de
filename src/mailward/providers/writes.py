"""What providers can change in a mailbox, and the Sender. Only the write gate uses these.

A write that may have taken effect without an answer raises `AnswerLost`. Any other error means
that it did not happen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, runtime_checkable

from mailward.mail.types import Filter, Label
from mailward.providers.protocol import DraftRef, Ref


@runtime_checkable
class DraftWriter(Protocol):
    async def create_draft(self, raw: bytes, thread_id: str) -> DraftRef: ...


@runtime_checkable
class DraftEditor(Protocol):
    async def replace_draft(self, draft_id: str, raw: bytes, thread_id: str) -> DraftRef: ...


@runtime_checkable
class Labeler(Protocol):
    async def relabel(self, ids: Sequence[str], add: Sequence[str], remove: Sequence[str]) -> None:
        """Change the labels of at most 1,000 messages, skipping unknown ids. Safe to repeat."""

    async def save_label(self, label: Label) -> Label:
        """Update a label, or create it if its id is empty. A taken name raises `Conflict`."""


@runtime_checkable
class FilterWriter(Protocol):
    async def create_filter(self, rule: Filter) -> Filter: ...


@runtime_checkable
class Deleter(Protocol):
    """Deletes for good."""

    async def delete_draft(self, draft_id: str) -> None: ...

    async def delete_label(self, label_id: str) -> None: ...

    async def delete_filter(self, filter_id: str) -> None: ...

    async def delete_messages(self, ids: Sequence[str]) -> None:
        """Delete at most 1,000 messages."""


@dataclass(frozen=True, slots=True)
class SentMatch:
    ref: Ref
    certain: bool  # False: it only resembles what was submitted


class Sender(Protocol):
    """Sends mail. It is an object of its own, so that holding a mailbox is not enough to send."""

    def check(self, raw: bytes) -> None:
        """Refuse now, before the owner is asked, what `send` could not carry."""

    async def preflight(self) -> None:
        """Do now whatever could fail or wait: refresh the token, and wait for quota."""

    async def send(self, raw: bytes, thread_id: str) -> Ref:
        """Submit once, with no retry. After `RateLimited` or `SendingLimit` nothing was sent."""

    async def find_sent(self, raw: bytes, submitted: datetime) -> SentMatch | None:
        """Look in Sent, Trash included, for a submission whose answer was lost."""
