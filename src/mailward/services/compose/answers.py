"""Finds who has written in a thread after the message that a reply answers."""

from mailward.jobs.kinds import MessageStep
from mailward.mail.mime.headers import is_auto_reply, sender_of
from mailward.mail.types import DRAFT, SENT
from mailward.providers.protocol import Detail, ThreadRef
from mailward.view.fence import MailView
from mailward.view.fetching import require_all
from mailward.view.originals import original_of


async def later_answers(mail: MailView, letter: MessageStep) -> dict[str, str]:
    """Return their senders by message id, for the owner's eyes. An out-of-office is no answer."""
    if not (letter.thread_id and (parent := letter.parent)):
        return {}
    outside = await mail.later_outside(letter.thread_id, parent.id)
    answers = dict.fromkeys(outside, "Someone whose mail the assistant cannot see")
    threads = require_all(await mail.get_threads([ThreadRef(letter.thread_id)], Detail.HEADERS))
    for thread in threads.values():
        for message in reversed(thread.messages):
            if message.id == parent.id or message.received.timestamp() < parent.received:
                break
            headers = original_of(message).message.headers
            if not (message.labels & {SENT, DRAFT} or is_auto_reply(headers)):
                answers[message.id] = str(sender_of(headers) or "Someone")
    return answers
