"""The fields of a single message, as the drop-in sets show them."""

from contextlib import suppress
from email.utils import format_datetime

from mailward.errors import LimitReached
from mailward.services.account import AccountServices
from mailward.view.safe import SafeMessage


async def read_body(services: AccountServices, message_id: str) -> tuple[SafeMessage, str]:
    """Return a message to show whole, and a note if the processed label was not put on."""
    read = await services.reader.messages([message_id])
    if read.missing:
        raise read.missing[message_id]
    message = read.messages[message_id]
    return message, await services.reader.note_shown(read, [message])


def people_of(message: SafeMessage, name: str) -> str:
    return ", ".join(map(str, message.addresses(name)))


def sender_of(message: SafeMessage) -> str:
    return str(message.sender or "")


def date_of(message: SafeMessage) -> str:
    return message.header("Date") or format_datetime(message.received)


def internal_date(message: SafeMessage) -> str:
    return str(round(message.received.timestamp() * 1000))


def usual_headers(message: SafeMessage) -> dict[str, str]:
    fields = {
        "From": sender_of(message),
        **{name: people_of(message, name) for name in ("To", "Cc", "Bcc", "Reply-To")},
        "Subject": message.subject,
        "Date": date_of(message),
        **{name: message.header(name) for name in ("Message-ID", "In-Reply-To", "References")},
    }
    return {name: value for name, value in fields.items() if value}


def all_headers(message: SafeMessage) -> dict[str, str]:
    """Return every header, or only the usual ones where there is a secret."""
    return message.all_headers() or usual_headers(message)


def html_of(message: SafeMessage) -> str | None:
    """Return the sanitized HTML. None if there is none, or it is too complex to sanitize."""
    with suppress(LimitReached):
        return message.html() or None
    return None
