"""Finds, for a first-time recipient, an address one typo away that the owner has written to.

No search matches a misspelling, but a typo spoils only one part of an address. So sent mail is
searched for the other parts, the rarest first, and a few of its recipients are compared.
"""

import asyncio
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from mailward import clock
from mailward.errors import MailwardError
from mailward.lru import Lru
from mailward.mail.mime.headers import addresses_in
from mailward.mail.reading.authentication import check_results
from mailward.mail.types import SENT, Headers
from mailward.policy.recipients import is_near_miss
from mailward.providers.protocol import Detail, Query
from mailward.view.fence import MailView
from mailward.view.fetching import PAGE
from mailward.view.queries import query_value

_MAX_ADDRESSES = 60
_ADDRESSES_A_SEARCH = 20
_MAX_READ, _READ_AT_ONCE = 12, 2
_REMEMBERED_SECONDS = 600


class NearMisses:
    def __init__(self, view: MailView, past_fence: bool = False) -> None:
        """With `past_fence` it serves a review, which knows the first-time recipients already.

        It then looks at all sent mail, and its answers are for the owner only. Where lists are
        dear it looks only for a review, and not for every draft.
        """
        self._view = view
        self._past_fence = past_fence
        self._known: Lru[tuple[str, Sequence[str]], tuple[float, str]] = Lru(1000)

    async def of(self, addresses: Collection[str]) -> dict[str, str]:
        """Return the likely address for each that seems mistyped. It is advice, so never fails."""
        cheap = self._view.traits.lists_are_cheap
        if not (cheap or self._past_fence):
            return {}
        withheld, now = tuple(self._view.withheld), clock.now()
        known = {}
        for address in addresses:
            if (entry := self._known.get((address, withheld))) and now < entry[0]:
                known[address] = entry[1]
        new = sorted(set(addresses) - known.keys())[:_MAX_ADDRESSES]
        with suppress(MailwardError):
            strangers = new if self._past_fence else await self._never_written_to(new)
            look = self._recipients_like if cheap else self._recipients_in_threads
            similar = sorted(await look(strangers))
            for address in new:
                near = (one for one in similar if is_near_miss(address, one))
                known[address] = next(near, "") if address in strangers else ""
                self._known.put((address, withheld), (now + _REMEMBERED_SECONDS, known[address]))
        return {address: meant for address, meant in known.items() if meant}

    async def _never_written_to(self, addresses: Sequence[str]) -> list[str]:
        written = await asyncio.gather(*(self._sent(_to(each), 1) for each in addresses))
        return [each for each, ids in zip(addresses, written, strict=True) if not ids]

    async def _recipients_in_threads(self, addresses: Sequence[str]) -> set[str]:
        """Return the recipients in the first page of threads of each search: they come with it."""
        mailbox, found = self._view._mailbox, set[str]()
        for search in _searches(addresses[:_ADDRESSES_A_SEARCH]):
            page = await mailbox.list_threads(Query(search, (SENT,)), PAGE)
            for thread in (await mailbox.get_threads(page.items, Detail.HEADERS)).found.values():
                for sent in (one for one in thread.messages if SENT in one.labels):
                    found |= {one.key for one in addresses_in(sent.headers, "To", "Cc", "Bcc")}
            if all(any(is_near_miss(each, one) for one in found) for each in addresses):
                break
        return found

    async def _recipients_like(self, addresses: Sequence[str]) -> set[str]:
        found: set[str] = set()
        read: set[str] = set()
        for search in _searches(addresses):
            limit = min(len(read) + _MAX_READ * 2 // 3, _MAX_READ)  # none may crowd out the rest
            while len(read) < limit:
                others = " ".join(f"-{_to(each)}" for each in sorted(found)[:_MAX_ADDRESSES])
                if not (ids := set(await self._sent(f"({search}) {others}", _READ_AT_ONCE)) - read):
                    break
                read |= ids
                for headers in await self._headers(sorted(ids)):
                    if not check_results(headers):  # Gmail may file a forgery under Sent
                        found |= {one.key for one in addresses_in(headers, "To", "Cc", "Bcc")}
        return found

    async def _sent(self, text: str, limit: int) -> list[str]:
        source = self._view._mailbox if self._past_fence else self._view
        page = await source.list_messages(Query(text.strip(), (SENT,)), limit)
        return [ref.id for ref in page.items]

    async def _headers(self, ids: Sequence[str]) -> list[Headers]:
        source = self._view._mailbox if self._past_fence else self._view
        fetched = await source.get_messages(ids, Detail.HEADERS)
        return [each.headers for each in fetched.found.values()]


def _searches(addresses: Sequence[str]) -> Iterator[str]:
    """Yield searches for the same local part, a word of it at the same domain, and the domain."""
    parts = [address.rpartition("@")[::2] for address in addresses]
    by_local = [_to(local) for local, _ in parts]
    by_word = [
        f"({_to(word)} {_to(domain)})"
        for local, domain in parts
        for word in re.findall("[a-z0-9]{2,}", local)[:2]
        if word != local
    ]
    for terms in (by_local, by_word, [_to(domain) for _, domain in parts]):
        distinct = list(dict.fromkeys(terms))
        for start in range(0, len(distinct), _ADDRESSES_A_SEARCH):
            yield " OR ".join(distinct[start : start + _ADDRESSES_A_SEARCH])


def _to(text: str) -> str:
    return f"to:{query_value(text)}"
