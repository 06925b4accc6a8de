"""The record of every tool call and decision. Queries, ids and reasons in it are encrypted.

It has no place for a body or a token. The rest is plain, so that it can outlive an account's key.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from sqlite3 import Row

from mailward import clock
from mailward.errors import MailwardError
from mailward.store.cipher import Cipher
from mailward.store.database import Database

current_client: ContextVar[str] = ContextVar("current_client", default="")
"""The name that the client whose call this is gave for itself."""


@dataclass(frozen=True)
class Details:
    query: str = ""
    message_ids: Sequence[str] = ()  # of the mail that was shown
    files: Sequence[str] = ()  # the names of those that were read or saved
    reason: str = ""  # why it was refused


@dataclass(frozen=True)
class Entry:
    number: int
    at: float
    account: str
    client: str
    action: str
    outcome: str
    item: str
    digest: str
    recipients: Sequence[str]
    subject: str
    actor: str  # who decided, if this is a decision
    details: Details


class Audit:
    def __init__(self, database: Database, cipher: Cipher | None = None) -> None:
        """Without a cipher, details are neither stored nor read."""
        self._database = database
        self._cipher = cipher

    def record(
        self,
        account: str,
        action: str,
        outcome: str,
        *,
        item: str = "",
        digest: str = "",
        recipients: Sequence[str] = (),
        subject: str = "",
        actor: str = "",
        details: Details | None = None,
    ) -> None:
        """Add a line, in the caller's transaction, so that it commits with the decision."""
        sealed = None
        if self._cipher and details and details != Details():
            with suppress(MailwardError):  # the key is out of reach; the line still counts
                sealed = self._cipher.seal(account, "audit", json.dumps(asdict(details)).encode())
        with self._database.transaction(durable=False):
            self._database.run(
                "INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                clock.now(),
                account,
                action,
                outcome,
                item,
                digest,
                json.dumps(recipients),
                subject,
                actor,
                current_client.get(),
                sealed,
            )

    def latest(
        self,
        limit: int | None,
        account: str = "",
        *,
        client: str = "",
        since: float = 0,
        before: int | None = None,
    ) -> list[Entry]:
        """Return the newest entries, oldest first. A client's include decisions on its jobs."""
        rows = self._database.rows(
            "SELECT rowid AS number, * FROM audit"
            " WHERE ?1 IN ('', account) AND at >= ?2 AND (?3 IS NULL OR rowid < ?3)"
            " AND (?4 = '' OR client = ?4 COLLATE NOCASE OR client = '' AND item IN"
            " (SELECT item FROM audit WHERE client = ?4 COLLATE NOCASE AND item != ''))"
            " ORDER BY rowid DESC LIMIT ?5",
            account,
            since,
            before,
            client,
            -1 if limit is None else limit,
        )
        locked: set[str] = set()
        return [self._entry(row, locked) for row in reversed(rows)]

    def get(self, number: int) -> Entry | None:
        rows = self._database.rows("SELECT rowid AS number, * FROM audit WHERE rowid = ?", number)
        return self._entry(rows[0], set()) if rows else None

    def clients(self) -> list[str]:
        query = "SELECT DISTINCT client FROM audit WHERE client != '' ORDER BY client"
        return [row[0] for row in self._database.rows(query)]

    def _entry(self, row: Row, locked: set[str]) -> Entry:
        """Return a row's entry. `locked` collects accounts whose key is lost, to try each once."""
        account, details = row["account"], Details()
        if self._cipher and row["details"] and account not in locked:
            try:
                details = Details(
                    **json.loads(self._cipher.unseal(account, "audit", row["details"]))
                )
            except MailwardError:
                if not self._cipher.has_key(account):
                    locked.add(account)
        fields = {**dict(row), "recipients": json.loads(row["recipients"]), "details": details}
        return Entry(**fields)
