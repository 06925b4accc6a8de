"""Every failure that Mailward reports, by the code that a tool result carries.

MailwardError
├── Invalid          invalid       the request or a file is wrong
├── NotFound         not_found     no such thing, or it lies outside the fence
├── NotAllowed       not_allowed   the owner's rules, or Google's, forbid it
├── LimitReached     limit         a budget, a quota or a size limit
├── Conflict         conflict      the thing has changed, or is already under way
├── AuthFailed       auth          the login is missing, dead or too narrow
└── Unavailable      unavailable   Gmail or the local state cannot be reached
    └── AnswerLost                 a write was submitted and may have taken effect
"""

from typing import ClassVar


class MailwardError(Exception):
    """`message` names the cause and `hint` the next step. Neither holds a secret or a body."""

    code: ClassVar[str]
    http_status = 0  # of Gmail's refusal, where that is the cause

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


class Conflict(MailwardError):
    code = "conflict"


class AuthFailed(MailwardError):
    code = "auth"


class Unavailable(MailwardError):
    code = "unavailable"


class AnswerLost(Unavailable):
    pass


def not_found(kind: str) -> NotFound:
    """One wording for what does not exist and what is hidden, so the two cannot be told apart."""
    return NotFound(f"There is no such {kind}.", "Use an id from a recent result.")
