"""Cheap mail in bulk: messages share templates, and get their bytes only when they are read."""

import base64
import email.utils
import hashlib
from dataclasses import dataclass, field
from functools import cache, partial
from operator import attrgetter

from mailward.practice.mailbox import Mailbox, header_id_of
from mailward.practice.message import Message
from mailward.practice.store import new_id

Header = tuple[str, str]
Part = tuple[str, bytes]
"""A content type and the data. A type with a `name` parameter makes an attachment."""


@dataclass(frozen=True, slots=True, eq=False)
class Template:
    """All of a message but its date and ids. Its copies share the words that searches match."""

    text: bytes
    words: dict[str, str] = field(default_factory=dict)

    def render(self, message_id: str, parent_id: str, seconds: float) -> bytes:
        lines = f"Date: {email.utils.formatdate(seconds, usegmt=True)}\r\n"
        lines += f"Message-ID: {header_id_of(message_id)}\r\n"
        if parent_id:
            parent = header_id_of(parent_id)
            lines += f"In-Reply-To: {parent}\r\nReferences: {parent}\r\n"
        return lines.encode() + self.text


@cache
def template(
    sender: str,
    to: str,
    subject: str,
    body: str,
    headers: tuple[Header, ...] = (),
    part: Part | None = None,
) -> Template:
    """A plain message; `part` is an attachment, or an alternative to the body."""
    fields = (*headers, ("From", sender), ("To", to), ("Subject", subject), ("MIME-Version", "1.0"))
    head = "".join(f"{name}: {value}\n" for name, value in fields)
    text = f"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n{body}\n"
    if part:
        kind, data = part
        attached = "name=" in kind
        text = (
            f"Content-Type: multipart/{'mixed' if attached else 'alternative'}; boundary=part\n\n"
            f"--part\n{text}--part\nContent-Type: {kind}\n"
            f"Content-Disposition: {'attachment' if attached else 'inline'}\n"
            f"Content-Transfer-Encoding: base64\n\n{base64.encodebytes(data).decode()}--part--\n"
        )
    return Template((head + text).replace("\n", "\r\n").encode())


def signed_by(domain: str, *signed: str) -> tuple[Header, ...]:
    """Gmail's verdict on a good DKIM signature, and a made-up signature that matches it."""
    signature = base64.b64encode(hashlib.sha512(domain.encode()).digest(), b"+A").decode()
    names = ":".join(("from", "to", "subject", "date", *signed))
    verdict = (
        f"mx.google.com; dkim=pass header.i=@{domain} header.s=mail header.b={signature[:8]};"
        f" spf=pass smtp.mailfrom={domain}; dmarc=pass header.from={domain}"
    )
    return (
        ("Authentication-Results", verdict),
        ("DKIM-Signature", f"v=1; a=rsa-sha256; d={domain}; s=mail; h={names}; b={signature}"),
    )


class Batch:
    """Messages on their way into a mailbox."""

    def __init__(self, box: Mailbox) -> None:
        self._box = box
        self._now = box.clock()
        self.messages: list[Message] = []

    def add(
        self, mail: Template, days_ago: float, *label_ids: str, after: Message | None = None
    ) -> Message:
        """`after` is the message that it follows in a thread."""
        message_id, seconds = new_id(), self._now - days_ago * 86_400
        message = Message(
            message_id,
            after.thread_id if after else message_id,
            set(label_ids),
            partial(mail.render, message_id, after.id if after else "", seconds),
            int(seconds * 1000),
            search_words=mail.words,
        )
        self.messages.append(message)
        return message

    def store(self) -> None:
        self._box.keep_all(sorted(self.messages, key=attrgetter("internal_date")))
