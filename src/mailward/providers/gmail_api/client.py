"""Calling one of Gmail's REST methods, if it is on the caller's allowlist."""

import json
from collections.abc import Callable
from typing import TypeVar

from mailward.errors import NotAllowed
from mailward.providers.gmail_api.errors import error_in
from mailward.providers.gmail_api.methods import Call, Json, Method
from mailward.providers.gmail_api.transport import Transport
from mailward.providers.google.errors import UNREADABLE, Effect, NoAnswer, TokenRejected
from mailward.providers.google.quota import Cost
from mailward.providers.google.requester import Requester

T = TypeVar("T")


class Client:
    def __init__(
        self, requester: Requester, transport: Transport, allowed: frozenset[Method]
    ) -> None:
        self.requester = requester
        self._transport = transport
        self._allowed = allowed

    async def call(self, call: Call, read: Callable[[Json], T]) -> T:
        """Make the call, and return what `read` makes of the answer."""
        if call.method not in self._allowed:
            raise NotAllowed(
                "The owner has not allowed this kind of request to Gmail.",
                "Nothing was changed. Tell the owner what you wanted.",
            )
        request, effect = call.request(), call.method.effect

        async def attempt() -> bytes:
            answer, token = await self._transport.exchange(request, effect is Effect.SEND)
            if 200 <= answer.status < 300:
                return answer.body
            error = error_in(call, answer)
            error.http_status = answer.status
            if isinstance(error, TokenRejected):
                error.token = token
            raise error

        body = await self.requester.request(attempt, effect, Cost(call.units), call.bulky)
        try:
            return read(json.loads(body) if body.strip() else {})
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise NoAnswer(UNREADABLE).after(effect) from None

    async def close(self) -> None:
        await self._transport.close()
        await self.requester.close()
