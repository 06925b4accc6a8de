"""Posting one tool call to Google's server, and reading its JSON or SSE answer."""

import itertools
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cached_property
from typing import cast

import anyio
import httpx2

from mailward import __version__
from mailward.auth.google import endpoints, http_client
from mailward.auth.tokens import TokenSource
from mailward.providers.google.errors import (
    SLOWEST_UPLOAD,
    UNREADABLE,
    Effect,
    NoAnswer,
    TokenRejected,
    network_errors,
)
from mailward.providers.google.quota import Cost
from mailward.providers.google.requester import Requester
from mailward.providers.hosted.errors import failure_in
from mailward.providers.hosted.tools import Json, Tool

_REVISION = "2026-07-28"
_META = {
    "io.modelcontextprotocol/protocolVersion": _REVISION,
    "io.modelcontextprotocol/clientInfo": {"name": "Mailward", "version": __version__},
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}
_LARGEST_EVENT = 128 * 2**20  # the largest message, as base64, once as data and once as text


class Transport:
    def __init__(self, tokens: TokenSource, requester: Requester, timeout: float) -> None:
        self.requester = requester
        self._tokens = tokens
        self._timeout = timeout
        self._ids = itertools.count(1)

    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        return http_client(self._timeout)

    async def post(self, tool: Tool, params: Json) -> Json:
        """Return the call's `result`, after as many tries as its effect allows."""

        async def attempt() -> Json:
            token = await self._tokens.access_token()
            with network_errors():
                status, reply = await self._exchange(tool, params, token)
            if error := failure_in(tool, status, reply):
                if isinstance(error, TokenRejected):
                    error.token = token
                raise error
            if not isinstance(result := reply["result"], dict):
                raise NoAnswer(UNREADABLE)
            return result

        return await self.requester.request(attempt, tool.effect, Cost(tool.units, tool.requests))

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http.aclose()
        await self.requester.close()

    async def _exchange(self, tool: Tool, params: Json, token: str) -> tuple[int, Json]:
        request_id = next(self._ids)
        call = {"name": tool.name, **params, "_meta": _META}
        body = json.dumps(
            {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": call}
        ).encode()
        headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": _REVISION,
            "Mcp-Method": "tools/call",
            "Mcp-Name": tool.name,
        }
        # The client's timeouts restart with every byte, so a stream of keep-alives needs this one.
        limit = 2 * self._timeout + len(body) / SLOWEST_UPLOAD
        # A label change under way finishes even if its batch stops, so that reading back is true.
        with anyio.fail_after(limit, shield=tool.effect is Effect.REPEATABLE):
            url = endpoints().hosted
            async with self._http.stream("POST", url, content=body, headers=headers) as response:
                return response.status_code, await _reply_in(response, request_id)


async def _reply_in(response: httpx2.Response, request_id: int) -> Json:
    if "text/event-stream" not in response.headers.get("content-type", "").lower():
        return json_object(await response.aread())
    source = httpx2.EventSource(response, _LARGEST_EVENT)
    # The stream may never close, so reading stops at our answer.
    async with aclosing(cast(AsyncGenerator[httpx2.ServerSentEvent], aiter(source))) as events:
        async for event in events:
            reply = json_object(event.data)
            if reply.get("id") == request_id and "method" not in reply:
                return reply
    return {}


def json_object(text: str | bytes) -> Json:
    """Parse a JSON object, leaving out nulls. Anything else, such as HTML, gives {}."""
    try:
        value = json.loads(
            text, object_hook=lambda it: {k: v for k, v in it.items() if v is not None}
        )
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
