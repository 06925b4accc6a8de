"""What every API call passes through: token, scope, concurrency, quota, faults and the log."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mailward.practice.errors import Refusal
from mailward.practice.faults import Call, Chaos, Faults
from mailward.practice.oauth import Grant, OAuth
from mailward.practice.wire import Dropped, Request, Response

_QUOTA_EXCEEDED = (
    "Quota exceeded for quota metric 'Total Query Cost' and limit 'Units per minute per user'"
    " of service 'gmail.googleapis.com' for consumer 'project_number:1234567890'."
)
_API_DISABLED = (
    "Gmail API has not been used in project 1234567890 before or it is disabled. Enable it by"
    " visiting https://console.developers.google.com/apis/api/gmail.googleapis.com/overview"
    "?project=1234567890 then retry."
)


@dataclass
class Operation:
    """One API call, as a handler hands it to the gate."""

    request: Request
    method: str
    units: int
    scopes: frozenset[str] | None
    """The token needs one of these; with None, any valid token will do."""
    run: Callable[[Grant], Response]
    """Runs with the mailbox locked, and may raise a Refusal."""
    params: dict[str, Any] = field(default_factory=dict)


class Gate(Faults):
    def __init__(self, oauth: OAuth, units_per_minute: int | None, delay: float) -> None:
        super().__init__()
        self.oauth = oauth
        self.units_per_minute = units_per_minute
        self.minute_seconds = 60.0
        """The length of the quota's fixed window."""
        self.max_in_flight = 20
        self.delay = delay
        """Seconds added to each HTTP request to the API."""
        self.api_enabled = True
        self.calls: list[Call] = []
        self.requests = 0
        self.units = 0
        self.peak_in_flight = 0
        """The most calls at once on one account, batch parts and refused calls included."""
        self._counts_lock = threading.Lock()
        self._in_flight: Counter[str] = Counter()
        self._windows: dict[str, tuple[float, int]] = {}

    @property
    def in_flight(self) -> int:
        with self._counts_lock:
            return self._in_flight.total()

    def reset_counts(self) -> None:
        """Empty the log and the counters, and start a fresh minute of quota."""
        with self._counts_lock:
            self.calls.clear()
            self._windows.clear()
            self.requests = self.units = self.peak_in_flight = 0

    def chaos(
        self,
        seed: int,
        throttle: float = 0.0,
        server_error: float = 0.0,
        drop: float = 0.0,
        expire: float = 0.0,
    ) -> None:
        """Fail calls at random, at these rates, in place of any earlier chaos."""
        expire_tokens = self.oauth.expire_access_tokens
        dice = random.Random(seed)
        self._chaos = Chaos(dice, throttle, server_error, drop, expire, expire_tokens)

    def grant_of(self, request: Request) -> Grant | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return self.oauth.grant_of(token) if scheme.lower() == "bearer" else None

    def serve(self, operations: Sequence[Operation]) -> list[Response]:
        """Answer the calls of one HTTP request. All are in flight until the last is done."""
        grants = [self.grant_of(operation.request) for operation in operations]
        calls = [
            Call(
                operation.method,
                account=grant.box.address if grant else "",
                params=operation.params,
                user_agent=operation.request.headers.get("user-agent", ""),
            )
            for operation, grant in zip(operations, grants, strict=True)
        ]
        seated = self._enter(calls)
        try:
            if self.delay:
                self._wait(self.delay)
            parts = zip(operations, grants, calls, seated, strict=True)
            return [self._answer(*part) for part in parts]
        except Dropped:
            for call in calls:
                call.status = 0
            raise
        finally:
            with self._counts_lock:
                self._in_flight.subtract(
                    call.account for call, seat in zip(calls, seated, strict=True) if seat
                )

    def _enter(self, calls: list[Call]) -> list[bool]:
        """Log the calls, and say which are within the limit on calls in flight."""
        seated = []
        refused = 0
        with self._counts_lock:
            self.requests += 1
            self.calls.extend(calls)
            for call in calls:
                in_flight = self._in_flight[call.account] + 1
                self.peak_in_flight = max(self.peak_in_flight, in_flight + refused)
                seated.append(in_flight <= self.max_in_flight)
                if seated[-1]:
                    self._in_flight[call.account] = in_flight
                else:
                    refused += 1
        return seated

    def _answer(
        self, operation: Operation, grant: Grant | None, call: Call, seated: bool
    ) -> Response:
        try:
            if not grant:
                raise Refusal(401)
            if not self.api_enabled:
                raise Refusal(403, _API_DISABLED, "accessNotConfigured")
            if operation.scopes is not None and grant.scopes.isdisjoint(operation.scopes):
                text = "Request had insufficient authentication scopes."
                raise Refusal(403, text, "insufficientPermissions")
            if not seated:
                raise Refusal(429)
            self.strike(call, "before")
            self._charge(call, operation.units)
            with grant.box.lock:
                response = operation.run(grant)
            self.strike(call, "after")
        except Refusal as refusal:
            response = Response.json(refusal.as_json(), refusal.status)
        call.status = response.status
        return response

    def _charge(self, call: Call, units: int) -> None:
        with self._counts_lock:
            now = self.oauth.clock()
            opened, spent = self._windows.get(call.account, (now, 0))
            if now - opened >= self.minute_seconds:
                opened, spent = now, 0
            if self.units_per_minute is not None and spent + units > self.units_per_minute:
                raise Refusal(403, _QUOTA_EXCEEDED)
            self._windows[call.account] = opened, spent + units
            self.units += units
            call.units = units
