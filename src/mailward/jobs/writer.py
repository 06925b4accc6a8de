"""The write gate: the only holder of a provider's write methods and of its Sender.

The write methods belong to a `Claim`, and only `Writer.claim` makes one. Its transaction is on
disk before the request starts, so a crash leaves a step either untouched or claimed.
A write to mail takes what it sends, and the ids that it may touch, from the step as it was stored.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar, cast

from mailward import clock
from mailward.config import Capability, snapshot
from mailward.errors import (
    AnswerLost,
    AuthFailed,
    Conflict,
    DailyQuotaSpent,
    Invalid,
    MailwardError,
    NotAllowed,
    NotBegun,
    NotFound,
    RateLimited,
    SendingLimit,
)
from mailward.jobs import one_click
from mailward.jobs.context import Blocked, JobContext
from mailward.jobs.duplicates import claimant_lock, require_no_duplicate
from mailward.jobs.kinds import (
    DeleteStep,
    ListStep,
    MessageStep,
    Problem,
    RelabelStep,
    StepPayload,
    WakeStep,
)
from mailward.jobs.records import Job, Phase, S, Step, StepState
from mailward.jobs.sending import send_check
from mailward.mail.composing import redated
from mailward.mail.types import Filter, Label
from mailward.policy.budgets import BudgetName
from mailward.providers.protocol import DraftRef, Reader, Ref, supported
from mailward.providers.writes import (
    Deleter,
    DraftEditor,
    DraftWriter,
    FilterWriter,
    Labeler,
    Sender,
    SentMatch,
)
from mailward.view.fence import draft_key

T = TypeVar("T")
Cost = tuple[BudgetName, int]

_DATE_HOLDS_SECONDS = 60
_NOT_YET = (RateLimited, SendingLimit, DailyQuotaSpent, NotBegun, AuthFailed, Blocked)
"""Refusals that say nothing against the step itself, which stays pending."""


@dataclass(frozen=True)
class Lease:
    """The right to claim a job's steps."""

    job: Job
    token: str
    needs: Collection[Capability]


class Writer:
    def __init__(self, context: JobContext, mailbox: Reader, sender: Sender | None) -> None:
        self._context = context
        self._mailbox = mailbox
        self._sender = sender

    @contextmanager
    def claim(
        self,
        lease: Lease,
        step: Step[S],
        cost: Cost | None = None,
        check: Callable[[], object] | None = None,
        **intent: Any,
    ) -> Iterator["Claim[S]"]:
        """Claim a step, let the body write, and record how that turned out.

        `check` adds the kind's own rules to the transaction. `intent` is journalled in the step.
        """
        context, job = self._context, lease.job
        checks = [check] if check else []
        if isinstance(step.payload, MessageStep):
            cost = ("send", 1)
            checks.append(send_check(context, job, cast(Step[MessageStep], step)))
        with claimant_lock(context.store.home, job, step):
            try:
                claimed = self._admit(lease, step, cost, checks, intent)
            except (Conflict, NotAllowed) as error:
                with context.transaction():
                    pending = context.jobs.step(job, StepPayload, step.position).state == "pending"
                    if pending and not isinstance(error, Blocked):
                        context.record(job, step, StepState.FAILED, problem=Problem.of(error))
                raise
            claim = Claim(context, self._mailbox, self._sender, job, claimed)
            try:
                yield claim
            except MailwardError as error:
                self._record_error(job, step, cost, error, claim.wrote)
                raise
            else:
                claim.done()
            finally:
                claim.open = False

    def check_sendable(self, raw: bytes) -> None:
        """Refuse, before the owner is asked, what the provider could not send."""
        _required(self._sender).check(raw)

    async def preflight(self) -> None:
        """Do before a send is claimed whatever could fail or wait."""
        await _required(self._sender).preflight()

    async def find_sent(self, raw: bytes, claimed: float) -> SentMatch | None:
        """Look in Sent for a message whose answer was lost."""
        return await _required(self._sender).find_sent(raw, datetime.fromtimestamp(claimed, UTC))

    def _admit(
        self,
        lease: Lease,
        step: Step[S],
        cost: Cost | None,
        checks: Sequence[Callable[[], object]],
        intent: dict[str, Any],
    ) -> Step[S]:
        context, job = self._context, lease.job
        claimable = ("pending", "unknown") if job.traits.repeatable else ("pending",)
        with context.transaction(), snapshot():
            if not context.jobs.renew(job.id, lease.token):
                raise Blocked("This was interrupted, and the rest was not done here.")
            job = context.jobs.get(job.id)
            if job.ending:  # also for a step that was in flight then, and was refused for rate
                raise Blocked("It was cancelled.")
            if context.jobs.step(job, StepPayload, step.position).state not in claimable:
                raise Conflict("It was cancelled.")
            context.require_writes_allowed()
            context.require_timely(job, step.run_at)
            context.require_current_fence()
            for capability in set(lease.needs) - context.permissions.allowed:
                raise Blocked(context.permissions.denial(capability), "The rest was not done.")
            require_no_duplicate(context.jobs, job, step)
            for check in checks:
                check()
            if cost:
                self._refund(job, step, cost)  # so that a second attempt is not charged again
                context.budgets.spend(*cost, f"{job.id}/{step.position}")
            step = context.jobs.update_step(job, step, StepState.CLAIMED, **intent)
            if job.traits.itemized:
                context.log(job, job.kind, job.state_of(step), step)
            return step

    def _record_error(
        self, job: Job, step: Step[S], cost: Cost | None, error: MailwardError, wrote: bool
    ) -> None:
        context = self._context
        # A repeatable write may be several requests or tries, of which some have taken effect.
        is_repeat = step.state is StepState.UNKNOWN and job.traits.undoable
        in_part = is_repeat or (job.traits.repeatable and not isinstance(error, Invalid | NotFound))
        with context.transaction():
            job = context.jobs.get(job.id)
            closed = job.phase is Phase.CLOSED  # its lease lapsed while the request was out
            over = closed and (job.ending or not job.traits.resumes)
            if wrote or in_part or isinstance(error, AnswerLost):
                context.record(job, step, StepState.UNKNOWN)
            elif isinstance(error, _NOT_YET) and not over:
                if context.record(job, step, StepState.PENDING) and closed:
                    context.jobs.reopen(job)
                self._refund(job, step, cost)
            else:
                context.record(job, step, StepState.FAILED, problem=Problem.of(error))

    def _refund(self, job: Job, step: Step[S], cost: Cost | None) -> None:
        if cost:
            self._context.budget_usage.reduce_to(f"{job.id}/{step.position}", cost[0], 0)


@dataclass
class Claim(Generic[S]):
    """The right to make one step's write, until its `with` block ends. The fence still applies."""

    _context: JobContext
    _mailbox: Reader
    _sender: Sender | None
    job: Job
    step: Step[S]
    open: bool = True
    wrote: bool = False

    def done(self, **learnt: Any) -> None:
        """Record the step as done, with what was learnt. Leaving the block does so too."""
        if self.open:
            self.open = False
            self._context.record(self.job, self.step, StepState.DONE, **learnt)

    @asynccontextmanager
    async def or_look(self, look: Callable[[Job, Step[S]], Awaitable[bool]]) -> AsyncIterator[None]:
        """Let a lost answer in the block pass, if `look` finds the write and records it as done."""
        try:
            yield
        except AnswerLost:
            with suppress(MailwardError):
                if await look(self.job, self.step):
                    return
            raise

    async def send(self) -> Ref:
        """Submit the step's stored bytes. Only their Date may change, to when they leave."""
        thread_id = self._step_as(MessageStep).thread_id
        raw = self._context.jobs.content(self.job, self.step)
        assert raw is not None  # a claimed step keeps its content
        if clock.now() > self.job.created + _DATE_HOLDS_SECONDS:
            raw = redated(raw)
        return await self._write(_required(self._sender).send, raw, thread_id)

    async def save_draft(
        self, raw: bytes, thread_id: str, replacing: str = "", masked: bool = False
    ) -> DraftRef:
        if replacing:
            self._context.mail.require_own(replacing)
            ref = await self._write(self._as(DraftEditor).replace_draft, replacing, raw, thread_id)
        else:
            ref = await self._write(self._as(DraftWriter).create_draft, raw, thread_id)
        self._context.own.note_draft(ref.id, ref.message_id, draft_key(raw, thread_id), masked)
        return ref

    async def delete_draft(self, draft_id: str) -> None:
        self._context.mail.require_own(draft_id)
        await self._write(self._as(Deleter).delete_draft, draft_id)

    async def relabel(self, ids: Sequence[str], add: Sequence[str], remove: Sequence[str]) -> None:
        """Change the labels of those of the step's messages that the view still shows."""
        step = self.step.payload
        _require_among(ids, step.ids if isinstance(step, RelabelStep | WakeStep) else ())
        await self._context.mail.protect(*add, *remove)
        await self._write(self._as(Labeler).relabel, ids, add, remove)

    async def add_fence_label(self, sent_id: str) -> None:
        """Put the fence's label on a message that was sent under it."""
        if sent_id in self._context.own.sent():
            label_ids = await self._context.mail.label_ids()
            await self._write(self._as(Labeler).relabel, [sent_id], label_ids, ())

    async def delete_messages(self, ids: Sequence[str]) -> None:
        """Delete for good those of the step's messages that the view still shows."""
        _require_among(ids, self._step_as(DeleteStep).ids)
        await self._write(self._as(Deleter).delete_messages, ids)

    async def save_label(self, label: Label) -> Label:
        await self._context.mail.protect(label.id)
        return await self._write(self._as(Labeler).save_label, label)

    async def delete_label(self) -> None:
        self._context.mail.require_unfenced("Deleting a label")
        await self._write(self._as(Deleter).delete_label, self._step_as(DeleteStep).label_id)

    async def create_filter(self, rule: Filter) -> Filter:
        self._context.mail.require_unfenced("Working with filters")
        return await self._write(self._as(FilterWriter).create_filter, rule)

    async def delete_filter(self, filter_id: str) -> None:
        self._context.mail.require_unfenced("Working with filters")
        await self._write(self._as(Deleter).delete_filter, filter_id)

    async def one_click(self) -> bool:
        """Ask a list to stop, and return whether its host confirmed that."""
        return await self._write(one_click.post, self._step_as(ListStep).link)

    def _step_as(self, payload_type: type[T]) -> T:
        """Return the payload for a write that cannot be undone. Only a staged job may make one."""
        step, traits = self.step.payload, self.job.traits
        of_its_kind = traits.asks_owner and isinstance(step, traits.step)
        if not (of_its_kind and isinstance(step, payload_type)):
            raise RuntimeError("The claimed step does not cover this write.")
        return step

    def _as(self, protocol: Callable[..., T]) -> T:
        return supported(self._mailbox, protocol)

    async def _write(self, method: Callable[..., Awaitable[T]], *arguments: object) -> T:
        if self.wrote or not self.open:
            raise RuntimeError("A claim is good for one write.")
        result = await method(*arguments)
        self.wrote = True
        return result


def _require_among(ids: Collection[str], covered: Collection[str]) -> None:
    if not set(ids) <= set(covered):
        raise RuntimeError("The claimed step does not cover these messages.")


def _required(sender: Sender | None) -> Sender:
    if sender is None:
        raise NotAllowed("This account can no longer send.", "Tell the owner.")
    return sender
