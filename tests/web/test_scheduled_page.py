"""Scheduled mail in the console, where it meets edits, ticks and the owner's rules."""

import pytest
from playwright.async_api import expect
from support.later import HOUR, iso, run_due, schedule, stage
from support.letters import letter, subjects_sent
from support.reviewing import console, press, shows_state

from mailward.admin.outcomes import summary_of

pytestmark = pytest.mark.anyio


async def test_a_message_is_left_out_and_another_edited_and_the_time_stays(
    world, box, clock, chromium
):
    send_id = await schedule(world, *map(letter, range(3)), send_at=iso(clock.now() + HOUR))
    async with console(chromium, world, f"/items/{send_id}") as page:
        await expect(page.get_by_role("button", name="Leave out")).to_be_hidden()
        await page.locator("#m0 .tick input").uncheck()
        await press(page, "Leave out the unticked")
        await expect(page.locator(".summary")).to_contain_text("2 still to go, 1 left out by you")
        await page.locator("#m1 .edit").click()
        await expect(page.locator(".actions")).to_contain_text("takes all of them off the schedule")
        await page.get_by_label("Subject").fill("Better")
        await press(page, "Save changes")
        await press(page, "Schedule 2 of 2")
        await shows_state(page, "scheduled")
    await run_due(world)
    assert box.submissions == []
    clock.advance(HOUR)
    await run_due(world)
    assert subjects_sent(box) == ["Better", "Note 2"]


async def test_mail_that_came_back_late_can_be_given_another_time(world, box, clock, chromium):
    world.configure(time_zone="UTC")
    send_id = await schedule(world, letter(), send_at=iso(clock.now() + HOUR))
    clock.advance(3 * HOUR)
    async with world.owner() as owner:
        assert owner.label_of(owner.get(send_id)) == "overdue"
    await run_due(world)
    async with console(chromium, world, f"/items/{send_id}") as page:
        await expect(page.locator("button.primary")).to_have_text("Send")
        await page.get_by_label("Another time").fill(later := iso(clock.now() + HOUR)[:16])
        await press(page, "Schedule")
        await shows_state(page, "scheduled")
        await expect(page.get_by_label("Another time")).to_have_value(later)
    assert box.submissions == []


async def test_narrowing_says_which_scheduled_mail_will_not_go(world, clock, chromium):
    world.configure(allow=["read", "send"])
    await schedule(world, letter(), send_at=iso(clock.now() + HOUR))
    async with console(chromium, world) as page:
        await expect(page.locator(".stopped")).to_have_count(0)
        await page.locator("[name=allow][value=send]").uncheck()
        await page.get_by_role("form", name="Capabilities").get_by_role("button").click()
        await page.locator(".stopped a").click()
        await expect(page.locator("#obstacle")).to_contain_text("You have not allowed 'send'.")
        await page.get_by_role("link", name="Outbox").click()
        await expect(page.locator(".stopped")).to_contain_text("It will not go ahead.")
    assert "is scheduled, and will not go ahead" in (await world.run("deny", "send")).stdout


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        (
            {"send": {"blocked": ["example.org"]}},
            "Your rules do not allow mail to ana@example.org.",
        ),
        ({"dry_run": True}, "You have set a dry run"),
    ],
)
async def test_every_rule_that_would_stop_it_is_named(world, clock, rule, why):
    await schedule(world, letter(), send_at=iso(clock.now() + HOUR))
    async with world.owner() as owner:
        assert owner.stopped() == []
        world.configure(**rule)
        [(_, reason)] = owner.stopped()
    assert reason.startswith(why)


async def test_mail_held_by_gmails_limit_does_not_wait_for_the_owner(world, google, clock):
    until = iso(clock.now() + 3 * HOUR).replace("+00:00", ".000Z")
    refusal = f"User-rate limit exceeded.  Retry after {until} (Mail sending)"
    google.fail("messages.send", 429, message=refusal)
    async with world.serve() as assistant:
        send_id = (await stage(assistant, letter()))["send_id"]
    job = await world.approve(send_id)
    async with world.owner() as owner:
        assert (owner.label_of(job), owner.waiting()) == ("held", [])
        assert "goes on by itself" in summary_of(job, "held", owner.outcomes(job))
