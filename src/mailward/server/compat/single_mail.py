"""What safe-gmail and gmail-reader share: one account, and mail listed message by message."""

from collections.abc import Sequence

from mailward.desk.desk import Desk
from mailward.desk.office import Office
from mailward.errors import Invalid
from mailward.guard.fence import FencedThread, require_all
from mailward.guard.screen import Shown
from mailward.mail.composing.twins import from_markdown
from mailward.mail.headers import decode_header
from mailward.mail.parts import is_body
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
    """Rebuilt from the screened text, so it can hold nothing that the text does not."""
    parts = message.source.root.walk() if message.source.root else ()
    if not any(part.content_type == "text/html" and is_body(part) for part in parts):
        return None
    return from_markdown(message.full_text).html
