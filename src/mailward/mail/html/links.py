"""Writing each link once, and noticing text that names another host than the link's own."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from mailward.mail.text import visible

_KEPT_SCHEMES = ("http://", "https://", "mailto:", "tel:", "ftp://")
_BREAKS_MARKDOWN = re.compile(r"[\s()<>]")
_DECORATION = re.compile(r"^(?:https?://|mailto:|tel:)?(?:www\.)?|/$")
_MAY_BE_ADDRESS = re.compile(r"[.:@]\S|\d{3}")
_AUTHORITY = re.compile(r"(?:https?|ftp)://[/\\]*+([^/\\?#]*+)")
_NAMED_HOST = re.compile(
    r"(?<![\w@.-])(https?://)?((?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24})(?![\w@])"
)
# Without "https://" or "www.", a dotted word may as well be a file or a product: Node.js, a.pdf.
_HOST_ENDING = re.compile(r"\.(?:com|org|net|edu|gov|info|biz|app|dev|bank|example|test|[a-z]{2})$")
_FILE_ENDING = re.compile(r"\.(?:js|ts|py|md|sh|rb|rs|gz|cs|db|ps|so|cc|go|pl|mp)$")


class MisleadingLink(NamedTuple):
    shown: str  # the host that its text names
    reached: str
    target: str


class Links:
    def __init__(self) -> None:
        self.targets: dict[str, None] = {}
        self.misleading: dict[MisleadingLink, None] = {}
        self._after_text: set[str] = set()

    def write_button(self, label: str, target: str) -> str:
        """Return the Markdown for a picture that is a link. A later text link is still written."""
        self.targets[target] = None
        return f"[{label}]({target})"

    def write(self, text: str, target: str) -> str:
        """Return the Markdown for a link, or its bare text where the target would add nothing."""
        if names_other_host(text, target):
            self.misleading[MisleadingLink(_host_named_in(text), host_of(target), target)] = None
        is_repeat = target in self._after_text
        self._after_text.add(target)
        self.targets[target] = None
        if is_repeat or (_MAY_BE_ADDRESS.search(text) and _bare(text) == _bare(target)):
            return text
        return f"[{text}]({target})"


def link_target(href: str) -> str:
    """Return the address as it can stand in Markdown; empty unless a person could follow it."""
    target = visible(href).replace("\t", "").replace("\n", "").strip()
    if target.startswith("//"):
        target = f"https:{target}"
    is_kept = target[:8].lower().startswith(_KEPT_SCHEMES) and target.lower() not in _KEPT_SCHEMES
    return _BREAKS_MARKDOWN.sub(lambda found: quote(found[0]), target) if is_kept else ""


def names_other_host(text: str, target: str) -> bool:
    """Return whether a link's text names a host that the link does not reach."""
    shown = _host_named_in(text)
    reached = shown and host_of(target)
    return bool(reached) and not _is_same_site(shown, reached)


def _bare(address: str) -> str:
    is_number = address.startswith(("tel:", "+", "(")) or address[:1].isdigit()
    address = _DECORATION.sub("", unquote(address))
    return re.sub(r"[\s().-]", "", address) if is_number else address


def host_of(target: str) -> str:
    """Return the host in ASCII, without "www."; empty for an address that has none."""
    authority = _AUTHORITY.match(target.lower())
    return _ascii_host(authority[1].rpartition("@")[2].partition(":")[0]) if authority else ""


def _host_named_in(text: str) -> str:
    if "." not in text:
        return ""
    for scheme, host in _NAMED_HOST.findall(text[:500].lower()):
        has_host_ending = _HOST_ENDING.search(host) and not _FILE_ENDING.search(host)
        if scheme or host.startswith("www.") or has_host_ending:
            return _ascii_host(host)
    return ""


def _ascii_host(host: str) -> str:
    """Return the end of the host in punycode, which exposes look-alike letters."""
    host = unquote(host[-250:]).rstrip(".").removeprefix("www.")
    if not host.isascii():
        try:
            host = host.encode("idna").decode()
        except UnicodeError:
            host = host.encode("ascii", "replace").decode()
    return re.sub(r"[^a-z0-9._-]", "?", host)[-60:]


def _is_same_site(shown: str, reached: str) -> bool:
    return f".{reached}".endswith(f".{shown}") or f".{shown}".endswith(f".{reached}")
