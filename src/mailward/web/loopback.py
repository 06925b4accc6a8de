"""The base of every page that Mailward shows the owner: a small server on 127.0.0.1.

    site = Loopback()
    site.get("/items/{id}", show)       # async def show(request) -> site.render(request, "x.html")
    site.post("/items/{id}", decide)    # async def decide(request) -> site.redirect("/")
    async with site:
        open_browser(site.link("/items/1"))

A one-time link is exchanged for a session cookie. Browsers send a host's cookies to all of its
ports, so the pages lie under a random path and the cookie is confined to that path: no other local
server is ever sent it, and the path without the cookie opens nothing.

Templates extend base.html and get `url(path)`, and `token(path)`: the hidden field without which a
POST to that path is refused. A token is good for one path, so a digest in the path binds it.
"""

import asyncio
import hmac
import math
import mimetypes
import os
import secrets
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from pathlib import Path
from typing import Self

import jinja2
import uvicorn
from markupsafe import Markup
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Router
from starlette.staticfiles import StaticFiles
from starlette.types import Message, Receive, Scope, Send

from mailward.admin.wording import for_owner, when
from mailward.errors import MailwardError, NotFound
from mailward.mail.controls import reveal_controls
from mailward.web.listening import listen, server_config

Handler = Callable[[Request], Awaitable[Response]]

_HERE = Path(__file__).parent
_COOKIE = "mailward"
MAX_FORM_BYTES = 256 * 1024
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none';"
    " frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    # Under "no-referrer", browsers would send our own forms with "Origin: null".
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _QuietServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals belong to whoever runs the event loop


class Loopback:
    def __init__(self, port: int = 0, name: str = "127.0.0.1") -> None:
        """Port 0 takes a free one. `name` is how browsers address it: 127.0.0.1 or localhost."""
        self.port = port
        self._name = name
        self._prefix = "/" + secrets.token_urlsafe(16)
        self._links: dict[str, tuple[str, float]] = {}
        self._session = secrets.token_urlsafe(32)
        self._form_key = secrets.token_bytes(32)
        self._sections: dict[str, str] = {}  # the navigation: titles by path
        self.last_seen = time.monotonic()  # of the owner, on any page
        self.last_request = -math.inf  # from anyone, such as a phone that is being paired
        self._running: tuple[uvicorn.Server, asyncio.Task[None]] | None = None
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_HERE / "templates"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters |= {"reveal": reveal_controls, "for_owner": for_owner, "when": when}
        self._router = Router(redirect_slashes=False)
        # Windows takes types from its registry, where these may be text/plain.
        mimetypes.add_type("text/javascript", ".js")
        mimetypes.add_type("text/css", ".css")
        self._router.mount("/static", StaticFiles(directory=_HERE / "static"))
        self.public("/enter/{link}", self._enter)

    @property
    def origin(self) -> str:
        return f"http://{self._name}:{self.port}"

    def get(self, path: str, handler: Handler) -> None:
        """Add a page for the owner. It must change nothing."""
        self._router.add_route(self._prefix + path, self._for_owner(handler), ["GET"])

    def section(self, title: str, path: str, handler: Handler) -> None:
        """Add a page that the navigation lists. Pages under its path count as part of it."""
        self._sections[path] = title
        self.get(path, handler)

    def post(self, path: str, handler: Handler) -> None:
        """Add a form's target. The handler reads it with `await request.form()`."""
        self._router.add_route(self._prefix + path, self._for_owner(handler), ["POST"])

    def public(self, path: str, handler: Handler) -> None:
        """Add a GET that needs no session: the handler must check a secret of its own."""
        self._router.add_route(path, handler, ["GET"])

    def link(self, path: str = "/", seconds: float = 600) -> str:
        """Return a link that opens a session once. It must never reach the model or a log."""
        now = time.monotonic()
        self._links = {key: link for key, link in self._links.items() if link[1] > now}
        key = secrets.token_urlsafe(32)
        self._links[key] = path, now + seconds
        return f"{self.origin}/enter/{key}"

    def url(self, path: str) -> str:
        return self.origin + self._prefix + path

    def redirect(self, path: str) -> Response:
        return RedirectResponse(self.url(path), 303)

    def render(
        self, request: Request, template: str, status: int = 200, **values: object
    ) -> Response:
        if self._is_owner(request):
            path = request.scope["path"].removeprefix(self._prefix)
            here = max(filter(path.startswith, self._sections), key=len, default="")
            values |= {"url": self.url, "token": self._token_field}
            values = {"sections": self._sections, "current_section": here} | values
        return HTMLResponse(self._templates.get_template(template).render(values), status)

    def notice(self, request: Request, heading: str, text: str = "", status: int = 200) -> Response:
        return self.render(request, "base.html", status, heading=heading, text=text)

    async def start(self) -> None:
        if self._running:
            return
        listener = listen("127.0.0.1", self.port)
        self.port = listener.getsockname()[1]
        server = _QuietServer(server_config(self._serve))
        # In a context of its own, so that pages never see the snapshot of the call that began it.
        self._running = server, asyncio.create_task(server.serve([listener]), context=Context())

    async def stop(self) -> None:
        if self._running:
            (server, task), self._running = self._running, None
            server.should_exit = True
            await asyncio.shield(task)

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if self._is_ours(Request(scope)):
            self.last_request = time.monotonic()
            await self._router(scope, receive, send_hardened)
        else:
            refusal = PlainTextResponse("This request did not come from Mailward's page.", 403)
            await refusal(scope, receive, send_hardened)

    def _is_ours(self, request: Request) -> bool:
        origins = request.headers.getlist("origin")
        ours = origins == [self.origin] or (not origins and request.method == "GET")
        return ours and request.headers.getlist("host") == [self.origin.partition("://")[2]]

    async def _enter(self, request: Request) -> Response:
        path, expires = self._links.pop(request.path_params["link"], ("", 0.0))
        if expires <= time.monotonic():
            return self._locked_out(request)
        response = self.redirect(path)
        # Lax, so that the session outlives a visit to Google's consent page.
        response.set_cookie(
            _COOKIE, self._session, path=self._prefix + "/", httponly=True, samesite="lax"
        )
        return response

    def _for_owner(self, handler: Handler) -> Handler:
        async def guarded(request: Request) -> Response:
            if not self._is_owner(request):
                return self._locked_out(request)
            self.last_seen = max(self.last_seen, time.monotonic())
            try:
                if request.method == "POST" and (refusal := await self._check_form(request)):
                    return refusal
                return await handler(request)
            except MailwardError as error:
                status = 404 if isinstance(error, NotFound) else 409
                return self.notice(request, for_owner(error.message), for_owner(error.hint), status)
            finally:
                await request.close()

        return guarded

    async def _check_form(self, request: Request) -> Response | None:
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_FORM_BYTES:
            return self.notice(request, "That is too large.", "Go back and check the file.", 413)
        expected = self._token(request.scope["path"].removeprefix(self._prefix))
        if not _same(str((await request.form()).get("token")), expected):
            return self.notice(request, "That form is out of date.", "Go back and reload.", 403)
        return None

    def _is_owner(self, request: Request) -> bool:
        return _same(request.cookies.get(_COOKIE, ""), self._session)

    def _locked_out(self, request: Request) -> Response:
        advice = "A link works once, in one browser. Run the command again for a new one."
        return self.notice(request, "This link is no longer valid.", advice, 403)

    def _token(self, path: str) -> str:
        return hmac.digest(self._form_key, path.encode(), "sha256").hex()

    def _token_field(self, path: str) -> Markup:
        return Markup('<input type="hidden" name="token" value="{}">').format(self._token(path))


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


_TEXT_BROWSERS = {"www-browser", "lynx", "links", "links2", "elinks", "w3m", "browsh", "carbonyl"}


def has_browser() -> bool:
    return sys.platform == "win32" or any(_usable_commands("about:blank"))


def open_browser(url: str) -> bool:
    """Open the address in a browser, and return whether one was started.

    Not `webbrowser.open`, which may wait for a text browser and shares our stdio with it: that is
    the MCP connection.
    """
    for command in _usable_commands(url):
        with suppress(OSError):
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                # xdg-open would go back to the text browser that BROWSER names.
                env={name: value for name, value in os.environ.items() if name != "BROWSER"},
            )
            threading.Thread(target=process.wait, daemon=True).start()
            return True
    if sys.platform == "win32":
        with suppress(OSError):
            os.startfile(url)
            return True
    return False


def _usable_commands(url: str) -> Iterator[list[str]]:
    for name, *arguments in _browser_commands(url):
        program = shutil.which(name)
        if program and not {Path(program).stem, Path(program).resolve().stem} & _TEXT_BROWSERS:
            yield [program, *arguments]


def _browser_commands(url: str) -> Iterator[list[str]]:
    for choice in os.environ.get("BROWSER", "").split(os.pathsep):
        with suppress(ValueError):
            words = [choice] if shutil.which(choice) else shlex.split(choice, posix=os.sep == "/")
            if words:
                filled = [word.replace("%s", url) for word in words]
                yield filled if filled != words else [*words, url]
    if sys.platform == "darwin":
        yield ["/usr/bin/open", url]
    elif "WSL_DISTRO_NAME" in os.environ:
        yield ["wslview", url]
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        yield ["xdg-open", url]
        yield ["x-www-browser", url]
