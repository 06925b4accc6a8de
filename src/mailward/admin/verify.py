"""Tries a login on the unfenced mailbox, for set-up and `doctor`. No tool reaches this module.

What it reports holds no mail text, since an assistant may be the one who ran `connect`.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mailward.auth.accounts import Account
from mailward.auth.tokens import TokenSource
from mailward.config import Settings
from mailward.errors import NotAllowed, NotFound
from mailward.policy.label_names import check_label_name, find_label
from mailward.providers.factory import open_mailbox
from mailward.providers.protocol import Ask, Detail, Fetched, Query, Question, Reader, T, ThreadRef
from mailward.store.quota import QuotaUsage

NOT_ASKED = (
    "Google asks before mail is read, and only you may answer. Nobody did, so no mail has been"
    " read yet. Its questions will come to you when the assistant first reads."
)
CANNOT_CHECK_LABEL = "This login cannot read, so it cannot find the fence's label."
DECLINED = "You declined Google's question, so the read was not finished. It will ask again."


class Unanswered(NotAllowed):
    """Google has a question, and no person answered it."""

    def __init__(self) -> None:
        super().__init__("Google's question was not answered.")


async def nobody(question: Question) -> str:
    raise Unanswered


@asynccontextmanager
async def opened(
    account: Account,
    key: TokenSource | str,
    settings: Settings,
    ask: Ask = nobody,
    usage: QuotaUsage | None = None,
) -> AsyncIterator[Reader]:
    """Open the account's provider with no fence. `key` is the password, for IMAP."""
    mailbox, _ = open_mailbox(account, key, settings.allow, settings, ask, usage)
    try:
        yield mailbox
    finally:
        await mailbox.close()


async def fenced_query(mailbox: Reader, label: str | None, text: str = "") -> Query:
    if not label:
        return Query(text)
    check_label_name(label)
    if found := find_label(await mailbox.labels(), label, loosely=False):
        return Query(text, (found.id,))
    raise NotFound(
        f"{mailbox.address} has no label named {label!r}.",
        "Create the label in Gmail, or fence with one that exists.",
    )


async def read_newest(mailbox: Reader, label: str | None) -> str:
    page = await mailbox.list_messages(await fenced_query(mailbox, label), 1)
    place = f"under {label}" if label else "in the mailbox"
    if not page.items:
        return f"Searched, and found no mail {place} yet."
    message = _only(await mailbox.get_messages([page.items[0].id], Detail.HEADERS))
    return f"Read the newest message {place}, of {message.received.astimezone():%d %b %Y, %H:%M}."


class HostedRead:
    """Raises Google's three reading questions now, so that the assistant need not wait for them."""

    def __init__(self, person: Ask) -> None:
        self._person = person
        self._declined = False

    async def ask(self, question: Question) -> str:
        choice = await self._person(question)
        self._declined = choice.startswith("DENY")
        return choice

    async def run(self, mailbox: Reader, label: str | None) -> str:
        try:
            # Google asks only about mail from other people.
            page = await mailbox.list_threads(await fenced_query(mailbox, label, "-from:me"), 1)
            if not page.items:
                return "Searched, and found no mail from other people yet."
            uncached = ThreadRef(page.items[0].id)
            thread = _only(await mailbox.get_threads([uncached], Detail.HEADERS))
            received = [each for each in thread.messages if "SENT" not in each.labels]
            _only(await mailbox.get_messages([(received or thread.messages)[-1].id], Detail.FULL))
        except Unanswered:
            return NOT_ASKED
        except NotAllowed:
            if not self._declined:
                raise
            return DECLINED
        return "Searched, and read a thread and a message through Google's server."


def _only(fetched: Fetched[T]) -> T:
    for error in fetched.missing.values():
        raise error
    return next(iter(fetched.found.values()))
