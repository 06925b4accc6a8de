"""The audit log, as a tool call writes to it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from mailward.errors import Unavailable
from mailward.jobs.records import Job
from mailward.store.audit import Audit, Details, current_client
from mailward.view.safe import fetched_ids

__all__ = ["CallLog", "Details"]


class CallLog:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit

    @contextmanager
    def during_call(self, client: str) -> Iterator[Mapping[str, str]]:
        """Name the client in every line of the block. Yield the mail that is fetched in it."""
        fetched: dict[str, str] = {}
        tokens = fetched_ids.set(fetched), current_client.set(client)
        try:
            yield fetched
        finally:
            fetched_ids.reset(tokens[0])
            current_client.reset(tokens[1])

    def record(
        self,
        account: str,
        tool: str,
        outcome: str,
        job: Job | None,
        recipients: Sequence[str],
        subject: str,
        details: Details,
    ) -> None:
        """Add a line. Reading goes on without a database; whatever writes has already needed it."""
        with suppress(Unavailable):
            self._audit.record(
                account,
                tool,
                outcome,
                item=job.id if job else "",
                digest=job.logged_digest if job else "",
                recipients=recipients,
                subject=subject,
                details=details,
            )
