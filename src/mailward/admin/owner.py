"""What only the owner can do, on the page or at the terminal. No tool reaches this module."""

from collections.abc import Callable, Collection
from dataclasses import replace

from mailward.errors import AnswerLost, Conflict, Invalid, MailwardError, NotFound
from mailward.jobs.approvals import Channel, Watch, require_digest
from mailward.jobs.prompts import question_of
from mailward.jobs.review import Answered, Outcome, Review
from mailward.jobs.worker import problem_of
from mailward.mail.outgoing.inspection import inspect
from mailward.mail.types import Part
from mailward.services.account import AccountServices
from mailward.services.organize.undo import Undone
from mailward.store import Store
from mailward.store.database import DAY, RETENTION
from mailward.store.records import Grant, Job, JobKind, Phase, Step, StepState

_DECIDABLE = [kind for kind in JobKind if kind is not JobKind.EDIT]


class OwnerService:
    """Works on the items of every account and process, each under the terms of its staging."""

    def __init__(
        self, store: Store, open_services: Callable[[str, Grant], AccountServices]
    ) -> None:
        self._store = store
        self._open_services = open_services

    def items(self) -> list[Job]:
        """Newest first: all that are open or unsettled, and the last day's finished ones."""
        recent = self._store.items.recent(_DECIDABLE, DAY)
        return [item for item in recent if item.state != "planned" and not _unused_plan(item)]

    def waiting(self) -> list[Job]:
        """Those that the owner has been asked about, oldest first."""
        asked = (Phase.WAITING, Phase.STALLED)
        return [item for item in reversed(self.items()) if item.phase in asked]

    def get(self, item_id: str) -> Job:
        try:
            return self._store.items.get(item_id.strip().lower())
        except NotFound:
            raise NotFound(
                f"There is no item {item_id!r}.", "`mailward outbox` lists them."
            ) from None

    def steps(self, item: Job) -> list[Step]:
        return self._store.items.steps(item)

    def outcomes(self, item: Job) -> list[Outcome]:
        if item.kind is not JobKind.SEND:
            return []
        return [
            Outcome(
                *(step.position, item.state_of(step)),
                *(step.facts["recipients"], step.facts["subject"], _note_on(item, step)),
            )
            for step in self.steps(item)
        ]

    def file(self, item: Job, position: int, index: int) -> Part:
        """An attachment of a message that has not left, as it is stored."""
        for step in self._store.items.steps(item, position) if item.kind is JobKind.SEND else []:
            raw = self._store.items.content(item, step)
            if raw and (files := inspect(raw).files[index : index + 1]):
                return files[0]
        raise NotFound("That file is not stored any more.")

    async def look_in_sent(self, item: Job) -> Job:
        if item.kind is not JobKind.SEND or StepState.UNKNOWN not in item.counts:
            return item
        return await self._services(item).outbox.look_in_sent(item)

    def require_channel(self, item: Job, channel: Channel) -> None:
        self._services(item).approvals.require_channel(channel)

    async def review(self, item: Job) -> Review:
        if item.kind is JobKind.EDIT:
            raise Invalid("That change needed no approval.", "`mailward undo` can take it back.")
        review = await self._services(item).approvals.acts[item.kind].review(item)
        reasons = review.reasons or tuple(item.facts.get("reasons", ()))
        return replace(review, reasons=reasons, question=question_of(item.facts))

    def google_will_ask(self, item: Job) -> bool:
        """If so, the owner must be told that approving also answers Google with "allow once"."""
        return self._services(item).asks

    async def answered(self, item: Job, position: int) -> Answered | None:
        steps = self._store.items.steps(item, position) if item.kind is JobKind.SEND else []
        return await self._services(item).outbox.reviewer.answered(steps[0]) if steps else None

    def hold(self, item: Job) -> None:
        self._services(item).approvals.hold(item)

    def approve(
        self,
        item: Job,
        digest: str,
        channel: Channel,
        skip: Collection[int] = (),
        choice: str = "",
    ) -> Job:
        """Starts the work at once, in this process, and returns while it runs."""
        return self._services(item).approvals.approve(item, digest, channel, skip, choice)

    async def finish(self, item: Job, watch: Watch | None = None) -> Job:
        return await self._services(item).approvals.finish(item, watch)

    def reject(self, item: Job, channel: Channel, note: str = "") -> Job:
        return self._services(item).approvals.reject(item, channel, note)

    async def keep_as_drafts(self, item: Job, digest: str, skip: Collection[int] = ()) -> Job:
        """Instead of sending. It works for a day after the item has expired, too."""
        services, items = self._services(item), self._store.items
        require_digest(item, digest)
        if item.kind is not JobKind.SEND:
            raise Invalid("Only messages can be kept as drafts.")
        if denial := self.obstacle_to_drafts(item):
            raise Invalid(denial, "Copy the text from this page instead.")
        with self._store.database.transaction():
            if items.get(item.id).phase is not Phase.CLOSED:
                services.approvals.end(item, "rejected", StepState.KEPT, "page", skip)
            steps = [step for step in self.keepable(item) if step.position not in skip]
            if not steps:
                raise Conflict(
                    "No message that can be kept as a draft is ticked.", "Nothing was done."
                )
        for step in steps:
            await self._keep(services, item, step)
        return items.get(item.id)

    def keepable(self, item: Job) -> list[Step]:
        """The messages that have not left, are still stored, and are not yet drafts."""
        if item.kind is not JobKind.SEND:
            return []
        return [
            step
            for step in self.steps(item)
            if step.state in (StepState.PENDING, StepState.EXPIRED, StepState.KEPT)
            and not step.facts.get("kept")
            and self._store.items.content(item, step) is not None
        ]

    def obstacle_to_drafts(self, item: Job) -> str:
        if self._services(item).can_draft:
            return ""
        return "Google has not granted this account's login the right to save drafts."

    def settle(self, item: Job, sent: bool, position: int | None = None) -> list[Step]:
        """The owner's word on messages that are unknown. It never sends anything."""
        items = self._store.items
        with self._store.database.transaction():
            unknown = [
                step for step in items.steps(item, position) if step.state is StepState.UNKNOWN
            ]
            if item.kind is not JobKind.SEND or not unknown:
                raise Conflict(
                    "No message there is unknown.", "`mailward outbox` shows the states."
                )
            for step in unknown:
                items.update_step(item, step, StepState.DONE if sent else StepState.FAILED)
                outcome = "sent" if sent else "not sent"
                self._store.audit.record_item(item, "settle", outcome, step.facts)
        return unknown

    def undoable(self) -> list[Job]:
        """Newest first."""
        return [
            item
            for item in self._store.items.recent(
                [JobKind.CHANGE, JobKind.EDIT, JobKind.FILTER], RETENTION
            )
            if item.counts.keys() & {StepState.DONE, StepState.UNKNOWN}
            and not (item.facts.get("undone") or item.facts.get("undoes"))
        ]

    async def undo(self, item: Job) -> Undone:
        """The result may be `waiting`, where taking a change back would itself hide mail."""
        return await self._open_services(item.account, item.staging.for_owner()).undo.undo(item.id)

    async def _keep(self, services: AccountServices, item: Job, step: Step) -> None:
        items = self._store.items
        with self._store.database.transaction():  # so that two clicks cannot make two drafts
            raw = items.content(item, step)
            if raw is None or items.steps(item, step.position)[0].facts.get("kept"):
                return
            items.update_step(item, step, StepState.KEPT, kept=True)
        try:
            draft_id = await services.drafts.keep(raw, step.facts)
        except MailwardError as error:
            items.update_step(item, step, StepState.KEPT, kept=isinstance(error, AnswerLost))
            raise
        items.update_step(item, step, StepState.KEPT, draft_id=draft_id)
        self._store.audit.record_item(item, "keep as draft", "done", step.facts)

    def _services(self, item: Job) -> AccountServices:
        return self._open_services(item.account, item.staging)


def _note_on(item: Job, step: Step) -> str:
    if step.state is StepState.UNKNOWN:
        match = " A message in Sent is probably this one." if step.facts.get("probable") else ""
        return (
            f"Gmail's answer was lost, so it may have left.{match} Look in Sent, then run"
            f" `mailward settle {item.id} --sent` or `--not-sent`."
        )
    if problem := problem_of(step.facts):
        return problem.message
    if step.facts.get("kept"):
        return "Kept as a draft in Gmail."
    return "Its draft is still in Gmail." if step.facts.get("draft_remains") else ""


def _unused_plan(item: Job) -> bool:
    return (
        item.kind is not JobKind.SEND and item.ending == "expired" and "reasons" not in item.facts
    )
