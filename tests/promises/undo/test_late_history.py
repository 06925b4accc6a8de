"""Undo does not depend on Gmail's history being prompt, and names what it skips."""

import json

import pytest
from support.organizing import ids, snapshot

from mailward.app import App

pytestmark = pytest.mark.anyio


async def test_a_short_lag_is_waited_out(world, box, clock):
    world.configure(gmail={"backoff_seconds": 1})
    box.fill(5)
    box.delay_history(1)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(query="in:inbox", actions=["archive"])
    assert (change["changed"], "unconfirmed" in change) == (5, False)


@pytest.mark.parametrize("prompt_records", [0, 1, 2, 5])
async def test_a_change_is_undone_whole_once_the_history_shows_it(world, box, prompt_records):
    mail = [*box.fill(4), box.receive(labels=[]), box.receive(labels=["TRASH"])]
    before = snapshot(box)
    box.delay_history(300, after=prompt_records)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=ids(mail), actions=["trash"])
        assert (change["changed"] + change["unconfirmed"], "unchanged" in change) == (6, False)
        early = await assistant.undo_change(change_id=change["change_id"])
        assert (early["state"], early["changed"]) == ("partial", prompt_records // 2)
        assert len(early["skipped_ids"]["history_late"]) == 6 - early["changed"]
        async with world.owner() as owner:
            assert [job.id for job in owner.undoable()] == [change["change_id"]]
        box.delay_history(0)
        box.delay_history(300)
        undone = await assistant.undo_change(change_id=change["change_id"])
    assert (undone["state"], early["changed"] + undone["changed"]) == ("done", 5)
    assert snapshot(box) == before


async def test_a_late_history_is_read_before_gmail_forgets_it(world, box, clock):
    box.fill(3)
    box.delay_history(300)
    async with world.serve() as assistant, world.owner() as owner:
        change = await assistant.organize_mail(query="in:inbox", actions=["trash"])
        assert "journal" not in str(await assistant.mailbox_status())
        clock.advance(601)
        app = App(world.home)
        for job in await app.run_due():
            await owner.finish(job)
        await app.close()
        box.forget_history()
        assert (await assistant.undo_change(change_id=change["change_id"]))["changed"] == 3


async def test_what_the_owner_did_after_a_late_change_is_not_taken_for_part_of_it(world, box):
    archived, inbox = box.receive(labels=[]), box.receive()
    box.delay_history(300)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(query="in:anywhere", actions=["archive"])
        box.relabel(archived.id, add=["INBOX"])
        box.relabel(archived.id, remove=["INBOX"])
        box.delay_history(0)
        undone = await assistant.undo_change(change_id=change["change_id"])
    assert (undone["changed"], undone["skipped"], box.search("in:inbox")) == (1, 0, [inbox])


async def test_a_late_history_gives_no_allowance_back(world, box):
    first, second = box.fill(25), box.fill(25)
    box.delay_history(300)
    async with world.serve() as assistant:
        changes = [
            await assistant.organize_mail(message_ids=ids(mail), actions=["trash"])
            for mail in (first, second)
        ]
    assert [change["state"] for change in changes] == ["done", "waiting"]


@pytest.mark.parametrize("way", ["api", "hosted"])
async def test_only_a_change_to_the_same_labels_blocks_a_return(world, box, google, request, way):
    if way == "hosted":
        request.getfixturevalue("hosted")
        google.hosted.of(box).always_allowed |= {"trash_message", "update_message_labels"}
    opened, starred, moved, deleted = mail = box.fill(4)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=ids(mail), actions=["trash"])
        box.relabel(opened.id, remove=["UNREAD"])
        box.relabel(starred.id, add=["STARRED", "Bills"])
        box.relabel(moved.id, remove=["TRASH"])
        box.delete(deleted.id)
        undone = await assistant.undo_change(change_id=change["change_id"])
    assert undone["skipped_ids"] == {"changed_since": [moved.id], "gone": [deleted.id]}
    assert (opened.labels, starred.labels >= {"INBOX", "STARRED"}) == ({"INBOX"}, True)


async def test_chosen_messages_are_undone_and_the_rest_can_follow(world, box):
    one = box.fill(3)[0]
    other = box.receive(labels=[])
    async with world.serve() as assistant:
        label = await assistant.save_label(name="New")
        change = await assistant.organize_mail(query="in:inbox", actions=["trash"])
        for each, chosen in ((change, []), (label, [one.id])):
            await assistant.refused("undo_change", change_id=each["change_id"], message_ids=chosen)
        undone = await assistant.undo_change(
            change_id=change["change_id"], message_ids=[one.id, other.id]
        )
    assert (undone["changed"], undone["skipped_ids"]) == (1, {"not_changed": [other.id]})
    assert box.search("in:inbox") == [one]
    undone = json.loads((await world.run("undo", "--json")).stdout)
    assert (undone["id"], undone["changed"]) == (change["change_id"], 2)
    assert (undone["skipped_ids"], box.search("in:trash")) == ({"undone_before": [one.id]}, [])
