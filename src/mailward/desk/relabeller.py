"""Carrying out a change in chunks: journal the intent, write, then journal what really changed.

Gmail's history gives the difference for a thousand messages in a few units. Where there is no
history, the labels are read before and after.
"""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from mailward.desk.labels import Labels
from mailward.desk.running import Run, patiently
from mailward.desk.selection import Relabelling
from mailward.desk.workspace import Workspace
from mailward.guard.fence import require_all
from mailward.mail.types import INBOX, SPAM, TRASH
from mailward.mailbox.protocol import Detail, Event, Feature
from mailward.store.records import Step, StepState

Difference = dict[str, dict[str, bool]]
"""For each message that changed, the labels that it gained (True) and lost (False)."""

_FRESH_SECONDS = 2


def relabelling_of(step: Step) -> Relabelling:
    return Relabelling(*(tuple(step.facts[name]) for name in ("add", "remove", "create")))


def combined(changes: Iterable[tuple[str, Mapping[str, bool]]]) -> Difference:
    """The net effect of changes in order: a label that came and went again is no difference."""
    net: Difference = {}
    for message_id, labels in changes:
        difference = net.setdefault(message_id, {})
        for label, gained in labels.items():
            if difference.get(label) is (not gained):
                del difference[label]
            else:
                difference[label] = gained
    return {message_id: labels for message_id, labels in net.items() if labels}


def net_of(events: Iterable[Event], ids: Collection[str]) -> Difference:
    return combined(
        (event.ref.id, dict.fromkeys(event.added, True) | dict.fromkeys(event.removed, False))
        for event in events
        if event.ref.id in ids
    )


class Relabeller:
    def __init__(self, work: Workspace, labels: Labels) -> None:
        self._work = work
        self._labels = labels
        self.chunk = 20 if work.can(Feature.ASKS) else 1000  # the hosted server takes one at a time

    async def marker(self) -> str:
        return await self._work.directory.marker() if self._work.can(Feature.HISTORY) else ""

    async def apply(self, run: Run) -> int:
        """Safe to run again after a crash. Returns how many messages have changed in all."""
        work, item = self._work, run.item
        fresh = time.time() - item.created < _FRESH_SECONDS
        marker = item.facts.get("marker", "") if fresh else ""
        changed = {
            each for step in work.store.items.steps(item) for each in step.facts.get("diff", ())
        }
        steps = run.open_steps()
        # Checked now, as the owner may have moved mail out of the fence since this was planned.
        inside = set(await work.mail.among({each for step in steps for each in step.facts["ids"]}))
        for step in steps:
            ids = [each for each in step.facts["ids"] if each in inside]
            step, marker = await self._apply_one(run, step, ids, marker)
            changed |= set(step.facts["diff"])
            with work.store.database.transaction(durable=False):
                work.store.items.update(item, {"changed": len(changed)})
        return len(changed)

    async def outcome(self, step: Step) -> tuple[dict[str, object], str]:
        """What a claimed step has really done, as facts for the journal, and the marker after."""
        facts, how = step.facts, relabelling_of(step)
        intent = dict.fromkeys(facts["adding"], True) | dict.fromkeys(how.remove, False)
        if facts["marker"] and (
            history := await patiently(lambda: self._work.mail.changes_since(facts["marker"]))
        ):
            # Binning also takes a message out of the other two places. The rest is not our doing.
            possible = (dict.fromkeys((INBOX, SPAM, TRASH), False) if how.bins else {}) | intent
            ours = (
                (
                    each,
                    {
                        label: gained
                        for label, gained in labels.items()
                        if possible.get(label) is gained
                    },
                )
                for each, labels in net_of(history.events, set(facts["ids"])).items()
            )
            return {"diff": combined(ours)}, history.marker
        before = {each: set(labels) for each, labels in facts["before"].items()}
        if facts["marker"]:  # history has been forgotten, so all that is known is the intent
            return {"diff": dict.fromkeys(facts["ids"], intent)}, ""
        after = await self.labels_now(list(before))
        for each in before.keys() - after.keys():  # as spam may be: it can no longer be read
            after[each] = sorted((before[each] | set(facts["adding"])) - set(how.remove))
        differences = (
            (each, {label: label in after[each] for label in labels ^ set(after[each])})
            for each, labels in before.items()
        )
        diff = combined(differences)
        return {"diff": diff, "after": {each: after[each] for each in diff}, "before": {}}, ""

    async def labels_now(self, ids: Sequence[str]) -> dict[str, list[str]]:
        async def fetch() -> dict[str, list[str]]:
            found = require_all(await self._work.mail.get_messages(ids, Detail.LABELS))
            return {each.id: sorted(each.labels) for each in found.values()}

        return await patiently(fetch)

    async def _apply_one(
        self, run: Run, step: Step, ids: Sequence[str], marker: str
    ) -> tuple[Step, str]:
        how = relabelling_of(step)
        intent = {
            name: step.facts[name] for name in ("marker", "before", "adding") if name in step.facts
        }
        if not intent:  # else the first attempt's record stands: it may have taken effect
            made = [(await self._labels.ensure(name)).id for name in how.create if ids]
            marker = marker or await patiently(self.marker)
            before = {} if marker else await self.labels_now(ids)
            intent = {"marker": marker, "before": before, "adding": [*how.add, *made]}
        with run.claim(step, **intent):
            step = replace(step, facts={**step.facts, **intent})
        if ids:
            await self._work.mail.relabel(ids, intent["adding"], how.remove)
        facts, marker = await self.outcome(step)
        return run.record(step, StepState.DONE, **facts), marker
