"""Google's sign-in for installed apps: consent, tokens and revocation."""

import base64
import hashlib
import json
import secrets
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

from mailward.practice import consent
from mailward.practice.mailbox import Mailbox
from mailward.practice.store import Clock
from mailward.practice.wire import Request, Response

AUTHORIZE_PATH = "/o/oauth2/v2/auth"
TOKEN_PATH = "/oauth2/token"
REVOKE_PATH = "/oauth2/revoke"

_EMAIL = "https://www.googleapis.com/auth/userinfo.email"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class Grant:
    box: Mailbox
    scopes: frozenset[str]


@dataclass(frozen=True)
class _Code:
    grant: Grant
    redirect_uri: str
    challenge: str


class OAuth:
    def __init__(self, accounts: Mapping[str, Mailbox], clock: Clock) -> None:
        self.clock = clock
        self.client_id = "1234567890-practice.apps.googleusercontent.com"
        self.client_secret = "practice-client-secret"
        self.omit_refresh_token = False
        self.token_seconds = 3599
        """How long the access tokens issued from now on last."""
        self.authorizations: list[dict[str, str]] = []
        """The parameters of each consent page shown."""
        self.exchanges: list[str] = []
        """The `grant_type` of each token request that was not failed on purpose."""
        self._accounts = accounts
        self._lock = threading.RLock()
        self._codes: dict[str, _Code] = {}
        self._refresh_tokens: dict[str, Grant] = {}
        self._access_tokens: dict[str, tuple[Grant, float]] = {}

    def new_refresh_token(self, grant: Grant, token: str = "") -> str:
        token = token or f"1//practice-{secrets.token_urlsafe(24)}"
        with self._lock:
            self._refresh_tokens[token] = grant
        return token

    def new_access_token(self, grant: Grant) -> str:
        token = f"ya29.practice-{secrets.token_urlsafe(24)}"
        with self._lock:
            self._access_tokens[token] = grant, self.clock() + self.token_seconds
        return token

    def grant_of(self, access_token: str) -> Grant | None:
        grant, expires = self._access_tokens.get(access_token, (None, 0))
        return grant if self.clock() < expires else None

    def expire_access_tokens(self) -> None:
        with self._lock:
            self._access_tokens = {}

    def revoke(self, box: Mailbox) -> None:
        """End every token of this account."""
        with self._lock:
            refresh, access = self._refresh_tokens, self._access_tokens
            self._refresh_tokens = {k: v for k, v in refresh.items() if v.box is not box}
            self._access_tokens = {k: v for k, v in access.items() if v[0].box is not box}

    def authorize_endpoint(self, request: Request) -> Response:
        """GET shows the consent page, which posts the choice back to the same address."""
        if problem := self._problem_with(request):
            return consent.error_page(problem)
        asked = request.param("scope").split()
        if request.verb == "GET":
            self.authorizations.append({name: request.param(name) for name in request.query})
            return consent.page(list(self._accounts), request.param("login_hint"), asked)
        form = request.form
        box = self._accounts.get(form.get("account", [""])[0])
        redirect_uri = request.param("redirect_uri")
        ticked = [scope for scope in asked if scope in form.get("scope", ())]
        answer = {"error": "access_denied"}
        if box and ticked and form.get("decision") == ["allow"]:
            grant = Grant(box, frozenset(_EMAIL if s == "email" else s for s in ticked))
            code = f"4/practice-{secrets.token_urlsafe(24)}"
            self._codes[code] = _Code(grant, redirect_uri, request.param("code_challenge"))
            answer = {"code": code, "scope": _joined(grant.scopes)}
        if state := request.param("state"):
            answer["state"] = state
        separator = "&" if "?" in redirect_uri else "?"
        return Response(302, headers={"Location": redirect_uri + separator + urlencode(answer)})

    def token_endpoint(self, request: Request) -> Response:
        form = {name: values[0] for name, values in request.form.items()}
        grant_type = form.get("grant_type", "")
        self.exchanges.append(grant_type)
        if form.get("client_id") != self.client_id:
            return _error("invalid_client", "The OAuth client was not found.", 401)
        if "client_secret" not in form:
            return _error("invalid_request", "client_secret is missing.")
        if form["client_secret"] != self.client_secret:
            return _error("invalid_client", "The provided client secret is invalid.", 401)
        with self._lock:
            if grant_type == "authorization_code":
                return self._exchange_code(form)
            if grant_type != "refresh_token":
                return _error("unsupported_grant_type", f"Invalid grant_type: {grant_type}")
            if grant := self._refresh_tokens.get(form.get("refresh_token", "")):
                return Response.json(self._token_reply(grant))
        return _error("invalid_grant", "Token has been expired or revoked.")

    def revoke_endpoint(self, request: Request) -> Response:
        token = request.form.get("token", [request.param("token")])[0]
        if not (grant := self._refresh_tokens.get(token) or self.grant_of(token)):
            return _error("invalid_token", "Token expired or revoked")
        self.revoke(grant.box)
        return Response.json({})

    def _problem_with(self, request: Request) -> str | None:
        if request.param("client_id") != self.client_id:
            return "invalid_client: The OAuth client was not found."
        if not _is_loopback(request.param("redirect_uri")):
            return "redirect_uri_mismatch: The redirect address must be on this machine."
        if request.param("response_type") != "code" or not request.param("scope").strip():
            return "invalid_request: response_type=code and scope are required."
        if request.param("code_challenge_method") != "S256" or not request.param("code_challenge"):
            return "invalid_request: An S256 code_challenge is required."
        return None

    def _exchange_code(self, form: dict[str, str]) -> Response:
        if not (code := self._codes.pop(form.get("code", ""), None)):
            return _error("invalid_grant", "Malformed auth code.")
        if form.get("redirect_uri") != code.redirect_uri:
            return _error("redirect_uri_mismatch", "Bad Request")
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        if _base64(digest) != code.challenge:
            return _error("invalid_grant", "Invalid code verifier.")
        reply = self._token_reply(code.grant)
        if not self.omit_refresh_token:
            reply["refresh_token"] = self.new_refresh_token(code.grant)
        return Response.json(reply)

    def _token_reply(self, grant: Grant) -> dict[str, Any]:
        reply = {
            "access_token": self.new_access_token(grant),
            "expires_in": self.token_seconds,
            "scope": _joined(grant.scopes),
            "token_type": "Bearer",
        }
        if "openid" in grant.scopes:
            reply["id_token"] = self._id_token(grant)
        return reply

    def _id_token(self, grant: Grant) -> str:
        """A JWT with Google's claims and a signature that proves nothing."""
        now = int(self.clock())
        claims = {
            "iss": "https://accounts.google.com",
            "aud": self.client_id,
            "sub": str(int.from_bytes(hashlib.sha256(grant.box.address.encode()).digest()[:8])),
            "iat": now,
            "exp": now + 3600,
        }
        if not grant.scopes.isdisjoint({_EMAIL, "email"}):
            claims |= {"email": grant.box.address, "email_verified": True}
        pieces = (b'{"alg":"RS256","typ":"JWT"}', json.dumps(claims).encode(), b"practice")
        return ".".join(map(_base64, pieces))


def _is_loopback(address: str) -> bool:
    try:
        parts = urlsplit(address)
    except ValueError:
        return False
    return address.isprintable() and parts.scheme == "http" and parts.hostname in _LOOPBACK


def _joined(scopes: Iterable[str]) -> str:
    return " ".join(sorted(scopes))


def _base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _error(error: str, description: str, status: int = 400) -> Response:
    return Response.json({"error": error, "error_description": description}, status)
