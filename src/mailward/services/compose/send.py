"""The one way that mail leaves: stage the exact bytes, get a decision, then deliver them."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import asdict

from mailward.config import Capability
from mailward.errors import Conflict, Invalid, NotAllowed
from mailward.jobs.engine import Engine, digest_of, require_digest
from mailward.jobs.records import Job, JobKind, NewStep, Phase, Step, StepState
from mailward.jobs.review import Review
from mailward.jobs.worker import Run
from mailward.jobs.workspace import Workspace
from mailward.mail.composing import ComposeRequest, stamp
from mailward.mail.types import SEND_MARK
from mailward.plural import counted
from mailward.policy.recipients import all_trusted, check_recipients
from mailward.providers.writes import Sender
from mailward.services.compose.composer import Composed, Composer, newcomers
from mailward.services.compose.delivery import Delivery, require_no_twin, require_not_rejected
from mailward.services.compose.drafts import Drafts
from mailward.services.compose.review import SendReviewer


class Outbox:
    def __init__(
        self,
        work: Workspace,
        engine: Engine,
        letters: Composer,
        drafts: Drafts,
        sender: Sender | None,
    ) -> None:
        self._work = work
        self._jobs = work.jobs
        self._engine = engine
        self._letters = letters
        self._delivery = Delivery(work, drafts, sender)
        self.reviewer = SendReviewer(work)

    async def prepare(
        self, letters: Sequence[ComposeRequest], **facts: object
    ) -> tuple[Job, list[Composed]]:
        """Sends nothing. `facts` are stored with the item, for the tool set that staged it."""
        work = self._work
        work.permissions.require(Capability.SEND)
        if len(letters) > 1:
            work.permissions.require(Capability.BULK_SEND)
        composed = await self._letters.compose_all(letters)
        await self._check(composed)
        steps = [_step(each) for each in composed]
        for step in steps:
            self._delivery.sender.check(step.content or b"")
        sealed = [(hashlib.sha256(step.content or b"").hexdigest(), step.facts) for step in steps]
        content = [(step.fingerprint, step.facts["draft"]) for step in steps]
        title = f"Send {counted(len(steps), 'message')}"
        with work.store.database.transaction():
            job = self._engine.stage(
                JobKind.SEND,
                {"title": title, **facts},
                steps,
                content=[content, facts],
                digest=digest_of(work.address, sealed),
            )
            for stored in self._pending(job):
                require_no_twin(work, job, stored, grant=True)
                require_not_rejected(work, stored)
                work.store.audit.record_item(job, "prepare", job.state, stored.facts)
        return job, composed

    def get(self, send_id: str) -> Job:
        return self._engine.get(send_id, [JobKind.SEND], "send")

    async def confirm(self, send_id: str, digest: str) -> Job:
        """The digest shows which message the model means. It is no proof of anyone's consent."""
        self._work.permissions.require(Capability.SEND)
        job = self.get(send_id)
        require_digest(job, digest)
        if sum(job.counts.values()) > 1:
            self._work.permissions.require(Capability.BULK_SEND)
        return self._engine.request(await self.look_in_sent(job))

    async def recent(self) -> list[Job]:
        return [await self.look_in_sent(job) for job in self._engine.recent(JobKind.SEND)]

    async def look_in_sent(self, job: Job) -> Job:
        return await self._delivery.settle(job)

    def cancel(self, send_id: str) -> Job:
        return self._engine.cancel(self.get(send_id))

    def messages(self, job: Job) -> list[Step]:
        return self._jobs.steps(job)

    def reasons(self, job: Job) -> Sequence[str]:
        if job.phase is Phase.PREPARED:  # it may have been staged before its twin was rejected
            for step in self._pending(job):
                require_not_rejected(self._work, step)
        self.admit(job, by_person=False)
        return self._why_a_person(job)

    def _why_a_person(self, job: Job) -> Sequence[str]:
        rules = self._work.rules().send
        letters = [step.facts for step in self._pending(job)]
        if any(letter["masked"] for letter in letters):
            return ["It quotes, forwards or attaches mail with a one-time code or sign-in link."]
        trusted = all(
            all_trusted(letter["recipients"], rules) and not letter["carries_more"]
            for letter in letters
        )
        return [] if trusted or rules.unattended else ["Mail leaves only with your approval."]

    def admit(self, job: Job, by_person: bool) -> None:
        """An early answer only: each message is checked again, and charged, as it is claimed."""
        pending = self._pending(job)
        for step in pending:
            check_recipients(step.facts["recipients"], self._work.rules().send)
        self._work.budgets.check("send", len(pending))

    async def perform(self, run: Run) -> None:
        await self._delivery.deliver(run, self._why_a_person)

    async def review(self, job: Job) -> Review:
        return await self.reviewer.review(job)

    def _pending(self, job: Job) -> list[Step]:
        return [step for step in self._jobs.steps(job) if step.state is StepState.PENDING]

    async def _check(self, composed: Sequence[Composed]) -> None:
        if len({each.send_key for each in composed}) < len(composed):
            raise Conflict("Two of the messages are identical.", "Give each once.")
        if not all(each.recipients for each in composed):
            raise Invalid("A message has no recipient.", "Give `to`, or `in_reply_to`.")
        # A draft that the owner wrote may name any sender; Gmail would replace it unseen.
        senders = {each.message.sender.key for each in composed if each.draft} - {""}
        if senders and senders - {one.address.key for one in await self._work.directory.aliases()}:
            raise NotAllowed("The draft's sender is not a verified alias.", "Give `from`.")


def _step(composed: Composed) -> NewStep:
    message, draft = composed.message, composed.draft
    facts = {
        **composed.record,
        "thread_id": composed.thread_id,
        "masked": composed.masked,
        "carries_more": bool(
            message.files or message.forwards or newcomers(message, composed.parent)
        ),
        "parent": composed.parent and asdict(composed.parent),
        "draft": draft and asdict(draft.ref),
        "revises": draft is not None and draft.raw != composed.raw,
    }
    return NewStep(facts, stamp(composed.raw, SEND_MARK, secrets.token_hex(16)), composed.send_key)
