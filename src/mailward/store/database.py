"""The SQLite file that all Mailward processes share: opening, transactions and retention."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from mailward import clock
from mailward.errors import Unavailable
from mailward.home import Home
from mailward.store.schema import MIGRATIONS

DAY = 24 * 3600
RETENTION = 30 * DAY
_PURGE_EVERY = 3600
_ENDED = "SELECT id FROM items WHERE created < ?1 AND coalesce(closed, expires) < ?1"
_UNSETTLED = "SELECT item FROM steps WHERE state IN ('claimed', 'unknown') AND fingerprint != ''"
_PURGES = (
    f"DELETE FROM items WHERE id IN ({_ENDED}) AND id NOT IN ({_UNSETTLED})",
    # Of a job that may have sent something, states and fingerprints stay, to block a duplicate.
    f"UPDATE items SET facts = '' WHERE id IN ({_ENDED})",
    f"UPDATE steps SET facts = '', content = NULL WHERE item IN ({_ENDED})",
    # A draft's ids stay, since they tell whether the owner has edited it. See `OwnMail`.
    "DELETE FROM own_mail WHERE at < ? AND draft_id = ''",
    "DELETE FROM spending WHERE at < ?",
    "DELETE FROM audit WHERE at < ?",
)


class Database:
    """For one thread. A transaction never spans an `await`, and so never a network call."""

    def __init__(self, home: Home, migrations: Sequence[str] = MIGRATIONS) -> None:
        self._home = home
        self._migrations = migrations
        self._connection: sqlite3.Connection | None = None
        self._purged = 0.0

    @contextmanager
    def transaction(self, durable: bool = True) -> Iterator[None]:
        """Take the write lock at once; when `durable`, the commit is on disk on return."""
        with self._open() as connection:
            if connection.in_transaction:
                yield
                return
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                self._check_version(connection)
                self._purge_when_due(connection)
                yield

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self._open() as connection:
            return connection.execute(sql, values).fetchall()

    def run(self, sql: str, *values: object) -> int:
        """Change rows, and say how many."""
        with self.transaction(), self._open() as connection:
            return connection.execute(sql, values).rowcount

    def scrub(self) -> None:
        """Empty the write-ahead log, where deleted rows would otherwise linger."""
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def verify(self) -> None:
        if self.rows("PRAGMA quick_check")[0][0] != "ok":
            raise self._unusable("it is damaged")

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._connection:
                self._connection = self._connect()
            yield self._connection
        except sqlite3.Error as error:
            raise self._unusable(str(error)) from error

    def _connect(self) -> sqlite3.Connection:
        if not self._home.database.exists():
            try:
                self._create()
            except OSError as error:
                raise self._unusable(error.strerror or "it cannot be made") from error
        connection = sqlite3.connect(self._home.database, timeout=15, isolation_level=None)
        try:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA secure_delete = ON")
            if _version(connection) == 0:
                raise self._unusable("it has been emptied")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                self._migrate(connection)
                self._purge_when_due(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _create(self) -> None:
        """Appear whole or not at all, so that an empty file is known to be damage."""
        self._home.create()
        descriptor, name = tempfile.mkstemp(dir=self._home.path, prefix=".new.")
        os.close(descriptor)
        try:
            with closing(sqlite3.connect(name, isolation_level=None)) as connection:
                with connection:
                    connection.execute("BEGIN")
                    self._migrate(connection)
                connection.execute("PRAGMA journal_mode = WAL")
            with suppress(FileExistsError):
                os.link(name, self._home.database)
        finally:
            Path(name).unlink()

    def _migrate(self, connection: sqlite3.Connection) -> None:
        self._check_version(connection)
        for version in range(_version(connection), len(self._migrations)):
            for statement in self._migrations[version].split(";"):
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {version + 1}")

    def _check_version(self, connection: sqlite3.Connection) -> None:
        if _version(connection) > len(self._migrations):
            raise Unavailable(
                "The local database was written by a newer Mailward, and is left untouched.",
                "The owner should upgrade Mailward.",
            )

    def _purge_when_due(self, connection: sqlite3.Connection) -> None:
        now = clock.now()
        if now - self._purged > _PURGE_EVERY:
            for statement in _PURGES:
                connection.execute(statement, (now - RETENTION,))
            self._purged = now

    def _unusable(self, cause: str) -> Unavailable:
        return Unavailable(
            f"The local database cannot be used: {cause}. Sending and changes are stopped.",
            "The owner should check for a full disk, and run `mailward doctor`.",
        )


class MemoryDatabase(Database):
    """The same tables, for this process alone."""

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(":memory:", isolation_level=None)
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA foreign_keys = ON")
        self._migrate(connection)
        return connection


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])
