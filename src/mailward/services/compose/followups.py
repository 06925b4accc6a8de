"""Tells when a follow-up that was staged with `unless_answered` is no longer wanted."""

import re
from collections.abc import Collection

from mailward.jobs.context import JobContext
from mailward.jobs.kinds import MessageStep
from mailward.mail.mime.headers import addresses_in, is_auto_reply, is_bounce, subject_of
from mailward.mail.outgoing.inspection import Outgoing
from mailward.mail.types import Headers
from mailward.policy.recipients import canonical
from mailward.store.database import DAY
from mailward.view.queries import after_term, query_value

ANSWERED = "Its recipient has written since it was prepared."
BOUNCED = "Earlier mail to its recipient bounced."
_BOUNCES_COUNT_FOR = 30 * DAY
_ONLY_DELAYED = re.compile(r"\bdelay|still being retried|^warning", re.IGNORECASE)


async def reason_to_skip(
    context: JobContext, letter: MessageStep, message: Outgoing, staged: float
) -> str:
    """Return why the message should not leave, or nothing.

    It looks past the fence and into Spam and Trash, since an answer is one wherever it was filed.
    """
    named = {each.key for each in message.to or message.recipients}
    recipients = sorted(named - {context.address})
    if recipients and await _has_written(context, recipients, staged):
        return ANSWERED
    return BOUNCED if await _has_bounced(context, letter, recipients, staged) else ""


async def _has_written(context: JobContext, recipients: Collection[str], since: float) -> bool:
    wanted = set(map(canonical, recipients))

    def is_answer(headers: Headers) -> bool:
        senders = {canonical(each.email) for each in addresses_in(headers, "From")}
        return bool(senders & wanted) and not (is_auto_reply(headers) or is_bounce(headers))

    senders = " OR ".join(f"from:{query_value(each)}" for each in sorted({*recipients, *wanted}))
    return await context.mail.outside.any_match(f"{after_term(int(since))} ({senders})", is_answer)


async def _has_bounced(
    context: JobContext, letter: MessageStep, recipients: Collection[str], staged: float
) -> bool:
    """Look in the thread of a reply; for a new thread, for a bounce that names a recipient."""
    if letter.parent and letter.thread_id:
        return await context.mail.outside.any_later(letter.thread_id, letter.parent.id, _is_failure)
    if not recipients:
        return False
    since = after_term(int(staged - _BOUNCES_COUNT_FOR))
    naming = " OR ".join(map(query_value, recipients))
    query = f"{since} (from:mailer-daemon OR from:postmaster) ({naming})"

    def is_theirs(headers: Headers) -> bool:
        failed = {each.key for each in addresses_in(headers, "X-Failed-Recipients")}
        return _is_failure(headers) and not (failed and failed.isdisjoint(recipients))

    return await context.mail.outside.any_match(query, is_theirs)


def _is_failure(headers: Headers) -> bool:
    return is_bounce(headers) and not _ONLY_DELAYED.search(subject_of(headers))
