"""Storing items and their steps. Facts and content are encrypted; states and times are not."""

import json
import secrets
from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

from mailward import clock
from mailward.errors import Conflict, not_found
from mailward.jobs.records import Facts, Grant, Job, JobKind, NewStep, Phase, Step, StepState
from mailward.store.cipher import Cipher
from mailward.store.database import DAY, Database

LEASE_SECONDS = 30
_OPEN = "phase IN ('prepared', 'waiting', 'running', 'stalled')"
_HELD = "id = ? AND phase = 'running' AND lease = ?"
_LAPSED = "phase = 'running' AND lease_until < ?1"
_OVERDUE = "phase IN ('prepared', 'waiting', 'stalled') AND expires < ?1"
_STALE_CONTENT = f"state IN ('expired', 'kept') AND at < ?1 - {DAY} AND content IS NOT NULL"
_CONTENT_NEEDED = {
    *(StepState.PENDING, StepState.CLAIMED, StepState.UNKNOWN),
    *(StepState.EXPIRED, StepState.KEPT),  # for a day, to be saved as a draft
}


class JobTable:
    def __init__(self, database: Database, sealer: Cipher) -> None:
        self._db = database
        self._sealer = sealer

    def add(
        self,
        *,
        account: str,
        kind: JobKind,
        grant: Grant,
        digest: str,
        content_key: str,
        lifetime: float,
        facts: Facts,
        steps: Sequence[NewStep],
    ) -> Job:
        job_id, now = secrets.token_hex(6), clock.now()
        with self._db.transaction():
            self._db.run(
                "INSERT INTO items (id, account, kind, phase, digest, content_key, staging,"
                " created, expires, facts) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(job_id, account, kind, Phase.PREPARED, digest, content_key),
                *(json.dumps(asdict(grant)), now, now + lifetime),
                self._seal(account, job_id, facts),
            )
            job = self.get(job_id)
            for step in steps:
                self.add_step(job, step)
            return self.get(job_id)

    def add_step(self, job: Job, step: NewStep) -> Step:
        with self._db.transaction():
            position = self._db.rows("SELECT count(*) FROM steps WHERE item = ?", job.id)[0][0]
            place, now = f"{job.id}/{position}", clock.now()
            content = step.content and self._sealer.seal(job.account, place + "/", step.content)
            self._db.run(
                "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(job.id, position, StepState.PENDING, now, step.fingerprint),
                *(self._seal(job.account, place, step.facts), content),
            )
        return Step(position, StepState.PENDING, now, step.fingerprint, step.facts)

    def get(self, job_id: str) -> Job:
        self.sweep()
        if items := self._select("id = ?", job_id):
            return items[0]
        raise not_found("item")

    def account_of(self, job_id: str) -> str | None:
        rows = self._db.rows("SELECT account FROM items WHERE id = ?", job_id)
        return rows[0][0] if rows else None

    def recent(self, kinds: Collection[JobKind], seconds: float, account: str = "") -> list[Job]:
        """Newest first: all that are open or unsettled, and those closed within `seconds`."""
        self.sweep()
        # A union, since with OR SQLite would read the whole month's items.
        return self._select(
            f"id IN (SELECT id FROM items WHERE {_OPEN}"
            " UNION ALL SELECT id FROM items WHERE phase = 'closed' AND closed > ?"
            " UNION ALL SELECT item FROM steps WHERE state = 'unknown')"
            f" AND kind IN ({', '.join('?' * len(kinds))}) AND ? IN ('', account)",
            *(clock.now() - seconds, *kinds, account),
        )

    def with_content(self, account: str, content_key: str) -> list[Job]:
        """Open items that would do the same thing."""
        self.sweep()
        return self._select(f"{_OPEN} AND account = ? AND content_key = ?", account, content_key)

    def count(self, account: str, phase: Phase) -> int:
        query = "SELECT count(*) FROM items WHERE phase = ? AND account = ?"
        return int(self._db.rows(query, phase, account)[0][0])

    def steps(self, job: Job, position: int | None = None) -> list[Step]:
        rows = self._db.rows(
            "SELECT position, state, at, fingerprint, facts FROM steps"
            " WHERE item = ?1 AND (?2 IS NULL OR position = ?2) ORDER BY position",
            *(job.id, position),
        )
        return [
            Step(
                *(row["position"], StepState(row["state"]), row["at"], row["fingerprint"]),
                self._unseal(job.account, f"{job.id}/{row['position']}", row["facts"]),
            )
            for row in rows
        ]

    def content(self, job: Job, step: Step) -> bytes | None:
        """None once it has been purged."""
        query = "SELECT content FROM steps WHERE item = ? AND position = ?"
        rows = self._db.rows(query, job.id, step.position)
        if not rows or rows[0][0] is None:
            return None
        return self._sealer.unseal(job.account, f"{job.id}/{step.position}/", rows[0][0])

    def twins(self, account: str, fingerprint: str) -> list[tuple[str, Phase, StepState, float]]:
        """Every message with this content: its item and that item's phase, its state and time."""
        rows = self._db.rows(
            "SELECT item, phase, state, at FROM steps JOIN items ON item = id"
            " WHERE fingerprint = ? AND account = ?",
            *(fingerprint, account),
        )
        return [(row[0], Phase(row[1]), StepState(row[2]), row[3]) for row in rows]

    def update(self, job: Job, facts: Facts | None = None, **columns: object) -> Job:
        """Set columns, and merge `facts` into the stored ones."""
        with self._db.transaction():
            if facts:
                merged = {**self.get(job.id).facts, **facts}
                columns["facts"] = self._seal(job.account, job.id, merged)
            settings = ", ".join(f"{name} = ?" for name in columns)
            self._db.run(f"UPDATE items SET {settings} WHERE id = ?", *columns.values(), job.id)
            return self.get(job.id)

    def update_step(self, job: Job, step: Step, state: StepState, **facts: object) -> Step:
        """Merge facts in. A message's bytes are purged once its state no longer needs them."""
        with self._db.transaction():
            stored = next(iter(self.steps(job, step.position)), None)
            if stored is None:
                raise not_found("item")
            merged = {**stored.facts, **facts}
            at = stored.at if state in (stored.state, StepState.UNKNOWN) else clock.now()
            self._db.run(
                "UPDATE steps SET state = ?, at = ?, facts = ?,"
                " content = CASE WHEN ? THEN NULL ELSE content END WHERE item = ? AND position = ?",
                *(state, at, self._seal(job.account, f"{job.id}/{step.position}", merged)),
                *(
                    job.kind is JobKind.SEND and state not in _CONTENT_NEEDED,
                    job.id,
                    step.position,
                ),
            )
        return Step(step.position, state, at, step.fingerprint, merged)

    def close(self, job_id: str, ending: str = "", rest: StepState = StepState.FAILED) -> None:
        """End an item; steps that have not begun take the state `rest`."""
        now = clock.now()
        with self._db.transaction():
            self._db.run(
                "UPDATE steps SET state = ?, at = ?, content = CASE WHEN ? THEN content END"
                " WHERE item = ? AND state = 'pending'",
                *(rest, now, rest in _CONTENT_NEEDED, job_id),
            )
            query = (
                "UPDATE items SET phase = 'closed', ending = ?, closed = ?, nonce = '' WHERE id = ?"
            )
            self._db.run(query, ending, now, job_id)

    def spend_nonce(self, job: Job, nonce: str) -> bool:
        query = "UPDATE items SET nonce = '' WHERE id = ? AND nonce = ? AND nonce != ''"
        return bool(self._db.run(query, job.id, nonce))

    def lease(self, job: Job) -> str:
        """Start running an item. Only the holder of the returned lease may claim its steps."""
        lease = secrets.token_hex(8)
        self.update(job, phase=Phase.RUNNING, lease=lease, lease_until=clock.now() + LEASE_SECONDS)
        return lease

    def renew(self, job: Job, lease: str) -> None:
        query = f"UPDATE items SET lease_until = ? WHERE {_HELD}"
        if not self._db.run(query, clock.now() + LEASE_SECONDS, job.id, lease):
            raise Conflict("This item is no longer being run by this process.")

    def release(self, job_id: str, lease: str) -> None:
        """Stop running an item. A step that was claimed and not finished is now unknown."""
        with self._db.transaction():
            if not self._db.run(f"UPDATE items SET phase = 'stalled' WHERE {_HELD}", job_id, lease):
                return
            query = "UPDATE steps SET state = 'unknown' WHERE item = ? AND state = 'claimed'"
            self._db.run(query, job_id)
            # An unknown message is never submitted again; any other step is safe to repeat.
            if not self._db.rows(
                "SELECT 1 FROM steps JOIN items ON item = id WHERE item = ?"
                " AND (state = 'pending' OR state = 'unknown' AND kind != 'send')",
                job_id,
            ):
                ending = self._db.rows("SELECT ending FROM items WHERE id = ?", job_id)[0][0]
                self.close(job_id, ending)

    def sweep(self) -> None:
        """Apply the passing of time: lapsed leases, expiry, and content no longer needed."""
        now = clock.now()
        due = (
            f"SELECT 1 FROM items WHERE {_LAPSED} UNION ALL SELECT 1 FROM items WHERE {_OVERDUE}"
            f" UNION ALL SELECT 1 FROM steps WHERE {_STALE_CONTENT}"
        )
        if not self._db.rows(due, now):
            return
        with self._db.transaction():
            for job_id, lease in self._db.rows(f"SELECT id, lease FROM items WHERE {_LAPSED}", now):
                self.release(job_id, lease)
            overdue = f"SELECT id, expires FROM items WHERE {_OVERDUE}"
            for job_id, expires in self._db.rows(overdue, now):
                self.close(job_id, "expired", StepState.EXPIRED)
                self._db.run("UPDATE items SET closed = ? WHERE id = ?", expires, job_id)
                query = "UPDATE steps SET at = ? WHERE item = ? AND state = 'expired'"
                self._db.run(query, expires, job_id)
            self._db.run(f"UPDATE steps SET content = NULL WHERE {_STALE_CONTENT}", now)

    def _select(self, condition: str, *values: object) -> list[Job]:
        # One statement, so that an item and its steps' states are of the same moment.
        rows = self._db.rows(
            "SELECT *, (SELECT group_concat(state) FROM steps WHERE item = id) AS states"
            f" FROM items WHERE {condition} ORDER BY created DESC",
            *values,
        )
        return [self._item(row) for row in rows]

    def _item(self, row: Any) -> Job:
        grant = json.loads(row["staging"])
        states = row["states"].split(",") if row["states"] else []
        plain = ("id", "account", "ending", "digest", "created", "expires", "closed", "approver")
        return Job(
            **{name: row[name] for name in plain},
            kind=JobKind(row["kind"]),
            phase=Phase(row["phase"]),
            grant=Grant(**{**grant, "capabilities": tuple(grant["capabilities"])}),
            facts=self._unseal(row["account"], row["id"], row["facts"]),
            counts={StepState(state): states.count(state) for state in set(states)},
        )

    def _seal(self, account: str, place: str, facts: Facts) -> bytes:
        return self._sealer.seal(account, place, json.dumps(facts).encode())

    def _unseal(self, account: str, place: str, sealed: bytes) -> Facts:
        facts: Facts = json.loads(self._sealer.unseal(account, place, sealed))
        return facts
