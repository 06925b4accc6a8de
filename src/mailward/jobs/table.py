"""Stores jobs and their steps. Payloads and content are encrypted; states and times are not.

The tables keep the first release's names: `items`, with the columns `staging` and `facts`.
"""

import json
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, fields, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from mailward import clock
from mailward.errors import Conflict, not_found
from mailward.jobs.kinds import ACTS, KINDS, JobKind, JobPayload, StepPayload
from mailward.jobs.records import (
    PHASE_TRANSITIONS,
    STEP_TRANSITIONS,
    Actor,
    Grant,
    Job,
    NewStep,
    Phase,
    S,
    Step,
    StepState,
)
from mailward.store.cipher import Cipher
from mailward.store.database import DAY, Database

LEASE_SECONDS = 30
_OPEN = "phase IN ('prepared', 'waiting', 'running', 'stalled')"
_HELD = "id = ? AND phase = 'running' AND lease = ?"
_LAPSED = "phase = 'running' AND lease_until < ?1"
_OVERDUE = "phase IN ('prepared', 'waiting') AND expires < ?1"
_STALE = f"state IN ('expired', 'failed') AND at < ?1 - {DAY} AND content IS NOT NULL"
_FINAL = (StepState.DONE, StepState.REJECTED, StepState.CANCELLED, StepState.SKIPPED)
_adapter: Callable[..., TypeAdapter[Any]] = cache(TypeAdapter)


class JobTable:
    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._db = database
        self._cipher = cipher
        self._held: set[str] = set()  # this process's leases

    def add(
        self,
        *,
        account: str,
        kind: JobKind,
        grant: Grant,
        payload: JobPayload,
        expires: float,
        steps: Sequence[NewStep[StepPayload]] = (),
        digest: str = "",
        content_key: str = "",
        run_at: float = 0,
    ) -> Job:
        job_id = secrets.token_hex(6)
        with self._db.transaction():
            self._db.run(
                "INSERT INTO items (id, account, kind, phase, digest, content_key, staging,"
                " created, run_at, expires, facts)"
                " VALUES (?, ?, ?, 'prepared', ?, ?, ?, ?, ?, ?, ?)",
                job_id,
                account,
                kind,
                digest,
                content_key,
                json.dumps(asdict(grant)),
                clock.now(),
                run_at,
                expires,
                self._seal(account, job_id, payload),
            )
            job = self.get(job_id)
            for step in steps:
                self.add_step(job, step)
            return self.get(job_id)

    def add_step(self, job: Job, step: NewStep[S]) -> Step[S]:
        with self._db.transaction(durable=False):
            position = self._db.rows("SELECT count(*) FROM steps WHERE item = ?", job.id)[0][0]
            place, now = f"{job.id}/{position}", clock.now()
            content = step.content and self._cipher.seal(job.account, place + "/", step.content)
            self._db.run(
                "INSERT INTO steps VALUES (?, ?, 'pending', ?, ?, ?, ?, ?)",
                job.id,
                position,
                now,
                step.fingerprint,
                self._seal(job.account, place, step.payload),
                content,
                step.run_at,
            )
        return Step(position, StepState.PENDING, now, step.fingerprint, step.payload, step.run_at)

    def get(self, job_id: str) -> Job:
        if jobs := self._select("id = ?", job_id):
            return jobs[0]
        raise not_found("item")

    def account_of(self, job_id: str) -> str | None:
        rows = self._db.rows("SELECT account FROM items WHERE id = ?", job_id)
        return rows[0][0] if rows else None

    def recent(self, kinds: Collection[JobKind], seconds: float, account: str = "") -> list[Job]:
        """Return the open and unsettled jobs, and those closed within `seconds`. Newest first."""
        # A union, since with OR SQLite would read the whole month's jobs.
        return self._select(
            f"id IN (SELECT id FROM items WHERE {_OPEN}"
            " UNION ALL SELECT id FROM items WHERE phase = 'closed' AND closed > ?"
            " UNION ALL SELECT item FROM steps WHERE state = 'unknown')"
            f" AND kind IN ({', '.join('?' * len(kinds))}) AND ? IN ('', account)",
            clock.now() - seconds,
            *kinds,
            account,
        )

    def with_content(self, account: str, content_key: str) -> list[Job]:
        """Return the open jobs that would do the same thing."""
        return self._select(f"{_OPEN} AND account = ? AND content_key = ?", account, content_key)

    def due(self) -> list[str]:
        """Return the ids of the approved jobs that a process should take up now, oldest first."""
        self.sweep()
        rows = self._db.rows(
            "SELECT id FROM items WHERE phase = 'stalled' AND max(run_at, lease_until) <= ?"
            " ORDER BY run_at",
            clock.now(),
        )
        return [row[0] for row in rows]

    def rejected(self, account: str, kind: JobKind, since: float) -> list[Job]:
        """Return the jobs of which a step was rejected or cancelled since then."""
        steps = "SELECT item FROM steps WHERE state IN ('rejected', 'cancelled') AND at > ?"
        return self._select(f"id IN ({steps}) AND account = ? AND kind = ?", since, account, kind)

    def expire_unused(self, account: str, before: float) -> None:
        """Let the oldest job that was prepared before then, and never asked for, expire."""
        self._db.run(
            "UPDATE items SET expires = ?2 WHERE id = (SELECT id FROM items"
            " WHERE phase = 'prepared' AND account = ?1 AND created < ?2 ORDER BY created LIMIT 1)",
            account,
            before,
        )
        self.sweep()

    def count(self, account: str, phase: Phase) -> int:
        query = "SELECT count(*) FROM items WHERE phase = ? AND account = ?"
        return int(self._db.rows(query, phase, account)[0][0])

    def steps(self, job: Job, of_type: type[S], *states: StepState) -> list[Step[S]]:
        """Return the steps with that type of payload: all, or those in one of `states`."""
        among = f" AND state IN ({', '.join('?' * len(states))})" if states else ""
        return [one for one in self._steps(job, among, *states) if isinstance(one.payload, of_type)]

    def step(self, job: Job, of_type: type[S], position: int) -> Step[S]:
        for step in self._steps(job, " AND position = ?", position):
            if isinstance(step.payload, of_type):
                return step
        raise not_found("item")

    def content(self, job: Job, step: Step[StepPayload]) -> bytes | None:
        """Return a step's bytes, or None once they have been purged."""
        query = "SELECT content FROM steps WHERE item = ? AND position = ?"
        rows = self._db.rows(query, job.id, step.position)
        if not rows or rows[0][0] is None:
            return None
        return self._cipher.unseal(job.account, f"{job.id}/{step.position}/", rows[0][0])

    def drop_content(self, job: Job, step: Step[StepPayload]) -> None:
        query = "UPDATE steps SET content = NULL WHERE item = ? AND position = ?"
        self._db.run(query, job.id, step.position)

    def duplicates(
        self, account: str, fingerprint: str
    ) -> list[tuple[str, Phase, StepState, float]]:
        """Return for each step with this content its job's id and phase, its state and time."""
        rows = self._db.rows(
            "SELECT item, phase, state, at FROM steps JOIN items ON item = id"
            " WHERE fingerprint = ? AND account = ?",
            fingerprint,
            account,
        )
        return [(row[0], Phase(row[1]), StepState(row[2]), row[3]) for row in rows]

    def update(self, job: Job, **changes: Any) -> Job:
        """Change fields of the payload."""
        with self._db.transaction():
            payload = replace(self.get(job.id).payload, **changes)
            self._set(job.id, facts=self._seal(job.account, job.id, payload))
            return self.get(job.id)

    def update_step(
        self, job: Job, step: Step[S], state: StepState | None = None, **changes: Any
    ) -> Step[S]:
        """Change a step's state, fields of its payload, or both."""
        with self._db.transaction():
            stored = self.step(job, type(step.payload), step.position)
            if state:
                self._move_steps(job.id, job.kind, stored.state, state, step.position)
            if changes:
                place, payload = f"{job.id}/{step.position}", replace(stored.payload, **changes)
                query = "UPDATE steps SET facts = ? WHERE item = ? AND position = ?"
                self._db.run(query, self._seal(job.account, place, payload), job.id, step.position)
            return self.step(job, type(step.payload), step.position)

    def replace_content(self, job: Job, step: Step[S], content: bytes, digest: str) -> None:
        """Give a pending step other bytes and `step`'s fingerprint. No earlier yes covers them."""
        sealed = self._cipher.seal(job.account, f"{job.id}/{step.position}/", content)
        with self._db.transaction():
            self._move(job.id, Phase.WAITING, approver="", digest=digest, nonce="")
            if not self._db.run(
                "UPDATE steps SET content = ?, fingerprint = ?"
                " WHERE item = ? AND position = ? AND state = 'pending'",
                sealed,
                step.fingerprint,
                job.id,
                step.position,
            ):
                raise Conflict("That message can no longer be changed.", "It was left as it is.")

    def set_expiry(self, job: Job, expires: float) -> None:
        self._set(job.id, expires=expires)

    def postpone(self, job: Job, run_at: float) -> None:
        """Make it due no earlier than that."""
        self._db.run("UPDATE items SET run_at = max(run_at, ?) WHERE id = ?", run_at, job.id)

    def back_off(self, job: Job, until: float) -> None:
        """Keep a stalled job out of `due` for a while. It grows late meanwhile."""
        self._set(job.id, lease_until=until)

    def set_nonce(self, job: Job, nonce: str) -> None:
        self._set(job.id, nonce=nonce)

    def set_times(self, job: Job, times: Mapping[int, float]) -> None:
        """Set when each of these steps is due, by position. The job is due with the first."""
        with self._db.transaction():
            for position, run_at in times.items():
                query = "UPDATE steps SET run_at = ? WHERE item = ? AND position = ?"
                self._db.run(query, run_at, job.id, position)
            self._set(job.id, run_at=min(times.values(), default=job.run_at))

    def spend_nonce(self, job: Job, nonce: str) -> bool:
        query = "UPDATE items SET nonce = '' WHERE id = ? AND nonce = ? AND nonce != ''"
        return bool(self._db.run(query, job.id, nonce))

    def ask(self, job: Job, lifetime: float) -> None:
        """Make it wait for the owner. An earlier approval no longer counts."""
        with self._db.transaction():
            job = self.get(job.id)
            expires = job.expires if job.undecided else max(job.expires, clock.now() + lifetime)
            self._move(job.id, Phase.WAITING, approver="", ending="", closed=None, expires=expires)

    def approve(self, job: Job, by: Actor, run_at: float, lifetime: float) -> Job:
        """Make it due at `run_at`. `expires` then only keeps the purge away until it has run."""
        with self._db.transaction():
            last = self._db.rows("SELECT max(run_at) FROM steps WHERE item = ?", job.id)[0][0]
            expires = max(job.expires, max(run_at, last or 0) + lifetime)
            times = {"run_at": run_at, "expires": expires, "lease_until": 0}
            self._move(job.id, Phase.STALLED, approver=by, nonce="", **times)
            return self.get(job.id)

    def reopen(self, job: Job) -> None:
        """Let a closed job go on under its approval, since its unknown step was never begun."""
        self._move(job.id, Phase.STALLED, closed=None, lease_until=0)

    def close(self, job: Job, ending: str = "", rest: StepState = StepState.FAILED) -> None:
        """End a job; steps that have not begun take the state `rest`."""
        self._close(job.id, job.kind, ending, rest)

    def cancel_rest(self, job: Job) -> None:
        """Withdraw the steps of a running job that have not begun."""
        with self._db.transaction():
            self._move_steps(job.id, job.kind, StepState.PENDING, StepState.CANCELLED)
            self._set(job.id, ending="cancelled")

    def lease(self, job: Job) -> str:
        """Start running an approved job. Only the holder of the lease may claim its steps."""
        lease = secrets.token_hex(8)
        self._move(job.id, Phase.RUNNING, lease=lease, lease_until=clock.now() + LEASE_SECONDS)
        self._held.add(lease)
        return lease

    def renew(self, job_id: str, lease: str) -> bool:
        """Extend a lease. Return False if it has been lost."""
        query = f"UPDATE items SET lease_until = ? WHERE {_HELD}"
        return bool(self._db.run(query, clock.now() + LEASE_SECONDS, job_id, lease))

    def let_lapse(self, lease: str) -> None:
        self._held.discard(lease)

    def release(self, job_id: str, lease: str) -> bool:
        """Stop running a job. A step that was claimed and not finished is now unknown."""
        with self._db.transaction():
            query = f"SELECT kind, ending, run_at FROM items WHERE {_HELD}"
            if not (rows := self._db.rows(query, job_id, lease)):
                return False
            kind, ending, run_at = rows[0]
            self._move_steps(job_id, kind, StepState.CLAIMED, StepState.UNKNOWN)
            next_due = self._db.rows(
                "SELECT min(run_at) FROM steps"
                " WHERE item = ? AND (state = 'pending' OR state = 'unknown' AND ?)",
                job_id,
                KINDS[kind].repeatable,
            )[0][0]
            if ending or next_due is None or not KINDS[kind].resumes:
                self._close(
                    job_id, kind, ending, StepState.CANCELLED if ending else StepState.FAILED
                )
            else:
                self._move(job_id, Phase.STALLED, run_at=max(run_at, next_due), lease_until=0)
            return True

    def sweep(self) -> None:
        """Apply the passing of time: lapsed leases, expiry, and content no longer needed."""
        now = clock.now()
        due = (
            f"SELECT 1 FROM items WHERE {_LAPSED} UNION ALL SELECT 1 FROM items WHERE {_OVERDUE}"
            f" UNION ALL SELECT 1 FROM steps WHERE {_STALE}"
        )
        if not self._db.rows(due, now):
            return
        with self._db.transaction():
            for job_id, lease in self._db.rows(f"SELECT id, lease FROM items WHERE {_LAPSED}", now):
                # One of our own has lapsed only because this process was asleep.
                (self.renew if lease in self._held else self.release)(job_id, lease)
            overdue = f"SELECT id, kind, expires FROM items WHERE {_OVERDUE}"
            for job_id, kind, expires in self._db.rows(overdue, now):
                self._close(job_id, kind, "expired", StepState.EXPIRED)
                self._set(job_id, closed=expires)
                query = "UPDATE steps SET at = ? WHERE item = ? AND state = 'expired'"
                self._db.run(query, expires, job_id)
            self._db.run(f"UPDATE steps SET content = NULL WHERE {_STALE}", now)

    def _close(self, job_id: str, kind: JobKind, ending: str, rest: StepState) -> None:
        with self._db.transaction():
            self._move_steps(job_id, kind, StepState.PENDING, rest)
            self._move(job_id, Phase.CLOSED, ending=ending, closed=clock.now(), nonce="")

    def _move(self, job_id: str, phase: Phase, **columns: object) -> None:
        with self._db.transaction():
            old = self._db.rows("SELECT phase FROM items WHERE id = ?", job_id)[0][0]
            _require_permitted(PHASE_TRANSITIONS, old, phase)
            self._set(job_id, phase=phase, **columns)

    def _move_steps(
        self,
        job_id: str,
        kind: JobKind,
        old: StepState,
        new: StepState,
        position: int | None = None,
    ) -> None:
        """Move one step, or all in the state `old`. Content goes once nothing can need it."""
        _require_permitted(STEP_TRANSITIONS, old, new)
        self._db.run(
            "UPDATE steps SET state = ?, at = coalesce(?, at),"
            " content = CASE WHEN ? THEN NULL ELSE content END"
            " WHERE item = ? AND state = ? AND position = coalesce(?, position)",
            new,
            None if new in (old, StepState.UNKNOWN) else clock.now(),
            new in _FINAL and not KINDS[kind].undoable,
            job_id,
            old,
            position,
        )

    def _set(self, job_id: str, **columns: object) -> None:
        settings = ", ".join(f"{name} = ?" for name in columns)
        self._db.run(f"UPDATE items SET {settings} WHERE id = ?", *columns.values(), job_id)

    def _select(self, condition: str, *values: object) -> list[Job]:
        self.sweep()
        # One statement, so that a job and its steps' states are of the same moment.
        rows = self._db.rows(
            "SELECT *, (SELECT group_concat(state) FROM steps WHERE item = id) AS states"
            f" FROM items WHERE {condition} ORDER BY created DESC",
            *values,
        )
        return [self._job(row) for row in rows]

    def _job(self, row: Any) -> Job:
        stored = self._unseal(row["account"], row["id"], row["facts"])
        for name, memo in list(stored.items()):
            if name.startswith("untold ") and memo:  # as the first release stored it
                stored.setdefault("untold", {})[name.removeprefix("untold ")] = memo
        states = row["states"].split(",") if row["states"] else []
        plain = ("id", "account", "ending", "digest", "content_key")
        return Job(
            **{name: row[name] for name in (*plain, "created", "run_at", "expires", "closed")},
            kind=JobKind(row["kind"]),
            phase=Phase(row["phase"]),
            approver=Actor(row["approver"]) if row["approver"] else None,
            grant=_adapter(Grant).validate_python(json.loads(row["staging"])),
            payload=_adapter(KINDS[row["kind"]].payload).validate_python(stored),
            counts={StepState(state): states.count(state) for state in set(states)},
        )

    def _steps(self, job: Job, condition: str, *values: object) -> list[Step[Any]]:
        steps = []
        for position, state, at, fingerprint, sealed, run_at in self._db.rows(
            "SELECT position, state, at, fingerprint, facts, run_at FROM steps"
            f" WHERE item = ?{condition} ORDER BY position",
            job.id,
            *values,
        ):
            stored = self._unseal(job.account, f"{job.id}/{position}", sealed)
            adapter = _adapter(ACTS.get(stored.get("act", ""), job.traits.step))
            payload = adapter.validate_python(stored)
            steps.append(Step(position, StepState(state), at, fingerprint, payload, run_at))
        return steps

    def _seal(self, account: str, place: str, payload: JobPayload | StepPayload) -> bytes:
        def as_dict(record: Any) -> dict[str, object]:
            return {each.name: getattr(record, each.name) for each in fields(record)}

        return self._cipher.seal(account, place, json.dumps(payload, default=as_dict).encode())

    def _unseal(self, account: str, place: str, sealed: bytes | str) -> dict[str, Any]:
        if isinstance(sealed, str):  # the purge has left only a trace
            return {}
        return dict(json.loads(self._cipher.unseal(account, place, sealed)))


def _require_permitted(transitions: dict[str, set[str]], old: str, new: str) -> None:
    if new != old and new not in transitions.get(old, ()):
        raise Conflict(f"This is already {old}.", "It was left as it is.")
