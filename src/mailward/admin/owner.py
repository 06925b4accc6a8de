"""What only the owner can do, on the page or at the terminal. No tool reaches this module."""

from collections.abc import Callable, Collection
from dataclasses import replace

from mailward.errors import AnswerLost, Conflict, Invalid, MailwardError, NotFound
from mailward.jobs.engine import Channel, Watch, require_digest
from mailward.jobs.prompts import question_of
from mailward.jobs.records import Grant, Job, JobKind, Phase, Step, StepState
from mailward.jobs.review import Answered, Outcome, Review
from mailward.jobs.table import JobTable
from mailward.jobs.worker import problem_of
from mailward.mail.outgoing.inspection import inspect
from mailward.mail.types import Part
from mailward.services.account import AccountServices
from mailward.services.organize.undo import Undone
from mailward.store import Store
from mailward.store.database import DAY, RETENTION

_DECIDABLE = [kind for kind in JobKind if kind is not JobKind.EDIT]


class OwnerService:
    """Works on the items of every account and process, each under the terms of its staging."""

    def __init__(
        self, store: Store, jobs: JobTable, open_services: Callable[[str, Grant], AccountServices]
    ) -> None:
        self._store = store
        self._jobs = jobs
        self._open_services = open_services

    def items(self) -> list[Job]:
        """Newest first: all that are open or unsettled, and the last day's finished ones."""
        recent = self._jobs.recent(_DECIDABLE, DAY)
        return [job for job in recent if job.state != "planned" and not _unused_plan(job)]

    def waiting(self) -> list[Job]:
        """Those that the owner has been asked about, oldest first."""
        asked = (Phase.WAITING, Phase.STALLED)
        return [job for job in reversed(self.items()) if job.phase in asked]

    def get(self, job_id: str) -> Job:
        try:
            return self._jobs.get(job_id.strip().lower())
        except NotFound:
            raise NotFound(
                f"There is no item {job_id!r}.", "`mailward outbox` lists them."
            ) from None

    def steps(self, job: Job) -> list[Step]:
        return self._jobs.steps(job)

    def outcomes(self, job: Job) -> list[Outcome]:
        if job.kind is not JobKind.SEND:
            return []
        return [
            Outcome(
                *(step.position, job.state_of(step)),
                *(step.facts["recipients"], step.facts["subject"], _note_on(job, step)),
            )
            for step in self.steps(job)
        ]

    def file(self, job: Job, position: int, index: int) -> Part:
        """An attachment of a message that has not left, as it is stored."""
        for step in self._jobs.steps(job, position) if job.kind is JobKind.SEND else []:
            raw = self._jobs.content(job, step)
            if raw and (files := inspect(raw).files[index : index + 1]):
                return files[0]
        raise NotFound("That file is not stored any more.")

    async def look_in_sent(self, job: Job) -> Job:
        if job.kind is not JobKind.SEND or StepState.UNKNOWN not in job.counts:
            return job
        return await self._services(job).outbox.look_in_sent(job)

    def require_channel(self, job: Job, channel: Channel) -> None:
        self._services(job).engine.require_channel(channel)

    async def review(self, job: Job) -> Review:
        if job.kind is JobKind.EDIT:
            raise Invalid("That change needed no approval.", "`mailward undo` can take it back.")
        review = await self._services(job).engine.handlers[job.kind].review(job)
        reasons = review.reasons or tuple(job.facts.get("reasons", ()))
        return replace(review, reasons=reasons, question=question_of(job.facts))

    def google_will_ask(self, job: Job) -> bool:
        """If so, the owner must be told that approving also answers Google with "allow once"."""
        return self._services(job).asks

    async def answered(self, job: Job, position: int) -> Answered | None:
        steps = self._jobs.steps(job, position) if job.kind is JobKind.SEND else []
        return await self._services(job).outbox.reviewer.answered(steps[0]) if steps else None

    def hold(self, job: Job) -> None:
        self._services(job).engine.hold(job)

    def approve(
        self,
        job: Job,
        digest: str,
        channel: Channel,
        skip: Collection[int] = (),
        choice: str = "",
    ) -> Job:
        """Starts the work at once, in this process, and returns while it runs."""
        return self._services(job).engine.approve(job, digest, channel, skip, choice)

    async def finish(self, job: Job, watch: Watch | None = None) -> Job:
        return await self._services(job).engine.finish(job, watch)

    def reject(self, job: Job, channel: Channel, note: str = "") -> Job:
        return self._services(job).engine.reject(job, channel, note)

    async def keep_as_drafts(self, job: Job, digest: str, skip: Collection[int] = ()) -> Job:
        """Instead of sending. It works for a day after the item has expired, too."""
        services, items = self._services(job), self._jobs
        require_digest(job, digest)
        if job.kind is not JobKind.SEND:
            raise Invalid("Only messages can be kept as drafts.")
        if denial := self.obstacle_to_drafts(job):
            raise Invalid(denial, "Copy the text from this page instead.")
        with self._store.database.transaction():
            if items.get(job.id).phase is not Phase.CLOSED:
                services.engine.end(job, "rejected", StepState.KEPT, "page", skip)
            steps = [step for step in self.keepable(job) if step.position not in skip]
            if not steps:
                raise Conflict(
                    "No message that can be kept as a draft is ticked.", "Nothing was done."
                )
        for step in steps:
            await self._keep(services, job, step)
        return items.get(job.id)

    def keepable(self, job: Job) -> list[Step]:
        """The messages that have not left, are still stored, and are not yet drafts."""
        if job.kind is not JobKind.SEND:
            return []
        return [
            step
            for step in self.steps(job)
            if step.state in (StepState.PENDING, StepState.EXPIRED, StepState.KEPT)
            and not step.facts.get("kept")
            and self._jobs.content(job, step) is not None
        ]

    def obstacle_to_drafts(self, job: Job) -> str:
        if self._services(job).can_draft:
            return ""
        return "Google has not granted this account's login the right to save drafts."

    def settle(self, job: Job, sent: bool, position: int | None = None) -> list[Step]:
        """The owner's word on messages that are unknown. It never sends anything."""
        items = self._jobs
        with self._store.database.transaction():
            unknown = [
                step for step in items.steps(job, position) if step.state is StepState.UNKNOWN
            ]
            if job.kind is not JobKind.SEND or not unknown:
                raise Conflict(
                    "No message there is unknown.", "`mailward outbox` shows the states."
                )
            for step in unknown:
                items.update_step(job, step, StepState.DONE if sent else StepState.FAILED)
                outcome = "sent" if sent else "not sent"
                self._store.audit.record_item(job, "settle", outcome, step.facts)
        return unknown

    def undoable(self) -> list[Job]:
        """Newest first."""
        return [
            job
            for job in self._jobs.recent([JobKind.CHANGE, JobKind.EDIT, JobKind.FILTER], RETENTION)
            if job.counts.keys() & {StepState.DONE, StepState.UNKNOWN}
            and not (job.facts.get("undone") or job.facts.get("undoes"))
        ]

    async def undo(self, job: Job) -> Undone:
        """The result may be `waiting`, where taking a change back would itself hide mail."""
        return await self._open_services(job.account, job.grant.for_owner()).undo.undo(job.id)

    async def _keep(self, services: AccountServices, job: Job, step: Step) -> None:
        items = self._jobs
        with self._store.database.transaction():  # so that two clicks cannot make two drafts
            raw = items.content(job, step)
            if raw is None or items.steps(job, step.position)[0].facts.get("kept"):
                return
            items.update_step(job, step, StepState.KEPT, kept=True)
        try:
            draft_id = await services.drafts.keep(raw, step.facts)
        except MailwardError as error:
            items.update_step(job, step, StepState.KEPT, kept=isinstance(error, AnswerLost))
            raise
        items.update_step(job, step, StepState.KEPT, draft_id=draft_id)
        self._store.audit.record_item(job, "keep as draft", "done", step.facts)

    def _services(self, job: Job) -> AccountServices:
        return self._open_services(job.account, job.grant)


def _note_on(job: Job, step: Step) -> str:
    if step.state is StepState.UNKNOWN:
        match = " A message in Sent is probably this one." if step.facts.get("probable") else ""
        return (
            f"Gmail's answer was lost, so it may have left.{match} Look in Sent, then run"
            f" `mailward settle {job.id} --sent` or `--not-sent`."
        )
    if problem := problem_of(step.facts):
        return problem.message
    if step.facts.get("kept"):
        return "Kept as a draft in Gmail."
    return "Its draft is still in Gmail." if step.facts.get("draft_remains") else ""


def _unused_plan(job: Job) -> bool:
    return job.kind is not JobKind.SEND and job.ending == "expired" and "reasons" not in job.facts
