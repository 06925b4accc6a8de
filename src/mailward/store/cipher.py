"""Encryption of stored mail content, with a key that is kept beside the account's tokens."""

import hmac
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from mailward.errors import MailwardError, Unavailable

_NONCE_BYTES = 12


class Cipher:
    """`place` is authenticated too, so content cannot be moved from one item into another."""

    def __init__(self, data_key: Callable[[str], bytes]) -> None:
        self._key = cache(data_key)
        self._cipher = cache(lambda account: AESGCM(self._key(account)))

    def digest(self, account: str, text: str) -> str:
        """Return a keyed hash, by which text is known again without being stored."""
        key = hmac.digest(self._key(account), b"digest", "sha256")
        return hmac.digest(key, text.encode(errors="replace"), "sha256")[:12].hex()

    def has_key(self, account: str) -> bool:
        with suppress(MailwardError):
            return bool(self._key(account))
        return False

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
