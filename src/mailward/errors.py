"""Every failure that Mailward reports, by the code that a tool result carries.

MailwardError
├── Invalid          invalid       the request or a file is wrong
├── NotFound         not_found     no such thing, or it lies outside the fence
├── NotAllowed       not_allowed   the owner's rules, or Google's, forbid it
├── LimitReached     limit         a budget, a quota or a size limit
│   ├── RateLimited                nothing happened: wait `retry_after` seconds and go on
│   ├── DailyQuotaSpent            nothing happened: Google's quota for the day is used up
│   └── SendingLimit               nothing was sent: Gmail's daily limit on sending
├── Conflict         conflict      the thing has changed, or is already under way
├── AuthFailed       auth          the login is missing, dead or too narrow
└── Unavailable      unavailable   Gmail or the local state cannot be reached
    ├── Unfetchable                the server answers, and will not give out this one message
    └── AnswerLost                 a write was submitted and may have taken effect
"""

import math
from datetime import UTC, datetime
from typing import ClassVar

from mailward import clock


class MailwardError(Exception):
    """`message` names the cause and `hint` the next step. Neither holds a secret or a body."""

    code: ClassVar[str]
    http_status = 0  # of Gmail's refusal, where that is the cause
    retry_after = 0  # seconds until the same request can succeed; 0 if waiting does not help

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class Invalid(MailwardError):
    code = "invalid"


class NotFound(MailwardError):
    code = "not_found"


class NotAllowed(MailwardError):
    code = "not_allowed"


class LimitReached(MailwardError):
    code = "limit"

    def __init__(self, message: str, hint: str = "", retry_after: float = 0) -> None:
        super().__init__(message, hint)
        self.retry_after = math.ceil(retry_after)


class RateLimited(LimitReached):
    """Refused for rate, by our own count or in Google's explicit words. Even a send may follow."""

    def __init__(self, message: str, retry_after: float) -> None:
        seconds = max(1, math.ceil(retry_after))
        when = f"in {seconds} seconds" if seconds < 600 else _after(clock.now() + seconds)
        super().__init__(message, f"Try again {when}.", seconds)


class DailyQuotaSpent(LimitReached):
    pass


class SendingLimit(LimitReached):
    """`until` is a timestamp: Gmail's own if `exact`, else when to ask again."""

    def __init__(self, until: float, exact: bool) -> None:
        hint = f"Try again {_after(until)}." if exact else "Try again in a few hours."
        message = "The account has reached Gmail's limit on sending."
        super().__init__(message, hint, until - clock.now())
        self.until = until


class Conflict(MailwardError):
    code = "conflict"


class AuthFailed(MailwardError):
    code = "auth"


class Unavailable(MailwardError):
    code = "unavailable"


class Unfetchable(Unavailable):
    pass


class NotBegun(Unavailable):
    """The request was never made, or was turned away before it ran. Even a send may follow."""


class AnswerLost(Unavailable):
    pass


def _after(timestamp: float) -> str:
    return f"after {datetime.fromtimestamp(round(timestamp), UTC).isoformat()}"


def not_found(kind: str) -> NotFound:
    """One wording for what does not exist and what is hidden, so the two cannot be told apart."""
    return NotFound(f"There is no such {kind}.", "Use an id from a recent result.")
