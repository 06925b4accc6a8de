"""A practice account's IMAP face, with Gmail's extensions."""

from mailward.practice.imap.server import Command, PracticeImap

__all__ = ["Command", "PracticeImap"]
