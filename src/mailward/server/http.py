"""Serving over streamable HTTP, to clients that hold the bearer token."""

import hmac
import os
import re
import secrets
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_address

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mailward.app import App
from mailward.errors import Invalid, Unavailable
from mailward.home import Home
from mailward.server.lifecycle import running
from mailward.server.toolset import MakeToolSet
from mailward.web.listening import listen, server_config

_PATH = "/mcp"
_VARIABLE = "MAILWARD_HTTP_TOKEN"
_TOKEN = re.compile(r"[A-Za-z0-9._~+/-]{32,512}=*")
_HOST = re.compile(r"(\[[0-9a-f:.]+\]|[^:\[\]]+)(?::[0-9]{1,5})?")
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
_MAX_REQUEST_BYTES = 16 * 1024 * 1024  # fits the longest text argument, however it is escaped
_MAX_SESSIONS = 256


async def serve_http(app: App, make_tool_set: MakeToolSet, host: str, port: int) -> None:
    """Serve MCP over HTTP until SIGINT or SIGTERM."""
    token, kept_in = _bearer_token(app.home)
    with listen(host, port) as listener:
        async with running(app, make_tool_set) as server:
            sessions = StreamableHTTPSessionManager(
                server, max_request_body_size=_MAX_REQUEST_BYTES, max_sessions=_MAX_SESSIONS
            )
            web = _Server(server_config(_Gate(sessions.handle_request, token, host.lower())))
            async with sessions.run():
                print(_greeting(listener, kept_in), file=sys.stderr)
                await web.serve([listener])


def _bearer_token(home: Home) -> tuple[str, str]:
    """Return the bearer token, and where it is kept."""
    token, kept_in = os.environ.get(_VARIABLE, "").strip(), _VARIABLE
    if not token:
        kept_in = str(home.http_token)
        try:
            if not home.http_token.exists():
                home.write(home.http_token, secrets.token_urlsafe(32) + "\n")
            home.http_token.chmod(0o600)
            token = home.http_token.read_text("utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise Unavailable(
                f"{kept_in} cannot be used: {error.strerror}.", f"Mend that, or set {_VARIABLE}."
            ) from None
    if not _TOKEN.fullmatch(token):
        raise Invalid(
            f"The token in {kept_in} should be 32 to 512 letters, digits and - . _ ~ + /",
            "Remove it, and Mailward makes one.",
        )
    return token, kept_in


def _greeting(listener: socket.socket, kept_in: str) -> str:
    address, port = listener.getsockname()[:2]
    host = f"[{address}]" if ":" in address else address
    greeting = f"Serving at http://{host}:{port}{_PATH}\nThe bearer token is in {kept_in}"
    if not ip_address(address).is_loopback:
        greeting += "\nOther machines can connect, and neither token nor mail is encrypted."
    return greeting


@dataclass(frozen=True)
class _Gate:
    """Every request is checked here, before any of its body is read."""

    app: ASGIApp
    token: str
    host: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(scope) or self.app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        # Joined, so that a repeated header matches nothing.
        host, origin, credentials = (
            ",".join(headers.getlist(name)) for name in ("host", "origin", "authorization")
        )
        # Any port, since a tunnel changes it. A page that rebinds DNS has a name of its own.
        named = _HOST.fullmatch(host.lower())
        if not named or named[1].strip("[]") not in (
            *_LOOPBACK_NAMES,
            self.host,
            scope["server"][0],
        ):
            return PlainTextResponse("Address this server as localhost, or as its --host.", 421)
        if "origin" in headers and origin.lower() != f"http://{host.lower()}":
            return PlainTextResponse("Web pages may not call this server.", 403)
        scheme, _, given = credentials.partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(
            given.strip().encode(), self.token.encode()
        ):
            advice = "Send the header `Authorization: Bearer TOKEN`. The owner has the token."
            return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
        if scope["path"].removesuffix("/") != _PATH:
            return PlainTextResponse(f"The server is at {_PATH}.", 404)
        return None


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals alone. uvicorn would raise one again, and the mailboxes would stay open."""
        stops = signal.SIGINT, signal.SIGTERM
        earlier = {stop: signal.signal(stop, self.handle_exit) for stop in stops}
        try:
            yield
        finally:
            for stop, handler in earlier.items():
                signal.signal(stop, handler)
