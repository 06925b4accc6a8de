"""Changes to the labels of mail: planning one, showing it to the owner, and undoing it."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from mailward import clock
from mailward.config import Capability
from mailward.errors import Conflict, Invalid, LimitReached, NotFound
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler, Undone
from mailward.jobs.kinds import (
    ChangePayload,
    JobKind,
    JobPayload,
    JournalStep,
    RelabelStep,
    StepPayload,
)
from mailward.jobs.records import Actor, Job, NewStep, Phase, Step, StepState
from mailward.jobs.review import Review
from mailward.jobs.worker import Run
from mailward.mail.types import SPAM
from mailward.plural import counted
from mailward.policy.times import future_time, time_in_words
from mailward.services.organize.diffs import journalled, unconfirmed, unrecorded
from mailward.services.organize.labels import Labels
from mailward.services.organize.relabeller import LONGEST_LAG_SECONDS, Relabeller
from mailward.services.organize.review import SAMPLE, Planned, review_change, title_of
from mailward.services.organize.selection import BINS, Change, Selected, Selector
from mailward.services.organize.snooze import Snoozes, snoozing
from mailward.services.organize.thresholds import Thresholds
from mailward.services.organize.undo import latest_undo, link_undo
from mailward.services.organize.undo_planner import SKIP_REASONS, UndoPlanner
from mailward.services.triage.senders import SenderStats, count_senders
from mailward.view.fence import FEW
from mailward.view.queries import Search

MAX_CHANGES = 50
_TOP_SENDERS = 5
_SPAM_STAYS = "Google's hosted server does not reach spam: the owner can take it out in Gmail."


@dataclass(frozen=True)
class Plan:
    job: Job
    stats: SenderStats | None  # for a dry run


class Organizer:
    def __init__(self, context: JobContext, engine: Engine, labels: Labels) -> None:
        self._context = context
        self._engine = engine
        self._labels = labels
        self.selector = Selector(context, labels)

    async def plan(
        self, changes: Sequence[Change], preview: bool = False, snooze_until: str = ""
    ) -> Plan:
        """Resolve everything to ids and store that. Nothing in the mailbox changes."""
        context = self._context
        context.permissions.require(Capability.ORGANIZE)
        if not 0 < len(changes) <= MAX_CHANGES:
            raise Invalid(f"Give 1 to {MAX_CHANGES} changes.", "Group mail by what is done to it.")
        preview = preview or context.rules().dry_run
        until = future_time(snooze_until, "snooze_until", context.zone) if snooze_until else 0
        changes = [snoozing(change) if until else change for change in changes]
        # All that the change needs to know is asked in one round trip.
        relabellings, selections, alerts = await asyncio.gather(
            asyncio.gather(*map(self.selector.relabelling, changes)),
            asyncio.gather(*map(self.selector.select, changes)),
            self._alerts_in_advance(),
        )
        planned: list[Planned] = []
        not_found: list[str] = []
        spared: Counter[str] = Counter()
        omitted: Counter[str] = Counter()
        for selected, how in zip(selections, relabellings, strict=True):
            planned.append((selected.ids, how))
            not_found += selected.not_found
            spared.update(selected.spared)
            omitted.update(selected.omitted)
            if alerts is not None:
                alerts |= selected.alerts  # Gmail's search may not know of the newest yet
        count = sum(len(ids) for ids, _ in planned)
        _require_allowance(count, context.guarded_search.quota(count))
        job = await self.stage(
            planned,
            alerts,
            not_found=list(dict.fromkeys(not_found)),
            all_exist=all(selected.all_exist for selected in selections),
            spared={why: count for why, count in spared.items() if count},
            omitted=dict(omitted),
            snooze_until=until,
            queries=[change.query for change in changes if change.query],
            by_id=sum(len(selected.ids) for selected in selections if not selected.search),
        )
        return Plan(job, await self._sender_stats(selections) if preview else None)

    async def stage(
        self,
        planned: Sequence[Planned],
        alerts: set[str] | None = None,
        undoing: Job | None = None,
        **details: Any,
    ) -> Job:
        """Store a change. `alerts` are the ids of the security alerts, if they are known."""
        everything: set[str] = set()
        hidden: set[str] = set()
        binned: set[str] = set()
        new_labels: set[str] = set()
        steps = []
        chunk = self._context.mail.traits.write_batch
        for ids, how in planned:
            everything.update(ids)
            hidden.update(ids if how.hides else ())
            binned.update(ids if how.bins else ())
            new_labels.update(how.create if ids else ())
            for start in range(0, len(ids), chunk):
                steps.append(NewStep(RelabelStep(ids=ids[start : start + chunk], **asdict(how))))
        if alerts is None:
            alerts = await self._alerts_among(hidden)
        title, size = await title_of(self._labels, planned), len(everything)
        if until := details.get("snooze_until"):
            when = time_in_words(until, self._context.zone)
            title = f"Snooze {counted(size, 'message')} until {when}"
        if undoing:
            # What was counted when it was done is not counted again. But mail that the owner
            # agreed to bring out must not vanish again, in bulk, without them.
            size = 0 if undoing.approver is Actor.RULES else len(hidden)
            title, details["undoes"] = f"{title}, to undo a change", undoing.id
        payload = ChangePayload(
            title=title,
            size=size,
            count=len(everything),
            binning=len(binned),
            alerts=len(hidden & alerts),
            alert_ids=sorted(hidden & alerts)[-SAMPLE:],
            new_labels=self._labels.cost_of_making(new_labels),
            **details,
        )
        # In another order, the same ids are the same change, also to an owner who has rejected it.
        asked = [(sorted(ids), asdict(how)) for ids, how in planned]
        content = [asked, details.get("not_found"), details.get("undoes")]
        content += [details["only"]] if details.get("only") else []
        content += [until] if until else []
        return self._engine.stage(JobKind.CHANGE, payload, steps, content)

    def get(self, change_id: str) -> Job:
        self._context.permissions.require(Capability.ORGANIZE)
        return self._engine.get(change_id, [JobKind.CHANGE], "change")

    def cost(self, job: Job) -> Mapping[str, int]:
        """Return what the rest takes of the provider's daily allowance, where there is one."""
        if not self._context.guarded_search.quota(0):
            return {}
        steps = self._context.jobs.steps(job, RelabelStep)
        left = sum(len(step.payload.ids) for step in steps if step.state is not StepState.DONE)
        return self._context.guarded_search.quota(left)

    def is_costly(self, job: Job) -> bool:
        """Return whether whoever asked should hear the cost before it starts."""
        return job.phase is Phase.PREPARED and job.payload.count > FEW and bool(self.cost(job))

    async def _alerts_in_advance(self) -> set[str] | None:
        """Return the security alerts before they are known to be needed, if lists are cheap."""
        return await self._list_alerts() if self._context.mail.traits.lists_are_cheap else None

    async def _alerts_among(self, ids: set[str]) -> set[str]:
        if not ids:
            return set()
        if not self._context.mail.traits.lists_are_cheap and len(ids) <= FEW:
            return set((await self.selector.by_id(list(ids))).alerts)
        return await self._list_alerts()

    async def _list_alerts(self) -> set[str]:
        senders = self._context.rules().security_senders
        searches = [Search(f"from:{sender}", spam_and_trash=True) for sender in senders]
        lists = await asyncio.gather(*map(self._context.guarded_search.messages, searches))
        return {ref.id for matches in lists for ref in matches.refs}

    async def _sender_stats(self, selections: Sequence[Selected]) -> SenderStats:
        ids = list(dict.fromkeys(each for selected in selections for each in selected.ids))
        if Capability.READ not in self._context.permissions.capabilities:
            return SenderStats((), (), len(ids), exact=False)
        search = selections[0].search if len(selections) == 1 else None
        return await count_senders(self._context, ids, search, SAMPLE, _TOP_SENDERS)


class ChangeHandler(JobHandler):
    def __init__(
        self, context: JobContext, engine: Engine, labels: Labels, organizer: Organizer
    ) -> None:
        self._context = context
        self._engine = engine
        self._labels = labels
        self._organizer = organizer
        self._relabeller = Relabeller(context, labels)
        self._planner = UndoPlanner(context, labels)
        self._thresholds = Thresholds(context)
        self.snoozes = Snoozes(context, engine)

    def approval_reasons(self, job: Job) -> Sequence[str]:
        _require_allowance(job.payload.count, self._organizer.cost(job))
        return self._thresholds.reasons(job)

    def reserve(self, job: Job, by: Actor) -> None:
        _require_allowance(job.payload.count, self._organizer.cost(job))
        self._thresholds.charge(job, by is not Actor.RULES)

    async def execute(self, run: Run) -> None:
        self.snoozes.queue_return(run.job)
        try:
            await self._relabeller.apply(run)
        except (Invalid, NotFound):  # which end the job
            self._refund(run)
            raise
        self._refund(run)
        if unconfirmed(self._context.jobs.steps(run.job, RelabelStep)):
            step = NewStep(
                JournalStep(change_id=run.job.id), run_at=clock.now() + LONGEST_LAG_SECONDS
            )
            payload = JobPayload(title="Complete a change's journal")
            self._engine.queue(JobKind.JOURNAL, payload, [step], Actor.RULES)

    def _refund(self, run: Run) -> None:
        steps = self._context.jobs.steps(run.job, RelabelStep)
        changed: set[str] = set()
        binned: set[str] = set()
        for step in steps:
            for message_id, labels in step.payload.diff.items():
                changed.add(message_id)
                if any(labels.get(label) for label in BINS):
                    binned.add(message_id)
        unknown = unrecorded(steps) + len(unconfirmed(steps))
        self._thresholds.refund(run.job, len(changed) + unknown, len(binned) + unknown)

    async def review(self, job: Job) -> Review:
        review = await review_change(self._context, self._labels, job)
        if "requests_needed" in (cost := self._organizer.cost(job)):
            return replace(review, details=(*review.details, _cost_in_words(cost)))
        return review

    async def look(self, job: Job, step: Step[StepPayload]) -> None:
        assert isinstance(step.payload, RelabelStep)
        outcome, _ = await self._relabeller.outcome(step.payload)
        unwritten = not any(outcome.get(key) for key in ("diff", "awaits", "unrecorded"))
        self._context.record(
            job, step, StepState.FAILED if unwritten else StepState.DONE, **outcome
        )

    async def undo(self, job: Job, only: Sequence[str]) -> Undone:
        """Ask for the opposite of the difference that was made, where no one has acted since."""
        context, only = self._context, sorted(set(only))
        restoring = latest_undo(context, job)
        if restoring and restoring.phase is not Phase.CLOSED:
            if list(restoring.payload.only) != only:
                raise Conflict(
                    f"An undo of other messages of that change, {restoring.id}, has not ended.",
                    "Try again when it has.",
                )
        else:
            if restoring:
                await self._engine.look(restoring)
            # What was skipped may be possible now that a later change has been undone.
            plan = await self._planner.plan(job, only)
            details = {"only": only, "incomplete": plan.incomplete, "skipped": plan.skipped}
            restoring = link_undo(
                context, job, await self._organizer.stage(plan.planned, None, job, **details)
            )
        payload = restoring.payload_as(ChangePayload)
        notes = [SKIP_REASONS[reason] for reason in payload.skipped]
        made = journalled(context.jobs.steps(job, RelabelStep, StepState.DONE))
        if any(labels.get(SPAM) for labels in made.values()) and not context.mail.traits.reads_spam:
            notes = [_SPAM_STAYS]
        return Undone(
            payload.count + sum(map(len, payload.skipped.values())),
            restoring=self._engine.request(restoring),
            note=" ".join(notes),
            skipped=payload.skipped,
            incomplete="history_late" in payload.skipped,
        )


def _require_allowance(count: int, cost: Mapping[str, int]) -> None:
    """Refuse a bulk change that would use up the day's allowance part of the way."""
    if count > FEW and cost.get("requests_needed", 0) > cost.get("requests_left_today", 0):
        raise LimitReached(
            _cost_in_words(cost),
            "Nothing was changed. Change fewer, or wait for midnight Pacific time.",
        )


def _cost_in_words(cost: Mapping[str, int]) -> str:
    return (
        f"This takes about {cost['requests_needed']} of Google's daily allowance of requests,"
        f" and at least {cost['requests_left_today']} remain."
    )
