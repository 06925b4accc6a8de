"""Turns a message into what the model may see of it. Mail text reaches a result only this way."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from mailward.guard.masking import MASK, find_secrets, mask
from mailward.lru import Lru
from mailward.mail.headers import addresses_in, sender_of, subject_of
from mailward.mail.parts import attachments_of
from mailward.mail.reading import Rendered, render
from mailward.mail.text import one_line
from mailward.mail.types import DRAFT, Address, Message
from mailward.mailbox.protocol import SEND_MARK
from mailward.settings import Settings

_CACHED_CHARACTERS = 4_000_000
_LINE = 300
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Veil:
    """Hides the secrets of one message in any text that comes from it.

    Where the model may have written part of the text, hiding only the true code would show which
    of its guesses was right. So there, `blanket` hides everything that has the shape of one.
    """

    secrets: frozenset[str] = frozenset()
    blanket: bool = False

    def text(self, text: str) -> str:
        codes = {secret for secret in self.secrets if self.blanket and "/" not in secret}
        text = mask(text, self.secrets - codes)
        if not codes:
            return text
        lettered = {len(word) for code in codes for word in _WORD.findall(code) if word.isalpha()}

        def hide(word: re.Match[str]) -> str:
            return f"{MASK} code]" if not word[0].isalpha() or len(word[0]) in lettered else word[0]

        return _WORD.sub(hide, text)

    def line(self, text: str) -> str:
        line = self.text(one_line(text))
        return line if len(line) <= _LINE else line[:_LINE] + "…"

    def address(self, address: Address) -> Address:
        return Address(self.line(address.email), self.line(address.name))


@dataclass(frozen=True)
class ShownFile:
    part_id: str
    name: str
    content_type: str
    size: int


@dataclass(frozen=True)
class Shown:
    """Cleaned and masked, all but `source`, which is for the server's own use."""

    source: Message
    veil: Veil
    sender: Address | None
    subject: str
    snippet: str
    text: str = ""  # this and the rest only for a message fetched in full
    full_text: str = ""
    notes: tuple[str, ...] = ()
    files: tuple[ShownFile, ...] = ()

    def addresses(self, header: str) -> list[Address]:
        return [self.veil.address(each) for each in addresses_in(self.source.headers, header)]


class Screen:
    def __init__(self, rules: Callable[[], Settings]) -> None:
        self._rules = rules
        # A message's content never changes, so neither cache can go stale.
        self._rendered: Lru[str, Rendered] = Lru(_CACHED_CHARACTERS)
        self._secrets: Lru[str, frozenset[str]] = Lru(20_000)

    @property
    def masking(self) -> bool:
        return self._rules().mask_codes

    def secrets_of(self, message_id: str) -> frozenset[str] | None:
        """None until the message has been seen in full."""
        return self._secrets.get(message_id)

    def secrets_in(self, message: Message) -> frozenset[str]:
        """As many as can be told from what has been fetched of it, now or earlier."""
        if (known := self.secrets_of(message.id)) is not None:
            return known
        if not message.root:
            return find_secrets(subject_of(message.headers), message.snippet)
        body = self.rendered(message).full_text
        found = find_secrets(subject_of(message.headers), body, message.snippet)
        self._secrets.put(message.id, found)
        return found

    def veil_for_letter(self, *texts: str) -> Veil:
        return Veil(find_secrets(*texts), blanket=True) if self.masking else Veil()

    def veil_for_attachment(self, of: Shown, *texts: str) -> Veil:
        if not self.masking:
            return Veil()
        found = find_secrets(subject_of(of.source.headers), *texts)
        return Veil(of.veil.secrets | found, of.veil.blanket)

    def show(self, message: Message) -> Shown:
        ours = DRAFT in message.labels or bool(message.headers.get(SEND_MARK))
        veil = Veil(self.secrets_in(message), blanket=ours) if self.masking else Veil()
        sender = sender_of(message.headers)
        sender = sender and veil.address(sender)
        subject = veil.line(subject_of(message.headers))
        if not message.root:
            return Shown(message, veil, sender, subject, veil.line(message.snippet))
        rendered = self.rendered(message)
        text = veil.text(rendered.text)
        files = tuple(
            ShownFile(part.id, veil.line(part.filename), veil.line(part.content_type), part.size)
            for part in attachments_of(message.root)
        )
        return Shown(
            message,
            veil,
            sender,
            subject,
            snippet=one_line(text[:_LINE]),
            text=text,
            full_text=veil.text(rendered.full_text),
            notes=tuple(map(veil.text, rendered.notes)),
            files=files,
        )

    def rendered(self, message: Message) -> Rendered:
        """Not masked: for the owner's review, and for a forward that the owner will approve."""
        assert message.root
        rendered = self._rendered.get(message.id)
        if rendered is None:
            rendered = render(message.root)
            weight = 500 + len(rendered.text) + len(rendered.full_text)
            self._rendered.put(message.id, rendered, weight)
        return rendered
