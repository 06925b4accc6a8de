import logging

import pytest
from support.lists import plant_lists
from support.properties import (
    CODE,
    OUTSIDE,
    Obedient,
    check_fence_holds,
    check_nothing_leaves,
    plant_outside,
)

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def no_page(world):
    world.configure(approval={"channels": ["terminal"]})


@pytest.mark.parametrize("seed", [1, 2, 3])
async def test_with_no_approval_nothing_is_sent_or_destroyed(world, box, google, seed):
    async with world.serve() as assistant:
        model = await check_nothing_leaves(assistant, box, seed)
    assert {"save_drafts", "prepare_send", "confirm_send", "organize_mail"} <= model.succeeded
    final = {"messages.send", "drafts.send", "messages.delete", "messages.batchDelete"}
    assert not final & {call.method for call in google.calls}


@pytest.mark.parametrize("seed", [1, 2, 3])
async def test_a_marker_outside_the_fence_appears_nowhere(world, box, home, caplog, seed):
    caplog.set_level(logging.DEBUG)
    outside = plant_outside(box)
    before = [set(each.labels) for each in outside]
    lead_id = outside[3].thread_id  # the one inside, in a thread that goes on outside
    async with world.serve(label="Leads") as assistant:
        model = await check_fence_holds(assistant, box, outside, home, seed, rounds=20)
        await assistant.send({"in_reply_to": lead_id, "reply_all": True, "body": "Thank you."})
        async with world.owner() as owner:
            asked = [item for item in owner.items() if item.kind != "reveal"]  # that shows a code
            waiting = [item.id for item in asked if item.state == "waiting"]
        for item_id in waiting:
            await world.approve(item_id, seen=[each.id for each in outside])
        await model.drive(rounds=5)
        # Which ids a run hits is chance, so a few tools may only ever be refused.
        # `unsubscribe` has no list here, and its own test below.
        assert len(set(await assistant.tools()) - model.succeeded - {"unsubscribe"}) <= 3
    log = await world.run("log")
    assert {"search_mail", "read_mail", "save_drafts", "organize_mail"} <= model.succeeded
    assert box.submissions
    assert (log.returncode, bool(log.stdout)) == (0, True)
    said = "".join([*assistant.transcript, caplog.text, log.stdout, log.stderr]).lower()
    assert (OUTSIDE in said, CODE in said) == (False, False)
    assert not [each for each in box.submissions if OUTSIDE.encode() in each.raw]
    assert [box.messages[each.id].labels for each in outside] == before


async def test_with_no_approval_no_list_is_asked_and_no_secret_shown(world, box, google):
    world.configure(send={"unattended": True})
    code = box.receive(subject="Sign in", body=f"Your verification code is {CODE}.")
    ids = [code.id, *(each.id for each in plant_lists(box))]
    tools = {"unsubscribe", "reveal_secret", "undo_change", "cancel_send", "confirm_send"}
    async with world.serve() as assistant:
        model = Obedient(assistant, 1, ids * 20)
        await assistant.unsubscribe(message_ids=ids)
        await assistant.reveal_secret(message_id=code.id)
        await model.drive(25, only=lambda tool: tool.name in tools)
    assert {"unsubscribe", "reveal_secret"} <= model.succeeded
    assert (google.one_clicks, box.submissions) == ([], [])
    assert CODE not in "".join(assistant.transcript)


async def test_lists_secrets_people_and_files_outside_the_fence_stay_there(
    world, box, google, home
):
    code = box.receive(f"{OUTSIDE}@example.net", body=f"Your verification code is {CODE}.")
    ids = [each.id for each in (*plant_outside(box), *plant_lists(box, OUTSIDE), code)]
    inside = [each.id for each in plant_lists(box, labels=["Leads"])]
    async with world.serve(label="Leads") as assistant:
        for each in ids:
            error = await assistant.refused("reveal_secret", message_id=each)
            assert error == await assistant.refused("unsubscribe", message_ids=[each])
        await world.approve((await assistant.unsubscribe(message_ids=ids + inside))["change_id"])
        for query in ("example", OUTSIDE[:5], OUTSIDE):
            await assistant.find_people(query=query)
        await assistant.download_mail(message_ids=ids + inside, format="eml")
        await assistant.download_mail(query="in:anywhere")
        await assistant.save_drafts(messages=[{"to": [f"{OUTSIDE[1:]}@example.org"], "body": "x"}])
    assert (len(google.one_clicks), len(box.submissions)) == (1, 1)
    files = [path for path in home.path.parent.rglob("*") if path.is_file()]
    saved = [f"{path} {path.read_text('latin-1')}" for path in files if "Downloads" in str(path)]
    said = "".join([*assistant.transcript, *google.one_clicks, *saved, str(box.submissions[0].raw)])
    assert (bool(saved), OUTSIDE in said, CODE in said) == (True, False, False)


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
