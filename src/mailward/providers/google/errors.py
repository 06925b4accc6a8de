"""The failures after which a request to Google may be made again, and what requests can do."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from mailward.errors import AnswerLost, AuthFailed, NotBegun, Unavailable

SLOWEST_UPLOAD = 100_000  # bytes a second
UNREADABLE = "gave an answer that Mailward cannot read"


class Effect(Enum):
    """What a request does, which decides whether it may be made again."""

    READ = auto()
    REPEATABLE = auto()  # twice is the same as once
    ONCE = auto()  # made again only after a refusal that shows it did not run
    SEND = auto()  # never made again


class TokenRejected(AuthFailed):
    """Nothing was done, and a fresh token may be accepted."""

    token = ""


class Unreachable(NotBegun):
    """No connection was made, so nothing was done."""


class NotReady(NotBegun):
    """Nothing was done, for a cause that often passes by itself."""


class NoAnswer(Unavailable):
    """No usable answer came, so the request may have run."""

    def __init__(self, cause: str = "did not answer") -> None:
        super().__init__(f"Gmail {cause}.", "Try again in a minute.")
        self.cause = cause

    def after(self, effect: Effect) -> Unavailable:
        """Return the error to report, given what the request does."""
        if effect is Effect.READ:
            return self
        return AnswerLost(
            f"Gmail {self.cause}, so this may or may not have been done.",
            "Look in the mailbox before trying again.",
        )


@contextmanager
def network_errors() -> Iterator[None]:
    """Turn the HTTP client's errors into `Unreachable` and `NoAnswer`."""
    import httpx2

    try:
        yield
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError):
        raise Unreachable(
            "Gmail cannot be reached.", "Check the network, then try again."
        ) from None
    except (httpx2.HTTPError, OSError):
        raise NoAnswer from None
