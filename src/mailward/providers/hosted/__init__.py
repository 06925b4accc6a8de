"""The adapter for Google's own Gmail MCP server. It never makes a REST request.

mailbox, sender                   the protocol
searching, matching, ordering     lists, which messages of a thread match, and in what order
reading, drafts, relabelling      the work that takes several calls
messages, letters, labels         Google's fields and our types
calls                             the allowlist, and Google's questions
wire, failures                    HTTP, and what is tried again
tools, allowance                  what can be called, and what it costs
"""

from mailward.auth.tokens import TokenSource
from mailward.config import Capability, Settings
from mailward.providers.hosted.allowance import Allowance, Ledger, MemoryLedger
from mailward.providers.hosted.calls import Caller
from mailward.providers.hosted.mailbox import FEATURES, HostedMailbox
from mailward.providers.hosted.outgoing import fields_to_send
from mailward.providers.hosted.searching import MATCH_UNKNOWN
from mailward.providers.hosted.sender import HostedSender
from mailward.providers.hosted.tools import mailbox_tools
from mailward.providers.hosted.transport import Wire
from mailward.providers.protocol import Ask, Mailbox, Sender

__all__ = ["FEATURES", "MATCH_UNKNOWN", "Ledger", "fields_to_send", "open_mailbox"]

# `units_per_minute` is a share of the REST API's 6,000; we take that share of this server's 15,000.
_UNITS_PER_REST_UNIT = 15_000 / 6_000


def open_mailbox(
    address: str,
    tokens: TokenSource,
    capabilities: frozenset[Capability],
    settings: Settings,
    ask: Ask,
    ledger: Ledger | None = None,
) -> tuple[Mailbox, Sender | None]:
    """Does no I/O. Closing the mailbox closes the sender and `tokens` with it."""
    units = int(settings.gmail.units_per_minute * _UNITS_PER_REST_UNIT)
    allowance = Allowance(units, ledger or MemoryLedger())
    wire = Wire(tokens, allowance, settings)
    caller = Caller(address, wire, ask, mailbox_tools(capabilities, settings))
    sender = HostedSender(caller) if Capability.SEND in capabilities else None
    return HostedMailbox(caller, allowance), sender
