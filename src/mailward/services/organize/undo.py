"""Taking a change back: exactly the difference it made, where the owner has not acted since."""

from dataclasses import dataclass

from mailward.config import Capability
from mailward.errors import AnswerLost, Conflict, Invalid, MailwardError
from mailward.jobs.approvals import Approvals
from mailward.jobs.workspace import Workspace
from mailward.mail.types import SPAM
from mailward.plural import counted
from mailward.providers.protocol import Feature
from mailward.services.compose import drafts as draft_acts
from mailward.services.compose.drafts import Drafts
from mailward.services.organize import labels as label_acts
from mailward.services.organize.changes import Organizing
from mailward.services.organize.diffs import journalled, unrecorded
from mailward.services.organize.filters import Filters
from mailward.services.organize.labels import Labels
from mailward.services.organize.undo_planner import UndoPlanner
from mailward.store.records import Job, JobKind, Phase, Step, StepState

_NEEDS = {JobKind.CHANGE: Capability.ORGANIZE, JobKind.FILTER: Capability.FILTERS}
_TRIED = (StepState.DONE, StepState.PENDING, StepState.UNKNOWN)  # pending: the answer was lost
_SKIPPED_EDITS = (
    "What is skipped has changed since, or was undone before. A label that was made stays,"
    " and a filter that forwarded is not made again."
)
_DRAFTS_STAY = "A new draft stays, since this account cannot discard drafts."
_SPAM_STAYS = "Google's hosted server does not reach spam: the owner can take it out in Gmail."
_SKIPPED_MAIL = "What is skipped has changed since, or is gone for good, as Trash is after 30 days."


@dataclass(frozen=True)
class Undone:
    total: int  # the messages, drafts, labels or filters that the change had touched
    changed: int = 0
    restoring: Job | None = None  # where putting it back is itself an act, which may wait or run
    note: str = ""  # why something is skipped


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
        self._restoring = UndoPlanner(work, labels)

    async def undo(self, change_id: str) -> Undone:
        item = self._approvals.get(change_id, list(JobKind), "change")
        if (
            item.kind not in (JobKind.CHANGE, JobKind.EDIT, JobKind.FILTER)
            or "undoes" in item.facts
        ):
            raise Invalid(
                "Sent mail, permanent deletion and an undo itself cannot be undone.",
                "Give the change_id of a change to mail, drafts, labels or filters.",
            )
        if item.kind in _NEEDS:
            self._work.permissions.require(_NEEDS[item.kind])
        if item.phase is Phase.RUNNING:
            raise Conflict("That change is still running.", "Undo it when it has ended.")
        self._work.stop_if_dry_run()
        self._work.stop_if_paused()
        if item.phase is not Phase.CLOSED:
            item = self._approvals.end(item, "rejected", StepState.CANCELLED, "model")
        if item.kind is JobKind.CHANGE:
            return await self._restore_labels(item)
        if step := self._filters.hiding_filter_deleted(item):
            return await self._restore_filter(item, step)
        return await self._revert(item)

    async def _revert(self, item: Job) -> Undone:
        steps = [step for step in self._items.steps(item) if step.state in _TRIED]
        changed = 0
        for step in reversed(steps):
            changed += await self._revert_once(item, step)
        self._items.update(item, {"undone": True})
        self._work.store.audit.record_item(item, "undo", f"{changed} of {len(steps)}")
        note = _SKIPPED_EDITS
        saved_drafts = any(step.facts["act"] == draft_acts.SAVE for step in steps)
        if saved_drafts and not self._work.can(Feature.DELETE_DRAFT):
            note = f"{_DRAFTS_STAY} Anything else that is skipped has changed since."
        return Undone(len(steps), changed, note=note if changed < len(steps) else "")

    async def _revert_once(self, item: Job, step: Step) -> bool:
        """The step is marked first, so that two undos at once restore one copy."""
        with self._work.store.database.transaction():
            if self._items.steps(item, step.position)[0].facts.get("undone"):
                return False
            self._items.update_step(item, step, step.state, undone=True)
        try:
            reverted = await self._revert_step(item, step)
        except MailwardError as error:
            self._items.update_step(item, step, step.state, undone=isinstance(error, AnswerLost))
            raise
        if not reverted:  # it may be possible yet, once a later change has been undone
            self._items.update_step(item, step, step.state, undone=False)
        return reverted

    async def _revert_step(self, item: Job, step: Step) -> bool:
        if step.facts["act"] in (draft_acts.SAVE, draft_acts.DISCARD):
            return await self._drafts.undo(item, step)
        if step.facts["act"] in (label_acts.CREATE, label_acts.EDIT):
            return await self._labels.undo(step)
        return await self._filters.undo(step)

    async def _restore_labels(self, item: Job) -> Undone:
        steps = await self._restoring.journal(item)
        made = journalled(steps)
        total = len(made) + unrecorded(steps)
        spammed = any(labels.get(SPAM) for labels in made.values())
        note = _SPAM_STAYS if spammed and self._work.can(Feature.ASKS) else ""
        restoring = self._latest_undo(item)
        if restoring is None or restoring.phase is Phase.CLOSED:
            # What was skipped may be possible now that a later change has been undone.
            restored = self._restoring.restored(item)
            left = {each: labels for each, labels in made.items() if each not in restored}
            planned = await self._restoring.plan(item, steps, left)
            if restored:
                note = f"It was undone before, which restored {counted(len(restored), 'message')}."
                if not planned:
                    return Undone(total, note=note)
            restoring = self._settle_on(item, await self._organizing.stage(planned, undoing=item))
        note = note or (_SKIPPED_MAIL if restoring.facts["count"] < total else "")
        return Undone(total, restoring=self._approvals.request(restoring), note=note)

    async def _restore_filter(self, item: Job, step: Step) -> Undone:
        """A filter that hides mail needs the owner, however it comes to be made."""
        restoring = self._latest_undo(item)
        if restoring is None or restoring.phase is Phase.CLOSED:
            done_before = restoring and restoring.state == "done"
            if done_before or not (staged := await self._filters.stage_again(item, step)):
                return Undone(1, note=_SKIPPED_EDITS)
            restoring = self._settle_on(item, staged)
        return Undone(1, restoring=self._approvals.request(restoring))

    def _latest_undo(self, item: Job) -> Job | None:
        return self._items.get(item.facts["undone"]) if "undone" in item.facts else None

    def _settle_on(self, item: Job, restoring: Job) -> Job:
        """If another process has begun the same undo meanwhile, its restoring counts."""
        with self._work.store.database.transaction():
            latest = self._items.get(item.id).facts.get("undone")
            if latest in (item.facts.get("undone"), restoring.id):
                self._items.update(item, {"undone": restoring.id})
                return restoring
            self._items.close(restoring.id, "expired", StepState.CANCELLED)
            return self._items.get(str(latest))
