"""The IMAP adapter, logged in to the practice mailbox's IMAP face."""

from contextlib import aclosing, asynccontextmanager

from mailward.practice.mailbox import Mailbox
from support.imap import GmailSite
from support.practice_imap import PracticeImap
from support.rigs import Rig


@asynccontextmanager
async def start(request):
    box = Mailbox("me@example.com")
    with PracticeImap(box) as face:
        async with aclosing(GmailSite(face)) as site:
            yield Rig(site.open(), None, lambda raw, received: box.add(raw, received=received))
