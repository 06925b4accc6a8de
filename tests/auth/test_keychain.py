"""A keychain that waits for a person, or that cannot be written."""

import asyncio
import threading

import keyring
import pytest
from keyring.backend import KeyringBackend

from mailward.auth import accounts
from mailward.auth.accounts import Accounts
from mailward.auth.vault import has_keychain

pytestmark = pytest.mark.anyio
DRAFT = [{"to": ["ann@example.org"], "subject": "Lunch", "body": "Friday?"}]


class Prompting(KeyringBackend):
    """Each read waits until `answered` is set."""

    priority = 5

    def __init__(self):
        self.entries, self.prompts, self.answered = {}, 0, threading.Event()

    def get_password(self, service, username):
        self.prompts += 1
        assert self.answered.wait(30)
        return self.entries.get(username)

    def set_password(self, service, username, password):
        self.entries[username] = password

    def delete_password(self, service, username):
        del self.entries[username]


@pytest.fixture
def keychain(monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", backend := Prompting())
    monkeypatch.setattr(accounts, "_BRIEF_SECONDS", 0.05)
    yield backend
    backend.answered.set()


def move_to_keychain(home, box):
    kept = Accounts(home)
    kept.save(kept.get(box.address), kept.secret(box.address), "keychain")


async def test_the_key_comes_with_the_login_in_one_read(world, box, keychain):
    move_to_keychain(world.home, box)
    keychain.answered.set()
    async with world.serve() as assistant:
        await assistant.search_mail()
        keychain.answered.clear()
        await assistant.save_drafts(messages=DRAFT)
    assert keychain.prompts == 1


async def test_an_open_prompt_holds_up_neither_other_calls_nor_the_database(
    world, google, box, keychain
):
    async with world.serve() as assistant:
        await assistant.prepare_send(messages=DRAFT)
    move_to_keychain(world.home, box)
    world.connect(work := google.account("work@example.com"))
    work.receive(subject="Rota")
    async with world.serve() as assistant:
        for _ in range(2):
            refusal = await assistant.refused("list_outbox", account=box.address)
            assert "prompt" in refusal["message"]
        assert (await assistant.search_mail(account=work.address))["threads"]
        world.pause(False)  # another connection writes
        assert keychain.prompts == 1
        keychain.answered.set()
        await assistant.search_mail(account=box.address)
        assert "Lunch" in str(await assistant.list_outbox(account=box.address))


def test_a_keychain_that_refuses_writes_does_not_count(keychain, monkeypatch):
    assert has_keychain() and not keychain.entries
    monkeypatch.setattr(keychain, "set_password", lambda *_: 1 / 0)
    assert not has_keychain()


async def test_the_wait_for_a_slow_keychain_is_not_on_the_event_loop(
    world, box, keychain, monkeypatch
):
    async with world.serve() as assistant:
        await assistant.prepare_send(messages=DRAFT)
    move_to_keychain(world.home, box)
    monkeypatch.setattr(accounts, "_BRIEF_SECONDS", 5)

    async def answer_the_prompt():  # which it can only while the loop runs
        while not keychain.prompts:
            await asyncio.sleep(0.01)
        keychain.answered.set()

    async with world.serve() as assistant:
        outbox, _ = await asyncio.gather(assistant.list_outbox(), answer_the_prompt())
    assert "Lunch" in str(outbox)
