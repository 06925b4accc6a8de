"""The one path of every request to Google: the quota, the deadline, and what is tried again."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

from mailward import clock
from mailward.auth.tokens import TokenSource
from mailward.config.model import GmailSettings
from mailward.errors import (
    AuthFailed,
    DailyQuotaSpent,
    MailwardError,
    NotBegun,
    RateLimited,
    Unavailable,
)
from mailward.providers.google.errors import Effect, NoAnswer, NotReady, TokenRejected, Unreachable
from mailward.providers.google.limits import MINUTE, Throttled
from mailward.providers.google.quota import Cost, Quota
from mailward.providers.pacing import Pace, current_pace
from mailward.store.quota import QuotaUsage

T = TypeVar("T")

_MAX_RETRIES = {TokenRejected: 1, Unreachable: 1, NotReady: 2, NoAnswer: 4, Throttled: 100}
_MAX_DOUBLINGS = 4
_GRACE_SECONDS = 5  # for the reads that follow a wait which ended just before the deadline


class Requester:
    """An account's mailbox and sender share one, since Google's limits cover both."""

    def __init__(
        self, tokens: TokenSource, settings: GmailSettings, units_per_minute: int, usage: QuotaUsage
    ) -> None:
        self.quota = Quota(units_per_minute, usage)
        self._tokens = tokens
        self._settings = settings
        self._usage = usage
        self._resume_at: dict[int, float] = {}

    async def request(
        self, attempt: Callable[[], Awaitable[T]], effect: Effect, cost: Cost, bulky: bool = False
    ) -> T:
        """Return what `attempt` gives, after as many tries as its effect allows.

        A `bulky` read may take as long as bytes keep coming.
        """
        pace, failures = current_pace(), Counter[type[MailwardError]]()
        lost: MailwardError | None = None
        try:
            with pace.requesting():
                while True:
                    try:
                        return await self._try(attempt, effect, cost, bulky, pace)
                    except (TokenRejected, Unreachable, NotReady, NoAnswer, Throttled) as error:
                        if isinstance(error, NoAnswer) and effect is not Effect.READ:
                            lost = error.after(effect)
                        failures[type(error)] += 1
                        await self._prepare_retry(error, effect, failures, pace)
        except MailwardError as error:
            raise lost or error from None

    async def make_room(self, cost: Cost) -> None:
        """Wait until a send would fit. The send itself does not wait, since it is claimed."""
        pace = current_pace()
        self.quota.require_requests(cost.requests)
        room = await self.quota.wait_for(
            Cost(cost.units), pace.approved, self._quota_deadline(pace)
        )
        self.quota.settle(room, charged=False)

    async def close(self) -> None:
        self._usage.close()
        await self._tokens.close()

    async def _try(
        self,
        attempt: Callable[[], Awaitable[T]],
        effect: Effect,
        cost: Cost,
        bulky: bool,
        pace: Pace,
    ) -> T:
        if effect is Effect.READ and self._seconds_left(pace) < -_GRACE_SECONDS:
            raise RateLimited("This call has run out of time.", 1)
        if effect is Effect.SEND:
            draw = self.quota.take(cost, pace.approved)
        else:
            draw = await self.quota.wait_for(cost, pace.approved, self._quota_deadline(pace))
        timed = effect is Effect.READ and not bulky
        seconds = max(self._seconds_left(pace), _GRACE_SECONDS) if timed else None
        charged = True
        try:
            async with asyncio.timeout(seconds):
                return await attempt()
        except TimeoutError:
            raise NoAnswer from None
        except (AuthFailed, Throttled, Unavailable) as error:
            charged = isinstance(error, NoAnswer)
            raise
        except DailyQuotaSpent:
            if cost.requests:
                self.quota.use_up_day()
            raise
        finally:
            self.quota.settle(draw, charged)

    async def _prepare_retry(
        self,
        error: MailwardError,
        effect: Effect,
        failures: Counter[type[MailwardError]],
        pace: Pace,
    ) -> None:
        """Renew the token or wait until the next try is due. Raise if there is to be none."""
        if failures[type(error)] > _MAX_RETRIES[type(error)]:
            raise error
        if isinstance(error, TokenRejected):
            await self._tokens.replace(error.token)
            error = NotBegun(
                "Gmail refused an expired sign-in, so nothing was sent.",
                "The sign-in has been renewed.",
            )
            if effect is not Effect.SEND:
                return
        if effect is Effect.SEND or (effect is Effect.ONCE and isinstance(error, NoAnswer)):
            raise error
        now, doublings = clock.now(), min(failures.total() - 1, _MAX_DOUBLINGS)
        pause = self._settings.backoff_seconds * 2**doublings
        # Parts that failed together draw one jitter, and so come back as one batch.
        if not pause <= self._resume_at.get(doublings, 0) - now <= 2 * pause:
            self._resume_at[doublings] = now + pause * random.uniform(1.1, 1.6)
        resume_at, deadline = self._resume_at[doublings], now + self._seconds_left(pace)
        if isinstance(error, Throttled):
            resume_at, deadline = max(resume_at, now + error.named_wait), self._deadline(pace)
        if resume_at > deadline:
            raise error
        await clock.sleep(resume_at - now)

    def _seconds_left(self, pace: Pace) -> float:
        """Return the time left for requests, which a wait for a person does not shorten."""
        return self._allowed_seconds(pace) - pace.busy_seconds

    def _deadline(self, pace: Pace) -> float:
        return pace.started + self._settings.deadline_seconds

    def _quota_deadline(self, pace: Pace) -> float:
        return pace.started + self._allowed_seconds(pace)

    def _allowed_seconds(self, pace: Pace) -> float:
        # No client waits on approved work, so it can sit out a whole minute of quota.
        return self._settings.deadline_seconds + (MINUTE + 1 if pace.approved else 0)
