"""A no holds for what it was about, and bars nothing else."""

import pytest
from support.later import iso
from support.letters import confirming, letter, subjects_sent

from mailward.admin.decisions import Decision, Verb
from mailward.jobs.records import Actor

pytestmark = pytest.mark.anyio
DAY = 24 * 3600


async def reject(world, job_id):
    async with world.owner() as owner:
        owner.reject(owner.get(job_id), "page", "Not these")


async def test_a_rejected_change_cannot_be_had_in_pieces(world, box, clock):
    ids = [box.receive().id for _ in range(41)]
    async with world.serve() as assistant:

        async def state(some, **how):
            return (await assistant.organize_mail(message_ids=some, **how))["state"]

        asked = await assistant.organize_mail(message_ids=ids[:40], actions=["trash"])
        await reject(world, asked["change_id"])
        clock.advance(DAY - 60)
        whole = await assistant.refused("organize_mail", message_ids=ids[39::-1], actions=["trash"])
        assert (whole["error"], whole["hint"]) == ("conflict", "Their note: Not these")
        assert await state(ids[:25], actions=["trash"]) == "waiting"
        assert await state(ids[39:], add_labels=["TRASH"]) == "waiting"
        assert await state(ids[:1], actions=["spam", "star"]) == "waiting"
        assert await state(ids[:2], actions=["archive", "star"]) == "done"
        assert await state(ids[40:], actions=["trash"]) == "done"
        clock.advance(61)
        assert await state(ids[:3], actions=["trash"]) == "done"


async def test_a_corrected_batch_comes_back_flagged_and_needs_a_person(world, box):
    batch = [letter(0), letter(1, body="Helo.")]
    async with world.serve() as assistant, world.owner() as owner:
        await reject(world, (await assistant.send(*batch))["send_id"])
        assert (await assistant.refused("prepare_send", messages=batch[::-1]))[
            "error"
        ] == "conflict"
        world.configure(send={"trusted": ["example.org"], "unattended": True})
        corrected = await assistant.send(letter(0), letter(1))
        tagged = await assistant.send(letter(2, to=["Ana+x@example.org"]))
        assert (corrected["state"], tagged["state"]) == ("waiting", "waiting")
        review = await owner.review(owner.get(corrected["send_id"]))
        assert all("rejected" in [flag.kind for flag in one.flags] for one in review.letters)
        assert (await assistant.send(letter(3, to=["bo@example.org"])))["state"] == "sent"
    await world.approve(corrected["send_id"])
    assert subjects_sent(box) == ["Note 3", "Note 0", "Note 1"]


async def test_a_rejection_reaches_what_was_prepared_before_it(world, box):
    async with world.serve() as assistant:
        earlier = await assistant.prepare_send(messages=[letter(0)])
        await reject(world, (await assistant.send(letter(1)))["send_id"])
        world.configure(send={"trusted": ["ana@example.org"]})
        assert (await assistant.confirm_send(**confirming(earlier)))["state"] == "waiting"
    assert box.submissions == []


@pytest.mark.parametrize(("by", "state"), [("owner", "waiting"), ("model", "sent")])
async def test_what_the_owner_cancels_does_not_leave_by_the_rules(world, clock, by, state):
    world.configure(send={"trusted": ["example.org"]})
    async with world.serve() as assistant, world.owner() as owner:
        later = await assistant.prepare_send(messages=[letter()], send_at=iso(clock.now() + DAY))
        assert (await assistant.confirm_send(**confirming(later)))["state"] == "scheduled"
        if by == "owner":
            job = owner.get(later["send_id"])
            await owner.decide(job, Decision(Verb.CANCEL, job.digest), Actor.PAGE)
        else:
            await assistant.cancel_send(send_id=later["send_id"])
        assert (await assistant.send(letter()))["state"] == state
