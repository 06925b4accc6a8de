"""The state folder, and writing files in it that only the owner can read."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mailward.errors import Invalid, Unavailable


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def locate(cls, environment: Mapping[str, str] = os.environ) -> Self:
        chosen = environment.get("MAILWARD_HOME", "").strip() or "~/.mailward"
        return cls(typed_path(chosen, "MAILWARD_HOME").absolute())

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def accounts(self) -> Path:
        return self.path / "accounts.json"

    @property
    def secrets(self) -> Path:
        return self.path / "secrets"

    @property
    def database(self) -> Path:
        return self.path / "mailward.db"

    @property
    def claims(self) -> Path:
        return self.path / "claims"

    @property
    def http_token(self) -> Path:
        return self.path / "http-token"

    @property
    def daemon_lock(self) -> Path:
        return self.path / "daemon.lock"

    @property
    def daemon_state(self) -> Path:
        return self.path / "daemon.json"

    @property
    def watches(self) -> Path:
        return self.path / "watches"

    @property
    def phones(self) -> Path:
        return self.path / "phones.json"

    @property
    def notices(self) -> Path:
        return self.path / "notices.json"

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.chmod(0o700)

    @contextmanager
    def lock(self, file: Path) -> Iterator[None]:
        """Keep other writers of `file` waiting. SQLite's lock is portable, and a crash frees it."""
        import sqlite3

        lock = file.with_suffix(".lock")
        try:
            self.create()
            lock.touch(mode=0o600)
            with closing(sqlite3.connect(lock, timeout=30, isolation_level=None)) as holder:
                holder.execute("BEGIN EXCLUSIVE")
                yield
        except (OSError, sqlite3.Error) as error:
            raise Unavailable(
                f"{file} cannot be changed: {error}.",
                "Check the folder's owner and mode, and try again.",
            ) from error

    def write(self, file: Path, text: str) -> None:
        """Replace a file of this folder in one step, with mode 0600."""
        try:
            self.create()
            file.parent.mkdir(mode=0o700, exist_ok=True)
            replace_file(file, text.encode())
        except OSError as error:
            raise Unavailable(
                f"{file} cannot be written: {error.strerror}. It is left as it was.",
                "Check that its folder is yours and the disk has room, or set MAILWARD_HOME.",
            ) from error


def typed_path(text: str | Path, name: str = "The path") -> Path:
    """A path as a person gives it, with `~` for their home folder. `name` is for the error."""
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise Invalid(
            f"{name} starts with ~ and names no known home folder.",
            "Put a slash after the ~, as in ~/Documents.",
        ) from None


def replace_file(file: Path, content: bytes) -> None:
    """Write so that a crash leaves the old file or the new one, never half of either."""
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.")
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(file)
    finally:
        temporary.unlink(missing_ok=True)
