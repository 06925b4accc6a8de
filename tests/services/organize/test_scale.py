"""What big changes cost, and how they outlive a client's timeout, a fault and a crash."""

import asyncio
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil
import pytest
from mcp import MCPError
from support.fork_server import PYTHON
from support.harness import eventually
from support.organizing import approved, ids, methods, snapshot

pytestmark = pytest.mark.anyio
DYING = Path(__file__).parents[2] / "support" / "dying_server.py"
ARCHIVE_ALL = {"query": "in:inbox", "actions": ["archive"]}


@pytest.fixture
def no_threshold(world):
    world.configure(approval={"changes_over": 5000})


async def test_archiving_20000_by_query_reads_no_message(world, box, google, record_property):
    box.fill(20_000)
    async with world.serve() as assistant:
        done = await approved(world, assistant, await assistant.organize_mail(**ARCHIVE_ALL))
        assert (done["state"], done["changed"], box.search("in:inbox")) == ("done", 20_000, [])
        record_property("archive", google.units)
        assert google.units <= 3000
        assert (await assistant.undo_change(change_id=done["change_id"]))["changed"] == 20_000
        record_property("archive and undo", google.units)
    assert len(box.search("in:inbox")) == 20_000
    assert not {"messages.get", "threads.get"} & set(methods(google))


@pytest.mark.parametrize(
    ("how", "requests"),
    [
        ({"actions": ["archive", "read"]}, 4),
        ({"add_labels": ["Old"]}, 4),
        # A gain and a loss are two records of history here, and a page holds 500.
        ({"actions": ["archive"], "add_labels": ["Old"]}, 5),
    ],
)
async def test_round_trips_for_400_ids(world, box, google, how, requests):
    mail = box.fill(400)
    box.label("Old")
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=ids(mail), **how)
        assert (change["changed"], google.requests) == (400, requests)
        await assistant.undo_change(change_id=change["change_id"])
    assert all(each.labels == {"INBOX", "UNREAD"} for each in mail)


async def test_long_work_reports_progress(world, box, google, no_threshold):
    box.fill(2500)
    reports = []

    async def note(done, total, message):
        reports.append((done, total))

    def wait_to_be_reported(call):
        seen = methods(google)["messages.batchModify"] - 1
        asyncio.run(eventually(lambda: (seen, 3) in reports))

    google.on("messages.batchModify", wait_to_be_reported)
    async with world.serve() as assistant:
        await assistant.client.call_tool("organize_mail", ARCHIVE_ALL, progress_callback=note)
    assert reports[:3] == [(0, 3), (1, 3), (2, 3)]


async def test_the_work_outlives_a_client_that_gives_up(world, box, google, no_threshold):
    box.fill(2500)
    gone = threading.Event()
    google.on("messages.batchModify", lambda call: gone.wait(30), skip=1, times=1)
    async with world.stdio() as assistant:
        call = asyncio.create_task(assistant.organize_mail(**ARCHIVE_ALL))
        await eventually(lambda: methods(google)["messages.batchModify"] == 2)
        call.cancel()
        await asyncio.wait([call])
        (running,) = (await assistant.mailbox_status())["unfinished_changes"]
        busy = await assistant.refused("undo_change", change_id=running["change_id"])
        gone.set()
        await eventually(lambda: not box.search("in:inbox"))
        done = await assistant.organize_mail(change_id=running["change_id"])
    assert (running["state"], busy["error"], done["changed"]) == ("running", "conflict", 2500)


async def test_a_pause_stops_it_between_chunks(world, box, google, no_threshold):
    box.fill(1500)
    google.on("messages.batchModify", lambda call: world.pause(), times=1)
    async with world.serve() as assistant:
        held = await assistant.organize_mail(**ARCHIVE_ALL)
        assert (held["state"], held["changed"]) == ("waiting", 1000)
        world.pause(False)
        assert (await assistant.organize_mail(change_id=held["change_id"]))["changed"] == 1500
        assert (await assistant.mailbox_status())["budgets"]["modify"] == 3500


async def kill_at_second_chunk(world, google, when):
    def kill(call):
        for child in psutil.Process().children():
            if "serve" in child.cmdline():
                child.kill()

    async with world.stdio() as assistant:
        google.on("messages.batchModify", kill, when=when, times=1, skip=1)
        with pytest.raises(MCPError):
            await assistant.organize_mail(query="from:news@example.net", actions=["archive"])
    world.age(31)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.fresh_python
async def test_a_new_process_resumes_after_a_crash(world, box, google, no_threshold, when):
    for mail in box.fill(2100)[::7]:
        box.relabel(mail.id, remove=["INBOX"])
    before = snapshot(box)
    await kill_at_second_chunk(world, google, when)
    async with world.serve() as assistant:
        (stalled,) = (await assistant.mailbox_status())["unfinished_changes"]
        done = await assistant.organize_mail(change_id=stalled["change_id"])
        assert (stalled["state"], done["state"], done["changed"]) == ("partial", "done", 1800)
        assert box.search("in:inbox") == []
        assert (await assistant.mailbox_status())["budgets"]["modify"] == 5000 - 1800
        await assistant.undo_change(change_id=done["change_id"])
    assert snapshot(box) == before


@pytest.mark.fresh_python
async def test_a_change_that_crashed_is_undone_without_resuming(world, box, google, no_threshold):
    box.fill(2100)
    before = snapshot(box)
    await kill_at_second_chunk(world, google, "after")
    async with world.serve() as assistant:
        (stalled,) = (await assistant.mailbox_status())["unfinished_changes"]
        assert (await assistant.undo_change(change_id=stalled["change_id"]))["changed"] == 2000
        await assistant.organize_mail(change_id=stalled["change_id"])
    assert snapshot(box) == before


async def test_killed_after_each_commit(world, box, tmp_path):
    box.fill(3)
    box.fill(2, labels=["UNREAD"])
    before, armed = snapshot(box), tmp_path / "armed"
    asked = {"query": "is:unread", "actions": ["archive"], "dry_run": True}
    for fatal in count(1):
        armed.unlink(missing_ok=True)
        survived = False
        dying = [*PYTHON, str(DYING), str(armed), str(fatal), "after"]
        async with world.stdio(command=dying) as assistant:
            change_id = (await assistant.organize_mail(**asked))["change_id"]
            armed.touch()
            with suppress(MCPError):
                survived = bool(await assistant.organize_mail(change_id=change_id))
        world.age(31)
        async with world.serve() as assistant:
            assert (await assistant.organize_mail(change_id=change_id))["changed"] == 3
            await assistant.undo_change(change_id=change_id)
        assert snapshot(box) == before
        if survived:
            break
    assert fatal > 4


@pytest.mark.parametrize("method", ["messages.batchModify", "history.list"])
async def test_an_outage_stalls_it_and_asking_again_resumes(
    world, box, google, no_threshold, method
):
    box.fill(1500)
    before = snapshot(box)
    world.configure(gmail={"deadline_seconds": 0.5})
    google.fail(method, 503, times=None, skip=1 if "batch" in method else 2, when="after")
    async with world.serve() as assistant:
        stalled = await assistant.organize_mail(**ARCHIVE_ALL)
        google.clear_faults()
        done = await assistant.organize_mail(change_id=stalled["change_id"])
        await assistant.undo_change(change_id=done["change_id"])
    assert (stalled["state"], "resume" in stalled["hint"]) == ("partial", True)
    assert (done["state"], done["changed"], snapshot(box)) == ("done", 1500, before)
