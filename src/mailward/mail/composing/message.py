"""Putting a message together, and giving it its final form for sending."""

import re
import secrets
from collections.abc import Sequence
from email.utils import format_datetime
from typing import NamedTuple

from mailward import clock
from mailward.errors import Invalid, LimitReached
from mailward.mail.addresses import salvage
from mailward.mail.composing.body import Content, files_of
from mailward.mail.composing.headers import changed_fields, choose_alias
from mailward.mail.composing.reply import threading
from mailward.mail.composing.request import ComposeRequest
from mailward.mail.mime.header_block import RawMessage
from mailward.mail.mime.headers import sender_of
from mailward.mail.mime.parser import parse_headers, parse_message
from mailward.mail.outgoing.bodies import Contents, contents_of
from mailward.mail.types import SIGNATURE_MARK, Address, Alias, Headers

MAX_MESSAGE_BYTES = 35 * 2**20  # Gmail's limit on the encoded message
MAX_FILE_BYTES = 25 * 2**20  # and on all its files together, before encoding

_ROOM_FOR_STAMP = 1_000


class Composition(NamedTuple):
    raw: bytes
    notes: tuple[str, ...] = ()  # what was removed or dropped


def compose(
    request: ComposeRequest,
    aliases: Sequence[Alias],
    default_from: str | None = None,
    base: bytes | None = None,
) -> Composition:
    """Return a new message, or a new version of the draft `base` that keeps what is left out."""
    if request.reply_all and not request.answered:
        raise Invalid("reply_all needs a message to reply to.", "Give in_reply_to as well.")
    if request.replace and (base is None or request.has_words or request.original):
        raise Invalid(
            "`replace` edits the text of a draft as it stands.",
            "Give it with draft_id, and without body, in_reply_to or forward.",
        )
    if base is not None and request.is_empty:
        return Composition(base)
    message = RawMessage.split(base) if base else RawMessage()
    headers = parse_headers(base) if base else Headers()
    alias = choose_alias(request, aliases, default_from, headers)
    for name, value in changed_fields(request, alias, aliases, headers).items():
        message = message.with_field(name, value)
    if request.signature and request.provider_signs and not base:
        message = message.with_field(SIGNATURE_MARK, "add")
    message = _renewed(message, alias.address)
    # A draft that comes to answer another message must not go on quoting the old one.
    moves = request.answered and threading(request.answered.headers)[0] != headers.get(
        "In-Reply-To"
    )
    rewrites = bool(request.has_words or request.forwarded or moves)
    notes: list[str] = []
    if not base or rewrites or request.replace or request.files is not None:
        draft = contents_of(parse_message(base)) if base else Contents()
        files = files_of(request, draft)
        kept = draft.files if request.keeps_files else ()
        file_bytes = sum(len(file.data) for file in files) + sum(part.size for part in kept)
        _check_size("The files come to", file_bytes, MAX_FILE_BYTES)
        author = sender_of(headers)
        same_sender = author is not None and author.key == alias.address.key
        content = Content(request, draft, files)
        message = message.with_content(content.entity(alias, same_sender, rewrites))
        notes = content.notes
    raw = bytes(message)
    _check_size("The encoded message is", len(raw) + _ROOM_FOR_STAMP, MAX_MESSAGE_BYTES)
    return Composition(raw, tuple(notes))


def stamp(raw: bytes, header: str, value: str) -> bytes:
    """Return the form that is sent: our mark, a fresh Date and Message-ID, and all else as is."""
    if not (re.fullmatch(r"[A-Za-z0-9-]{1,60}", header) and re.fullmatch(r"[!-~]{1,200}", value)):
        raise Invalid("The mark of a message must be one short word of ASCII.")
    message = _renewed(RawMessage.split(raw), sender_of(parse_headers(raw)))
    return bytes(message.with_field(header, value))


def redated(raw: bytes) -> bytes:
    """Return the message with the present time as its Date, and all else byte for byte."""
    return bytes(_dated(RawMessage.split(raw)))


def _dated(message: RawMessage) -> RawMessage:
    return message.with_field("Date", format_datetime(clock.today(None).astimezone()))


def _renewed(message: RawMessage, sender: Address | None) -> RawMessage:
    # The sender's domain, where the usual choice would give away this machine's name.
    usable = sender and salvage(sender)
    message_id = f"<{secrets.token_hex(16)}@{usable.domain if usable else 'mail.invalid'}>"
    return _dated(message).with_field("Message-ID", message_id)


def _check_size(subject: str, size: int, limit: int) -> None:
    if size > limit:
        raise LimitReached(
            f"{subject} {size / 2**20:.1f} MB, over Gmail's limit of {limit // 2**20} MB.",
            "Attach less, or send a link to the files.",
        )
