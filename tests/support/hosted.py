"""The hosted adapter in front of the practice mailbox, with a scripted person at hand."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from email.message import EmailMessage
from email.policy import SMTP

import anyio

from mailward.config import Capability, Settings
from mailward.practice.google import EVERY_SCOPE
from mailward.practice.hosted import HostedAccount
from mailward.providers.hosted import open_mailbox
from mailward.providers.protocol import Reader
from mailward.providers.writes import Sender
from support.rigs.api import PracticeTokens

QUICK = {"units_per_minute": 10**9, "backoff_seconds": 0.001, "timeout_seconds": 5}


class NobodyAnswered(Exception):
    pass


class Person:
    """Gives the scripted answers in turn, then `usual`; with neither, is not there."""

    def __init__(self, *script, usual=None):
        self.script = list(script)
        self.usual = usual
        self.asked = []
        self.given = []
        self.most_at_once = self._open = 0

    async def __call__(self, question):
        self.asked.append(question)
        self._open += 1
        self.most_at_once = max(self.most_at_once, self._open)
        try:
            await anyio.lowlevel.checkpoint()
        finally:
            self._open -= 1
        answer = self.script.pop(0) if self.script else self.usual or NobodyAnswered()
        if isinstance(answer, Exception):
            raise answer
        self.given.append(answer)
        return answer


@dataclass
class Hosted:
    mailbox: Reader
    sender: Sender | None
    person: Person
    account: HostedAccount

    @property
    def tools_called(self):
        return [call.tool for call in self.account.calls]


@asynccontextmanager
async def hosted(
    google,
    box,
    person=None,
    *,
    reading_allowed=True,
    capabilities=frozenset(Capability),
    scopes=EVERY_SCOPE,
    usage=None,
    gmail=None,
    **settings,
):
    """On the way out, checks that no REST request was made and that a person gave every answer."""
    person, account = person or Person(), google.hosted.of(box)
    if reading_allowed:
        account.allow_reading()
    earlier_answers, earlier_calls = len(account.answers), len(google.calls)
    rules = Settings(gmail=QUICK | (gmail or {}), **settings)
    tokens = PracticeTokens(google, box, scopes)
    mailbox, sender = open_mailbox(box.address, tokens, capabilities, rules, person, usage)
    try:
        yield Hosted(mailbox, sender, person, account)
    finally:
        await mailbox.close()
    assert all(call.method.startswith("mcp.") for call in google.calls[earlier_calls:])
    given = iter(person.given)
    assert all(choice in given for _, choice in account.answers[earlier_answers:])


def letter(body="See you at noon.", html=None, files=(), **headers):
    """MIME as the desk would compose it. An underscore in a header's name is a hyphen."""
    message = EmailMessage(SMTP)
    usual = {"From": "me@example.com", "To": "Ana <ana@example.org>", "Subject": "Lunch"}
    for name, value in (usual | headers).items():
        if value:
            message[name.replace("_", "-")] = value
    message.set_content(body)
    if html:
        message.add_alternative(html, subtype="html")
    for name, kind, data in files:
        message.add_attachment(data, *kind.split("/"), filename=name)
    return message.as_bytes()
