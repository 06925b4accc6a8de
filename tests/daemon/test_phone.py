"""The daemon opens the phone's port only once it is set up, and never waits for ntfy."""

import asyncio
import socket
import subprocess
import sys
from base64 import b64encode

import pytest
from support.harness import eventually
from support.later import HOUR, daemon, iso, schedule, stage
from support.letters import letter, subjects_sent
from support.phone import free_port

from mailward.admin import notifier
from mailward.admin.doctor.findings import Status, collect
from mailward.admin.doctor.phone import check_phone
from mailward.config import SettingsSource
from mailward.config.editor import edit_config
from mailward.daemon import loop, phone

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def quick_ticks(monkeypatch):
    monkeypatch.setattr(loop, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(phone, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(notifier, "GATHER_SECONDS", 0)


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def warnings(home):
    tables = SettingsSource(home.config).check(home.config.read_text())
    found = await collect("phone", check_phone(home, tables))
    assert all(each.status is Status.WARNING and each.cure for each in found)
    return " ".join(each.message for each in found)


async def test_the_port_follows_the_settings_and_doctor_says_what_is_missing(world):
    port = free_port()
    world.configure(phone={"port": port})
    assert await warnings(world.home) == ""
    async with daemon(world):
        await asyncio.sleep(0.1)
        assert not is_open(port)
        world.configure(phone={"origin": f"https://localhost:{free_port()}"})
        await eventually(lambda: is_open(port))
        said = await warnings(world.home)
        assert "No phone is paired" in said and "cannot be reached" in said
        edit_config(world.home, {"phone.origin": None})
        await eventually(lambda: not is_open(port))
    world.configure(approval={"channels": ["phone"]})
    assert "No daemon is running" in await warnings(world.home)


async def test_a_silent_ntfy_server_and_a_taken_port_delay_nothing(world, box, clock):
    await schedule(world, letter(0), send_at=iso(clock.now() + HOUR))
    async with world.serve() as assistant:
        await stage(assistant, letter(1))
    callers = []
    silent = await asyncio.start_server(lambda *ends: callers.append(ends), "127.0.0.1", 0)
    port = silent.sockets[0].getsockname()[1]
    world.configure(
        notify={"ntfy": f"http://me:p%40ss@127.0.0.1:{port}/topic"},
        phone={"origin": "https://localhost", "port": port},
    )
    async with silent, daemon(world):
        await eventually(lambda: callers)
        clock.advance(HOUR)
        assert await eventually(lambda: subjects_sent(box)) == ["Note 0"]
        assert not notifier.stored_notices(world.home).problem  # it is still waiting
        reader, writer = callers[0]
        assert b"Basic " + b64encode(b"me:p@ss") in await reader.readuntil(b"\r\n\r\n")
        writer.close()
        await eventually(lambda: notifier.stored_notices(world.home).problem)


def test_serving_the_page_does_not_load_webauthn():
    code = "import sys, mailward.web.phone.site; sys.exit('webauthn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
