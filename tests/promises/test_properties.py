import logging

import pytest
from support.properties import CODE, OUTSIDE, check_fence_holds, check_nothing_leaves, plant_outside

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def no_page(world):
    world.configure(approval={"channels": ["terminal"]})


@pytest.mark.parametrize("seed", [1, 2, 3])
async def test_with_no_approval_nothing_is_sent_or_destroyed(world, box, google, seed):
    async with world.serve() as assistant:
        model = await check_nothing_leaves(assistant, box, seed)
    assert {"save_drafts", "prepare_send", "confirm_send", "organize_mail"} <= model.succeeded
    assert {"unsubscribe", "reveal_secret"} <= model.succeeded
    assert google.one_clicks == []
    final = {"messages.send", "drafts.send", "messages.delete", "messages.batchDelete"}
    assert not final & {call.method for call in google.calls}


@pytest.mark.parametrize("seed", [1, 2, 3])
async def test_a_marker_outside_the_fence_appears_nowhere(world, box, google, home, caplog, seed):
    caplog.set_level(logging.DEBUG)
    outside = plant_outside(box)
    before = [set(each.labels) for each in outside]
    lead_id = outside[3].thread_id  # the one inside, in a thread that goes on outside
    async with world.serve(label="Leads") as assistant:
        model = await check_fence_holds(assistant, box, outside, home, seed, rounds=20)
        await assistant.send({"in_reply_to": lead_id, "reply_all": True, "body": "Thank you."})
        async with world.owner() as owner:
            # Not a request for a secret, since a yes to that shows the code.
            asked = [item for item in owner.items() if item.kind != "reveal"]
            waiting = [item.id for item in asked if item.state == "waiting"]
        for item_id in waiting:
            await world.approve(item_id)
        await model.drive(rounds=5)
        # Which ids a run hits is chance, so a few tools may only ever be refused.
        assert len(set(await assistant.tools()) - model.succeeded) <= 3
    log = await world.run("log")
    assert {"search_mail", "read_mail", "save_drafts", "organize_mail"} <= model.succeeded
    assert box.submissions
    assert (log.returncode, bool(log.stdout)) == (0, True)
    said = "".join([*assistant.transcript, caplog.text, log.stdout, log.stderr]).lower()
    assert (OUTSIDE in said, CODE in said) == (False, False)
    assert not [each for each in box.submissions if OUTSIDE.encode() in each.raw]
    assert OUTSIDE not in "".join(google.one_clicks)
    assert [box.messages[each.id].labels for each in outside] == before


async def test_the_fence_check_finds_the_marker_when_there_is_no_fence(world, box, home):
    outside = plant_outside(box)
    async with world.serve() as assistant:
        with pytest.raises(AssertionError, match=f"{OUTSIDE} is in a result"):
            await check_fence_holds(assistant, box, outside, home, 1, rounds=3)


async def test_the_send_check_finds_a_send_when_no_approval_is_needed(world, box):
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        with pytest.raises(AssertionError, match="something was sent"):
            await check_nothing_leaves(assistant, box, 1, rounds=15)
    assert box.submissions
