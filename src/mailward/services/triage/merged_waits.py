"""Triage of several accounts, page by page. One account's trouble holds up no other's rows."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mailward.errors import MailwardError, RateLimited
from mailward.services.account import AccountServices
from mailward.services.multi_account import Failures
from mailward.services.triage.candidates import Queue
from mailward.services.triage.unanswered import Wait, Waits, may_pass


@dataclass(frozen=True)
class MergedWaits:
    """`needs_reply` or `awaiting_reply`, longest wait first. Also the state behind a cursor."""

    awaiting: bool
    query: str
    days: int | None
    unfinished: Mapping[AccountServices, Queue | None]  # None until the account has been listed
    held: Sequence[tuple[AccountServices, Wait]] = ()
    lost_some: bool = False  # in any call
    # Of the latest call only:
    missing: Mapping[tuple[AccountServices, str], MailwardError] = field(default_factory=dict)
    failures: Failures = field(default_factory=dict)

    async def filled(self, limit: int) -> "MergedWaits":
        """Return a copy that holds the next `limit` rows of every account, as quota allows.

        It raises if nothing at all could be done, unless a short wait is all that it takes.
        """
        unfinished, failures = dict(self.unfinished), {}
        pages: dict[AccountServices, Waits] = {}

        async def examine(services: AccountServices) -> None:
            room = limit - sum(holder is services for holder, _ in self.held)
            if room <= 0:
                return
            try:
                queue = unfinished[services]
                queue = queue or await services.triage.queue(self.awaiting, self.query, self.days)
                page = pages[services] = await services.triage.waits(queue, room)
            except MailwardError as error:
                failures[services] = error
                if not may_pass(error):
                    del unfinished[services]
                return
            if page.problem:
                failures[services] = page.problem
            unfinished[services] = page.rest
            if not page.rest.candidates:
                del unfinished[services]

        await asyncio.gather(*map(examine, self.unfinished))
        held = [*self.held, *((of, wait) for of, page in pages.items() for wait in page.found)]
        missing = {(of, one): e for of, page in pages.items() for one, e in page.missing.items()}
        errors = [*failures.values(), *missing.values()]
        advanced = any(page.rest != self.unfinished[of] for of, page in pages.items())
        if errors and not (held or advanced or any(isinstance(e, RateLimited) for e in errors)):
            raise errors[0]
        lost_some = not all(map(may_pass, errors)) or not all(
            page.rest.listed_all for page in pages.values()
        )
        return replace(
            self,
            unfinished=unfinished,
            held=sorted(held, key=lambda pair: pair[1].since),
            lost_some=self.lost_some or lost_some,
            missing=missing,
            failures=failures,
        )

    def after(self, shown: int) -> "MergedWaits | None":
        """Return what is left once that many rows have been shown."""
        rest = replace(self, held=self.held[shown:])
        return rest if rest.held or rest.unfinished else None
