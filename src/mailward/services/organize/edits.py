"""Looks for and undoes edits of drafts, labels and filters, which are made without approval."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mailward import clock
from mailward.config import Capability
from mailward.features import Feature
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler, Undone
from mailward.jobs.kinds import DraftStep, FilterStep, LabelStep, StepPayload
from mailward.jobs.records import Job, Step, StepState
from mailward.services.compose.drafts import Drafts
from mailward.services.organize.filters import FilterHandler
from mailward.services.organize.labels import Labels
from mailward.services.organize.undo import revert_steps

_IN_FLIGHT_SECONDS = 600  # until then, a request that was given up on may yet take effect
_DRAFTS_STAY = (
    "A new draft stays, since this account cannot discard drafts. Anything else that is skipped"
    " has changed since."
)


class Edits(JobHandler):
    def __init__(
        self,
        context: JobContext,
        engine: Engine,
        drafts: Drafts,
        labels: Labels,
        filters: FilterHandler,
    ) -> None:
        self._context = context
        self._engine = engine
        self._drafts = drafts
        self._labels = labels
        self._filters = filters

    async def look(self, job: Job, step: Step[StepPayload]) -> None:
        edit: Step[Any] = step
        match step.payload:
            case DraftStep():
                found = await self._drafts.lost.look(job, edit)
            case LabelStep():
                found = await self._labels.look(job, edit)
            case FilterStep():
                found = await self._filters.find(job, edit)
            case _:
                return
        if not found and clock.now() > step.at + _IN_FLIGHT_SECONDS:
            self._context.record(job, step, StepState.FAILED)

    async def undo(self, job: Job, only: Sequence[str]) -> Undone:
        context, engine = self._context, self._engine
        if context.jobs.steps(job, FilterStep):
            return await self._filters.undo(job, only)
        if labels := context.jobs.steps(job, LabelStep):
            revert = self._labels.revert
            return await revert_steps(context, engine, job, labels, revert, Capability.ORGANIZE)
        drafts = context.jobs.steps(job, DraftStep)
        undone = await revert_steps(
            context, engine, job, drafts, self._drafts.revert, Capability.DRAFT
        )
        stays = undone.note and not context.can(Feature.DELETE_DRAFT)
        return replace(undone, note=_DRAFTS_STAY) if stays else undone
