"""A phone: Chromium with a virtual authenticator, an HTTPS proxy, and the real ntfy server."""

import json
import select
import shutil
import socket
import socketserver
import subprocess
import time
import urllib.request
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import pytest
from playwright.async_api import expect

from mailward.admin.devices import Devices
from support.network import server_context, serving
from support.reviewing import browser_page, press

SCREEN = {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "has_touch": True}
# What Tailscale Serve adds.
PROXY_HEADERS = {
    "X-Forwarded-Proto": "https",
    "X-Forwarded-For": "100.64.0.2",
    "Tailscale-User-Login": "me@example.com",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def https_proxy(port, certificate):
    """Give the origin of a proxy to that port, which passes the outside Host on."""
    context = server_context(certificate)

    class Proxy(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as near,
                socket.create_connection(("127.0.0.1", port)) as far,
            ):
                added = PROXY_HEADERS | {"Connection": "close"}
                lines = "".join(f"\r\n{name}: {value}" for name, value in added.items())
                first = near.recv(65536).replace(b"\r\nConnection: keep-alive", b"", 1)
                far.sendall(first.replace(b"\r\n", lines.encode() + b"\r\n", 1))
                while first and (ready := select.select([near, far], [], [], 30)[0]):
                    if not (data := ready[0].recv(65536)):
                        return
                    (far if ready[0] is near else near).sendall(data)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy)
    with serving(server):
        yield f"https://localhost:{server.server_address[1]}"


class Phone:
    def __init__(self, page, devtools, authenticator):
        self.page = page
        self._devtools, self._authenticator = devtools, {"authenticatorId": authenticator}

    async def register(self, link):
        """Open a pairing link, and return the code that is then shown."""
        await self.page.goto(link)
        await press(self.page, "Create a passkey")
        await expect(self.page.locator("#code")).to_be_visible()
        return await self.page.locator("#code").inner_text()

    async def pair(self, home, origin, name="phone"):
        devices = Devices(home)
        with devices.offering(name, "localhost") as secret:
            assert devices.confirm(secret, await self.register(f"{origin}/pair#{secret}"))
        await press(self.page, "Open the Outbox")
        await expect(self.page.get_by_role("heading", name="For you to decide")).to_be_visible()
        await self.page.goto("about:blank")  # the Outbox would reload itself under a test's feet

    async def knows_owner(self, known):
        """Set whether the fingerprint matches."""
        settings = self._authenticator | {"isUserVerified": known}
        await self._devtools.send("WebAuthn.setUserVerified", settings)


@asynccontextmanager
async def phone(chromium, **options):
    """Fails the test if a script of the page fails."""
    faults = []
    async with browser_page(chromium, ignore_https_errors=True, **SCREEN | options) as page:
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        devtools = await page.context.new_cdp_session(page)
        await devtools.send("WebAuthn.enable")
        kind = {"protocol": "ctap2", "transport": "internal"}
        kind |= dict.fromkeys(("hasResidentKey", "hasUserVerification", "isUserVerified"), True)
        added = await devtools.send("WebAuthn.addVirtualAuthenticator", {"options": kind})
        yield Phone(page, devtools, added["authenticatorId"])
    assert faults == []


class Ntfy:
    def __init__(self, url):
        self.topic = f"{url}/mailward-test"

    def notices(self):
        with urllib.request.urlopen(f"{self.topic}/json?poll=1") as answer:
            return [json.loads(line) for line in answer]

    def texts(self):
        return [each["message"] for each in self.notices()]


@contextmanager
def ntfy_server(folder, port=None):
    """The real server, on loopback. Its settings name no upstream, so it contacts no one."""
    installed = Path(__file__).parents[2] / ".cache" / "ntfy" / "bin"
    program = shutil.which("ntfy", path=installed) or shutil.which("ntfy")
    if not program:
        pytest.skip("the ntfy server is not installed; .ci/run installs it from conda-forge")
    address = f"127.0.0.1:{port or free_port()}"
    config = folder / "ntfy.yml"
    config.write_text(
        f"listen-http: {address}\nbase-url: http://{address}\nlog-level: error\n"
        "visitor-request-limit-burst: 10000\n"  # the tests poll it
    )
    with subprocess.Popen([program, "serve", "--config", config], env={}) as process:
        try:
            while True:
                assert process.poll() is None, "ntfy did not start"
                with suppress(OSError), urllib.request.urlopen(f"http://{address}/v1/health"):
                    break
                time.sleep(0.02)
            yield Ntfy(f"http://{address}")
        finally:
            process.kill()
