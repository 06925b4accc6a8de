"""The two kinds of IMAP server behind one small interface, and fixtures that give them."""

from datetime import UTC, datetime

import pytest

from mailward.config import Settings
from mailward.practice.composing import compose
from mailward.practice.mailbox import Mailbox
from mailward.providers.imap import ImapLogin, open_mailbox
from mailward.providers.protocol import Detail, Query
from support.dovecot import SPECIAL, shared_dovecot
from support.practice_imap import PracticeImap

NOON = 1_767_268_800  # 2026-01-01 12:00 UTC


def letter(subject="Hi", sender="Ana <ana@example.org>", to="me@example.com", **content):
    return compose(sender, to, datetime.fromtimestamp(NOON, UTC), {"subject": subject, **content})


class Site:
    """`server` records commands and drops connections."""

    def __init__(self, server, address, is_gmail):
        self.server, self.address, self.is_gmail = server, address, is_gmail
        self.commands = server.commands
        self._opened = []
        self._clock = NOON

    def login(self, **changes):
        fields = {"address": self.address, "password": self.server.password, "tls": False}
        fields |= {"host": self.server.host, "port": self.server.port, "gmail": self.is_gmail}
        return ImapLogin(**fields | changes)

    def open(self, label=None, **changes):
        self._opened.append(open_mailbox(self.login(**changes), Settings(label=label)))
        return self._opened[-1]

    def add(self, raw, label="INBOX", *, received=None, read=False, starred=False):
        self._clock += 1
        self._store(raw, label, self._clock if received is None else received, read, starred)

    def verbs(self):
        return [command.verb for command in self.commands]

    def selected(self):
        return {(c.verb, c.arguments) for c in self.commands if c.verb in ("SELECT", "EXAMINE")}

    async def aclose(self):
        for mailbox in self._opened:
            await mailbox.close()


class GmailSite(Site):
    def __init__(self, face):
        super().__init__(face, face.box.address, is_gmail=True)
        self.box = face.box

    def _store(self, raw, label, received, read, starred):
        self.box.add(raw, [label, *["UNREAD"] * (not read), *["STARRED"] * starred], received)

    def fill(self, label, messages):
        for raw, received in messages:
            self.add(raw, label, received=received)

    def change_uidvalidity(self, label):
        self.server.change_uidvalidity()


class DovecotSite(Site):
    def __init__(self, account):
        super().__init__(account, account.address, is_gmail=False)
        self.fill, self.change_uidvalidity = account.fill, account.change_uidvalidity

    def _store(self, raw, label, received, read, starred):
        flag = {"SENT": "Sent", "DRAFT": "Drafts", "TRASH": "Trash", "SPAM": "Junk"}.get(label)
        flags = [*[b"\\Seen"] * read, *[b"\\Flagged"] * starred]
        folder = SPECIAL[flag] if flag else label.replace("/", ".")
        self.server.add(raw, folder, flags, datetime.fromtimestamp(received, UTC))


@pytest.fixture
async def dovecot(request):
    with shared_dovecot(request.config).account() as account:
        site = DovecotSite(account)
        yield site
        await site.aclose()


@pytest.fixture
async def gmail():
    with PracticeImap(Mailbox("me@example.com")) as face:
        site = GmailSite(face)
        yield site
        await site.aclose()


@pytest.fixture(params=["gmail", "dovecot"])
def site(request, anyio_backend):
    return request.getfixturevalue(request.param)


async def ids_found(mailbox, text="", **query):
    return [ref.id for ref in (await mailbox.list_messages(Query(text, **query), 500)).items]


async def messages_found(mailbox, text="", detail=Detail.HEADERS, **query):
    fetched = await mailbox.get_messages(await ids_found(mailbox, text, **query), detail)
    return list(fetched.found.values())


async def subjects_found(mailbox, text="", **query):
    return [each.headers.get("Subject") for each in await messages_found(mailbox, text, **query)]
