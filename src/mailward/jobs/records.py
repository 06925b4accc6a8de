"""An item is one act, such as a send or a change, from staging to its end. Its steps are the
messages or chunks that it consists of; once done, they are the journal that undo reads.

    prepared ──► waiting ──► running ──► closed
        └───────────────────► ▲   │
                              │   ▼
                             stalled      (approved, unfinished, and no process holds its lease)
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

Facts = Mapping[str, Any]


class JobKind(StrEnum):
    SEND = "send"
    CHANGE = "change"
    DELETE = "delete"
    FILTER = "filter"
    PAIR = "pair"
    QUESTION = "question"
    EDIT = "edit"  # of drafts, labels or filters: done at once, and kept only for undo


class Phase(StrEnum):
    PREPARED = "prepared"
    WAITING = "waiting"
    RUNNING = "running"
    STALLED = "stalled"
    CLOSED = "closed"


class StepState(StrEnum):
    PENDING = "pending"
    CLAIMED = "claimed"
    DONE = "done"
    UNKNOWN = "unknown"
    FAILED = "failed"
    REJECTED = "rejected"
    KEPT = "kept"  # the owner chose a Gmail draft instead of sending
    CANCELLED = "cancelled"
    EXPIRED = "expired"


BY_RULES = "rules"
"""The approver of an item that the owner's settings let through without a person."""


@dataclass(frozen=True)
class Grant:
    """The conditions under which an item was staged. Whoever runs it later uses these."""

    capabilities: tuple[str, ...]
    fence: str = ""
    tool_set: str = ""
    defaults: Facts = field(default_factory=dict)
    overrides: Facts = field(default_factory=dict)

    def for_owner(self) -> "Grant":
        """Return this grant exempt from later narrowing, which is meant for the model alone."""
        fixed = {"allow": list(self.capabilities), "deny": [], "label": self.fence or None}
        return replace(self, overrides={**self.overrides, **fixed})


@dataclass(frozen=True)
class NewStep:
    facts: Facts
    content: bytes | None = None
    fingerprint: str = ""


@dataclass(frozen=True)
class Step:
    position: int
    state: StepState
    at: float  # when it entered that state; an unknown step keeps the time of its claim
    fingerprint: str
    facts: Facts


@dataclass(frozen=True)
class Job:
    id: str
    account: str
    kind: JobKind
    phase: Phase
    ending: str  # "rejected", "cancelled" or "expired", if it was closed that way
    digest: str
    grant: Grant
    created: float
    expires: float
    closed: float | None
    approver: str  # BY_RULES, or the channel through which a person approved
    facts: Facts
    counts: Mapping[StepState, int]

    @property
    def undecided(self) -> bool:
        return self.phase in (Phase.PREPARED, Phase.WAITING)

    @property
    def decidable(self) -> bool:
        """The rest of a stalled item can be resumed or ended, too."""
        return self.undecided or self.phase is Phase.STALLED

    @property
    def state(self) -> str:
        """The state by its public name."""
        sending = self.kind is JobKind.SEND
        done = self.counts.get(StepState.DONE, 0)
        if self.phase is Phase.PREPARED:
            return "prepared" if sending else "planned"
        if self.phase is Phase.WAITING:
            return "waiting"
        if self.phase is Phase.RUNNING:
            return "sending" if sending else "running"
        if StepState.UNKNOWN in self.counts:
            return "unknown" if sending else "partial"
        if done == sum(self.counts.values()) and (done or not self.ending):
            return "sent" if sending else "done"
        if done:
            return "partial"
        if self.phase is Phase.STALLED:
            return "waiting"
        return self.ending or "failed"

    @property
    def progress(self) -> tuple[int, int]:
        """How many of its steps have ended, and how many there are."""
        total = sum(self.counts.values())
        left = self.counts.get(StepState.PENDING, 0) + self.counts.get(StepState.CLAIMED, 0)
        return total - left, total

    def state_of(self, step: Step) -> str:
        """The public state of one message of a send."""
        if step.state is StepState.PENDING:
            return "prepared" if self.phase is Phase.PREPARED else "waiting"
        renamed = {StepState.CLAIMED: "sending", StepState.DONE: "sent", StepState.KEPT: "rejected"}
        return renamed.get(step.state, step.state.value)
