"""Whom mail may go to, and when it may go without a person."""

from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile

from mailward.config.model import SendSettings
from mailward.errors import NotAllowed
from mailward.mail.addresses import mailbox_key
from mailward.mail.types import Address

MAX_RECIPIENTS = 100
_MAX_TRUSTED_RECIPIENTS = 20
_LOOKALIKES = ({"rn", "m"}, {"vv", "w"})


class RecipientsRefused(NotAllowed):
    def __init__(self, recipients: Sequence[str]) -> None:
        super().__init__(
            f"The owner's rules do not allow mail to {', '.join(recipients)}.",
            "Nothing was sent or saved. Leave them out, or tell the owner.",
        )
        self.recipients = recipients


def listed(address: str, entries: Collection[str]) -> bool:
    """Return whether the whole address, or its exact domain, is among the entries."""
    address = address.lower()
    return address in entries or address.rpartition("@")[2] in entries


def canonical(address: str) -> str:
    """Return the mailbox behind an address: without its +tag, and on Gmail without dots."""
    return mailbox_key(Address(address))


def is_blocked(address: str, entries: Collection[str]) -> bool:
    """Return whether an entry names the mailbox, in any spelling, or a domain that it is under.

    Other spellings and subdomains widen a block, and never a permission.
    """
    mailbox = canonical(address)
    domains = {f".{each.lower().rpartition('@')[2]}" for each in (address, mailbox)}
    return any(
        canonical(entry) == mailbox
        if "@" in entry
        else any(domain.endswith(f".{entry}") for domain in domains)
        for entry in entries
    )


def check_recipients(recipients: Sequence[str], rules: SendSettings) -> None:
    if len(recipients) > MAX_RECIPIENTS:
        raise NotAllowed(
            f"A message can have at most {MAX_RECIPIENTS} recipients.", "Name fewer of them."
        )
    refused = [
        address
        for address in recipients
        if is_blocked(address, rules.blocked)
        or (rules.allowed and not listed(address, rules.allowed))
        or (rules.pairing and address.lower() not in rules.paired)
    ]
    if refused:
        raise RecipientsRefused(refused)


def all_trusted(recipients: Iterable[str], rules: SendSettings) -> bool:
    distinct = set(recipients)
    return 0 < len(distinct) <= _MAX_TRUSTED_RECIPIENTS and all(
        listed(address, rules.trusted) for address in distinct
    )


def is_near_miss(address: str, known: str) -> bool:
    """Return whether one slip turns one mailbox into the other. `sales1` and `sales2` are none."""
    one, other = canonical(address), canonical(known)
    start = _shared_start(one, other)
    end = _shared_start(one[start:][::-1], other[start:][::-1])
    typed, meant = one[start : len(one) - end], other[start : len(other) - end]
    if one == other or (typed + meant).isdigit():
        return False
    is_swap = len(typed) == 2 and typed == meant[::-1]
    return max(len(typed), len(meant)) == 1 or is_swap or {typed, meant} in _LOOKALIKES


def _shared_start(one: str, other: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))
