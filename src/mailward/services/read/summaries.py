"""One short row for a thread or a message, as search and triage show it."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from mailward.lru import Lru
from mailward.mail.mime.headers import is_auto_reply, is_bounce
from mailward.mail.types import DRAFT, SPAM, TRASH, UNREAD
from mailward.services.organize.labels import Labels
from mailward.services.read.classify import OwnAddresses, looks_bulk
from mailward.view.account import AccountView
from mailward.view.fence import FencedThread
from mailward.view.previews import Previews
from mailward.view.safe import SafeFile, SafeMessage

_MAX_WITH_FILES = 25


@dataclass(frozen=True)
class ThreadSummary:
    thread_id: str
    newest: SafeMessage
    count: int
    unread: int
    labels: tuple[str, ...]
    last_from_me: bool
    bulk: bool
    draft_ids: tuple[str, ...]
    has_files: bool
    files: tuple[tuple[str, SafeFile], ...]  # each with the id of its message
    auto_reply: bool = False
    bounce: bool = False
    version: str = ""

    @property
    def received(self) -> datetime:
        return self.newest.received


@dataclass(frozen=True)
class MessageSummary:
    message: SafeMessage
    draft_id: str = ""
    excerpt: str = ""

    @property
    def received(self) -> datetime:
        return self.message.received


class ThreadSummaries:
    def __init__(self, view: AccountView, labels: Labels) -> None:
        self._view = view
        self._labels = labels
        self.me = OwnAddresses(view)
        self.previews = Previews(view.mail)
        self._draft_ids: Lru[str, str] = Lru(2000)  # by message id

    async def preflight(self, fresh_aliases: bool = False) -> None:
        """Fetch the labels and aliases that rows need. Beside a listing it costs no round trip."""
        await asyncio.gather(self._labels.refresh(), self.me.learn(fresh_aliases))

    def is_mine(self, address: str) -> bool:
        return address in self.me

    def from_me(self, message: SafeMessage) -> bool:
        return self.me.wrote(message)

    async def label_names(self, label_ids: Iterable[str]) -> Collection[str]:
        return (await self._labels.names(label_ids)).values()

    async def build(
        self,
        threads: Sequence[FencedThread],
        list_files: bool = False,
        binned: bool = False,
        featuring: Mapping[str, SafeMessage] | None = None,
    ) -> list[ThreadSummary]:
        """Return a row for each thread.

        `binned`: the search asked for spam and trash, so they count as part of a thread.
        `featuring`: by thread id, the message to show in place of the newest.
        """
        real = {thread.id: _real(thread.messages, binned) for thread in threads}
        featured = {thread_id: messages[-1] for thread_id, messages in real.items()}
        featured.update(featuring or {})
        with_files = [
            message
            for messages in real.values()
            for message in reversed(messages)
            if list_files and _may_have_files(message)
        ]
        everything = [message for thread in threads for message in thread.messages]
        names, draft_ids, shown = await asyncio.gather(
            self._labels.names(label for message in everything for label in message.labels),
            self.draft_ids(everything),
            self.previews.of([featured[one.id] for one in threads], with_files[:_MAX_WITH_FILES]),
        )
        return [
            self._row(thread, real[thread.id], message, names, draft_ids)
            for thread, message in zip(threads, shown, strict=True)
        ]

    async def of_messages(self, messages: Sequence[SafeMessage]) -> list[MessageSummary]:
        """Return a row for each message."""
        draft_ids, shown = await asyncio.gather(
            self.draft_ids(messages), self.previews.of(messages)
        )
        return [MessageSummary(each, draft_ids.get(each.id, "")) for each in shown]

    async def draft_ids(self, messages: Sequence[SafeMessage]) -> dict[str, str]:
        """Return the draft id of each of these messages that is a draft."""
        drafts = [message.id for message in messages if DRAFT in message.labels]
        if any(self._draft_ids.get(each) is None for each in drafts):
            listed = {ref.message_id: ref.id for ref in await self._view.mail.drafts()}
            for each in drafts:
                self._draft_ids.put(each, listed.get(each, ""))
        return {each: draft_id for each in drafts if (draft_id := self._draft_ids.get(each))}

    def _row(
        self,
        thread: FencedThread,
        real: Sequence[SafeMessage],
        featured: SafeMessage,
        label_names: Mapping[str, str],
        draft_ids: Mapping[str, str],
    ) -> ThreadSummary:
        labels = {label_names[label] for message in real for label in message.labels}
        files: list[tuple[str, SafeFile]] = []
        has_unlisted_files = False
        for message in real:
            if (known := self.previews.files(message)) is not None:
                files += [(message.id, file) for file in known]
            elif _may_have_files(message):
                has_unlisted_files = True
        return ThreadSummary(
            thread_id=thread.id,
            version=thread.version,
            newest=featured,
            count=len(real),
            unread=sum(UNREAD in message.labels for message in real),
            labels=tuple(sorted(labels - {"CATEGORY_PERSONAL"})),
            last_from_me=thread.answered_outside or self.from_me(featured),
            bulk=looks_bulk(featured),
            draft_ids=tuple(draft_ids[one.id] for one in thread.messages if one.id in draft_ids),
            has_files=has_unlisted_files,
            files=tuple(files),
            auto_reply=is_auto_reply(featured.headers),
            bounce=is_bounce(featured.headers),
        )


def _real(messages: Sequence[SafeMessage], binned: bool) -> list[SafeMessage]:
    """Return those that are neither drafts nor thrown away, unless there are no others."""
    for unwanted in ({DRAFT} if binned else {DRAFT, TRASH, SPAM}, {DRAFT}):
        if kept := [message for message in messages if not message.labels & unwanted]:
            return kept
    return list(messages)


def _may_have_files(message: SafeMessage) -> bool:
    kinds = ("multipart/mixed", "multipart/signed", "application/", "image/")
    return message.headers.get("Content-Type").strip().lower().startswith(kinds)
