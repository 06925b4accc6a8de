"""What follows from an original alone: recipients, alias, subject and threading."""

import re
from collections.abc import Iterable, Sequence

from mailward.mail.addresses import CONTROLS, mailbox_key, salvage
from mailward.mail.mime.headers import addresses_in, message_ids_in, subject_of
from mailward.mail.types import Address, Alias, Headers

MAX_SUBJECT_CHARACTERS = 2_000
MAX_REFERENCES = 200
MESSAGE_ID = re.compile(r"<(?:(?!=\?)[!-;=?-~]){1,900}>")

_REPLY_PREFIXES = re.compile(r"(?:re ?(?:\[\d+\])? ?[:：]\s*)*+", re.IGNORECASE)
_FORWARD_PREFIXES = re.compile(r"(?:fwd? ?[:：]\s*)*+", re.IGNORECASE)


def reply_recipients(
    headers: Headers, aliases: Sequence[Alias]
) -> tuple[list[Address], list[Address]]:
    """Return whom a reply goes to, and whom a reply to all adds in Cc."""
    own = {mailbox_key(alias.address) for alias in aliases}

    def others(*names: str) -> list[Address]:
        return [found for found in _usable(headers, *names) if mailbox_key(found) not in own]

    authors = _usable(headers, "From")[:1]
    if authors and mailbox_key(authors[0]) in own:
        # A web form writes in the owner's name, to the owner, with its visitor in Reply-To.
        to = others("To") or others("Cc") or others("Reply-To") or authors
    else:
        to = others("Reply-To") or authors
    return to, without(others("To", "Cc"), to)


def alias_in_use(headers: Headers, aliases: Sequence[Alias]) -> Alias | None:
    """Return the owner's address as the other side knows it."""
    # The first Delivered-To is the last hop, which is always the account's main address.
    candidates = _usable(headers, "From", "To", "Cc") + _usable(headers, "Delivered-To")[::-1]
    exact = {alias.address.key: alias for alias in aliases}
    loose = {mailbox_key(alias.address): alias for alias in reversed(aliases)}
    matches = (exact.get(found.key) or loose.get(mailbox_key(found)) for found in candidates)
    return next(filter(None, matches), None)


def reply_subject(headers: Headers) -> str:
    return _prefixed("Re:", _REPLY_PREFIXES, headers)


def forward_subject(headers: Headers) -> str:
    return _prefixed("Fwd:", _FORWARD_PREFIXES, headers)


def threading(headers: Headers) -> tuple[str, str]:
    """Return In-Reply-To and References for a message that follows this one."""
    parent = _ids(headers, "Message-ID")[:1]
    earlier = _ids(headers, "References") or _ids(headers, "In-Reply-To")[:1]
    chain = [*dict.fromkeys(found for found in earlier if found not in parent), *parent]
    del chain[1 : 1 - MAX_REFERENCES]
    return "".join(parent), " ".join(chain)


def without(addresses: Iterable[Address], taken: Iterable[Address] = ()) -> list[Address]:
    """Return each address once, and none that is already taken."""
    seen = {address.key for address in taken}
    kept = []
    for address in addresses:
        if address.key not in seen:
            seen.add(address.key)
            kept.append(address)
    return kept


def _usable(headers: Headers, *names: str) -> list[Address]:
    return without(filter(None, map(salvage, addresses_in(headers, *names))))


def _ids(headers: Headers, name: str) -> list[str]:
    return [found for found in message_ids_in(headers.get(name)) if MESSAGE_ID.fullmatch(found)]


def _prefixed(prefix: str, repeats: re.Pattern[str], headers: Headers) -> str:
    subject = repeats.sub("", CONTROLS.sub(" ", subject_of(headers)), count=1)
    return f"{prefix} {subject}"[:MAX_SUBJECT_CHARACTERS].strip()
