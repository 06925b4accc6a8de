"""When the messages of a send leave: the times that are asked for, approved and kept to.

An approval fixes a time for each message, the step's `run_at`, against which lateness is measured.
The spacing is also a least gap after the last message that really left.
"""

from dataclasses import dataclass
from datetime import tzinfo

from mailward import clock
from mailward.errors import Conflict, Invalid
from mailward.jobs.context import JobContext, NeedsDecision
from mailward.jobs.duplicates import require_no_duplicate
from mailward.jobs.kinds import JobKind, MessageStep, SendPayload
from mailward.jobs.records import Actor, Job, Step, StepState
from mailward.jobs.table import JobTable
from mailward.mail.mime.headers import is_bounce
from mailward.policy.times import MAX_AHEAD, duration_in_words, future_time, time_in_words
from mailward.view.queries import after_term

_LIMIT_BOUNCE = 'from:mailer-daemon "limit for sending"'
_MAY_HAVE_LEFT = (StepState.CLAIMED, StepState.UNKNOWN, StepState.DONE)


@dataclass(frozen=True)
class Timing:
    """What the model may ask for."""

    send_at: str = ""
    spacing_seconds: int = 0
    unless_answered: bool = False

    def as_fields(self, count: int, zone: tzinfo | None) -> dict[str, object]:
        """Return the fields of the `SendPayload` that differ from a send at once."""
        send_at = future_time(self.send_at, "send_at", zone) if self.send_at else 0
        spacing = self.spacing_seconds if count > 1 else 0
        _require_within_reach(send_at, spacing, count)
        fields = {"send_at": send_at, "spacing": spacing, "unless_answered": self.unless_answered}
        return {name: value for name, value in fields.items() if value}


def _require_within_reach(send_at: float, spacing: int, count: int) -> None:
    if max(send_at - clock.now(), 0) + spacing * (count - 1) > MAX_AHEAD:
        raise Invalid(
            "The last message would leave over 30 days ahead.",
            "Give an earlier time or less spacing.",
        )


def times_of(jobs: JobTable, job: Job) -> dict[int, float]:
    """Return by position when each pending message will leave, or would if it were approved now."""
    return _spaced(jobs, job, job.payload_as(SendPayload).send_at if job.undecided else job.run_at)


def next_time(job: Job) -> float:
    """Return when a send's next message is to leave, or 0 if no later time is set."""
    if job.kind is not JobKind.SEND or not (job.scheduled or job.undecided):
        return 0
    at = job.run_at if job.scheduled else job.payload_as(SendPayload).send_at
    return at if job.scheduled or at > clock.now() else 0


def fix_times(jobs: JobTable, job: Job) -> None:
    """Store the times that an approval given now covers. Refuse a duplicate of scheduled mail."""
    payload = job.payload_as(SendPayload)
    if job.undecided and payload.timed:
        for step in jobs.steps(job, MessageStep, StepState.PENDING):
            require_no_duplicate(jobs, job, step)
        jobs.set_times(job, _spaced(jobs, job, payload.send_at))


def retime(context: JobContext, job: Job, when: str | None, by: Actor) -> None:
    """Give a send another time, or None for now. It then needs approving, in this transaction."""
    if job.kind is not JobKind.SEND or not job.decidable:
        raise Conflict(f"This is {job.state}, and cannot be moved.", "It was left as it is.")
    send_at = 0 if when is None else future_time(when, "The time", context.zone)
    pending = context.jobs.steps(job, MessageStep, StepState.PENDING)
    _require_within_reach(send_at, job.payload_as(SendPayload).spacing, len(pending))
    context.jobs.ask(job, context.lifetime)
    context.jobs.update(job, send_at=send_at)
    context.jobs.set_times(job, {step.position: 0 for step in pending})
    context.log(job, "reschedule", "now" if when is None else "moved", by=by)


def put_off(jobs: JobTable, job: Job) -> bool:
    """Make the job wait for the gap after its last message. Return whether it must."""
    if (earliest := earliest_next(jobs, job)) > clock.now():
        jobs.postpone(job, earliest)
    return earliest > clock.now()


def require_on_time(context: JobContext, step: Step[MessageStep]) -> None:
    """Raise if a message is too far behind its approved time, however steadily the batch goes."""
    minutes = context.rules().approval.late_minutes
    if step.run_at and clock.now() > step.run_at + minutes * 60:
        raise NeedsDecision(f"It is over {minutes:g} minutes behind the time that was approved.")


async def require_no_limit_bounce(context: JobContext, job: Job) -> None:
    """Stop a paced batch once if Gmail has taken a message and then bounced it for its limit."""
    payload = job.payload_as(SendPayload)
    if not (payload.spacing and (sent := context.jobs.steps(job, MessageStep, StepState.DONE))):
        return
    since = max(min(step.at for step in sent) - 60, payload.limit_noticed)
    if await context.mail.outside.any_match(f"{after_term(int(since))} {_LIMIT_BOUNCE}", is_bounce):
        context.jobs.update(job, limit_noticed=clock.now() + 1)
        raise NeedsDecision("Gmail has bounced a message for its sending limit. Look in the inbox.")


def earliest_next(jobs: JobTable, job: Job) -> float:
    """Return the time before which the spacing lets no further message leave."""
    if not (spacing := job.payload_as(SendPayload).spacing):
        return 0
    left: list[Step[MessageStep]] = jobs.steps(job, MessageStep, *_MAY_HAVE_LEFT)
    return max((step.at + spacing for step in left), default=0)


def in_words(jobs: JobTable, job: Job, zone: tzinfo | None) -> list[str]:
    """Return what a review says about the times and conditions; nothing for a send at once."""
    payload, times = job.payload_as(SendPayload), list(times_of(jobs, job).values())
    lines = []
    if times and payload.timed:
        ahead = times[0] > clock.now()
        first = f"on {time_in_words(times[0], zone)}" if ahead else "at once"
        if len(times) > 1 and payload.spacing:
            lines.append(
                f"The first leaves {first}, then one every {duration_in_words(payload.spacing)},"
                f" the last on {time_in_words(times[-1], zone)}."
            )
        else:
            lines.append(f"{'They leave' if len(times) > 1 else 'It leaves'} {first}.")
        if payload.send_at and not ahead and StepState.DONE not in job.counts:
            lines.append(f"Its time, {time_in_words(payload.send_at, zone)}, has passed.")
    if payload.unless_answered:
        lines.append("A message is skipped if its recipient writes first, or earlier mail bounced.")
    return lines


def _spaced(jobs: JobTable, job: Job, start: float) -> dict[int, float]:
    start = max(start, earliest_next(jobs, job), clock.now())
    spacing = job.payload_as(SendPayload).spacing
    pending = jobs.steps(job, MessageStep, StepState.PENDING)
    return {step.position: start + number * spacing for number, step in enumerate(pending)}
