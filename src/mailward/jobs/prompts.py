"""The provider's own questions. Only a person's choice ever answers one."""

from collections.abc import Awaitable, Callable

from mailward.errors import NotAllowed
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler
from mailward.jobs.kinds import JobKind, QuestionPayload, StepPayload
from mailward.jobs.records import Actor, Job, NewStep, Phase, StepState
from mailward.jobs.worker import QuestionOpen, Run, current_run
from mailward.providers.protocol import ALLOW_ONCE, DENY_ONCE, Question

Announce = Callable[[Job], Awaitable[None]]
"""Draws the owner's attention to a job that waits."""

_ANSWER_LASTS_SECONDS = 600
_REASON = "Google asks you before it lets an assistant do this."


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
        payload = QuestionPayload(title="Answer Google's question", question=question)
        steps = [NewStep(StepPayload())]
        with self._context.transaction():
            job = self._engine.stage(JobKind.QUESTION, payload, steps, question.key)
            if job.phase is Phase.PREPARED:
                job = self._engine.ask(job, [_REASON])
        await self._announce(job)
        await self._engine.wait(job, self._context.rules().approval.wait_seconds)
        if answer := self._collect(question):
            return answer
        raise NotAllowed(
            f"Google asks the owner to confirm this, and they have not answered yet ({job.id}).",
            "Ask the owner to run `mailward review`, then try again.",
        )

    def _collect(self, question: Question) -> str:
        """Return the person's answer to this same question. Each answer is used once."""
        jobs = self._context.jobs
        with self._context.transaction():
            for job in jobs.recent(
                [JobKind.QUESTION], _ANSWER_LASTS_SECONDS, self._context.address
            ):
                asked = job.payload_as(QuestionPayload)
                same = asked.question and asked.question.key == question.key
                if same and job.state in ("done", "rejected") and not asked.collected:
                    jobs.update(job, collected=True)
                    return (asked.choice or ALLOW_ONCE) if job.state == "done" else DENY_ONCE
        return ""
