"""Runs a server, from its options to its clean end."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from mcp.server import Server
from mcp.server.stdio import stdio_server

from mailward.app import App
from mailward.auth.network import tls_context
from mailward.daemon.console import shown_by_daemon
from mailward.errors import MailwardError
from mailward.jobs.records import Job
from mailward.server.app import Dispatcher
from mailward.server.catalog import Catalog
from mailward.server.toolset import MakeToolSet, Offer
from mailward.services.router import AccountRouter

if TYPE_CHECKING:
    from mailward.web.review import ReviewSite

DUE_EVERY_SECONDS = 3
_HANDSHAKE_SECONDS = 0.3


@asynccontextmanager
async def running(app: App, make_tool_set: MakeToolSet) -> AsyncIterator[Server[Any]]:
    site: ReviewSite | None = None

    async def announce(job: Job) -> None:
        """Open the review page. Its port is opened only when a job first waits."""
        nonlocal site
        if await shown_by_daemon(app.home, job):  # whose page outlives this process
            return
        if "page" in app.settings.current(job.account).approval.channels:
            from mailward.admin.owner import OwnerService
            from mailward.web.review import ReviewSite

            site = site or ReviewSite(OwnerService(app))
            await site.announce(job)

    app.announce = announce
    app.accounts.never_wait_for_keys()
    background: list[asyncio.Task[None]] = []
    try:
        router = app.router()
        await router.check_fences()
        catalog = Catalog(router, lambda: make_tool_set(Offer(router, app.settings.current())))
        server = Dispatcher(catalog, router, announce, app.accounts.load_keys).server()
        catalog.attach(server)
        background += map(asyncio.create_task, (catalog.watch(), _run_due(app, router)))
        yield server
    finally:
        for task in background:
            task.cancel()
        await app.close()
        if site:
            await site.close()


async def _run_due(app: App, router: AccountRouter) -> None:
    """Take up approved work that another process left unfinished, or whose time has come."""
    while True:
        await asyncio.sleep(DUE_EVERY_SECONDS)
        with suppress(MailwardError):
            await app.run_due(router.served)


def _load_certificates() -> None:
    """Spare the first call the loading of the HTTP stack and the root certificates."""
    with suppress(MailwardError):  # that call will report it
        tls_context()


async def serve_stdio(app: App, make_tool_set: MakeToolSet) -> None:
    async with running(app, make_tool_set) as server:
        loop = asyncio.get_running_loop()
        loop.call_later(_HANDSHAKE_SECONDS, loop.run_in_executor, None, _load_certificates)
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
