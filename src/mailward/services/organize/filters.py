"""Gmail's filters. They outlive the server and bypass the outbox, so none may forward."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from mailward.config import Capability
from mailward.errors import Conflict, Invalid, NotAllowed, not_found
from mailward.jobs.engine import Engine
from mailward.jobs.journal import Journal
from mailward.jobs.records import Facts, Job, JobKind, NewStep, Phase, Step, StepState
from mailward.jobs.review import Review
from mailward.jobs.worker import Run
from mailward.jobs.workspace import Workspace
from mailward.mail.controls import reveal_controls
from mailward.mail.types import Criteria, Filter
from mailward.providers.protocol import (
    Feature,
    FilterReader,
    Reader,
    supported,
)
from mailward.providers.writes import Deleter, FilterWriter
from mailward.services.organize.labels import Labels
from mailward.services.organize.relabeller import relabelling_of
from mailward.services.organize.review import in_words, names_in
from mailward.services.organize.selection import Change, LabelChange, Selector, refuse_empty_terms
from mailward.view.queries import QueryScope

CREATE, DELETE = "create_filter", "delete_filter"


@dataclass(frozen=True)
class NamedFilter:
    rule: Filter
    add: Sequence[str]  # label names
    remove: Sequence[str]


class Filters:
    def __init__(self, work: Workspace, engine: Engine, labels: Labels, selector: Selector) -> None:
        self._work = work
        self._engine = engine
        self._labels = labels
        self._selector = selector

    async def all(self) -> list[NamedFilter]:
        rules = await supported(self._mailbox(), FilterReader).filters()
        names = await self._labels.names(each for rule in rules for each in rule.add + rule.remove)
        named = []
        for rule in rules:
            add, remove = [names[one] for one in rule.add], [names[one] for one in rule.remove]
            named.append(NamedFilter(rule, add, remove))
        return named

    async def get(self, filter_id: str) -> Filter:
        for rule in await supported(self._mailbox(), FilterReader).filters():
            if rule.id == filter_id:
                return rule
        raise not_found("filter")

    async def create(self, criteria: Criteria, change: Change, forward: str = "") -> Job:
        """`change` says what is done to matching mail. The result may be waiting for the owner.

        Asking again gives the same item, also once the filter has been made.
        """
        mailbox = self._mailbox()
        if forward:
            raise NotAllowed("A filter that forwards mail is never made.", "Nothing was changed.")
        _check_criteria(criteria)
        reach = self._work.read_query(_as_query(criteria)).reach
        how = await self._selector.relabelling(change)
        await self._check_labels(how)
        twin = _same(
            await supported(mailbox, FilterReader).filters(), Filter(criteria, how.add, how.remove)
        )
        if twin and not how.create:
            return self._maker_of(twin)
        staged = self._stage(
            criteria, how, "Create a filter", tests_numbers=reach is QueryScope.DIGITS
        )
        return self._engine.request(staged)

    def created(self, job: Job) -> str:
        """The new filter's id, once it exists."""
        return str(self._facts(job).get("filter_id", ""))

    async def delete(self, filter_id: str) -> tuple[Job, Filter]:
        mailbox = self._mailbox(Feature.DELETE_FILTER)
        rule = await self.get(filter_id)
        self._work.stop_if_dry_run()
        self._work.stop_if_paused()
        journal = Journal(self._work, "Delete a filter", "filters")
        with journal.entry(DELETE, asdict(rule)):
            await supported(mailbox, Deleter).delete_filter(filter_id)
        return journal.job, rule

    async def undo(self, step: Step) -> bool:
        facts, mailbox = step.facts, self._mailbox()
        rule = _rule(facts)
        if facts["act"] == DELETE:
            if possible := await self._can_come_back(facts):
                await supported(mailbox, FilterWriter).create_filter(rule)
            return possible
        # Found by what it does: a filter that was deleted and brought back has a new id.
        twin = _same(await supported(mailbox, FilterReader).filters(), rule)
        if twin is None or not self._work.can(Feature.DELETE_FILTER):
            return False
        await supported(mailbox, Deleter).delete_filter(twin.id)
        return True

    def hiding_filter_deleted(self, job: Job) -> Step | None:
        """The step in which `item` deleted a filter that hides mail, if it did."""
        for step in self._work.jobs.steps(job):
            if step.facts["act"] == DELETE and _effect(_rule(step.facts)).hides:
                return step
        return None

    async def stage_again(self, job: Job, step: Step) -> Job | None:
        """The filter that this step deleted, as a new one would be asked for."""
        if step.state is StepState.FAILED or not await self._can_come_back(step.facts):
            return None
        rule = _rule(step.facts)
        title = "Bring back a deleted filter"
        return self._stage(rule.criteria, _effect(rule), title, undoes=job.id)

    def reasons(self, job: Job) -> Sequence[str]:
        self._work.budgets.check("filters", 1)
        if relabelling_of(self._work.jobs.steps(job)[0]).hides:
            return ["It would hide matching mail from you, from now on."]
        if job.facts.get("tests_numbers") and self._work.redactor.masking:
            return ["It matches on numbers in the text, which could give away a one-time code."]
        return []

    def admit(self, job: Job, by_person: bool) -> None:
        self._work.ledger.reduce_to(job.id, "filters", 0)
        self._work.budgets.spend("filters", 1, job.id)

    async def perform(self, run: Run) -> None:
        with run.ending_if_refused():
            for step in run.open_steps():
                await self._make(run, step)

    async def review(self, job: Job) -> Review:
        step = self._work.jobs.steps(job)[0]
        details = []
        for name, value in step.facts["criteria"].items():
            if value:
                criterion = f"If {name.replace('_', ' ')}"
                details.append(criterion if value is True else f"{criterion}: {value}")
        how = relabelling_of(step)
        details.append(f"{in_words(how, await names_in(self._labels, [how]))}.")
        return Review(job, job.facts["title"], details=tuple(details))

    def _stage(self, criteria: Criteria, how: LabelChange, title: str, **facts: object) -> Job:
        step = NewStep({"act": CREATE, "criteria": asdict(criteria), **asdict(how)})
        facts |= {"title": title, "count": 1, "changed": 0}
        return self._engine.stage(JobKind.FILTER, facts, [step], [step.facts, facts.get("undoes")])

    async def _can_come_back(self, deleted: Facts) -> bool:
        rule = _rule(deleted)
        if deleted["forward"] or _same(
            await supported(self._mailbox(), FilterReader).filters(), rule
        ):
            return False
        return {label.id for label in await self._labels.all()}.issuperset(rule.add + rule.remove)

    async def _make(self, run: Run, step: Step) -> None:
        mailbox = self._mailbox()
        made = [(await self._labels.ensure(name)).id for name in step.facts["create"]]
        rule = _rule({**step.facts, "made": made})
        twin = _same(await supported(mailbox, FilterReader).filters(), rule)
        with run.claim(step, made=made):
            ours = twin is None or step.state is StepState.UNKNOWN
        rule = twin or await supported(mailbox, FilterWriter).create_filter(rule)
        # A filter that the owner has made meanwhile is not for undo to delete.
        with self._work.store.database.transaction():
            run.record(step, StepState.DONE, filter_id=rule.id, undone=not ours)
            self._work.jobs.update(run.job, {"changed": int(ours)})

    async def _check_labels(self, how: LabelChange) -> None:
        if how.create and not self._work.can_label:
            raise Invalid(f"There is no label {how.create[0]!r}.", "The owner should create it.")
        self._work.budgets.check("labels", self._labels.cost_of_making(how.create))
        if len(how.add) + len(how.create) > 1:
            own = {label.id for label in await self._labels.all() if not label.system}
            if len(own.intersection(how.add)) + len(how.create) > 1:
                raise Invalid(
                    "Gmail lets a filter add only one of the owner's labels.",
                    "Make one filter for each label.",
                )

    def _maker_of(self, rule: Filter) -> Job:
        for job in self._engine.recent(JobKind.FILTER):
            if job.phase is Phase.STALLED and _same([rule], _rule(self._facts(job))):
                return self._engine.request(job)  # Gmail's answer was lost
            if self.created(job) == rule.id:
                return job
        raise Conflict(f"That filter exists already, as {rule.id}.", "Nothing was changed.")

    def _facts(self, job: Job) -> Facts:
        return self._work.jobs.steps(job)[0].facts

    def _mailbox(self, *features: Feature) -> Reader:
        self._work.permissions.require(Capability.FILTERS, *features)
        return self._work.mail.unfenced("Working with filters")


def _texts(criteria: Criteria) -> tuple[str, ...]:
    return criteria.sender, criteria.to, criteria.subject, criteria.query, criteria.negated_query


def _check_criteria(criteria: Criteria) -> None:
    text = "".join(_texts(criteria))
    if "\n" in text or reveal_controls(text) != text:
        raise Invalid("A filter's criteria cannot hold control characters.", "Remove them.")
    if not (text.strip() or criteria.has_attachment or criteria.size):
        raise Invalid("This filter would match all mail.", "Give at least one criterion.")
    if criteria.query.strip():
        refuse_empty_terms(criteria.query)


def _as_query(criteria: Criteria) -> str:
    """Enough of one to judge how deep into a message the filter looks."""
    sender, to, *free_text = _texts(criteria)
    parties = [f"{name}:({text})" for name, text in (("from", sender), ("to", to)) if text.strip()]
    # Gmail gets a filter as typed, and may not join an operator to a value after a space.
    return re.sub(r":\s", " ", " ".join([*parties, *free_text, ""]))


def _rule(facts: Facts) -> Filter:
    add = (*facts["add"], *facts.get("made", ()))
    return Filter(Criteria(**facts["criteria"]), add, tuple(facts["remove"]))


def _effect(rule: Filter) -> LabelChange:
    return LabelChange(rule.add, rule.remove)


def _same(rules: Sequence[Filter], wanted: Filter) -> Filter | None:
    def essence(rule: Filter) -> Filter:
        return replace(rule, id="", add=tuple(sorted(rule.add)), remove=tuple(sorted(rule.remove)))

    return next((rule for rule in rules if essence(rule) == essence(wanted)), None)
