"""Jobs and their steps, with the states that they pass through.

A job is one act, such as a send or a change. Its steps are its writes: the messages of a batch, or
the chunks of a change. Steps that are done are the journal that undo reads.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Generic, TypeVar

from mailward import clock
from mailward.jobs.kinds import KINDS, JobKind, JobPayload, KindTraits, SendPayload, StepPayload

P = TypeVar("P", bound=JobPayload)
S = TypeVar("S", bound=StepPayload)
S_co = TypeVar("S_co", bound=StepPayload, covariant=True)


class Phase(StrEnum):
    PREPARED = "prepared"
    WAITING = "waiting"  # for the owner
    RUNNING = "running"  # one process holds its lease
    STALLED = "stalled"  # approved and unfinished; any process may take it up once it is due
    CLOSED = "closed"


class StepState(StrEnum):
    PENDING = "pending"
    CLAIMED = "claimed"  # its request may be under way
    DONE = "done"
    UNKNOWN = "unknown"  # its request may have taken effect
    FAILED = "failed"
    REJECTED = "rejected"
    KEPT = "kept"  # the owner chose a Gmail draft instead of sending
    CANCELLED = "cancelled"
    SKIPPED = "skipped"  # it was approved on a condition that no longer holds
    EXPIRED = "expired"


PHASE_TRANSITIONS = {
    "prepared": {"waiting", "stalled", "closed"},
    "waiting": {"stalled", "closed"},
    "stalled": {"running", "waiting", "closed"},
    "running": {"stalled", "closed"},
    "closed": {"waiting", "stalled"},  # the owner tries again; or see `JobTable.reopen`
}
STEP_TRANSITIONS = {
    "pending": {"claimed", "done", "failed", "rejected", "kept", "cancelled", "skipped", "expired"},
    "claimed": {"done", "unknown", "failed", "pending"},
    "unknown": {"done", "failed", "pending", "claimed"},  # claimed: if the kind is repeatable
    "failed": {"pending", "kept", "done"},  # done: it was found after all
    "expired": {"kept"},
}
"""Every change of phase or state that the job table permits."""


class Actor(StrEnum):
    """Who made a decision."""

    MODEL = "model"
    RULES = "rules"  # the owner's settings, with no person present
    PAGE = "page"
    TERMINAL = "terminal"
    CLIENT = "client"
    PHONE = "phone"


@dataclass(frozen=True)
class Grant:
    """The conditions under which a job was staged. Whoever runs it later uses these."""

    capabilities: tuple[str, ...]
    fence: str = ""
    tool_set: str = ""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def for_owner(self) -> "Grant":
        """Return this grant exempt from later limits on what the model may see and do.

        It is for the owner's own undo, their own look at mail, and the end of a snooze: a limit on
        the model must not strand mail where the model put it. A pause and a dry run still hold.
        """
        fixed = {
            "allow": list(self.capabilities),
            "deny": [],
            "withhold_from": [],
            "label": self.fence or None,
        }
        return replace(self, overrides={**self.overrides, **fixed})


@dataclass(frozen=True)
class NewStep(Generic[S_co]):
    payload: S_co
    content: bytes | None = None
    fingerprint: str = ""  # of content that must not be written twice
    run_at: float = 0


@dataclass(frozen=True)
class Step(Generic[S_co]):
    position: int
    state: StepState
    at: float  # when it entered that state; an unknown step keeps the time of its claim
    fingerprint: str
    payload: S_co
    run_at: float = 0  # it is not claimed before then


@dataclass(frozen=True)
class Job:
    id: str
    account: str
    kind: JobKind
    phase: Phase
    ending: str  # "rejected", "cancelled" or "expired", if it was closed that way
    digest: str
    content_key: str  # the same for jobs that would do the same
    grant: Grant
    created: float
    run_at: float  # when it is due; once under way, when it last made progress
    expires: float
    closed: float | None
    approver: Actor | None
    payload: JobPayload
    counts: Mapping[StepState, int]

    @property
    def traits(self) -> KindTraits:
        return KINDS[self.kind]

    def payload_as(self, payload_type: type[P]) -> P:
        assert isinstance(self.payload, payload_type)
        return self.payload

    @property
    def logged_digest(self) -> str:
        """The digest that the caller was given. The safe-gmail tools have one of their own."""
        theirs = self.payload.their_digest if isinstance(self.payload, SendPayload) else ""
        return theirs or self.digest

    @property
    def undecided(self) -> bool:
        return self.phase in (Phase.PREPARED, Phase.WAITING)

    @property
    def decidable(self) -> bool:
        """Whether it can be approved or ended. The rest of a stalled job can."""
        return self.undecided or self.phase is Phase.STALLED

    @property
    def scheduled(self) -> bool:
        """Whether it is approved, and waits only for its time."""
        on_time = self.payload.timed or self.run_at > clock.now()
        return self.phase is Phase.STALLED and on_time and not self.payload.problem

    @property
    def state(self) -> str:
        """The state by its public name."""
        done, skipped = (self.counts.get(each, 0) for each in (StepState.DONE, StepState.SKIPPED))
        if self.phase is Phase.PREPARED:
            state = "planned"
        elif self.phase in (Phase.WAITING, Phase.RUNNING):
            state = self.phase.value
        elif self.scheduled:
            state = "scheduled"
        elif StepState.UNKNOWN in self.counts:
            state = "partial" if self.traits.repeatable else "unknown"
        elif done + skipped == sum(self.counts.values()) and (done or not self.ending):
            state = "skipped" if skipped and not done else "done"
        elif done:
            state = "partial"
        else:
            state = "waiting" if self.phase is Phase.STALLED else self.ending or "failed"
        return self.traits.names.get(state, state)

    @property
    def progress(self) -> tuple[int, int]:
        """How many of its steps have ended, and how many there are."""
        total = sum(self.counts.values())
        left = self.counts.get(StepState.PENDING, 0) + self.counts.get(StepState.CLAIMED, 0)
        return total - left, total

    def state_of(self, step: Step[StepPayload]) -> str:
        """Return the public state of one step."""
        untouched = self.state if self.phase is Phase.PREPARED or self.scheduled else "waiting"
        renamed = {"pending": untouched, "claimed": "running", "kept": "rejected"}
        state = renamed.get(step.state, step.state.value)
        return self.traits.names.get(state, state)
