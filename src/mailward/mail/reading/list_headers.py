"""The ways to leave a list that a message's headers offer (RFC 2369, 6068 and 8058)."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from mailward.mail.addresses import CONTROLS, salvage
from mailward.mail.mime.headers import decode_header
from mailward.mail.reading.authentication import verified_signatures
from mailward.mail.text import has_invisible
from mailward.mail.types import Address, Headers

ONE_CLICK = "List-Unsubscribe=One-Click"

_ITEM = re.compile(r"(?:\s|\([^()]*+\))*+<([^<>]*+)>(?:\s|\([^()]*+\))*+(,?)")
_HOST = r"(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{1,62}"  # a name, so no address in any notation
# With no user info, and only those characters that can stand in a request line.
_URL = re.compile(rf"(https?)://({_HOST})(:\d{{1,5}})?([/?#][!-\[\]-~]*)?", re.I | re.ASCII)
_BOTH = ("list-unsubscribe", "list-unsubscribe-post")
_MAX_HEADER, _MAX_SUBJECT, _MAX_BODY = 8000, 500, 500


@dataclass(frozen=True)
class WebAddress:
    url: str
    host: str
    path: str  # with its query
    is_plain_https: bool  # on the usual port


@dataclass(frozen=True)
class Mailto:
    recipient: str
    subject: str
    body: str


@dataclass(frozen=True)
class Ways:
    signer: str = ""  # the domain whose verified signature covers List-Unsubscribe
    link: WebAddress | None = None
    one_click: bool = False  # a POST to `link` is enough, and the signature vouches for that
    mailto: Mailto | None = None


def ways_to_leave(headers: Headers, trust_verdict: bool) -> Ways:
    """Read the list headers. `trust_verdict`: Google received it, and so wrote the top verdict."""
    urls = _urls(decode_header(headers.get("List-Unsubscribe")[:_MAX_HEADER]))
    links = [link for link in map(web_address, urls) if link]
    link = next((each for each in links if each.is_plain_https), links[0] if links else None)
    # A signature covers the lowest copy of a header, so one that is added above it is unsigned.
    single = {name for name in _BOTH if len(headers.get_all(name)) == 1}
    signatures = verified_signatures(headers) if trust_verdict else []
    signing = [each for each in signatures if _BOTH[0] in each.covers & single]
    vouching = [each for each in signing if _BOTH[1] in each.covers & single]
    offered = headers.get("List-Unsubscribe-Post").strip() == ONE_CLICK
    return Ways(
        signer=next((each.domain for each in (*vouching, *signing)), ""),
        link=link,
        one_click=bool(offered and vouching and link and link.is_plain_https),
        mailto=next(filter(None, map(_mailto, urls)), None),
    )


def web_address(url: str) -> WebAddress | None:
    """Return an HTTP or HTTPS address in its parts, or None if its host is not plainly a name."""
    if not (match := _URL.fullmatch(url)):
        return None
    scheme, host, port, rest = match.groups("")
    path = rest.partition("#")[0]
    is_plain_https = scheme.lower() == "https" and port in ("", ":443")
    return WebAddress(url, host.lower(), "/" + path.removeprefix("/"), is_plain_https)


def _urls(value: str) -> list[str]:
    urls, position = [], 0
    while item := _ITEM.match(value, position):
        urls.append("".join(item[1].split()))
        if not item[2]:
            break
        position = item.end()
    return urls


def _mailto(url: str) -> Mailto | None:
    """Return one recipient with a short subject and body. Every other field is dropped."""
    scheme, _, rest = url.partition(":")
    to, _, query = rest.partition("?")
    pairs = (field.partition("=") for field in query.split("&"))
    fields = {name.lower(): unquote(value) for name, _, value in pairs}
    recipient = salvage(Address(unquote(to)))
    subject = fields.get("subject") or "unsubscribe"
    body = fields.get("body", "").replace("\r\n", "\n").strip() or "unsubscribe"
    text = subject + body.replace("\n", " ")
    if scheme.lower() != "mailto" or not recipient or CONTROLS.search(text) or has_invisible(text):
        return None
    is_short = len(subject) <= _MAX_SUBJECT and len(body) <= _MAX_BODY
    return Mailto(recipient.email, subject, body) if is_short else None
