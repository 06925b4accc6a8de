"""Approved work finishes by itself, for as long as its approval holds."""

import asyncio

import psutil
import pytest
from playwright.async_api import expect
from support.harness import eventually, json_of
from support.letters import confirming, keep_as_drafts, letter, subjects_sent
from support.reviewing import press, shows_state, tab

from mailward.admin.owner import OwnerService
from mailward.app import App
from mailward.errors import Unavailable

pytestmark = pytest.mark.anyio
HOUR = 3600
THREE = ["Note 0", "Note 1", "Note 2"]


async def run_due(world):
    """One pass of another process, as the daemon makes it. Returns the states that it ends in."""
    app = App(world.home)
    states = [(await OwnerService(app).finish(job)).state for job in await app.run_due()]
    await app.close()
    return states


@pytest.fixture
async def cut_off(world, google, box, clock):
    """A batch of three that a person approved, whose process closed after the first message."""
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter(n) for n in range(3)])
        await assistant.confirm_send(**confirming(prepared))
    google.stall("messages.send", 0.2, when="after")
    async with world.owner() as owner:
        job = owner.get(prepared["send_id"])
        owner.approve(job, job.digest, "terminal")
        await eventually(lambda: box.submissions)
    assert subjects_sent(box) == ["Note 0"]
    return prepared


@pytest.mark.parametrize("status", [403, 429])
async def test_a_refusal_for_rate_is_waited_out_and_charged_once(world, google, box, clock, status):
    google.fail("messages.send", status, skip=1, times=3)
    async with world.serve() as assistant:
        send = await assistant.send(*map(letter, range(3)))
        assert (await world.approve(send["send_id"])).state == "sent"
        assert (await assistant.mailbox_status())["budgets"]["send"] == 97
    assert subjects_sent(box) == THREE


async def test_a_change_waits_out_a_refusal_for_rate_too(world, google, box, clock):
    box.fill(30)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(query="in:inbox", actions=["trash"])
    google.fail("messages.batchModify", 429, times=40)
    job = await world.approve(change["change_id"])
    assert (job.state, job.payload.changed) == ("done", 30)


async def test_a_cancel_holds_for_a_message_that_is_then_refused_for_rate(
    world, google, box, clock
):
    world.configure(send={"unattended": True})
    google.stall("messages.send", 0.3)
    google.fail("messages.send", 429)
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter(0), letter(1)])
        call = asyncio.create_task(assistant.confirm_send(**confirming(prepared)))
        await eventually(lambda: any(each.method == "messages.send" for each in google.calls))
        await assistant.cancel_send(send_id=prepared["send_id"])
        assert ((await call)["state"], box.submissions) == ("cancelled", [])


async def test_the_daily_sending_limit_holds_the_rest_and_says_until_when(
    world, google, box, clock
):
    world.configure(send={"unattended": True}, time_zone="UTC")
    clock.set(1_900_000_000)  # 2030-03-17T17:46:40Z
    refusal = "User-rate limit exceeded. Retry after 2030-03-19T08:00:00.000Z (Mail sending)"
    google.fail("messages.send", 429, message=refusal, skip=1)
    async with world.serve() as assistant:
        send = await assistant.send(*map(letter, range(3)))
        (listed,) = (await assistant.mailbox_status())["unfinished_sends"]
    assert [each["state"] for each in send["messages"]] == ["sent", "waiting", "waiting"]
    assert send["resumes_at"].startswith("2030-03-19T08:00:0")
    assert (listed["left"], listed["resumes_at"]) == (2, send["resumes_at"])
    async with world.owner() as owner:
        owner.hold(owner.get(send["send_id"]))  # looking at it changes nothing
        assert "by itself on 19 Mar at 08:00" in owner.get(send["send_id"]).payload.problem.hint
    clock.advance(38 * HOUR)
    assert await run_due(world) == []
    clock.advance(HOUR / 2)
    assert (await run_due(world), subjects_sent(box)) == (["sent"], THREE)


async def test_a_running_server_takes_up_what_its_capabilities_cover(
    world, box, cut_off, monkeypatch
):
    monkeypatch.setattr("mailward.server.lifecycle.DUE_EVERY_SECONDS", 0.02)
    async with world.serve(allow="read,draft,send") as narrower:
        await asyncio.sleep(0.2)
        assert "unfinished_sends" not in await narrower.mailbox_status()
    assert len(box.submissions) == 1
    async with world.serve():
        await eventually(lambda: subjects_sent(box) == THREE)


@pytest.mark.parametrize("meanwhile", ["pause", "an hour", "a week", "opened"])
async def test_a_stale_approval_needs_a_fresh_decision(world, box, clock, cut_off, meanwhile):
    if meanwhile == "pause":
        world.pause()
        assert await run_due(world) == []
        world.pause(False)
    elif meanwhile == "opened":
        async with world.owner() as owner:
            owner.hold(owner.get(cut_off["send_id"]))
    else:
        clock.advance(HOUR + 1 if meanwhile == "an hour" else 7 * 24 * HOUR)
    await run_due(world)
    async with world.serve() as assistant:
        assert (await assistant.confirm_send(**confirming(cut_off)))["state"] == "waiting"
        assert (await assistant.mailbox_status())["unfinished_sends"][0]["state"] == "waiting"
    assert len(box.submissions) == 1
    await world.approve(cut_off["send_id"])
    assert subjects_sent(box) == THREE


@pytest.mark.parametrize(("slept", "sent"), [(HOUR / 2, 3), (2 * HOUR, 1)])
async def test_after_sleep_a_batch_goes_on_unless_it_is_late(
    world, google, box, clock, slept, sent
):
    async with world.serve() as assistant:
        send = await assistant.send(*map(letter, range(3)))
    google.on("messages.send", lambda call: clock.advance(slept), "after", times=1)
    job = await world.approve(send["send_id"])
    assert (job.state, len(box.submissions)) == ("sent" if sent == 3 else "waiting", sent)


async def test_an_outage_is_tried_ever_more_rarely_and_then_goes_to_the_owner(
    world, google, box, clock
):
    async with world.serve() as assistant:
        send = await assistant.send(*map(letter, range(20)))
    google.fail("messages.send", 503, times=None)
    await world.approve(send["send_id"])
    for _ in range(16):
        clock.advance(300)
        await run_due(world)
    async with world.owner() as owner:
        job = owner.get(send["send_id"])
    assert job.phase == "waiting" and 2 < job.counts["unknown"] <= 8


async def test_the_draft_of_a_send_found_later_is_removed_as_due_work(world, google, box):
    world.configure(send={"unattended": True})
    box.hold_sent()
    google.drop("messages.send", when="after")
    async with world.serve() as assistant:
        (draft,) = (await assistant.save_drafts(messages=[letter()]))["drafts"]
        await assistant.send({"draft_id": draft["draft_id"]})
        box.release_sent()
        assert (await assistant.list_outbox())["sends"][0]["state"] == "sent"
        assert box.drafts
    assert (await run_due(world), box.drafts) == (["done"], {})


@pytest.mark.parametrize("then", ["try again", "keep"])
async def test_a_message_that_gmail_refused_keeps_its_text(world, google, box, then):
    async with world.serve() as assistant:
        send = await assistant.send(letter(0), letter(1))
    google.fail("messages.send", 400, skip=1)
    job = await world.approve(send["send_id"])
    async with world.owner() as owner:
        if then == "keep":
            await keep_as_drafts(owner, job)
            assert [draft.header("Subject") for draft in box.drafts.values()] == ["Note 1"]
        else:
            assert owner.try_again(job, "page").state == "waiting"
            assert (await world.approve(job.id)).state == "sent"
            assert subjects_sent(box) == ["Note 0", "Note 1"]
        assert not owner.can_try_again(owner.get(job.id))


async def test_the_page_says_why_it_failed_and_tries_again(world, google, box, chromium, opened):
    google.fail("messages.send", 400, message="Invalid To header")
    async with world.serve() as assistant:
        await assistant.send(letter())
        async with tab(chromium, await opened.next()) as page:
            await press(page, "Send")
            await expect(page.locator(".outcome")).to_contain_text("Invalid To header")
            await press(page, "Try again")
            await press(page, "Send")
            await shows_state(page, "sent")
    assert subjects_sent(box) == ["Note 0"]


@pytest.mark.skipif(psutil.WINDOWS, reason="the request must outlast the suspension")
@pytest.mark.parametrize("fate", ["wakes", "dies"])
@pytest.mark.fresh_python
async def test_no_one_can_call_it_unsent_while_its_claimant_lives(world, google, box, fate):
    world.configure(send={"unattended": True}, gmail={"deadline_seconds": 45})
    claimants, woken = [], asyncio.Event()

    def suspend(call):
        (server,) = [each for each in psutil.Process().children() if "serve" in each.cmdline()]
        server.suspend()
        claimants.append(server)
        asyncio.run_coroutine_threadsafe(woken.wait(), loop).result(60)

    loop = asyncio.get_running_loop()
    google.on("messages.send", suspend, times=1)
    if fate == "dies":
        google.drop("messages.send")
    async with world.stdio() as assistant, world.owner() as owner:
        prepared = await assistant.prepare_send(messages=[letter()])
        call = asyncio.create_task(assistant.call("confirm_send", **confirming(prepared)))
        try:
            (claimant,) = await eventually(lambda: claimants)
            world.lapse_leases()
            job = owner.get(prepared["send_id"])
            assert job.state == "unknown"
            with pytest.raises(Unavailable, match="suspended"):
                owner.settle(job, False, "terminal")
        finally:
            claimant.resume() if fate == "wakes" else claimant.kill()
            woken.set()
        await asyncio.gather(call, return_exceptions=True)
        if fate == "dies":
            await eventually(lambda: not claimant.is_running())
            owner.settle(job, False, "terminal")
            await world.approve(owner.try_again(job, "terminal").id)
        assert (owner.get(job.id).state, len(box.submissions)) == ("sent", 1)
    assert list(world.home.claims.iterdir()) == []


async def test_fifty_follow_ups_leave_while_another_program_uses_most_of_the_quota(
    world, google, box, clock, large
):
    async def patiently(tool, **arguments):
        for _ in range(10):
            result = await assistant.call(tool, **arguments)
            answer = json_of(result)
            clock.advance(answer.get("retry_after", 0))
            if not result.is_error:
                return answer
        pytest.fail(str(answer))

    world.configure(approval={"wait_seconds": 0})
    google.units_per_minute = 6000 - 3900  # the other program's share, unknown to Mailward
    async with world.serve() as assistant:
        page = await patiently("triage_mail", view="awaiting_reply", limit=50)
        rows = page["threads"]
        while len(rows) < 50:
            page = await patiently("triage_mail", view="awaiting_reply", cursor=page["next_cursor"])
            rows += page["threads"]
        letters = [{"in_reply_to": row["message_id"], "body": "Any news?"} for row in rows[:50]]
        prepared = await patiently("prepare_send", messages=letters)
        await assistant.confirm_send(**confirming(prepared))
        clock.advance(15)
        await world.approve(prepared["send_id"])
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "sent"
        assert (await patiently("mailbox_status"))["budgets"]["send"] == 50
    assert any(call.method == "messages.send" and call.status == 403 for call in google.calls)
    threads = [each.message.thread_id for each in box.submissions]
    assert sorted(threads) == sorted(row["thread_id"] for row in rows[:50])
