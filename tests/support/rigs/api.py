"""The REST adapter, signed in to the practice mailbox."""

from contextlib import asynccontextmanager

from mailward.auth.tokens import TokenSource
from mailward.config import Capability, Settings
from mailward.practice.google import EVERY_SCOPE
from mailward.providers.gmail_api import open_mailbox
from support.rigs import Rig

QUICK = {"units_per_minute": 1_000_000, "backoff_seconds": 0.01, "deadline_seconds": 20}


class PracticeTokens(TokenSource):
    """Access tokens straight from the practice mailbox, with a count of those replaced."""

    def __init__(self, google, box, scopes=EVERY_SCOPE):
        self._issue = lambda: google.access_token(box, scopes)
        self.token = self._issue()
        self.replaced = 0

    async def access_token(self):
        return self.token

    async def replace(self, rejected):
        if rejected == self.token:
            self.token = self._issue()
            self.replaced += 1
        return self.token

    async def close(self):
        """There is nothing to release."""


def open_api(tokens, allow=tuple(Capability), gmail=None, usage=None, **settings):
    chosen = Settings(gmail=QUICK | (gmail or {}), **settings)
    return open_mailbox("me@example.com", tokens, frozenset(map(Capability, allow)), chosen, usage)


@asynccontextmanager
async def start(request):
    google, box = request.getfixturevalue("google"), request.getfixturevalue("box")
    mailbox, sender = open_api(PracticeTokens(google, box))
    try:
        yield Rig(mailbox, sender, lambda raw, received: box.add(raw, received=received))
    finally:
        await mailbox.close()
