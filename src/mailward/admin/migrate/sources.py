"""What each of the three products holds that Mailward can take over."""

import json
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from mailward import clock
from mailward.admin.migrate.files import (
    GMAIL_MCP,
    GMAIL_READER,
    SAFE_GMAIL,
    Lists,
    gmail_mcp_file,
    gmail_mcp_pairs,
    gmail_mcp_tokens,
    lists_of,
    read_json,
    safe_gmail_file,
)
from mailward.admin.migrate.reader_login import ReaderVariables, read_env_file
from mailward.auth.client import OAuthClient
from mailward.auth.google import http_client
from mailward.auth.google_files import MAX_BYTES
from mailward.auth.network import is_loopback
from mailward.auth.oauth import CLIENTS_PAGE, TIMEOUT_SECONDS
from mailward.config.model import LimitSettings
from mailward.errors import Invalid, Unavailable
from mailward.home import Home, typed_path
from mailward.mail.addresses import parse_address
from mailward.providers.imap.login import ImapLogin
from mailward.store.database import DAY, Database
from mailward.store.usage import BudgetUsage

CLIENT_URL = "SAFE_GMAIL_MCP_DEFAULT_OAUTH_URL"
KEYS_FILE = "gcp-oauth.keys.json"
_MAX_MINUTES = 1440
_STATE_DIR = "GMAIL_MCP_STATE_DIR"


class Use(NamedTuple):
    family: str
    at: float
    amount: int


@dataclass(frozen=True)
class Legacy:
    product: str
    lists: Lists = field(default_factory=dict)
    pairing: bool = False
    usage: tuple[Use, ...] = ()
    minutes: float | None = None
    sender: str = ""
    client: OAuthClient | None = None
    client_url: str = ""  # where to ask for the client, if there is none on this computer
    token_file: Path | None = None
    refresh_token: str = field(default="", repr=False)
    imap: ImapLogin | None = None
    label: str = ""
    login_fault: Invalid | None = None  # the rules can be taken all the same

    @property
    def is_empty(self) -> bool:
        return self == Legacy(self.product)


def find_legacy(product: str, env_file: Path | None = None) -> Legacy:
    """Reads local files and variables only."""
    if product == GMAIL_READER:
        return _gmail_reader(env_file)
    rules = _safe_gmail_rules() if product == SAFE_GMAIL else _gmail_mcp_rules()
    try:
        login = _safe_gmail_login() if product == SAFE_GMAIL else _gmail_mcp_login()
    except Invalid as fault:
        login = {"login_fault": fault}
    return Legacy(product, lists_of(product), **rules, **login)


def safe_gmail_client() -> OAuthClient | None:
    return client_in_variables() or _client_in(read_json(safe_gmail_file("config.json")) or {})


def client_in_variables() -> OAuthClient | None:
    prefix = "SAFE_GMAIL_MCP_GOOGLE_CLIENT_"
    if not (client_id := os.environ.get(f"{prefix}ID", "").strip()):
        return None
    return OAuthClient.from_values(client_id, os.environ.get(f"{prefix}SECRET", ""))


def gmail_mcp_keys() -> Path:
    return gmail_mcp_file("GMAIL_OAUTH_PATH", KEYS_FILE)


def client_url() -> str:
    return os.environ.get(CLIENT_URL, "").strip()


async def fetch_client(url: str) -> OAuthClient:
    """Fetch the vendor's OAuth client. The request carries nothing, and follows no redirect."""
    import httpx2

    try:
        parts = urlsplit(url)
        if parts.scheme != "https" and (
            parts.scheme != "http" or not is_loopback(parts.hostname or "")
        ):
            raise Invalid(f"{CLIENT_URL} is not an https address.", "Correct or unset it.")
        content = b""
        async with http_client(TIMEOUT_SECONDS) as http, http.stream("GET", url) as response:
            if response.status_code != httpx2.codes.OK:
                raise _no_client(f"HTTP {response.status_code}")
            async for chunk in response.aiter_bytes():
                if len(content := content + chunk) > MAX_BYTES:
                    raise _no_client("the answer is too large")
        document = json.loads(content)
        return OAuthClient.from_values(document["clientId"], document["clientSecret"])
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise _no_client(type(error).__name__) from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise _no_client("no clientId and clientSecret came") from None


def _no_client(cause: str) -> Unavailable:
    return Unavailable(
        f"The address in {CLIENT_URL} gave no OAuth client ({cause}).",
        f"Check it, or unset it and create a Desktop client at {CLIENTS_PAGE}.",
    )


def _safe_gmail_rules() -> dict[str, Any]:
    file = safe_gmail_file("config.json")
    config = read_json(file) or {}
    minutes, sender = config.get("pendingTtlMinutes"), config.get("fromEmail")
    if minutes is not None and not (type(minutes) in (int, float) and 0 < minutes <= _MAX_MINUTES):
        raise Invalid(
            f"{file}: pendingTtlMinutes is not a number above 0 and at most {_MAX_MINUTES}.",
            "Correct or remove it.",
        )
    try:
        return {"minutes": minutes, "sender": parse_address(str(sender)).key if sender else ""}
    except Invalid as error:
        raise Invalid(f"{file}: fromEmail: {error.message}", "Correct or remove it.") from None


def _safe_gmail_login() -> dict[str, Any]:
    file, client = safe_gmail_file("tokens.json"), safe_gmail_client()
    login = {"client": client, "client_url": "" if client else client_url()}
    return login | _token(file, read_json(file), "refreshToken")


def _client_in(config: dict[str, Any]) -> OAuthClient | None:
    if not (client_id := config.get("googleClientId")):
        return None
    return OAuthClient.from_values(str(client_id), str(config.get("googleClientSecret") or ""))


def _gmail_mcp_rules() -> dict[str, Any]:
    return {"pairing": gmail_mcp_pairs(), "usage": gmail_mcp_usage()}


def _gmail_mcp_login() -> dict[str, Any]:
    keys, file = gmail_mcp_keys(), gmail_mcp_tokens()
    document = read_json(file)
    if document and isinstance(document.get("tokens"), dict):  # the parent forks write it bare
        document = document["tokens"]
    login = {"client": OAuthClient.from_file(keys) if keys.exists() else None}
    return login | _token(file, document, "refresh_token")


def _token(file: Path, document: dict[str, Any] | None, key: str) -> dict[str, Any]:
    if document is None:
        return {}
    return {"token_file": file, "refresh_token": str(document.get(key) or "").strip()}


def _gmail_reader(env_file: Path | None) -> Legacy:
    file = typed_path(env_file or ".env", "--env-file")
    if env_file and not file.exists():
        raise Invalid(f"There is no file {env_file}.", "Check the path.")
    # A virtual environment may be named .env too.
    in_file = read_env_file(file) if env_file or file.is_file() else {}
    variables = ReaderVariables.of({**in_file, **os.environ})
    # Other programs use the first two variables as well, and have no label.
    if not (variables.label and variables.password) and not env_file:
        return Legacy(GMAIL_READER)
    return Legacy(GMAIL_READER, imap=variables.login(), label=variables.fence(None))


def gmail_mcp_usage() -> tuple[Use, ...]:
    """Return what gmail-mcp has counted against its limits, or nothing if that is unreadable."""
    folder = typed_path(os.environ.get(_STATE_DIR, "").strip() or "~/.gmail-mcp", _STATE_DIR)
    try:
        counted = read_json(folder / "ratelimit.json") or {}
    except Invalid:
        return ()
    now, uses = clock.now(), []
    for family in LimitSettings.model_fields:
        entries = counted.get(family)
        for entry in entries if isinstance(entries, list) else ():
            match entry if isinstance(entry, list) else [entry, 1]:
                case [int() | float() as at, int(amount)] if 0 < amount < 10**9:
                    if (now - 30 * DAY) * 1000 < at < (now + DAY) * 1000:
                        uses.append(Use(family, min(at / 1000, now), amount))
    return tuple(uses)


def charge(home: Home, address: str, uses: Sequence[Use]) -> None:
    """Charge these uses to the account's budgets, in place of those of an earlier import."""
    with closing(Database(home)) as database, database.transaction():
        budget_usage = BudgetUsage(database, address)
        for family in LimitSettings.model_fields:
            budget_usage.reduce_to(GMAIL_MCP, family, 0)
        for use in uses:
            budget_usage.spend(use.family, use.amount, GMAIL_MCP, use.at)
