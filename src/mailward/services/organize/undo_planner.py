"""Which labels an undo puts back: those of the messages that no one has changed since."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from mailward import clock
from mailward.jobs.context import JobContext
from mailward.jobs.kinds import JobKind, RelabelStep
from mailward.jobs.records import Job, Step
from mailward.policy.label_names import find_label
from mailward.services.organize.diffs import LabelDiff, net_of, turns_in
from mailward.services.organize.labels import Labels
from mailward.services.organize.relabeller import Relabeller
from mailward.services.organize.review import Planned
from mailward.services.organize.selection import BINS, PLACES, LabelChange
from mailward.view.queries import Search

Conflicts = dict[str, set[str]]
"""For each message that is still there, the labels that are not as the change left them."""

Touches = dict[str, Counter[str]]
"""For each message, how often Mailward has changed each label."""


class UndoPlanner:
    def __init__(self, work: JobContext, labels: Labels) -> None:
        self._work = work
        self._jobs = work.jobs
        self._labels = labels
        self._relabeller = Relabeller(work, labels)

    def restored(self, job: Job) -> set[str]:
        """The messages that earlier undos of `item` have put back. None is put back twice."""
        undos = [each for each in self._since(job) if each.payload.undoes == job.id]
        return set(self._touches(undos))

    async def plan(
        self, job: Job, steps: Sequence[Step[RelabelStep]], made: LabelDiff
    ) -> list[Planned]:
        """The opposite of `made`, which these steps of `item` did."""
        if not made:
            return []
        labels = await self._labels.all()
        existing = {label.id for label in labels}
        processed = find_label(labels, self._work.rules().processed_label or "")
        ours = self._touches(each for each in self._since(job) if each.id != job.id)
        groups: dict[LabelChange, list[str]] = defaultdict(list)
        for message_id, strays in (await self._strays(steps, made, existing, ours)).items():
            difference = made[message_id]
            # Mailward's own later changes are no reason to skip, unless they are in the way.
            harmless = ours[message_id].keys() | ({processed.id} if processed else set())
            harmless -= difference.keys() | (PLACES if PLACES & difference.keys() else set())
            back = _opposite(difference, existing)
            if strays <= harmless and (back.add or back.remove):
                groups[back].append(message_id)
        return [(ids, back) for back, ids in groups.items()]

    async def _strays(
        self, steps: Sequence[Step[RelabelStep]], made: LabelDiff, existing: set[str], ours: Touches
    ) -> Conflicts:
        marker = steps[0].payload.marker
        if not marker:
            return await self._strays_by_reading(steps, made)
        history = await self._work.mail.changes_since(marker)
        if history is None:
            return await self._strays_by_listing(made, existing)
        happened = net_of(history.events, made)
        turns = turns_in(history.events, made)
        turns.subtract(
            (message_id, label)
            for step in steps
            for message_id, labels in step.payload.diff.items()
            for label in labels
        )
        deleted = {event.ref.id for event in history.events if event.deleted}
        strays = {}
        for message_id, difference in made.items():
            if message_id not in deleted:
                unexpected = happened.get(message_id, {}).items() ^ difference.items()
                strays[message_id] = {label for label, _ in unexpected}
                # It may stand as we left it because the owner has put it so.
                strays[message_id].update(
                    label
                    for label in difference
                    if turns[message_id, label] > ours[message_id][label]
                )
        return strays

    async def _strays_by_reading(
        self, steps: Sequence[Step[RelabelStep]], made: LabelDiff
    ) -> Conflicts:
        after: dict[str, Sequence[str]] = {}
        for step in steps:
            after |= step.payload.after
        now = await self._relabeller.labels_now(list(made))
        return {each: set(labels) ^ set(after[each]) for each, labels in now.items()}

    async def _strays_by_listing(self, made: LabelDiff, existing: set[str]) -> Conflicts:
        """After about a week Gmail forgets. Id lists still tell whether our own labels stand."""
        carrying: dict[str, set[str]] = defaultdict(set)
        for label in BINS.union(*made.values()) & existing:
            matches = await self._work.guarded_search.messages(Search(spam_and_trash=True), [label])
            carrying[label] = {ref.id for ref in matches.refs}
        strays = {}
        for message_id, difference in made.items():
            # Putting mail back in its place must not take it out of a bin that it entered since.
            expected = dict.fromkeys(BINS if PLACES & difference.keys() else (), False) | difference
            strays[message_id] = {
                label
                for label, there in expected.items()
                if (message_id in carrying[label]) != there
            }
        return strays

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
