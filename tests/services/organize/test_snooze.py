"""Snoozing mail, and its return."""

import pytest
from support.later import DAY, HOUR, MINUTE, iso, run_due
from support.organizing import approved, ids, names

pytestmark = pytest.mark.anyio
ASLEEP, BACK = {"Snoozed by Mailward"}, {"INBOX", "UNREAD"}


async def snooze(world, until, *messages):
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=ids(messages), snooze_until=iso(until))
        return await approved(world, assistant, change) if change["state"] == "waiting" else change


async def after(world, clock, seconds):
    clock.advance(seconds)
    await run_due(world)


async def test_it_comes_back_unread_at_its_time(world, box, clock, via):
    message = box.receive(labels=["INBOX"])
    result = await snooze(world, clock.now() + 2 * DAY, message)
    assert (result["state"], names(box, message)) == ("done", ASLEEP)
    assert "mailward daemon install" in result["hint"]
    await after(world, clock, 2 * DAY - MINUTE)
    assert names(box, message) == ASLEEP
    await after(world, clock, MINUTE)
    assert names(box, message) == BACK


async def test_a_reply_ends_it_at_once_for_that_thread_alone(world, box, clock):
    answered, away, silent = (box.receive(subject=str(n), labels=["INBOX"]) for n in range(3))
    await snooze(world, clock.now() + 9 * DAY, answered, away, silent)
    await after(world, clock, HOUR)
    box.receive(reply_to=answered)
    box.receive(reply_to=away, headers={"Auto-Submitted": "auto-replied"})
    await after(world, clock, 30)
    assert [names(box, each) for each in (answered, away, silent)] == [BACK, ASLEEP, ASLEEP]
    box.relabel(answered.id, remove=BACK)
    await after(world, clock, 9 * DAY)
    assert [names(box, each) for each in (answered, away, silent)] == [set(), BACK, BACK]


async def test_it_ends_late_and_without_organize(world, box, clock):
    message = box.receive(labels=["INBOX"])
    await snooze(world, clock.now() + 30 * DAY, message)
    world.configure(deny=["organize"])
    await after(world, clock, 100 * DAY)
    assert names(box, message) == BACK


async def test_a_pause_and_an_outage_only_delay_it(world, google, box, clock):
    message = box.receive(labels=["INBOX"])
    await snooze(world, clock.now() + DAY, message)
    world.pause()
    await after(world, clock, DAY)
    world.pause(False)
    google.fail("*", 503, times=1000)
    await after(world, clock, HOUR)
    assert names(box, message) == ASLEEP
    google.clear_faults()
    await after(world, clock, HOUR)
    assert names(box, message) == BACK


async def test_what_was_undone_or_moved_by_the_owner_is_left_alone(world, box, clock):
    undone, trashed, freed = (box.receive(labels=["INBOX"]) for _ in range(3))
    change = await snooze(world, clock.now() + DAY, undone)
    await snooze(world, clock.now() + DAY, trashed, freed)
    async with world.serve() as assistant:
        await assistant.undo_change(change_id=change["change_id"])
    box.relabel(trashed.id, add=["TRASH"])
    box.relabel(freed.id, remove=list(freed.labels))
    await after(world, clock, DAY)
    assert (undone.labels, freed.labels) == ({"INBOX"}, set())
    assert names(box, trashed) == ASLEEP | {"TRASH"}


async def test_the_latest_snooze_sets_the_time(world, box, clock):
    message = box.receive(labels=["INBOX"])
    await snooze(world, clock.now() + DAY, message)
    await snooze(world, clock.now() + 3 * DAY, message)
    await after(world, clock, 2 * DAY)
    assert names(box, message) == ASLEEP
    await after(world, clock, DAY)
    assert names(box, message) == BACK


async def test_it_counts_as_archiving_and_the_review_gives_the_time(world, box, clock):
    world.configure(time_zone="UTC")
    alert = box.receive("no-reply@accounts.google.com", labels=["INBOX"])
    async with world.serve() as assistant:
        too_far = {"message_ids": [alert.id], "snooze_until": iso(clock.now() + 31 * DAY)}
        assert "over 30 days" in (await assistant.refused("organize_mail", **too_far))["message"]
        until = iso(clock.now() + DAY)
        change = await assistant.organize_mail(message_ids=[alert.id], snooze_until=until)
        assert "security alert" in change["reasons"][0]
        async with world.owner() as owner:
            review = await owner.review(owner.get(change["change_id"]))
        assert review.title.startswith("Snooze 1 message until ")
        assert review.title.endswith(f"{until[11:16]} UTC")
        await approved(world, assistant, change)
    await after(world, clock, DAY)
    assert names(box, alert) == BACK


@pytest.mark.parametrize("fence", [None, "Leads"])
async def test_it_stays_out_of_needs_reply(world, box, clock, fence):
    message = box.receive(subject="Can you?", labels=["INBOX", "Leads"])

    async def needs_reply():
        async with world.serve(label=fence) as assistant:
            return len((await assistant.triage_mail(view="needs_reply"))["threads"])

    async with world.serve(label=fence) as assistant:
        until = iso(clock.now() + DAY)
        await assistant.organize_mail(thread_ids=[message.thread_id], snooze_until=until)
    assert await needs_reply() == 0
    await after(world, clock, DAY)
    assert await needs_reply() == 1
