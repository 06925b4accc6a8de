"""At most one submission, whatever Gmail or the model does."""

import asyncio

import pytest
from support.harness import eventually
from support.later import MINUTE, run_due
from support.letters import confirming, letter, subjects_sent

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def unattended(world):
    world.configure(send={"unattended": True})


def attempts(google):
    return sum(call.method == "messages.send" for call in google.calls)


async def test_preparing_again_gives_the_twin_then_a_conflict_then_a_new_send(world, box):
    async with world.serve() as one, world.serve() as other:
        first = await one.prepare_send(messages=[letter()])
        assert await other.prepare_send(messages=[letter()]) == first
        await one.confirm_send(**confirming(first))
        assert (await other.refused("prepare_send", messages=[letter()]))["error"] == "conflict"
        in_a_batch = await other.refused("prepare_send", messages=[letter(1), letter()])
        assert in_a_batch["error"] == "conflict"
        world.age(601)
        assert (await other.send(letter()))["state"] == "sent"
    assert len(box.submissions) == 2


async def test_a_message_staged_in_two_batches_leaves_once(world, box):
    async with world.serve() as assistant:
        first = await assistant.prepare_send(messages=[letter(0), letter(1)])
        second = await assistant.prepare_send(messages=[letter(1), letter(2)])
        await assistant.confirm_send(**confirming(first))
        world.age(1200)
        send = await assistant.confirm_send(**confirming(second))
    assert [each["state"] for each in send["messages"]] == ["failed", "sent"]
    assert subjects_sent(box) == ["Note 0", "Note 1", "Note 2"]


async def test_confirming_many_times_at_once_sends_once(world, box, google):
    google.stall("messages.send", 0.2)
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        calls = [assistant.confirm_send(**confirming(prepared)) for _ in range(8)]
        assert {send["state"] for send in await asyncio.gather(*calls)} == {"sent"}
    assert attempts(google) == 1


@pytest.mark.parametrize("fault", ["drop", "stall", "fail"])
async def test_a_lost_answer_is_settled_from_sent(world, box, google, fault):
    world.configure(gmail={"timeout_seconds": 2})
    detail = {"stall": {"seconds": 3}, "fail": {"status": 503}}.get(fault, {})
    getattr(google, fault)("messages.send", when="after", **detail)
    async with world.serve() as assistant:
        send = await assistant.send(letter())
    assert (send["state"], attempts(google)) == ("sent", 1)
    assert send["messages"][0]["message_id"] == box.submissions[0].message.id


async def test_mail_that_shows_in_sent_late_is_unknown_until_it_does(world, box, google):
    box.hold_sent()
    google.drop("messages.send", when="after")
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        for _ in range(2):
            assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "unknown"
        assert (await assistant.refused("prepare_send", messages=[letter()]))["error"] == "conflict"
        box.release_sent()
        assert (await assistant.list_outbox())["sends"][0]["state"] == "sent"
    assert attempts(google) == 1


async def test_not_found_in_sent_stays_unknown_until_the_owner_settles_it(world, box, google):
    google.drop("messages.send", when="before")
    async with world.serve() as assistant:
        send = await assistant.send(letter())
        world.age(3 * 24 * 3600)
        assert (await assistant.list_outbox())["sends"][0]["state"] == "unknown"
        assert (await assistant.refused("prepare_send", messages=[letter()]))["error"] == "conflict"
        async with world.owner() as owner:
            owner.settle(owner.get(send["send_id"]), False, "terminal")
        assert box.submissions == []
        assert (await assistant.send(letter()))["state"] == "sent"
    assert len(box.submissions) == 1


@pytest.mark.parametrize("status", [400, 403])
async def test_a_definite_refusal_is_failed_and_is_not_retried(world, box, google, status):
    google.fail("messages.send", status, "forbidden", "Delegation denied")
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        for _ in range(2):
            send = await assistant.confirm_send(**confirming(prepared))
        assert (send["state"], attempts(google)) == ("failed", 1)
        assert send["messages"][0]["error"]
        assert (await assistant.send(letter()))["state"] == "sent"


@pytest.mark.parametrize("login", ["expired", "revoked"])
async def test_a_login_that_ends_just_before_the_send_leaves_it_approved(world, box, google, login):
    if login == "expired":
        google.fail("messages.send", 401)
    else:
        google.on("getProfile", lambda call: google.revoke(box), when="after", times=1)
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        refusal = await assistant.refused("confirm_send", **confirming(prepared))
    assert "stays approved" in refusal["hint"] and box.submissions == []
    world.connect(box)
    world.age(MINUTE)
    await run_due(world)
    assert len(box.submissions) == 1


async def test_a_dead_login_spends_nothing_and_the_send_can_go_on_later(world, box, google):
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        google.revoke(box)
        refusal = await assistant.refused("confirm_send", **confirming(prepared))
        assert (refusal["error"], attempts(google)) == ("auth", 0)
        world.connect(box)
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "sent"


async def test_an_outage_stops_a_batch_and_the_rest_resumes_without_repeats(world, box, google):
    google.fail("messages.send", status=500, skip=1, times=2)
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter(n) for n in range(5)])
        first = await assistant.confirm_send(**confirming(prepared))
        second = await assistant.confirm_send(**confirming(prepared))
    assert [each["state"] for each in first["messages"]][2:] == ["unknown", "waiting", "waiting"]
    assert [each["state"] for each in second["messages"]][2:] == ["unknown", "sent", "sent"]
    assert (subjects_sent(box), attempts(google)) == (["Note 0", "Note 3", "Note 4"], 5)


async def test_cancelling_a_running_batch_stops_what_has_not_begun(world, box, google):
    google.stall("messages.send", 1, when="after")
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter(n) for n in range(3)])
        running = asyncio.create_task(assistant.confirm_send(**confirming(prepared)))
        await eventually(lambda: box.submissions)
        await assistant.cancel_send(send_id=prepared["send_id"])
        send = await running
    assert [each["state"] for each in send["messages"]] == ["sent", "cancelled", "cancelled"]
    assert (send["state"], len(box.submissions)) == ("partial", 1)


async def test_a_client_that_gives_up_does_not_cut_a_batch_short(world, box, google):
    google.stall("messages.send", 0.3, when="after")
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter(n) for n in range(3)])
        running = asyncio.create_task(assistant.confirm_send(**confirming(prepared)))
        await eventually(lambda: box.submissions)
        running.cancel()
        await eventually(lambda: len(box.submissions) == 3)
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "sent"


async def test_a_forward_sent_from_its_draft_does_not_leave_again_as_a_letter(world, box):
    world.configure(send={"unattended": True})
    forward = {"forward": box.receive().id, "to": ["bo@example.org"], "body": "FYI"}
    async with world.serve() as assistant:
        (draft,) = (await assistant.save_drafts(messages=[forward]))["drafts"]
        await assistant.send({"draft_id": draft["draft_id"]})
        assert (await assistant.refused("prepare_send", messages=[forward]))["error"] == "conflict"
    assert len(box.submissions) == 1
