"""Encryption of stored mail content, with a key that is kept beside the account's tokens."""

import os
from collections.abc import Callable
from functools import cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from mailward.errors import Unavailable

_NONCE_BYTES = 12


class Cipher:
    """`place` is authenticated too, so content cannot be moved from one item into another."""

    def __init__(self, data_key: Callable[[str], bytes]) -> None:
        self._cipher = cache(lambda account: AESGCM(data_key(account)))

    def seal(self, account: str, place: str, plain: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher(account).encrypt(nonce, plain, place.encode())

    def unseal(self, account: str, place: str, sealed: bytes) -> bytes:
        nonce, rest = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        try:
            return self._cipher(account).decrypt(nonce, rest, place.encode())
        except (InvalidTag, ValueError):
            raise Unavailable(
                "A stored item is damaged, or its key has been replaced. Nothing was done with it.",
                "The owner should run `mailward doctor`.",
            ) from None
