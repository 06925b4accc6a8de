"""What the sets share: one account, and mail told message by message, through the screen."""

from collections.abc import Sequence
from contextlib import suppress
from email.utils import format_datetime

from mailward.errors import Invalid, LimitReached
from mailward.mail.mime.headers import decode_header
from mailward.providers.protocol import Detail
from mailward.services.account import AccountServices
from mailward.services.read.downloads import shown_html
from mailward.services.router import AccountRouter
from mailward.view.fence import FencedThread, require_all
from mailward.view.redactor import SafeMessage

_MAX_HEADERS = 200


def only_desk(router: AccountRouter) -> AccountServices:
    served = router.chosen()
    if len(served) > 1:
        raise Invalid(
            "Several accounts are connected, and these tools work in one.",
            "The owner must add --account to the server's command.",
        )
    return served[0]


async def summaries(services: AccountServices, ids: Sequence[str]) -> list[SafeMessage]:
    """In that order. Each is made as a row is, so that no snippet quotes hidden text."""
    found = require_all(await services.work.mail.get_messages(ids, Detail.HEADERS))
    alone = [FencedThread(each, (found[each],), False, False) for each in ids if each in found]
    return [row.newest for row in await services.rows.build(alone)]


async def read_body(services: AccountServices, message_id: str) -> tuple[SafeMessage, str]:
    """For a message whose body the model is given. Also why it got no processed label, if so."""
    read = await services.reading.messages([message_id])
    if read.missing:
        raise read.missing[message_id]
    message = read.messages[message_id]
    return message, await services.reading.note_shown(read, [message])


def header_of(message: SafeMessage, name: str) -> str:
    return message.veil.line(decode_header(message.source.headers.get(name)))


def people_of(message: SafeMessage, name: str) -> str:
    return ", ".join(map(str, message.addresses(name)))


def sender_of(message: SafeMessage) -> str:
    return str(message.sender or "")


def date_of(message: SafeMessage) -> str:
    return header_of(message, "Date") or format_datetime(message.source.received)


def internal_date(message: SafeMessage) -> str:
    return str(round(message.source.received.timestamp() * 1000))


def usual_headers(message: SafeMessage) -> dict[str, str]:
    fields = {
        "From": sender_of(message),
        **{name: people_of(message, name) for name in ("To", "Cc", "Bcc", "Reply-To")},
        "Subject": message.subject,
        "Date": date_of(message),
        **{name: header_of(message, name) for name in ("Message-ID", "In-Reply-To", "References")},
    }
    return {name: value for name, value in fields.items() if value}


def all_headers(services: AccountServices, message: SafeMessage) -> dict[str, str]:
    """Only the usual ones where there is a secret: another could spell it as no mask expects."""
    headers = message.source.headers
    names = list(dict.fromkeys(name for name, _ in headers.fields))[:_MAX_HEADERS]
    fields = {message.veil.line(name): header_of(message, name) for name in names}
    veil = services.work.redactor.veil_for_attachment(message, "\n".join(fields.values()))
    return usual_headers(message) if veil.secrets else fields


def html_of(message: SafeMessage) -> str | None:
    """A page too complex to sanitize is left out; the message's notes say so."""
    with suppress(LimitReached):
        return shown_html(message) or None
    return None
