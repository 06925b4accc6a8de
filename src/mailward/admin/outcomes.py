"""How a job and its messages stand, in the owner's words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mailward import clock
from mailward.admin.wording import for_owner
from mailward.jobs.kinds import REVEAL_SECONDS, JobKind, ListStep, MessageStep, RevealPayload
from mailward.jobs.records import Job, Phase, Step, StepState
from mailward.services.compose.unsubscribe import list_state

_TALLIED = {
    "done": "sent",
    "claimed": "being sent",
    "pending": "still to go",
    "kept": "kept in Drafts",
    "rejected": "left out by you",
    "unknown": "not confirmed by Gmail",
    "failed": "not sent",
}
_TALLIED_LISTS = {
    "asked": "asked to stop",
    "for you": "for you to finish",
    "left out": "left out by you",
    "running": "being asked",
    "waiting": "still to go",
}
_OVERDUE_SECONDS = 60
_INTENDED = {"done", "kept", "rejected", "skipped"}


@dataclass(frozen=True)
class Outcome:
    """How one message of a send, or one list, stands. It outlasts a message's bytes."""

    position: int
    state: str  # as tools and `--json` name it
    label: str
    recipients: Sequence[str]
    subject: str
    at: float
    note: str = ""
    link: str = ""  # for the owner to open


def outcome_of(job: Job, step: Step[MessageStep]) -> Outcome:
    letter = step.payload
    label = state = job.state_of(step)
    if step.state is StepState.KEPT:
        label = "draft" if letter.kept else "not saved"
    elif step.state is StepState.REJECTED and len(job.counts) > 1:
        label = "left out"
    note = _note_on(job, step)
    return Outcome(step.position, state, label, letter.recipients, letter.subject, step.at, note)


def list_outcome(job: Job, step: Step[ListStep]) -> Outcome:
    """Return how leaving a list stands, with its link wherever the owner may have to finish."""
    of, state = step.payload, list_state(job, step)
    label = {"done": "asked", "manual": "for you", "rejected": "left out"}.get(state, state)
    note = link = ""
    if state in ("manual", "unconfirmed", "failed"):
        cause = of.problem.message if of.problem else "It gave no clear answer." * of.unconfirmed
        note, link = f"{for_owner(cause)} To leave by hand, open:".strip(), of.link
    return Outcome(step.position, state, label, of.recipients, of.name, step.at, note, link)


def is_held(job: Job) -> bool:
    """Return whether a job is approved, and goes on by itself once Gmail's limit has passed."""
    problem = job.payload.problem
    limited = bool(problem and problem.retry_after)
    return job.phase is Phase.STALLED and limited and job.run_at > clock.now()


def is_later(job: Job) -> bool:
    """Return whether a job waits for a time, and not for the owner."""
    return job.scheduled or is_held(job)


def label_of(job: Job) -> str:
    """Return one or two words for a badge. What the owner left out is no failure."""
    if is_held(job):
        return "held"
    if job.scheduled and clock.now() > job.run_at + _OVERDUE_SECONDS:
        return "overdue"
    if job.payload.undone:
        return "undone" if job.payload.undone is True else job.state
    if job.traits.itemized and job.phase is Phase.CLOSED and set(job.counts) <= _INTENDED:
        if StepState.DONE in job.counts:
            return job.traits.names.get("done", "done")
        if StepState.KEPT in job.counts:
            return "kept"
    return job.state


def tally(job: Job, outcomes: Sequence[Outcome]) -> str:
    """Count messages or lists by how they stand, as in "27 sent, 3 left out by you"."""
    if job.kind is JobKind.UNSUBSCRIBE:
        labels = Counter(one.label for one in outcomes)
        return ", ".join(f"{n} {_TALLIED_LISTS.get(each, each)}" for each, n in labels.items())
    counts = {str(state): count for state, count in job.counts.items()}
    states = [*_TALLIED, *sorted(counts.keys() - _TALLIED.keys())]
    return ", ".join(f"{counts[one]} {_TALLIED.get(one, one)}" for one in states if one in counts)


def summary_of(job: Job, label: str, outcomes: Sequence[Outcome]) -> str:
    """Return a sentence on a job that does not wait for a decision."""
    is_send, (ended, total) = job.kind is JobKind.SEND, job.progress
    if job.phase is Phase.RUNNING:
        return "Under way."
    if label == "overdue":
        return "Approved. Its time has come, and it has not left."
    if label == "done" and isinstance(job.payload, RevealPayload):
        if job.payload.collected:
            return "Your assistant has been shown it."
        if clock.now() > (job.closed or 0) + REVEAL_SECONDS:
            return "You agreed, and your assistant did not fetch it."
        return f"Your assistant can fetch it once, within {REVEAL_SECONDS // 60} minutes."
    if label == "done" and job.kind is JobKind.QUESTION and (question := job.payload.question):
        return f"You answered: {dict(question.choices).get(job.payload.choice, 'Allow once')}."
    if job.scheduled and not ended:
        return "Approved, and waiting for its time."
    if outcomes and (total > 1 or not is_send):
        return f"{tally(job, outcomes)}."
    if job.decidable and job.payload.problem and job.run_at > clock.now():
        return "Approved, and held up. It goes on by itself."
    if job.decidable:
        return "This was interrupted. You can go on with the rest, and nothing is done twice."
    nothing = f"Nothing was {'sent' if is_send else 'done'}."
    return {
        "sent": "Gmail has accepted it.",
        "done": "Done.",
        "undone": "This has been undone.",
        "kept": "It was not sent.",
        "unknown": "Gmail has not confirmed it.",
        "partial": f"Part of it was done: {job.payload.changed:,} of {job.payload.count:,}.",
        "expired": f"This has expired. {nothing}",
        "cancelled": f"This was withdrawn. {nothing}",
    }.get(label, nothing)


def _note_on(job: Job, step: Step[MessageStep]) -> str:
    letter = step.payload
    if step.state is StepState.UNKNOWN:
        match = " A message in Sent is probably this one." if letter.probable else ""
        return (
            f"Gmail's answer was lost, so it may have left.{match} Look in Sent, then run"
            f" `mailward settle {job.id} --sent` or `--not-sent`."
        )
    if letter.skipped_because:
        return letter.skipped_because
    if letter.kept:
        return "Kept as a draft in Gmail."
    if letter.problem and step.state is not StepState.DONE:
        return for_owner(letter.problem.message)
    return "Its draft is still in Gmail." if letter.draft_remains else ""
