"""A practice account's IMAP face, with Gmail's extensions."""

from support.practice_imap.server import Command, PracticeImap

__all__ = ["Command", "PracticeImap"]
