"""Who owes whom a reply in one thread."""

import unicodedata

from mailward.mail.mime.headers import addresses_in, is_bounce, is_bulk, subject_of
from mailward.mail.types import DRAFT, INBOX, SPAM, TRASH
from mailward.policy.label_names import SNOOZED
from mailward.providers.protocol import Detail
from mailward.services.read.classify import is_automatic, looks_bulk
from mailward.services.read.summaries import ThreadSummaries
from mailward.services.triage.correspondents import Correspondents
from mailward.view.account import AccountView
from mailward.view.fence import FencedThread
from mailward.view.safe import SafeMessage

FORWARD_PREFIXES = ("fwd", "fw", "wg", "tr", "rv", "enc", "doorst")
_REACTION = "text/vnd.google.email-reaction+json"


def is_forward(message: SafeMessage) -> bool:
    prefix, colon, _ = subject_of(message.headers).partition(":")
    return bool(colon) and prefix.strip().lower() in FORWARD_PREFIXES


class Verdicts:
    def __init__(self, view: AccountView, rows: ThreadSummaries, people: Correspondents) -> None:
        self._view = view
        self._rows = rows
        self._people = people

    async def settles(self, awaiting: bool, newest: SafeMessage, owner_wrote: bool) -> bool:
        """Return whether a thread's newest message is enough to rule the thread out."""
        if is_automatic(newest):
            return False
        if self._rows.from_me(newest):
            return not awaiting and not is_forward(newest)
        if awaiting:
            return not _is_notice(newest)
        return not await self._is_personal(newest, owner_wrote)

    async def needing_reply(self, thread: FencedThread, binned: bool) -> SafeMessage | None:
        """Return the message that the owner has not answered, or the bounce of their answer.

        `binned`: mail in Spam and Trash counts too.
        """
        if await self._is_snoozed(thread):
            return None
        bounce = None
        forwarded_to: set[str] = set()
        written = [one for one in thread.messages if DRAFT not in one.labels]
        for message in reversed(written):
            if is_bounce(message.headers):
                bounce = bounce or message
            elif is_automatic(message):
                continue
            elif self._rows.from_me(message):
                if bounce or not is_forward(message):
                    return bounce
                forwarded_to |= _keys(message, "To", "Cc", "Bcc")
            elif thread.answered_outside or forwarded_to & _keys(message, "From", "Reply-To"):
                return None
            elif binned or not message.labels & {SPAM, TRASH}:
                owner_wrote = any(self._is_reply_of_mine(one) for one in written)
                if not await self._is_personal(message, owner_wrote):
                    return None
                if not await self._is_reaction(message):
                    return message
        return bounce

    async def awaiting_reply(self, thread: FencedThread) -> SafeMessage | None:
        """Return the owner's unanswered message, or the bounce that came in place of an answer."""
        if thread.later_outside:
            return None
        bounce = None
        for message in reversed(thread.messages):
            if is_bounce(message.headers):
                bounce = bounce or message
            elif DRAFT in message.labels or is_automatic(message):
                continue
            elif self._rows.from_me(message):
                return bounce or (message if await self._wants_answer(message) else None)
            elif thread.answered_outside:
                return message
            elif not _is_notice(message):
                return None
        return None

    async def _is_personal(self, message: SafeMessage, owner_wrote: bool) -> bool:
        """Return whether it is from a person who may expect the owner to answer."""
        if self._people.is_post(message.headers):
            return owner_wrote or await self._people.concerns_owner(message.headers)
        # Gmail's category is a guess, and an answer to the owner outweighs it.
        return not (is_bulk(message.headers) if owner_wrote else looks_bulk(message))

    async def _is_snoozed(self, thread: FencedThread) -> bool:
        """Return whether its newest mail from others is snoozed, and so outside the inbox."""
        theirs = [
            one for one in thread.messages if not (is_automatic(one) or self._rows.from_me(one))
        ]
        if not theirs or INBOX in theirs[-1].labels:
            return False
        return SNOOZED in (await self._rows.label_names(theirs[-1].labels))

    def _is_reply_of_mine(self, message: SafeMessage) -> bool:
        return self._rows.from_me(message) and not (is_forward(message) or is_automatic(message))

    async def _wants_answer(self, own: SafeMessage) -> bool:
        """Return False for a note to self, a reaction, or mail that a program sent as the owner."""
        to_others = not all(map(self._rows.is_mine, _keys(own, "To", "Cc", "Bcc")))
        return to_others and not _is_notice(own) and not await self._is_reaction(own)

    async def _is_reaction(self, message: SafeMessage) -> bool:
        """Return whether this is an emoji reaction. Only the full message can tell."""
        kind = message.headers.get("Content-Type").strip().lower()
        reply_with_parts = kind.startswith("multipart/") and message.headers.get("In-Reply-To")
        has_emoji = any(unicodedata.category(each) == "So" for each in message.snippet)
        if not (has_emoji and (reply_with_parts or not kind)):  # a provider may not give the kind
            return kind.startswith(_REACTION)
        return (await self._view.mail.get_message(message.id, Detail.FULL)).has_part(_REACTION)


def _keys(message: SafeMessage, *headers: str) -> set[str]:
    return {address.key for address in addresses_in(message.headers, *headers)}


def _is_notice(message: SafeMessage) -> bool:
    """Return whether a program sent this, as with a receipt. A list post can be a real answer."""
    return is_bulk(message.headers) and not message.headers.get("List-Post")
