"""The one way to call Gmail: the allowlist, the quota, and the rules for trying again."""

import asyncio
import json
import random
import time
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from mailward.auth.tokens import TokenSource
from mailward.config.model import GmailSettings
from mailward.errors import AnswerLost, MailwardError, NotAllowed, Unavailable
from mailward.providers.gmail_api.batch import Answer
from mailward.providers.gmail_api.errors import Failure, Trouble, diagnose
from mailward.providers.gmail_api.methods import Call, Effect, Json, Method, Request
from mailward.providers.gmail_api.quota import MINUTE, Quota
from mailward.providers.gmail_api.transport import Outcome, Silence, Wire

T = TypeVar("T")

_MAX_RETRIES = {Trouble.UNREACHED: 1, Trouble.PRECONDITION: 2, Trouble.LOST: 4}
_UNCHARGED = (Trouble.UNREACHED, Trouble.TOKEN, Trouble.THROTTLED)
_MAX_DOUBLINGS = 4
_LAST_TRY_SECONDS = 2  # a try that starts just before the deadline still gets its chance


class Link:
    """What an account's Mailbox and Sender share, since Google's limits cover both."""

    def __init__(self, tokens: TokenSource, settings: GmailSettings) -> None:
        self.tokens = tokens
        self.settings = settings
        self.wire = Wire(tokens, settings.timeout_seconds)
        self.quota = Quota(settings.units_per_minute)


class Client:
    def __init__(self, link: Link, allowed: frozenset[Method]) -> None:
        self._link = link
        self._allowed = allowed
        self._resume_at: dict[int, float] = {}

    def deadline(self) -> float:
        return time.monotonic() + self._link.settings.deadline_seconds

    async def make_room(self, method: Method) -> None:
        await self._link.quota.make_room(method.units, self.deadline() + MINUTE)

    async def call(
        self,
        call: Call,
        read: Callable[[Json], T],
        deadline: float | None = None,
        patient: bool = False,
    ) -> T:
        """`read` turns the answer into our types. `patient`: wait out a whole minute of quota."""
        if call.method not in self._allowed:
            raise NotAllowed(
                "The owner has not allowed this kind of request to Gmail.",
                "Nothing was changed. Tell the owner what you wanted.",
            )
        answer = await self._persist(call, deadline or self.deadline(), MINUTE if patient else 0)
        try:
            return read(json.loads(answer.body) if answer.body.strip() else {})
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            garbled = Unavailable("Gmail's answer could not be read.", "Try again in a minute.")
            raise _as_lost(call, garbled) from None

    async def _persist(self, call: Call, deadline: float, patience: float) -> Answer:
        request = call.request()
        troubles: Counter[Trouble] = Counter()
        try:
            while True:
                # A send has been claimed by now and must not linger: `make_room` came before.
                if call.method is not Method.MESSAGES_SEND:
                    await self._link.quota.make_room(call.units, deadline + patience)
                result, token = await self._attempt(call, request, deadline)
                if isinstance(result, Answer):
                    return result
                troubles[result.trouble] += 1
                if result.trouble is Trouble.TOKEN and troubles[Trouble.TOKEN] == 1:
                    await self._renew(call, token)
                else:
                    extra = patience if result.trouble is Trouble.THROTTLED else 0
                    await self._back_off(call, result, troubles, deadline + extra)
        except MailwardError as error:
            if troubles[Trouble.LOST]:
                raise _as_lost(call, error) from None
            raise

    async def _attempt(
        self, call: Call, request: Request, deadline: float
    ) -> tuple[Answer | Failure, str]:
        seconds: float | None = max(
            deadline - time.monotonic(),
            _LAST_TRY_SECONDS if call.method.effect is Effect.NONE else self._timeout,
        )
        if call.bulky or call.method.effect is Effect.ONCE:
            seconds = None  # slow is fine while bytes move: the wire's timeout ends a stall
        spent = True
        self._link.quota.hold(call.units)
        try:
            try:
                async with asyncio.timeout(seconds):
                    outcome = await self._link.wire.exchange(
                        request, fresh_connection=call.method is Method.MESSAGES_SEND
                    )
            except TimeoutError:
                outcome = Outcome(Silence.NO_ANSWER)
            except MailwardError:
                spent = False  # there was no token to go with it
                raise
            if isinstance(outcome.answer, Answer) and 200 <= outcome.answer.status < 300:
                return outcome.answer, outcome.token
            failure = diagnose(call, outcome.answer)
            spent = failure.trouble not in _UNCHARGED
            return failure, outcome.token
        finally:
            self._link.quota.release(call.units, spent)

    @property
    def _timeout(self) -> float:
        return self._link.settings.timeout_seconds

    async def _renew(self, call: Call, rejected: str) -> None:
        await self._link.tokens.replace(rejected)
        if call.method is Method.MESSAGES_SEND:
            raise Unavailable(
                "Gmail refused an expired sign-in, so nothing was sent.",
                "The sign-in has been renewed. Prepare the message again.",
            )

    async def _back_off(
        self, call: Call, failure: Failure, troubles: Counter[Trouble], deadline: float
    ) -> None:
        """Wait until the next try is due, or raise if there is to be none."""
        worth_it = failure.trouble is Trouble.THROTTLED or (
            troubles[failure.trouble] <= _MAX_RETRIES.get(failure.trouble, 0)
        )
        if call.method.effect is Effect.ONCE or not worth_it:
            raise failure.error
        doublings = min(troubles.total() - 1, _MAX_DOUBLINGS)
        pause = self._link.settings.backoff_seconds * 2**doublings
        now = time.monotonic()
        # Parts that failed together draw one jitter, and so come back as one batch.
        if self._resume_at.get(doublings, 0) < now + pause:
            self._resume_at[doublings] = now + pause * random.uniform(1.1, 1.6)
        resume_at = max(self._resume_at[doublings], now + failure.wait)
        if resume_at > deadline:
            raise failure.error
        await asyncio.sleep(resume_at - now)


def _as_lost(call: Call, error: MailwardError) -> MailwardError:
    if call.method.effect is Effect.NONE:
        return error
    return AnswerLost(
        f"{error.message} The request may have taken effect.",
        "Look at the mailbox before asking for it again.",
    )
