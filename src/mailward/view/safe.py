"""What the model may see of a message or a letter. Mail text reaches a result only this way."""

from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from html import escape

from mailward.mail.mime.headers import (
    addresses_in,
    decode_header,
    keyword_of,
    sender_of,
    subject_of,
)
from mailward.mail.mime.parts import attachments_of
from mailward.mail.outgoing.inspection import Outgoing
from mailward.mail.reading.excerpt import without_link_targets
from mailward.mail.reading.render import Rendered, shown_pages
from mailward.mail.text import defuse_images, one_line
from mailward.mail.types import Address, Headers, Message, Part
from mailward.view.mask import LONGEST_LINE, Mask, stand_ins
from mailward.view.redactor import OPENING, Redactor

_MAX_HEADERS = 200

fetched_ids: ContextVar[dict[str, str] | None] = ContextVar("fetched_ids", default=None)
"""Collects the id and Message-ID of what passes the gate during a tool call, for the log."""


@dataclass(frozen=True)
class SafeFile:
    part_id: str
    name: str
    content_type: str
    size: int
    size_known: bool = True
    embedded: bool = False  # a picture that belongs to the text


class SafeMessage:
    """A message that is inside the fence, cleaned and masked. Each field is made on first use.

    Text, notes and files are empty unless it was fetched in full.
    """

    def __init__(self, source: Message, redactor: Redactor) -> None:
        if (ids := fetched_ids.get()) is not None:
            ids[source.id] = source.headers.get("Message-ID")
        self._source = source
        self._redactor = redactor
        self.id = source.id
        self.thread_id = source.thread_id
        self.labels = source.labels
        self.received = source.received
        self.size = source.size
        self.has_body = source.root is not None
        self.partial_headers = source.partial_headers

    @property
    def has_secret(self) -> bool:
        return bool(self._mask.secrets)

    @cached_property
    def sender(self) -> Address | None:
        sender = sender_of(self._source.headers)
        return sender and self._mask.address(sender)

    @cached_property
    def subject(self) -> str:
        return self._mask.line(subject_of(self._source.headers))

    @cached_property
    def snippet(self) -> str:
        if not self.has_body:
            return self._mask.line(self._source.snippet)
        return one_line(without_link_targets(self.text[:OPENING]))[:LONGEST_LINE]

    @cached_property
    def text(self) -> str:
        """The body, less quoted history."""
        return defuse_images(self._mask.text(self._rendered.text)) if self._rendered else ""

    @cached_property
    def full_text(self) -> str:
        if not self._rendered or self._rendered.text == self._rendered.full_text:
            return self.text
        return defuse_images(self._mask.text(self._rendered.full_text))

    @cached_property
    def link_targets(self) -> frozenset[str]:
        """The addresses of its HTML links, as its text has them."""
        targets = self._rendered.targets if self._rendered else ()
        return frozenset(self._mask.text("\n".join(targets)).splitlines())

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(self._mask.text, self._rendered.notes)) if self._rendered else ()

    @cached_property
    def files(self) -> tuple[SafeFile, ...]:
        root = self._source.root
        return tuple(self._file(part) for part in attachments_of(root)) if root else ()

    @cached_property
    def headers(self) -> Headers:
        """For telling what kind of mail it is. To show a header, use `header`."""
        if not self.has_secret:
            return self._source.headers
        fields = []
        for name, value in self._source.headers.fields:
            masked = self._mask.text(decoded := decode_header(value))
            fields.append((name, value if masked == decoded else masked))
        return Headers(tuple(fields))

    def header(self, name: str) -> str:
        """Return one header, decoded, on one line."""
        return self._mask.line(decode_header(self._source.headers.get(name)))

    def all_headers(self) -> dict[str, str] | None:
        """Return every header, or None if there is a secret: one could spell it in a new way."""
        names = list(dict.fromkeys(name for name, _ in self._source.headers.fields))[:_MAX_HEADERS]
        fields = {self._mask.line(name): self.header(name) for name in names}
        return None if self._mask_with("\n".join(fields.values())).secrets else fields

    def addresses(self, header: str) -> list[Address]:
        return [self._mask.address(each) for each in addresses_in(self._source.headers, header)]

    def has_part(self, content_type: str) -> bool:
        root = self._source.root
        return root is not None and any(part.content_type == content_type for part in root.walk())

    def html(self, images: bool = False) -> str:
        """Return its HTML, if any: sanitized, with no word or link that its text lacks."""
        from mailward.mail.html.sanitize import inert_html

        pages, links = shown_pages(self._source.root) if self._source.root else ([], ())
        if pages and self.has_secret:
            # Markup can split a code or spell it in entities, so such mail is given as its text.
            return f"<pre>{escape(self.full_text)}</pre>"
        html = "\n".join(inert_html(page, images=images, links=set(links)) for page in pages)
        return html if images else defuse_images(html)

    @cached_property
    def _mask(self) -> Mask:
        return self._redactor._mask_for(self._source)

    @cached_property
    def _rendered(self) -> Rendered | None:
        return self._redactor._rendered_of(self._source) if self.has_body else None

    def _mask_with(self, *texts: str) -> Mask:
        """Return its mask, with the secrets too of these texts that came with it."""
        found = self._redactor.secrets_in_texts(subject_of(self._source.headers), *texts)
        return Mask(self._mask.secrets | found, self._mask.mask_all)

    def _file(self, part: Part) -> SafeFile:
        # Some mail programs call every attachment inline.
        embedded = (
            part.content_type.startswith("image/")
            and bool(part.headers.get("Content-ID"))
            and keyword_of(part.headers.get("Content-Disposition")) != "attachment"
        )
        name, content_type = self._mask.line(part.filename), self._mask.line(part.content_type)
        return SafeFile(part.id, name, content_type, part.size, part.size_known, embedded)


@dataclass(frozen=True)
class SafeLetter:
    """What is shown back to the model of a letter, which may quote masked mail."""

    sender: Address
    subject: str
    file_names: tuple[str, ...]
    recipients: dict[Address, Address]  # each as it is shown

    @classmethod
    def of(
        cls, letter: Outgoing, redactor: Redactor, draws_on_secret: bool, shapes: str
    ) -> "SafeLetter":
        mask = Mask()
        if draws_on_secret:
            found = redactor.secrets_in_texts(letter.subject, letter.text, letter.html_text)
            mask = Mask(found | stand_ins(shapes)).with_borrowed_code()
        return cls(
            mask.address(letter.sender),
            mask.line(letter.subject),
            tuple(mask.line(part.filename) for part in letter.files),
            {each: mask.address(each) for each in (*letter.to, *letter.cc, *letter.bcc)},
        )
