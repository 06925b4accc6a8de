"""Over IMAP a label's id holds its name, which gmail-mcp's pattern for ids would refuse."""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress

from mailward.server.compat.gmail_mcp.entries import ID_PATTERN

_ENCODED = "Named_"


def public_id(label_id: str) -> str:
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
