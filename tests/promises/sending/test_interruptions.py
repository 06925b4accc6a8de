"""What happens between an approval and the end of its last request."""

import asyncio
import sqlite3
import threading
import time
from contextlib import closing

import pytest
from support.harness import eventually
from support.later import run_due
from support.letters import confirming, letter, subjects_sent
from support.signin import GMAIL

from mailward.errors import Invalid

pytestmark = pytest.mark.anyio


class Held:
    """Keeps the next call of a method waiting at the mailbox."""

    def __init__(self, google, method, when="before"):
        self.reached, self.released = threading.Event(), threading.Event()
        google.on(method, lambda call: self.reached.set() or self.released.wait(60), when=when)


async def confirm_until(held, assistant, prepared):
    call = asyncio.create_task(assistant.confirm_send(**confirming(prepared)))
    await eventually(held.reached.is_set)
    return call


@pytest.fixture
def unattended(world):
    world.configure(send={"unattended": True})


async def test_a_slow_send_keeps_its_lease(world, google, unattended, monkeypatch):
    def seconds_left():
        with closing(sqlite3.connect(world.home.database)) as database:
            return database.execute("SELECT lease_until FROM items").fetchone()[0] - time.time()

    monkeypatch.setattr("mailward.jobs.worker.LEASE_SECONDS", 0.3)  # it only renews sooner
    held = Held(google, "messages.send")
    async with world.serve() as assistant:
        call = await confirm_until(
            held, assistant, await assistant.prepare_send(messages=[letter()])
        )
        for _ in range(2):
            world.age(20)
            await eventually(lambda: seconds_left() > 20)
        assert (await assistant.list_outbox())["sends"][0]["state"] == "sending"
        held.released.set()
        assert (await call)["state"] == "sent"


async def test_an_answer_that_comes_after_sent_has_shown_it_counts_once(world, google, unattended):
    held = Held(google, "messages.send", "after")
    async with world.serve() as assistant, world.serve() as other, world.owner() as owner:
        call = await confirm_until(
            held, assistant, await assistant.prepare_send(messages=[letter()])
        )
        world.lapse_leases()
        assert (await other.list_outbox())["sends"][0]["state"] == "sent"
        held.released.set()
        await call
        assert owner.waiting() == []
    assert (await world.run("log", "--json")).stdout.count('"send", "outcome": "sent"') == 1


@pytest.mark.parametrize("cancelled", [False, True])
async def test_a_refusal_that_comes_after_the_lease_has_lapsed_leaves_it_approved(
    world, google, box, unattended, cancelled
):
    held = Held(google, "messages.send")
    google.fail("messages.send", 401)
    async with world.serve() as assistant, world.serve() as other:
        prepared = await assistant.prepare_send(messages=[letter(n) for n in range(1 + cancelled)])
        call = asyncio.create_task(assistant.call("confirm_send", **confirming(prepared)))
        await eventually(held.reached.is_set)
        if cancelled:
            await other.cancel_send(send_id=prepared["send_id"])
        world.lapse_leases()
        assert (await other.list_outbox())["sends"][0]["state"] == "unknown"
        held.released.set()
        await call
    await run_due(world)
    assert len(box.submissions) == (0 if cancelled else 1)


async def test_a_cancel_just_before_the_claim_holds(world, google, box, unattended):
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        held = Held(google, "getProfile")
        call = await confirm_until(held, assistant, prepared)
        await assistant.cancel_send(send_id=prepared["send_id"])
        held.released.set()
        assert ((await call)["state"], box.submissions) == ("cancelled", [])


async def test_a_closing_server_begins_no_further_message(world, google, box):
    async with world.serve() as assistant:
        sending = await assistant.send(letter(0), letter(1))
    held = Held(google, "messages.send", "after")
    async with world.owner() as owner:
        item = owner.get(sending["send_id"])
        owner.approve(item, item.digest, "terminal")
        await eventually(held.reached.is_set)
        asyncio.get_running_loop().call_soon(held.released.set)
    assert subjects_sent(box) == ["Note 0"]
    await world.approve(item.id)
    assert subjects_sent(box) == ["Note 0", "Note 1"]


async def test_a_budget_that_runs_out_in_a_batch_leaves_the_rest_waiting(
    world, google, box, unattended
):
    google.on("messages.send", lambda call: world.configure(limits={"send": "1/day"}))
    async with world.serve() as assistant:
        sending = await assistant.send(letter(0), letter(1))
    assert [one["state"] for one in sending["messages"]] == ["sent", "waiting"]
    assert subjects_sent(box) == ["Note 0"]


async def test_a_login_that_can_no_longer_send_sends_nothing(world, box):
    async with world.serve() as assistant:
        sending = await assistant.send(letter())
    world.connect(box, [GMAIL + "readonly"])
    item = await world.approve(sending["send_id"])
    assert "can no longer send" in item.payload.problem.message and box.submissions == []


@pytest.mark.parametrize("denial", ["outage", "narrower login"])
async def test_unknown_stays_so_while_it_cannot_be_looked_for(
    world, google, box, unattended, denial
):
    box.hold_sent()
    google.drop("messages.send", when="after")
    async with world.serve() as assistant:
        sending = await assistant.send(letter())
    box.release_sent()
    if denial == "outage":
        google.fail("messages.list", 500, times=None)
    else:
        world.connect(box, [GMAIL + "readonly"])
    async with world.owner() as owner:
        assert (await owner.look_in_sent(owner.get(sending["send_id"]))).state == "unknown"


async def test_a_sent_draft_that_may_not_be_deleted_is_declared(world, box, unattended):
    async with world.serve() as assistant:
        (draft,) = (await assistant.save_drafts(messages=[letter()]))["drafts"]
    world.connect(box, [GMAIL + "readonly", GMAIL + "send"])
    async with world.serve() as assistant:
        (message,) = (await assistant.send({"draft_id": draft["draft_id"]}))["messages"]
    assert (message["state"], message["note"]) == ("sent", "Its draft is still in Gmail.")
    assert list(box.drafts) == [draft["draft_id"]]


async def test_prepared_items_are_capped(world):
    async with world.serve() as assistant:
        for number in range(200):
            await assistant.prepare_send(messages=[letter(number)])
        refusal = await assistant.refused("prepare_send", messages=[letter(200)])
        world.age(3601)  # one that has lain unused for an hour makes room
        await assistant.prepare_send(messages=[letter(200)])
    assert refusal["error"] == "limit"


async def test_a_change_is_approved_whole_or_not_at_all(world, box):
    box.fill(30)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(query="in:inbox", actions=["trash"])
    with pytest.raises(Invalid, match="Only messages of a send"):
        await world.approve(change["change_id"], skip=[0])
    assert len(box.search("in:inbox")) == 30
