"""What only the owner can do, on the page or at the terminal. No tool reaches this module."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import tzinfo
from zoneinfo import ZoneInfo

from mailward import clock
from mailward.admin.daemon import daemon_status
from mailward.admin.decisions import Decision, Verb, require_shown
from mailward.admin.outcomes import Outcome, is_later, label_of, list_outcome, outcome_of
from mailward.admin.wording import for_owner
from mailward.app import App
from mailward.config import Capability
from mailward.errors import Conflict, Invalid, MailwardError, NotFound
from mailward.jobs import recovery
from mailward.jobs.engine import Engine, Watch
from mailward.jobs.handler import Undone
from mailward.jobs.kinds import (
    KINDS,
    ChangePayload,
    DeleteStep,
    JobKind,
    ListStep,
    MessageStep,
    RelabelStep,
    StepPayload,
)
from mailward.jobs.records import Actor, Job, Phase, Step, StepState
from mailward.jobs.review import Answered, Review, sample_table
from mailward.mail.outgoing.inspection import inspect
from mailward.mail.types import Part
from mailward.policy.recipients import check_recipients
from mailward.providers.protocol import Detail
from mailward.services.compose.owner_edits import Fields, edit, fields_of
from mailward.services.compose.review import SendReviewer
from mailward.services.compose.schedule import in_words, retime
from mailward.services.open_account import OpenAccount
from mailward.services.organize.undo import can_be_undone
from mailward.services.organize.undo_planner import changed_messages
from mailward.store.database import DAY, RETENTION
from mailward.view.fetching import require_all


class OwnerService:
    """Works on the jobs of every account and process, each under its own grant."""

    def __init__(self, app: App) -> None:
        self._jobs = app.jobs
        self._settings = app.settings
        self._open_services = app.services

    def items(self) -> list[Job]:
        """Return all that are open or unsettled, and the last day's finished ones. Newest first."""
        recent = self._jobs.recent([kind for kind in KINDS if KINDS[kind].asks_owner], DAY)
        return [job for job in recent if job.state != "planned" and not _unused_plan(job)]

    def waiting(self) -> list[Job]:
        """Return those that the owner has been asked about, oldest first."""
        asked = (Phase.WAITING, Phase.STALLED)
        return [job for job in reversed(self.items()) if job.phase in asked and not is_later(job)]

    def obstacle(self, job: Job) -> str:
        """Return why today's settings would stop an open job. The write gate is what decides."""
        if not job.decidable:
            return ""
        try:
            services = self._services(job)
            context = services.context
            if job.traits.writes:
                context.require_writes_allowed()
            context.require_current_fence()
            for capability in sorted(services.engine.needs(job), key=list(Capability).index):
                context.permissions.require(capability)
            for step in self.messages(job):
                if step.state is StepState.PENDING:
                    check_recipients(step.payload.recipients, context.rules().send)
        except MailwardError as error:
            return for_owner(error.message)
        return ""

    def stopped(self) -> list[tuple[Job, str]]:
        """Return the scheduled jobs that today's settings would stop, each with the reason."""
        with suppress(MailwardError):  # rules can be changed while the database cannot be read
            later = filter(is_later, self.items())
            return [(job, why) for job in later if (why := self.obstacle(job))]
        return []

    def get(self, job_id: str) -> Job:
        try:
            return self._jobs.get(job_id.strip().lower())
        except NotFound:
            raise NotFound(
                f"There is no item {job_id!r}.", "`mailward outbox` lists them."
            ) from None

    def messages(self, job: Job) -> list[Step[MessageStep]]:
        """Return the messages of a send; none for any other job."""
        return self._jobs.steps(job, MessageStep) if job.kind is JobKind.SEND else []

    def outcomes(self, job: Job) -> list[Outcome]:
        if job.kind is JobKind.UNSUBSCRIBE:
            return [list_outcome(job, step) for step in self._jobs.steps(job, ListStep)]
        return [outcome_of(job, step) for step in self.messages(job)]

    def label_of(self, job: Job) -> str:
        undone = job.payload.undone and not self.can_undo(job)
        return "undone" if undone else label_of(job)

    def restored(self, job: Job) -> set[str]:
        """Return the ids of a change's messages that an undo has put back."""
        return {each for each, back in changed_messages(self._jobs, job).items() if back}

    def zone(self, job: Job) -> tzinfo | None:
        name = self._settings.current(job.account).time_zone
        return ZoneInfo(name) if name else None

    def mail_of(self, job: Job) -> list[str]:
        """Return the ids of the messages that a change or a deletion is about."""
        steps = (step.payload for step in self._jobs.steps(job, StepPayload))
        lists = (step.ids for step in steps if isinstance(step, RelabelStep | DeleteStep))
        return list(dict.fromkeys(each for ids in lists for each in ids))

    async def table_of(self, job: Job, ids: Sequence[str]) -> tuple[tuple[str, ...], ...]:
        """Return headings and a row for each of those messages that still exists."""
        fetched = await self._services(job).context.mail.get_messages(ids, Detail.HEADERS)
        return sample_table(list(require_all(fetched).values()))

    def editable(self, job: Job, position: int) -> Fields:
        return fields_of(self._services(job).context, job, position)

    def file(self, job: Job, position: int, index: int) -> Part:
        """Return an attachment of a message that has not left, as it is stored."""
        for step in self.messages(job)[position : position + 1]:
            raw = self._jobs.content(job, step)
            if raw and (files := inspect(raw).files[index : index + 1]):
                return files[0]
        raise NotFound("That file is not stored any more.")

    async def look_in_sent(self, job: Job) -> Job:
        if not job.traits.itemized or StepState.UNKNOWN not in job.counts:
            return job
        return await self._engine(job).look(job)

    def require_channel(self, job: Job, by: Actor) -> None:
        self._engine(job).require_channel(by)

    async def review(self, job: Job) -> Review:
        if not job.traits.asks_owner:
            raise Invalid("That change needed no approval.", "`mailward undo` can take it back.")
        return await self._engine(job).review(job)

    def google_will_ask(self, job: Job) -> bool:
        """Return whether approving also answers Google with "allow once", which must be said."""
        return self._services(job).asks

    async def answered(self, job: Job, position: int) -> Answered | None:
        for step in self.messages(job)[position : position + 1]:
            return await SendReviewer(self._services(job).context).answered(step)
        return None

    async def newer(self, job: Job, position: int) -> list[Answered]:
        for step in self.messages(job)[position : position + 1]:
            return await SendReviewer(self._services(job).context).newer(step)
        return []

    async def decide(self, job: Job, decision: Decision, by: Actor) -> Job:
        """Carry out anything that a page can ask for, and return the job to show next."""
        require_shown(job, decision.digest)
        match decision.verb:
            case Verb.EDIT if decision.fields and decision.position is not None:
                self.require_channel(job, by)
                services = self._services(job)
                edit(services.context, services.engine, job, decision.position, decision.fields, by)
            case Verb.CANCEL if job.traits.asks_owner:
                self._engine(job).cancel(job, by)
            case Verb.APPROVE | Verb.MOVE | Verb.NOW | Verb.KEEP | Verb.REJECT:
                await self._conclude(job, decision, by)
            case Verb.FOUND | Verb.NOT_FOUND:
                self.settle(job, decision.verb is Verb.FOUND, by, decision.position)
            case Verb.AGAIN:
                self._jobs.update(self.try_again(job, by), note=decision.note)
            case Verb.UNDO:
                job = (await self.undo(job, by)).restoring or job
            case _:
                raise Invalid("No decision was given.", "Press one of the buttons.")
        return self._jobs.get(job.id)

    def times_in_words(self, job: Job) -> list[str]:
        """Return when a send's messages leave; nothing for a send at once."""
        return in_words(self._jobs, job, self.zone(job)) if job.kind is JobKind.SEND else []

    def daemon_warning(self, job: Job) -> str:
        """Return a warning if a job is timed and nothing will be running to do it."""
        snoozes = isinstance(job.payload, ChangePayload) and job.payload.snooze_until > clock.now()
        if not (snoozes or (job.payload.timed and job.decidable)):
            return ""
        daemon = daemon_status(self._services(job).context.store.home)
        return "" if daemon.running else f"{daemon.message} {daemon.cure}"

    def hold(self, job: Job) -> None:
        self._engine(job).hold(job)

    def approve(
        self,
        job: Job,
        digest: str,
        by: Actor,
        skip: Collection[int] = (),
        choice: str = "",
        seen: Collection[str] = (),
    ) -> Job:
        """Start the work in this process, and return while it runs."""
        return self._engine(job).approve(job, digest, by, skip, choice, seen)

    def can_try_again(self, job: Job) -> bool:
        if StepState.FAILED not in job.counts:
            return False
        return bool(recovery.failed_steps(self._services(job).context, job))

    def try_again(self, job: Job, by: Actor) -> Job:
        """Make the messages that have failed wait for a decision again. It sends nothing."""
        services = self._services(job)
        return recovery.try_again(services.context, services.engine, job, by)

    async def finish(self, job: Job, watch: Watch | None = None) -> Job:
        return await self._engine(job).finish(job, watch)

    def reject(self, job: Job, by: Actor, note: str = "") -> Job:
        return self._engine(job).reject(job, by, note)

    def keepable(self, job: Job) -> list[Step[MessageStep]]:
        """Return the messages that have not left, are still stored, and are not yet drafts."""
        ended = [StepState.FAILED] if self._jobs.get(job.id).phase is Phase.CLOSED else []
        return [
            step
            for step in self.messages(job)
            if step.state in (StepState.PENDING, StepState.EXPIRED, StepState.KEPT, *ended)
            and not step.payload.kept
            and self._jobs.content(job, step) is not None
        ]

    def obstacle_to_drafts(self, job: Job) -> str:
        if self._services(job).can_draft:
            return ""
        return "Google has not granted this account's login the right to save drafts."

    def settle(
        self, job: Job, sent: bool, by: Actor, position: int | None = None
    ) -> list[Step[MessageStep]]:
        """Take the owner's word on messages that are unknown, and return them. It sends nothing."""
        settled = recovery.settle(self._services(job).context, job, sent, by, position)
        return [step for step in self.messages(job) if step.position in settled]

    def undoable(self) -> list[Job]:
        """Return the changes that can be taken back, newest first."""
        kinds = [kind for kind in KINDS if KINDS[kind].undoable]
        return list(filter(self.can_undo, self._jobs.recent(kinds, RETENTION)))

    def can_undo(self, job: Job) -> bool:
        return can_be_undone(self._jobs, job)

    async def undo(self, job: Job, by: Actor, message_ids: Sequence[str] = ()) -> Undone:
        """Take a change back. That waits for a decision where it would itself hide mail."""
        services = self._open_services(job.account, job.grant.for_owner())
        return await recovery.undo(services.context, services.engine, job.id, by, message_ids)

    async def _conclude(self, job: Job, decision: Decision, by: Actor) -> None:
        """Send, keep or send back each message, or approve or reject any other job."""
        services, verb = self._services(job), decision.verb
        keep = decision.keep - decision.chosen
        if verb is Verb.KEEP:
            keep |= decision.chosen
        with services.context.transaction():
            job = self._jobs.get(job.id)
            require_shown(job, decision.digest)
            kept = [step for step in self.keepable(job) if step.position in keep]
            if verb is Verb.KEEP and not kept:
                raise Conflict(
                    "No message that can be kept as a draft is ticked.", "Nothing was done."
                )
            if kept:
                if denial := self.obstacle_to_drafts(job):
                    raise Invalid(denial, "Copy the text from this page instead.")
                services.context.require_writes_allowed()
            for step in kept:
                self._jobs.update_step(job, step, StepState.KEPT)
                services.context.log(job, "reject", f"kept ({by})", step, by)
            if decision.note:
                self._jobs.update(job, note=decision.note)
            if verb in (Verb.MOVE, Verb.NOW):
                retime(services.context, job, decision.when if verb is Verb.MOVE else None, by)
            if verb in (Verb.APPROVE, Verb.MOVE, Verb.NOW):
                steps = self._jobs.steps(job, StepPayload) if job.traits.itemized else ()
                skip = {step.position for step in steps} - decision.chosen
                self.approve(job, decision.digest, by, skip, decision.choice, decision.seen)
            elif verb is Verb.REJECT or job.phase is not Phase.CLOSED:
                self.reject(job, by)
        for step in kept:
            if await services.drafts.keep(job, step):
                services.context.log(job, "keep as draft", "done", step, by)

    def _services(self, job: Job) -> OpenAccount:
        return self._open_services(job.account, job.grant)

    def _engine(self, job: Job) -> Engine:
        return self._services(job).engine


def _unused_plan(job: Job) -> bool:
    return job.kind is not JobKind.SEND and job.ending == "expired" and not job.payload.reasons
