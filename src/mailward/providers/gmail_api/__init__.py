"""The provider for Gmail's REST API.

mailbox, sender     the protocol, in Gmail's methods
fetcher, cache      what to fetch, and what is known already
codec               Gmail's JSON and our types
client, errors      the allowlist, and what each refusal means
methods             what can be called, and what it costs
transport, batch    HTTP
"""

from contextlib import closing

from mailward.auth.tokens import TokenSource
from mailward.config import Capability, Settings
from mailward.config.model import GmailSettings
from mailward.providers.gmail_api.cache import Cache
from mailward.providers.gmail_api.client import Client
from mailward.providers.gmail_api.mailbox import FEATURES, ApiMailbox
from mailward.providers.gmail_api.methods import SENDER_METHODS, Call, Method, mailbox_methods
from mailward.providers.gmail_api.sender import ApiSender
from mailward.providers.gmail_api.transport import Transport
from mailward.providers.google.requester import Requester
from mailward.providers.protocol import Reader
from mailward.providers.writes import Sender
from mailward.store.quota import QuotaUsage

__all__ = ["FEATURES", "open_mailbox", "whose_mailbox"]


def open_mailbox(
    address: str,
    tokens: TokenSource,
    capabilities: frozenset[Capability],
    settings: Settings,
    usage: QuotaUsage | None = None,
) -> tuple[Reader, Sender | None]:
    """Open an account without any I/O. Closing the mailbox closes the sender and `tokens`."""
    gmail, cache = settings.gmail, Cache()
    requester = Requester(tokens, gmail, gmail.units_per_minute, usage or QuotaUsage())
    transport = Transport(tokens, gmail.timeout_seconds)
    client = Client(requester, transport, mailbox_methods(capabilities, settings))
    sender = ApiSender(Client(requester, transport, SENDER_METHODS), cache)
    return ApiMailbox(address, client, cache), sender if Capability.SEND in capabilities else None


async def whose_mailbox(tokens: TokenSource) -> str:
    """Return the address that these tokens belong to. They are left open."""
    gmail = GmailSettings()
    transport = Transport(tokens, gmail.timeout_seconds)
    try:
        with closing(QuotaUsage()) as usage:
            requester = Requester(tokens, gmail, gmail.units_per_minute, usage)
            client = Client(requester, transport, frozenset({Method.PROFILE}))
            return await client.call(Call(Method.PROFILE), lambda got: str(got["emailAddress"]))
    finally:
        await transport.close()
