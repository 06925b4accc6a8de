"""A message as safe-gmail takes it, and that product's digest of it."""

import hashlib
import json

from mailward.errors import Invalid
from mailward.mail.addresses import parse_address
from mailward.mail.composing import ComposeRequest
from mailward.server.results import Json
from mailward.server.schema import Arguments, record, string, strings

_BARE = "Bare addresses, with no display names"
MESSAGE = record(
    {
        "to": strings(_BARE, minItems=1),
        "cc": strings(_BARE),
        "bcc": strings(_BARE),
        "subject": string("One line"),
        "body": string("Plain text"),
        "htmlBody": string(
            "Sent beside the plain text, without scripts, remote images or hidden text"
        ),
    },
    "to",
    "subject",
    "body",
)
_FIELDS = ("to", "cc", "bcc")


def payload_of(given: Arguments) -> Json:
    """Return a message as safe-gmail hashes it. The order of the keys matters."""
    lists = {field: sorted(map(_bare, given.get(field, ()))) for field in _FIELDS}
    return lists | {key: given.get(key) for key in ("subject", "body", "htmlBody")}


def recipients_of(payload: Json) -> list[str]:
    return [address for field in _FIELDS for address in payload[field]]


def letter_of(payload: Json) -> ComposeRequest:
    html = payload["htmlBody"] or None
    fields = {key: payload[key] for key in (*_FIELDS, "subject", "body")}
    return ComposeRequest(**fields, html=html, plain_only=not html, signature=False)


def digest_of(value: Json) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _bare(text: str) -> str:
    address = parse_address(text)
    if "<" in text:
        raise Invalid("A recipient must be a bare address.", f"Give just {address.email}.")
    return text.strip().lower()
