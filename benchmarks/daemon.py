"""What the daemon costs while it waits: scripts/bench daemon"""

import os
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import rig

IDLE_SECONDS = 10
BROWSER = "true"  # it stands for a browser, so that the daemon loads the review page


def idle(process, what):
    """Return a row: resident memory, and the share of a core over some idle seconds."""
    cpu = ~process.pid << 3 | 2  # the clock's id, as clock_getcpuclockid(3) gives it on Linux
    time.sleep(3)
    before = time.clock_gettime(cpu)
    time.sleep(IDLE_SECONDS)
    share = (time.clock_gettime(cpu) - before) / IDLE_SECONDS
    status = Path(f"/proc/{process.pid}/status").read_text()
    megabytes = int(status.split("VmRSS:")[1].split()[0]) * 1024 / rig.MB
    return [what, f"{megabytes:.0f}", f"{share:.1%}"]


def ask_to_send(server, addresses, **timing):
    letters = [{"to": [each], "subject": "Hello", "body": "Hello."} for each in addresses]
    prepared = server.call("prepare_send", messages=letters, **timing)
    return server.call("confirm_send", send_id=prepared["send_id"], digest=prepared["digest"])


def rows(google, folder, box, daemon):
    yield idle(daemon, "With nothing to do")
    soon = datetime.now(UTC) + timedelta(seconds=15)
    with rig.mailward(google, folder) as server:
        leads = [f"lead{number}@example.org" for number in range(50)]
        ask_to_send(server, leads, send_at=soon.isoformat(), unless_answered=True)
    deadline = time.monotonic() + 120
    while len(box.submissions) < len(leads):
        rig.expect(time.monotonic() < deadline, "the daemon sends what is scheduled")
        time.sleep(0.5)
    yield idle(daemon, "After sending 50 scheduled messages")
    with rig.mailward(google, folder) as server:
        rig.expect(ask_to_send(server, ["a@example.net"])["state"] == "waiting", "it waits")
    yield idle(daemon, "With the review page served as well")


if __name__ == "__main__":
    with rig.practice() as (google, folder):
        box = google.account(rig.ADDRESS)
        rules = {"send": {"trusted": ["example.org"]}, "approval": {"channels": ["page"]}}
        home = rig.connect(google, folder, box, **rules)
        command = [*rig.MAILWARD, "daemon", "run", "--home", str(home.path)]
        with subprocess.Popen(command, env={**os.environ, "BROWSER": BROWSER}) as daemon:
            try:
                table = list(rows(google, folder, box, daemon))
            finally:
                daemon.terminate()
    rig.print_machine()
    rig.print_table(["The daemon, idle", "Memory, MB", "Of one core"], table)
