"""Gmail's filters. They outlive the server and bypass the outbox, so none may forward."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from mailward.desk.approvals import Approvals
from mailward.desk.journal import Journal
from mailward.desk.labels import Labels
from mailward.desk.relabeller import relabelling_of
from mailward.desk.review import Review
from mailward.desk.running import Run
from mailward.desk.selection import Change, Selector
from mailward.desk.workspace import Workspace
from mailward.errors import Invalid, NotAllowed, not_found
from mailward.guard.queries import Reach
from mailward.mail.controls import reveal_controls
from mailward.mail.types import Criteria, Filter
from mailward.mailbox.protocol import Feature, Mailbox
from mailward.settings import Capability
from mailward.store.records import Facts, Item, Kind, NewStep, Step, StepState

CREATE, DELETE = "create_filter", "delete_filter"


@dataclass(frozen=True)
class NamedFilter:
    rule: Filter
    add: Sequence[str]  # label names
    remove: Sequence[str]


class Filters:
    def __init__(
        self, work: Workspace, approvals: Approvals, labels: Labels, selector: Selector
    ) -> None:
        self._work = work
        self._approvals = approvals
        self._labels = labels
        self._selector = selector

    async def all(self) -> list[NamedFilter]:
        rules = await self._mailbox().filters()
        names = await self._labels.names(each for rule in rules for each in rule.add + rule.remove)
        return [
            NamedFilter(rule, [names[one] for one in rule.add], [names[one] for one in rule.remove])
            for rule in rules
        ]

    async def get(self, filter_id: str) -> Filter:
        if rule := next(
            (one for one in await self._mailbox().filters() if one.id == filter_id), None
        ):
            return rule
        raise not_found("filter")

    async def create(self, criteria: Criteria, change: Change, forward: str = "") -> Item:
        """`change` says what is done to matching mail. The result may be waiting for the owner."""
        self._mailbox()
        if forward:
            raise NotAllowed("A filter that forwards mail is never made.", "Nothing was changed.")
        texts = [value for value in asdict(criteria).values() if isinstance(value, str)]
        if any("\n" in text or reveal_controls(text) != text for text in texts):
            raise Invalid("A filter's criteria cannot hold control characters.", "Remove them.")
        matching = (
            criteria.sender,
            criteria.to,
            criteria.subject,
            criteria.query,
            criteria.negated_query,
        )
        if not ("".join(matching).strip() or criteria.has_attachment or criteria.size):
            raise Invalid("This filter would match all mail.", "Give at least one criterion.")
        how = await self._selector.relabelling(change)
        if how.create and not self._work.can_label:
            raise Invalid(f"There is no label {how.create[0]!r}.", "The owner should create it.")
        parties = (
            f"{name}:({value})" for name, value in (("from", criteria.sender), ("to", criteria.to))
        )
        reach = self._work.read_query(" ".join((*parties, *matching[2:]))).reach
        step = NewStep({"act": CREATE, "criteria": asdict(criteria), **asdict(how)})
        facts = {"title": "Create a filter", "tests_numbers": reach is Reach.DIGITS}
        return self._approvals.request(
            self._approvals.stage(Kind.FILTER, facts, [step], step.facts)
        )

    def created(self, item: Item) -> str:
        """The new filter's id, once it exists."""
        return str(self._work.store.items.steps(item)[0].facts.get("filter_id", ""))

    async def delete(self, filter_id: str) -> tuple[Item, Filter]:
        mailbox = self._mailbox(Feature.DELETE_FILTER)
        rule = await self.get(filter_id)
        self._work.stop_if_dry_run()
        self._work.stop_if_paused()
        journal = Journal(self._work, "Delete a filter", "filters")
        with journal.entry(DELETE, asdict(rule)):
            await mailbox.delete_filter(filter_id)
        return journal.item, rule

    async def undo(self, step: Step) -> bool:
        facts, mailbox = step.facts, self._mailbox()
        rules = await mailbox.filters()
        if facts["act"] == CREATE:
            there = any(rule.id == facts.get("filter_id") for rule in rules)
            if there := there and self._work.can(Feature.DELETE_FILTER):
                await mailbox.delete_filter(facts["filter_id"])
            return there
        rule = _rule(facts)
        if facts["forward"] or _same(rules, rule):
            return False
        await mailbox.create_filter(rule)
        return True

    def reasons(self, item: Item) -> Sequence[str]:
        self._work.budgets.check("filters", 1)
        if relabelling_of(self._work.store.items.steps(item)[0]).hides:
            return ["It would hide matching mail from you, from now on."]
        if item.facts["tests_numbers"] and self._work.screen.masking:
            return ["It matches on numbers in the text, which could give away a one-time code."]
        return []

    def admit(self, item: Item, by_person: bool) -> None:
        self._work.ledger.reduce_to(item.id, "filters", 0)
        self._work.budgets.spend("filters", 1, item.id)

    async def perform(self, run: Run) -> None:
        mailbox = self._mailbox()
        for step in run.open_steps():
            made = [(await self._labels.ensure(name)).id for name in step.facts["create"]]
            rule = _rule({**step.facts, "add": [*step.facts["add"], *made]})
            twin = _same(await mailbox.filters(), rule)
            with run.claim(step):
                ours = twin is None or step.state is StepState.UNKNOWN
            try:
                rule = twin or await mailbox.create_filter(rule)
            except Invalid:
                run.record(step, StepState.PENDING)
                raise
            run.record(step, StepState.DONE, filter_id=rule.id, undone=not ours)

    async def review(self, item: Item) -> Review:
        step = self._work.store.items.steps(item)[0]
        how = relabelling_of(step)
        names = await self._labels.names(how.add + how.remove)
        details = [
            f"If {name.replace('_', ' ')}: {value}"
            for name, value in step.facts["criteria"].items()
            if value
        ]
        details += [f"Then add {names.get(each, each)}" for each in how.add + how.create]
        details += [f"Then remove {names[each]}" for each in how.remove]
        return Review(item, item.facts["title"], details=tuple(details))

    def _mailbox(self, *features: Feature) -> Mailbox:
        self._work.permissions.require(Capability.FILTERS, *features)
        return self._work.mail.unfenced("Working with filters")


def _rule(facts: Facts) -> Filter:
    return Filter(Criteria(**facts["criteria"]), tuple(facts["add"]), tuple(facts["remove"]))


def _same(rules: Sequence[Filter], wanted: Filter) -> Filter | None:
    def essence(rule: Filter) -> Filter:
        return replace(rule, id="", add=tuple(sorted(rule.add)), remove=tuple(sorted(rule.remove)))

    return next((rule for rule in rules if essence(rule) == essence(wanted)), None)
