"""Keeps a running server's accounts and tool list in step with config.toml."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from mcp import types
from mcp.server import NotificationOptions, Server
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from mailward.config import snapshot
from mailward.errors import MailwardError
from mailward.server.toolset import ToolSet
from mailward.services.router import AccountRouter

_POLL_SECONDS = 0.5
_MAX_SESSIONS = 256


class Catalog:
    """Holds the tool set that today's settings allow, and tells clients when it changes."""

    def __init__(self, router: AccountRouter, make_tool_set: Callable[[], ToolSet]) -> None:
        self._router = router
        self._make = make_tool_set
        self._made_for = self._terms()
        self._tool_set = make_tool_set()
        # Clients of the 2026 revision subscribe. Earlier ones are told on their session.
        self._bus = InMemorySubscriptionBus()
        self._sessions: deque[ServerSession] = deque(maxlen=_MAX_SESSIONS)

    def current(self) -> ToolSet:
        """Return the tool set, after narrowing the router. Raises while the settings are broken."""
        self._router.refresh()
        if (terms := self._terms()) != self._made_for:
            self._tool_set, self._made_for = self._make(), terms
        return self._tool_set

    def last(self) -> ToolSet:
        """Return the newest tool set that could be made. It is for listing, never for calling."""
        with suppress(MailwardError):
            self.current()
        return self._tool_set

    def attach(self, server: Server[Any]) -> None:
        """Give each request one snapshot of the settings, and declare that the list can change."""
        server.middleware.append(self._in_snapshot)
        server.add_request_handler(
            "subscriptions/listen", types.SubscriptionsListenRequestParams, ListenHandler(self._bus)
        )
        # The transports call this with no arguments, and the SDK has no other way to set it.
        server.create_initialization_options = partial(  # type: ignore[method-assign]
            server.create_initialization_options, NotificationOptions(tools_changed=True)
        )

    async def watch(self) -> None:
        """Notify clients of each change to the tool list, until cancelled."""
        told = self._tool_set
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with snapshot():
                earlier, told = told, self.last()
            if told is not earlier and _listing(told) != _listing(earlier):
                await self._bus.publish(ToolsListChanged())
                for session in list(self._sessions):
                    await session.send_tool_list_changed()

    async def _in_snapshot(
        self, ctx: ServerRequestContext[Any, Any], call_next: CallNext
    ) -> HandlerResult:
        if ctx.method == "notifications/initialized":
            self._sessions.append(ctx.session)
        with snapshot():
            return await call_next(ctx)

    def _terms(self) -> object:
        return [(each, each.work.permissions) for each in self._router.served]


def _listing(tool_set: ToolSet) -> list[types.Tool]:
    return [tool.listing() for tool in tool_set.tools]
