"""The accounts of one server: which one a call is for, and how ids carry their account."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import suppress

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
from mailward.providers.pacing import one_deadline
from mailward.services.account import AccountServices
from mailward.services.call_log import CallLog
from mailward.services.read.attachments import message_of
from mailward.store import Store

Probe = Callable[[AccountServices, str], Awaitable[object]]
_SAMPLE = 5
_IDS_REMEMBERED = 20_000
_FENCE_CHECK_SECONDS = 8  # clients allow a server about ten to start


class AccountRouter:
    one_deadline = staticmethod(one_deadline)  # for all the requests of one tool call

    def __init__(self, open_all: Callable[[], Sequence[AccountServices]], store: Store) -> None:
        self._open_all = open_all
        self.log = CallLog(store.audit)
        self.served = open_all()
        self._given_out: Lru[str, frozenset[str]] = Lru(_IDS_REMEMBERED)  # for which addresses

    def refresh(self) -> None:
        """Take up a fence that was set, or a first account that was connected, since the start."""
        self.served = self._open_all()

    async def check_fences(self) -> None:
        """Raise if a fence's label is missing. If Gmail is out of reach, later calls check."""

        async def check(services: AccountServices) -> None:
            with suppress(AuthFailed, Unavailable, LimitReached, NotAllowed, TimeoutError):
                await asyncio.wait_for(services.fence_label_ids(), _FENCE_CHECK_SECONDS)

        await asyncio.gather(*map(check, self.served))

    @property
    def several(self) -> bool:
        return len(self.served) > 1

    def public_id(self, address: str, own_id: str) -> str:
        """Return the id with its account, and remember that account in case it comes back bare."""
        if self.several and own_id:
            self._given_out.put(own_id, frozenset({address, *(self._given_out.get(own_id) or ())}))
        return self.tagged(address, own_id)

    def tagged(self, address: str, own_id: str) -> str:
        """Return the id with its account, for an id that may not exist."""
        return f"{self._tag(address)}:{own_id}" if self.several and own_id else own_id

    def chosen(self, account: str = "") -> Sequence[AccountServices]:
        """Return the account named, or else all of them."""
        if not self.served:
            raise AuthFailed(
                "No Gmail account is connected.",
                "Ask the owner to run `mailward connect` in a terminal, then try again.",
            )
        if not account:
            return self.served
        if services := self._named(account):
            return [services]
        raise NotFound(f"There is no account {account!r} here.", self._choices)

    def one(self, account: str = "") -> AccountServices:
        served = self.chosen(account)
        if len(served) > 1:
            raise Invalid("Say which account this is for.", self._choices)
        return served[0]

    def sending_as(self, sender: str | None) -> str:
        """Return the account whose own address a letter's `from` is, if there is one."""
        services = self._named(sender or "")
        return services.address if services else ""

    def split(self, public_id: str) -> tuple[AccountServices | None, str]:
        """Return the account that an id names, if it names one, and the mailbox's own id."""
        tag, colon, own_id = public_id.strip().partition(":")
        services = self._named(tag) if colon else None
        return (services, own_id) if services else (None, public_id.strip())

    async def locate(
        self, public_id: str, probe: Probe, account: str = ""
    ) -> tuple[AccountServices, str]:
        """Return an id's account and own id. A bare one that no result gave is looked for."""
        services, own_id = self.stated(public_id, account)
        return services or await self._search(own_id, probe) or self.served[0], own_id

    async def holders(
        self, public_ids: Iterable[str], probe: Probe, account: str = ""
    ) -> set[AccountServices]:
        """Return the accounts of these ids. Of many bare ids, only a few are looked for."""
        stated = [self.stated(each, account) for each in dict.fromkeys(public_ids)]
        bare = [own_id for services, own_id in stated if services is None]
        if len(bare) > _SAMPLE:
            bare = [bare[n * (len(bare) - 1) // (_SAMPLE - 1)] for n in range(_SAMPLE)]
        found = await asyncio.gather(*(self._search(own_id, probe) for own_id in bare))
        return {services for services, _ in stated if services} | {
            services for services in found if services
        }

    async def locate_all(
        self, public_ids: Sequence[str], probe: Probe, account: str = ""
    ) -> tuple[AccountServices, list[str]]:
        """Return the one account of these ids, and their own ids."""
        services = only_account(await self.holders(public_ids, probe, account)) or self.served[0]
        return services, [self.split(each)[1] for each in public_ids]

    def holder_of(self, job_id: str, name: str) -> tuple[AccountServices, str]:
        """Return the account of a send or a change, whose ids are unique across accounts."""
        _, own_id = self.split(job_id)
        for services in self.chosen():
            if services.has_job(own_id):
                return services, own_id
        raise not_found(name)

    def stated(self, public_id: str, account: str) -> tuple[AccountServices | None, str]:
        """Return the account if the id, the call or a result names it, or there is only one."""
        served = self.chosen(account)
        services, own_id = self.split(public_id)
        if services and services not in served:
            raise Invalid("That id belongs to another account.", "Leave `account` out.")
        if services or len(served) == 1:
            return services or served[0], own_id
        givers = [each for each in served if each.address in (self._given_out.get(own_id) or ())]
        return givers[0] if len(givers) == 1 else None, own_id

    async def _search(self, own_id: str, probe: Probe) -> AccountServices | None:
        """Return the account that has the id. A failure matters only if no other has it."""
        holders: list[AccountServices] = []
        failures: list[MailwardError] = []

        async def ask(services: AccountServices) -> None:
            try:
                if await probe(services, own_id):
                    holders.append(services)
            except NotFound:
                pass
            except MailwardError as error:
                failures.append(error)

        await asyncio.gather(*map(ask, self.served))
        if len(holders) > 1:
            raise Invalid("That id exists in more than one account.", self._choices)
        if failures and not holders:
            raise failures[0]
        return holders[0] if holders else None

    @property
    def _choices(self) -> str:
        return (
            f"Give `account` as one of: {', '.join(services.address for services in self.served)}."
        )

    def _tag(self, address: str) -> str:
        """Return the prefix of an account's ids: its name before the @, unless two share that."""
        name = address.partition("@")[0]
        alike = [services for services in self.served if services.address.startswith(f"{name}@")]
        return name if len(alike) == 1 else address

    def _named(self, name: str) -> AccountServices | None:
        name = name.strip().lower()
        for services in self.served:
            if name in (services.address, self._tag(services.address)):
                return services
        return None


def only_account(holders: Collection[AccountServices]) -> AccountServices | None:
    """Return the account that a call's ids belong to, if any. Refuse a mix."""
    if len(holders) > 1:
        raise Invalid("These ids belong to different accounts.", "Make one call for each account.")
    return next(iter(holders), None)


async def has_message(services: AccountServices, message_id: str) -> object:
    """Return something true if it has this message or draft. That needs no capability."""
    with suppress(NotFound):
        return await has_mail(services, message_id)
    return await has_draft(services, message_id)


async def has_mail(services: AccountServices, message_id: str) -> object:
    """Return something true if it has this message. A draft's id does not count."""
    return await services.listing.require_mail(message_id)


async def has_thread(services: AccountServices, thread_id: str) -> object:
    return await services.listing.require_thread(thread_id)


async def has_attachment(services: AccountServices, attachment_id: str) -> object:
    return await has_message(services, message_of(attachment_id) or "-")


async def has_draft(services: AccountServices, draft_id: str) -> object:
    return await services.listing.has_draft(draft_id)
