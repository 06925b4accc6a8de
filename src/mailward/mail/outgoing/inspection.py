"""What the final bytes of a message really hold. Policy and previews trust nothing else."""

import hashlib
import json
import re
from dataclasses import dataclass

from mailward.errors import Invalid
from mailward.mail.addresses import parse_address_header
from mailward.mail.html import Converted, ParseBudget, TooComplex, convert
from mailward.mail.html.sanitize import loads_remotely, too_complex
from mailward.mail.mime.header_block import RawMessage
from mailward.mail.mime.headers import subject_of
from mailward.mail.mime.parser import ENCLOSED_TYPES, parse_message
from mailward.mail.outgoing.bodies import contents_of
from mailward.mail.outgoing.trailers import SIGNATURE, holds_forward, split_trailer
from mailward.mail.reading import quote_marks as marks
from mailward.mail.reading.plain import urls_in
from mailward.mail.reading.quotes import cut_history
from mailward.mail.text import has_invisible
from mailward.mail.types import SEND_MARK, SIGNATURE_MARK, Address, Headers, Part

_NOT_CONTENT = {"date", "message-id", "received", "content-transfer-encoding", SEND_MARK.lower()}
_QUOTED_LINE = re.compile(r"^ {0,2}>", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Outgoing:
    sender: Address
    to: tuple[Address, ...]
    cc: tuple[Address, ...]
    bcc: tuple[Address, ...]
    reply_to: tuple[Address, ...]
    subject: str
    in_reply_to: str  # the header, not an id of Gmail's
    text: str  # the whole plain part, or the HTML's text where there is none
    html: str
    html_text: str
    new_text: str  # `text` less quoted history; forwarded text stays
    files: tuple[Part, ...]  # every part but the two bodies, inline images too
    links: tuple[str, ...]
    quotes: bool
    forwards: bool
    remote_loads: bool  # a logo in the owner's signature does not count
    hidden_text: bool
    signed_by_provider: bool  # the provider will add the owner's signature, unseen

    @property
    def recipients(self) -> tuple[Address, ...]:
        """Everyone who gets the message, each once."""
        first: dict[str, Address] = {}
        for address in (*self.to, *self.cc, *self.bcc):
            first.setdefault(address.key, address)
        return tuple(first.values())


def inspect(raw: bytes) -> Outgoing:
    """Read a message back. Raise if its sender or recipients could be read in two ways."""
    fields = RawMessage.split(raw).fields
    root = parse_message(raw)
    headers, contents = root.headers, contents_of(root)
    senders = _addresses(headers, "From")
    if len(senders) != 1 or len(headers.get_all("Subject")) > 1 or len(fields) > 1_000:
        raise Invalid(
            "The message must have one sender, one subject and at most 1,000 header fields.",
            "Write it again as a new message.",
        )
    html, subject = contents.html, subject_of(headers)
    page = _page(html)
    text = contents.text if contents.plain_parts else page.text
    split = split_trailer(text)
    has_quote = bool(split.trailer) and not split.is_forward
    new_text = split.own if has_quote else cut_history(text, headers)
    return Outgoing(
        sender=senders[0],
        to=_addresses(headers, "To", "Resent-To", "Apparently-To"),
        cc=_addresses(headers, "Cc", "Resent-Cc"),
        bcc=_addresses(headers, "Bcc", "Resent-Bcc"),
        reply_to=_addresses(headers, "Reply-To"),
        subject=subject,
        in_reply_to=headers.get("In-Reply-To"),
        text=text,
        html=html,
        html_text=page.text,
        new_text=new_text,
        files=contents.files,
        links=tuple(dict.fromkeys([*urls_in(text), *page.links])),
        quotes=new_text != text or any(_QUOTED_LINE.search(form) for form in (text, page.text)),
        forwards=holds_forward(text)
        or holds_forward(page.text)
        or marks.FORWARD_PREFIX.match(subject) is not None
        or any(map(_is_mail, contents.files)),
        remote_loads=bool(html) and loads_remotely(html, apart_from=SIGNATURE),
        hidden_text=page.has_hidden_text or has_invisible(text) or has_invisible(subject),
        signed_by_provider=bool(headers.get(SIGNATURE_MARK)),
    )


def fingerprint(raw: bytes) -> str:
    """Return a hash of the content that does not depend on when it was composed."""
    digest = hashlib.sha256()
    stack = [parse_message(raw)]
    while stack:
        part = stack.pop()
        is_multipart = part.data is None
        ignored = _NOT_CONTENT | {"content-type"} if is_multipart else _NOT_CONTENT
        fields = [(name.lower(), value) for name, value in part.headers.fields]
        kept = sorted(field for field in fields if field[0] not in ignored)
        digest.update(json.dumps([part.id, part.content_type, part.size, kept]).encode())
        digest.update(part.data or b"")
        stack.extend(part.children if is_multipart else ())
    return digest.hexdigest()


def _addresses(headers: Headers, *names: str) -> tuple[Address, ...]:
    values = (value for name in names for value in headers.get_all(name))
    return tuple(address for value in values for address in parse_address_header(value))


def _page(html: str) -> Converted:
    try:
        return convert(html, ParseBudget())
    except TooComplex:
        raise too_complex() from None


def _is_mail(part: Part) -> bool:
    return part.content_type in ENCLOSED_TYPES or part.filename.lower().endswith((".eml", ".msg"))
