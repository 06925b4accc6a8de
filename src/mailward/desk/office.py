"""The accounts of one server: which desk a call is for, and how ids carry their account."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress

from mailward.desk.desk import Desk
from mailward.errors import (
    AuthFailed,
    Invalid,
    LimitReached,
    MailwardError,
    NotAllowed,
    NotFound,
    Unavailable,
    not_found,
)
from mailward.lru import Lru
from mailward.mailbox.protocol import Detail, ThreadRef
from mailward.store import Store

Probe = Callable[[Desk, str], Awaitable[object]]
_SAMPLE = 5
_IDS_REMEMBERED = 20_000
_FENCE_CHECK_SECONDS = 8  # clients allow a server about ten to start


class Office:
    def __init__(self, open_desks: Callable[[], Sequence[Desk]], store: Store) -> None:
        self._open_desks = open_desks
        self.store = store
        self.desks = open_desks()
        self._given_out: Lru[str, frozenset[str]] = Lru(_IDS_REMEMBERED)  # for which addresses

    async def check_fences(self) -> None:
        """A fence with no label stops the server. Out of reach, it still refuses every call."""

        async def check(desk: Desk) -> None:
            with suppress(AuthFailed, Unavailable, LimitReached, NotAllowed, TimeoutError):
                await asyncio.wait_for(desk.work.mail.label_ids(), _FENCE_CHECK_SECONDS)

        await asyncio.gather(*map(check, self.desks))

    @property
    def several(self) -> bool:
        return len(self.desks) > 1

    def public_id(self, address: str, own_id: str) -> str:
        """It is remembered, so that it needs no looking for should it come back bare."""
        if self.several and own_id:
            self._given_out.put(own_id, frozenset({address, *(self._given_out.get(own_id) or ())}))
        return self.tagged(address, own_id)

    def tagged(self, address: str, own_id: str) -> str:
        """For an id that may not exist."""
        return f"{self._tag(address)}:{own_id}" if self.several and own_id else own_id

    def chosen(self, account: str = "") -> Sequence[Desk]:
        """The account named, or else all of them."""
        self.desks = self.desks or self._open_desks()  # the owner may have connected since
        if not self.desks:
            raise AuthFailed(
                "No Gmail account is connected.",
                "Ask the owner to run `mailward connect` in a terminal, then try again.",
            )
        if not account:
            return self.desks
        if desk := self._named(account):
            return [desk]
        raise NotFound(f"There is no account {account!r} here.", self._choices)

    def one(self, account: str = "") -> Desk:
        desks = self.chosen(account)
        if len(desks) > 1:
            raise Invalid("Say which account this is for.", self._choices)
        return desks[0]

    def sending_as(self, sender: str | None) -> str:
        """The account whose own address a letter's `from` is, if there is one."""
        desk = self._named(sender or "")
        return desk.address if desk else ""

    def split(self, public_id: str) -> tuple[Desk | None, str]:
        """The account that an id names, if it names one, and the mailbox's own id."""
        tag, colon, own_id = public_id.strip().partition(":")
        desk = self._named(tag) if colon else None
        return (desk, own_id) if desk else (None, public_id.strip())

    async def locate(self, public_id: str, probe: Probe, account: str = "") -> tuple[Desk, str]:
        """With several accounts, a bare id that no result has given is looked for in each."""
        desk, own_id = self._stated(public_id, account)
        return desk or await self._search(own_id, probe) or self.desks[0], own_id

    async def holders(
        self, public_ids: Iterable[str], probe: Probe, account: str = ""
    ) -> set[Desk]:
        """The accounts that these ids belong to. Of many bare ids, only a few are looked for."""
        stated = [self._stated(each, account) for each in dict.fromkeys(public_ids)]
        bare = [own_id for desk, own_id in stated if desk is None]
        if len(bare) > _SAMPLE:
            bare = [bare[n * (len(bare) - 1) // (_SAMPLE - 1)] for n in range(_SAMPLE)]
        found = await asyncio.gather(*(self._search(own_id, probe) for own_id in bare))
        return {desk for desk, _ in stated if desk} | {desk for desk in found if desk}

    def holder_of(self, item_id: str, name: str) -> tuple[Desk, str]:
        """The desk of a send or a change, whose ids are unique across accounts."""
        _, own_id = self.split(item_id)
        for desk in self.chosen():
            if desk.address == self.store.items.account_of(own_id):
                return desk, own_id
        raise not_found(name)

    def _stated(self, public_id: str, account: str) -> tuple[Desk | None, str]:
        """The account, where the id, the call or an earlier result says, or there is only one."""
        desks = self.chosen(account)
        desk, own_id = self.split(public_id)
        if desk and desk not in desks:
            raise Invalid("That id belongs to another account.", "Leave `account` out.")
        if desk or len(desks) == 1:
            return desk or desks[0], own_id
        givers = [each for each in desks if each.address in (self._given_out.get(own_id) or ())]
        return givers[0] if len(givers) == 1 else None, own_id

    async def _search(self, own_id: str, probe: Probe) -> Desk | None:
        """An account that cannot be asked matters only if no other holds the id."""
        holders: list[Desk] = []
        failures: list[MailwardError] = []

        async def ask(desk: Desk) -> None:
            try:
                if await probe(desk, own_id):
                    holders.append(desk)
            except NotFound:
                pass
            except MailwardError as error:
                failures.append(error)

        await asyncio.gather(*map(ask, self.desks))
        if len(holders) > 1:
            raise Invalid("That id exists in more than one account.", self._choices)
        if failures and not holders:
            raise failures[0]
        return holders[0] if holders else None

    @property
    def _choices(self) -> str:
        return f"Give `account` as one of: {', '.join(desk.address for desk in self.desks)}."

    def _tag(self, address: str) -> str:
        """The short form costs fewer tokens in every id. The full address is always understood."""
        name = address.partition("@")[0]
        alike = [desk for desk in self.desks if desk.address.startswith(f"{name}@")]
        return name if len(alike) == 1 else address

    def _named(self, name: str) -> Desk | None:
        name = name.strip().lower()
        for desk in self.desks:
            if name in (desk.address, self._tag(desk.address)):
                return desk
        return None


async def has_message(desk: Desk, message_id: str) -> object:
    """Also by a draft's id. It shows nothing, so it needs no leave to read."""
    with suppress(NotFound):
        return await has_mail(desk, message_id)
    return await has_draft(desk, message_id)


async def has_mail(desk: Desk, message_id: str) -> object:
    """For a change, which takes no draft."""
    return await desk.work.mail.get_message(message_id, Detail.LABELS)


async def has_thread(desk: Desk, thread_id: str) -> object:
    fetched = await desk.work.mail.get_threads([ThreadRef(thread_id)], Detail.LABELS)
    if fetched.missing:
        raise fetched.missing[thread_id]
    return fetched.found[thread_id]


async def has_draft(desk: Desk, draft_id: str) -> object:
    return await desk.work.mail.find_draft(draft_id)
