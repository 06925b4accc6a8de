"""Work that is done later: a daemon's pass in this process, and times for the model to ask for."""

import asyncio
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

from mailward.app import App
from mailward.daemon.loop import run_daemon
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Phase
from mailward.store.presence import running_daemon
from support.harness import eventually
from support.letters import confirming

MINUTE, HOUR, DAY = 60, 3600, 86400


def iso(seconds):
    return datetime.fromtimestamp(int(seconds), UTC).isoformat()


async def run_due(world):
    """Run what is due to its end, as a daemon that has just started would."""
    app = App(world.home)
    try:
        await app.run_due()
        await eventually(
            lambda: all(job.phase is not Phase.RUNNING for job in app.jobs.recent(JobKind, 0))
        )
    finally:
        await app.close()


@asynccontextmanager
async def daemon(world):
    """`mailward daemon run` in this process."""
    app = App(world.home)
    task = asyncio.create_task(run_daemon(app))
    try:
        await eventually(lambda: (state := running_daemon(world.home)) and state.port)
        yield task
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        await app.close()


async def stage(assistant, *letters, **timing):
    """Prepare a send and put it before the owner. Return what `prepare_send` gave."""
    prepared = await assistant.prepare_send(messages=list(letters), **timing)
    assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "waiting"
    return prepared


async def schedule(world, *letters, **timing):
    """Have a send approved, with the client closed afterwards. Return its id."""
    async with world.serve() as assistant:
        send_id = (await stage(assistant, *letters, **timing))["send_id"]
    await world.approve(send_id)
    return send_id
