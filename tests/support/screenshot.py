"""Draws the console's pictures for the docs. Run it with `scripts/screenshot`."""

import asyncio
import os
import shutil
import tempfile
import time
from pathlib import Path

from mcp.types import Implementation
from playwright.async_api import async_playwright

from mailward.home import Home
from mailward.practice import PracticeGoogle
from support.harness import World
from support.reviewing import console

DOCS = Path(__file__).parents[2] / "docs"
ASKED = """Hi Sam,

The venue can do Thursday 14 or Friday 15. Which suits you? The quote is attached.

Priya"""
REPLY = """Hi Priya,

Thursday suits us. I have copied Jon, who will sign the quote this week.

Sam"""


async def a_morning(world, box):
    """Let an assistant do some work, and return the id of the reply that waits."""
    world.configure(send={"blocked": ["collect.example"]})
    box.write("Priya Nair <priya@example.org>", received=time.time() - 86_400)
    box.fill(12)
    asked = box.receive(
        "Priya Nair <priya@example.org>",
        subject="Dates for the workshop",
        body=ASKED,
        attachments=[("quote.txt", "text/plain", b"1,200")],
    )
    async with world.serve(client_info=Implementation(name="desktop", version="1")) as assistant:
        await assistant.search_mail(query="workshop newer_than:7d")
        (read,) = (await assistant.read_mail(message_ids=[asked.id]))["messages"]
        await assistant.read_attachment(attachment_id=read["attachments"][0]["id"])
        await assistant.organize_mail(query="from:news@example.net", actions=["archive"])
        leak = {"forward": asked.id, "to": ["inbox@collect.example"]}
        await assistant.refused("prepare_send", messages=[leak])
        reply = {"in_reply_to": asked.id, "body": REPLY, "cc": ["jon@example.net"]}
        return (await assistant.send(reply))["send_id"]


async def draw(world, box):
    pages = {"review": f"/items/{await a_morning(world, box)}", "activity": "/activity"}
    size = {"viewport": {"width": 1040, "height": 680}, "device_scale_factor": 1.5}
    program = shutil.which("chromium") or shutil.which("google-chrome")
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=program) as chromium,
    ):
        for name, path in pages.items():
            async with console(chromium, world, path, **size) as page:
                await page.screenshot(path=DOCS / f"{name}.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, PracticeGoogle(units_per_minute=None) as google:
        os.environ.update(MAILWARD_HOME=f"{folder}/state", MAILWARD_GOOGLE_URL=google.url)
        os.environ["BROWSER"] = "true"
        world = World(Home.locate(), google)
        world.connect(box := google.account("sam@example.com", name="Sam Rivers"))
        asyncio.run(draw(world, box))
