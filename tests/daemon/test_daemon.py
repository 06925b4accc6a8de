"""`mailward daemon run`: what it does with no client open, and what it survives."""

import asyncio
import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager

import pytest
from support.harness import eventually
from support.later import DAY, HOUR, MINUTE, daemon, iso, schedule, stage
from support.letters import confirming, letter, parsed, subjects_sent
from support.reviewing import press, shows_state, tab

from mailward.admin.daemon import daemon_status
from mailward.auth.vault import Vault
from mailward.daemon import idle, loop
from mailward.errors import Unavailable
from mailward.jobs.records import Phase
from mailward.jobs.table import LEASE_SECONDS

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def quick_ticks(monkeypatch):
    monkeypatch.setattr(loop, "TICK_SECONDS", 0.02)


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


async def test_outreach_and_its_nudges_run_with_the_client_closed(world, google, box, clock):
    """Fifty mails over a morning, then a nudge to the silent: one approval for each round."""
    world.use_default_settings()
    world.configure(approval={"wait_seconds": 0})
    google.units_per_minute = 6000
    leads = [f"lead{number}@example.org" for number in range(50)]
    times = []
    google.on("messages.send", lambda call: times.append(clock.now()))

    async def round_of(letters, start, **timing):
        send_id = await schedule(world, *letters, send_at=iso(start), **timing)
        async with daemon(world), world.owner() as owner:
            while (job := owner.get(send_id)).phase is not Phase.CLOSED:
                assert job.phase is not Phase.WAITING
                if job.phase is Phase.STALLED and job.run_at > clock.now():
                    clock.set(job.run_at)
                await asyncio.sleep(0.01)
            return Counter(each.state for each in owner.outcomes(job))

    nine = int(clock.now()) + 12 * HOUR
    offers = [letter(number, to=[lead]) for number, lead in enumerate(leads)]
    assert await round_of(offers, nine, spacing_seconds=3 * MINUTE) == {"sent": 50}
    assert all(at >= nine + number * 3 * MINUTE for number, at in enumerate(times))
    assert times[-1] < nine + 3 * HOUR

    sent = [each.message for each in box.submissions]
    nudges = [{"in_reply_to": each.id, "body": "Any thoughts?"} for each in sent]
    wrote = []

    def people_write(call):
        if not wrote:
            wrote.append(box.receive(leads[7], reply_to=sent[7]))
            box.receive(leads[8], subject="A new thread")
            box.receive(leads[9], reply_to=sent[9], headers={"Auto-Submitted": "auto-replied"})

    google.on("messages.send", people_write)
    timing = {"spacing_seconds": MINUTE, "unless_answered": True}
    assert await round_of(nudges, nine + 3 * DAY, **timing) == {"sent": 48, "skipped": 2}
    nudged = [parsed(each.raw)["To"] for each in box.submissions[50:]]
    assert nudged == leads[:7] + leads[9:]


@pytest.mark.skipif(sys.platform == "win32", reason="it kills processes as POSIX does")
async def test_two_daemons_and_a_server_race_under_kills(world, google, box, clock):
    world.configure(send={"unattended": True}, limits={"send": "1000/day"})
    first, due, left = int(clock.now()) + HOUR, {}, []
    async with world.serve() as assistant:
        for batch in range(20):
            letters = [letter(batch * 10 + number) for number in range(10)]
            at = first + batch % 2 * 10 * MINUTE
            due |= {each["subject"]: at for each in letters}
            prepared = await assistant.prepare_send(messages=letters, send_at=iso(at))
            assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "scheduled"

    commands = [["daemon", "run"], ["daemon", "run"], ["serve", "--allow", "send,bulk-send"]]
    google.on(
        "messages.send", lambda call: left.append((len(box.submissions), clock.now())), "after"
    )
    with ExitStack() as stack:

        def start(number):
            command = [*world.command, *commands[number]]
            return stack.enter_context(started(command, stdin=subprocess.PIPE))

        processes, kills = [start(number) for number in range(3)], 0
        await eventually(lambda: daemon_status(world.home).running)
        clock.set(first)
        async with world.owner() as owner, asyncio.timeout(240):
            while left_to_do := [job for job in owner.items() if job.phase is not Phase.CLOSED]:
                if kills < 5 and len(box.submissions) > 15 + 30 * kills:
                    processes[kills % 3].kill()
                    processes[kills % 3].wait()
                    clock.advance(LEASE_SECONDS + 1)  # the living processes' leases lapse too
                    processes[kills % 3], kills = start(kills % 3), kills + 1
                clock.set(max(clock.now(), min(job.payload.send_at for job in left_to_do)))
                await asyncio.sleep(0.1)
            jobs = [await owner.look_in_sent(job) for job in owner.items()]
            states = {one.subject: one.state for job in jobs for one in owner.outcomes(job)}
    assert kills >= 3
    sent = subjects_sent(box)
    assert len(set(sent)) == len(sent)
    assert all(due[subject] <= at for count, at in left for subject in sent[:count])
    assert {each for each in states if states[each] == "sent"} == set(sent)
    # A message whose process died between its claim and its request is reported, never repeated.
    assert set(states.values()) <= {"sent", "unknown"}
    assert len(box.submissions) >= 150


async def test_it_waits_for_the_network(world, google, box, clock):
    await schedule(world, letter(), send_at=iso(clock.now() + HOUR))
    google.reset_counts()
    google.drop("*", times=None)
    async with daemon(world), world.owner() as owner:
        clock.advance(HOUR)
        await eventually(lambda: owner.items()[0].payload.problem)
        google.clear_faults()
        clock.advance(10 * MINUTE)
        await eventually(lambda: box.submissions)


async def test_it_waits_for_a_locked_keychain_and_says_so(world, box, clock, monkeypatch):
    def locked(*arguments):
        raise Unavailable("The keychain is locked.", "Unlock it.")

    await schedule(world, letter(), send_at=iso(clock.now() + HOUR))
    clock.advance(HOUR)
    with monkeypatch.context() as keychain:
        keychain.setattr(Vault, "read", locked)
        async with daemon(world):
            await eventually(lambda: "keychain is locked" in daemon_status(world.home).message)
            assert box.submissions == []
            keychain.undo()
            await eventually(lambda: box.submissions)
            await eventually(lambda: not daemon_status(world.home).needs_attention)


async def test_it_asks_to_be_restarted_after_an_upgrade(world, tmp_path, monkeypatch):
    installed = tmp_path / "__init__.py"
    installed.write_text("old")
    monkeypatch.setattr(loop, "_INSTALLED", installed)
    monkeypatch.setattr(loop, "_SETTLE_SECONDS", 0.05)
    async with daemon(world) as task:
        installed.unlink()
        await asyncio.sleep(0.2)
        assert not task.done()
        installed.write_text("newer")
        assert await asyncio.wait_for(task, 10) is True


@pytest.mark.skipif(sys.platform == "win32", reason="there it restarts only after an upgrade")
async def test_it_asks_to_be_restarted_once_idle_after_work(world, box, clock, monkeypatch):
    monkeypatch.setattr(idle, "IDLE_SECONDS", 0.05)
    await schedule(world, letter(), send_at=iso(clock.now() + DAY))
    async with daemon(world) as task:
        await asyncio.sleep(0.3)
        assert not task.done()  # it has done nothing, so it has not grown
        world.google.stall("messages.send", 0.5)
        clock.advance(DAY)
        assert await asyncio.wait_for(task, 30) is True
    async with world.owner() as owner:
        assert [job.state for job in owner.items()] == ["sent"]
    assert len(box.submissions) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="there it restarts only after an upgrade")
async def test_it_keeps_the_page_of_a_waiting_job_however_idle(world, opened, monkeypatch):
    monkeypatch.setattr(idle, "IDLE_SECONDS", 0.05)
    async with daemon(world) as task, world.serve() as assistant:
        prepared = await stage(assistant, letter())
        await opened.next()
        await asyncio.sleep(0.3)
        assert not task.done()
        await assistant.cancel_send(send_id=prepared["send_id"])
        assert await asyncio.wait_for(task, 30) is True


async def test_the_page_outlives_the_client(world, box, opened, chromium):
    async with daemon(world):
        async with world.serve() as assistant:
            await stage(assistant, letter())
        async with tab(chromium, await opened.next()) as page:
            await press(page, "Send")
            await shows_state(page, "sent")
    assert (len(box.submissions), len(opened.links)) == (1, 1)


async def test_whoever_schedules_is_warned_only_if_no_daemon_runs(world, clock):
    world.configure(send={"unattended": True})
    async with daemon(world), world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()], send_at=iso(clock.now() + DAY))
        result = await assistant.confirm_send(**confirming(prepared))
    assert result["state"] == "scheduled"
    assert "daemon" not in result.get("hint", "")


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGTERM")
@pytest.mark.fresh_python
async def test_the_command_sends_without_the_mcp_sdk_and_stops_cleanly(world, box, clock, tmp_path):
    await schedule(world, letter(), send_at=iso(clock.now() + HOUR))
    clock.advance(HOUR)
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1", "MAILWARD_HOME": str(tmp_path)}
    command = [*world.command, "daemon", "run", "--home", str(world.home.path)]
    log = tmp_path / "imports"
    with log.open("w") as stderr, started(command, env=environment, stderr=stderr) as process:
        await eventually(lambda: box.submissions)
        assert "The daemon is running." in (await world.run("status")).stdout
        process.terminate()
        assert await asyncio.to_thread(process.wait) == 0
    imported = {line.split("|")[-1].strip() for line in log.read_text().splitlines()}
    assert "mailward.app" in imported
    assert not imported & {"mcp", "uvicorn"}
    assert not daemon_status(world.home).running
