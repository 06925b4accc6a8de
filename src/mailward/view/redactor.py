"""Finding and remembering the secrets of a message, and the mask that hides them."""

from collections.abc import Callable
from zoneinfo import ZoneInfo

from mailward.config import Settings
from mailward.lru import Lru
from mailward.mail.mime.headers import subject_of
from mailward.mail.mime.parts import is_body, part_text
from mailward.mail.reading.notes import NOT_FETCHED
from mailward.mail.reading.render import Rendered, render
from mailward.mail.types import DRAFT, SEND_MARK, SHAPES_HEADER, Message, Part
from mailward.store.own_mail import OwnMail
from mailward.view.mask import BORROWED, Mask, stand_ins
from mailward.view.masking import find_possible_secrets, find_secrets, is_link

_CACHED_CHARACTERS = 4_000_000
OPENING = 5000
_Finder = Callable[[str, str], frozenset[str]]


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

    def _secrets_in_preview(self, message: Message) -> frozenset[str]:
        """Return those that the subject and the snippet show, whatever else has been seen of it."""
        found = self._glance(find_secrets, message) | stand_ins(message.headers.get(SHAPES_HEADER))
        return found | BORROWED if self.draws_on_masked_mail(message) else found

    def _secrets_in(self, message: Message) -> frozenset[str]:
        """Return as many as can be told from what has been fetched of it, now or earlier."""
        if (known := self._secrets.get(message.id)) is not None:
            return known
        found = self._secrets_in_preview(message)
        if message.root:
            subject, rendered = subject_of(message.headers), self._rendered_of(message)
            found |= find_secrets(subject, rendered.full_text, message.snippet)
            # Gmail searches a plain part, and may draw a snippet from it, though it is not shown.
            found |= find_secrets(subject, _plain_alternative(message.root))
            if NOT_FETCHED not in rendered.notes:
                self._secrets.put(message.id, found)
        return found

    def may_mask_too_much(self, message: Message) -> bool:
        """Return whether only its body can tell if its subject or snippet holds a code."""
        if not self.masking:
            return False
        doubtful = self._possible_secrets(message) - self._secrets_in_preview(message)
        links = [secret for secret in doubtful if is_link(secret)]
        return any(all(secret not in link for link in links) for secret in doubtful)

    def draws_on_masked_mail(self, message: Message) -> bool:
        """Return whether it is a draft that quotes, forwards or attaches mail with a secret."""
        return DRAFT in message.labels and any(
            message_id == message.id and self._own.drew_on_masked_mail(draft_id)
            for draft_id, message_id in self._own.drafts().items()
        )

    def secrets_in_texts(self, *texts: str) -> frozenset[str]:
        """Return the secrets in the texts of one message or letter; none if masking is off."""
        return find_secrets(*texts) if self.masking else frozenset()

    def letter_subject(self, subject: str) -> str:
        """Return a draft's subject as the model may see it."""
        return Mask(self.secrets_in_texts(subject), mask_all=True).line(subject)

    def _rendered_of(self, message: Message) -> Rendered:
        """Return its text, neither masked nor defused."""
        assert message.root
        rendered = self._rendered.get(message.id)
        if rendered is None:
            zone = self._rules().time_zone
            rendered = render(message.root, ZoneInfo(zone) if zone else None)
            weight = 500 + len(rendered.text) + len(rendered.full_text)
            if NOT_FETCHED not in rendered.notes:
                self._rendered.put(message.id, rendered, weight)
        return rendered

    def _mask_for(self, message: Message) -> Mask:
        """Return the mask that hides its secrets, as far as what was fetched of it tells."""
        if not self.masking:
            return Mask()
        if message.root:
            secrets = self._secrets_in(message)
        else:  # the cue may lie in the part of the body that has not been fetched
            secrets = self._secrets_in_preview(message) | self._possible_secrets(message)
        ours = DRAFT in message.labels or any(map(message.headers.get, (SEND_MARK, SHAPES_HEADER)))
        return Mask(secrets, mask_all=ours)

    def _possible_secrets(self, message: Message) -> frozenset[str]:
        return self._glance(find_possible_secrets, message)

    def _glance(self, find: _Finder, message: Message) -> frozenset[str]:
        subject, snippet = subject_of(message.headers), message.snippet
        if (found := self._glances.get((find, subject, snippet))) is None:
            found = find(subject, snippet)
            self._glances.put((find, subject, snippet), found, 300 + len(subject) + len(snippet))
        return found


def _plain_alternative(root: Part) -> str:
    """Return the opening of the plain part of mail that also has HTML."""
    bodies = [part for part in root.walk() if part.data and is_body(part)]
    if not any(part.content_type == "text/html" for part in bodies):
        return ""
    plain = (part_text(part) for part in bodies if part.content_type == "text/plain")
    return next(plain, "")[:OPENING]
