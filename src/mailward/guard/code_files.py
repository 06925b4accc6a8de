"""Whether a search may have matched a message by a masked secret in one of its files.

Gmail searches inside attachments. Reading one is slow, so it is done only where the message's own
text lacks a number or token of the query: any other guess would match that text, right or wrong.
"""

import re
from collections.abc import Awaitable, Callable, Collection
from itertools import islice

from mailward.errors import Invalid, LimitReached
from mailward.guard.fence import Fence
from mailward.guard.queries import guessable_words
from mailward.guard.screen import Screen, Shown
from mailward.lru import Lru
from mailward.mail.types import File, Message
from mailward.mailbox.protocol import Feature

MOST_FILES = 5
MOST_BYTES = 3_000_000  # under the limit on pictures, since a file may be one without saying so
MOST_SECONDS = 10

ReadText = Callable[[File, float], Awaitable[str]]
"""A file's text, within so many seconds. Raises Invalid if it has none."""

_MOST_WORDS = 200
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
        # So that no new guess needs a new read: planted mail could use up every call's reads.
        self._own_words: Lru[str, frozenset[str]] = Lru(4_000_000)

    def verdict(self, message_id: str, guesses: frozenset[str]) -> bool | None:
        """None until `check` has seen the message."""
        if not (guesses and self._can_fetch) or self._holding.get(message_id) is False:
            return False
        if (own := self._own_words.get(message_id)) is None:
            return None
        return False if guesses <= own else self._holding.get(message_id)

    async def check(self, message: Message, guesses: frozenset[str]) -> None:
        """Takes a message that was fetched in full."""
        if self.verdict(message.id, guesses) is not None:
            return
        shown = self._screen.show(message)
        if documents := _documents(shown):
            own = _own_words(shown)
            self._own_words.put(message.id, own, 200 + sum(len(word) + 50 for word in own))
        if self.verdict(message.id, guesses) is None:
            holds = False
            for part_id in documents:
                holds = holds or await self._is_secret(shown, part_id)
            self._holding.put(message.id, holds)

    async def _is_secret(self, shown: Shown, part_id: str) -> bool:
        file = await self._fence.get_file(shown.source, part_id)
        try:
            text = await self._read_text(file, MOST_SECONDS)
        except Invalid:
            return False
        except LimitReached:  # read_attachment has more time, and might mask something
            return True
        return bool(self._screen.veil_for_attachment(shown, text).secrets)


def _own_words(shown: Shown) -> frozenset[str]:
    text = " ".join((shown.subject, *(file.name for file in shown.files), shown.full_text))
    return frozenset(word for word in islice(guessable_words(text), _MOST_WORDS) if len(word) < 80)


def _documents(shown: Shown) -> list[str]:
    return [
        file.part_id
        for file in shown.files
        if file.size <= MOST_BYTES and not _WITHOUT_TEXT.match(file.content_type)
    ][:MOST_FILES]
