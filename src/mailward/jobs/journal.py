"""Edits of drafts, labels and filters happen at once. What they replace is written down first."""

from collections.abc import Iterator
from contextlib import contextmanager

from mailward.errors import AnswerLost, MailwardError
from mailward.jobs.records import Facts, Job, JobKind, NewStep, StepState
from mailward.jobs.workspace import Workspace
from mailward.policy.budgets import Family


class Journal:
    """One `change_id`. It charges its whole budget on opening, or refuses to open."""

    def __init__(self, work: Workspace, title: str, family: Family, amount: int = 1) -> None:
        self._work = work
        with work.store.database.transaction():
            self.job: Job = work.jobs.add(
                account=work.address,
                kind=JobKind.EDIT,
                grant=work.grant,
                digest="",
                content_key="",
                lifetime=60,
                facts={"title": title},
                steps=[],
            )
            work.budgets.spend(family, amount, self.job.id)
            work.jobs.close(self.job.id)

    @contextmanager
    def entry(
        self, act: str, facts: Facts, old: bytes | None = None
    ) -> Iterator[dict[str, object]]:
        """Wraps one write. The body puts what it learns, such as a new id, in the yielded dict."""
        store = self._work.store
        step = self._work.jobs.add_step(self.job, NewStep({"act": act, **facts}, old))
        learnt: dict[str, object] = {}
        letter = facts if "recipients" in facts else None
        try:
            yield learnt
        except MailwardError as error:
            if not isinstance(error, AnswerLost):
                self._work.jobs.update_step(self.job, step, StepState.FAILED)
            store.audit.record_item(self.job, act, error.code, letter)
            raise
        with store.database.transaction():
            self._work.jobs.update_step(self.job, step, StepState.DONE, **learnt)
            store.audit.record_item(self.job, act, "done", letter)
