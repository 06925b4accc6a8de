"""The one path from staging an act to running it: who must agree, and who runs it.

An item starts running only in `_start`, in the same transaction that found it allowed to.
"""

import hashlib
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import Literal, Protocol

from mailward import clock
from mailward.errors import Conflict, Invalid, LimitReached, NotAllowed, NotFound, not_found
from mailward.jobs.review import Review
from mailward.jobs.worker import Run, Worker, problem_of
from mailward.jobs.workspace import Workspace
from mailward.store.database import DAY
from mailward.store.records import BY_RULES, Facts, Job, JobKind, NewStep, Phase, StepState

Channel = Literal["page", "terminal", "client"]
Watch = Callable[[Job], Awaitable[None]]

MAX_PREPARED, MAX_WAITING = 200, 50
_POLL_SECONDS = 0.1
REJECTION_LASTS_SECONDS = 3600
_OWN_WORK_SECONDS = 40  # clients give up on a call after about a minute
_HOLD_SECONDS = 90  # a tab in the background may report only once a minute


class JobHandler(Protocol):
    """One kind of thing that may need the owner."""

    def reasons(self, item: Job) -> Sequence[str]:
        """Why a person must decide; none if the rules suffice. Raises if the rules forbid it."""

    def admit(self, item: Job, by_person: bool) -> None:
        """Check the rules and charge the budgets, inside the transaction that starts it."""

    async def perform(self, run: Run) -> None: ...

    async def review(self, item: Job) -> Review: ...


def digest_of(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Approvals:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._items = work.store.items
        self._audit = work.store.audit
        self._runner = Worker(work)
        self.acts: dict[JobKind, JobHandler] = {}

    def stage(
        self,
        kind: JobKind,
        facts: Facts,
        steps: Sequence[NewStep],
        content: object,
        digest: str = "",
    ) -> Job:
        """Store an act, or return the open item that has the same `content`."""
        work = self._work
        key = digest_of(kind, work.staging.fence, work.staging.tool_set, content)
        with work.store.database.transaction():
            for twin in self._items.with_content(work.address, key):
                if twin.undecided or kind is not JobKind.SEND:
                    return twin
            if self._items.count(work.address, Phase.PREPARED) >= MAX_PREPARED:
                raise _too_many(MAX_PREPARED, "prepared")
            return self._items.add(
                account=work.address,
                kind=kind,
                staging=work.staging,
                digest=digest or digest_of(work.address, key),
                content_key=key,
                lifetime=self._lifetime,
                facts=facts,
                steps=steps,
            )

    def get(self, item_id: str, kinds: Collection[JobKind], name: str = "item") -> Job:
        """An item of another account, or from outside the fence, does not exist."""
        with suppress(NotFound):
            if self._items.account_of(item_id) == self._work.address:
                item = self._items.get(item_id)
                if item.kind in kinds and self._in_view(item):
                    return item
        raise not_found(name)

    def recent(self, *kinds: JobKind, seconds: float = DAY) -> list[Job]:
        return list(filter(self._in_view, self._items.recent(kinds, seconds, self._work.address)))

    def request(self, item: Job) -> Job:
        """The model's go-ahead: run it if the rules allow that, else wait for the owner."""
        with self._work.store.database.transaction():
            item = self._items.get(item.id)
            if item.phase in (Phase.RUNNING, Phase.CLOSED):
                return item
            self._require_running_allowed(item)
            if item.phase is Phase.STALLED:
                run = self._start(item, item.approver)
            elif item.facts.get("question"):
                return item
            elif reasons := self.acts[item.kind].reasons(item):
                self._require_not_rejected(item)
                return self.make_wait(item, reasons)
            else:
                self.acts[item.kind].admit(item, by_person=False)
                run = self._start(item, BY_RULES)
        return self._launch(run)

    def approve(
        self,
        item: Job,
        digest: str,
        channel: Channel,
        skip: Collection[int] = (),
        choice: str = "",
    ) -> Job:
        """A person's yes to what `digest` stands for. `skip`: positions that they unticked."""
        self.require_channel(channel)
        with self._work.store.database.transaction():
            item = self._items.get(item.id)
            require_digest(item, digest)
            if not item.decidable:
                raise Conflict(f"This is already {item.state}.", "Nothing more was done.")
            self._require_running_allowed(item)
            offered = dict((item.facts.get("question") or {}).get("choices", ()))
            if choice and choice not in offered:
                raise Invalid("That is not one of Google's choices.", "Pick one that is offered.")
            if skip:
                self._leave_out(item, skip)
            item = self._items.update(item, {"choice": choice})
            if item.kind is JobKind.SEND and StepState.PENDING not in item.counts:
                return self.reject(item, channel)
            self.acts[item.kind].admit(item, by_person=True)
            self._record(item, "approve", channel)
            run = self._start(item, channel)
        return self._launch(run)

    def reject(self, item: Job, channel: Channel, note: str = "") -> Job:
        with self._work.store.database.transaction():
            item = self.end(item, "rejected", StepState.REJECTED, channel)
            return self._items.update(item, {"note": note}) if note else item

    def cancel(self, item: Job) -> Job:
        """Withdraw whatever has not begun. A message that is in flight cannot be called back."""
        with self._work.store.database.transaction():
            item = self._items.get(item.id)
            if item.ending == "cancelled":
                return item
            if item.phase is Phase.RUNNING and StepState.PENDING in item.counts:
                for step in self._items.steps(item):
                    if step.state is StepState.PENDING:
                        self._items.update_step(item, step, StepState.CANCELLED)
                self._record(item, "cancel", "cancelled")
                return self._items.update(item, ending="cancelled")
            return self.end(item, "cancelled", StepState.CANCELLED, "model")

    def end(
        self, item: Job, ending: str, rest: StepState, by: str, skip: Collection[int] = ()
    ) -> Job:
        with self._work.store.database.transaction():
            item = self._items.get(item.id)
            if not item.decidable:
                raise Conflict(f"This is already {item.state}.", "It was left as it is.")
            if skip:
                self._leave_out(item, skip)
            self._record(item, "cancel" if by == "model" else "reject", f"{rest} ({by})")
            self._items.close(item.id, ending, rest)
            return self._items.get(item.id)

    def hold(self, item: Job) -> None:
        """The owner has it open, so it does not expire just yet."""
        until = clock.now() + _HOLD_SECONDS
        with self._work.store.database.transaction(durable=False):
            item = self._items.get(item.id)
            if item.phase is not Phase.CLOSED and item.expires < until:
                self._items.update(item, expires=until)

    def issue_nonce(self, item: Job) -> str:
        """For the client channel: good for one answer about this item, and replaces any other."""
        nonce = secrets.token_urlsafe(24)
        self._items.update(item, nonce=digest_of(nonce, item.digest))
        return nonce

    def answer(self, item: Job, nonce: str, approve: bool | None) -> Job:
        """Take the client's answer. Anything but an explicit one only uses up the nonce."""
        self.require_channel("client")
        genuine = self._items.spend_nonce(item, digest_of(nonce, item.digest))
        item = self._items.get(item.id)
        if not genuine or approve is None or item.phase is not Phase.WAITING:
            return item
        if approve:
            return self.approve(item, item.digest, "client")
        return self.reject(item, "client")

    async def wait(
        self, item: Job, seconds: float, watch: Watch | None = None, since: float | None = None
    ) -> Job:
        """Until it has ended, for at most `seconds`; work that is under way gets longer."""
        started = since or time.monotonic()
        while True:
            item = self._items.get(item.id)
            if watch:
                await watch(item)
            patience = {
                Phase.WAITING: 0 if item.facts.get("problem") else seconds,
                Phase.RUNNING: max(seconds, _OWN_WORK_SECONDS),
            }
            if time.monotonic() - started >= patience.get(item.phase, 0):
                return item
            await self._runner.pause(item, _POLL_SECONDS)

    async def finish(self, item: Job, watch: Watch | None = None) -> Job:
        """For the owner's commands, which have no client to keep waiting."""
        while item.phase is Phase.RUNNING:
            item = await self.wait(item, 0, watch)
        return item

    def raise_problem(self, item: Job) -> None:
        """If the rules or the provider stopped an item before it did anything, say why."""
        untouched = not {StepState.DONE, StepState.UNKNOWN} & set(item.counts)
        if untouched and item.phase is not Phase.RUNNING and (problem := problem_of(item.facts)):
            raise problem

    def require_channel(self, channel: Channel) -> None:
        if channel not in self._work.rules().approval.channels:
            raise NotAllowed(
                f"Approving through the {channel} is switched off.",
                "Use a channel that approval.channels lists in config.toml.",
            )

    async def close(self) -> None:
        await self._runner.close()

    @property
    def _lifetime(self) -> float:
        return self._work.rules().approval.expires_minutes * 60

    def _in_view(self, item: Job) -> bool:
        fence = self._work.staging.fence
        return not fence or item.staging.fence.casefold() == fence.casefold()

    def _require_running_allowed(self, item: Job) -> None:
        if item.kind is not JobKind.QUESTION:
            self._work.stop_if_dry_run(state=item.state)
            self._work.stop_if_paused()

    def _require_not_rejected(self, item: Job) -> None:
        """The owner is not asked again about what they have just rejected."""
        if item.kind is JobKind.SEND:
            return  # the outbox judges each message on its own
        for other in self._items.recent([item.kind], REJECTION_LASTS_SECONDS, item.account):
            if other.digest == item.digest and StepState.REJECTED in other.counts:
                note = other.facts.get("note")
                hint = f"Their note: {note}" if note else "Ask them what should change."
                raise Conflict("The owner has rejected this.", hint)

    def make_wait(self, item: Job, reasons: Sequence[str]) -> Job:
        if item.phase is Phase.PREPARED:
            if self._items.count(item.account, Phase.WAITING) >= MAX_WAITING:
                raise _too_many(MAX_WAITING, "waiting for the owner")
            self._record(item, "ask", "waiting")
        facts = {"reasons": list(reasons), "problem": None}
        return self._items.update(item, facts, phase=Phase.WAITING)

    def _leave_out(self, item: Job, positions: Collection[int]) -> None:
        if item.kind is not JobKind.SEND:
            raise Invalid("Only messages of a send can be left out.", "Approve or reject it whole.")
        for step in self._items.steps(item):
            if step.position in positions and step.state is StepState.PENDING:
                self._items.update_step(item, step, StepState.REJECTED)
                self._audit.record_item(item, "reject", "unticked", step.facts)

    def _start(self, item: Job, approver: str) -> Run:
        expires = item.expires if item.phase is Phase.STALLED else clock.now() + self._lifetime
        item = self._items.update(
            item, {"problem": None}, approver=approver, nonce="", expires=max(expires, item.expires)
        )
        return Run(self._work, item, self._items.lease(item))

    def _launch(self, run: Run) -> Job:
        self._runner.launch(run, self.acts[run.item.kind].perform)
        return self._items.get(run.item.id)

    def _record(self, item: Job, action: str, outcome: str) -> None:
        if item.kind is not JobKind.SEND:
            self._audit.record_item(item, action, outcome)
            return
        for step in self._items.steps(item):
            if step.state is StepState.PENDING:
                self._audit.record_item(item, action, outcome, step.facts)


def require_digest(item: Job, digest: str) -> None:
    if digest != item.digest:
        raise Invalid(
            "The digest does not match what was prepared. Nothing was done.",
            "Use the digest that came with this id.",
        )


def _too_many(most: int, what: str) -> LimitReached:
    return LimitReached(
        f"{most} items are already {what}.", "Cancel some, or wait until they are decided."
    )
