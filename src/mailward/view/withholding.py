"""Which mail `withhold_from` covers: decided by a message's headers, and narrowed by search terms.

An entry covers every spelling of its mailbox, such as a +tag, and a domain covers its subdomains.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence

from mailward.config import Settings
from mailward.errors import LimitReached, MailwardError, NotFound
from mailward.lru import Lru
from mailward.mail.mime.headers import addresses_in
from mailward.mail.types import DRAFT, SENT, Message
from mailward.policy.recipients import canonical, is_blocked
from mailward.providers.protocol import Fetched
from mailward.store.own_mail import OwnMail
from mailward.view.fetching import require_all
from mailward.view.queries import query_value
from mailward.view.safe import SafeMessage

# A group that rewrites From keeps the author in X-Original-*. A bounce quotes the owner's mail.
_AUTHORS = ("From", "Sender", "X-Original-From", "X-Original-Sender", "X-Failed-Recipients")
_RECIPIENTS = ("To", "Cc", "Bcc")
_CLEARED_AT_ONCE = 100
MAX_HEADERS_READ = 200
"""Messages read in one call to tell whether they are withheld: two thirds of a minute's quota."""


class Withholding:
    """Decides for each message, and remembers the verdict: its headers never change.

    `fetch` gets headers through the view, and `search` the ids that match any of some terms.
    """

    def __init__(
        self,
        rules: Callable[[], Settings],
        own: OwnMail,
        fetch: Callable[[Sequence[str]], Awaitable[Fetched[SafeMessage]]],
        search: Callable[[Sequence[str]], Awaitable[set[str]]],
    ) -> None:
        self._rules = rules
        self._own = own
        self._fetch = fetch
        self._search = search
        self._verdicts: Lru[tuple[str, tuple[str, ...]], bool] = Lru(50_000)

    @property
    def entries(self) -> tuple[str, ...]:
        return self._rules().withhold_from

    def verdict(self, message_id: str) -> bool | None:
        """Return whether it is withheld, or None if its headers have not been read."""
        return self._verdicts.get((message_id, self.entries))

    def clear(self, message_id: str) -> None:
        self._verdicts.put((message_id, self.entries), False)

    async def without(self, ids: Collection[str], exactly: bool = False) -> list[str]:
        """Return those of `ids` that are not withheld, by their headers: no search sees them all.

        Of more than one call can read, only those are read that a search suspects. With `exactly`
        the call is refused instead, and the next one goes on from there.
        """
        if not (entries := self.entries):
            return list(ids)
        hidden: set[str] = set()
        unread = [each for each in ids if self._verdicts.get((each, entries)) is None]
        if len(unread) > MAX_HEADERS_READ and not exactly:
            hidden, suspects = await asyncio.gather(
                self._search(surely_withheld(entries)), self._search(perhaps_withheld(entries))
            )
            unread = [each for each in unread if each in suspects and each not in hidden]
        found = require_all(await self._fetch(unread[:MAX_HEADERS_READ]))
        for each in found:  # only here is one cleared: a thread may come with fewer headers
            self._verdicts.put((each, entries), False)
        if len(unread) > MAX_HEADERS_READ:
            raise LimitReached(
                "More messages must first be checked than one call reads.",
                "Ask again: the check goes on from here. Or narrow the query.",
            )
        hidden.update(each for each in unread if each not in found)
        return [one for one in ids if not (one in hidden or self._verdicts.get((one, entries)))]

    async def each_cleared(self, ids: Sequence[str]) -> list[str]:
        """Return those that are not withheld, reading every one. Only a job can wait so long."""
        batches = (
            ids[start : start + _CLEARED_AT_ONCE] for start in range(0, len(ids), _CLEARED_AT_ONCE)
        )
        return [each for batch in batches for each in await self.without(batch)]

    async def check_partial(self, messages: Sequence[Message]) -> dict[str, MailwardError]:
        """Read the headers that a thread came without. Return, by thread, why some could not be."""
        if not (entries := self.entries):
            return {}
        threads = {
            each.id: each.thread_id
            for each in messages
            if each.partial_headers
            and not each.labels & {SENT, DRAFT}
            and self._verdicts.get((each.id, entries)) is None
        }
        fetched = await self._fetch(list(threads))
        for each in fetched.found:
            self._verdicts.put((each, entries), False)
        failed = fetched.missing.items()
        return {threads[each]: error for each, error in failed if not isinstance(error, NotFound)}

    def covers(self, message: Message) -> bool:
        """Return whether `withhold_from` hides it. A draft that the model wrote is its own."""
        if not (entries := self.entries):
            return False
        if DRAFT in message.labels and message.id in self._own.drafts().values():
            return False
        if is_withheld(message, entries):
            self._verdicts.put((message.id, entries), True)
        return bool(self._verdicts.get((message.id, entries)))


def is_withheld(message: Message, entries: Collection[str]) -> bool:
    """Return whether it is from one of these senders, in any way, or from the owner to one.

    A message that was fetched without headers cannot be cleared, so it is withheld.
    """
    headers, names = message.headers, list(_AUTHORS)
    if headers.get("List-Id") or headers.get("List-Post"):
        names.append("Reply-To")  # where other list servers keep the author
    if message.labels & {SENT, DRAFT}:
        names += _RECIPIENTS
    named = addresses_in(headers, *names)
    return not headers.fields or any(is_blocked(each.email, entries) for each in named)


def surely_withheld(entries: Collection[str]) -> list[str]:
    """Return search terms, each of which finds only withheld mail."""
    values = map(query_value, entries)
    return [term for value in values for term in (f"from:{value}", f"(in:sent to:{value})")]


def perhaps_withheld(entries: Collection[str]) -> list[str]:
    """Return search terms for the mail that is worth reading where not all can be."""
    terms = [f'"{entry}"' for entry in entries]
    for entry in entries:
        parts = [query_value(part) for part in canonical(entry).split("@") if part]
        terms += [
            "({})".format(" ".join(f"{op}:{part}" for part in parts)) for op in ("from", "to")
        ]
    return terms
