"""Which labels an undo puts back, and why it skips the messages that it does."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from mailward import clock
from mailward.jobs.context import JobContext
from mailward.jobs.kinds import JobKind, RelabelStep
from mailward.jobs.records import Job, Step, StepState
from mailward.jobs.table import JobTable
from mailward.jobs.worker import retry_on_quota
from mailward.providers.protocol import Changes
from mailward.services.organize.diffs import LabelDiff, journalled, net_of, turns_in, unconfirmed
from mailward.services.organize.labels import Labels
from mailward.services.organize.relabeller import Relabeller
from mailward.services.organize.review import Planned
from mailward.services.organize.selection import BINS, PLACES, LabelChange
from mailward.services.organize.undo import undos_of
from mailward.view.queries import Search

Conflicts = dict[str, set[str]]
"""For each message that is still there, the labels that are not as the change left them."""

Touches = dict[str, Counter[str]]
"""For each message, how often Mailward has changed each label."""

SKIP_REASONS = {
    "changed_since": "The same labels have been changed again since.",
    "gone": "Some mail is gone for good, as Trash is after 30 days, or is out of reach.",
    "label_deleted": "A label to put back has been deleted.",
    "undone_before": "Some of it was undone before.",
    "not_changed": "The change did nothing to some of these messages.",
    "not_recorded": "Gmail has forgotten what the change did to some of the mail.",
    "history_late": "Gmail's history does not show all of the change yet. Undo again in a minute.",
}


@dataclass(frozen=True)
class UndoPlan:
    planned: Sequence[Planned]
    skipped: Mapping[str, Sequence[str]]  # message ids, by a key of `SKIP_REASONS`
    incomplete: bool  # a later undo has more to restore


def changed_messages(jobs: JobTable, job: Job) -> dict[str, bool]:
    """Return the messages that a change has or may have changed, and whether each is restored."""
    restored = {each for undo in undos_of(jobs, job) for each in _written(jobs, undo)}
    return {each: each in restored for each in _written(jobs, job)}


def _written(jobs: JobTable, job: Job) -> list[str]:
    steps = jobs.steps(job, RelabelStep, StepState.DONE)
    written = journalled(steps).keys() | unconfirmed(steps)
    return [each for step in steps for each in step.payload.ids if each in written]


class UndoPlanner:
    def __init__(self, context: JobContext, labels: Labels) -> None:
        self._context = context
        self._jobs = context.jobs
        self._labels = labels
        self._relabeller = Relabeller(context, labels)

    async def plan(self, job: Job, only: Sequence[str]) -> UndoPlan:
        """Return the opposite of what a change did, to the messages `only` or else to all."""
        later = [each for each in self._since(job) if each.id != job.id]
        history = await self._relabeller.catch_up(job, later)
        steps = self._jobs.steps(job, RelabelStep, StepState.DONE)
        made, late = journalled(steps), unconfirmed(steps)
        changed = changed_messages(self._jobs, job)
        forgotten = dict.fromkeys(
            each for step in steps if step.payload.unrecorded for each in step.payload.ids
        )
        asked = dict.fromkeys(only) or changed | forgotten
        skipped: dict[str, list[str]] = defaultdict(list)
        wanted: LabelDiff = {}
        for each in asked:
            if changed.get(each):
                skipped["undone_before"].append(each)
            elif each in late and history:  # half a difference would leave it in no place at all
                skipped["history_late"].append(each)
            elif each in made:
                wanted[each] = made[each]
            else:
                lost = each in forgotten or each in late
                skipped["not_recorded" if lost else "not_changed"].append(each)
        groups: dict[LabelChange, list[str]] = defaultdict(list)
        if wanted:
            existing = {label.id for label in await self._labels.all()}
            if history:
                conflicts = self._conflicts_in(history, steps, wanted, self._touches(later))
            elif steps[0].payload.marker:
                conflicts = await self._conflicts_by_listing(wanted, existing)
            else:
                conflicts = await self._conflicts_by_reading(steps, wanted)
            inside = set(await retry_on_quota(lambda: self._context.mail.among(conflicts)))
            for each, difference in wanted.items():
                back = _opposite(difference, existing)
                same = difference.keys() | (PLACES if PLACES & difference.keys() else set())
                if each not in inside:
                    skipped["gone"].append(each)
                elif conflicts[each] & same & existing:
                    skipped["changed_since"].append(each)
                elif back.add or back.remove:
                    groups[back].append(each)
                else:
                    skipped["label_deleted"].append(each)
        unasked = any(not (restored or each in asked) for each, restored in changed.items())
        planned = [(ids, back) for back, ids in groups.items()]
        return UndoPlan(planned, dict(skipped), unasked or "history_late" in skipped)

    def _conflicts_in(
        self, history: Changes, steps: Sequence[Step[RelabelStep]], made: LabelDiff, ours: Touches
    ) -> Conflicts:
        happened = net_of(history.events, made)
        turns = turns_in(history.events, made)
        turns.subtract(
            (message_id, label)
            for step in steps
            for message_id, labels in step.payload.diff.items()
            for label in labels
        )
        deleted = {event.ref.id for event in history.events if event.deleted}
        conflicts = {}
        for message_id, difference in made.items():
            if message_id not in deleted:
                unexpected = happened.get(message_id, {}).items() ^ difference.items()
                conflicts[message_id] = {label for label, _ in unexpected}
                # It may stand as we left it because the owner has put it so.
                conflicts[message_id].update(
                    label
                    for label in difference
                    if turns[message_id, label] > ours[message_id][label]
                )
        return conflicts

    async def _conflicts_by_reading(
        self, steps: Sequence[Step[RelabelStep]], made: LabelDiff
    ) -> Conflicts:
        after: dict[str, Sequence[str]] = {}
        for step in steps:
            after |= step.payload.after
        now = await self._relabeller.labels_now(list(made))
        return {each: set(labels) ^ set(after[each]) for each, labels in now.items()}

    async def _conflicts_by_listing(self, made: LabelDiff, existing: set[str]) -> Conflicts:
        """Find conflicts from id lists, since Gmail forgets its history after about a week."""
        carrying: dict[str, set[str]] = defaultdict(set)
        for label in BINS.union(*made.values()) & existing:
            matches = await self._context.guarded_search.messages(
                Search(spam_and_trash=True), [label]
            )
            carrying[label] = {ref.id for ref in matches.refs}
        there = set().union(*carrying.values())
        if made.keys() - there:
            there |= {
                ref.id for ref in (await self._context.guarded_search.messages(Search())).refs
            }
        conflicts = {}
        for message_id, difference in made.items():
            if message_id not in there:
                continue
            # Putting mail back in its place must not take it out of a bin that it entered since.
            expected = dict.fromkeys(BINS if PLACES & difference.keys() else (), False) | difference
            conflicts[message_id] = {
                label
                for label, carried in expected.items()
                if (message_id in carrying[label]) != carried
            }
        return conflicts

    def _since(self, job: Job) -> list[Job]:
        return self._jobs.recent([JobKind.CHANGE], clock.now() - job.created, job.account)

    def _touches(self, changes: Iterable[Job]) -> Touches:
        touches: Touches = defaultdict(Counter)
        for change in changes:
            for step in self._jobs.steps(change, RelabelStep):
                for message_id, labels in step.payload.diff.items():
                    touches[message_id].update(labels.keys())
        return touches


def _opposite(difference: dict[str, bool], existing: set[str]) -> LabelChange:
    labels = sorted(existing & difference.keys())
    return LabelChange(
        add=tuple(label for label in labels if not difference[label]),
        remove=tuple(label for label in labels if difference[label]),
    )
