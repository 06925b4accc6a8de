"""The IMAP adapter: reads, searches and adds drafts, and has no way to send or delete mail."""

from mailward.providers.imap.login import ImapLogin, ServerFound
from mailward.providers.imap.mailbox import ImapMailbox, check_login, open_mailbox

__all__ = ["ImapLogin", "ImapMailbox", "ServerFound", "check_login", "open_mailbox"]
