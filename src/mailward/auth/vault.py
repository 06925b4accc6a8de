"""The two places where a secret can be kept: the OS keychain, or a file of mode 0600."""

import json
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from mailward.errors import Unavailable
from mailward.home import Home

Where = Literal["keychain", "file"]
_SERVICE = "mailward"


def has_keychain() -> bool:
    """Whether a keychain can keep a secret. Slow, and may block.

    It probes by writing: over SSH, macOS allows reads only. Backends that keyring does not
    recommend keep secrets in the clear.
    """
    import keyring

    try:
        backend = keyring.get_keyring()
        if backend.priority < 1:
            return False
        backend.set_password(_SERVICE, probe := f"probe-{secrets.token_hex(4)}", "probe")
        backend.delete_password(_SERVICE, probe)
        return True
    except Exception:  # each backend has exceptions of its own
        return False


class Vault:
    """An entry must stay small: Windows keeps at most 1,280 characters in one credential."""

    def __init__(self, home: Home, where: Where) -> None:
        self._home = home
        self._where = where

    def read(self, entry: str) -> dict[str, str]:
        """Return an entry, or nothing if it is gone or damaged: only a new sign-in helps then."""
        with self._reached(), suppress(FileNotFoundError, UnicodeDecodeError, json.JSONDecodeError):
            if self._where == "file":
                text = self._file(entry).read_text(encoding="utf-8-sig")
            else:
                import keyring

                text = keyring.get_password(_SERVICE, entry) or ""
            if isinstance(secret := json.loads(text), dict):
                return secret
        return {}

    def write(self, entry: str, secret: Mapping[str, str]) -> None:
        text = json.dumps(secret, separators=(",", ":"))
        with self._reached():
            if self._where == "file":
                self._home.write(self._file(entry), text)
            else:
                import keyring

                keyring.set_password(_SERVICE, entry, text)

    def delete(self, entry: str) -> None:
        with self._reached():
            if self._where == "file":
                self._file(entry).unlink(missing_ok=True)
            else:
                import keyring

                if keyring.get_password(_SERVICE, entry) is not None:
                    keyring.delete_password(_SERVICE, entry)

    def _file(self, entry: str) -> Path:
        return self._home.secrets / f"login-{entry}.json"

    @contextmanager
    def _reached(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each keychain backend has exceptions of its own
            if self._where == "file":
                raise Unavailable(
                    f"{self._home.secrets} cannot be used ({type(error).__name__}).",
                    "Check its owner and mode, and that the disk is not full.",
                ) from error
            raise Unavailable(
                f"The system keychain cannot be reached ({type(error).__name__}).",
                'Unlock it. Where there is none, set secrets = "file" in config.toml'
                " and run `mailward connect` again.",
            ) from error
