"""What a check gives."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from mailward.errors import MailwardError


class Status(StrEnum):
    OK = "ok"
    NOTE = "note"  # worth knowing, and probably meant
    SKIPPED = "skipped"
    WARNING = "warning"  # Mailward works, but perhaps not as the owner expects
    BROKEN = "broken"


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    message: str
    cure: str = ""
    about: str = ""  # an account's address, or a client's title
    quoted: bool = False  # the words are an error's, so they may name a label or a setting's value

    @classmethod
    def of(
        cls,
        check: str,
        error: MailwardError,
        about: str = "",
        status: Status = Status.BROKEN,
        cure: str = "",
    ) -> Self:
        return cls(check, status, error.message, cure or error.hint or REPORT_IT, about, True)


REPORT_IT = "If it happens again, send this report to the project."


def any_broken(findings: Iterable[Finding]) -> bool:
    return any(each.status is Status.BROKEN for each in findings)


def unexpected(check: str, error: Exception, about: str = "") -> Finding:
    """Return a finding that names only the error's type, since its text may hold anything."""
    message = f"The check stopped on an unexpected {type(error).__name__}."
    return Finding(check, Status.BROKEN, message, REPORT_IT, about)


async def collect(check: str, findings: AsyncIterator[Finding], about: str = "") -> list[Finding]:
    """Return a check's findings. Its failure becomes one too, so that other checks still run."""
    found = []
    try:
        async for each in findings:
            found.append(each)
    except MailwardError as error:
        found.append(Finding.of(check, error, about))
    except Exception as error:
        found.append(unexpected(check, error, about))
    return found
