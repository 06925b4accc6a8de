"""Defines a probe, and the account and test objects that it works with."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from mailward.auth.accounts import Account, Via
from mailward.config import Settings
from mailward.features import Feature
from mailward.jobs.records import Job
from mailward.mail.outgoing.bodies import contents_of
from mailward.mail.types import Label, Message
from mailward.policy.capabilities import READONLY, covers
from mailward.providers.protocol import Detail, DraftRef, Reader
from mailward.services.open_account import OpenAccount

T = TypeVar("T")

NAME = "Mailward doctor"
FOREIGN_WORD = "Grüße"
TEXT = f"This is a test by `mailward doctor --live`. You can delete it. {FOREIGN_WORD}, 你好."
_PAUSES = (1, 2, 4, 8, 16)  # times gmail.backoff_seconds


class Mismatch(Exception):
    """Gmail did not do as believed. The text says what it did, and quotes nothing."""


class Skipped(Exception):
    def __init__(self, why: str, cure: str = "") -> None:
        self.why = why
        self.cure = cure


@dataclass
class Made:
    """What the probes have put into the account. A flag is set before the request that it notes."""

    may_have_draft: bool = False
    draft: DraftRef | None = None
    may_have_label: bool = False
    label: Label | None = None
    may_have_mail: bool = False
    mail_id: str = ""
    mail_in_trash: bool = False
    staged: bytes = b""
    sync_token: str = ""


@dataclass
class LiveRun:
    account: Account
    settings: Settings
    mailbox: Reader  # it cannot send
    services: OpenAccount  # for its outbox
    decide: Callable[[Job], Awaitable[Job]]
    tag: str = field(default_factory=lambda: f"t{secrets.token_hex(4)}")
    made: Made = field(default_factory=Made)

    @property
    def title(self) -> str:
        """The subject of the draft and the mail, and the name of the label."""
        return f"{NAME} {FOREIGN_WORD} {self.tag}"

    def has_scope(self, scope: str) -> bool:
        return self.account.scopes is None or covers(self.account.scopes, scope)

    async def message(self, message_id: str, detail: Detail) -> Message:
        fetched = await self.mailbox.get_messages([message_id], detail)
        if message_id in fetched.missing:
            raise fetched.missing[message_id]
        return fetched.found[message_id]

    async def soon(self, look: Callable[[], Awaitable[object]]) -> bool:
        """Return whether `look` comes true within a few tries, since Gmail's lists lag."""
        for pause in _PAUSES:
            if await look():
                return True
            await asyncio.sleep(pause * self.settings.gmail.backoff_seconds)
        return bool(await look())


@dataclass(frozen=True)
class Probe:
    name: str
    statement: str
    at_stake: str  # what goes wrong if it is false; empty where Mailward works either way
    test: Callable[[LiveRun], Awaitable[None]]
    scope: str = READONLY  # any other means that the probe writes
    feature: Feature | None = None
    ways: tuple[Via, ...] = ("api", "hosted", "imap")

    def applies_to(self, run: LiveRun) -> bool:
        return run.account.via in self.ways and self.feature in (None, *run.mailbox.features)


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Mismatch(otherwise)


def needing(thing: T | None, what: str) -> T:
    if not thing:
        raise Skipped(f"It needs the test {what}.")
    return thing


def words_of(message: Message) -> str:
    """Return the plain text, with its line breaks as spaces."""
    return " ".join(contents_of(message.root).text.split()) if message.root else ""
