"""The adapter for Gmail's REST API.

mailbox, sender     the protocol, in Gmail's methods
reader, cache       what to fetch, and what is known already
shapes              Gmail's JSON and our types
client, failures    the allowlist, and what is tried again
methods, quota      what can be called, and what it costs
wire, batch         HTTP
"""

from mailward.auth.tokens import TokenSource
from mailward.config import Capability, Settings
from mailward.config.model import GmailSettings
from mailward.providers.gmail_api.cache import Cache
from mailward.providers.gmail_api.client import Client, Link
from mailward.providers.gmail_api.mailbox import FEATURES, ApiMailbox
from mailward.providers.gmail_api.methods import Call, Method, mailbox_methods
from mailward.providers.gmail_api.sender import ApiSender
from mailward.providers.protocol import Mailbox, Sender

__all__ = ["FEATURES", "open_mailbox", "whose_mailbox"]


def open_mailbox(
    address: str, tokens: TokenSource, capabilities: frozenset[Capability], settings: Settings
) -> tuple[Mailbox, Sender | None]:
    """Does no I/O. Closing the mailbox closes the sender and `tokens` with it."""
    link, cache = Link(tokens, settings.gmail), Cache()
    mailbox = ApiMailbox(address, link, mailbox_methods(capabilities, settings), cache)
    return mailbox, ApiSender(link, cache) if Capability.SEND in capabilities else None


async def whose_mailbox(tokens: TokenSource) -> str:
    """The address that these tokens belong to. They are left open."""
    link = Link(tokens, GmailSettings())
    try:
        client = Client(link, frozenset({Method.PROFILE}))
        return await client.call(Call(Method.PROFILE), lambda got: str(got["emailAddress"]))
    finally:
        await link.wire.close()
