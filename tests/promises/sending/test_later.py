"""Mail that is sent later or paced leaves at its approved times, under that day's rules."""

import asyncio
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from playwright.async_api import expect
from support.later import DAY, HOUR, MINUTE, iso, run_due, schedule, stage
from support.letters import confirming, letter, parsed, subjects_sent
from support.reviewing import console, press, shows_state
from support.signin import Running

from mailward.errors import Conflict

pytestmark = pytest.mark.anyio
BERLIN = ZoneInfo("Europe/Berlin")


def berlin(*fields):
    return datetime(*fields, tzinfo=BERLIN).timestamp()


@pytest.fixture
def march(world, clock):
    """The Friday before Berlin's clocks go forward."""
    world.configure(time_zone="Europe/Berlin")
    clock.set(berlin(2027, 3, 26, 17))


async def state_of(world, send_id):
    async with world.owner() as owner:
        return owner.get(send_id).state


@pytest.mark.parametrize("via", ["api", "hosted"], indirect=True)
async def test_it_leaves_at_the_owners_nine_after_a_clock_change(world, box, clock, march, via):
    async with world.serve() as assistant:
        prepared = await stage(assistant, letter(), send_at="2027-03-29T09:00")
        assert prepared["send_at"] == "2027-03-29T09:00:00+02:00"
        async with world.owner() as owner:
            review = await owner.review(owner.get(prepared["send_id"]))
        assert "It leaves on Mon 29 Mar 2027 at 09:00 CEST." in review.details
        await world.approve(prepared["send_id"])
        again = await assistant.confirm_send(**confirming(prepared))
        assert (again["state"], again["send_at"]) == ("scheduled", prepared["send_at"])
        assert "mailward daemon install" in again["hint"]
        (row,) = (await assistant.list_outbox())["sends"]
        assert (row["state"], row["send_at"]) == ("scheduled", prepared["send_at"])
    nine = datetime(2027, 3, 29, 7, tzinfo=UTC).timestamp()
    clock.set(nine - 10)
    await run_due(world)
    assert box.submissions == []
    clock.set(nine)
    await run_due(world)
    (submission,) = box.submissions
    if via == "api":  # the hosted server sets the date itself
        assert 0 <= parsedate_to_datetime(parsed(submission.raw)["Date"]).timestamp() - nine < 30
    assert await state_of(world, prepared["send_id"]) == "sent"


async def test_nothing_is_scheduled_without_the_owner(world, box, clock):
    async with world.serve() as assistant:
        prepared = await stage(assistant, letter(), send_at=iso(clock.now() + HOUR))
        other = await assistant.prepare_send(messages=[letter()], send_at=iso(clock.now() + DAY))
    assert other["digest"] != prepared["digest"]
    clock.advance(HOUR + 1)
    await run_due(world)
    assert (await state_of(world, prepared["send_id"]), box.submissions) == ("waiting", [])


@pytest.mark.parametrize(
    ("timing", "cause"),
    [
        ({"send_at": "2027-03-26T16:59"}, "in the past"),
        ({"send_at": "0001-01-01T00:00"}, "in the past"),
        ({"send_at": "2027-04-26T09:00"}, "over 30 days"),
        ({"send_at": "9999-12-31T23:59Z"}, "over 30 days"),
        ({"send_at": "2027-04-25T09:00", "spacing_seconds": DAY}, "over 30 days"),
        ({"send_at": "2027-03-28T02:30"}, "clock change skips"),
        ({"send_at": "2027-03-29"}, "not a date with a time"),
        ({"send_at": "tomorrow at 9"}, "not a date with a time"),
    ],
)
async def test_an_impossible_time_is_refused_by_name(world, march, timing, cause):
    async with world.serve() as assistant:
        refusal = await assistant.refused("prepare_send", messages=[letter(), letter(1)], **timing)
    assert cause in refusal["message"]


async def test_a_repeated_time_needs_its_offset(world, clock, march):
    clock.set(berlin(2027, 10, 29, 12))
    async with world.serve() as assistant:
        asked = {"messages": [letter()], "send_at": "2027-10-31T02:30"}
        refusal = await assistant.refused("prepare_send", **asked)
        assert "clock change repeats" in refusal["message"]
        assert "T02:30:00+02:00 or 2027-10-31T02:30:00+01:00" in refusal["hint"]
        prepared = await assistant.prepare_send(**asked | {"send_at": "2027-10-31T02:30+01:00"})
    assert prepared["send_at"] == "2027-10-31T02:30:00+01:00"


async def test_it_waits_a_whole_month(world, box, clock):
    send_id = await schedule(world, letter(), send_at=iso(clock.now() + 30 * DAY))
    for _ in range(3):
        assert (await state_of(world, send_id), box.submissions) == ("scheduled", [])
        clock.advance(10 * DAY)
        await run_due(world)
    assert subjects_sent(box) == ["Note 0"]


@pytest.mark.parametrize(("late", "sent"), [(59 * MINUTE, 1), (61 * MINUTE, 0), (9 * DAY, 0)])
async def test_after_a_long_sleep_it_goes_back_to_the_owner(world, box, clock, late, sent):
    send_id = await schedule(world, letter(), send_at=iso(clock.now() + HOUR))
    clock.advance(HOUR + late)
    await run_due(world)
    assert len(box.submissions) == sent
    if not sent:
        assert await state_of(world, send_id) == "waiting"
        assert (await world.approve(send_id)).state == "sent"


@pytest.mark.parametrize(
    "rules", [{"deny": ["send"]}, {"limits": {"send": "0/day"}}, {"dry_run": True}, "pause"]
)
async def test_that_days_rules_apply(world, box, clock, rules):
    send_id = await schedule(world, letter(), send_at=iso(clock.now() + DAY))
    world.pause() if rules == "pause" else world.configure(**rules)
    clock.advance(DAY)
    await run_due(world)
    if rules == "pause":
        world.pause(False)
    await run_due(world)
    assert box.submissions == []
    assert await state_of(world, send_id) == "waiting"


async def test_spacing_is_a_least_gap_also_when_running_late(world, google, box, clock):
    times = []
    google.on("messages.send", lambda call: times.append(clock.now()), times=4)
    start = int(clock.now()) + HOUR
    letters = map(letter, range(4))
    send_id = await schedule(world, *letters, send_at=iso(start), spacing_seconds=5 * MINUTE)
    clock.set(start + 30 * MINUTE)  # by their times, all four are due
    for _ in range(9):
        await run_due(world)
        clock.advance(2 * MINUTE)
        assert await state_of(world, send_id) == "scheduled"
    await run_due(world)
    assert subjects_sent(box) == [f"Note {number}" for number in range(4)]
    assert min(later - earlier for earlier, later in pairwise(times)) >= 5 * MINUTE


async def test_an_open_page_does_not_interrupt_a_paced_batch(world, box, clock):
    send_id = await schedule(world, letter(), letter(1), spacing_seconds=MINUTE)
    clock.advance(MINUTE)
    async with world.owner() as owner:
        owner.hold(owner.get(send_id))
    await run_due(world)
    assert len(box.submissions) == 2


async def test_a_scheduled_twin_is_a_duplicate(world, box, clock):
    async with world.serve() as assistant:
        first = await stage(assistant, letter(), send_at=iso(clock.now() + HOUR))
        second = await stage(assistant, letter(), send_at=iso(clock.now() + DAY))
        await world.approve(first["send_id"])
        with pytest.raises(Conflict, match="scheduled"):
            await world.approve(second["send_id"])
        refusal = await assistant.refused("prepare_send", messages=[letter()])
        assert "scheduled" in refusal["message"]
        await assistant.cancel_send(send_id=first["send_id"])
    clock.advance(HOUR)
    await run_due(world)
    assert box.submissions == []


async def test_a_paced_batch_stops_when_gmail_bounces_for_its_limit(world, box, clock):
    send_id = await schedule(world, *map(letter, range(3)), spacing_seconds=MINUTE)
    box.receive(
        "Mail Delivery Subsystem <mailer-daemon@googlemail.com>",
        reply_to=box.submissions[0].message,
        body="You have reached a limit for sending mail. Your message was not sent.",
    )
    clock.advance(MINUTE)
    await run_due(world)
    assert (len(box.submissions), await state_of(world, send_id)) == (1, "waiting")
    await world.approve(send_id)
    assert len(box.submissions) == 2


async def test_the_owner_schedules_moves_sends_and_cancels_on_the_page(
    world, box, clock, march, chromium
):
    async with world.serve() as assistant:
        first, second = [
            (await stage(assistant, letter(number), send_at="2027-03-27T09:00"))["send_id"]
            for number in range(2)
        ]
    await world.approve(second)
    async with console(chromium, world, f"/items/{first}") as page:
        await expect(page.locator(".note.warn")).to_contain_text("No daemon is running")
        await press(page, "Schedule")
        await shows_state(page, "scheduled")
        await page.get_by_label("Another time").fill("2027-03-26T09:00")
        await press(page, "Move")
        await expect(page.locator(".note.bad").last).to_contain_text("in the past")
        await shows_state(page, "scheduled")
        await page.get_by_label("Another time").fill("2027-04-20T10:30")
        await press(page, "Move")
        await expect(page.locator(".details")).to_contain_text("Tue 20 Apr 2027 at 10:30 CEST")

        await page.goto(page.url.replace(first, second))
        await press(page, "Cancel sending")
        await shows_state(page, "cancelled")
        clock.set(berlin(2027, 4, 19, 9))
        await run_due(world)
        assert box.submissions == []

        await page.goto(page.url.replace(second, first))
        await press(page, "Send now")
        await shows_state(page, "sent")
    assert subjects_sent(box) == ["Note 0"]


async def test_short_sleeps_do_not_add_up_to_a_late_message(world, box, clock):
    send_id = await schedule(world, *map(letter, range(3)), spacing_seconds=MINUTE)
    for _ in range(2):
        clock.advance(40 * MINUTE)
        await run_due(world)
    assert (len(box.submissions), await state_of(world, send_id)) == (2, "waiting")


async def test_an_answered_thread_does_not_hold_up_the_rest(world, box, clock):
    asked = [box.write(subject=f"Offer {number}") for number in range(2)]
    nudges = [{"in_reply_to": each.id, "body": "Any news?"} for each in asked]
    send_id = await schedule(
        world, *nudges, send_at=iso(clock.now() + DAY), spacing_seconds=HOUR * 2
    )
    box.receive(reply_to=asked[0])
    for seconds in (DAY, 2 * HOUR):
        clock.advance(seconds)
        await run_due(world)
    assert (subjects_sent(box), await state_of(world, send_id)) == (["Re: Offer 1"], "waiting")


async def test_moving_needs_a_terminal_and_cancelling_does_not(world, box, clock, march):
    send_id = await schedule(world, letter(), send_at=iso(clock.now() + DAY))
    moving = ("reschedule", send_id, "2027-03-26 17:30")
    with Running(*moving, terminal=True, program=world.command) as command:
        await asyncio.to_thread(command.expect, "leaves on Fri 26 Mar 2027 at 17:30 CET")
    assert "real terminal" in (await world.run("reschedule", send_id, "--now")).stderr
    assert (await world.run("cancel", send_id)).returncode == 0
    clock.advance(HOUR)
    await run_due(world)
    assert (await state_of(world, send_id), box.submissions) == ("cancelled", [])
