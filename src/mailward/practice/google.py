"""PracticeGoogle: the accounts, and the HTTP server that mounts each API."""

import time
from collections.abc import Iterable
from typing import Any, Self

from mailward.practice.errors import Refusal
from mailward.practice.faults import Call
from mailward.practice.gate import Gate
from mailward.practice.hosted import HOSTED_PATH, HostedFace
from mailward.practice.mailbox import Mailbox
from mailward.practice.oauth import AUTHORIZE_PATH, REVOKE_PATH, TOKEN_PATH, Grant, OAuth
from mailward.practice.rest import RestApi
from mailward.practice.scopes import FULL, PREFIX
from mailward.practice.store import Clock
from mailward.practice.wire import Handler, Request, Response, Server

EVERY_SCOPE = (FULL, PREFIX + "settings.basic")


class PracticeGoogle(Gate):
    """Google's sign-in and Gmail API, on a free loopback port, in background threads."""

    def __init__(
        self, units_per_minute: int | None = 6000, delay: float = 0.0, clock: Clock = time.time
    ) -> None:
        self.clock = clock
        """The time for quota, tokens, searches and new mail. It can be replaced at any moment."""
        self.accounts: dict[str, Mailbox] = {}
        super().__init__(OAuth(self.accounts, self._now), units_per_minute, delay)
        self.url = ""
        self.one_clicks: list[str] = []
        """The addresses that got a one-click request. This stands in for their hosts too."""
        self.one_click_status: dict[str, int] = {}
        """By host, what to answer such a request with, if not 200."""
        self.rest = RestApi(self)
        self._server: Server | None = None
        self._routes: dict[str, Handler] = {}
        self.hosted = HostedFace(self)
        self.mount(HOSTED_PATH, self.hosted)
        self.mount(AUTHORIZE_PATH, self.oauth.authorize_endpoint)
        # The short paths are Google's own, for clients that only have their host replaced.
        for path in (TOKEN_PATH, "/token"):
            self.mount(path, self._with_faults("oauth.token", self.oauth.token_endpoint))
        for path in (REVOKE_PATH, "/revoke"):
            self.mount(path, self._with_faults("oauth.revoke", self.oauth.revoke_endpoint))
        for path in ("/batch/gmail/v1", "/batch"):
            self.mount(path, self._with_faults("batch", self.rest.batch))

    def start(self) -> Self:
        self._stopping.clear()
        self._server = Server(self._handle)
        self.url = self._server.url
        return self

    def stop(self) -> None:
        """Stop answering. `url` stays, and from now on refuses connections."""
        self._stopping.set()
        if self._server:
            self._server.stop()
            self._server = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def mount(self, path: str, handler: Handler) -> None:
        """Serve another API at this exact path.

        To share tokens, faults, delay and the log, the handler passes Operations to `serve`.
        """
        self._routes[path] = handler

    def account(self, address: str, name: str = "") -> Mailbox:
        """The mailbox with this address, made empty when there is none."""
        return self.accounts.setdefault(address, Mailbox(address, name, self._now))

    def client_json(self) -> dict[str, Any]:
        """The OAuth client, as Google's console downloads it."""
        return {
            "installed": {
                "client_id": self.oauth.client_id,
                "client_secret": self.oauth.client_secret,
                "project_id": "practice",
                "auth_uri": self.url + AUTHORIZE_PATH,
                "token_uri": self.url + TOKEN_PATH,
                "redirect_uris": ["http://localhost"],
            }
        }

    def token_json(self, box: Mailbox, scopes: Iterable[str] = EVERY_SCOPE) -> dict[str, str]:
        """A finished sign-in, as Google's `authorized_user` JSON."""
        return {
            "type": "authorized_user",
            "client_id": self.oauth.client_id,
            "client_secret": self.oauth.client_secret,
            "refresh_token": self.oauth.new_refresh_token(Grant(box, frozenset(scopes))),
        }

    def access_token(self, box: Mailbox, scopes: Iterable[str] = EVERY_SCOPE) -> str:
        return self.oauth.new_access_token(Grant(box, frozenset(scopes)))

    def expire_access_tokens(self) -> None:
        self.oauth.expire_access_tokens()

    def revoke(self, box: Mailbox) -> None:
        self.oauth.revoke(box)

    def _now(self) -> float:
        return self.clock()

    def _handle(self, request: Request) -> Response:
        if request.body == b"List-Unsubscribe=One-Click" and request.path not in self._routes:
            host = request.headers.get("host", "")
            self.one_clicks.append(f"https://{host}{request.path}")
            return Response(self.one_click_status.get(host, 200))
        try:
            return self._routes.get(request.path, self.rest.single)(request)
        except Refusal as refusal:
            return Response.json(refusal.as_json(), refusal.status)

    def _with_faults(self, name: str, handler: Handler) -> Handler:
        def handle(request: Request) -> Response:
            call = Call(name, user_agent=request.headers.get("user-agent", ""))
            self.strike(call, "before", is_api_call=False)
            response = handler(request)
            self.strike(call, "after", is_api_call=False)
            return response

        return handle
