"""Whether a reader could make out text of a given colour."""

import re
from collections.abc import Sequence

WHITE = (255, 255, 255)
MAY_BE_HIDDEN = "Some of this text may be hidden from a reader."

_FAINTEST_LEGIBLE = 20  # the largest difference from the background in any colour channel


def looks_alike(one: Sequence[int], other: Sequence[int]) -> bool:
    return max(abs(a - b) for a, b in zip(one, other, strict=True)) <= _FAINTEST_LEGIBLE


def color_of(value: str) -> bytes | None:
    """Return red, green and blue for six hex digits."""
    return bytes.fromhex(value[-6:]) if re.fullmatch("#?[0-9A-Fa-f]{6}", value) else None
