"""Finds people by the headers of the mail in view, since there is no access to contacts.

Each round searches for mail that names nobody found so far, so a few reads find many people.
"""

import asyncio
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from mailward.config import Capability
from mailward.errors import Invalid
from mailward.mail.addresses import salvage
from mailward.mail.types import SENT, Address
from mailward.policy.recipients import is_blocked
from mailward.providers.protocol import Detail
from mailward.services.read.classify import OwnAddresses, is_automatic
from mailward.view.account import AccountView
from mailward.view.fetching import require_all
from mailward.view.near_misses import NearMisses
from mailward.view.queries import Search, query_value
from mailward.view.safe import SafeMessage

MAX_PEOPLE = 20
_RECIPIENTS = ("To", "Cc", "Bcc")
_FIELDS = ("from", "to", "cc")
_ROUNDS, _READ_A_ROUND = 8, 3  # for each field
_RECENT = 30  # of each kind
_MAX_COUNTED = 499
_SENT_A_SEARCH = 15  # where lists are costly, and each one is read


@dataclass(frozen=True)
class Person:
    address: str
    name: str
    last_contact: datetime
    sent: int  # how many messages the owner has written to them, up to a limit


@dataclass(frozen=True)
class Found:
    people: Sequence[Person]
    more: bool  # others may match too
    recent_only: bool  # no whole word matched, so only recent mail was compared


class People:
    def __init__(
        self, view: AccountView, me: OwnAddresses, list_addresses: Callable[[], Collection[str]]
    ) -> None:
        self._list_addresses = list_addresses
        self._view = view
        self._me = me
        self._near_misses = NearMisses(view.mail)

    async def find(self, query: str) -> Found:
        self._view.permissions.require(Capability.READ)
        words = re.findall(r"\w(?:[\w.@+'-]*\w)?", unicodedata.normalize("NFC", query))
        if not words:
            raise Invalid("The query holds no name or address.", "Give part of one.")
        await self._me.learn(afresh=False)
        found, lists = await _Lookup(self._view, self._me, words).run(), self._list_addresses()
        people = [replace(one, sent=0) if one.address in lists else one for one in found.people]
        return replace(found, people=people)

    async def did_you_mean(self, addresses: Collection[str]) -> dict[str, str]:
        """Return the likely address for each that seems mistyped, from the mail in view."""
        can_read = Capability.READ in self._view.permissions.capabilities
        return await self._near_misses.of(addresses) if can_read else {}


class _Lookup:
    def __init__(self, view: AccountView, me: OwnAddresses, words: Sequence[str]) -> None:
        self._view = view
        self._me = me
        self._words = words
        self._cheap = view.mail.traits.lists_are_cheap
        self._read: dict[str, SafeMessage] = {}
        self._matching: dict[str, None] = {}  # addresses, in the order found
        self._searched: dict[str, set[str]] = {field: set() for field in _FIELDS}

    async def run(self) -> Found:
        more = await self._search()
        recent_only = not (self._others() or self._view.mail.traits.substring_search)
        if recent_only:
            await self._read_recent()
        addresses = self._others()[:MAX_PEOPLE]
        if self._cheap:
            sent = await asyncio.gather(*map(self._count_sent, addresses))
        else:
            await self._read_sent(addresses)
            sent = [len(self._written_to(address)) for address in addresses]
        people = list(map(self._person, addresses, sent))
        return Found(people, more or len(self._others()) > MAX_PEOPLE, recent_only)

    async def _search(self) -> bool:
        """Read mail whose headers have the words. Return whether some of it is left unread."""
        if not self._cheap:
            either = self._query(" OR ".join(f"({self._terms(field)})" for field in _FIELDS))
            await self._fetch(ids := await self._ids(either, _RECENT))
            return len(ids) == _RECENT
        for _ in range(_ROUNDS):
            lists = await asyncio.gather(*map(self._next_ids, _FIELDS))
            if not any(lists):
                return False
            await self._fetch([each for ids in lists for each in ids])
            if len(self._others()) > MAX_PEOPLE:
                break
        return True

    async def _read_recent(self) -> None:
        """Read the newest mail that was sent, received and copied, to compare parts of words."""
        await self._fetch(await self._ids(Search("in:sent"), _RECENT))
        if not self._cheap:
            return
        received = "category:primary" if self._view.mail.traits.categories else "in:inbox"
        await self._fetch(await self._ids(Search(received), _RECENT))
        # No term finds mail with any Cc, but the usual top-level domains find nearly all of it.
        seen = (one for each in self._read.values() for one in _named_in(each, "From", "To"))
        endings = Counter(one.domain.rpartition(".")[2] for one in seen).most_common(10)
        if terms := " OR ".join(f"cc:{query_value(ending)}" for ending, _ in endings):
            await self._fetch(await self._ids(Search(f"({terms}) -in:drafts"), _RECENT))

    async def _next_ids(self, field: str) -> list[str]:
        known = (f"-{field}:{query_value(address)}" for address in self._matching)
        search, seen = self._query(self._terms(field)).narrowed(*known), self._searched[field]
        ids = await self._ids(search, len(seen) + _READ_A_ROUND)
        new = [each for each in ids if each not in seen][:_READ_A_ROUND]
        seen.update(new)
        return new

    def _terms(self, field: str) -> str:
        return " ".join(f"{field}:{query_value(word)}" for word in self._words)

    def _query(self, text: str) -> Search:
        """Return it judged as the model's own, since its words could be a guess at a code."""
        return self._view.read_query(f"({text}) -in:drafts")

    async def _ids(self, search: Search, most: int, *label_ids: str) -> list[str]:
        found = await self._view.guarded_search.messages(search, label_ids, most)
        return [ref.id for ref in found.refs]

    async def _fetch(self, ids: Sequence[str]) -> None:
        unread = [each for each in dict.fromkeys(ids) if each not in self._read]
        found = require_all(await self._view.mail.get_messages(unread, Detail.HEADERS))
        self._read |= found
        wanted = [_folded(word) for word in self._words]
        for message in found.values():
            for address in _named_in(message, "From", *_RECIPIENTS):
                if all(word in _folded(f"{address.name} {address.email}") for word in wanted):
                    self._matching[address.key] = None

    def _others(self) -> list[str]:
        withheld = self._view.mail.withheld
        return [one for one in self._matching if not (one in self._me or is_blocked(one, withheld))]

    async def _count_sent(self, address: str) -> int:
        """Count the owner's mail to it. A search also finds longer addresses, so some is read."""
        ids = await self._sent_to([address], _MAX_COUNTED)
        for sample in (ids[:1], ids[1:5]):
            await self._fetch(sample)
            if self._written_to(address):
                return max(len(ids), 1)
        return 0

    async def _read_sent(self, addresses: Sequence[str]) -> None:
        """Read the owner's mail to these, in few searches, until one crowds out no other."""
        while addresses:
            await self._fetch(ids := await self._sent_to(addresses, _SENT_A_SEARCH))
            waiting = [each for each in addresses if not self._written_to(each)]
            if len(ids) < _SENT_A_SEARCH or len(waiting) == len(addresses):
                return
            addresses = waiting

    async def _sent_to(self, addresses: Sequence[str], most: int) -> list[str]:
        terms = (f"{name}:{query_value(one)}" for one in addresses for name in ("to", "cc", "bcc"))
        return await self._ids(Search(" OR ".join(terms)), most, SENT)

    def _written_to(self, address: str) -> list[SafeMessage]:
        return [
            message
            for message in self._read.values()
            if address in {each.key for each in _named_in(message, *_RECIPIENTS)}
            and SENT in message.labels  # off Gmail, a stranger may write the verdict too
            and self._me.wrote(message)
            and not is_automatic(message)
        ]

    def _person(self, address: str, sent: int) -> Person:
        """Name them as the owner does, else as they do themselves, else as others do."""
        mail = sorted(self._read.values(), key=lambda message: message.received, reverse=True)
        mentions = [
            (message, field, each.name)
            for message in mail
            for field in ("From", *_RECIPIENTS)
            for each in _named_in(message, field)
            if each.key == address
        ]
        best = min(mentions, key=lambda m: (not m[2], not self._me.wrote(m[0]), m[1] != "From"))
        return Person(address, best[2], mentions[0][0].received, sent)


def _named_in(message: SafeMessage, *fields: str) -> list[Address]:
    """Return the addresses that mail can be sent to, which a masked one is not."""
    found = (salvage(each) for field in fields for each in message.addresses(field))
    return [each for each in found if each]


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))
