"""The record of a call, and the faults that tests plan for calls."""

import random
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from mailward.practice.errors import Refusal
from mailward.practice.wire import Dropped

Moment = Literal["before", "after"]
"""Before a call has any effect, or after it took effect and before it is answered."""


@dataclass(slots=True)
class Call:
    method: str
    units: int = 0
    """What it was charged: nothing when it was turned away before it ran."""
    status: int = 0
    """0 while it runs, and for ever if its connection was dropped."""
    account: str = ""
    """The address; empty when the token was not valid."""
    params: dict[str, Any] = field(default_factory=dict)
    """Ids from the path, query parameters (lists for those that repeat) and a JSON body's keys."""
    user_agent: str = ""


@dataclass
class _Plan:
    method: str
    when: Moment
    act: Callable[[Call], object]
    times: float
    skip: int


@dataclass
class Chaos:
    """Random faults; each rate is the chance per call."""

    dice: random.Random
    throttle: float
    server_error: float
    drop: float
    expire: float
    expire_tokens: Callable[[], None]

    def strike(self, when: Moment) -> None:
        if when == "before" and self.dice.random() < self.expire:
            self.expire_tokens()
            raise Refusal(401)
        if when == "before" and self.dice.random() < self.throttle:
            raise Refusal(self.dice.choice((403, 429)))
        # Half of these come before the call takes effect, and half after.
        if self.dice.random() < self.server_error / 2:
            raise Refusal(self.dice.choice((500, 502, 503)))
        if self.dice.random() < self.drop / 2:
            raise Dropped


class Faults:
    """`method` is a name such as "messages.send", or "*" for any API call.

    "batch", "oauth.token" and "oauth.revoke" name whole requests, and "*" leaves them alone.
    `times=None` means every time, and `skip` lets that many calls through first.
    """

    def __init__(self) -> None:
        self._plans: list[_Plan] = []
        self._chaos: Chaos | None = None
        self._plans_lock = threading.Lock()
        self._stopping = threading.Event()

    def on(
        self,
        method: str,
        callback: Callable[[Call], object],
        when: Moment = "before",
        times: int | None = None,
        skip: int = 0,
    ) -> None:
        """Run `callback` in the server's thread, with no lock held."""
        with self._plans_lock:
            limit = float("inf") if times is None else times
            self._plans.append(_Plan(method, when, callback, limit, skip))

    def fail(
        self,
        method: str,
        status: int = 429,
        reason: str | None = None,
        message: str | None = None,
        times: int | None = 1,
        skip: int = 0,
        when: Moment = "before",
    ) -> None:
        def refuse(call: Call) -> None:
            raise Refusal(status, message, reason)

        self.on(method, refuse, when, times, skip)

    def drop(
        self, method: str, when: Moment = "before", times: int | None = 1, skip: int = 0
    ) -> None:
        """Close the connection unanswered."""

        def close(call: Call) -> None:
            raise Dropped

        self.on(method, close, when, times, skip)

    def stall(
        self,
        method: str,
        seconds: float,
        when: Moment = "before",
        times: int | None = 1,
        skip: int = 0,
    ) -> None:
        """Hold the call for a while; it then goes on, even if the client has given up."""
        self.on(method, lambda call: self._wait(seconds), when, times, skip)

    def clear_faults(self) -> None:
        """Forget every planned fault and callback, and end chaos."""
        with self._plans_lock:
            self._plans.clear()
            self._chaos = None

    def strike(self, call: Call, when: Moment, *, is_api_call: bool = True) -> None:
        """Carry out what is planned for this call, in order, until something raises."""
        names = (call.method, "*") if is_api_call else (call.method,)
        for plan in self._plans.copy():
            if plan.when == when and plan.method in names and self._is_due(plan):
                plan.act(call)
        if is_api_call and (chaos := self._chaos):
            chaos.strike(when)

    def _is_due(self, plan: _Plan) -> bool:
        with self._plans_lock:
            if plan.skip:
                plan.skip -= 1
                return False
            plan.times -= 1
            return plan.times >= 0

    def _wait(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise Dropped
