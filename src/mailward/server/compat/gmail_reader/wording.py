"""gmail-reader's results, and its failures, most of which are ordinary results too."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from mcp.types import CallToolResult

from mailward.errors import Invalid, MailwardError
from mailward.jobs.context import DryRun
from mailward.server.compat.wording import answer, plain_failure, translated
from mailward.server.schema import Arguments
from mailward.view.safe import SafeMessage


class Named(Invalid):
    """A failure for which that product has a name."""

    def __init__(self, name: str, error: MailwardError) -> None:
        super().__init__(error.message, error.hint)
        self.name = name
        vars(self)["code"] = error.code  # for the log


@contextmanager
def named(name: str, *kinds: type[MailwardError]) -> Iterator[None]:
    try:
        yield
    except (Named, DryRun):
        raise
    except kinds as error:
        raise Named(name, error) from error


def failure(error: MailwardError) -> CallToolResult:
    if not isinstance(error, Named):
        return plain_failure(error)
    return answer({"error": error.name, "message": error.message, "hint": translated(error.hint)})


def dry_run_result(name: str, arguments: Arguments, dry_run: DryRun) -> CallToolResult:
    return answer({"status": "dry_run", "note": dry_run.message})


def received_at(message: SafeMessage) -> str:
    """The Date header in UTC; where that cannot be read, the time of arrival."""
    try:
        date = parsedate_to_datetime(message.headers.get("Date"))
        return utc(date if date.tzinfo else date.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        return utc(message.received)


def utc(instant: datetime) -> str:
    return instant.astimezone(UTC).isoformat(timespec="seconds")
