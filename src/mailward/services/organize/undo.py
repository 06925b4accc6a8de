"""Taking a change back: exactly the difference it made, where the owner has not acted since."""

from dataclasses import dataclass

from mailward.config import Capability
from mailward.errors import AnswerLost, Conflict, Invalid, MailwardError
from mailward.jobs.engine import Engine
from mailward.jobs.records import Job, JobKind, Phase, Step, StepState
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
        engine: Engine,
        organizing: Organizing,
        drafts: Drafts,
        labels: Labels,
        filters: Filters,
    ) -> None:
        self._work = work
        self._jobs = work.jobs
        self._engine = engine
        self._organizing = organizing
        self._drafts = drafts
        self._labels = labels
        self._filters = filters
        self._restoring = UndoPlanner(work, labels)

    async def undo(self, change_id: str) -> Undone:
        job = self._engine.get(change_id, list(JobKind), "change")
        if job.kind not in (JobKind.CHANGE, JobKind.EDIT, JobKind.FILTER) or "undoes" in job.facts:
            raise Invalid(
                "Sent mail, permanent deletion and an undo itself cannot be undone.",
                "Give the change_id of a change to mail, drafts, labels or filters.",
            )
        if job.kind in _NEEDS:
            self._work.permissions.require(_NEEDS[job.kind])
        if job.phase is Phase.RUNNING:
            raise Conflict("That change is still running.", "Undo it when it has ended.")
        self._work.stop_if_dry_run()
        self._work.stop_if_paused()
        if job.phase is not Phase.CLOSED:
            job = self._engine.end(job, "rejected", StepState.CANCELLED, "model")
        if job.kind is JobKind.CHANGE:
            return await self._restore_labels(job)
        if step := self._filters.hiding_filter_deleted(job):
            return await self._restore_filter(job, step)
        return await self._revert(job)

    async def _revert(self, job: Job) -> Undone:
        steps = [step for step in self._jobs.steps(job) if step.state in _TRIED]
        changed = 0
        for step in reversed(steps):
            changed += await self._revert_once(job, step)
        self._jobs.update(job, {"undone": True})
        self._work.store.audit.record_item(job, "undo", f"{changed} of {len(steps)}")
        note = _SKIPPED_EDITS
        saved_drafts = any(step.facts["act"] == draft_acts.SAVE for step in steps)
        if saved_drafts and not self._work.can(Feature.DELETE_DRAFT):
            note = f"{_DRAFTS_STAY} Anything else that is skipped has changed since."
        return Undone(len(steps), changed, note=note if changed < len(steps) else "")

    async def _revert_once(self, job: Job, step: Step) -> bool:
        """The step is marked first, so that two undos at once restore one copy."""
        with self._work.store.database.transaction():
            if self._jobs.steps(job, step.position)[0].facts.get("undone"):
                return False
            self._jobs.update_step(job, step, step.state, undone=True)
        try:
            reverted = await self._revert_step(job, step)
        except MailwardError as error:
            self._jobs.update_step(job, step, step.state, undone=isinstance(error, AnswerLost))
            raise
        if not reverted:  # it may be possible yet, once a later change has been undone
            self._jobs.update_step(job, step, step.state, undone=False)
        return reverted

    async def _revert_step(self, job: Job, step: Step) -> bool:
        if step.facts["act"] in (draft_acts.SAVE, draft_acts.DISCARD):
            return await self._drafts.undo(job, step)
        if step.facts["act"] in (label_acts.CREATE, label_acts.EDIT):
            return await self._labels.undo(step)
        return await self._filters.undo(step)

    async def _restore_labels(self, job: Job) -> Undone:
        steps = await self._restoring.journal(job)
        made = journalled(steps)
        total = len(made) + unrecorded(steps)
        spammed = any(labels.get(SPAM) for labels in made.values())
        note = _SPAM_STAYS if spammed and not self._work.mail.traits.reads_spam else ""
        restoring = self._latest_undo(job)
        if restoring is None or restoring.phase is Phase.CLOSED:
            # What was skipped may be possible now that a later change has been undone.
            restored = self._restoring.restored(job)
            left = {each: labels for each, labels in made.items() if each not in restored}
            planned = await self._restoring.plan(job, steps, left)
            if restored:
                note = f"It was undone before, which restored {counted(len(restored), 'message')}."
                if not planned:
                    return Undone(total, note=note)
            restoring = self._settle_on(job, await self._organizing.stage(planned, undoing=job))
        note = note or (_SKIPPED_MAIL if restoring.facts["count"] < total else "")
        return Undone(total, restoring=self._engine.request(restoring), note=note)

    async def _restore_filter(self, job: Job, step: Step) -> Undone:
        """A filter that hides mail needs the owner, however it comes to be made."""
        restoring = self._latest_undo(job)
        if restoring is None or restoring.phase is Phase.CLOSED:
            done_before = restoring and restoring.state == "done"
            if done_before or not (staged := await self._filters.stage_again(job, step)):
                return Undone(1, note=_SKIPPED_EDITS)
            restoring = self._settle_on(job, staged)
        return Undone(1, restoring=self._engine.request(restoring))

    def _latest_undo(self, job: Job) -> Job | None:
        return self._jobs.get(job.facts["undone"]) if "undone" in job.facts else None

    def _settle_on(self, job: Job, restoring: Job) -> Job:
        """If another process has begun the same undo meanwhile, its restoring counts."""
        with self._work.store.database.transaction():
            latest = self._jobs.get(job.id).facts.get("undone")
            if latest in (job.facts.get("undone"), restoring.id):
                self._jobs.update(job, {"undone": restoring.id})
                return restoring
            self._jobs.close(restoring.id, "expired", StepState.CANCELLED)
            return self._jobs.get(str(latest))
