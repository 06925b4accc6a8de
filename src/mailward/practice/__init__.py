"""The practice mailbox: a local stand-in for Gmail.

It follows Google's documentation and public reports of Gmail's habits, and has not been
compared with a live account. It shares no code with the product, so the two cannot share a mistake.
"""

from mailward.practice.errors import Refusal
from mailward.practice.faults import Call
from mailward.practice.google import PracticeGoogle
from mailward.practice.mailbox import Mailbox, Submission
from mailward.practice.message import Message

__all__ = ["Call", "Mailbox", "Message", "PracticeGoogle", "Refusal", "Submission"]
