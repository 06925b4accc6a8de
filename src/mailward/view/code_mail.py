"""Which of a search's hits hold a masked secret, for the fewest reads.

No verdict may depend on what happens to be cached. Only a right guess at a code makes its message
a hit, and so gets it read: a later search that behaved differently would give the guess away.
"""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress

from mailward.errors import MailwardError
from mailward.mail.types import Message
from mailward.providers.protocol import Detail, Feature, Query, Ref, ThreadRef
from mailward.view.code_files import CodeFiles
from mailward.view.fence import PAGE, FencedThread, MailView, require_all
from mailward.view.masking import CUE_QUERY
from mailward.view.queries import QueryScope, Search
from mailward.view.redactor import Redactor


class CodeMail:
    """Serves one search, whose query looks at text."""

    def __init__(
        self,
        fence: MailView,
        redactor: Redactor,
        files: CodeFiles,
        features: Collection[Feature],
        search: Search,
    ) -> None:
        self._fence = fence
        self._redactor = redactor
        self._files = files
        self._guesses = search.guesses
        # Text without a digit can only test a secret without one, and such mail has a cue word.
        # That holds for Gmail's own search. Other IMAP servers match parts of words, and slowly;
        # on the hosted server a list costs as much as ten reads.
        lists_by_word = Feature.RELABEL in features and Feature.ASKS not in features
        self._by_cue = lists_by_word and search.reach < QueryScope.DIGITS
        self._cued: Sequence[Ref] | None = None

    async def list_suspects(self, *terms: str) -> None:
        """Call first. A code below 500 newer mails of its kind has expired, so 500 are enough."""
        if self._by_cue and self._cued is None:
            cues = Query(" ".join((*terms, CUE_QUERY)), spam_and_trash=True)
            cued: list[Ref] = []
            async for page in self._fence.pages(cues):  # a page may be short and not the last
                cued += page
                if len(cued) >= PAGE:
                    break
            self._cued = cued

    def suspects_thread(self, thread_id: str) -> bool:
        return self._cued is None or any(ref.thread_id == thread_id for ref in self._cued)

    def unread_suspects(self, ids: Sequence[str]) -> list[str]:
        return [each for each in self._suspects(ids) if self.holds_one(each) is None]

    async def messages_holding_one(self, ids: Sequence[str]) -> set[str]:
        fetched = await self._fence.get_messages(self.unread_suspects(ids), Detail.FULL)
        for message in require_all(fetched).values():
            await self.check(message)
        return {each for each in self._suspects(ids) if self.holds_one(each) is not False}

    async def threads_holding_one(
        self, threads: Sequence[FencedThread]
    ) -> tuple[set[str], set[str]]:
        """The ids of those that do, and of those that could not be read to tell."""
        holding = {
            thread.id
            for thread in threads
            if any(map(self._redactor.secrets_in_preview, thread.messages))
        }
        others = {
            thread.id: [message.id for message in thread.messages]
            for thread in threads
            if thread.id not in holding
        }
        await self._read_threads(others)
        unknown = set()
        for thread_id, ids in others.items():
            if any(map(self.holds_one, self._suspects(ids))):
                holding.add(thread_id)
            elif self.unread_suspects(ids):
                unknown.add(thread_id)
        return holding, unknown

    def _suspects(self, ids: Sequence[str]) -> Sequence[str]:
        if self._cued is None:
            return ids
        cued = {ref.id for ref in self._cued}
        return [each for each in ids if each in cued]

    def holds_one(self, message_id: str) -> bool | None:
        """None until it has been read."""
        if (secrets := self._redactor.secrets_of(message_id)) is None:
            return None
        return bool(secrets) or self._files.verdict(message_id, self._guesses)

    async def _read_threads(self, messages_by_thread: dict[str, list[str]]) -> None:
        singles: list[str] = []
        whole: list[ThreadRef] = []
        for thread_id, ids in messages_by_thread.items():
            unread = self.unread_suspects(ids)
            if len(unread) > 2:  # a whole thread costs as much as two messages
                whole.append(ThreadRef(thread_id))
            else:
                singles += unread
        messages, threads = await asyncio.gather(
            self._fence.get_messages(singles, Detail.FULL),
            self._fence.get_threads(whole, Detail.FULL),
        )
        in_threads = (message for thread in threads.found.values() for message in thread.messages)
        for message in (*messages.found.values(), *in_threads):
            with suppress(MailwardError):  # it stays unread
                await self.check(message)

    async def check(self, message: Message) -> None:
        """Takes a message that was fetched in full, so that `holds_one` can answer for it."""
        if not self._redactor.secrets_in(message):
            await self._files.check(message, self._guesses)
