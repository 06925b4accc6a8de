"""A keyring backend that processes can share, with the size limit of Windows' own."""

import json
import os
from pathlib import Path
from uuid import uuid4

from keyring.backend import KeyringBackend
from keyring.errors import PasswordSetError


def use_keychain(monkeypatch, file):
    """For commands that the test runs. Returns a function that lists the stored secrets."""
    file.write_text("{}")
    monkeypatch.setenv("TEST_KEYCHAIN", str(file))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "support.keychain.SharedKeychain")
    return lambda: list(json.loads(file.read_text()).values())


class SharedKeychain(KeyringBackend):
    priority = 5

    def get_password(self, service, username):
        return self._entries().get(f"{service}/{username}")

    def set_password(self, service, username, password):
        if len(password.encode("utf-16-le")) > 2560:
            raise PasswordSetError("too long")
        self._store({**self._entries(), f"{service}/{username}": password})

    def delete_password(self, service, username):
        entries = self._entries()
        del entries[f"{service}/{username}"]
        self._store(entries)

    def _entries(self):
        return json.loads(Path(os.environ["TEST_KEYCHAIN"]).read_text())

    def _store(self, entries):
        """Replace the file whole, since `doctor` reads a login while it probes by writing."""
        file = Path(os.environ["TEST_KEYCHAIN"])
        new = file.with_name(f"{file.name}.{uuid4().hex}")
        new.write_text(json.dumps(entries))
        new.replace(file)
