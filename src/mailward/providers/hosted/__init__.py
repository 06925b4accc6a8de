"""The provider for Google's own Gmail MCP server. It never makes a REST request.

mailbox, sender                   the protocol
searching, matching, ordering     lists, which messages of a thread match, and in what order
fetcher, drafts, relabelling      the work that takes several calls
messages, outgoing, labels        Google's fields and our types
calls                             the allowlist, and Google's questions
transport, errors                 HTTP, and what each refusal means
tools                             what can be called, and what it costs
"""

from mailward.auth.tokens import TokenSource
from mailward.config import Capability, Settings
from mailward.providers.google.requester import Requester
from mailward.providers.hosted.calls import Caller
from mailward.providers.hosted.mailbox import FEATURES, HostedMailbox
from mailward.providers.hosted.outgoing import fields_to_send
from mailward.providers.hosted.searching import MATCH_UNKNOWN
from mailward.providers.hosted.sender import HostedSender
from mailward.providers.hosted.tools import mailbox_tools
from mailward.providers.hosted.transport import Transport
from mailward.providers.protocol import Ask, Reader
from mailward.providers.writes import Sender
from mailward.store.quota import QuotaUsage

__all__ = ["FEATURES", "MATCH_UNKNOWN", "fields_to_send", "open_mailbox"]

# `units_per_minute` is a share of the REST API's 6,000; we take that share of this server's 15,000.
_UNITS_PER_REST_UNIT = 15_000 / 6_000


def open_mailbox(
    address: str,
    tokens: TokenSource,
    capabilities: frozenset[Capability],
    settings: Settings,
    ask: Ask,
    usage: QuotaUsage | None = None,
) -> tuple[Reader, Sender | None]:
    """Open an account without any I/O. Closing the mailbox closes the sender and `tokens`."""
    units = int(settings.gmail.units_per_minute * _UNITS_PER_REST_UNIT)
    requester = Requester(tokens, settings.gmail, units, usage or QuotaUsage())
    transport = Transport(tokens, requester, settings.gmail.timeout_seconds)
    caller = Caller(address, transport, ask, mailbox_tools(capabilities, settings))
    sender = HostedSender(caller) if Capability.SEND in capabilities else None
    return HostedMailbox(caller, requester.quota), sender
