"""The arguments that many of these tools share."""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress

from mailward.server.schema import Schema, array, integer, string

ID_PATTERN = "^[A-Za-z0-9_-]+$"
_ENCODED = "Named_"


def identifier(description: str = "", most: int = 256) -> Schema:
    return string(description, minLength=1, maxLength=most, pattern=ID_PATTERN)


def identifiers(description: str = "", **keywords: object) -> Schema:
    return array(identifier(), description, **keywords)


def count(default: int, most: int, description: str = "") -> Schema:
    return integer(description, default=default, minimum=1, maximum=most)


def choice(default: str, *others: str) -> Schema:
    return string(enum=[default, *others], default=default)


def public_id(label_id: str) -> str:
    """Return a label's id in a form that fits ID_PATTERN. Over IMAP the id holds its name."""
    if re.fullmatch(ID_PATTERN, label_id):
        return label_id
    return _ENCODED + base64.urlsafe_b64encode(label_id.encode()).decode().rstrip("=")


def public_ids(label_ids: Iterable[str]) -> list[str]:
    return sorted(map(public_id, label_ids))


def own_id(given: str) -> str:
    if given.startswith(_ENCODED):
        with suppress(ValueError):
            return base64.urlsafe_b64decode(given.removeprefix(_ENCODED) + "==").decode()
    return given
