"""The owner's browser: it gets the links that Mailward opens, and shows them in Chromium."""

import shlex
import sys
from contextlib import asynccontextmanager

from playwright.async_api import expect

from mailward.admin.owner import OwnerService
from mailward.app import App
from mailward.cli.clients.installed import installed_clients
from mailward.web.connect import ConnectPage
from mailward.web.console import add_owner_pages
from mailward.web.review import ReviewSite
from support.harness import eventually

expect.set_options(timeout=30_000)


class Opened:
    """Stands where the system's browser would, and notes each link."""

    def __init__(self, folder):
        self._file = folder / "opened.txt"
        self._file.touch()
        self._taken = 0
        script = folder / "browser.py"
        script.write_text(f"import sys\nprint(sys.argv[1], file=open({str(self._file)!r}, 'a'))")
        self.command = shlex.join([sys.executable, "-S", str(script)])

    @property
    def links(self):
        return self._file.read_text().split()

    async def next(self):
        await eventually(lambda: len(self.links) > self._taken)
        self._taken += 1
        return self.links[self._taken - 1]


@asynccontextmanager
async def browser_page(chromium, **options):
    """A page with cookies and history of its own."""
    async with await chromium.new_context(**options) as context:
        yield await context.new_page()


@asynccontextmanager
async def tab(chromium, link, **options):
    """Fails the test if the page asks for anything from elsewhere, or trips its own policy."""
    origin, faults = link.split("/enter/")[0], []
    async with browser_page(chromium, **options) as page:
        page.on("request", lambda one: one.url.startswith(origin) or faults.append(one.url))
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        await page.goto(link)
        yield page
    assert faults == []


@asynccontextmanager
async def console(chromium, world, path="/accounts", **options):
    """The whole console, as `review` serves it on a terminal, but in this process."""
    app = App(world.home)
    outbox = ReviewSite(OwnerService(app))
    add_owner_pages(outbox.site, app, installed_clients)
    signing_in = ConnectPage(outbox.site, app.home)
    try:
        async with outbox.site as site, browser_page(chromium, **options) as page:
            await page.goto(site.link(path))
            yield page
    finally:
        await signing_in.close()
        await app.close()


async def press(page, name):
    await page.get_by_role("button", name=name).click()


async def shows_state(page, state):
    await expect(page.locator(".heading .state")).to_have_text(state)
