"""Deletes mail or a label for good. The owner decides every time, and nothing undoes it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from mailward.config import Capability
from mailward.errors import Invalid, MailwardError, NotFound, not_found
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler
from mailward.jobs.kinds import DeleteStep, JobKind, JobPayload
from mailward.jobs.records import Job, NewStep
from mailward.jobs.review import Review, sample_table
from mailward.jobs.worker import Run, retry_on_quota
from mailward.plural import counted
from mailward.policy.capabilities import LABELS
from mailward.providers.protocol import Detail
from mailward.services.organize.labels import Labels
from mailward.services.organize.review import SAMPLE, draw
from mailward.view.fetching import require_all
from mailward.view.queries import Search

MAX_MESSAGES = 1000
_MAX_SHOWN = 100


class Deletion:
    def __init__(self, context: JobContext, engine: Engine, labels: Labels) -> None:
        self._context = context
        self._engine = engine
        self._labels = labels

    async def messages(self, given: Sequence[str]) -> Job:
        context = self._context
        context.permissions.require(Capability.DELETE)
        asked = list(dict.fromkeys(given))
        if not 0 < len(asked) <= MAX_MESSAGES:
            raise Invalid(f"Give 1 to {MAX_MESSAGES} message ids.", "Split a longer list.")
        if not (ids := await self._existing(asked)):
            raise not_found("message")
        title, missing = f"Delete {counted(len(ids), 'message')} for good", set(asked) - set(ids)
        payload = JobPayload(title=title, count=len(ids), not_found=sorted(missing))
        return self._request(payload, ids=ids)

    async def label(self, name: str) -> Job:
        self._context.permissions.require(Capability.DELETE, scope=LABELS)
        self._context.mail.require_unfenced("Deleting a label")
        label = await self._labels.named(name)
        if label.system:
            raise Invalid(f"{label.name} is one of Gmail's own labels.", "It cannot be deleted.")
        payload = JobPayload(title=f"Delete the label “{label.name}” for good", count=1)
        return self._request(payload, label_id=label.id)

    def resume(self, change_id: str) -> Job:
        self._context.permissions.require(Capability.DELETE)
        return self._engine.request(self._engine.get(change_id, [JobKind.DELETE], "change"))

    async def _existing(self, ids: Sequence[str]) -> list[str]:
        context = self._context
        if len(ids) <= _MAX_SHOWN:
            return list(require_all(await context.mail.get_messages(ids, Detail.LABELS)))
        listed = await context.guarded_search.messages(Search(spam_and_trash=True))
        everything = {ref.id for ref in listed.refs}
        return [each for each in ids if each in everything]

    def _request(self, payload: JobPayload, **what: Any) -> Job:
        self._context.stop_if_dry_run(count=payload.count)
        job = self._engine.stage(JobKind.DELETE, payload, [NewStep(DeleteStep(**what))], what)
        return self._engine.request(job)


class DeleteHandler(JobHandler):
    def __init__(self, context: JobContext) -> None:
        self._context = context

    def approval_reasons(self, job: Job) -> Sequence[str]:
        self._context.budgets.check("delete", job.payload.count)
        return ()

    async def execute(self, run: Run) -> None:
        context = self._context
        for step in run.open_steps(DeleteStep):
            label_id = step.payload.label_id
            # Checked now, as the owner may have moved mail out of the fence since this was asked.
            ids = (
                []
                if label_id
                else await retry_on_quota(partial(context.mail.among, step.payload.ids))
            )
            ids = await retry_on_quota(partial(context.mail.withholding.each_cleared, ids))
            with run.claim(step, ("delete", run.job.payload.count)) as claim:
                if label_id:
                    with suppress(NotFound):
                        await claim.delete_label()
                elif ids:
                    await claim.delete_messages(ids)
                with context.transaction():
                    claim.done()
                    context.jobs.update(run.job, changed=1 if label_id else len(ids))

    async def review(self, job: Job) -> Review:
        context, step = self._context, self._context.jobs.step(job, DeleteStep, 0).payload
        details = ["It does not go to Trash, and neither you nor Google can bring it back."]
        table: tuple[tuple[str, ...], ...] = ()
        try:
            if step.label_id:
                # A sample too, since the label may have been renamed to look unimportant.
                anywhere = Search(spam_and_trash=True)
                carrying = await context.guarded_search.messages(
                    anywhere, [step.label_id], most=5000
                )
                count = counted(len(carrying.refs), "message")
                over = "" if carrying.complete else "more than "
                details = [f"It comes off {over}{count}. No mail is deleted."]
                table = await self._table(draw(job, [ref.id for ref in carrying.refs], SAMPLE))
            else:
                table = await self._table(draw(job, step.ids, _MAX_SHOWN))
                if unlisted := len(step.ids) - len(table[1:]):
                    details.append(f"{unlisted} more than those listed would be deleted.")
        except MailwardError as error:
            details.append(f"The mail could not be fetched: {error.message}")
        return Review(job, job.payload.title, details=tuple(details), table=table)

    async def _table(self, ids: Sequence[str]) -> tuple[tuple[str, ...], ...]:
        fetched = await self._context.mail.get_messages(ids, Detail.HEADERS)
        return sample_table(list(fetched.found.values()))
