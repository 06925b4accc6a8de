"""MCP clients: where each keeps its servers, and Mailward's entry there."""

from mailward.cli.clients.catalogue import CLIENTS, Client
from mailward.cli.clients.entries import Entry, read_entry

__all__ = ["CLIENTS", "Client", "Entry", "read_entry"]
