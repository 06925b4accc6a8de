"""What the daemon costs while it waits: scripts/bench daemon

It needs Chromium, which stands for the owner's phone. The daemon's 15 minutes of rest before a
restart are cut to seconds.
"""

import asyncio
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import psutil
import rig
from playwright.async_api import async_playwright
from support.harness import eventually
from support.network import certificate
from support.phone import free_port, https_proxy, phone
from support.reviewing import press, shows_state

WATCHED_SECONDS = 5
REST_SECONDS = 25
BROWSER = "true"  # it stands for a browser, so that the daemon loads the review page
_DAEMON = (
    f"from mailward.daemon import idle; idle.IDLE_SECONDS = {REST_SECONDS};"
    " from mailward.cli import main; main()"
)


async def idle(daemon, what):
    """Return a row: resident memory, and the share of a core over some idle seconds."""
    cpu = ~daemon.pid << 3 | 2  # the clock's id, as clock_getcpuclockid(3) gives it on Linux
    await asyncio.sleep(3)
    before = time.clock_gettime(cpu)
    await asyncio.sleep(WATCHED_SECONDS)
    share = (time.clock_gettime(cpu) - before) / WATCHED_SECONDS
    return [what, f"{psutil.Process(daemon.pid).memory_info().rss / rig.MB:.0f}", f"{share:.1%}"]


async def restarted(home):
    """Wait for the daemon to write its state anew, as it does when it starts."""
    written = home.daemon_state.stat().st_mtime_ns
    await eventually(lambda: home.daemon_state.stat().st_mtime_ns != written, 5 * REST_SECONDS)


def ask_to_send(google, folder, addresses, in_seconds=0):
    letters = [{"to": [each], "subject": "Hello", "body": "Hello."} for each in addresses]
    with rig.mailward(google, folder) as server:
        soon = datetime.now(UTC) + timedelta(seconds=in_seconds)
        timing = {"send_at": soon.isoformat(), "unless_answered": True} if in_seconds else {}
        prepared = server.call("prepare_send", messages=letters, **timing)
        server.call("confirm_send", send_id=prepared["send_id"], digest=prepared["digest"])


async def approve_on_phone(home, origin):
    path = shutil.which("chromium") or shutil.which("google-chrome")
    flags = ["--no-sandbox", "--disable-background-networking", "--disable-component-update"]
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=path, args=flags) as chromium,
        phone(chromium) as device,
    ):
        await device.pair(home, origin)
        await device.page.goto(origin)
        await device.page.get_by_role("link", name="Hello").first.tap()
        await press(device.page, "Send")
        await shows_state(device.page, "sent")


async def rows(google, folder, daemon, rules):
    box, home = google.account(rig.ADDRESS), rig.home_in(folder)
    await eventually(home.daemon_state.exists)
    yield await idle(daemon, "With nothing to do")
    leads = [f"lead{number}@example.org" for number in range(50)]
    ask_to_send(google, folder, leads, in_seconds=8)
    await eventually(lambda: len(box.submissions) == len(leads), 120)
    yield await idle(daemon, "Just after sending 50 scheduled messages")
    ask_to_send(google, folder, ["a@example.net"])
    yield await idle(daemon, "While an item waits, with its page served")
    port = free_port()
    with https_proxy(port, certificate(folder)) as origin:
        rig.connect(google, folder, phone={"origin": origin, "port": port}, **rules)
        await asyncio.sleep(2)
        await approve_on_phone(home, origin)
        yield await idle(daemon, "Just after pairing a phone and sending from it")
        await restarted(home)
        yield await idle(daemon, "Once it has restarted itself, with the phone still on")


async def main():
    with rig.practice() as (google, folder):
        rules = {"send": {"trusted": ["example.org"]}, "approval": {"channels": ["page", "phone"]}}
        rig.connect(google, folder, google.account(rig.ADDRESS), **rules)
        command = [sys.executable, "-c", _DAEMON, "daemon", "run"]
        with subprocess.Popen(
            command, env=rig.environment(folder) | {"BROWSER": BROWSER}
        ) as daemon:
            try:
                table = [row async for row in rows(google, folder, daemon, rules)]
            finally:
                daemon.terminate()
    rig.print_machine()
    rig.print_table(["The daemon", "Memory, MB", "Of one core"], table)


if __name__ == "__main__":
    asyncio.run(main())
