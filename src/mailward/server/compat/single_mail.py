"""What the sets share: one account, and mail told message by message, through the screen."""

from collections.abc import Sequence
from contextlib import suppress
from email.utils import format_datetime

from mailward.desk.desk import Desk
from mailward.desk.downloads import shown_html
from mailward.desk.office import Office
from mailward.errors import Invalid, LimitReached
from mailward.guard.fence import FencedThread, require_all
from mailward.guard.screen import Shown
from mailward.mail.headers import decode_header
from mailward.mailbox.protocol import Detail

_MOST_HEADERS = 200


def only_desk(office: Office) -> Desk:
    desks = office.chosen()
    if len(desks) > 1:
        raise Invalid(
            "Several accounts are connected, and these tools work in one.",
            "The owner must add --account to the server's command.",
        )
    return desks[0]


async def summaries(desk: Desk, ids: Sequence[str]) -> list[Shown]:
    """In that order. Each is made as a row is, so that no snippet quotes hidden text."""
    found = require_all(await desk.work.mail.get_messages(ids, Detail.HEADERS))
    alone = [FencedThread(each, (found[each],), False, False) for each in ids if each in found]
    return [row.newest for row in await desk.rows.build(alone)]


async def read_body(desk: Desk, message_id: str) -> tuple[Shown, str]:
    """For a message whose body the model is given. Also why it got no processed label, if so."""
    read = await desk.reading.messages([message_id])
    if read.missing:
        raise read.missing[message_id]
    message = read.messages[message_id]
    return message, await desk.reading.note_shown(read, [message])


def header_of(message: Shown, name: str) -> str:
    return message.veil.line(decode_header(message.source.headers.get(name)))


def people_of(message: Shown, name: str) -> str:
    return ", ".join(map(str, message.addresses(name)))


def sender_of(message: Shown) -> str:
    return str(message.sender or "")


def date_of(message: Shown) -> str:
    return header_of(message, "Date") or format_datetime(message.source.received)


def internal_date(message: Shown) -> str:
    return str(round(message.source.received.timestamp() * 1000))


def usual_headers(message: Shown) -> dict[str, str]:
    fields = {
        "From": sender_of(message),
        **{name: people_of(message, name) for name in ("To", "Cc", "Bcc", "Reply-To")},
        "Subject": message.subject,
        "Date": date_of(message),
        **{name: header_of(message, name) for name in ("Message-ID", "In-Reply-To", "References")},
    }
    return {name: value for name, value in fields.items() if value}


def all_headers(desk: Desk, message: Shown) -> dict[str, str]:
    """Only the usual ones where there is a secret: another could spell it as no mask expects."""
    headers = message.source.headers
    names = list(dict.fromkeys(name for name, _ in headers.fields))[:_MOST_HEADERS]
    fields = {message.veil.line(name): header_of(message, name) for name in names}
    veil = desk.work.screen.veil_for_attachment(message, "\n".join(fields.values()))
    return usual_headers(message) if veil.secrets else fields


def html_of(message: Shown) -> str | None:
    """A page too complex to sanitize is left out; the message's notes say so."""
    with suppress(LimitReached):
        return shown_html(message) or None
    return None
