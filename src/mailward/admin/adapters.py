"""Opening an account's mailbox bare, for set-up's own checks. No model ever sees through it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mailward.auth.accounts import Account
from mailward.auth.tokens import TokenSource
from mailward.config import Settings
from mailward.errors import NotAllowed
from mailward.providers.factory import open_mailbox
from mailward.providers.protocol import Ask, Question, Reader
from mailward.store.quota import QuotaUsage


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
    """`key` is the password, for IMAP."""
    mailbox, _ = open_mailbox(account, key, settings.allow, settings, ask, usage)
    try:
        yield mailbox
    finally:
        await mailbox.close()
