"""The provider's own questions. Only a person's choice ever answers one."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from mailward.errors import NotAllowed
from mailward.jobs.context import Announce, JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler
from mailward.jobs.kinds import JobKind, QuestionPayload, StepPayload
from mailward.jobs.records import Actor, Job, NewStep, Phase, StepState
from mailward.jobs.worker import QuestionOpen, Run, current_run
from mailward.providers.protocol import ALLOW_ALWAYS, ALLOW_ONCE, DENY_ONCE, Question
from mailward.store.database import DAY

client_dialog: ContextVar[Callable[[Job], Awaitable[Job]] | None] = ContextVar(
    "client_dialog", default=None
)
"""Puts a waiting job to the owner through the client whose tool call is under way."""

_ANSWERED = ("done", "rejected")
_ANSWER_LASTS_SECONDS = 600
_ALWAYS_COVERS = (
    'Google asks separately about searching, reading a thread and reading a message. "Always" here'
    " answers all of them, and Google keeps it for up to 90 days."
)


class ProviderPrompts(JobHandler):
    def __init__(self, context: JobContext, engine: Engine, announce: Announce) -> None:
        self._context = context
        self._engine = engine
        self._announce = announce

    async def ask(self, question: Question) -> str:
        """Return a person's answer, or raise if there is none yet."""
        run = current_run.get()
        if run is None or question.reading:
            return await self._ask_separately(question)
        offered = dict(question.choices)
        choice = run.job.payload.choice or ALLOW_ONCE
        if run.job.approver is Actor.RULES or not {choice, ALLOW_ONCE} & set(offered):
            raise QuestionOpen(question)
        # The person approved this very act, and was told that their yes answers Google too.
        return choice if choice in offered else ALLOW_ONCE

    async def execute(self, run: Run) -> None:
        """End the job. The answer is stored with it, for the call that asked to collect."""
        for step in run.open_steps(StepPayload):
            self._context.record(run.job, step, StepState.DONE)

    async def _ask_separately(self, question: Question) -> str:
        if answer := self._collect(question):
            return answer
        job = self._stage(question)
        if (dialog := client_dialog.get()) and current_run.get() is None:
            job = await dialog(job)
        if job.phase is Phase.WAITING:
            await self._announce(job)
        job = await self._engine.wait(job, self._context.rules().approval.wait_seconds)
        if answer := self._collect(question):
            return answer
        if job.state in _ANSWERED:  # for another call, and only once
            return await self._ask_separately(question)
        raise NotAllowed(
            f"Google asks the owner to confirm this, and they have not answered yet ({job.id}).",
            "Ask the owner to run `mailward review`, then try again.",
        )

    def _stage(self, question: Question) -> Job:
        """Put the question before the owner, unless an "always" to one that waits would do."""
        payload = QuestionPayload(title="Answer Google's question", question=question)
        with self._context.transaction():
            for job in self._engine.recent(JobKind.QUESTION, seconds=0):
                asked = job.payload.question
                if job.undecided and question.offers_always and asked and asked.offers_always:
                    return job
            job = self._engine.stage(
                JobKind.QUESTION, payload, [NewStep(StepPayload())], question.key
            )
            reasons = [
                job.traits.always_asks,
                *([_ALWAYS_COVERS] if question.offers_always else []),
            ]
            return self._engine.ask(job, reasons) if job.phase is Phase.PREPARED else job

    def _collect(self, question: Question) -> str:
        """Return a person's answer that covers this question, and use it up.

        An "always" to a question about reading covers one question for each reading tool, as the
        owner was told. Any other answer covers the very same call, once.
        """
        jobs, address = self._context.jobs, self._context.address
        with self._context.transaction():
            for job in jobs.recent([JobKind.QUESTION], DAY, address):
                asked = job.payload_as(QuestionPayload)
                standing = asked.choice == ALLOW_ALWAYS and _ALWAYS_COVERS in asked.reasons
                unused = question.offers_always and question.tool not in asked.tools
                if job.state == "done" and standing and unused:
                    jobs.update(job, collected=True, tools=(*asked.tools, question.tool))
                    return ALLOW_ALWAYS
            for job in jobs.recent([JobKind.QUESTION], _ANSWER_LASTS_SECONDS, address):
                asked = job.payload_as(QuestionPayload)
                same = asked.question and asked.question.key == question.key
                if same and job.state in _ANSWERED and not asked.collected:
                    jobs.update(job, collected=True)
                    return (asked.choice or ALLOW_ONCE) if job.state == "done" else DENY_ONCE
        return ""
