"""Labels by name: looking them up, making, renaming and colouring them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from mailward.config import Capability
from mailward.errors import Conflict, Invalid, NotAllowed, NotFound
from mailward.features import Feature
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.kinds import JobKind, JobPayload, LabelStep, RelabelStep
from mailward.jobs.records import Job, Step, StepState
from mailward.jobs.worker import Run
from mailward.jobs.writer import Cost
from mailward.mail.types import Label
from mailward.plural import counted
from mailward.policy.capabilities import LABELS
from mailward.policy.label_names import (
    check_label_name,
    find_label,
    is_reserved,
    parents_of,
    tidy_label_name,
)
from mailward.services.organize.colors import color_pair
from mailward.view.queries import Search

CREATE, EDIT = "create_label", "edit_label"
_ONE: Cost = ("labels", 1)

Edit = tuple[Label | None, Label]
"""A label as it is, if it exists, and as it should be."""


class Labels:
    def __init__(self, context: JobContext, engine: Engine) -> None:
        self._context = context
        self._engine = engine
        self._latest: Sequence[Label] | None = None
        self._met: set[str] = set()  # ids of the labels that the model has named or been shown

    async def all(self) -> Sequence[Label]:
        self._latest = await self._context.mail.labels()
        return self._latest

    async def listed(self) -> Sequence[Label]:
        """Return the labels that the model may see. Others would tell of mail outside the fence."""
        return [label for label in await self.all() if self._is_listed(label)]

    async def refresh(self) -> None:
        """Fetch the labels again before names are shown, unless all are system labels."""
        if self._latest is None or not all(label.system for label in self._latest):
            await self.all()

    async def names(self, label_ids: Iterable[str]) -> dict[str, str]:
        wanted = set(label_ids)
        if self._latest is None or wanted - {label.id for label in self._latest}:
            await self.all()
        self._met |= wanted
        known = {label.id: label.name for label in self._latest or ()}
        return {label_id: known.get(label_id, label_id) for label_id in wanted}

    def with_id(self, labels: Iterable[Label], label_id: str) -> Label | None:
        """Return the label with that id. Ids are easy to guess, so a fence hides unknown ones."""
        for label in labels:
            if label.id == label_id and (self._is_listed(label) or label_id in self._met):
                return label
        return None

    async def by_id(self, label_id: str) -> Label:
        if label := self.with_id(await self.all(), label_id):
            return label
        raise NotFound(f"There is no label with the id {label_id!r}.", "List the labels first.")

    async def named(self, name: str) -> Label:
        if label := find_label(await self.all(), name):
            return self._meet(label)
        raise NotFound(
            f"There is no label named {name[:100]!r}.", "mailbox_status lists the labels."
        )

    def cost_of_making(self, names: Iterable[str]) -> int:
        """Return how many labels it takes to make these, with their missing parents."""
        needed = (each for name in names for each in (name, *self._missing_parents(name)))
        return len({each.casefold() for each in needed})

    async def ensure(self, name: str, needs: Capability, cost: Cost | None = _ONE) -> Label:
        """Return the label of that name, made if it is missing. `cost` is for each one made."""
        if label := find_label(await self.all(), name):
            return self._meet(label)
        name = tidy_label_name(name)
        check_label_name(name)
        if cost:
            self._context.budgets.check("labels", self.cost_of_making([name]))
        label = await self._make(name, needs, cost)
        await self._make_parents(name, needs, cost)
        return label

    async def add_processed(self, label: Label, ids: Sequence[str]) -> None:
        """Put the owner's `processed_label` on messages that the model has been shown."""
        payload = JobPayload(title=f"Label {counted(len(ids), 'message')} “{label.name}”")
        async with self._engine.at_once(JobKind.INTERNAL, payload, Capability.READ) as run:
            with run.claim_new(
                RelabelStep(act="processed_label", ids=ids, add=(label.id,))
            ) as claim:
                await claim.relabel(ids, [label.id], [])

    async def save(
        self,
        name: str,
        new_name: str = "",
        color: str = "",
        in_label_list: str = "",
        in_message_list: str = "",
    ) -> tuple[Job, Label]:
        """Make a label, or change the one of that name. Its children follow a rename."""
        context = self._context
        context.permissions.require(Capability.ORGANIZE, scope=LABELS)
        if new_name or color or in_label_list or in_message_list:
            context.permissions.require(Capability.ORGANIZE, Feature.EDIT_LABEL, scope=LABELS)
        old = await self._existing(name, must_exist=bool(new_name))
        base = old or Label("", tidy_label_name(name))
        new = replace(
            base,
            name=tidy_label_name(new_name) if new_name else base.name,
            color=color_pair(color) if color else base.color,
            in_label_list=in_label_list or base.in_label_list,
            in_message_list=in_message_list or base.in_message_list,
        )
        edits = self._edits(old, new)
        for before, after in edits:
            await self._check(before, after)
        context.require_writes_allowed(name=new.name)
        vacated = [before for before, _ in edits if before]
        parents = [] if old and old.name == new.name else self._missing_parents(new.name, vacated)
        context.budgets.check("labels", len(edits) + len(parents))
        payload = JobPayload(title=f"Save the label {new.name}")
        async with self._engine.at_once(JobKind.EDIT, payload, Capability.ORGANIZE) as run:
            saved = [await self._write(run, before, after, _ONE) for before, after in edits]
        if parents:
            await self.all()
            await self._make_parents(new.name, Capability.ORGANIZE, _ONE)
        return context.jobs.get(run.job.id), self._meet(saved[-1] if saved else new)

    async def look(self, job: Job, step: Step[LabelStep]) -> bool:
        """Record a step as done if the labels show that it was, and return whether they do."""
        after, current = step.payload.after, find_label(await self.all(), step.payload.after.name)
        if done := current is not None and (not after.id or current == after):
            self._context.record(job, step, StepState.DONE)
        return done

    async def revert(self, run: Run, job: Job, step: Step[LabelStep]) -> bool:
        """Put a label back as it was. One that was made stays, since deleting it is final."""
        self._context.permissions.require(Capability.ORGANIZE, scope=LABELS)
        before, after = step.payload.before, step.payload.after
        if before is None:
            return False
        labels = await self.all()
        current = next((each for each in labels if each.id == before.id), None)
        if current is None or (current.name, current.color) != (after.name, after.color):
            return False
        namesake = find_label(labels, before.name)
        if namesake and namesake != current:
            # A rename of Work to Work/Old has made a new Work, only to nest the old one in.
            aside = replace(namesake, name=f"{namesake.name} (unused)")
            is_parent = after.name.startswith(f"{before.name}/")
            if not is_parent or find_label(labels, aside.name) or await self._has_mail(namesake):
                return False
            await self._write(run, namesake, aside, None)
        await self._write(run, current, before, None, step.position)
        return True

    async def _has_mail(self, label: Label) -> bool:
        anywhere = Search(spam_and_trash=True)
        return bool(
            (await self._context.guarded_search.messages(anywhere, [label.id], most=1)).refs
        )

    def _is_listed(self, label: Label) -> bool:
        context = self._context
        if not context.mail.label or label.system or self._is_under_fence(label):
            return True
        own = (context.mail.label, context.rules().processed_label or "")
        return any(find_label([label], name) for name in own)

    def _is_under_fence(self, label: Label) -> bool:
        fence = tidy_label_name(self._context.mail.label)
        return tidy_label_name(label.name).casefold().startswith(f"{fence.casefold()}/")

    def _meet(self, label: Label) -> Label:
        self._met.add(label.id)
        return label

    async def _existing(self, name: str, must_exist: bool) -> Label | None:
        label = await self.named(name) if must_exist else find_label(await self.all(), name)
        if label and label.system:
            raise Invalid(f"{label.name} is one of Gmail's own labels.", "Choose another.")
        return label

    def _edits(self, old: Label | None, new: Label) -> list[Edit]:
        if old == new:
            return []
        # The label itself comes last, so that repeating a rename that was cut off finishes it.
        edits: list[Edit] = []
        if old and old.name != new.name:
            nests = new.name.startswith(f"{old.name}/")
            for label in self._latest or ():
                moved = nests and label.name.startswith(f"{new.name}/")
                if label.name.startswith(f"{old.name}/") and not moved:
                    name = new.name + label.name.removeprefix(old.name)
                    edits.append((label, replace(label, name=name)))
        return [*edits, (old, new)]

    async def _check(self, before: Label | None, after: Label) -> None:
        fence = self._context.mail.label
        await self._context.mail.protect(after.id)
        if before and fence and not self._is_under_fence(before):  # outside mail may carry it
            raise NotAllowed(
                f"Here only labels nested under {fence!r} can be renamed or recoloured.",
                "Nothing was changed. Tell the owner what you wanted.",
            )
        if before is None or before.name != after.name:  # a name that exists is Gmail's affair
            check_label_name(after.name)
        if find_label(self._latest or (), after.name) not in (None, before):
            raise Conflict(f"A label named {after.name!r} exists already.", "Pick another name.")

    async def _write(
        self,
        run: Run,
        before: Label | None,
        after: Label,
        cost: Cost | None,
        reverts: int | None = None,
    ) -> Label:
        step = LabelStep(
            act=EDIT if before else CREATE, before=before, after=after, reverts=reverts
        )
        with run.claim_new(step, cost) as claim:
            async with claim.or_look(self.look):
                try:
                    return self._meet(await claim.save_label(after))
                except Conflict:
                    if before:
                        raise
                    return await self.named(after.name)  # made meanwhile
        return await self.named(after.name)

    async def _make(self, name: str, needs: Capability, cost: Cost | None) -> Label:
        payload = JobPayload(title=f"Make the label {name}")
        async with self._engine.at_once(JobKind.INTERNAL, payload, needs) as run:
            return await self._write(run, None, Label("", name), cost)

    def _missing_parents(self, name: str, vacated: Sequence[Label] = ()) -> list[str]:
        staying = [label for label in self._latest or () if label not in vacated]
        possible = [parent for parent in parents_of(name) if not is_reserved(parent)]
        return [parent for parent in possible if not find_label(staying, parent)]

    async def _make_parents(self, name: str, needs: Capability, cost: Cost | None) -> None:
        """Make the labels that `name` is nested in. Without them it only looks flat."""
        for parent in self._missing_parents(name):
            with suppress(Invalid):
                await self._make(parent, needs, cost)
