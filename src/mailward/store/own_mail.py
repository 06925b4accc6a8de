"""Ids of the drafts that the model has written or read, and of mail sent under a fence.

Gmail puts no label on a draft, so this is how a fence knows its own. It also tells the owner's
later edit of a draft from ours, since every edit changes the draft's message id.
"""

from mailward import clock
from mailward.store.database import Database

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

    def drafts(self) -> dict[str, str]:
        """Draft ids, each with the message id under which it was last seen."""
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
