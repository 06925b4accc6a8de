"""Setting up the phone channel, and finding out whether it works."""

from mailward.auth.google import http_client
from mailward.config import Settings
from mailward.config.editor import editing
from mailward.config.model import PhoneSettings
from mailward.errors import Unavailable
from mailward.home import Home

PING_PATH = "/ping"
PING_ANSWER = "Mailward's phone page"
_TIMEOUT_SECONDS = 15  # Tailscale fetches its certificate on the first request


def enable_channel(home: Home) -> list[str]:
    """Add "phone" to the common channels. Return the accounts whose own list leaves it out."""
    with editing(home) as config:
        if "phone" not in (channels := config.settings().approval.channels):
            config.set({"approval.channels": [*channels, "phone"]})
        return [each for each in config.tables() if not uses_phone(config.settings(each))]


def uses_phone(settings: Settings) -> bool:
    return "phone" in settings.approval.channels


async def require_served(phone: PhoneSettings) -> None:
    """Raise, saying which part is at fault, unless the page answers through the proxy."""
    origin, port = phone.origin or "", phone.port
    try:
        direct = await _ping(f"http://127.0.0.1:{port}", {"Host": origin.removeprefix("https://")})
    except Unavailable:
        raise Unavailable(
            f"Nothing listens on port {port}.", "`mailward daemon status` says whether it runs."
        ) from None
    if direct[1] != PING_ANSWER:
        raise Unavailable(f"Another program holds port {port}.", "Set another `phone.port`.")
    status, text = await _ping(origin, {})
    if text != PING_ANSWER:
        raise Unavailable(
            f"`phone.origin` does not lead to the page (HTTP {status}).",
            f"Point the proxy at http://127.0.0.1:{port}, and have it pass the Host header on."
            " Tailscale's Funnel is refused: use Serve.",
        )


async def _ping(origin: str, headers: dict[str, str]) -> tuple[int, str]:
    import httpx2

    try:
        async with http_client(_TIMEOUT_SECONDS) as client:
            answer = await client.get(origin + PING_PATH, headers=headers)
    except httpx2.HTTPError as error:
        raise Unavailable(
            f"`phone.origin` cannot be reached from this computer ({type(error).__name__}).",
            "Check that the proxy runs, under that name and with a trusted certificate.",
        ) from None
    return answer.status_code, answer.text
