"""Requests to Google's OAuth server, and what its refusals mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mailward.auth.google import endpoints, http_client
from mailward.auth.network import CERTIFICATE_HINT, proxy_hint
from mailward.errors import AuthFailed, NotBegun, Unavailable

if TYPE_CHECKING:
    import httpx2

TIMEOUT_SECONDS = 15
AUDIENCE_PAGE = "https://console.cloud.google.com/auth/audience"
CLIENTS_PAGE = "https://console.cloud.google.com/auth/clients"

_NEW_CLIENT = f"Create a Desktop client at {CLIENTS_PAGE} and use its JSON file."
_REFUSALS = {
    "invalid_grant": (
        "Google no longer accepts this login. It ends logins after 7 days while the OAuth app is"
        " in Testing, and also when the password changes or access is revoked.",
        f"To end the 7-day rule, publish the app at {AUDIENCE_PAGE}, or use a client with the"
        " Personal audience.",
    ),
    "client_user_mismatch": (
        "This OAuth client has the Personal audience, so only the Google account that created its"
        " project can sign in with it.",
        "Choose that account, or create a client while signed in to the console as this one.",
    ),
    "access_denied": (
        "Access was not granted on Google's page.",
        f"If Google blocked you, add your address as a test user at {AUDIENCE_PAGE}.",
    ),
    "invalid_client": (
        "Google does not know this OAuth client, or its secret is wrong.",
        _NEW_CLIENT,
    ),
    "deleted_client": (
        "This OAuth client has been deleted. Google does that after six months without use.",
        _NEW_CLIENT,
    ),
    "disabled_client": ("This OAuth client has been disabled.", _NEW_CLIENT),
    "unauthorized_client": (
        "This login was issued to another OAuth client.",
        "Use the client that it was made with, or sign in afresh.",
    ),
    "redirect_uri_mismatch": (
        "The loopback address is not registered for this Web client.",
        _NEW_CLIENT,
    ),
    "admin_policy_enforced": (
        "Your Google Workspace administrator does not allow this app.",
        "Ask them to trust the client's id under API controls.",
    ),
    "org_internal": (
        "This OAuth client accepts only accounts of its own organisation.",
        "Choose such an account, or create a client of your own.",
    ),
}


class Refused(AuthFailed):
    """Google's definite no. Asking again with the same credentials cannot help."""

    def __init__(self, reason: str, command: str = "") -> None:
        message, cure = _REFUSALS.get(reason, (f"Google refused the login ({reason[:60]}).", ""))
        again = f"Sign in again by running `{command}` in a terminal." if command else ""
        super().__init__(message, f"{cure} {again}".strip())
        self.reason = reason


@dataclass(frozen=True)
class Grant:
    access_token: str = field(repr=False)
    seconds: float
    scopes: frozenset[str] | None  # None: Google did not say
    refresh_token: str = field(repr=False)  # empty: the old one stays good
    id_token: str = field(repr=False)


async def refresh(secret: Mapping[str, str], command: str) -> Grant:
    """Get a new access token. `command` is what a refusal tells the owner to run."""
    form = {key: secret.get(key, "") for key in ("refresh_token", "client_id", "client_secret")}
    return await request_grant({"grant_type": "refresh_token", **form}, command)


async def request_grant(form: Mapping[str, str], command: str = "") -> Grant:
    response = await _post(endpoints().token, form)
    try:
        reply = response.json()
        if response.status_code in {400, 401, 403}:
            raise Refused(str(reply["error"]), command)
        return Grant(
            access_token=reply["access_token"],
            seconds=float(reply.get("expires_in", 3600)),
            scopes=frozenset(reply["scope"].split()) if "scope" in reply else None,
            refresh_token=reply.get("refresh_token") or "",
            id_token=reply.get("id_token") or "",
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        raise _no_answer(f"HTTP {response.status_code}") from None


async def revoke(refresh_token: str) -> None:
    """End every login of the account in the Cloud project. A dead token counts as done."""
    response = await _post(endpoints().revoke, {"token": refresh_token})
    if not response.is_success and "invalid_token" not in response.text:
        raise _no_answer(f"HTTP {response.status_code}")


async def _post(url: str, form: Mapping[str, str]) -> "httpx2.Response":
    import httpx2

    try:
        async with http_client(TIMEOUT_SECONDS) as http:
            return await http.post(url, data=form)
    except httpx2.HTTPError as error:
        if "certificate" in str(error).lower():
            raise _no_answer("its certificate is not trusted", CERTIFICATE_HINT) from error
        target = httpx2.URL(url)
        raise _no_answer(type(error).__name__, proxy_hint(target.scheme, target.host)) from error


def _no_answer(cause: str, hint: str = "") -> Unavailable:
    return NotBegun(
        f"Google's sign-in service gave no usable answer ({cause}).",
        hint or "Check the network connection and try again.",
    )
