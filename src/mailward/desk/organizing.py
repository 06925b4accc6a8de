"""Changing labels on mail: planning a change, and judging whether the owner must decide it."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from mailward.desk.approvals import Approvals
from mailward.desk.labels import Labels
from mailward.desk.relabeller import Relabeller, relabelling_of
from mailward.desk.review import Review, sample_table
from mailward.desk.running import Run
from mailward.desk.selection import Change, Relabelling, Selected, Selector
from mailward.desk.senders import Census, take_census
from mailward.desk.workspace import Workspace
from mailward.errors import Invalid, MailwardError
from mailward.guard.fence import FEW, is_from, require_all
from mailward.guard.queries import Search
from mailward.mailbox.protocol import Detail, Feature
from mailward.settings import Capability
from mailward.store.database import DAY
from mailward.store.records import BY_RULES, Item, Kind, NewStep

MOST_CHANGES = 50
_SAMPLE, _TOP_SENDERS = 25, 5
_UNAPPROVED, _UNAPPROVED_BINNING = "unapproved changes", "unapproved trashing"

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
        self.selector = Selector(work, labels)

    async def plan(self, changes: Sequence[Change], preview: bool = False) -> Plan:
        """Resolves everything to ids and stores that. Nothing in the mailbox changes."""
        work = self._work
        work.permissions.require(Capability.ORGANIZE)
        if not 0 < len(changes) <= MOST_CHANGES:
            raise Invalid(f"Give 1 to {MOST_CHANGES} changes.", "Group mail by what is done to it.")
        # All that the change needs to know is asked in one round trip.
        relabellings, selections, alerts, marker = await asyncio.gather(
            asyncio.gather(*map(self.selector.relabelling, changes)),
            asyncio.gather(*map(self.selector.select, changes)),
            self._alert_ids(),
            self._relabeller.marker(),
        )
        planned = [(one.ids, how) for one, how in zip(selections, relabellings, strict=True)]
        item = await self.stage(
            planned,
            alerts,
            not_found=[each for selected in selections for each in selected.not_found],
            all_exist=all(selected.all_exist for selected in selections),
            spared=dict(sum((Counter(selected.spared) for selected in selections), Counter())),
            queries=[change.query for change in changes if change.query],
            marker=marker,
        )
        if not (preview or work.rules().dry_run):
            return Plan(item, None)
        return Plan(item, await self._census(selections))

    async def stage(
        self, planned: Sequence[Planned], alerts: set[str] | None = None, **facts: object
    ) -> Item:
        everything = {each for ids, _ in planned for each in ids}
        hidden = {each for ids, how in planned if how.hides for each in ids}
        if self._work.can(Feature.ASKS) and len(hidden) <= FEW:
            messages = require_all(await self._work.mail.get_messages(list(hidden), Detail.HEADERS))
            senders = self._work.rules().security_senders
            alerts = {each.id for each in messages.values() if is_from(each, senders)}
        elif alerts is None or self._work.can(Feature.ASKS):
            alerts = await self._list_alerts() if hidden else set()
        steps = [
            NewStep({"ids": list(ids[start : start + self._relabeller.chunk]), **asdict(how)})
            for ids, how in planned
            for start in range(0, len(ids), self._relabeller.chunk)
        ]
        facts |= {
            "title": f"{'Undo a change to' if 'undoes' in facts else 'Change'}"
            f" {len(everything)} message(s)",
            "count": len(everything),
            "binning": len({each for ids, how in planned if how.bins for each in ids}),
            "alerts": len(hidden & alerts),
            "changed": 0,
        }
        content = [[step.facts for step in steps], facts.get("not_found"), facts.get("undoes")]
        return self._approvals.stage(Kind.CHANGE, facts, steps, content)

    def get(self, change_id: str) -> Item:
        self._work.permissions.require(Capability.ORGANIZE)
        return self._approvals.get(change_id, [Kind.CHANGE], "change")

    def reasons(self, item: Item) -> Sequence[str]:
        facts, limits = item.facts, self._work.rules().approval
        reasons = []
        if self._is_big(item):
            reasons.append(
                f"It takes a day's unapproved changes past {limits.changes_over} messages."
            )
        elif "undoes" not in facts:
            self._work.budgets.check("modify", facts["count"] - self._charged(item))
        if self._passes(item, _UNAPPROVED_BINNING, facts["binning"], limits.trash_over):
            reasons.append(f"It takes a day's unapproved trash and spam past {limits.trash_over}.")
        if facts["alerts"]:
            reasons.append(f"It would hide {facts['alerts']} security alert(s) from you.")
        return reasons

    def admit(self, item: Item, by_person: bool) -> None:
        work, facts = self._work, item.facts
        # Undo only restores what was there, once, so it is held back only where it hides mail.
        size = 0 if "undoes" in facts else facts["count"]
        free = by_person and self._is_big(item)
        for family in ("modify", _UNAPPROVED, _UNAPPROVED_BINNING):
            work.ledger.reduce_to(item.id, family, 0)  # it may have been admitted once before
        work.budgets.spend("modify", 0 if free else size, item.id)
        if not by_person:
            work.ledger.spend(_UNAPPROVED, size, item.id)
            work.ledger.spend(_UNAPPROVED_BINNING, facts["binning"], item.id)

    async def perform(self, run: Run) -> None:
        changed = await self._relabeller.apply(run)
        with self._work.store.database.transaction(durable=False):
            for family in ("modify", _UNAPPROVED, _UNAPPROVED_BINNING):
                if family == "modify" or run.item.approver == BY_RULES:
                    self._work.ledger.reduce_to(run.item.id, family, changed)

    async def review(self, item: Item) -> Review:
        work = self._work
        steps = work.store.items.steps(item)
        groups: dict[Relabelling, int] = {}
        for step in steps:
            how = relabelling_of(step)
            groups[how] = groups.get(how, 0) + len(step.facts["ids"])
        ids = list(dict.fromkeys(each for step in steps for each in step.facts["ids"]))
        names: dict[str, str] = {}
        table: tuple[tuple[str, ...], ...] = ()
        details = [f"Found by the search: {query}" for query in item.facts.get("queries", ())]
        try:
            names = await self._labels.names(one for how in groups for one in how.add + how.remove)
            table = sample_table((await take_census(work, ids, None, _SAMPLE, 0)).sample)
        except MailwardError as error:
            details.append(f"No sample of the mail could be fetched: {error.message}")
        for how, count in groups.items():
            added = [*(names.get(each, each) for each in how.add), *how.create]
            removed = [names.get(each, each) for each in how.remove]
            parts = [
                f"{verb} {', '.join(of)}"
                for verb, of in (("add", added), ("remove", removed))
                if of
            ]
            details.append(f"{count} message(s): {'; '.join(parts)}")
        if any(how.bins for how in groups):
            details.append(
                "Gmail empties Trash and Spam after 30 days. Until then this can be undone."
            )
        return Review(item, item.facts["title"], details=tuple(details), table=table)

    def _is_big(self, item: Item) -> bool:
        most = self._work.rules().approval.changes_over
        return "undoes" not in item.facts and self._passes(
            item, _UNAPPROVED, item.facts["count"], most
        )

    def _passes(self, item: Item, family: str, amount: int, most: int) -> bool:
        ledger = self._work.ledger
        others = ledger.spent(family, time.time() - DAY) - ledger.spent_on(item.id, family)
        return amount > 0 and others + amount > most

    def _charged(self, item: Item) -> int:
        return self._work.ledger.spent_on(item.id, "modify")

    async def _alert_ids(self) -> set[str]:
        """Asked before it is known to be needed, except where a search is dear."""
        return set() if self._work.can(Feature.ASKS) else await self._list_alerts()

    async def _list_alerts(self) -> set[str]:
        lists = await asyncio.gather(
            *(
                self._work.sieve.messages(Search(f"from:{sender}", spam_and_trash=True))
                for sender in self._work.rules().security_senders
            )
        )
        return {ref.id for matches in lists for ref in matches.refs}

    async def _census(self, selections: Sequence[Selected]) -> Census:
        ids = list(dict.fromkeys(each for selected in selections for each in selected.ids))
        search = selections[0].search if len(selections) == 1 else None
        return await take_census(self._work, ids, search, _SAMPLE, _TOP_SENDERS)
