"""Build the MIME of mail that arrives in a practice mailbox, or that its owner wrote."""

import email.policy
import email.utils
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from email.header import Header
from email.message import EmailMessage
from typing import TypedDict

from mailward.practice.message import Message, base_subject

Recipients = str | Sequence[str] | None


class Content(TypedDict, total=False):
    """What `Mailbox.receive` and `Mailbox.write` take besides the sender and recipients."""

    cc: Recipients
    bcc: Recipients
    subject: str | None
    body: str | None
    """None leaves the plain part out, when there is HTML."""
    html: str | None
    headers: Mapping[str, str] | None
    """Added as given; they replace any built header of the same name."""
    attachments: Iterable[tuple[str, str, bytes]]
    """File name, content type and data."""
    reply_to: Message | None
    """The parent message, which sets In-Reply-To, References and the subject."""


def compose(sender: str, to: Recipients, date: datetime, content: Content) -> bytes:
    parent = content.get("reply_to")
    subject = content.get("subject")
    if subject is None:
        subject = f"Re: {base_subject(parent.header('Subject'))}" if parent else "Hi"
    headers = {
        "From": _address_list(sender),
        "To": _address_list(to),
        "Cc": _address_list(content.get("cc")),
        "Bcc": _address_list(content.get("bcc")),
        "Subject": subject,
        "Date": email.utils.format_datetime(date),
        "Message-ID": email.utils.make_msgid(domain="mail.example.org"),
    }
    if parent:
        headers["In-Reply-To"] = parent.header("Message-ID")
        references = f"{parent.header('References')} {parent.header('Message-ID')}"
        headers["References"] = "\r\n ".join(references.split())
    extra = content.get("headers") or {}
    replaced = {name.lower() for name in extra}
    headers = {k: v for k, v in headers.items() if k.lower() not in replaced} | dict(extra)
    lines = [f"{name}: {_header_text(name, value)}\r\n" for name, value in headers.items() if value]
    return "".join(lines).encode() + _body(content).as_bytes()


def _header_text(name: str, value: str) -> str:
    """A subject as encoded words where it needs them. Other headers may hold UTF-8 as it is."""
    if name.lower() != "subject" or (value.isascii() and value.isprintable()):
        return value
    return Header(value, "utf-8", header_name=name).encode(linesep="\r\n")


def _address_list(recipients: Recipients) -> str:
    text = recipients if isinstance(recipients, str) else ", ".join(recipients or ())
    if text.isascii():
        return text
    pairs = email.utils.getaddresses([text])
    if not all(address and address.isascii() for _, address in pairs):
        return text
    return ", ".join(email.utils.formataddr(pair) for pair in pairs)


def _body(content: Content) -> EmailMessage:
    message = EmailMessage(email.policy.SMTP)
    body, html = content.get("body"), content.get("html")
    if html is not None and body is None:
        message.set_content(html, subtype="html")
    else:
        message.set_content("Hello." if body is None else body)
        if html is not None:
            message.add_alternative(html, subtype="html")
    for filename, content_type, data in content.get("attachments") or ():
        maintype, _, subtype = content_type.partition("/")
        encoding = "8bit" if maintype == "message" else "base64"
        message.add_attachment(data, maintype, subtype, cte=encoding, filename=filename)
    return message
