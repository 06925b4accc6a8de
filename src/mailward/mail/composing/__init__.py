"""From what the model asks for to the bytes of a message."""

from mailward.mail.composing.message import (
    MAX_FILE_BYTES,
    MAX_MESSAGE_BYTES,
    compose,
    redated,
    stamp,
)
from mailward.mail.composing.request import ComposeRequest, Edit, Original

__all__ = [
    "MAX_FILE_BYTES",
    "MAX_MESSAGE_BYTES",
    "ComposeRequest",
    "Edit",
    "Original",
    "compose",
    "redated",
    "stamp",
]
