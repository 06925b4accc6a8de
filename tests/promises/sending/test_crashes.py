"""Real processes, killed at every point and raced against each other."""

import asyncio
from contextlib import AsyncExitStack, suppress
from itertools import count
from pathlib import Path

import psutil
import pytest
from mcp import MCPError
from support.fork_server import PYTHON
from support.harness import json_of
from support.letters import confirming, letter, parsed, subjects_sent

pytestmark = pytest.mark.anyio
DYING = Path(__file__).parents[2] / "support" / "dying_server.py"


@pytest.fixture(autouse=True)
def unattended(world):
    world.configure(send={"unattended": True})


async def recover(world, box, prepared, subjects):
    """A new process takes over once the lease has lapsed. Nothing is repeated or miscounted."""
    async with world.serve() as assistant:
        world.age(31)
        for _ in range(2):
            send = await assistant.confirm_send(**confirming(prepared))
        left = (await assistant.mailbox_status())["budgets"]["send"]
    states = [each["state"] for each in send["messages"]]
    assert set(states) <= {"sent", "unknown"}
    assert states.count("unknown") <= 1
    for subject, state in zip(subjects, states, strict=True):
        assert subjects_sent(box).count(subject) == (state == "sent")
    return states, left


@pytest.mark.parametrize("when", ["before", "after"])
async def test_killed_at_each_commit(world, box, tmp_path, when):
    armed, outcomes = tmp_path / "armed", []
    for fatal in count(1):
        armed.unlink(missing_ok=True)
        letters = [letter(f"{fatal}{part}") for part in "ab"]
        dying = [*PYTHON, str(DYING), str(armed), str(fatal), when]
        survived = False
        async with world.stdio(command=dying) as assistant:
            prepared = await assistant.prepare_send(messages=letters)
            armed.touch()
            with suppress(MCPError):
                survived = bool(await assistant.confirm_send(**confirming(prepared)))
        states, left = await recover(world, box, prepared, [each["subject"] for each in letters])
        assert left == 100 - 2 * fatal
        outcomes += states
        if survived:
            break
    assert fatal > 5
    assert when == "before" or "unknown" in outcomes


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("method", ["getProfile", "drafts.list", "messages.send", "drafts.delete"])
@pytest.mark.fresh_python
async def test_killed_at_each_request(world, box, google, method, when):
    killed = []

    def kill(call):
        for child in psutil.Process().children():
            if not killed and "serve" in child.cmdline():
                killed.append(child.kill())

    async with world.stdio() as assistant:
        drafts = (await assistant.save_drafts(messages=[letter(0), letter(1)]))["drafts"]
        letters = [{"draft_id": each["draft_id"]} for each in drafts]
        prepared = await assistant.prepare_send(messages=letters)
        google.on(method, kill, when=when)
        with pytest.raises(MCPError):
            await assistant.confirm_send(**confirming(prepared))
    async with world.serve() as assistant:  # while the lease lasts, no one else may take over
        assert (await assistant.list_outbox())["sends"][0]["state"] == "sending"
    states, left = await recover(world, box, prepared, ["Note 0", "Note 1"])
    assert (states[1], left) == ("sent", 98)
    assert method != "messages.send" or list(world.home.claims.iterdir()) == []


async def test_four_processes_send_nothing_twice_and_keep_to_one_budget(world, box):
    world.configure(limits={"send": "12/day"})

    async def send_all(assistant, order):
        for number in order:
            prepared = await assistant.call("prepare_send", messages=[letter(number)])
            if not prepared.is_error:
                await assistant.call("confirm_send", **confirming(json_of(prepared)))

    async with AsyncExitStack() as stack:
        assistants = [await stack.enter_async_context(world.stdio()) for _ in range(4)]
        batch = await assistants[0].prepare_send(messages=[letter(f"b{n}") for n in range(5)])
        sends = await asyncio.gather(*(one.confirm_send(**confirming(batch)) for one in assistants))
        assert {send["state"] for send in sends} == {"sent"}
        orders = [range(16), range(16), range(15, -1, -1), range(15, -1, -1)]
        await asyncio.gather(*map(send_all, assistants, orders))
    assert len(box.submissions) == len(set(subjects_sent(box))) == 12
    assert len({parsed(each.raw)["X-Mailward-Id"] for each in box.submissions}) == 12
