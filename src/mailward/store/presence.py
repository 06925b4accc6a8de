"""Tells whether a process is running, by a file lock that ends with it however it ends."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from mailward.home import Home

_PROBE_SECONDS = 0.05  # longer than another process's probe holds the lock


@dataclass(frozen=True)
class DaemonState:
    """What a running daemon says about itself."""

    port: int = 0  # on which it takes requests to show a job to the owner
    problem: str = ""  # what keeps it from working now


@contextmanager
def present(home: Home, lock: Path) -> Iterator[None]:
    """Make `is_present` true during the block. Several processes may be present at once."""
    home.create()
    lock.touch(mode=0o600)
    with closing(sqlite3.connect(lock, timeout=30, isolation_level=None)) as holder:
        holder.execute("BEGIN")
        holder.execute("SELECT 1 FROM sqlite_master").fetchall()
        yield


def is_present(lock: Path) -> bool:
    if not lock.exists():
        return False
    try:
        with closing(sqlite3.connect(lock, timeout=_PROBE_SECONDS, isolation_level=None)) as probe:
            probe.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def running_daemon(home: Home) -> DaemonState | None:
    """Return the state of this folder's daemon, or None if none is running."""
    return _published(home) if is_present(home.daemon_lock) else None


def _published(home: Home) -> DaemonState:
    with suppress(OSError, ValueError, TypeError):
        return DaemonState(**json.loads(home.daemon_state.read_bytes()))
    return DaemonState()


def publish(home: Home, state: DaemonState) -> None:
    if _published(home) != state:
        home.write(home.daemon_state, json.dumps(asdict(state)))
