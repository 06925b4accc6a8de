"""Snoozing: a change that archives mail under a visible label, and the job that brings it back.

The label is the record of what is still snoozed. Mail that has lost it, by an undo or by the
owner's hand, is left where it is.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from mailward import clock
from mailward.errors import Invalid
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler
from mailward.jobs.kinds import ChangePayload, JobKind, RelabelStep, WakePayload, WakeStep
from mailward.jobs.records import Actor, Job, NewStep, Phase, StepState
from mailward.jobs.worker import Run
from mailward.mail.mime.headers import is_auto_reply
from mailward.mail.types import DRAFT, INBOX, SENT, UNREAD
from mailward.plural import counted
from mailward.policy.label_names import SNOOZED, find_label
from mailward.providers.protocol import Detail, Ref
from mailward.services.organize.selection import Change
from mailward.services.organize.undo import is_undone
from mailward.store.database import DAY
from mailward.view.fetching import require_all
from mailward.view.queries import Search, after_term

_LOOK_EVERY, _LOOK_EVERY_IF_COSTLY = 30, 1800
_OVERLAP = 600  # lists can lag behind the mailbox
_KEPT_FOR = 3650 * DAY  # however long the computer is off, the purge must not take the job


def snoozing(change: Change) -> Change:
    """Return the change with what a snooze does at first: archive, and add the label."""
    if {"inbox", "trash", "spam"}.intersection(change.actions):
        raise Invalid("Snoozed mail leaves the inbox and comes back.", "Leave that action out.")
    actions, labels = [*change.actions, "archive"], [*change.add_labels, SNOOZED]
    return replace(change, actions=actions, add_labels=labels)


@dataclass(frozen=True)
class _Look:
    at: float
    since: float
    label_id: str
    snoozed: Mapping[str, str]  # the thread of each message that carries the label
    arrived: Sequence[Ref]  # in the inbox, from `since` on


class Snoozes(JobHandler):
    def __init__(self, context: JobContext, engine: Engine) -> None:
        self._context = context
        self._engine = engine
        self._latest: _Look | None = None

    def queue_return(self, change: Job) -> None:
        """Store the job that ends a snooze. Call it before the snooze writes anything."""
        context, snooze = self._context, change.payload_as(ChangePayload)
        if not (snooze.snooze_until and snooze.count):
            return
        with context.transaction():
            if any(_payload(each).snooze_id == change.id for each in self._open_returns()):
                return
            chunks = [step.payload.ids for step in context.jobs.steps(change, RelabelStep)]
            payload = WakePayload(
                title=f"Bring back {counted(snooze.count, 'snoozed message')}",
                count=snooze.count,
                snooze_id=change.id,
                until=snooze.snooze_until,
                looked=clock.now(),
            )
            steps = [NewStep(WakeStep(act="end_snooze", ids=ids)) for ids in chunks]
            # As the owner's own job, so that taking `organize` away strands nothing.
            by, grant = change.approver or Actor.RULES, context.grant.for_owner()
            job = self._engine.queue(JobKind.WAKE, payload, steps, by, grant)
            context.jobs.postpone(job, min(clock.now() + self._interval, payload.until))
            context.jobs.set_expiry(job, payload.until + _KEPT_FOR)

    async def execute(self, run: Run) -> None:
        """Bring back what is due or has had a reply, and set the time of the next look."""
        context, job, wake = self._context, run.job, _payload(run.job)
        due = clock.now() >= wake.until
        soon = clock.now() + self._interval
        context.jobs.postpone(job, clock.now() + _LOOK_EVERY if due else min(soon, wake.until))
        snooze = self._snooze_of(job)
        all_labelled = snooze is None or snooze.phase is Phase.CLOSED
        all_listed = clock.now() > job.created + _OVERLAP
        # Many snoozes share one look, but only a fresh one may write or end a job.
        look = await self._look(wake.looked - _OVERLAP, reuse=not due)
        steps = run.open_steps(WakeStep)
        own = {each for step in steps for each in step.payload.ids}
        gone = any(look.snoozed.keys().isdisjoint(step.payload.ids) for step in steps)
        if (gone and all_listed) or await self._replied_to(job, own, look):
            look = await self._look(wake.looked - _OVERLAP, reuse=due)
        waking = own - self._snoozed_again(job) if due else await self._replied_to(job, own, look)
        for step in steps:
            still = [each for each in step.payload.ids if each in look.snoozed]
            ids = [each for each in still if each in waking]
            last = all_labelled and (due or (ids == still and all_listed))
            if ids:
                part = replace(step.payload, ids=ids)
                with run.claim(step) if last else run.claim_new(part) as claim:
                    await claim.relabel(ids, [INBOX, UNREAD], [look.label_id])
            elif last:
                context.jobs.update_step(job, step, StepState.DONE)
        context.jobs.update(job, looked=look.at)

    @property
    def _interval(self) -> int:
        return _LOOK_EVERY if self._context.mail.traits.lists_are_cheap else _LOOK_EVERY_IF_COSTLY

    async def _look(self, since: float, reuse: bool) -> _Look:
        context, now, old = self._context, clock.now(), self._latest
        if reuse and old and now - old.at < self._interval and old.since <= since:
            return old
        label = find_label(await context.mail.labels(), SNOOZED)
        snoozed: Sequence[Ref] = ()
        arrived: Sequence[Ref] = ()
        since -= 2 * self._interval  # far enough back for the other snoozes too
        if label and (
            snoozed := (await context.guarded_search.messages(Search(), [label.id])).refs
        ):
            window = Search(after_term(int(since)))
            arrived = (await context.guarded_search.messages(window, [INBOX])).refs
        threads = {ref.id: ref.thread_id for ref in snoozed}
        self._latest = _Look(now, since, label.id if label else "", threads, arrived)
        return self._latest

    async def _replied_to(self, job: Job, ids: Collection[str], look: _Look) -> set[str]:
        """Return those of `ids` in whose thread someone has written since they were snoozed."""
        threads = {look.snoozed[each] for each in ids if each in look.snoozed}
        new = [ref.id for ref in look.arrived if ref.thread_id in threads]
        found = (
            require_all(await self._context.mail.get_messages(new, Detail.HEADERS)) if new else {}
        )
        answered = {
            message.thread_id
            for message in found.values()
            if message.received.timestamp() >= int(job.created)
            and not (message.labels & {SENT, DRAFT} or is_auto_reply(message.headers))
        }
        return {each for each in ids if look.snoozed.get(each) in answered}

    def _snoozed_again(self, job: Job) -> set[str]:
        """Return the messages for which a later snooze has set another time."""
        later = [each for each in self._open_returns() if each.created > job.created]
        return {
            message_id
            for each in later
            if not ((snooze := self._snooze_of(each)) and is_undone(self._context.jobs, snooze))
            for step in self._context.jobs.steps(each, WakeStep, StepState.PENDING)
            for message_id in step.payload.ids
        }

    def _open_returns(self) -> list[Job]:
        return self._context.jobs.recent([JobKind.WAKE], 0, self._context.address)

    def _snooze_of(self, job: Job) -> Job | None:
        """Return the change that snoozed the mail, unless it is no longer stored."""
        jobs, change_id = self._context.jobs, _payload(job).snooze_id
        return jobs.get(change_id) if jobs.account_of(change_id) else None


def _payload(job: Job) -> WakePayload:
    return job.payload_as(WakePayload)
