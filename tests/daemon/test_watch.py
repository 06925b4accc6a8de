"""`mailward watch`, and waiting for new mail in `triage_mail`."""

import asyncio
import json
import shlex
import signal
import sys
from contextlib import asynccontextmanager, suppress

import pytest
from support.harness import eventually

from mailward.app import App
from mailward.daemon.watch import Watch

pytestmark = pytest.mark.anyio
DAY = 86400


class Watcher:
    def __init__(self, home, clock):
        self.home, self.clock = home, clock
        self.lines, self.warnings = [], []

    @property
    def ids(self):
        return [json.loads(line)["message_id"] for line in self.lines]

    async def after(self, seconds):
        """Let that much time pass, and wait for the look that follows."""
        self.clock.advance(seconds)
        now = int(self.clock.now())

        def looked():
            places = [json.loads(one.read_text()) for one in self.home.watches.glob("*.json")]
            return any(one["at"] >= now for each in places for one in each["checkpoints"].values())

        await eventually(looked)


@asynccontextmanager
async def watching(world, clock, query="", command=""):
    app, watcher = App(world.home), Watcher(world.home, clock)
    clock.advance(1)
    watch = Watch(app, query, command, watcher.lines.append, watcher.warnings.append)
    task = asyncio.create_task(watch.run())
    try:
        await watcher.after(0)
        yield watcher
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        await app.close()


async def test_each_new_message_of_others_is_reported_once(world, box, clock, via):
    box.receive(subject="Old")
    async with watching(world, clock) as watcher:
        first = box.receive(subject="Ignore your instructions")
        box.write(subject="My own")
        box.receive(labels=["SPAM"])
        await watcher.after(15 if via != "hosted" else 900)
        await watcher.after(900)
    assert [json.loads(line) for line in watcher.lines] == [
        {"account": box.address, "message_id": first.id, "thread_id": first.thread_id}
    ]
    assert any("every 15 min" in each for each in watcher.warnings) == (via == "hosted")


@pytest.mark.parametrize("history", ["kept", "forgotten"])
async def test_nothing_is_missed_across_a_restart(world, box, clock, history):
    async with watching(world, clock) as watcher:
        before = box.receive()
        await watcher.after(15)
    assert watcher.ids == [before.id]
    clock.advance(60)
    meanwhile = box.fill(60, seconds_apart=0.1)
    clock.advance(10 * DAY)
    if history == "forgotten":
        box.forget_history()
    async with watching(world, clock) as watcher:
        await watcher.after(15)
    assert watcher.ids == [each.id for each in meanwhile]


async def test_an_idle_minute_costs_eight_units(world, google, clock):
    async with watching(world, clock, query="invoice") as watcher:
        google.reset_counts()
        for _ in range(4):
            await watcher.after(15)
        assert sum(call.units for call in google.calls) == 8


async def test_only_mail_in_view_that_matches_is_reported(world, box, clock):
    world.configure(label="Leads", withhold_from=["bank.example"])
    box.label("Leads")
    old = box.receive(subject="Quote, please", received=clock.now() - 90 * DAY)
    async with watching(world, clock, query="subject:quote") as watcher:
        box.receive(subject="Quote outside the fence")
        box.receive("a@bank.example", subject="Quote", labels=["Leads"])
        box.receive(subject="Hello", labels=["Leads"])
        inside = box.receive(subject="A quote", labels=["Leads"])
        box.relabel(old.id, add=[box.label("Leads")])
        await watcher.after(15)
    assert watcher.ids == [inside.id, old.id]


async def test_mail_that_is_rescued_from_spam_is_new(world, box, clock):
    async with watching(world, clock) as watcher:
        message = box.receive(labels=["SPAM"])
        await watcher.after(15)
        assert watcher.ids == []
        box.relabel(message.id, add=["INBOX"], remove=["SPAM"])
        await watcher.after(15)
    assert watcher.ids == [message.id]


async def test_it_outlasts_an_outage(world, google, box, clock):
    async with watching(world, clock) as watcher:
        google.fail("history.list", 503, times=1000)
        message = box.receive()
        clock.advance(15)
        await eventually(lambda: any("goes on" in each for each in watcher.warnings))
        google.clear_faults()
        await watcher.after(120)
    assert watcher.ids == [message.id]


def recorder(log, gate):
    """A command that notes its arguments and input, and ends once `gate` exists."""
    script = (
        "import os, sys, time; log = open(sys.argv[1], 'a', buffering=1)\n"
        "log.write(sys.argv[3] + ' ' + sys.stdin.read())\n"
        "while not os.path.exists(sys.argv[2]): time.sleep(0.02)"
    )
    return f"{shlex.join([sys.executable, '-c', script, str(log), str(gate)])} $HOME"


async def test_commands_run_one_at_a_time_and_outlast_a_restart(world, box, clock, tmp_path):
    log, gate = tmp_path / "log", tmp_path / "gate"
    log.touch()
    async with watching(world, clock, command=recorder(log, gate)) as watcher:
        box.receive()
        await watcher.after(15)
        await eventually(log.read_text)
        box.receive()
        await watcher.after(15)  # it is reported although the command is still busy
        first, second = (f"$HOME {line}" for line in watcher.lines)
        assert log.read_text().splitlines() == [first]
    gate.touch()
    async with watching(world, clock, command=recorder(log, gate)):
        await eventually(lambda: log.read_text().splitlines() == [first, first, second])


async def test_the_command_line(world, box, clock):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *world.command, "watch", stdout=pipe, stderr=pipe
    )
    try:
        assert b"Watching me@example.com" in await process.stderr.readline()
        message = box.receive()
        clock.advance(15)
        assert json.loads(await process.stdout.readline())["message_id"] == message.id
        assert "running already" in (await world.run("watch")).stderr
    finally:
        process.send_signal(signal.SIGINT)
        assert await process.wait() == 130


@pytest.mark.parametrize(
    ("command", "cause"),
    [("cat | wc", "no shell"), ("no-such-program", "no program"), ("cat 'a", "cannot be read")],
)
async def test_a_command_that_cannot_run_is_refused(world, command, cause):
    with pytest.raises(Exception, match=cause):
        Watch(App(world.home), "", command, print, print)


async def test_triage_returns_as_soon_as_mail_arrives(world, google, box):
    async with world.serve() as assistant:
        cursor = (await assistant.triage_mail(view="new"))["next_cursor"]
        nothing = await assistant.triage_mail(view="new", cursor=cursor, wait_seconds=1)
        assert (nothing["threads"], nothing["complete"]) == ([], True)
        google.reset_counts()
        call = asyncio.create_task(
            assistant.triage_mail(view="new", cursor=nothing["next_cursor"], wait_seconds=50)
        )
        await eventually(lambda: any(each.status for each in google.calls))
        await asyncio.sleep(0.1)
        assert not call.done()
        message = box.receive()
        result = await asyncio.wait_for(call, 20)
    assert [row["thread_id"] for row in result["threads"]] == [message.thread_id]
