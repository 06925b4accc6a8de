"""The record of every tool call and decision. It has no column for a body, a query or a token."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from mailward import clock
from mailward.store.database import Database


@dataclass(frozen=True)
class Entry:
    at: float
    account: str
    action: str
    outcome: str
    item: str
    digest: str
    recipients: Sequence[str]
    subject: str
    actor: str  # who decided, if this is a decision


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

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
    ) -> None:
        """Add a line, in the caller's transaction, so that it commits with the decision."""
        row = (clock.now(), account, action, outcome, item, digest, json.dumps(recipients), subject)
        with self._database.transaction(durable=False):
            self._database.run("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *row, actor)

    def latest(self, limit: int | None, account: str = "") -> list[Entry]:
        """Return the newest entries, oldest first."""
        query = "SELECT * FROM audit WHERE ? IN ('', account) ORDER BY rowid DESC LIMIT ?"
        rows = self._database.rows(query, account, -1 if limit is None else limit)
        return [
            Entry(**{**dict(row), "recipients": json.loads(row["recipients"])})
            for row in reversed(rows)
        ]
