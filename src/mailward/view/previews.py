"""Messages as rows show them, reading a body only where the provider's snippet will not do."""

import re
from collections.abc import Sequence

from mailward.lru import Lru
from mailward.providers.protocol import Detail
from mailward.view.fence import MailView
from mailward.view.mask import Mask
from mailward.view.safe import SafeFile, SafeMessage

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


class Previews:
    def __init__(self, view: MailView) -> None:
        self._view = view
        # Not the redactor's cache: that also holds what a search read in order to judge it, and a
        # row that changed for that reason could tell which guess at a code had matched.
        self._read: Lru[tuple[str, bool], tuple[Mask, str, tuple[SafeFile, ...]]] = Lru(2000)

    def remember(self, message: SafeMessage) -> None:
        """Let later rows show a message that was fetched in full as reading it does."""
        if message.has_body:
            self._read.put(_key(message), (message._mask, message.snippet, message.files))

    def files(self, message: SafeMessage) -> tuple[SafeFile, ...] | None:
        """Return its files, or None if its body has not been read."""
        read = self._read.get(_key(message))
        return read and read[2]

    async def of(
        self, messages: Sequence[SafeMessage], also_read: Sequence[SafeMessage] = ()
    ) -> list[SafeMessage]:
        """Return these with snippets that are fit to show. `also_read`: to learn their files."""
        doubtful = [each for each in messages if not each.has_body and _is_doubtful(each)]
        wanted = [*doubtful[:_MAX_DOUBTFUL], *also_read]
        if ids := [each.id for each in wanted if self.files(each) is None]:
            fetched = await self._view.get_messages(list(dict.fromkeys(ids)), Detail.FULL)
            for message in fetched.found.values():
                self.remember(message)
        return [each if each.has_body else self._preview(each) for each in messages]

    def _preview(self, message: SafeMessage) -> SafeMessage:
        preview = SafeMessage(message._source, message._redactor)
        if read := self._read.get(_key(message)):
            preview._mask, preview.snippet, _ = read
        elif _may_quote_hidden_text(message):
            preview.snippet = ""
        return preview


def _key(message: SafeMessage) -> tuple[str, bool]:
    return message.id, message._redactor.masking  # an id changes whenever the content does


def _is_doubtful(message: SafeMessage) -> bool:
    return _may_quote_hidden_text(message) or message._redactor.may_mask_too_much(message._source)


def _may_quote_hidden_text(message: SafeMessage) -> bool:
    """Return whether its snippet may come from hidden text, or a plain part that no one sees."""
    source = message._source
    # The hosted server gives no Content-Type, so only a message that says it is plain is trusted.
    is_plain = source.headers.get("Content-Type").strip().lower().startswith("text/plain")
    return not is_plain and _SPEAKS_TO_A_MODEL.search(source.snippet) is not None
