"""The IMAP adapter: reads, searches and adds drafts, and has no way to send or delete mail."""

from mailward.mailbox.imap.login import ImapLogin, ServerFound
from mailward.mailbox.imap.mailbox import ImapMailbox, check_login, open_mailbox

__all__ = ["ImapLogin", "ImapMailbox", "ServerFound", "check_login", "open_mailbox"]
