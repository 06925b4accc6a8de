"""Posting one tool call to Google's server: pacing, JSON or SSE answers, and safe repeats."""

import itertools
import json
import random
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cached_property
from typing import cast

import anyio
import httpx2

from mailward import __version__
from mailward.auth.google import endpoints, http_client
from mailward.auth.tokens import TokenSource
from mailward.config import Settings
from mailward.errors import DailyQuotaSpent, MailwardError, Unavailable
from mailward.providers.google.limits import Throttled
from mailward.providers.hosted.allowance import MINUTE, Allowance
from mailward.providers.hosted.errors import (
    TokenRejected,
    Unreached,
    failure_in,
    no_answer,
)
from mailward.providers.hosted.tools import Effect, Json, Tool

_REVISION = "2026-07-28"
_META = {
    "io.modelcontextprotocol/protocolVersion": _REVISION,
    "io.modelcontextprotocol/clientInfo": {"name": "Mailward", "version": __version__},
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}
_LARGEST_EVENT = 128 * 2**20  # the largest message, as base64, once as data and once as text
_NEVER_LEFT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_UPLOAD_BYTES_PER_SECOND = 100_000
_MAX_ATTEMPTS = 6


class Wire:
    def __init__(self, tokens: TokenSource, allowance: Allowance, settings: Settings) -> None:
        self._tokens = tokens
        self._allowance = allowance
        self._timing = settings.gmail
        self._ids = itertools.count(1)

    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        return http_client(self._timing.timeout_seconds)

    async def make_room(self, tool: Tool) -> None:
        """Room for the call, and for the round that answers its question."""
        patience = self._timing.deadline_seconds
        await self._allowance.make_room(2 * tool.units, 2 * tool.requests, patience)

    async def post(self, tool: Tool, params: Json) -> Json:
        """The call's `result`, after as many repeats as its effect allows."""
        deadline = time.monotonic() + self._timing.deadline_seconds
        token, refreshed = await self._tokens.access_token(), False
        lost: MailwardError | None = None
        attempts = itertools.count(1)
        while True:
            try:
                return await self._post_once(tool, params, token)
            except TokenRejected:
                if refreshed:
                    raise
                token, refreshed = await self._tokens.replace(token), True
                if tool.effect is Effect.SEND:
                    raise
            except (Throttled, Unavailable) as error:
                undone = isinstance(error, Throttled | Unreached)
                if not undone and tool.effect is not Effect.READ:
                    lost = error
                attempt = next(attempts)
                pause = self._timing.backoff_seconds * 2 ** (attempt - 1) * random.uniform(1, 1.5)
                too_late = attempt == _MAX_ATTEMPTS or time.monotonic() + pause > deadline
                if (
                    too_late
                    or tool.effect is Effect.SEND
                    or (lost and tool.effect is Effect.CREATE)
                ):
                    raise (lost or error) from None
                await anyio.sleep(pause)
            except MailwardError as error:
                raise (lost or error) from None

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http.aclose()
        await self._tokens.close()

    async def _post_once(self, tool: Tool, params: Json, token: str) -> Json:
        # A change to many messages outlives the tool call, so it can wait out a whole minute.
        repeatable = tool.effect is Effect.REPEATABLE
        patience = 2 * MINUTE if repeatable else self._timing.deadline_seconds
        await self._allowance.make_room(tool.units, tool.requests, patience)
        self._allowance.spend(tool.units, tool.requests)
        try:
            status, reply = await self._exchange(tool, params, token)
        except _NEVER_LEFT as error:
            raise Unreached(
                "Google's server cannot be reached.", "Check the connection and try again."
            ) from error
        except (httpx2.HTTPError, TimeoutError) as error:
            raise no_answer(tool, "did not answer") from error
        if failure := failure_in(tool, status, reply):
            if isinstance(failure, DailyQuotaSpent):
                self._allowance.use_up_day()
            raise failure
        if not isinstance(result := reply["result"], dict):
            raise no_answer(tool, "gave an answer that Mailward cannot read")
        return result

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
        limit = 2 * self._timing.timeout_seconds + len(body) / _UPLOAD_BYTES_PER_SECOND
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
    """Empty for anything but a JSON object, such as an HTML error page. Null means left out."""
    try:
        value = json.loads(
            text, object_hook=lambda it: {k: v for k, v in it.items() if v is not None}
        )
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
