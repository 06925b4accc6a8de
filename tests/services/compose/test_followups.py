"""Follow-ups that stop themselves."""

import pytest
from support.later import DAY, HOUR, iso, run_due, schedule
from support.letters import letter

pytestmark = pytest.mark.anyio
ANA, DAEMON = "Ana <ana@example.org>", "Mail Delivery Subsystem <mailer-daemon@googlemail.com>"
FAILED = {"X-Failed-Recipients": "ana@example.org"}

SKIPS = {
    "an answer": lambda box, asked: box.receive(ANA, reply_to=asked),
    "a new thread": lambda box, asked: box.receive(ANA, subject="Something else"),
    "in Spam": lambda box, asked: box.receive(ANA, subject="Yes!", labels=["SPAM"]),
    "a bounce": lambda box, asked: box.receive(DAEMON, reply_to=asked, headers=FAILED),
}
NO_ANSWERS = {
    "silence": lambda box, asked: None,
    "out of office": lambda box, asked: box.receive(
        ANA, reply_to=asked, headers={"Auto-Submitted": "auto-replied"}
    ),
    "a like address": lambda box, asked: box.receive("diana@example.org", subject="Hi"),
    "another's bounce": lambda box, asked: box.receive(
        DAEMON, body="bo@example.org", headers={"X-Failed-Recipients": "bo@example.org"}
    ),
}


async def follow_up(world, box, clock, happens, labels=(), **options):
    """Schedule a nudge, let something happen, and return the job after its time."""
    box.receive(ANA, subject="Long ago", received=clock.now() - 9 * DAY)
    asked = box.write(ANA, subject="Offer", received=clock.now() - DAY, labels=labels)
    nudge = {"in_reply_to": asked.id, "body": "Any news?"}
    send_id = await schedule(world, nudge, send_at=iso(clock.now() + 3 * DAY), **options)
    clock.advance(HOUR)
    happens(box, asked)
    clock.advance(3 * DAY - HOUR)
    await run_due(world)
    async with world.owner() as owner:
        return owner.get(send_id)


@pytest.mark.parametrize("what", SKIPS)
async def test_it_is_skipped(world, box, clock, what):
    job = await follow_up(world, box, clock, SKIPS[what], unless_answered=True)
    assert (job.state, box.submissions) == ("skipped", [])


@pytest.mark.parametrize("what", NO_ANSWERS)
async def test_it_leaves(world, box, clock, what):
    job = await follow_up(world, box, clock, NO_ANSWERS[what], unless_answered=True)
    assert (job.state, len(box.submissions)) == ("sent", 1)


@pytest.mark.parametrize(("what", "state"), [("a new thread", "skipped"), ("silence", "sent")])
async def test_the_hosted_server_tells_an_answer(world, box, clock, hosted, what, state):
    job = await follow_up(world, box, clock, (SKIPS | NO_ANSWERS)[what], unless_answered=True)
    assert job.state == state


async def test_an_answer_outside_the_fence_counts(world, box, clock):
    world.configure(label="Leads")
    job = await follow_up(world, box, clock, SKIPS["a new thread"], ["Leads"], unless_answered=True)
    assert (job.state, box.submissions) == ("skipped", [])


async def test_without_it_an_answered_thread_goes_back_to_the_owner(world, box, clock):
    job = await follow_up(world, box, clock, SKIPS["an answer"])
    assert (job.state, box.submissions) == ("waiting", [])


async def test_a_new_thread_is_not_begun_to_an_address_that_bounced(world, box, clock):
    box.receive(DAEMON, body="ana@example.org was not found.", headers=FAILED)
    letters = letter(), letter(1, to=["bo@example.org"])
    send_id = await schedule(world, *letters, unless_answered=True)
    async with world.owner() as owner:
        job = owner.get(send_id)
        skipped, sent = owner.outcomes(job)
    assert (job.state, skipped.state, sent.state) == ("sent", "skipped", "sent")
    assert "bounced" in skipped.note


async def test_it_does_not_leave_while_the_answers_cannot_be_checked(world, google, box, clock):
    def outage(box, asked):
        google.fail("messages.list", 503, times=1000)

    await follow_up(world, box, clock, outage, unless_answered=True)
    assert box.submissions == []
    google.clear_faults()
    clock.advance(600)
    await run_due(world)
    assert len(box.submissions) == 1
