"""Leaves mailing lists, with one approval for all: by one click, by mail, or by a link.

The model names messages. Every address comes from their headers, and is shown only to the owner.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import quote

from mailward.config import Capability
from mailward.errors import Invalid, MailwardError, NotAllowed, NotFound, Unavailable, not_found
from mailward.jobs.context import Blocked, JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler
from mailward.jobs.kinds import JobKind, ListStep, ListWay, MailtoStep, SendPayload, StepPayload
from mailward.jobs.records import Actor, Job, NewStep, Step, StepState
from mailward.jobs.review import Entry, Review
from mailward.jobs.staging import digest_of
from mailward.jobs.worker import Run, retry_on_quota
from mailward.mail.composing import ComposeRequest
from mailward.mail.outgoing.inspection import inspect
from mailward.mail.reading.list_headers import Mailto, Ways, web_address
from mailward.mail.types import SPAM, Alias
from mailward.plural import counted
from mailward.providers.protocol import Detail
from mailward.services.compose.composer import Composer
from mailward.services.compose.delivery import Delivery
from mailward.services.compose.send import marked
from mailward.store.database import DAY, RETENTION
from mailward.view.fetching import require_all
from mailward.view.lists import ways_of
from mailward.view.safe import SafeMessage

MAX_LISTS = 50
_GRACE_SECONDS = 7 * DAY
_OPEN_TO_RETRY = (StepState.FAILED, StepState.EXPIRED, StepState.CANCELLED)


@dataclass(frozen=True)
class ListState:
    """All that the model learns about one list."""

    message_id: str
    state: str
    way: str = ""


class MailingLists:
    def __init__(self, context: JobContext, engine: Engine, letters: Composer) -> None:
        self._context = context
        self._engine = engine
        self._letters = letters

    async def request(self, message_ids: Sequence[str]) -> tuple[Job, list[ListState]]:
        """Ask the owner. Also return the messages that the job does not hold, and why.

        A list that the owner has lately decided on is not put to them again.
        """
        context, asked = self._context, list(dict.fromkeys(message_ids))
        context.permissions.require(Capability.UNSUBSCRIBE)
        found = require_all(await context.mail.get_messages(asked, Detail.HEADERS))
        if not found:
            raise not_found("message")
        if partial := [each.id for each in found.values() if each.partial_headers]:
            found = {**found, **require_all(await context.mail.get_messages(partial, Detail.FULL))}
        left_out = [ListState(each, "not_found") for each in asked if each not in found]
        steps: dict[str, NewStep[ListStep]] = {}
        for message in found.values():
            if not (step := await self._step(message)):
                left_out.append(ListState(message.id, "spam" if SPAM in message.labels else "none"))
            elif steps.setdefault(step.fingerprint, step) is not step:
                left_out.append(ListState(message.id, "duplicate"))
        if not steps:
            raise Invalid(
                "None of these messages offers a way to unsubscribe that can be used.",
                "Spam never does. Offer the owner a filter instead.",
            )
        context.require_writes_allowed(count=len(steps))
        decided = self._decided()
        for key, step in steps.items():
            if key in decided:
                state = list_state(*decided[key])
                left_out.append(ListState(step.payload.message_id, state, step.payload.way))
        if not (new := [step for key, step in steps.items() if key not in decided]):
            return decided[next(iter(steps))][0], left_out
        title = f"Unsubscribe from {counted(len(new), 'list')}"
        content = [(step.fingerprint, asdict(step.payload)) for step in new]
        payload = SendPayload(title=title, count=len(new))
        job = self._engine.stage(JobKind.UNSUBSCRIBE, payload, new, content)
        return self._engine.request(job), left_out

    async def resume(self, change_id: str) -> Job:
        self._context.permissions.require(Capability.UNSUBSCRIBE)
        job = self._engine.get(change_id, [JobKind.UNSUBSCRIBE], "change")
        return self._engine.request(await self._engine.look(job))

    def states(self, job: Job) -> list[ListState]:
        steps = self._context.jobs.steps(job, ListStep)
        return [
            ListState(one.payload.message_id, list_state(job, one), one.payload.way)
            for one in steps
        ]

    def way_of(self, message: SafeMessage) -> str:
        """Return the best way that its list offers; "" if there is none."""
        ways = ways_of(self._context.mail, message)
        offered = {"one_click": ways.one_click, "mail": ways.mailto, "link": ways.link}
        return next((way for way, is_offered in offered.items() if is_offered), "")

    def deadlines(self) -> Mapping[str, float]:
        """Return, by sender, when its mail should have stopped: a week after it was asked."""
        times: dict[str, float] = {}
        with suppress(Unavailable):  # reading goes on without the database
            for job in self._engine.recent(JobKind.UNSUBSCRIBE, seconds=RETENTION):
                for step in self._context.jobs.steps(job, ListStep, StepState.DONE):
                    if step.payload.way != "link":
                        times[step.payload.sender] = step.at + _GRACE_SECONDS
        return times

    def _decided(self) -> dict[str, tuple[Job, Step[ListStep]]]:
        recent = self._engine.recent(JobKind.UNSUBSCRIBE, seconds=self._context.lifetime)
        return {
            step.fingerprint: (job, step)
            for job in reversed(recent)
            for step in self._context.jobs.steps(job, ListStep)
            if not job.undecided and step.state not in _OPEN_TO_RETRY
        }

    async def _step(self, message: SafeMessage) -> NewStep[ListStep] | None:
        ways, sender = ways_of(self._context.mail, message), message.sender
        about: dict[str, Any] = {
            "message_id": message.id,
            "sender": sender.key if sender else "",
            "name": str(sender or "No sender"),
            "signer": ways.signer,
            "link": _link(ways),
        }
        if ways.mailto and not ways.one_click:
            with suppress(Invalid, NotAllowed, NotFound):  # the owner's rules; then it is a link
                return await self._letter(message, ways.mailto, about)
        if not about["link"]:
            return None
        way: ListWay = "one_click" if ways.one_click else "link"
        step = ListStep(way=way, subject=about["name"], **about)
        return NewStep(step, fingerprint=digest_of(way, step.link))

    async def _letter(
        self, message: SafeMessage, mailto: Mailto, about: Mapping[str, Any]
    ) -> NewStep[ListStep]:
        context = self._context
        context.permissions.require(Capability.SEND)
        aliases = [] if context.mail.traits.rewrites_drafts else await context.mail.aliases()
        letter = ComposeRequest(
            to=[mailto.recipient],
            subject=mailto.subject,
            body=mailto.body,
            sender=_subscribed_as(message, aliases),
            plain_only=True,
            signature=False,
        )
        (composed,) = await self._letters.compose_all([letter])
        if composed.masked:
            raise Invalid("Its text looks like a one-time code.")
        raw = marked(composed.raw)
        self._engine.writer.check_sendable(raw)
        step = MailtoStep(recipients=composed.recipients, subject=composed.shown.subject, **about)
        return NewStep(step, raw, composed.send_key)


class UnsubscribeHandler(JobHandler):
    def __init__(self, context: JobContext, engine: Engine) -> None:
        self._context = context
        self._delivery = Delivery(context, engine)

    def needs(self, job: Job) -> set[Capability]:
        sends = self._context.jobs.steps(job, MailtoStep, StepState.PENDING)
        return super().needs(job) | ({Capability.SEND} if sends else set())

    def approval_reasons(self, job: Job) -> Sequence[str]:
        self.reserve(job, Actor.RULES)
        return ()

    def reserve(self, job: Job, by: Actor) -> None:
        if sends := self._context.jobs.steps(job, MailtoStep, StepState.PENDING):
            self._context.budgets.check("send", len(sends))

    async def execute(self, run: Run) -> None:
        context, steps = self._context, run.open_steps(ListStep)
        ids = [step.payload.message_id for step in steps]

        async def still_usable() -> set[str]:  # mail may have gone to Spam, or out of the fence
            found = require_all(await context.mail.get_messages(ids, Detail.LABELS))
            return {each.id for each in found.values() if SPAM not in each.labels}

        usable = await retry_on_quota(still_usable)
        for step in steps:
            if context.jobs.step(run.job, ListStep, step.position).state is not StepState.PENDING:
                continue
            if step.payload.message_id not in usable:
                context.record(run.job, step, StepState.CANCELLED)
            elif step.payload.way == "link":
                context.record(run.job, step, StepState.DONE)
            elif step.payload.way == "one_click":
                await self._click(run, step)
        await self._delivery.deliver(run)

    async def look(self, job: Job, step: Step[StepPayload]) -> None:
        if isinstance(step.payload, MailtoStep):
            letter = self._context.jobs.step(job, MailtoStep, step.position)
            await self._delivery.look_in_sent(job, letter)
        else:  # nothing can tell whether the request arrived
            self._context.record(job, step, StepState.DONE, unconfirmed=True)

    async def review(self, job: Job) -> Review:
        steps = self._context.jobs.steps(job, ListStep, StepState.PENDING)
        return Review(job, job.payload.title, entries=tuple(self._entry(job, one) for one in steps))

    async def _click(self, run: Run, step: Step[ListStep]) -> None:
        try:
            with run.claim(step) as claim:
                claim.done(unconfirmed=not await claim.one_click())
        except MailwardError as error:  # one list's failure is recorded, and stops no other
            stored = self._context.jobs.step(run.job, ListStep, step.position)
            if isinstance(error, Blocked) or stored.state is StepState.PENDING:
                raise

    def _entry(self, job: Job, step: Step[ListStep]) -> Entry:
        of, raw = step.payload, self._context.jobs.content(job, step)
        signed = f"Signed by {of.signer}." if of.signer else "Not signed."
        target = web_address(of.link)
        if raw:
            letter = inspect(raw)
            lines = [
                f"{signed} Sends this mail to {of.recipients[0]}, from {letter.sender.email}:",
                f"Subject: {letter.subject}",
                *(f"Text: {line}" for line in letter.text.strip().splitlines()),
            ]
        elif target and of.way == "one_click":
            lines = [f"{signed} One request to {target.host}."]
        else:
            where = f"its page on {target.host}" if target else "its address to write to"
            lines = [f"{signed} Nothing is sent: you get {where}."]
        return Entry(step.position, of.name, tuple(lines), of.link if of.way == "link" else "")


def list_state(job: Job, step: Step[ListStep]) -> str:
    """Return the public state of one list."""
    if step.state is StepState.DONE and step.payload.way == "link":
        return "manual"
    return "unconfirmed" if step.payload.unconfirmed else job.state_of(step)


def _link(ways: Ways) -> str:
    """Return what the owner can open to leave by hand."""
    if ways.link:
        return ways.link.url
    if not (letter := ways.mailto):
        return ""
    to = quote(letter.recipient, safe="@")
    return f"mailto:{to}?subject={quote(letter.subject)}&body={quote(letter.body)}"


def _subscribed_as(message: SafeMessage, aliases: Sequence[Alias]) -> str | None:
    """Return the alias that the list writes to, since it knows the owner by no other."""
    own = {alias.address.key for alias in aliases}
    named = (one.key for name in ("To", "Cc", "Delivered-To") for one in message.addresses(name))
    return next((address for address in named if address in own), None)
