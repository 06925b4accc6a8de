"""Carries out a change in chunks: journal the intent, write, then journal what really changed.

Gmail's history gives the difference for a thousand messages in a few units. Where there is no
history, the labels are read before and after.
"""

from collections.abc import Sequence
from typing import Any

from mailward.config import Capability
from mailward.jobs.context import JobContext
from mailward.jobs.kinds import LabellingStep, RelabelStep
from mailward.jobs.records import StepState
from mailward.jobs.worker import Run, retry_on_quota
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


def relabelling_of(step: LabellingStep) -> LabelChange:
    return LabelChange(step.add, step.remove, step.create)


class Relabeller:
    def __init__(self, work: JobContext, labels: Labels) -> None:
        self._work = work
        self._labels = labels

    async def apply(self, run: Run) -> None:
        """Write the open steps, and keep the job's count of changed messages. Safe to repeat."""
        work, marker = self._work, ""
        steps = run.open_steps(RelabelStep)
        done = work.jobs.steps(run.job, RelabelStep, StepState.DONE)
        net, unknown = journalled(done), unrecorded(done)
        # Checked now, as the owner may have moved mail out of the fence since this was planned.
        planned = {each for step in steps for each in step.payload.ids}
        inside = set(await retry_on_quota(lambda: work.mail.among(planned)))
        for step in steps:
            ids = [each for each in step.payload.ids if each in inside]
            # After a crash the first attempt's record stands, since it may have taken effect.
            is_first = step.payload.adding is None
            intent = await self._intent(step.payload, ids, marker) if is_first else {}
            with run.claim(step, **intent) as claim:
                chunk = claim.step.payload
                if ids:
                    await claim.relabel(ids, chunk.adding or (), chunk.remove)
                outcome, marker = await self.outcome(chunk)
                accumulate(net, outcome["diff"].items())
                unknown += outcome.get("unrecorded", 0)
                with work.transaction():
                    claim.done(**outcome)
                    work.jobs.update(run.job, changed=len(net) + unknown)

    async def outcome(self, chunk: RelabelStep) -> tuple[dict[str, Any], str]:
        """Return what a claimed step has done, as fields for its payload, and the marker after."""
        if not chunk.marker:
            return await self._outcome_by_reading(chunk), ""
        written, adding = set(chunk.ids) - set(chunk.passed_over), chunk.adding or ()
        history = await retry_on_quota(lambda: self._work.mail.changes_since(chunk.marker))
        if history is None:
            # The intent is no stand-in: undoing it could bin mail that was never in the bin.
            return {"diff": {}, "unrecorded": len(written)}, ""
        # Mail that enters one place leaves the other two. Whatever else happened is not our doing.
        left = PLACES.difference(adding) if PLACES.intersection(adding) else ()
        possible = as_difference(adding, [*chunk.remove, *left]).items()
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

    async def _intent(self, chunk: RelabelStep, ids: Sequence[str], marker: str) -> dict[str, Any]:
        """Return all that `outcome` needs, should this process die during the write."""
        names = chunk.create if ids else ()
        made = [(await self._labels.ensure(name, Capability.ORGANIZE)).id for name in names]
        if not marker and self._work.can(Feature.HISTORY):
            marker = await retry_on_quota(self._work.mail.sync_token)
        return {
            "adding": [*chunk.add, *made],
            "passed_over": sorted(set(chunk.ids) - set(ids)),
            "marker": marker,
            "before": {} if marker else await self.labels_now(ids),
        }

    async def _outcome_by_reading(self, chunk: RelabelStep) -> dict[str, Any]:
        now = await self.labels_now(list(chunk.before))
        diff, after = {}, {}
        for message_id, labels in chunk.before.items():
            old = set(labels)
            intended = old.union(chunk.adding or ()).difference(chunk.remove)
            new = set(now.get(message_id, intended))  # the hosted server cannot read spam
            if new != old:
                diff[message_id] = as_difference(new - old, old - new)
                after[message_id] = sorted(new)
        return {"diff": diff, "after": after, "before": {}}
