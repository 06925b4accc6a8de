"""What the model is told about a message besides its text. A note never quotes the body."""

from collections.abc import Sequence

from mailward.mail.mime.headers import addresses_in, sender_of
from mailward.mail.reading.authentication import failed_checks
from mailward.mail.text import one_line
from mailward.mail.types import Headers

HIDDEN_TEXT = "Hidden text was left out."
PLAIN_DIFFERS = "This is the HTML part; a differing plain-text part was left out."
PLAIN_INSTEAD = "This is the plain-text part, which the owner may not see: the HTML part is empty."
ONLY_IMAGES = "The body is only images, which were left out."
NOT_FETCHED = "A part of the body could not be fetched."
PAST_LIMIT = "A part too large or too deeply nested to read was left out."
UNREADABLE = "A damaged part was left out."
MORE_EVENTS = "Further calendar events were left out."
ENCRYPTED = "The content is encrypted or in a signed container, and was not read."
SIGNED = "The S/MIME signature was not checked. Any files are inside smime.p7m."

_MAX_LISTED = 3


def header_notes(headers: Headers) -> list[str]:
    return [note for note in (_failed_checks(headers), _other_reply_address(headers)) if note]


def misleading_links_note(pairs: Sequence[tuple[str, str]]) -> str:
    listed = "; ".join(f"{shown} goes to {reached}" for shown, reached in pairs[:_MAX_LISTED])
    return f"Link text names another host: {listed}{_and_more(len(pairs))}."


def _failed_checks(headers: Headers) -> str:
    failed = failed_checks(headers)
    return f"Sender authentication failed: {', '.join(failed)}." if failed else ""


def _other_reply_address(headers: Headers) -> str:
    sender = sender_of(headers)
    others = [
        a.email for a in addresses_in(headers, "Reply-To") if not sender or a.key != sender.key
    ]
    listed = ", ".join(one_line(email[-100:]) for email in others[:_MAX_LISTED])
    return f"Reply-To differs from the sender: {listed}{_and_more(len(others))}." if others else ""


def _and_more(count: int) -> str:
    return f" and {count - _MAX_LISTED} more" if count > _MAX_LISTED else ""
