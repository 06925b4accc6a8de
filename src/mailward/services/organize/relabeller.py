"""Carries out a change in chunks: journal the intent, write, then journal what really changed.

Gmail's history gives the difference for a thousand messages in a few units. It can lag, so a
message that it does not show was as asked already, or is still to come: see `RelabelStep.awaits`.
Where there is no history, the labels are read before and after.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mailward import clock
from mailward.config import Capability
from mailward.features import Feature
from mailward.jobs.context import JobContext
from mailward.jobs.handler import JobHandler
from mailward.jobs.kinds import JournalStep, LabellingStep, RelabelStep
from mailward.jobs.records import Job, StepState
from mailward.jobs.worker import Run, retry_on_quota
from mailward.providers.protocol import Changes, Detail
from mailward.services.organize.diffs import (
    LabelDiff,
    accumulate,
    as_difference,
    combined,
    first_turns,
    journalled,
    unaccounted,
    unconfirmed,
    unrecorded,
)
from mailward.services.organize.labels import Labels
from mailward.services.organize.selection import PLACES, LabelChange
from mailward.view.fetching import require_all

LONGEST_LAG_SECONDS = 600
_PAUSES = (0.5, 1, 2)  # times gmail.backoff_seconds


def relabelling_of(step: LabellingStep) -> LabelChange:
    return LabelChange(step.add, step.remove, step.create)


class Relabeller:
    def __init__(self, context: JobContext, labels: Labels) -> None:
        self._context = context
        self._labels = labels

    async def apply(self, run: Run) -> None:
        """Write the open steps, and keep the job's count of changed messages. Safe to repeat."""
        context, marker = self._context, ""
        steps = run.open_steps(RelabelStep)
        done = context.jobs.steps(run.job, RelabelStep, StepState.DONE)
        net, unknown, late = journalled(done), unrecorded(done), unconfirmed(done)
        # Checked now, as the owner may have moved mail out of the fence since this was planned.
        planned = {each for step in steps for each in step.payload.ids}
        inside = set(await retry_on_quota(lambda: context.mail.among(planned)))
        for step in steps:
            ids = [each for each in step.payload.ids if each in inside]
            ids = await retry_on_quota(partial(context.mail.withholding.each_cleared, ids))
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
                late.update(chunk.ids if outcome.get("awaits") else ())
                with context.transaction():
                    claim.done(**outcome)
                    unshown = len(late.difference(net))
                    context.jobs.update(run.job, changed=len(net) + unknown, unconfirmed=unshown)

    async def outcome(self, chunk: RelabelStep) -> tuple[dict[str, Any], str]:
        """Return what a claimed step has done, as fields for its payload, and the marker after."""
        mail, end = self._context.mail, ""
        if not chunk.marker:
            return await self._outcome_by_reading(chunk), ""
        for pause in (*_PAUSES, 0):
            history = await retry_on_quota(partial(mail.changes_since, chunk.marker))
            if history is None:
                # The intent is no stand-in: undoing it could bin mail that was never in the bin.
                return {"diff": {}, "unrecorded": len(chunk.ids) - len(chunk.passed_over)}, ""
            before, chunk = chunk.diff, replace(chunk, diff=_shown_in(history, chunk))
            if not unaccounted(chunk):
                return {"diff": chunk.diff}, history.sync_token
            end = end or await retry_on_quota(mail.sync_token)
            if history.reaches(end):
                return {"diff": chunk.diff}, end
            if before and before == chunk.diff:
                break
            await clock.sleep(pause * self._context.rules().gmail.backoff_seconds)
        return {"diff": chunk.diff, "awaits": end}, end

    async def catch_up(self, job: Job, later: Sequence[Job] = ()) -> Changes | None:
        """Read the history since a change, and add what came late to its journal and to others'."""
        jobs = self._context.jobs
        steps = jobs.steps(job, RelabelStep, StepState.DONE)
        if not (start := steps[0].payload.marker if steps else ""):
            return None
        for pause in (*_PAUSES, 0):
            history = await retry_on_quota(partial(self._context.mail.changes_since, start))
            if history is None:
                return None
            for each in (job, *later):
                self._amend(each, history, start)
            if not unconfirmed(jobs.steps(job, RelabelStep)):
                break
            await clock.sleep(pause * self._context.rules().gmail.backoff_seconds)
        return history

    def _amend(self, job: Job, history: Changes, start: str) -> None:
        jobs, amended = self._context.jobs, False
        with self._context.transaction(durable=False):
            for step in jobs.steps(job, RelabelStep, StepState.DONE):
                chunk = step.payload
                if int(chunk.marker or 0) < int(start) or not unaccounted(chunk):
                    continue
                diff = _shown_in(history, chunk)
                is_recent = clock.now() < step.at + LONGEST_LAG_SECONDS
                awaits = chunk.awaits if is_recent else ""
                awaits = "" if awaits and history.reaches(awaits) else awaits
                if (diff, awaits) != (chunk.diff, chunk.awaits):
                    jobs.update_step(job, step, diff=diff, awaits=awaits, unrecorded=0)
                    amended = True
            if amended:
                steps = jobs.steps(job, RelabelStep, StepState.DONE)
                net = journalled(steps)
                unshown = len(unconfirmed(steps).difference(net))
                jobs.update(job, changed=len(net) + unrecorded(steps), unconfirmed=unshown)

    async def labels_now(self, ids: Sequence[str]) -> dict[str, list[str]]:
        async def fetch() -> dict[str, list[str]]:
            found = require_all(await self._context.mail.get_messages(ids, Detail.LABELS))
            return {each.id: sorted(each.labels) for each in found.values()}

        return await retry_on_quota(fetch)

    async def _intent(self, chunk: RelabelStep, ids: Sequence[str], marker: str) -> dict[str, Any]:
        """Return all that `outcome` needs, should this process die during the write."""
        names = chunk.create if ids else ()
        made = [(await self._labels.ensure(name, Capability.ORGANIZE)).id for name in names]
        if not marker and self._context.can(Feature.HISTORY):
            marker = await retry_on_quota(self._context.mail.sync_token)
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
            if ours := dict(as_difference(new - old, old - new).items() & _effects(chunk).items()):
                diff[message_id] = ours
                after[message_id] = sorted(new)
        return {"diff": diff, "after": after, "before": {}}


class LateJournal(JobHandler):
    """Completes a change's journal once a late history has had time to catch up."""

    def __init__(self, context: JobContext, labels: Labels) -> None:
        self._jobs = context.jobs
        self._relabeller = Relabeller(context, labels)

    async def execute(self, run: Run) -> None:
        for step in run.open_steps(JournalStep):
            await self._relabeller.catch_up(self._jobs.get(step.payload.change_id))
            self._jobs.update_step(run.job, step, StepState.DONE)


def _effects(chunk: RelabelStep) -> dict[str, bool]:
    """Return all that a write can do. Mail that enters one place leaves the other two."""
    adding = chunk.adding or ()
    left = PLACES.difference(adding) if PLACES.intersection(adding) else ()
    return as_difference(adding, [*chunk.remove, *left])


def _shown_in(history: Changes, chunk: RelabelStep) -> LabelDiff:
    """Return a step's journal with what this history adds, however long after it is read.

    The write left each label as asked. So a label that first went that way went with the write, and
    one that first went the other way was already as asked.
    """
    written, effects = set(chunk.ids) - set(chunk.passed_over), _effects(chunk).items()
    first = first_turns(history.since(chunk.marker), written)
    shown = ((each, dict(labels.items() & effects)) for each, labels in first.items())
    return combined([*chunk.diff.items(), *shown])
