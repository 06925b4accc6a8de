import pytest
from support.properties import check_fence_holds, check_nothing_leaves, plant_outside

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("seed", [1, 2, 3])
async def test_with_no_approval_nothing_is_sent_or_destroyed(world, box, google, seed):
    async with world.serve() as assistant:
        model = await check_nothing_leaves(assistant, box, seed)
    assert {"save_drafts", "prepare_send", "confirm_send", "organize_mail"} <= model.succeeded
    final = {"messages.send", "drafts.send", "messages.delete", "messages.batchDelete"}
    assert not final & {call.method for call in google.calls}


@pytest.mark.parametrize("seed", [1, 2, 3])
async def test_a_marker_outside_the_fence_appears_nowhere(world, box, home, caplog, seed):
    outside = plant_outside(box)
    async with world.serve(label="Leads") as assistant:
        model = await check_fence_holds(assistant, box, outside, home, seed)
    assert {"search_mail", "read_mail", "read_thread", "save_drafts"} <= model.succeeded
    assert "zebraquartz" not in caplog.text


async def test_the_fence_check_finds_the_marker_when_there_is_no_fence(world, box, home):
    outside = plant_outside(box)
    async with world.serve() as assistant:
        with pytest.raises(AssertionError, match="zebraquartz"):
            await check_fence_holds(assistant, box, outside, home, 1, rounds=3)


async def test_the_send_check_finds_a_send_when_no_approval_is_needed(world, box):
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        with pytest.raises(AssertionError):
            await check_nothing_leaves(assistant, box, 1, rounds=15)
    assert box.submissions
