"""Changing labels on mail: planning a change, storing it, and showing it to the owner."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from mailward.desk.approvals import Approvals
from mailward.desk.differences import unrecorded
from mailward.desk.labels import Labels
from mailward.desk.relabeller import Relabeller, relabelling_of
from mailward.desk.review import Review, sample_table
from mailward.desk.running import Run
from mailward.desk.selection import BINS, Change, Relabelling, Selected, Selector
from mailward.desk.senders import Census, take_census
from mailward.desk.thresholds import Thresholds
from mailward.desk.workspace import Workspace
from mailward.errors import Invalid, LimitReached, MailwardError
from mailward.guard.fence import FEW
from mailward.guard.queries import Search
from mailward.mailbox.protocol import Feature
from mailward.settings import Capability
from mailward.store.records import Item, Kind, NewStep, Phase, StepState

MOST_CHANGES = 50
_SAMPLE, _TOP_SENDERS = 25, 5

Planned = tuple[Sequence[str], Relabelling]


@dataclass(frozen=True)
class Plan:
    item: Item
    census: Census | None  # for a dry run


class Organizing:
    def __init__(self, work: Workspace, approvals: Approvals, labels: Labels) -> None:
        self._work = work
        self._approvals = approvals
        self._labels = labels
        self._relabeller = Relabeller(work, labels)
        self._thresholds = Thresholds(work)
        self.selector = Selector(work, labels)

    async def plan(self, changes: Sequence[Change], preview: bool = False) -> Plan:
        """Resolves everything to ids and stores that. Nothing in the mailbox changes."""
        work = self._work
        work.permissions.require(Capability.ORGANIZE)
        if not 0 < len(changes) <= MOST_CHANGES:
            raise Invalid(f"Give 1 to {MOST_CHANGES} changes.", "Group mail by what is done to it.")
        preview = preview or work.rules().dry_run
        # All that the change needs to know is asked in one round trip.
        relabellings, selections, alerts, marker = await asyncio.gather(
            asyncio.gather(*map(self.selector.relabelling, changes)),
            asyncio.gather(*map(self.selector.select, changes)),
            self._alerts_in_advance(),
            self._relabeller.marker(),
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
        item = await self.stage(
            planned,
            alerts,
            not_found=list(dict.fromkeys(not_found)),
            all_exist=all(selected.all_exist for selected in selections),
            spared={why: count for why, count in spared.items() if count},
            omitted=dict(omitted),
            queries=[change.query for change in changes if change.query],
            marker="" if preview else marker,
        )
        return Plan(item, await self._census(selections) if preview else None)

    async def stage(
        self, planned: Sequence[Planned], alerts: set[str] | None = None, **facts: object
    ) -> Item:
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
        verb = "Undo a change to" if "undoes" in facts else "Change"
        facts |= {
            "title": f"{verb} {len(everything)} message(s)",
            "count": len(everything),
            "binning": len(binned),
            "alerts": len(hidden & alerts),
            "new_labels": self._labels.cost_of_making(new_labels),
            "changed": 0,
        }
        # In another order, the same ids are the same change, also to an owner who has rejected it.
        asked = [(sorted(ids), asdict(how)) for ids, how in planned]
        content = [asked, facts.get("not_found"), facts.get("undoes")]
        return self._approvals.stage(Kind.CHANGE, facts, steps, content)

    def get(self, change_id: str) -> Item:
        self._work.permissions.require(Capability.ORGANIZE)
        return self._approvals.get(change_id, [Kind.CHANGE], "change")

    def unfinished(self) -> list[Item]:
        """Asked for and not yet ended. After a crash, this is how their ids are found again."""
        recent = self._approvals.recent(Kind.CHANGE)
        return [item for item in recent if item.phase not in (Phase.PREPARED, Phase.CLOSED)]

    def cost(self, item: Item) -> Mapping[str, int]:
        """What the rest of it takes of the provider's daily allowance, where there is one."""
        if not self._work.directory.quota(0):
            return {}
        steps = self._work.store.items.steps(item)
        left = sum(len(step.facts["ids"]) for step in steps if step.state is not StepState.DONE)
        return self._work.directory.quota(left)

    def is_costly(self, item: Item) -> bool:
        """Whether whoever asked should hear the cost before it starts."""
        return item.phase is Phase.PREPARED and item.facts["count"] > FEW and bool(self.cost(item))

    def reasons(self, item: Item) -> Sequence[str]:
        self._require_allowance(item)
        return self._thresholds.reasons(item)

    def admit(self, item: Item, by_person: bool) -> None:
        self._require_allowance(item)
        self._thresholds.charge(item, by_person)

    async def perform(self, run: Run) -> None:
        with run.ending_if_refused():
            await self._relabeller.apply(run)
        steps = self._work.store.items.steps(run.item)
        changed: set[str] = set()
        binned: set[str] = set()
        for step in steps:
            for message_id, labels in step.facts.get("diff", {}).items():
                changed.add(message_id)
                if any(labels.get(label) for label in BINS):
                    binned.add(message_id)
        unknown = unrecorded(steps)
        self._thresholds.refund(run.item, len(changed) + unknown, len(binned) + unknown)

    async def review(self, item: Item) -> Review:
        groups: dict[Relabelling, list[str]] = {}
        for step in self._work.store.items.steps(item):
            groups.setdefault(relabelling_of(step), []).extend(step.facts["ids"])
        ids = list(dict.fromkeys(each for group in groups.values() for each in group))
        names: dict[str, str] = {}
        table: tuple[tuple[str, ...], ...] = ()
        details = [f"Found by the search: {query}" for query in item.facts.get("queries", ())]
        try:
            names = await self._labels.names(one for how in groups for one in how.add + how.remove)
            census = await take_census(self._work, ids, None, _SAMPLE, 0)
            table = sample_table(census.sample)
        except MailwardError as error:
            details.append(f"No sample of the mail could be fetched: {error.message}")
        for how, group in groups.items():
            details.append(f"{len(group)} message(s): {_in_words(how, names)}")
        if any(how.bins for how in groups):
            details.append(
                "Gmail empties Trash and Spam after 30 days. Until then this can be undone."
            )
        if "requests_needed" in (cost := self.cost(item)):
            details.append(_cost_in_words(cost))
        return Review(item, item.facts["title"], details=tuple(details), table=table)

    def _require_allowance(self, item: Item) -> None:
        """A bulk change that would run out part of the way, and use up the day, never starts."""
        cost = self.cost(item) if item.facts["count"] > FEW else {}
        if cost.get("requests_needed", 0) > cost.get("requests_left_today", 0):
            raise LimitReached(
                _cost_in_words(cost),
                "Nothing was changed. Change fewer, or wait for midnight Pacific time.",
            )

    async def _alerts_in_advance(self) -> set[str] | None:
        """Listed before they are known to be needed, except where a search is dear."""
        return None if self._work.can(Feature.ASKS) else await self._list_alerts()

    async def _alerts_among(self, ids: set[str]) -> set[str]:
        if not ids:
            return set()
        if self._work.can(Feature.ASKS) and len(ids) <= FEW:
            return set((await self.selector.by_id(list(ids))).alerts)
        return await self._list_alerts()

    async def _list_alerts(self) -> set[str]:
        senders = self._work.rules().security_senders
        searches = [Search(f"from:{sender}", spam_and_trash=True) for sender in senders]
        lists = await asyncio.gather(*map(self._work.sieve.messages, searches))
        return {ref.id for matches in lists for ref in matches.refs}

    async def _census(self, selections: Sequence[Selected]) -> Census:
        ids = list(dict.fromkeys(each for selected in selections for each in selected.ids))
        if Capability.READ not in self._work.permissions.capabilities:
            return Census((), (), len(ids), exact=False)
        search = selections[0].search if len(selections) == 1 else None
        return await take_census(self._work, ids, search, _SAMPLE, _TOP_SENDERS)


def _cost_in_words(cost: Mapping[str, int]) -> str:
    return (
        f"This takes about {cost['requests_needed']} of Google's daily allowance of requests,"
        f" and at least {cost['requests_left_today']} remain."
    )


def _in_words(how: Relabelling, names: Mapping[str, str]) -> str:
    parts = []
    if added := [*(names.get(each, each) for each in how.add), *how.create]:
        parts.append(f"add {', '.join(added)}")
    if removed := [names.get(each, each) for each in how.remove]:
        parts.append(f"remove {', '.join(removed)}")
    return "; ".join(parts)
