"""A small threaded HTTP/1.1 server on the loopback address."""

import contextlib
import json
import selectors
import socket
import socketserver
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qs


@dataclass
class Request:
    verb: str
    path: str
    query: dict[str, list[str]]
    headers: dict[str, str]
    """By lower-cased name."""
    body: bytes

    @classmethod
    def of(cls, verb: str, target: str, headers: dict[str, str], body: bytes) -> "Request":
        path, _, query = target.partition("?")
        return cls(verb, path, parse_qs(query), headers, body)

    def param(self, name: str, default: str = "") -> str:
        return self.query.get(name, [default])[-1]

    @property
    def form(self) -> dict[str, list[str]]:
        return parse_qs(self.body.decode(errors="replace"))


@dataclass
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, value: Any, status: int = 200) -> "Response":
        body = json.dumps(value, ensure_ascii=False).encode(errors="replace")
        return cls(status, body, {"Content-Type": "application/json; charset=UTF-8"})

    def as_bytes(self) -> bytes:
        phrase = BaseHTTPRequestHandler.responses.get(self.status, ("Error",))[0]
        lines = [f"HTTP/1.1 {self.status} {phrase}"]
        lines += [f"{name}: {value}" for name, value in self.headers.items()]
        if self.status != 204:
            lines.append(f"Content-Length: {len(self.body)}")
        return "\r\n".join([*lines, "", ""]).encode() + self.body


Handler = Callable[[Request], Response]


class Dropped(ConnectionError):
    """Raised by a handler to close the connection without an answer."""


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, handler: Handler) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.handler = handler
        self.connections: set[socket.socket] = set()
        self._stop_signal, self._stop_sender = socket.socketpair()
        self._thread = threading.Thread(target=self._accept, name="practice-gmail", daemon=True)
        self._thread.start()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}"

    def stop(self) -> None:
        """Stop listening, and end the connections that clients keep alive."""
        self._stop_sender.close()
        self._thread.join()
        self._stop_signal.close()
        self.server_close()
        for connection in self.connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        # serve_forever polls, which either wakes an idle process or makes stopping slow.
        with selectors.DefaultSelector() as selector:
            selector.register(self, selectors.EVENT_READ)
            selector.register(self._stop_signal, selectors.EVENT_READ)
            while all(key.fileobj is self for key, _ in selector.select()):
                self.handle_request()


class _Connection(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with contextlib.suppress(ConnectionError):
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep quiet: a request line may hold a query or a token."""

    def _answer(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request.of(self.command, self.path, headers, self._body())
        response = self.server.handler(request)
        response.headers.setdefault("Date", self.date_time_string())
        self.wfile.write(response.as_bytes())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _answer

    def _body(self) -> bytes:
        """The whole body. A request that the client abandons half-way has no effect."""
        try:
            if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
                return self._read(int(self.headers.get("Content-Length", 0)))
            chunks = []
            while size := int(self.rfile.readline().partition(b";")[0], 16):
                chunks.append(self._read(size + 2)[:size])
        except ValueError:
            raise Dropped from None
        self.rfile.readline()
        return b"".join(chunks)

    def _read(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise Dropped
        return data
