"""A job, or one of its steps, is not run before its time."""

import pytest
from support.letters import subjects_sent

from mailward.app import App
from mailward.jobs.kinds import JobKind, MessageStep, SendPayload
from mailward.jobs.records import Actor, Grant, NewStep

pytestmark = pytest.mark.anyio
DAY = 24 * 3600


def message(subject, run_at=0):
    raw = f"From: me@example.com\r\nTo: ana@example.org\r\nSubject: {subject}\r\n\r\nHi".encode()
    return NewStep(
        MessageStep(recipients=["ana@example.org"], subject=subject), raw, subject, run_at
    )


async def test_a_job_and_then_its_last_step_wait_for_their_times(world, box, clock):
    world.configure(allow=["send", "bulk-send"])
    app, first = App(world.home), clock.now() + 29 * DAY
    engine = app.services(box.address, Grant(("send", "bulk-send"))).engine
    steps = [message("First"), message("Second", first + 3 * DAY)]
    job = engine.stage(JobKind.SEND, SendPayload(), steps, "content", run_at=first)
    assert engine.approve(job, job.digest, Actor.TERMINAL).state == "scheduled"
    seen = []
    for moment in (first - 1, first, first + 3 * DAY - 1, first + 3 * DAY):
        clock.set(moment)
        job = await engine.finish(engine.resume(job))
        seen.append((job.state, len(box.submissions)))
    await app.close()
    assert seen == [("scheduled", 0), ("scheduled", 1), ("scheduled", 1), ("sent", 2)]
    assert subjects_sent(box) == ["First", "Second"]
