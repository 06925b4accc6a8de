"""IMAP search keys, with the protocol's words and people's text kept apart by type."""

from collections.abc import Iterable, Sequence

Keys = tuple[bytes | str, ...]
"""Keys that must all match. Bytes are our own words; a str is text, and is sent only as such."""

EVERYTHING: Keys = (b"ALL",)


def all_of(parts: Iterable[Keys]) -> Keys:
    return tuple(word for part in parts for word in part)


def any_of(parts: Sequence[Keys]) -> Keys:
    """Join keys with OR, as a balanced tree that stays within any server's nesting limit."""
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return (b"OR", *_as_one(any_of(parts[:half])), *_as_one(any_of(parts[half:])))


def none_of(keys: Keys) -> Keys:
    return (b"NOT", *_as_one(keys))


def _as_one(keys: Keys) -> Keys:
    if len(keys) == 1 or (len(keys) == 2 and isinstance(keys[1], str)):
        return keys
    # A bracket may not be followed or preceded by a space, so each leans on a key that is true.
    return (b"(ALL", *keys, b"ALL)")
