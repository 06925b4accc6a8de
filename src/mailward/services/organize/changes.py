"""Changing labels on mail: planning a change, storing it, and showing it to the owner."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from mailward.config import Capability
from mailward.errors import Invalid, LimitReached
from mailward.jobs.engine import Engine
from mailward.jobs.records import BY_RULES, Job, JobKind, NewStep, Phase, StepState
from mailward.jobs.review import Review
from mailward.jobs.worker import Run
from mailward.jobs.workspace import Workspace
from mailward.services.organize.diffs import unrecorded
from mailward.services.organize.labels import Labels
from mailward.services.organize.relabeller import Relabeller
from mailward.services.organize.review import SAMPLE, Planned, review_change, title_of
from mailward.services.organize.selection import BINS, Change, Selected, Selector
from mailward.services.organize.thresholds import Thresholds
from mailward.services.triage.senders import SenderStats, take_census
from mailward.view.fence import FEW
from mailward.view.queries import Search

MAX_CHANGES = 50
_TOP_SENDERS = 5


@dataclass(frozen=True)
class Plan:
    job: Job
    census: SenderStats | None  # for a dry run


class Organizing:
    def __init__(self, work: Workspace, engine: Engine, labels: Labels) -> None:
        self._work = work
        self._engine = engine
        self._labels = labels
        self._relabeller = Relabeller(work, labels)
        self._thresholds = Thresholds(work)
        self.selector = Selector(work, labels)

    async def plan(self, changes: Sequence[Change], preview: bool = False) -> Plan:
        """Resolves everything to ids and stores that. Nothing in the mailbox changes."""
        work = self._work
        work.permissions.require(Capability.ORGANIZE)
        if not 0 < len(changes) <= MAX_CHANGES:
            raise Invalid(f"Give 1 to {MAX_CHANGES} changes.", "Group mail by what is done to it.")
        preview = preview or work.rules().dry_run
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
        job = await self.stage(
            planned,
            alerts,
            not_found=list(dict.fromkeys(not_found)),
            all_exist=all(selected.all_exist for selected in selections),
            spared={why: count for why, count in spared.items() if count},
            omitted=dict(omitted),
            queries=[change.query for change in changes if change.query],
            by_id=sum(len(selected.ids) for selected in selections if not selected.search),
        )
        return Plan(job, await self._census(selections) if preview else None)

    async def stage(
        self,
        planned: Sequence[Planned],
        alerts: set[str] | None = None,
        undoing: Job | None = None,
        **facts: object,
    ) -> Job:
        """`alerts`: the ids of the security alerts, where they are known already."""
        everything: set[str] = set()
        hidden: set[str] = set()
        binned: set[str] = set()
        new_labels: set[str] = set()
        steps = []
        chunk = self._relabeller.chunk
        for ids, how in planned:
            everything.update(ids)
            hidden.update(ids if how.hides else ())
            binned.update(ids if how.bins else ())
            new_labels.update(how.create if ids else ())
            for start in range(0, len(ids), chunk):
                steps.append(NewStep({"ids": list(ids[start : start + chunk]), **asdict(how)}))
        if alerts is None:
            alerts = await self._alerts_among(hidden)
        title, size = await title_of(self._labels, planned), len(everything)
        if undoing:
            # What was counted when it was done is not counted again. But mail that the owner
            # agreed to bring out must not vanish again, in bulk, without them.
            size = 0 if undoing.approver == BY_RULES else len(hidden)
            title, facts["undoes"] = f"{title}, to undo a change", undoing.id
        facts |= {
            "title": title,
            "size": size,
            "count": len(everything),
            "binning": len(binned),
            "alerts": len(hidden & alerts),
            "alert_ids": sorted(hidden & alerts)[-SAMPLE:],
            "new_labels": self._labels.cost_of_making(new_labels),
            "changed": 0,
        }
        # In another order, the same ids are the same change, also to an owner who has rejected it.
        asked = [(sorted(ids), asdict(how)) for ids, how in planned]
        content = [asked, facts.get("not_found"), facts.get("undoes")]
        return self._engine.stage(JobKind.CHANGE, facts, steps, content)

    def get(self, change_id: str) -> Job:
        self._work.permissions.require(Capability.ORGANIZE)
        return self._engine.get(change_id, [JobKind.CHANGE], "change")

    def unfinished(self) -> list[Job]:
        """Asked for and not yet ended. After a crash, this is how their ids are found again."""
        recent = self._engine.recent(JobKind.CHANGE, seconds=0)
        return [job for job in recent if job.phase not in (Phase.PREPARED, Phase.CLOSED)]

    def cost(self, job: Job) -> Mapping[str, int]:
        """What the rest of it takes of the provider's daily allowance, where there is one."""
        if not self._work.directory.quota(0):
            return {}
        steps = self._work.jobs.steps(job)
        left = sum(len(step.facts["ids"]) for step in steps if step.state is not StepState.DONE)
        return self._work.directory.quota(left)

    def is_costly(self, job: Job) -> bool:
        """Whether whoever asked should hear the cost before it starts."""
        return job.phase is Phase.PREPARED and job.facts["count"] > FEW and bool(self.cost(job))

    def reasons(self, job: Job) -> Sequence[str]:
        self._require_allowance(job)
        return self._thresholds.reasons(job)

    def admit(self, job: Job, by_person: bool) -> None:
        self._require_allowance(job)
        self._thresholds.charge(job, by_person)

    async def perform(self, run: Run) -> None:
        with run.ending_if_refused():
            await self._relabeller.apply(run)
        steps = self._work.jobs.steps(run.job)
        changed: set[str] = set()
        binned: set[str] = set()
        for step in steps:
            for message_id, labels in step.facts.get("diff", {}).items():
                changed.add(message_id)
                if any(labels.get(label) for label in BINS):
                    binned.add(message_id)
        unknown = unrecorded(steps)
        self._thresholds.refund(run.job, len(changed) + unknown, len(binned) + unknown)

    async def review(self, job: Job) -> Review:
        review = await review_change(self._work, self._labels, job)
        if "requests_needed" in (cost := self.cost(job)):
            return replace(review, details=(*review.details, _cost_in_words(cost)))
        return review

    def _require_allowance(self, job: Job) -> None:
        """A bulk change that would run out part of the way, and use up the day, never starts."""
        cost = self.cost(job) if job.facts["count"] > FEW else {}
        if cost.get("requests_needed", 0) > cost.get("requests_left_today", 0):
            raise LimitReached(
                _cost_in_words(cost),
                "Nothing was changed. Change fewer, or wait for midnight Pacific time.",
            )

    async def _alerts_in_advance(self) -> set[str] | None:
        """Listed before they are known to be needed, except where a search is dear."""
        return await self._list_alerts() if self._work.mail.traits.lists_are_cheap else None

    async def _alerts_among(self, ids: set[str]) -> set[str]:
        if not ids:
            return set()
        if not self._work.mail.traits.lists_are_cheap and len(ids) <= FEW:
            return set((await self.selector.by_id(list(ids))).alerts)
        return await self._list_alerts()

    async def _list_alerts(self) -> set[str]:
        senders = self._work.rules().security_senders
        searches = [Search(f"from:{sender}", spam_and_trash=True) for sender in senders]
        lists = await asyncio.gather(*map(self._work.guarded_search.messages, searches))
        return {ref.id for matches in lists for ref in matches.refs}

    async def _census(self, selections: Sequence[Selected]) -> SenderStats:
        ids = list(dict.fromkeys(each for selected in selections for each in selected.ids))
        if Capability.READ not in self._work.permissions.capabilities:
            return SenderStats((), (), len(ids), exact=False)
        search = selections[0].search if len(selections) == 1 else None
        return await take_census(self._work, ids, search, SAMPLE, _TOP_SENDERS)


def _cost_in_words(cost: Mapping[str, int]) -> str:
    return (
        f"This takes about {cost['requests_needed']} of Google's daily allowance of requests,"
        f" and at least {cost['requests_left_today']} remain."
    )
