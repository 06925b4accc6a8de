"""One visit to Google's consent page, with PKCE and state, and the login that comes of it."""

import base64
import hashlib
import hmac
import json
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from urllib.parse import parse_qsl, urlencode

from mailward.auth import oauth
from mailward.auth.client import OAuthClient
from mailward.auth.google import endpoints
from mailward.auth.tokens import TokenSource
from mailward.errors import AuthFailed, Invalid

IDENTITY_SCOPES = ["openid", "email"]


class NewLogin(TokenSource):
    """A login that Google has just honoured, and that is not saved until it has been tried."""

    def __init__(
        self, grant: oauth.Grant, secret: Mapping[str, str], asked: Sequence[str] = ()
    ) -> None:
        self.secret = dict(secret)
        self.asked = asked  # on the consent page; empty for a login that was made elsewhere
        self.scopes = grant.scopes or frozenset()
        self.address = _address_in(grant.id_token)  # empty without the identity scopes
        self._accept(grant)

    @classmethod
    async def from_secret(cls, secret: Mapping[str, str]) -> "NewLogin":
        """Log in with a `refresh_token`, `client_id` and `client_secret` made elsewhere."""
        return cls(await oauth.refresh(secret, "mailward connect"), secret)

    async def access_token(self) -> str:
        return self._token

    async def replace(self, rejected: str) -> str:
        if rejected == self._token and "refresh_token" in self.secret:
            self._accept(await oauth.refresh(self.secret, "mailward connect"))
        return self._token

    async def close(self) -> None:
        """Do nothing: providers close their token source, and several use this one in turn."""

    def _accept(self, grant: oauth.Grant) -> None:
        self._token = grant.access_token
        if grant.refresh_token:
            self.secret["refresh_token"] = grant.refresh_token


class Consent:
    def __init__(
        self, client: OAuthClient, scopes: Sequence[str], redirect: str, hint: str = ""
    ) -> None:
        self._client = client
        self._redirect = redirect
        self._scopes = scopes
        self._state = secrets.token_urlsafe(24)
        self._verifier = secrets.token_urlsafe(48)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self._verifier.encode()).digest())
        query = {
            "client_id": client.id,
            "redirect_uri": redirect,
            "response_type": "code",
            "scope": " ".join(scopes),
            "state": self._state,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
            # Without these two, a second sign-in brings no refresh token and lasts an hour.
            "access_type": "offline",
            "prompt": "consent",
        }
        if hint:
            query["login_hint"] = hint
        self.url = f"{endpoints().authorize}?{urlencode(query)}"

    def answer_in(self, address: str) -> dict[str, str]:
        """Return Google's answer, from the address to which it sent the browser."""
        answer = dict(parse_qsl(address.strip().strip("'\"<>").partition("#")[0].partition("?")[2]))
        if not {"code", "error"} & answer.keys():
            raise Invalid(
                "That address holds no answer from Google.",
                f"After consent, copy the whole address that starts with {self._redirect}.",
            )
        given = answer.get("state", "").encode(errors="replace")
        if not hmac.compare_digest(given, self._state.encode()):
            raise Invalid(
                "That address does not belong to this sign-in: its state differs.",
                "Use the newest sign-in link, and the whole address that it leads to.",
            )
        return answer

    async def redeem(self, answer: Mapping[str, str]) -> NewLogin:
        if "error" in answer:
            raise oauth.Refused(answer["error"])
        client = {"client_id": self._client.id, "client_secret": self._client.secret}
        form = {
            "grant_type": "authorization_code",
            "code": answer["code"],
            "code_verifier": self._verifier,
            "redirect_uri": self._redirect,
        }
        try:
            return NewLogin(await oauth.request_grant(form | client), client, self._scopes)
        except oauth.Refused as refusal:
            if refusal.reason != "invalid_grant":
                raise
            raise AuthFailed(
                "Google did not accept the sign-in code: it is incomplete, used or too old.",
                "Sign in again.",
            ) from None


def _address_in(id_token: str) -> str:
    """Return the token's address. It came straight from Google over TLS, so it is not verified."""
    with suppress(ValueError, LookupError, TypeError):
        claims = json.loads(base64.urlsafe_b64decode(id_token.split(".")[1] + "=="))
        return str(claims["email"]).strip().lower()
    return ""
