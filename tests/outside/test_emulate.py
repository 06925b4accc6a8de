"""The REST adapter and sign-in against vercel-labs/emulate, which shares no author with them.

It is evidence for addresses, JSON shapes and round trips. It has no quota, batches, getProfile or
real search, and it drops X- headers, so those are checked only against the practice mailbox.
"""

import asyncio
import base64
import socket
import subprocess
import time
from dataclasses import replace
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import make_msgid
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from support.node import CACHE, find_node

from mailward.auth import oauth
from mailward.auth.accounts import Account, Accounts
from mailward.auth.client import OAuthClient
from mailward.auth.consent import IDENTITY_SCOPES, Consent
from mailward.auth.tokens import Tokens
from mailward.config import Capability, Settings
from mailward.errors import AuthFailed, Conflict, NotFound
from mailward.mail.mime.headers import subject_of
from mailward.mail.mime.parts import attachments_of
from mailward.mail.reading.render import render
from mailward.mail.types import INBOX, SENT, STARRED, TRASH, UNREAD, Criteria, Filter, Label
from mailward.policy.capabilities import FULL
from mailward.providers.gmail_api import open_mailbox
from mailward.providers.protocol import Detail, Query

pytestmark = pytest.mark.anyio

PROGRAM = CACHE / "emulate" / "node_modules" / "emulate" / "dist" / "index.js"
ME = "me@example.com"
SEED = f"google:\n  users: [{{email: {ME}, name: Me}}]\n"


@pytest.fixture
def emulator(home, tmp_path, monkeypatch):
    node = find_node()
    if not (node and PROGRAM.exists()):
        pytest.skip("the emulator is not installed; scripts/check-emulate installs it")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (tmp_path / "seed.yaml").write_text(SEED)
    options = f"start --service google --host 127.0.0.1 --port {port} --seed seed.yaml"
    process = subprocess.Popen(
        [node, PROGRAM, *options.split()], cwd=tmp_path, stdout=subprocess.DEVNULL
    )
    try:
        give_up = time.monotonic() + 30
        while not _listening(port):
            assert process.poll() is None and time.monotonic() < give_up, "it did not start"
            time.sleep(0.05)
        monkeypatch.setenv("MAILWARD_GOOGLE_URL", f"http://127.0.0.1:{port}")
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http:
            yield http
    finally:
        process.terminate()
        process.wait()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def consent_to(emulator, **tampered):
    """Pick the account on the emulator's page, as a person would."""
    client = OAuthClient("mailward.apps.googleusercontent.com", "secret")
    consent = Consent(client, [*IDENTITY_SCOPES, FULL], "http://127.0.0.1:1/oauth/callback")
    assert ME in emulator.get(consent.url).text
    form = dict(parse_qsl(urlsplit(consent.url).query)) | {"email": ME} | tampered
    redirect = emulator.post("/o/oauth2/v2/auth/callback", data=form).headers["location"]
    return consent.redeem(consent.answer_in(redirect))


@pytest.fixture
async def tokens(emulator, home):
    login = await consent_to(emulator)
    accounts = Accounts(home)
    accounts.save(Account(login.address, "api", login.scopes), login.secret, "file")
    return Tokens(accounts, ME)


@pytest.fixture
async def opened(tokens):
    mailbox, sender = open_mailbox(ME, tokens, frozenset(Capability), Settings())
    yield mailbox, sender
    await mailbox.close()


@pytest.fixture
def mailbox(opened):
    return opened[0]


@pytest.fixture
async def deliver(emulator, tokens):
    headers = {"Authorization": f"Bearer {await tokens.access_token()}"}

    def insert(raw):
        body = {"raw": base64.urlsafe_b64encode(raw).decode(), "labelIds": [INBOX, UNREAD]}
        return emulator.post("/gmail/v1/users/me/messages", json=body, headers=headers).json()

    return insert


def letter(subject, body="Hello.", sender="ana@example.org", to=ME, file=None):
    message = EmailMessage(SMTP)
    message["From"], message["To"], message["Subject"] = sender, to, subject
    message["Message-ID"] = make_msgid(domain="example.org")
    message.set_content(body)
    if file:
        message.add_attachment(file, "application", "octet-stream", filename="a.bin")
    return message.as_bytes()


async def test_sign_in_exchange_refresh_and_revocation(emulator):
    login = await consent_to(emulator)
    assert (login.address, FULL in login.scopes) == (ME, True)
    first = await login.access_token()
    assert await login.replace(first) != first
    await oauth.revoke(login.secret["refresh_token"])
    with pytest.raises(AuthFailed, match="no longer accepts"):
        await oauth.refresh(login.secret, "mailward connect")


async def test_a_code_made_for_another_challenge_is_refused(emulator):
    with pytest.raises(AuthFailed, match="sign-in code"):
        await consent_to(emulator, code_challenge="x" * 43)


async def test_listing_paging_and_reading_without_a_batch_endpoint(mailbox, deliver):
    ids = [deliver(letter(f"Note {n}", f"Body {n}", "pat@example.net"))["id"] for n in range(5)]
    query = Query("from:pat@example.net", (INBOX,))
    first = await mailbox.list_messages(query, 3)
    second = await mailbox.list_messages(query, 3, first.next_token)
    assert sorted(ref.id for ref in (*first.items, *second.items)) == sorted(ids)
    assert not second.next_token
    for detail in Detail:
        got = await mailbox.get_messages([*ids, "msg_unknown"], detail)
        assert list(got.found) == ids
        assert isinstance(got.missing["msg_unknown"], NotFound)
        assert all(UNREAD in message.labels for message in got.found.values())
    assert [render(m.root).text for m in got.found.values()] == [f"Body {n}" for n in range(5)]
    threads = await mailbox.get_threads((await mailbox.list_threads(query, 10)).items, Detail.FULL)
    subjects = [subject_of(thread.messages[0].headers) for thread in threads.found.values()]
    assert sorted(subjects) == [f"Note {n}" for n in range(5)]


async def test_files_and_raw_bytes(mailbox, deliver):
    data = b"\xfb\xff\x00" * 1000
    raw = letter("予約 ✓", file=data)
    message_id = deliver(raw)["id"]
    message = (await mailbox.get_messages([message_id], Detail.FULL)).found[message_id]
    assert subject_of(message.headers) == "予約 ✓"
    (part,) = attachments_of(message.root)
    both = await asyncio.gather(mailbox.get_part(message_id, part.id), mailbox.get_raw(message_id))
    assert both == [data, raw]


async def test_drafts(mailbox):
    before = (await mailbox.list_drafts(Query(), 50)).items
    ref = await mailbox.create_draft(letter("Offer", "Ten.", ME, "ana@example.org"), "")
    revised = letter("Offer", "Twelve.", ME, "ana@example.org")
    ref = await mailbox.replace_draft(ref.id, revised, ref.thread_id)
    assert (await mailbox.get_draft(ref.id)).raw == revised
    assert set((await mailbox.list_drafts(Query(), 50)).items) == {*before, ref}
    await mailbox.delete_draft(ref.id)
    with pytest.raises(NotFound):
        await mailbox.get_draft(ref.id)


async def test_sending_into_a_thread(opened, deliver):
    mailbox, sender = opened
    thread_id = deliver(letter("Plans"))["threadId"]
    raw = letter("Re: Plans", "Monday.", ME, "ana@example.org")
    await sender.preflight()
    ref = await sender.send(raw, thread_id)
    assert ref.thread_id == thread_id
    assert await mailbox.get_raw(ref.id) == raw
    assert ref in (await mailbox.list_messages(Query(label_ids=(SENT,)), 50)).items
    assert [alias.address.email for alias in await mailbox.aliases()] == [ME]


async def test_labels_history_trash_and_deletion(mailbox, deliver):
    delivered = deliver(letter("A"))
    message_id = delivered["id"]

    async def labels():
        return (await mailbox.get_messages([message_id], Detail.LABELS)).found[message_id].labels

    label = await mailbox.save_label(Label("", "Leads"))
    with pytest.raises(Conflict):
        await mailbox.save_label(Label("", "Leads"))
    label = replace(label, name="Clients", color=("#fb4c2f", "#ffffff"))
    assert await mailbox.save_label(label) == label
    assert label in await mailbox.labels()
    await mailbox.relabel([message_id], [label.id], [INBOX, UNREAD])
    assert await labels() == {label.id}
    events = (await mailbox.changes_since(delivered["historyId"])).events
    assert any(event.ref.id == message_id and event.added == {label.id} for event in events)
    await mailbox.delete_label(label.id)
    await mailbox.relabel([message_id], [TRASH], [])
    assert await labels() == {TRASH}
    await mailbox.delete_messages([message_id])
    assert list((await mailbox.get_messages([message_id], Detail.LABELS)).missing) == [message_id]


async def test_filters(mailbox):
    rule = Filter(Criteria(sender="news@example.net"), (STARRED,), (INBOX,))
    made = await mailbox.create_filter(rule)
    assert replace(rule, id=made.id) in await mailbox.filters()
    await mailbox.delete_filter(made.id)
    assert made not in await mailbox.filters()
