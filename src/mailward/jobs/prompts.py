"""Google's own questions. Only a person's choice ever answers one."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict

from mailward.errors import NotAllowed
from mailward.jobs.engine import Engine
from mailward.jobs.records import BY_RULES, Facts, Job, JobKind, NewStep, Phase, StepState
from mailward.jobs.review import Review
from mailward.jobs.worker import QuestionOpen, Run, current_run
from mailward.jobs.workspace import Workspace
from mailward.providers.protocol import ALLOW_ONCE, DENY_ONCE, Question

Announce = Callable[[Job], Awaitable[None]]
"""Draws the owner's attention to an item that waits."""

_ANSWER_LASTS_SECONDS = 600


def question_of(facts: Facts) -> Question | None:
    if not (stored := facts.get("question")):
        return None
    return Question(**{**stored, "choices": tuple(map(tuple, stored["choices"]))})


class ProviderPrompts:
    def __init__(self, work: Workspace, engine: Engine, announce: Announce) -> None:
        self._work = work
        self._engine = engine
        self._announce = announce

    async def ask(self, question: Question) -> str:
        run = current_run.get()
        if run is None or question.reading:
            return await self._ask_separately(question)
        offered = dict(question.choices)
        choice: str = run.job.facts.get("choice") or ALLOW_ONCE
        if run.job.approver == BY_RULES or not {choice, ALLOW_ONCE} & set(offered):
            raise QuestionOpen(question)
        # The person approved this very act, and was told that their yes answers Google too.
        return choice if choice in offered else ALLOW_ONCE

    def reasons(self, job: Job) -> Sequence[str]:
        return ["Google asks you before it lets an assistant do this."]

    def admit(self, job: Job, by_person: bool) -> None:
        """An answer costs nothing."""

    async def perform(self, run: Run) -> None:
        """The answer is stored with the item; the call that asked collects it."""
        for step in run.open_steps():
            run.record(step, StepState.DONE)

    async def review(self, job: Job) -> Review:
        return Review(job, job.facts["title"])

    async def _ask_separately(self, question: Question) -> str:
        if answer := self._collect(question):
            return answer
        items = self._work.jobs
        facts = {"title": "Answer Google's question", "question": asdict(question)}
        with self._work.store.database.transaction():
            job = self._engine.stage(JobKind.QUESTION, facts, [NewStep({})], question.key)
            if job.phase is Phase.PREPARED:
                job = self._engine.make_wait(job, self.reasons(job))
        await self._announce(job)
        await self._engine.wait(items.get(job.id), self._work.rules().approval.wait_seconds)
        if answer := self._collect(question):
            return answer
        raise NotAllowed(
            f"Google asks the owner to confirm this, and they have not answered yet ({job.id}).",
            "Ask the owner to run `mailward review`, then try again.",
        )

    def _collect(self, question: Question) -> str:
        """The person's answer to this same question. Each answer is used once."""
        store = self._work.store
        with store.database.transaction():
            for job in self._work.jobs.recent(
                [JobKind.QUESTION], _ANSWER_LASTS_SECONDS, self._work.address
            ):
                same = job.facts["question"]["key"] == question.key
                if same and job.state in ("done", "rejected") and not job.facts.get("collected"):
                    self._work.jobs.update(job, {"collected": True})
                    chosen: str = job.facts.get("choice") or ALLOW_ONCE
                    return chosen if job.state == "done" else DENY_ONCE
        return ""
