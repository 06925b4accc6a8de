"""Whether a search may have matched a message by a masked secret in one of its files.

Gmail searches inside attachments. Reading one is slow, so it is done only where the message's own
text lacks a number or token of the query: any other guess would match that text, right or wrong.
"""

import re
from collections.abc import Awaitable, Callable, Collection

from mailward.errors import Invalid, LimitReached
from mailward.guard.fence import Fence
from mailward.guard.queries import search_words
from mailward.guard.screen import Screen, Shown
from mailward.lru import Lru
from mailward.mail.types import File, Message
from mailward.mailbox.protocol import Feature

MOST_FILES = 5
MOST_BYTES = 5_000_000
MOST_SECONDS = 10

ReadText = Callable[[File, float], Awaitable[str]]
"""A file's text, within so many seconds. Raises Invalid if it has none."""

_WITHOUT_TEXT = re.compile("(?:image|audio|video)/")


class CodeFiles:
    def __init__(
        self, fence: Fence, screen: Screen, features: Collection[Feature], read_text: ReadText
    ) -> None:
        self._fence = fence
        self._screen = screen
        self._can_fetch = Feature.ATTACHMENTS in features
        self._read_text = read_text
        self._holding: Lru[str, bool] = Lru(20_000)
        self._verdicts: Lru[tuple[str, frozenset[str]], bool] = Lru(20_000)

    def verdict(self, message_id: str, guesses: frozenset[str]) -> bool | None:
        """None until `check` has seen the message."""
        if not (guesses and self._can_fetch) or self._holding.get(message_id) is False:
            return False
        return self._verdicts.get((message_id, guesses))

    async def check(self, message: Message, guesses: frozenset[str]) -> None:
        """Takes a message that was fetched in full."""
        if self.verdict(message.id, guesses) is not None:
            return
        shown = self._screen.show(message)
        if not _documents(shown):
            self._holding.put(message.id, False)
            return
        own = (shown.subject, shown.full_text, *(file.name for file in shown.files))
        unexplained = guesses.difference(*map(search_words, own))
        self._verdicts.put((message.id, guesses), bool(unexplained) and await self._holds(shown))

    async def _holds(self, shown: Shown) -> bool:
        if (holds := self._holding.get(shown.source.id)) is None:
            holds = False
            for part_id in _documents(shown):
                holds = holds or await self._is_secret(shown, part_id)
            self._holding.put(shown.source.id, holds)
        return holds

    async def _is_secret(self, shown: Shown, part_id: str) -> bool:
        file = await self._fence.get_file(shown.source, part_id)
        try:
            text = await self._read_text(file, MOST_SECONDS)
        except Invalid:
            return False
        except LimitReached:  # read_attachment has more time, and might mask something
            return True
        return bool(self._screen.veil_for_attachment(shown, text).secrets)


def _documents(shown: Shown) -> list[str]:
    return [
        file.part_id
        for file in shown.files
        if file.size <= MOST_BYTES and not _WITHOUT_TEXT.match(file.content_type)
    ][:MOST_FILES]
