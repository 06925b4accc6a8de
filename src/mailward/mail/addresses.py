"""The one strict address parser: what it accepts, every mail program reads the same way."""

import re

from mailward.errors import Invalid
from mailward.mail.mime.headers import decode_header
from mailward.mail.text import flattened, one_line, visible
from mailward.mail.types import Address

MAX_ADDRESS_CHARACTERS = 1_000
CONTROLS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_WORDS = r'[^()<>\[\]:;@\\,"]'
_NAMED = re.compile(rf"((?:{_QUOTED}|{_WORDS}++|\({_WORDS}*+\)|\[{_WORDS}*+\])*+)<([^<>]*)>")
# An unclosed quote takes the rest with it, so that its end is not looked for again and again.
_ENTRY = re.compile(rf'(?:{_QUOTED}|[^,"]++|"(?s:.*))++')
_EMPTY_GROUP = re.compile(rf"{_WORDS}++:\s*;")
# Without % and !, by which some servers relay to a domain other than the one that was checked.
_ATOM = r"[A-Za-z0-9#$&'*+/=?^_`{|}~-]+"
_LOCAL_PART = re.compile(rf"{_ATOM}(?:\.{_ATOM})*")
_DOMAIN = re.compile(r"(?:(?!-)[a-z0-9-]{1,63}(?<!-)\.)+[a-z][a-z0-9-]{1,62}(?<!-)")
_GMAIL_DOMAINS = ("gmail.com", "googlemail.com")


def parse_address(text: str) -> Address:
    """Parse one address as a person types it, with or without a name."""
    if len(text) > MAX_ADDRESS_CHARACTERS:
        raise _refusal(text, "it is too long")
    return _parse(text)


def parse_address_header(value: str) -> list[Address]:
    """Parse an address header of outgoing mail. One malformed entry refuses the whole."""
    entries = (entry.strip(" \t") for entry in _ENTRY.findall(value))
    # Gmail writes "undisclosed-recipients:;" where there is only a Bcc.
    parsed = (_parse(entry) for entry in entries if entry and not _EMPTY_GROUP.fullmatch(entry))
    return [_named(address.email, decode_header(address.name)) for address in parsed]


def salvage(address: Address) -> Address | None:
    """Return an address out of a stranger's header, if mail can be sent to it."""
    try:
        return _named(_email(address.email), address.name[:200])
    except Invalid:
        return None


def mailbox_key(address: Address) -> str:
    """Return the address without its +tag and Gmail's optional dots, for comparing mailboxes."""
    local, domain = address.key.rpartition("@")[0].partition("+")[0], address.domain
    if domain in _GMAIL_DOMAINS:
        local, domain = local.replace(".", ""), _GMAIL_DOMAINS[0]
    return f"{local}@{domain}"


def _parse(text: str) -> Address:
    if CONTROLS.search(text):
        raise _refusal(text, "it holds a line break or a control character")
    text = text.strip()
    if named := _NAMED.fullmatch(text):
        name = re.sub(_QUOTED, lambda quoted: re.sub(r"\\(.)", r"\1", quoted[0][1:-1]), named[1])
        return _named(_email(named[2].strip()), name)
    if "," in text or ";" in text:
        raise _refusal(text, "it is a list or a group, or its name has a comma and no quotes")
    return Address(_email(text))


def _named(email: str, name: str) -> Address:
    name = flattened(name)
    return Address(email, "" if name == email else name)


def _email(text: str) -> str:
    local, at, domain = text.rpartition("@")
    if not at:
        raise _refusal(text, "it has no @")
    if not _LOCAL_PART.fullmatch(local) or "=?" in local or len(local) > 128:
        raise _refusal(text, "the part before the @ is not plain ASCII letters, digits and signs")
    domain = _ascii_domain(domain)
    if len(domain) > 253 or not _DOMAIN.fullmatch(domain):
        raise _refusal(text, "the part after the @ is not a domain name")
    return f"{local}@{domain}"


def _ascii_domain(domain: str) -> str:
    """Return the domain in punycode, or nothing if it has no such form."""
    if domain.isascii():
        return domain.lower()
    # The standard library's older rules turn straße.example into another domain.
    import idna

    try:
        return idna.encode(domain, uts46=True).decode() if visible(domain) == domain else ""
    except UnicodeError:
        return ""


def _refusal(text: str, cause: str) -> Invalid:
    return Invalid(
        f"{one_line(text[:80])!r} is not a usable address: {cause}.",
        'Give each address by itself, as ana@example.com or "Ana Lima" <ana@example.com>.',
    )
