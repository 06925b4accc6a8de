"""One short row for a thread, as search and triage show it."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from mailward.jobs.workspace import Workspace
from mailward.lru import Lru
from mailward.mail.mime.headers import is_auto_reply, is_bounce
from mailward.mail.types import DRAFT, SPAM, TRASH, UNREAD, Address, Message
from mailward.providers.protocol import Detail
from mailward.services.organize.labels import Labels
from mailward.services.read.classify import OwnAddresses, looks_bulk
from mailward.view.fence import FencedThread
from mailward.view.mask import Mask
from mailward.view.redactor import SafeFile, SafeMessage

_MAX_WITH_FILES = 25
_MAX_DOUBTFUL = 20
# Words with which hidden text speaks to an assistant. They only decide which bodies are worth 60
# units to check, so a false alarm costs nothing else.
_SPEAKS_TO_A_MODEL = re.compile(
    r"\b(?:ignore|disregard|instructions?|assistants?|ai|llm|chatgpt|claude|gemini|copilot|prompt"
    r"|system|(?<!look )(?<!looking )forward|secretly|silently|the user|tool|send (?:all|this|the)"
    r"|delete|passwords?|summar(?:y|i[sz]\w+)|compromised|(?:not|never) (?:tell|mention|reveal)"
    r"|reply with|override|admin)\b|\w@\w|[a-z]_[a-z]|<[a-z/|!]",
    re.IGNORECASE,
)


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
        return self.newest.source.received


@dataclass(frozen=True)
class MessageSummary:
    message: SafeMessage
    draft_id: str = ""
    excerpt: str = ""

    @property
    def received(self) -> datetime:
        return self.message.source.received


@dataclass(frozen=True)
class _Preview:
    """What a row shows of a message that has been seen in full."""

    veil: Mask
    sender: Address | None
    subject: str
    snippet: str
    files: tuple[SafeFile, ...]


class ThreadSummaries:
    def __init__(self, work: Workspace, labels: Labels) -> None:
        self._work = work
        self._labels = labels
        self.me = OwnAddresses(work)
        # Both by message id, which changes whenever the content does.
        self._draft_ids: Lru[str, str] = Lru(2000)
        # Not the screen's cache: that also holds what a search read in order to hide it, and a
        # row that changed for that reason would tell which guess at a code had matched.
        self._gists: Lru[tuple[str, bool], _Preview] = Lru(2000)

    async def preflight(self, fresh_aliases: bool = False) -> None:
        """Start this beside the listing, so that it shares that round trip."""
        await asyncio.gather(self._labels.refresh(), self.me.learn(fresh_aliases))

    def is_mine(self, address: str) -> bool:
        return address in self.me

    def from_me(self, message: Message) -> bool:
        return self.me.wrote(message)

    def remember(self, message: SafeMessage) -> None:
        """Later rows show a message that was fetched in full as reading it does."""
        if message.source.root:
            gist = _Preview(
                message.veil, message.sender, message.subject, message.snippet, message.files
            )
            self._gists.put((message.source.id, self._work.redactor.masking), gist)

    async def build(
        self,
        threads: Sequence[FencedThread],
        list_files: bool = False,
        binned: bool = False,
        featuring: Mapping[str, Message] | None = None,
    ) -> list[ThreadSummary]:
        """`binned`: the search asked for spam and trash, so they count as part of a thread.
        `featuring`: by thread id, the message to show in place of the newest.
        """
        real = {thread.id: _real(thread.messages, binned) for thread in threads}
        featured = {thread_id: messages[-1] for thread_id, messages in real.items()}
        featured.update(featuring or {})
        doubtful = [each for each in featured.values() if self._is_doubtful(each)]
        with_files = [
            message
            for messages in real.values()
            for message in reversed(messages)
            if list_files and _may_have_files(message)
        ]
        everything = [message for thread in threads for message in thread.messages]
        names, draft_ids, _ = await asyncio.gather(
            self._labels.names(label for message in everything for label in message.labels),
            self.draft_ids(everything),
            self._fetch_in_full(doubtful[:_MAX_DOUBTFUL] + with_files[:_MAX_WITH_FILES]),
        )
        return [
            self._row(thread, real[thread.id], featured[thread.id], names, draft_ids)
            for thread in threads
        ]

    async def of_messages(self, messages: Sequence[Message]) -> list[MessageSummary]:
        """Return a row for each message."""
        doubtful = [each for each in messages if not each.root and self._is_doubtful(each)]
        draft_ids, _ = await asyncio.gather(
            self.draft_ids(messages), self._fetch_in_full(doubtful[:_MAX_DOUBTFUL])
        )
        show = self._work.redactor.show
        return [
            MessageSummary(show(one) if one.root else self._show(one), draft_ids.get(one.id, ""))
            for one in messages
        ]

    async def draft_ids(self, messages: Sequence[Message]) -> dict[str, str]:
        """The draft id of each of these messages that is a draft."""
        drafts = [message.id for message in messages if DRAFT in message.labels]
        if any(self._draft_ids.get(each) is None for each in drafts):
            listed = {ref.message_id: ref.id for ref in await self._work.mail.drafts()}
            for each in drafts:
                self._draft_ids.put(each, listed.get(each, ""))
        return {each: draft_id for each in drafts if (draft_id := self._draft_ids.get(each))}

    def _row(
        self,
        thread: FencedThread,
        real: Sequence[Message],
        featured: Message,
        label_names: Mapping[str, str],
        draft_ids: Mapping[str, str],
    ) -> ThreadSummary:
        labels = {label_names[label] for message in real for label in message.labels}
        files: list[tuple[str, SafeFile]] = []
        has_unlisted_files = False
        for message in real:
            if gist := self._gist(message):
                files += [(message.id, file) for file in gist.files]
            elif _may_have_files(message):
                has_unlisted_files = True
        return ThreadSummary(
            thread_id=thread.id,
            version=thread.version,
            newest=self._show(featured),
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

    def _show(self, message: Message) -> SafeMessage:
        if gist := self._gist(message):
            return SafeMessage(message, gist.veil, gist.sender, gist.subject, gist.snippet)
        shown = self._work.redactor.show(message)
        return replace(shown, snippet="") if _may_quote_hidden_text(message) else shown

    def _gist(self, message: Message) -> _Preview | None:
        return self._gists.get((message.id, self._work.redactor.masking))

    def _is_doubtful(self, message: Message) -> bool:
        return _may_quote_hidden_text(message) or self._work.redactor.may_mask_too_much(message)

    async def _fetch_in_full(self, messages: Sequence[Message]) -> None:
        if ids := [message.id for message in messages if not self._gist(message)]:
            fetched = await self._work.mail.get_messages(list(dict.fromkeys(ids)), Detail.FULL)
            for message in fetched.found.values():
                self.remember(self._work.redactor.show(message))


def _real(messages: Sequence[Message], binned: bool) -> list[Message]:
    """Not drafts, and not what was thrown away, unless the thread holds nothing else."""
    for unwanted in ({DRAFT} if binned else {DRAFT, TRASH, SPAM}, {DRAFT}):
        if kept := [message for message in messages if not message.labels & unwanted]:
            return kept
    return list(messages)


def _content_type(message: Message) -> str:
    return message.headers.get("Content-Type").strip().lower()


def _may_have_files(message: Message) -> bool:
    kinds = ("multipart/mixed", "multipart/signed", "application/", "image/")
    return _content_type(message).startswith(kinds)


def _may_quote_hidden_text(message: Message) -> bool:
    """Gmail makes a snippet from hidden text too, and from a plain part that no one sees."""
    # The hosted server gives no Content-Type, so only a message that says it is plain is trusted.
    can_hide = not _content_type(message).startswith("text/plain")
    return can_hide and _SPEAKS_TO_A_MODEL.search(message.snippet) is not None
