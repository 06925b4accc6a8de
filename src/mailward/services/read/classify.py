"""Who is behind a message: the owner, another person, or a program."""

from mailward.mail.mime.headers import is_auto_reply, is_bounce, is_bulk, sender_of
from mailward.mail.reading.authentication import check_results, failed_checks
from mailward.mail.types import DRAFT, SENT, SPAM
from mailward.policy.recipients import canonical
from mailward.view.account import AccountView
from mailward.view.safe import SafeMessage

_BULK_CATEGORIES = {"CATEGORY_PROMOTIONS", "CATEGORY_SOCIAL"}


def is_automatic(message: SafeMessage) -> bool:
    """Return whether it is an out-of-office answer or a bounce."""
    return is_auto_reply(message.headers) or is_bounce(message.headers)


def looks_bulk(message: SafeMessage) -> bool:
    """Return whether it is bulk mail. An automatic answer is not, though its headers are alike."""
    marked = is_bulk(message.headers) or bool(message.labels & _BULK_CATEGORIES)
    return marked and not is_automatic(message)


class OwnAddresses:
    def __init__(self, view: AccountView) -> None:
        self._view = view
        self._addresses: set[str] = set()

    async def learn(self, afresh: bool) -> None:
        if afresh or not self._addresses:
            aliases = await self._view.mail.aliases()
            self._addresses = {canonical(alias.address.email) for alias in aliases}

    def __contains__(self, address: str) -> bool:
        return canonical(address) in self._addresses

    def wrote(self, message: SafeMessage) -> bool:
        """Return whether the owner wrote it.

        An alias's mail may have left through another server, and so not be in Sent. But anyone
        can write the owner's address in From, and Gmail may even file that under Sent.
        """
        if failed_checks(message.headers):
            return False
        results = check_results(message.headers)  # mail that left from here has none
        if DRAFT in message.labels or (SENT in message.labels and not results):
            return True
        sender = sender_of(message.headers)
        if not sender or sender.email not in self or SPAM in message.labels:
            return False
        if results:
            return ("dmarc", "pass") in results
        # It was imported, not delivered. The account's own mail would be in Sent.
        return canonical(sender.email) != canonical(self._view.address)
