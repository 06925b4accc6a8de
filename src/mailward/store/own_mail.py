"""Ids of the drafts that the model has written or read, and of mail sent under a fence.

Gmail puts no label on a draft, so this is how a fence knows its own. It also tells the owner's
later edit of a draft from ours, since every edit changes the draft's message id. So a draft's row,
which holds no content, is kept for as long as the draft exists.
"""

from collections.abc import Collection, Iterable

from mailward import clock
from mailward.store.database import RETENTION, Database

_MINE = "account = ? AND fence = ?"


class OwnMail:
    def __init__(self, database: Database, account: str, fence: str) -> None:
        self._database = database
        self._key = (account, fence)

    def note_draft(
        self, draft_id: str, message_id: str, fingerprint: str = "", masked: bool = False
    ) -> None:
        with self._database.transaction():
            if fingerprint or self.drafts().get(draft_id) != message_id:
                masked = masked or self.drew_on_masked_mail(draft_id)
                query = f"DELETE FROM own_mail WHERE {_MINE} AND draft_id = ?"
                self._database.run(query, *self._key, draft_id)
                self._insert(draft_id, message_id, fingerprint, masked)

    def note_sent(self, message_id: str) -> None:
        self._insert("", message_id, "", False)

    def forget_sent(self, message_id: str) -> None:
        query = f"DELETE FROM own_mail WHERE {_MINE} AND draft_id = '' AND message_id = ?"
        self._database.run(query, *self._key, message_id)

    def old_drafts(self) -> list[str]:
        """Return a few drafts that have not been seen for as long as anything else is kept."""
        query = (
            f"SELECT draft_id FROM own_mail WHERE {_MINE} AND draft_id != '' AND at < ? LIMIT 25"
        )
        return [row[0] for row in self._database.rows(query, *self._key, clock.now() - RETENTION)]

    def prune(self, draft_ids: Iterable[str], existing: Collection[str]) -> None:
        """Forget these drafts, but for those that still exist, which count as seen now."""
        for each in draft_ids:
            if each in existing:
                query = f"UPDATE own_mail SET at = ? WHERE {_MINE} AND draft_id = ?"
                self._database.run(query, clock.now(), *self._key, each)
            else:
                query = f"DELETE FROM own_mail WHERE {_MINE} AND draft_id = ?"
                self._database.run(query, *self._key, each)

    def drafts(self) -> dict[str, str]:
        """Return draft ids, each with the message id under which it was last seen."""
        query = f"SELECT draft_id, message_id FROM own_mail WHERE {_MINE} AND draft_id != ''"
        return dict(self._database.rows(query, *self._key))

    def drafts_like(self, fingerprint: str) -> list[str]:
        query = f"SELECT draft_id FROM own_mail WHERE {_MINE} AND fingerprint = ?"
        return [row[0] for row in self._database.rows(query, *self._key, fingerprint)]

    def drew_on_masked_mail(self, draft_id: str) -> bool:
        query = "SELECT 1 FROM own_mail WHERE account = ? AND draft_id = ? AND masked"
        return bool(self._database.rows(query, self._key[0], draft_id))

    def sent(self) -> set[str]:
        query = f"SELECT message_id FROM own_mail WHERE {_MINE} AND draft_id = ''"
        return {row[0] for row in self._database.rows(query, *self._key)}

    def _insert(self, draft_id: str, message_id: str, fingerprint: str, masked: bool) -> None:
        row = (*self._key, draft_id, message_id, fingerprint, masked, clock.now())
        self._database.run("INSERT OR REPLACE INTO own_mail VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
