"""What `mailward auth` asks Google for, as the product that the owner comes from would."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from mailward.admin.migrate import sources
from mailward.admin.migrate.files import safe_gmail_file
from mailward.auth.client import Callback, OAuthClient, SavedClient
from mailward.auth.consent import IDENTITY_SCOPES
from mailward.errors import Invalid
from mailward.home import Home
from mailward.policy.capabilities import COMPOSE, FULL, MODIFY, READONLY, SETTINGS, covers

_PREFIX = "https://www.googleapis.com/auth/"
_NAMES = ("modify", "readonly", "compose", "send", "labels", "settings.basic", "settings.sharing")
_SCOPES = {f"gmail.{name}": f"{_PREFIX}gmail.{name}" for name in _NAMES} | {"mail.google.com": FULL}
_GMAIL_MCP_CALLBACK = Callback("localhost", 3000, "/oauth2callback")


@dataclass(frozen=True)
class SignIn:
    client: OAuthClient | None  # None: the guided page helps to make one
    scopes: tuple[str, ...]
    callback: Callback | None


def comes_from_safe_gmail() -> bool:
    if sources.client_in_variables():
        return True
    if Path(sources.KEYS_FILE).exists() or sources.gmail_mcp_keys().exists():
        return False
    return bool(sources.client_url()) or safe_gmail_file("").exists()


async def plan_sign_in(home: Home, scopes: str | None, callback_url: str | None) -> SignIn:
    safe = comes_from_safe_gmail()
    usual = (MODIFY,) if safe else (MODIFY, SETTINGS)
    wanted = usual if scopes is None else _with_identity(_parse_scopes(scopes))
    callback = Callback.parse(callback_url) if callback_url else None
    client = await _client(home, safe)
    if client and not (callback or safe or client.registered):
        callback = _GMAIL_MCP_CALLBACK
    return SignIn(client, wanted, callback)


async def _client(home: Home, safe: bool) -> OAuthClient | None:
    """Return the OAuth client just given, else Mailward's own, else the other product's."""
    here, keys = Path(sources.KEYS_FILE), sources.gmail_mcp_keys()
    if client := sources.client_in_variables():
        return client
    if here.exists():
        return OAuthClient.from_file(here)
    if client := SavedClient(home).load():
        return client
    if not safe:
        return OAuthClient.from_file(keys) if keys.exists() else None
    if client := sources.safe_gmail_client():
        return client
    return await sources.fetch_client(url) if (url := sources.client_url()) else None


def _parse_scopes(text: str) -> list[str]:
    scopes = []
    for name in text.replace(",", " ").split() or [""]:
        if name not in _SCOPES and name not in _SCOPES.values():
            raise Invalid(f"--scopes: {name!r} is not known.", f"Use any of {', '.join(_SCOPES)}.")
        scopes.append(_SCOPES.get(name, name))
    return list(dict.fromkeys(scopes))


def tells_whose(scopes: Collection[str]) -> bool:
    """Return whether Gmail gives such a login its address: it must be able to read or draft."""
    return covers(scopes, READONLY) or covers(scopes, COMPOSE)


def _with_identity(scopes: Sequence[str]) -> tuple[str, ...]:
    return (*scopes, *([] if tells_whose(scopes) else IDENTITY_SCOPES))
