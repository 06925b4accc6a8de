"""Which mail `withhold_from` covers: decided by a message's headers, and narrowed by search terms.

An entry covers every spelling of its mailbox, such as a +tag, and a domain covers its subdomains.
"""

from collections.abc import Collection

from mailward.mail.mime.headers import addresses_in
from mailward.mail.types import DRAFT, SENT, Message
from mailward.policy.recipients import canonical, is_blocked
from mailward.view.queries import query_value

# A group that rewrites From keeps the author in X-Original-*. A bounce quotes the owner's mail.
_AUTHORS = ("From", "Sender", "X-Original-From", "X-Original-Sender", "X-Failed-Recipients")
_RECIPIENTS = ("To", "Cc", "Bcc")


def is_withheld(message: Message, entries: Collection[str]) -> bool:
    """Return whether it is from one of these senders, in any way, or from the owner to one.

    A message that was fetched without headers cannot be cleared, so it is withheld.
    """
    headers, names = message.headers, list(_AUTHORS)
    if headers.get("List-Id") or headers.get("List-Post"):
        names.append("Reply-To")  # where other list servers keep the author
    if message.labels & {SENT, DRAFT}:
        names += _RECIPIENTS
    named = addresses_in(headers, *names)
    return not headers.fields or any(is_blocked(each.email, entries) for each in named)


def surely_withheld(entries: Collection[str]) -> list[str]:
    """Return search terms, each of which finds only withheld mail."""
    values = map(query_value, entries)
    return [term for value in values for term in (f"from:{value}", f"(in:sent to:{value})")]


def perhaps_withheld(entries: Collection[str]) -> list[str]:
    """Return search terms for the mail that is worth reading where not all can be."""
    terms = [f'"{entry}"' for entry in entries]
    for entry in entries:
        parts = [query_value(part) for part in canonical(entry).split("@") if part]
        terms += [
            "({})".format(" ".join(f"{op}:{part}" for part in parts)) for op in ("from", "to")
        ]
    return terms
