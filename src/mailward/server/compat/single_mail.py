"""What safe-gmail and gmail-reader share: one account, and mail listed message by message."""

from collections.abc import Sequence
from contextlib import suppress

from mailward.desk.desk import Desk
from mailward.desk.downloads import shown_html
from mailward.desk.office import Office
from mailward.errors import Invalid, LimitReached
from mailward.guard.fence import FencedThread, require_all
from mailward.guard.screen import Shown
from mailward.mail.headers import decode_header
from mailward.mailbox.protocol import Detail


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


def header_of(message: Shown, name: str) -> str:
    return message.veil.line(decode_header(message.source.headers.get(name)))


def html_of(message: Shown) -> str | None:
    """A page too complex to sanitize is left out; the message's notes say so."""
    with suppress(LimitReached):
        return shown_html(message) or None
    return None
