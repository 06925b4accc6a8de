"""The addresses that were mailed to leave a list."""

from contextlib import suppress

from mailward.errors import Unavailable
from mailward.jobs.context import JobContext
from mailward.jobs.kinds import JobKind, MailtoStep
from mailward.jobs.records import StepState
from mailward.store.database import RETENTION


def list_addresses(context: JobContext) -> set[str]:
    """Return them. A stranger chose each, so the mail in Sent makes none a correspondent."""
    with suppress(Unavailable):  # reading goes on without the database
        return {
            address.lower()
            for job in context.jobs.recent([JobKind.UNSUBSCRIBE], RETENTION, context.address)
            for step in context.jobs.steps(job, MailtoStep, StepState.DONE, StepState.UNKNOWN)
            for address in step.payload.recipients
        }
    return set()
