"""Whether a search may have matched a message by a masked secret in one of its files.

Gmail searches inside attachments. Reading one is slow, so it is done only where the message's own
text lacks a number or token of the query: any other guess would match that text, right or wrong.
"""

import re
from collections.abc import Awaitable, Callable, Collection
from itertools import islice

from mailward.errors import Invalid, LimitReached
from mailward.lru import Lru
from mailward.mail.types import File, Message
from mailward.providers.protocol import Feature
from mailward.view.fence import MailView
from mailward.view.queries import guessable_words
from mailward.view.redactor import Redactor, SafeMessage

MAX_FILES = 5
MAX_BYTES = 3_000_000  # under the limit on pictures, since a file may be one without saying so
MAX_SECONDS = 10

ReadText = Callable[[File, float], Awaitable[str]]
"""A file's text, within so many seconds. Raises Invalid if it has none."""

_MAX_WORDS = 200
_WITHOUT_TEXT = re.compile("(?:image|audio|video)/")


class CodeFiles:
    def __init__(
        self,
        fence: MailView,
        redactor: Redactor,
        features: Collection[Feature],
        read_text: ReadText,
    ) -> None:
        self._fence = fence
        self._redactor = redactor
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
        shown = self._redactor.show(message)
        if documents := _documents(shown):
            own = _own_words(shown)
            self._own_words.put(message.id, own, 200 + sum(len(word) + 50 for word in own))
        if self.verdict(message.id, guesses) is None:
            holds = False
            for part_id in documents:
                holds = holds or await self._is_secret(shown, part_id)
            self._holding.put(message.id, holds)

    async def _is_secret(self, shown: SafeMessage, part_id: str) -> bool:
        file = await self._fence.get_file(shown.source, part_id)
        try:
            text = await self._read_text(file, MAX_SECONDS)
        except Invalid:
            return False
        except LimitReached:  # read_attachment has more time, and might mask something
            return True
        return bool(self._redactor.veil_for_attachment(shown, text).secrets)


def _own_words(shown: SafeMessage) -> frozenset[str]:
    text = " ".join((shown.subject, *(file.name for file in shown.files), shown.full_text))
    return frozenset(word for word in islice(guessable_words(text), _MAX_WORDS) if len(word) < 80)


def _documents(shown: SafeMessage) -> list[str]:
    return [
        file.part_id
        for file in shown.files
        if file.size <= MAX_BYTES and not _WITHOUT_TEXT.match(file.content_type)
    ][:MAX_FILES]
