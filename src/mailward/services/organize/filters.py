"""Gmail's filters. They outlive the server and bypass the outbox, so none may forward."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from mailward.config import Capability
from mailward.errors import Conflict, Invalid, NotAllowed, not_found
from mailward.features import Feature
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler, Undone
from mailward.jobs.kinds import FilterPayload, FilterStep, JobKind, JobPayload, StepPayload
from mailward.jobs.records import Job, NewStep, Phase, Step, StepState
from mailward.jobs.review import Review
from mailward.jobs.worker import Run
from mailward.mail.controls import reveal_controls
from mailward.mail.types import Criteria, Filter
from mailward.services.organize.labels import Labels
from mailward.services.organize.relabeller import relabelling_of
from mailward.services.organize.review import in_words, names_in
from mailward.services.organize.selection import Change, LabelChange, Selector, refuse_empty_terms
from mailward.services.organize.undo import SKIPPED_EDITS, latest_undo, link_undo, revert_steps
from mailward.view.queries import QueryScope

CREATE, DELETE = "create_filter", "delete_filter"


@dataclass(frozen=True)
class NamedFilter:
    rule: Filter
    add: Sequence[str]  # label names
    remove: Sequence[str]


class _FilterJobs:
    """Stages filter jobs and looks up their results, for the service and for the handler."""

    def __init__(self, context: JobContext, engine: Engine, labels: Labels) -> None:
        self._context = context
        self._engine = engine
        self._labels = labels

    async def find(self, job: Job, step: Step[FilterStep]) -> bool:
        """Record a step as done if the filters show that it was, and return whether they do."""
        same = _same(await self._existing(), _rule(step.payload))
        if done := (same is None) == (step.payload.act == DELETE):
            with self._context.transaction():
                self._context.record(job, step, StepState.DONE, filter_id=same.id if same else "")
                self._context.jobs.update(job, changed=1)
        return done

    def _stage(self, criteria: Criteria, how: LabelChange, payload: FilterPayload) -> Job:
        step = NewStep(FilterStep(act=CREATE, criteria=criteria, **asdict(how)))
        asked = {"act": CREATE, "criteria": asdict(criteria), **asdict(how)}
        return self._engine.stage(JobKind.FILTER, payload, [step], [asked, payload.undoes or None])

    def _step(self, job: Job) -> Step[FilterStep]:
        return self._context.jobs.step(job, FilterStep, 0)

    async def _existing(self) -> Sequence[Filter]:
        self._context.permissions.require(Capability.FILTERS)
        return await self._context.mail.filters()


class Filters(_FilterJobs):
    def __init__(
        self, context: JobContext, engine: Engine, labels: Labels, selector: Selector
    ) -> None:
        super().__init__(context, engine, labels)
        self._selector = selector

    async def all(self) -> list[NamedFilter]:
        rules = await self._existing()
        names = await self._labels.names(each for rule in rules for each in rule.add + rule.remove)
        named = []
        for rule in rules:
            add, remove = [names[one] for one in rule.add], [names[one] for one in rule.remove]
            named.append(NamedFilter(rule, add, remove))
        return named

    async def get(self, filter_id: str) -> Filter:
        for rule in await self._existing():
            if rule.id == filter_id:
                return rule
        raise not_found("filter")

    async def create(self, criteria: Criteria, change: Change, forward: str = "") -> Job:
        """Ask for a filter that does `change` to matching mail. It may wait for the owner.

        Asking again gives the same job, also once the filter has been made.
        """
        self._context.permissions.require(Capability.FILTERS)
        self._context.mail.require_unfenced("Working with filters")
        if forward:
            raise NotAllowed("A filter that forwards mail is never made.", "Nothing was changed.")
        _check_criteria(criteria)
        tests_numbers = self._context.read_query(_as_query(criteria)).reach is QueryScope.DIGITS
        how = await self._selector.relabelling(change)
        await self._check_labels(how)
        same = _same(await self._existing(), Filter(criteria, how.add, how.remove))
        if same and not how.create:
            return self._maker_of(same)
        payload = FilterPayload(title="Create a filter", count=1, tests_numbers=tests_numbers)
        return self._engine.request(self._stage(criteria, how, payload))

    def created(self, job: Job) -> str:
        """Return the new filter's id, once it exists."""
        return self._step(job).payload.filter_id

    async def delete(self, filter_id: str) -> tuple[Job, Filter]:
        self._context.permissions.require(Capability.FILTERS, Feature.DELETE_FILTER)
        rule = await self.get(filter_id)
        payload = JobPayload(title="Delete a filter")
        async with self._engine.at_once(JobKind.EDIT, payload, Capability.FILTERS) as run:
            with run.claim_new(_as_step(DELETE, rule), ("filters", 1)) as claim:
                async with claim.or_look(self.find):
                    await claim.delete_filter(filter_id)
        return self._context.jobs.get(run.job.id), rule

    async def _check_labels(self, how: LabelChange) -> None:
        if how.create and not self._context.can_label:
            raise Invalid(f"There is no label {how.create[0]!r}.", "The owner should create it.")
        self._context.budgets.check("labels", self._labels.cost_of_making(how.create))
        if len(how.add) + len(how.create) > 1:
            own = {label.id for label in await self._labels.all() if not label.system}
            if len(own.intersection(how.add)) + len(how.create) > 1:
                raise Invalid(
                    "Gmail lets a filter add only one of the owner's labels.",
                    "Make one filter for each label.",
                )

    def _maker_of(self, rule: Filter) -> Job:
        for job in self._engine.recent(JobKind.FILTER):
            if job.phase is Phase.STALLED and _same([rule], _rule(self._step(job).payload)):
                return self._engine.request(job)  # Gmail's answer was lost
            if self.created(job) == rule.id:
                return job
        raise Conflict(f"That filter exists already, as {rule.id}.", "Nothing was changed.")


class FilterHandler(_FilterJobs, JobHandler):
    def approval_reasons(self, job: Job) -> Sequence[str]:
        self._context.budgets.check("filters", 1)
        if relabelling_of(self._step(job).payload).hides:
            return ["It would hide matching mail from you, from now on."]
        if job.payload_as(FilterPayload).tests_numbers and self._context.mail.redactor.masking:
            return ["It matches on numbers in the text, which could give away a one-time code."]
        return []

    async def execute(self, run: Run) -> None:
        for step in run.open_steps(FilterStep):
            names = step.payload.create
            made = [(await self._labels.ensure(name, Capability.FILTERS)).id for name in names]
            rule = _rule(replace(step.payload, made=made))
            same = _same(await self._existing(), rule)
            # A filter that the owner has made meanwhile is not for undo to delete.
            ours = same is None or step.state is StepState.UNKNOWN
            with run.claim(step, ("filters", 1), made=made) as claim:
                async with claim.or_look(self.find):
                    rule = same or await claim.create_filter(rule)
                    with self._context.transaction():
                        claim.done(filter_id=rule.id, undone=not ours)
                        self._context.jobs.update(run.job, changed=int(ours))

    async def look(self, job: Job, step: Step[StepPayload]) -> None:
        if not await self.find(job, self._step(job)):
            self._context.record(job, step, StepState.FAILED)

    async def review(self, job: Job) -> Review:
        step = self._step(job).payload
        details = []
        for name, value in asdict(step.criteria).items():
            if value:
                criterion = f"If {name.replace('_', ' ')}"
                details.append(criterion if value is True else f"{criterion}: {value}")
        how = relabelling_of(step)
        details.append(f"{in_words(how, await names_in(self._labels, [how]))}.")
        return Review(job, job.payload.title, details=tuple(details))

    async def undo(self, job: Job, only: Sequence[str]) -> Undone:
        """Take back a filter's making or deletion. One that hides mail needs the owner again."""
        context, step = self._context, self._step(job)
        how = relabelling_of(step.payload)
        if step.payload.act == CREATE or not how.hides:
            revert = self._revert
            return await revert_steps(
                context, self._engine, job, [step], revert, Capability.FILTERS
            )
        restoring = latest_undo(context, job)
        if restoring is None or restoring.phase is Phase.CLOSED:
            settled = step.state is StepState.FAILED or (restoring and restoring.state == "done")
            if settled or not await self._can_come_back(step.payload):
                return Undone(1, note=SKIPPED_EDITS)
            payload = FilterPayload(title="Bring back a deleted filter", count=1, undoes=job.id)
            restoring = link_undo(context, job, self._stage(step.payload.criteria, how, payload))
        return Undone(1, restoring=self._engine.request(restoring))

    async def _revert(self, run: Run, job: Job, step: Step[FilterStep]) -> bool:
        rule = _rule(step.payload)
        if step.payload.act == DELETE:
            if possible := await self._can_come_back(step.payload):
                with run.claim_new(_as_step(CREATE, rule, step.position)) as claim:
                    async with claim.or_look(self.find):
                        await claim.create_filter(rule)
            return possible
        # Found by what it does: a filter that was deleted and brought back has a new id.
        same = _same(await self._existing(), rule)
        if same is None or not self._context.can(Feature.DELETE_FILTER):
            return False
        with run.claim_new(_as_step(DELETE, same, step.position)) as claim:
            async with claim.or_look(self.find):
                await claim.delete_filter(same.id)
        return True

    async def _can_come_back(self, deleted: FilterStep) -> bool:
        rule = _rule(deleted)
        if deleted.forward or _same(await self._existing(), rule):
            return False
        return {label.id for label in await self._labels.all()}.issuperset(rule.add + rule.remove)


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
    """Return the criteria as a query, to judge how deep into a message the filter looks."""
    sender, to, *free_text = _texts(criteria)
    parties = [f"{name}:({text})" for name, text in (("from", sender), ("to", to)) if text.strip()]
    # Gmail gets a filter as typed, and may not join an operator to a value after a space.
    return re.sub(r":\s", " ", " ".join([*parties, *free_text, ""]))


def _rule(step: FilterStep) -> Filter:
    return Filter(step.criteria, (*step.add, *step.made), step.remove)


def _as_step(act: str, rule: Filter, reverts: int | None = None) -> FilterStep:
    return FilterStep(
        act=act,
        criteria=rule.criteria,
        add=rule.add,
        remove=rule.remove,
        forward=rule.forward,
        reverts=reverts,
    )


def _same(rules: Sequence[Filter], wanted: Filter) -> Filter | None:
    def essence(rule: Filter) -> Filter:
        return replace(rule, id="", add=tuple(sorted(rule.add)), remove=tuple(sorted(rule.remove)))

    return next((rule for rule in rules if essence(rule) == essence(wanted)), None)
