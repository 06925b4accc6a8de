"""Edits of drafts, labels and filters happen at once. What they replace is written down first."""

from collections.abc import Iterator
from contextlib import contextmanager

from mailward.errors import AnswerLost, MailwardError
from mailward.jobs.workspace import Workspace
from mailward.policy.budgets import Family
from mailward.store.records import Facts, Job, JobKind, NewStep, StepState


class Journal:
    """One `change_id`. It charges its whole budget on opening, or refuses to open."""

    def __init__(self, work: Workspace, title: str, family: Family, amount: int = 1) -> None:
        self._work = work
        with work.store.database.transaction():
            self.item: Job = work.store.items.add(
                account=work.address,
                kind=JobKind.EDIT,
                staging=work.staging,
                digest="",
                content_key="",
                lifetime=60,
                facts={"title": title},
                steps=[],
            )
            work.budgets.spend(family, amount, self.item.id)
            work.store.items.close(self.item.id)

    @contextmanager
    def entry(
        self, act: str, facts: Facts, old: bytes | None = None
    ) -> Iterator[dict[str, object]]:
        """Wraps one write. The body puts what it learns, such as a new id, in the yielded dict."""
        store = self._work.store
        step = store.items.add_step(self.item, NewStep({"act": act, **facts}, old))
        learnt: dict[str, object] = {}
        letter = facts if "recipients" in facts else None
        try:
            yield learnt
        except MailwardError as error:
            if not isinstance(error, AnswerLost):
                store.items.update_step(self.item, step, StepState.FAILED)
            store.audit.record_item(self.item, act, error.code, letter)
            raise
        with store.database.transaction():
            store.items.update_step(self.item, step, StepState.DONE, **learnt)
            store.audit.record_item(self.item, act, "done", letter)
