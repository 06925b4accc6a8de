"""How the list that sent a message can be left. The model may learn the way, and no address."""

from dataclasses import replace

from mailward.mail.reading.list_headers import Ways, ways_to_leave
from mailward.mail.types import DRAFT, SENT, SPAM
from mailward.view.fence import MailView
from mailward.view.safe import SafeMessage


def ways_of(view: MailView, message: SafeMessage) -> Ways:
    """Return the ways that may be used. There is none for spam: it shows that an address is read.

    A client's dialog shows the signer, the host and the letter, so none may spell a secret.
    """
    if message.labels & {SPAM, DRAFT, SENT}:
        return Ways()
    ways = ways_to_leave(message._source.headers, view.traits.google_verdicts)

    def spells_secret(*texts: str) -> bool:
        return any(message._mask.text(text) != text for text in texts)

    if spells_secret(ways.signer, ways.link.host if ways.link else ""):
        return Ways()
    if (letter := ways.mailto) and spells_secret(letter.recipient, letter.subject, letter.body):
        return replace(ways, mailto=None)
    return ways
