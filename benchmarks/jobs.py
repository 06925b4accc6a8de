"""What everyday jobs cost on a mailbox of 60,000 messages: scripts/bench jobs

Each job has a new mailbox and a new server, so nothing is cached, and its outcome is checked at the
mailbox. Settings are the defaults, and Gmail's quota is on. All processes share a clock that jumps
over each wait, and seconds are read from that clock, so waits for quota count in full.
"""

import asyncio
import json
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

import rig
from everyday import JOBS, Assistant
from support.clock import SettableClock

from mailward import clock
from mailward.admin.owner import OwnerService
from mailward.app import App
from mailward.config import Capability
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Actor, Phase
from mailward.practice import large

DELAY = 0.08
UNITS_PER_MINUTE = 6000


@dataclass
class Owner:
    """Approves whatever waits, at once, and runs what is due, as the daemon would."""

    home: object
    channel: Actor
    approvals: int = 0
    idle_seconds: float = 0
    """Skipped until a time that the job itself asked for. They are not part of its cost."""

    @contextmanager
    def present(self, time):
        done = threading.Event()
        thread = threading.Thread(target=asyncio.run, args=[self._attend(time, done)])
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def open_jobs(self):
        app = App(self.home)
        with closing(app.store.database):
            jobs = app.jobs.recent([JobKind.SEND], 0)
            return [job for job in jobs if job.phase is not Phase.CLOSED]

    def log(self):
        command = [*rig.MAILWARD, "log", "--json"]
        lines = subprocess.check_output(command, env=rig.environment(self.home.path.parent))
        return [json.loads(line) for line in lines.splitlines()]

    async def _attend(self, time, done):
        app = App(self.home)
        while not done.is_set():
            await asyncio.sleep(0.05)
            for job in app.jobs.recent(list(JobKind), 0):
                if job.phase is Phase.WAITING:
                    self.approvals += 1
                    OwnerService(app).approve(job, job.digest, self.channel)
                elif job.phase is Phase.STALLED and (wait := job.run_at - time.now()) > 0:
                    self.idle_seconds += 0 if job.payload.problem else wait
                    time.advance(wait)
            await app.run_due()
        await app.close()


def measure(number, job):
    with rig.practice(DELAY) as (google, folder):
        clock.use(time := SettableClock(folder / "clock"))
        google.clock, google.units_per_minute = time.now, UNITS_PER_MINUTE
        box = google.account(rig.ADDRESS, "Sam Rivers")
        steps = job(google, box, large.seed(box))
        defaults = {"channels": ["terminal"], "wait_seconds": 45}
        settings = {"allow": [*map(str, Capability)], "approval": defaults, **(next(steps) or {})}
        home = rig.connect(google, folder, *google.accounts.values(), **settings)
        owner = Owner(home, Actor(settings["approval"]["channels"][0]))
        with (
            rig.mailward(google, folder, allow=None, command=time.command) as server,
            owner.present(time),
            server.measured() as cost,
        ):
            started = time.now()
            with suppress(StopIteration):
                steps.send(Assistant(server, time, owner))
            seconds = time.now() - started - owner.idle_seconds
    title = f"{number}. {job.__doc__}"
    return [title, cost.calls, owner.approvals, cost.characters, cost.units, f"{seconds:.1f}"]


if __name__ == "__main__":
    rig.print_machine()
    chosen = [*map(int, sys.argv[1:])] or range(1, len(JOBS) + 1)
    heading = ["Job", "Tool calls", "Approvals", "Characters", "Quota units", "Seconds"]
    rig.print_table(heading, (measure(number, JOBS[number - 1]) for number in chosen))
