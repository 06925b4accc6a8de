"""Notices through the real ntfy server: when they are sent, and how little they say."""

import pytest
from support.later import HOUR, iso, run_due, schedule, stage
from support.letters import letter
from support.phone import free_port, ntfy_server

from mailward.admin.notifier import GAP_SECONDS, GATHER_SECONDS, Notifier, stored_notices
from mailward.app import App

pytestmark = pytest.mark.anyio


@pytest.fixture
def ntfy(world, tmp_path):
    with ntfy_server(tmp_path) as server:
        world.configure(notify={"ntfy": server.topic})
        yield server


@pytest.fixture
async def app(world, clock):
    opened = App(world.home)
    yield opened
    await opened.close()


async def later(clock, *notifiers):
    """Let each look, and look again once any burst and gap have passed."""
    for seconds in (0, GAP_SECONDS + GATHER_SECONDS):
        clock.advance(seconds)
        for each in notifiers:
            await each.check()


async def test_a_burst_is_told_once_in_fixed_words(world, clock, app, ntfy):
    world.configure(phone={"origin": "https://laptop.example"})
    notifier = Notifier(app)
    async with world.serve() as assistant:
        await assistant.prepare_send(messages=[letter(9)])  # the owner is not asked about it
        for number in range(3):
            await stage(assistant, letter(number))
            await notifier.check()
        assert ntfy.notices() == []
        await later(clock, notifier, Notifier(app))  # as with two daemons
        await later(clock, Notifier(app))  # as after a restart

        [notice] = ntfy.notices()
        for key in ("id", "time", "expires", "event", "topic"):
            del notice[key]
        assert notice == {
            "title": "Mailward",
            "message": "3 items to decide.",
            "click": "https://laptop.example/",
        }

        await stage(assistant, letter(3))
        await later(clock, notifier)
        await stage(assistant, letter(4))
        for _ in range(3):
            await notifier.check()
            clock.advance(GATHER_SECONDS)
        assert ntfy.texts() == ["3 items to decide.", "4 items to decide."]


async def test_what_is_decided_at_the_desk_is_not_told(world, clock, app, ntfy):
    notifier = Notifier(app)
    async with world.serve() as assistant:
        send_id = (await stage(assistant, letter()))["send_id"]
    await notifier.check()
    await world.approve(send_id)
    await later(clock, notifier)
    assert ntfy.notices() == []


async def test_scheduled_mail_that_came_back_is_told(world, clock, app, ntfy):
    await schedule(world, letter(), send_at=iso(clock.now() + HOUR))
    notifier = Notifier(app)
    await later(clock, notifier)
    assert ntfy.notices() == []
    clock.advance(3 * HOUR)
    await run_due(world)
    await later(clock, notifier)
    assert ntfy.texts() == ["1 approved item came back to you."]
    assert "click" not in ntfy.notices()[0]


async def test_a_dead_login_is_told_once_for_each_sign_in(world, google, box, clock, app, ntfy):
    notifier = Notifier(app)
    for told in (1, 2):
        google.revoke(box)
        for _ in range(2):
            async with world.serve() as assistant:
                assert (await assistant.refused("search_mail", query="x"))["error"] == "auth"
            await later(clock, notifier, Notifier(app))
        assert [text[:28] for text in ntfy.texts()] == ["A login has stopped working."] * told
        world.connect(box)
        await later(clock, notifier)
    assert len(ntfy.notices()) == 2


async def test_a_login_that_dies_unused_is_told(world, google, box, clock, app, ntfy):
    await schedule(world, letter(), send_at=iso(clock.now() + 9 * HOUR))
    notifier = Notifier(app)
    clock.advance(HOUR)
    await later(clock, notifier)
    assert ntfy.notices() == []
    google.revoke(box)
    for _ in range(2):
        clock.advance(HOUR)
        await later(clock, notifier)
    assert [text[:28] for text in ntfy.texts()] == ["A login has stopped working."]


async def test_a_notice_waits_for_a_server_that_is_down(world, clock, app, tmp_path):
    port = free_port()
    world.configure(notify={"ntfy": f"http://127.0.0.1:{port}/mailward-test"})
    notifier = Notifier(app)
    async with world.serve() as assistant:
        await stage(assistant, letter())
    await later(clock, notifier)
    problem = stored_notices(world.home).problem
    assert "could not be reached" in problem and "mailward-test" not in problem
    with ntfy_server(tmp_path, port) as ntfy:
        await later(clock, notifier)
        assert ntfy.texts() == ["1 item to decide."]
    assert not stored_notices(world.home).problem
