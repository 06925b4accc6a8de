"""Where Google is, and the HTTP client that speaks to it."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from mailward import __version__
from mailward.auth.network import is_loopback
from mailward.errors import Invalid

if TYPE_CHECKING:
    import httpx2

# Google compresses its answers only for an agent whose name holds "(gzip)".
USER_AGENT = f"Mailward/{__version__} (MCP server driven by an AI assistant) (gzip)"


@dataclass(frozen=True)
class Endpoints:
    api: str  # an origin; the others are full addresses
    authorize: str
    token: str
    revoke: str
    hosted: str


def endpoints() -> Endpoints:
    if origin := stand_in():
        return Endpoints(
            api=origin,
            authorize=f"{origin}/o/oauth2/v2/auth",
            token=f"{origin}/oauth2/token",
            revoke=f"{origin}/oauth2/revoke",
            hosted=f"{origin}/mcp/v1",
        )
    return Endpoints(
        api="https://gmail.googleapis.com",
        authorize="https://accounts.google.com/o/oauth2/v2/auth",
        token="https://oauth2.googleapis.com/token",
        revoke="https://oauth2.googleapis.com/revoke",
        hosted="https://gmailmcp.googleapis.com/mcp/v1",
    )


def http_client(timeout: float) -> "httpx2.AsyncClient":
    """Return an HTTP client that follows no redirect and repeats no request."""
    import httpx2

    from mailward.auth.http_transport import ProxyAwareTransport

    return httpx2.AsyncClient(
        headers={"User-Agent": USER_AGENT},
        timeout=timeout,
        follow_redirects=False,
        trust_env=False,
        transport=ProxyAwareTransport(),
    )


def stand_in() -> str:
    """Return the origin in MAILWARD_GOOGLE_URL. Tokens go there, so it must be this machine."""
    chosen = os.environ.get("MAILWARD_GOOGLE_URL", "").strip().lower().removesuffix("/")
    if not chosen:
        return ""
    try:
        url = urlsplit(chosen)
        host = url.hostname or ""
        rebuilt = f"{url.scheme}://" + (f"[{host}]" if ":" in host else host)
        if url.port is not None:
            rebuilt += f":{url.port}"
        if chosen == rebuilt and url.scheme in {"http", "https"} and is_loopback(host):
            return chosen
    except ValueError:
        pass
    raise Invalid(
        "MAILWARD_GOOGLE_URL is not a loopback origin.",
        "Unset it, or give it in the form http://127.0.0.1:PORT.",
    )
