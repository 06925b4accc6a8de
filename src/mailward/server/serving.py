"""Running a server, from its options to its clean end."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from mcp.server import Server
from mcp.server.stdio import stdio_server

from mailward.desk.office import Office
from mailward.server.app import Dispatcher
from mailward.server.tools import ToolSet
from mailward.store.records import Item
from mailward.wiring import Wiring

if TYPE_CHECKING:
    from mailward.web.review import ReviewSite

MakeToolSet = Callable[[Wiring, Office], ToolSet]


@asynccontextmanager
async def running(wiring: Wiring, make_tool_set: MakeToolSet) -> AsyncIterator[Server[Any]]:
    site: ReviewSite | None = None

    async def announce(item: Item) -> None:
        """The page, and its port, come into being only when something first waits."""
        nonlocal site
        if "page" in wiring.settings.current(item.account).approval.channels:
            from mailward.web.review import ReviewSite

            site = site or ReviewSite(wiring.owner)
            await site.announce(item)

    wiring.announce = announce
    try:
        office = wiring.office()
        await office.check_fences()
        yield Dispatcher(make_tool_set(wiring, office), office, announce).server()
    finally:
        await wiring.owner.close()
        if site:
            await site.close()
        wiring.store.database.close()


async def serve_stdio(wiring: Wiring, make_tool_set: MakeToolSet) -> None:
    async with running(wiring, make_tool_set) as server:
        earlier = asyncio.all_tasks()
        async with stdio_server() as (reader, writer):
            transport = asyncio.all_tasks() - earlier
            try:
                await server.run(reader, writer, server.create_initialization_options())
            except asyncio.CancelledError:
                # Ctrl-C. Left to itself, the transport would wait for one more line of input.
                for task in transport:
                    task.cancel()
                raise
