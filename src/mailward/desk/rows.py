"""One short row for a thread, as search and triage show it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from mailward.desk.labels import Labels
from mailward.desk.workspace import Workspace
from mailward.guard.fence import FencedThread
from mailward.guard.recipients import canonical
from mailward.guard.screen import Shown, ShownFile
from mailward.lru import Lru
from mailward.mail.headers import is_bulk, sender_of
from mailward.mail.types import DRAFT, SENT, SPAM, TRASH, UNREAD, Message
from mailward.mailbox.protocol import Detail

_BULK_CATEGORIES = {"CATEGORY_PROMOTIONS", "CATEGORY_SOCIAL"}
_MOST_WITH_FILES = 25


@dataclass(frozen=True)
class Row:
    thread_id: str
    newest: Shown
    count: int
    unread: int
    labels: tuple[str, ...]
    last_from_me: bool
    bulk: bool
    draft_ids: tuple[str, ...]
    has_files: bool
    files: tuple[tuple[str, ShownFile], ...]  # each with the id of its message


def looks_bulk(message: Message) -> bool:
    return is_bulk(message.headers) or bool(message.labels & _BULK_CATEGORIES)


class Rows:
    def __init__(self, work: Workspace, labels: Labels) -> None:
        self._work = work
        self._labels = labels
        self._mine: set[str] | None = None
        # Both by message id, which changes whenever the content does.
        self._draft_ids: Lru[str, str] = Lru(2000)
        self._in_full: Lru[str, tuple[ShownFile, ...]] = Lru(2000)

    async def get_ready(self, fresh_aliases: bool = False) -> None:
        """Start this beside the listing, so that it shares that round trip."""
        await asyncio.gather(self._labels.refresh(), self._learn_aliases(fresh_aliases))

    def is_mine(self, address: str) -> bool:
        return canonical(address) in (self._mine or ())

    def from_me(self, message: Message) -> bool:
        """An alias's mail may have left through another server, and so not be in Sent."""
        sender = sender_of(message.headers)
        return SENT in message.labels or bool(sender and self.is_mine(sender.email))

    async def build(
        self, threads: Sequence[FencedThread], list_files: bool = False, binned: bool = False
    ) -> list[Row]:
        """`binned`: the search asked for spam and trash, so they count as part of a thread."""
        everything = [message for thread in threads for message in thread.messages]
        shown = [_real(thread.messages, binned) for thread in threads]
        with_files = [each for real in shown for each in reversed(real) if _may_have_files(each)]
        names, draft_ids, _ = await asyncio.gather(
            self._labels.names(label for message in everything for label in message.labels),
            self.draft_ids(everything),
            self._learn_files(with_files[:_MOST_WITH_FILES] if list_files else []),
        )
        rows = []
        for thread, real in zip(threads, shown, strict=True):
            labels = {names[label] for message in real for label in message.labels}
            known = {each.id: self._in_full.get(each.id) for each in real if _may_have_files(each)}
            rows.append(
                Row(
                    thread_id=thread.id,
                    newest=self._work.screen.show(real[-1]),
                    count=len(real),
                    unread=sum(UNREAD in message.labels for message in real),
                    labels=tuple(sorted(labels - {"CATEGORY_PERSONAL"})),
                    last_from_me=thread.answered_outside or self.from_me(real[-1]),
                    bulk=looks_bulk(real[-1]),
                    draft_ids=tuple(
                        draft_ids[one.id] for one in thread.messages if one.id in draft_ids
                    ),
                    has_files=any(files is None for files in known.values()),
                    files=tuple((of, file) for of, files in known.items() for file in files or ()),
                )
            )
        return rows

    async def draft_ids(self, messages: Sequence[Message]) -> dict[str, str]:
        """The draft id of each of these messages that is a draft."""
        drafts = [message.id for message in messages if DRAFT in message.labels]
        if any(self._draft_ids.get(each) is None for each in drafts):
            listed = {ref.message_id: ref.id for ref in await self._work.mail.drafts()}
            for each in drafts:
                self._draft_ids.put(each, listed.get(each, ""))
        return {each: draft_id for each in drafts if (draft_id := self._draft_ids.get(each))}

    async def _learn_aliases(self, fresh: bool) -> None:
        if fresh or self._mine is None:
            aliases = await self._work.directory.aliases()
            self._mine = {canonical(alias.address.email) for alias in aliases}

    async def _learn_files(self, messages: Sequence[Message]) -> None:
        if unknown := [each.id for each in messages if self._in_full.get(each.id) is None]:
            fetched = await self._work.mail.get_messages(unknown, Detail.FULL)
            for message in fetched.found.values():
                self._in_full.put(message.id, self._work.screen.show(message).files)


def _real(messages: Sequence[Message], binned: bool) -> list[Message]:
    """Not drafts, and not what was thrown away, unless the thread holds nothing else."""
    for unwanted in ({DRAFT} if binned else {DRAFT, TRASH, SPAM}, {DRAFT}):
        if kept := [message for message in messages if not message.labels & unwanted]:
            return kept
    return list(messages)


def _may_have_files(message: Message) -> bool:
    kind = message.headers.get("Content-Type").strip().lower()
    return kind.startswith(("multipart/mixed", "multipart/signed", "application/", "image/"))
