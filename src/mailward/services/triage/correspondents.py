"""Whom the owner knows, and which senders of bulk mail can be ruled out without reading it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from mailward.config.model import PUBLIC_DOMAINS
from mailward.mail.mime.headers import addresses_in, is_bulk, sender_of
from mailward.mail.reading.authentication import failed_checks
from mailward.mail.types import Address, Headers
from mailward.providers.protocol import Query
from mailward.services.read.summaries import ThreadSummaries
from mailward.store.database import DAY
from mailward.view.account import AccountView
from mailward.view.queries import after_term, query_value

_LIST_HEADERS = {"list-id", "list-post", "list-unsubscribe", "precedence"}


@dataclass(frozen=True)
class BulkSender:
    address: str
    list_id: str = ""  # set for someone who posts to a group: their direct mail is not bulk


class Correspondents:
    """Looks each address up once, so it is made anew whenever the mailbox may have changed."""

    def __init__(self, view: AccountView, rows: ThreadSummaries) -> None:
        self._view = view
        self._rows = rows
        self.known: dict[str, bool] = {}
        self._mail_of: dict[tuple[BulkSender, int], set[str]] = {}
        self.lookups = 0

    async def written_to(self, address: str) -> bool:
        if address not in self.known:
            self.lookups += 1
            self.known[address] = await self._view.mail.outside.has_written_to(address)
        return self.known[address]

    async def look_up(self, addresses: Iterable[str], mail: Iterable[Headers]) -> None:
        """Learn in one search whether the owner has written to these, and to authors of posts."""
        authors = (_author(each) for each in mail if self.is_post(each))
        asked = {*addresses, *(one.key for one in authors if one and not self._is_colleague(one))}
        if unknown := asked - self.known.keys():
            written = await self._view.mail.outside.written_to_among(unknown)
            self.known |= {address: address in written for address in unknown}

    def is_post(self, headers: Headers) -> bool:
        """Return whether a person wrote this to a group, which passed it on."""
        unlisted = tuple(one for one in headers.fields if one[0].lower() not in _LIST_HEADERS)
        if is_bulk(Headers(unlisted)):
            return False
        recipients = addresses_in(headers, "To", "Cc")
        to_others = recipients and not any(self._rows.is_mine(one.email) for one in recipients)
        return bool(_group_address(headers) or (headers.get("List-Id") and to_others))

    async def concerns_owner(self, post: Headers) -> bool:
        """Return whether the owner knows its author, or sends as the group."""
        group = _group_address(post)
        if group and self._rows.is_mine(group):
            return True
        author = _author(post)
        return author is not None and (
            self._is_colleague(author) or await self.written_to(author.key)
        )

    def bulk_sender(self, headers: Headers) -> BulkSender | None:
        """Return who sent this bulk mail, unless the address may be forged or shared by many."""
        sender = sender_of(headers)
        if not sender or failed_checks(headers):
            return None
        if not self.is_post(headers):
            return BulkSender(sender.key)
        list_id = re.search(r"<([^<>\s]+)>", headers.get("List-Id"))
        if not list_id or sender.key == _group_address(headers):
            return None
        return BulkSender(sender.key, list_id[1])

    async def mail_of(self, sender: BulkSender, since: int) -> set[str]:
        """Return the ids of a sender's mail, from the start of that time's day."""
        since -= since % DAY
        if (sender, since) not in self._mail_of:
            self.lookups += 1
            self._mail_of[sender, since] = await self._list(sender, since)
        return self._mail_of[sender, since]

    async def _list(self, sender: BulkSender, since: int) -> set[str]:
        text = f"{after_term(since)} from:{query_value(sender.address)}"
        text += f" list:{query_value(sender.list_id)}" if sender.list_id else ""
        return {ref.id async for page in self._view.mail.pages(Query(text.strip())) for ref in page}

    def _is_colleague(self, author: Address) -> bool:
        own_domain = Address(self._view.address).domain
        return author.domain == own_domain and own_domain not in PUBLIC_DOMAINS


def _author(post: Headers) -> Address | None:
    named = addresses_in(post, "X-Original-From", "From", "Reply-To")
    return next((one for one in named if one.key != _group_address(post)), None)


def _group_address(headers: Headers) -> str:
    found = re.search(r"<mailto:([^<>?\s]+)", headers.get("List-Post"), re.IGNORECASE)
    return found[1].lower() if found else ""
