"""When mail may leave without a person, and what the write gate checks of every message."""

from collections.abc import Callable, Sequence

from mailward.jobs.context import JobContext, NeedsDecision
from mailward.jobs.kinds import MessageStep
from mailward.jobs.records import Actor, Job, Step
from mailward.jobs.rejections import rejected_steps
from mailward.mail.outgoing.inspection import inspect
from mailward.policy.recipients import all_trusted, canonical, check_recipients

EDITED = "It has been edited, and leaves only with your approval."


def reasons_to_ask(context: JobContext, job: Job, letters: Sequence[MessageStep]) -> Sequence[str]:
    """Return why a person must approve these messages; nothing if the owner's rules let them go."""
    rules = context.rules().send
    if any(letter.masked for letter in letters):
        return ["It quotes, forwards or attaches mail with a one-time code or sign-in link."]
    if any(letter.unchecked for letter in letters):
        return ["It carries a file that could not be checked for codes and sign-in links."]
    if any(letter.edited for letter in letters):
        return [EDITED]
    rejected = rejected_recipients(context, job)
    if any(canonical(each) in rejected for letter in letters for each in letter.recipients):
        return ["You have lately rejected mail to one of its recipients."]
    trusted = all(all_trusted(one.recipients, rules) and not one.carries_more for one in letters)
    return [] if trusted or rules.unattended else ["Mail leaves only with your approval."]


def rejected_recipients(context: JobContext, job: Job) -> set[str]:
    """Return the mailboxes to which the owner has lately rejected other mail."""
    steps = rejected_steps(context, job, MessageStep)
    return {canonical(address) for step in steps for address in step.payload.recipients}


def send_check(context: JobContext, job: Job, step: Step[MessageStep]) -> Callable[[], None]:
    """Return the check of one stored message against the rules in force when it is claimed.

    The message is parsed now, so that a large one does not hold up the claim's transaction.
    """
    raw = context.jobs.content(job, step)
    recipients = [each.email for each in inspect(raw).recipients] if raw else []

    def check() -> None:
        check_recipients(recipients, context.rules().send)
        if job.approver is Actor.RULES and (why := reasons_to_ask(context, job, [step.payload])):
            raise NeedsDecision(why[0])

    return check
