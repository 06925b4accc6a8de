"""Turns a message into what the model may see of it. Mail text reaches a result only this way."""

from collections.abc import Callable
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from mailward.config import Settings
from mailward.lru import Lru
from mailward.mail.mime.headers import addresses_in, sender_of, subject_of
from mailward.mail.mime.parts import attachments_of, is_body, part_text
from mailward.mail.reading.excerpt import without_link_targets
from mailward.mail.reading.notes import NOT_FETCHED
from mailward.mail.reading.render import Rendered, render
from mailward.mail.text import defuse_images, one_line
from mailward.mail.types import DRAFT, SEND_MARK, Address, Message, Part
from mailward.store.own_mail import OwnMail
from mailward.view.mask import BORROWED, LONGEST_LINE, Mask
from mailward.view.masking import find_possible_secrets, find_secrets, is_link

__all__ = ["Mask", "Redactor", "SafeFile", "SafeMessage"]

_CACHED_CHARACTERS = 4_000_000
_OPENING = 5000
_Finder = Callable[[str, str], frozenset[str]]


@dataclass(frozen=True)
class SafeFile:
    part_id: str
    name: str
    content_type: str
    size: int
    size_known: bool = True


@dataclass(frozen=True)
class SafeMessage:
    """Cleaned and masked, all but `source`, which is for the server's own use."""

    source: Message
    veil: Mask
    sender: Address | None
    subject: str
    snippet: str
    text: str = ""  # this and the rest only for a message fetched in full
    full_text: str = ""
    notes: tuple[str, ...] = ()
    files: tuple[SafeFile, ...] = ()

    def addresses(self, header: str) -> list[Address]:
        return [self.veil.address(each) for each in addresses_in(self.source.headers, header)]


class Redactor:
    def __init__(self, rules: Callable[[], Settings], own: OwnMail) -> None:
        self._rules = rules
        self._own = own
        # A message's content never changes, so no cache here can go stale.
        self._rendered: Lru[str, Rendered] = Lru(_CACHED_CHARACTERS)
        self._secrets: Lru[str, frozenset[str]] = Lru(20_000)
        self._glances: Lru[tuple[_Finder, str, str], frozenset[str]] = Lru(1_000_000)

    @property
    def masking(self) -> bool:
        return self._rules().mask_codes

    def secrets_of(self, message_id: str) -> frozenset[str] | None:
        """None until the message has been seen in full."""
        return self._secrets.get(message_id)

    def secrets_in_preview(self, message: Message) -> frozenset[str]:
        """Those that the subject and the snippet show, whatever else has been seen of it."""
        found = self._glance(find_secrets, message)
        return found | BORROWED if self.draws_on_masked_mail(message) else found

    def secrets_in(self, message: Message) -> frozenset[str]:
        """As many as can be told from what has been fetched of it, now or earlier."""
        if (known := self.secrets_of(message.id)) is not None:
            return known
        found = self.secrets_in_preview(message)
        if message.root:
            subject, rendered = subject_of(message.headers), self.rendered(message)
            found |= find_secrets(subject, rendered.full_text, message.snippet)
            # Gmail searches a plain part, and may draw a snippet from it, though it is not shown.
            found |= find_secrets(subject, _plain_alternative(message.root))
            if NOT_FETCHED not in rendered.notes:
                self._secrets.put(message.id, found)
        return found

    def may_mask_too_much(self, message: Message) -> bool:
        """Whether only its body can tell if a number in its subject or snippet is a code."""
        if not self.masking:
            return False
        doubtful = self._possible_secrets(message) - self.secrets_in_preview(message)
        links = [secret for secret in doubtful if is_link(secret)]
        return any(all(secret not in link for link in links) for secret in doubtful)

    def draws_on_masked_mail(self, message: Message) -> bool:
        """Whether it is a draft in which the model quoted, forwarded or attached such mail."""
        return DRAFT in message.labels and any(
            message_id == message.id and self._own.drew_on_masked_mail(draft_id)
            for draft_id, message_id in self._own.drafts().items()
        )

    def veil_for_letter(self, *texts: str) -> Mask:
        return Mask(find_secrets(*texts), mask_all=True) if self.masking else Mask()

    def veil_for_attachment(self, of: SafeMessage, *texts: str) -> Mask:
        if not self.masking:
            return Mask()
        found = find_secrets(subject_of(of.source.headers), *texts)
        return Mask(of.veil.secrets | found, of.veil.mask_all)

    def show(self, message: Message) -> SafeMessage:
        veil = self._veil(message)
        sender = sender_of(message.headers)
        sender = sender and veil.address(sender)
        subject = veil.line(subject_of(message.headers))
        if not message.root:
            return SafeMessage(message, veil, sender, subject, veil.line(message.snippet))
        rendered = self.rendered(message)
        text = defuse_images(veil.text(rendered.text))
        is_whole = rendered.text == rendered.full_text
        files = tuple(_shown_file(part, veil) for part in attachments_of(message.root))
        return SafeMessage(
            message,
            veil,
            sender,
            subject,
            snippet=one_line(without_link_targets(text[:_OPENING]))[:LONGEST_LINE],
            text=text,
            full_text=text if is_whole else defuse_images(veil.text(rendered.full_text)),
            notes=tuple(map(veil.text, rendered.notes)),
            files=files,
        )

    def rendered(self, message: Message) -> Rendered:
        """Neither masked nor defused, so not for the model: for the owner, and for quoting."""
        assert message.root
        rendered = self._rendered.get(message.id)
        if rendered is None:
            zone = self._rules().time_zone
            rendered = render(message.root, ZoneInfo(zone) if zone else None)
            weight = 500 + len(rendered.text) + len(rendered.full_text)
            if NOT_FETCHED not in rendered.notes:
                self._rendered.put(message.id, rendered, weight)
        return rendered

    def _veil(self, message: Message) -> Mask:
        if not self.masking:
            return Mask()
        if message.root:
            secrets = self.secrets_in(message)
        else:  # the cue may lie in the part of the body that has not been fetched
            secrets = self.secrets_in_preview(message) | self._possible_secrets(message)
        ours = DRAFT in message.labels or bool(message.headers.get(SEND_MARK))
        return Mask(secrets, mask_all=ours)

    def _possible_secrets(self, message: Message) -> frozenset[str]:
        return self._glance(find_possible_secrets, message)

    def _glance(self, find: _Finder, message: Message) -> frozenset[str]:
        subject, snippet = subject_of(message.headers), message.snippet
        if (found := self._glances.get((find, subject, snippet))) is None:
            found = find(subject, snippet)
            self._glances.put((find, subject, snippet), found, 300 + len(subject) + len(snippet))
        return found


def _shown_file(part: Part, veil: Mask) -> SafeFile:
    name, content_type = veil.line(part.filename), veil.line(part.content_type)
    return SafeFile(part.id, name, content_type, part.size, part.size_known)


def _plain_alternative(root: Part) -> str:
    """The opening of the plain part of mail that also has HTML."""
    bodies = [part for part in root.walk() if part.data and is_body(part)]
    if not any(part.content_type == "text/html" for part in bodies):
        return ""
    plain = (part_text(part) for part in bodies if part.content_type == "text/plain")
    return next(plain, "")[:_OPENING]
