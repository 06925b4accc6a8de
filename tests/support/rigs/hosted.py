"""The hosted adapter, with a person at hand who says yes to each of Google's questions."""

from contextlib import asynccontextmanager

from mailward.providers.protocol import ALLOW_ONCE
from support.hosted import Person, hosted
from support.rigs import Rig


@asynccontextmanager
async def start(request):
    google, box = request.getfixturevalue("google"), request.getfixturevalue("box")
    google.hosted.framing = "sse"
    async with hosted(google, box, Person(usual=ALLOW_ONCE)) as it:
        yield Rig(it.mailbox, it.sender, lambda raw, received: box.add(raw, received=received))
