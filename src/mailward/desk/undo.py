"""Taking a change back: exactly the difference it made, where the owner has not acted since."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mailward.desk import drafts as draft_acts
from mailward.desk import labels as label_acts
from mailward.desk.approvals import Approvals
from mailward.desk.drafts import Drafts
from mailward.desk.filters import Filters
from mailward.desk.labels import Labels
from mailward.desk.organizing import Organizing
from mailward.desk.relabeller import Difference, Relabeller, combined, net_of
from mailward.desk.selection import Relabelling
from mailward.desk.workspace import Workspace
from mailward.errors import AnswerLost, Conflict, Invalid, MailwardError
from mailward.guard.label_names import find_label
from mailward.guard.queries import Search
from mailward.mail.types import INBOX, SPAM, TRASH
from mailward.settings import Capability
from mailward.store.records import Item, Kind, Phase, Step, StepState


@dataclass(frozen=True)
class Undone:
    total: int  # the messages, drafts, labels or filters that the change had touched
    changed: int = 0
    restoring: Item | None = None  # putting labels back is itself a change, and may still run
    note: str = ""


class Undo:
    def __init__(
        self,
        work: Workspace,
        approvals: Approvals,
        organizing: Organizing,
        drafts: Drafts,
        labels: Labels,
        filters: Filters,
    ) -> None:
        self._work = work
        self._items = work.store.items
        self._approvals = approvals
        self._organizing = organizing
        self._drafts = drafts
        self._labels = labels
        self._filters = filters
        self._relabeller = Relabeller(work, labels)

    async def undo(self, change_id: str) -> Undone:
        item = self._approvals.get(change_id, list(Kind), "change")
        if item.kind not in (Kind.CHANGE, Kind.EDIT, Kind.FILTER) or "undoes" in item.facts:
            raise Invalid(
                "Sent mail, permanent deletion and an undo itself cannot be undone.",
                "Give the change_id of a change to mail, drafts, labels or filters.",
            )
        if item.phase is Phase.RUNNING:
            raise Conflict("That change is still running.", "Undo it when it has ended.")
        self._work.stop_if_dry_run()
        self._work.stop_if_paused()
        if item.phase is not Phase.CLOSED:
            item = self._approvals.end(item, "rejected", StepState.CANCELLED, "model")
        return await (self._relabel(item) if item.kind is Kind.CHANGE else self._revert(item))

    async def _revert(self, item: Item) -> Undone:
        tried = (StepState.DONE, StepState.PENDING, StepState.UNKNOWN)
        steps = [step for step in self._items.steps(item) if step.state in tried]
        changed = 0
        for step in reversed(steps):
            with self._work.store.database.transaction():  # so that two undos restore one copy
                if self._items.steps(item, step.position)[0].facts.get("undone"):
                    continue
                self._items.update_step(item, step, step.state, undone=True)
            try:
                changed += await self._revert_one(item, step)
            except MailwardError as error:
                self._items.update_step(
                    item, step, step.state, undone=isinstance(error, AnswerLost)
                )
                raise
        self._items.update(item, {"undone": True})
        self._work.store.audit.record_item(item, "undo", f"{changed} of {len(steps)}")
        skipped = "What is skipped has changed since, was undone before, or cannot be restored."
        return Undone(len(steps), changed, note=skipped if changed < len(steps) else "")

    async def _revert_one(self, item: Item, step: Step) -> bool:
        if step.facts["act"] in (draft_acts.SAVE, draft_acts.DISCARD):
            return await self._drafts.undo(item, step)
        if step.facts["act"] in (label_acts.CREATE, label_acts.EDIT):
            return await self._labels.undo(step)
        return await self._filters.undo(step)

    async def _relabel(self, item: Item) -> Undone:
        self._work.permissions.require(Capability.ORGANIZE)
        steps = [await self._settled(item, step) for step in self._items.steps(item)]
        steps = [step for step in steps if "diff" in step.facts]
        made = combined(each for step in steps for each in step.facts["diff"].items())
        if earlier := item.facts.get("undone"):
            restoring = self._items.get(earlier)
            if restoring.phase is not Phase.CLOSED:
                return Undone(len(made), restoring=self._approvals.request(restoring))
            if not restoring.ending:
                return Undone(len(made), note="That change has been undone already.")
        existing = {label.id for label in await self._labels.all()}
        groups: dict[Relabelling, list[str]] = defaultdict(list)
        for message_id in await self._untouched(item, steps, made):
            labels = sorted(pair for pair in made[message_id].items() if pair[0] in existing)
            lost = tuple(label for label, gained in labels if not gained)
            if labels:
                groups[Relabelling(lost, tuple(one for one, gained in labels if gained))].append(
                    message_id
                )
        planned = [(ids, how) for how, ids in groups.items()]
        restoring = await self._organizing.stage(planned, undoes=item.id)
        self._items.update(item, {"undone": restoring.id})
        return Undone(len(made), restoring=self._approvals.request(restoring))

    async def _settled(self, item: Item, step: Step) -> Step:
        """A step that a crash cut short may have taken effect all the same."""
        if step.state is not StepState.UNKNOWN:
            return step
        facts, _ = await self._relabeller.outcome(step)
        return self._items.update_step(item, step, StepState.DONE, **facts)

    async def _untouched(self, item: Item, steps: Sequence[Step], made: Difference) -> list[str]:
        """The messages on which all that differs from before is Mailward's own doing."""
        if not made:
            return []
        marker = steps[0].facts["marker"]
        if not marker:
            after = {
                one: set(labels) for step in steps for one, labels in step.facts["after"].items()
            }
            now = await self._relabeller.labels_now(list(made))
            strays = {each: after[each] ^ set(labels) for each, labels in now.items()}
        elif history := await self._work.mail.changes_since(marker):
            net = net_of(history.events, made)
            strays = {
                each: {label for label, _ in net.get(each, {}).items() ^ made[each].items()}
                for each in made
            }
        else:
            strays = await self._strays_without_history(made)
        ours = await self._our_later_changes(item)
        return [
            each
            for each, labels in strays.items()
            if not labels & made[each].keys() and labels <= ours[each] | ours[""]
        ]

    async def _strays_without_history(self, made: Difference) -> dict[str, set[str]]:
        """After about a week Gmail forgets. Id lists still tell whether our own labels stand."""
        existing = {label.id for label in await self._labels.all()}
        carrying: dict[str, set[str]] = defaultdict(set)
        for label in {TRASH, SPAM, *(one for labels in made.values() for one in labels)} & existing:
            matches = await self._work.sieve.messages(Search(spam_and_trash=True), [label])
            carrying[label] = {ref.id for ref in matches.refs}
        strays = {}
        for each, labels in made.items():
            expected = ({TRASH: False, SPAM: False} if INBOX in labels else {}) | labels
            strays[each] = {
                one for one, there in expected.items() if (each in carrying[one]) != there
            }
        return strays

    async def _our_later_changes(self, item: Item) -> dict[str, set[str]]:
        """Labels that Mailward has touched since, by message; under "", those on any message."""
        ours: dict[str, set[str]] = defaultdict(set)
        for later in self._items.recent([Kind.CHANGE], time.time() - item.created, item.account):
            for step in self._items.steps(later) if later.id != item.id else ():
                for message_id, labels in step.facts.get("diff", {}).items():
                    ours[message_id] |= set(labels)
        name = self._work.rules().processed_label
        if name and (processed := find_label(await self._labels.all(), name)):
            ours[""] = {processed.id}
        return ours
