"""The record of every tool call and decision. It has no column for a body, a query or a token."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
    ) -> None:
        """Joins the caller's transaction, so that a decision and its record commit together."""
        row = (clock.now(), account, action, outcome, item, digest, json.dumps(recipients), subject)
        with self._database.transaction(durable=False):
            self._database.run("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)

    def record_item(self, item: Any, action: str, outcome: str, letter: Any = None) -> None:
        """About one message of a send, or else about the item as a whole."""
        self.record(
            *(item.account, action, outcome),
            item=item.id,
            digest=item.digest,
            recipients=letter["recipients"] if letter else (),
            subject=letter["subject"] if letter else item.facts["title"],
        )

    def latest(self, limit: int | None, account: str = "") -> list[Entry]:
        """Oldest first."""
        query = "SELECT * FROM audit WHERE ? IN ('', account) ORDER BY rowid DESC LIMIT ?"
        rows = self._database.rows(query, account, -1 if limit is None else limit)
        return [
            Entry(**{**dict(row), "recipients": json.loads(row["recipients"])})
            for row in reversed(rows)
        ]
