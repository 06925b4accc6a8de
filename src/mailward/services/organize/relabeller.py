"""Carrying out a change in chunks: journal the intent, write, then journal what really changed.

Gmail's history gives the difference for a thousand messages in a few units. Where there is no
history, the labels are read before and after.
"""

from collections.abc import Sequence
from dataclasses import replace

from mailward.jobs.records import Facts, Step, StepState
from mailward.jobs.worker import Run, retry_on_quota
from mailward.jobs.workspace import Workspace
from mailward.providers.protocol import Detail, Feature
from mailward.services.organize.diffs import (
    accumulate,
    as_difference,
    combined,
    journalled,
    net_of,
    unrecorded,
)
from mailward.services.organize.labels import Labels
from mailward.services.organize.selection import PLACES, LabelChange
from mailward.view.fence import require_all


def relabelling_of(step: Step) -> LabelChange:
    facts = step.facts
    return LabelChange(tuple(facts["add"]), tuple(facts["remove"]), tuple(facts["create"]))


class Relabeller:
    def __init__(self, work: Workspace, labels: Labels) -> None:
        self._work = work
        self._labels = labels
        self.chunk = work.mail.traits.write_batch

    async def marker(self) -> str:
        return await self._work.mail.sync_token() if self._work.can(Feature.HISTORY) else ""

    async def apply(self, run: Run) -> None:
        """Safe to run again after a crash. It keeps the item's count of changed messages."""
        work, marker = self._work, ""
        steps = run.open_steps()
        done = [step for step in work.jobs.steps(run.job) if step.state is StepState.DONE]
        net, unknown = journalled(done), unrecorded(done)
        # Checked now, as the owner may have moved mail out of the fence since this was planned.
        planned = {each for step in steps for each in step.facts["ids"]}
        inside = set(await retry_on_quota(lambda: work.mail.among(planned)))
        for step in steps:
            step = await self._write(run, step, inside, marker)
            facts, marker = await self.outcome(step)
            with work.store.database.transaction():
                step = run.record(step, StepState.DONE, **facts)
                accumulate(net, step.facts["diff"].items())
                unknown += unrecorded([step])
                work.jobs.update(run.job, {"changed": len(net) + unknown})

    async def outcome(self, step: Step) -> tuple[dict[str, object], str]:
        """What a claimed step has really done, as facts for the journal, and the marker after."""
        facts = step.facts
        if not facts["marker"]:
            return await self._outcome_by_reading(facts), ""
        written = set(facts["ids"]) - set(facts["passed_over"])
        # Mail that enters one place leaves the other two. Whatever else happened is not our doing.
        left = PLACES.difference(facts["adding"]) if PLACES.intersection(facts["adding"]) else ()
        history = await retry_on_quota(lambda: self._work.mail.changes_since(facts["marker"]))
        if history is None:
            # The intent is no stand-in: undoing it could bin mail that was never in the bin.
            return {"diff": {}, "unrecorded": len(written)}, ""
        possible = as_difference(facts["adding"], [*facts["remove"], *left]).items()
        happened = net_of(history.events, written)
        diff = combined(
            (each, dict(labels.items() & possible)) for each, labels in happened.items()
        )
        return {"diff": diff}, history.sync_token

    async def labels_now(self, ids: Sequence[str]) -> dict[str, list[str]]:
        async def fetch() -> dict[str, list[str]]:
            found = require_all(await self._work.mail.get_messages(ids, Detail.LABELS))
            return {each.id: sorted(each.labels) for each in found.values()}

        return await retry_on_quota(fetch)

    async def _write(self, run: Run, step: Step, inside: set[str], marker: str) -> Step:
        ids = [each for each in step.facts["ids"] if each in inside]
        # After a crash the first attempt's record stands, since it may have taken effect.
        intent = {} if "adding" in step.facts else await self._intent(step, ids, marker)
        with run.claim(step, **intent):
            step = replace(step, facts={**step.facts, **intent})
        if ids:
            await self._work.mail.relabel(ids, step.facts["adding"], step.facts["remove"])
        return step

    async def _intent(self, step: Step, ids: Sequence[str], marker: str) -> dict[str, object]:
        """All that `outcome` needs, should this process die during the write."""
        how = relabelling_of(step)
        made = [(await self._labels.ensure(name)).id for name in how.create] if ids else []
        marker = marker or await retry_on_quota(self.marker)
        return {
            "adding": [*how.add, *made],
            "passed_over": sorted(set(step.facts["ids"]) - set(ids)),
            "marker": marker,
            "before": {} if marker else await self.labels_now(ids),
        }

    async def _outcome_by_reading(self, facts: Facts) -> dict[str, object]:
        now = await self.labels_now(list(facts["before"]))
        diff, after = {}, {}
        for message_id, labels in facts["before"].items():
            old = set(labels)
            intended = old.union(facts["adding"]).difference(facts["remove"])
            new = set(now.get(message_id, intended))  # the hosted server cannot read spam
            if new != old:
                diff[message_id] = as_difference(new - old, old - new)
                after[message_id] = sorted(new)
        return {"diff": diff, "after": after, "before": {}}
