"""Changing the labels of many messages on a server that takes one message a call."""

from collections.abc import Sequence

from mailward.errors import AnswerLost, MailwardError, NotFound, not_found
from mailward.mail.types import INBOX, SPAM, TRASH
from mailward.providers.google.quota import Quota
from mailward.providers.hosted.calls import Caller, each
from mailward.providers.hosted.labels import is_system, list_labels
from mailward.providers.hosted.tools import (
    MARK_SPAM,
    TRASH_MESSAGE,
    UNLABEL_MESSAGE,
    UNMARK_SPAM,
    UPDATE_MESSAGE_LABELS,
    Json,
    Tool,
)


def requests_needed(messages: int) -> int:
    """Estimate, high, what relabelling takes of the day's requests.

    For each message: the fence's check, its labels before and after, the change, the answer to a
    question, and a second change or a repeat. The rest is for the searches and the review.
    """
    return 6 * messages + 100


async def relabel(
    caller: Caller, quota: Quota, ids: Sequence[str], add: set[str], remove: set[str]
) -> None:
    """Relabel each message. An unanswered question leaves the earlier ones changed."""
    steps = _steps(add, remove)
    for tool, _ in steps:
        caller.require(tool)
    ids = [message_id for message_id in dict.fromkeys(ids) if message_id]
    quota.require_requests(len(ids) * len(steps))
    # Google's "not found" for a label would pass for a message that has gone.
    own_labels = {label for label in add | remove if not is_system(label)}
    if ids and own_labels and own_labels - {label.id for label in await list_labels(caller)}:
        raise not_found("label")
    changed: set[str] = set()
    failures: list[MailwardError] = []

    async def change(message_id: str) -> None:
        for tool, arguments in steps:
            if failures:
                return
            outcome = await caller.attempt(tool, {"messageId": message_id, **arguments})
            if not isinstance(outcome, MailwardError):
                changed.add(message_id)
            elif not isinstance(outcome, NotFound):
                failures.append(outcome)

    await each(ids, change)
    if failures and changed:
        raise AnswerLost(
            f"Only some messages were changed. {failures[0].message}", failures[0].hint
        )
    if failures:
        raise failures[0]


def _steps(add: set[str], remove: set[str]) -> list[tuple[Tool, Json]]:
    """Return the calls for one message. Trash and Spam have tools that also archive."""
    leaves_inbox = {INBOX} if add & {TRASH, SPAM} else set()
    labels = {
        "addLabelIds": sorted(add - {TRASH, SPAM}),
        "removeLabelIds": sorted(remove - {TRASH, SPAM} - leaves_inbox),
    }
    labels = {name: ids for name, ids in labels.items() if ids}
    steps: list[tuple[object, Tool, Json]] = [
        (SPAM in remove, UNMARK_SPAM, {}),
        (TRASH in add, TRASH_MESSAGE, {}),
        # untrash_message has been seen to be refused where this works.
        (TRASH in remove, UNLABEL_MESSAGE, {"labelIds": [TRASH]}),
        (labels, UPDATE_MESSAGE_LABELS, labels),
        (SPAM in add, MARK_SPAM, {}),  # last, because spam is out of reach afterwards
    ]
    return [(tool, arguments) for wanted, tool, arguments in steps if wanted]
