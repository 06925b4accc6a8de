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
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ToolsListChanged,
)

from mailward.config import snapshot
from mailward.errors import Invalid, MailwardError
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
        self.last = make_tool_set()  # for listing: it stays while the settings are broken
        # Clients of the 2026 revision subscribe. Earlier ones are told on their session.
        self._bus = InMemorySubscriptionBus()
        self._sessions: deque[ServerSession] = deque(maxlen=_MAX_SESSIONS)

    def current(self) -> ToolSet:
        """Return the tool set for a call, after narrowing the router to today's settings."""
        try:
            self._router.refresh()
            terms = self._terms()
        except Invalid as error:  # its hint is for the owner, and may say which rule to remove
            raise Invalid(error.message, "Nothing was done. Tell the owner.") from error
        if terms != self._made_for:
            self.last, self._made_for = self._make(), terms
        return self.last

    def attach(self, server: Server[Any]) -> None:
        """Give each request one snapshot of the settings, and declare that the list can change."""
        server.middleware.append(self._in_snapshot)
        server.add_request_handler(
            "subscriptions/listen", types.SubscriptionsListenRequestParams, ListenHandler(self._bus)
        )
        # The transports call this with no arguments, and the SDK has no other way to set it.
        server.create_initialization_options = partial(  # type: ignore[method-assign]
            server.create_initialization_options,
            NotificationOptions(tools_changed=True, prompts_changed=True),
        )

    async def watch(self) -> None:
        """Notify clients of each change to the tools or the prompts, until cancelled."""
        told = self.last
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with snapshot(), suppress(MailwardError):
                self.current()
            earlier, told = told, self.last
            if told is not earlier and _listing(told) != _listing(earlier):
                await self._bus.publish(ToolsListChanged())
                for session in list(self._sessions):
                    await session.send_tool_list_changed()
            if told.prompts != earlier.prompts:
                await self._bus.publish(PromptsListChanged())
                for session in list(self._sessions):
                    await session.send_prompt_list_changed()

    async def _in_snapshot(
        self, ctx: ServerRequestContext[Any, Any], call_next: CallNext
    ) -> HandlerResult:
        if ctx.method == "notifications/initialized":
            self._sessions.append(ctx.session)
        with snapshot():
            if ctx.method != "tools/call":  # a call does this itself, and reports a failure
                with suppress(MailwardError):
                    self.current()
            return await call_next(ctx)

    def _terms(self) -> object:
        """Return what the tools depend on. New tools have no cursors, which hold fetched rows."""
        return [
            (each, each.permissions, each.masks, each.rules().withhold_from)
            for each in self._router.served
        ]


def _listing(tool_set: ToolSet) -> list[types.Tool]:
    return [tool.listing() for tool in tool_set.tools]
