"""Labels by name: looking them up, making, renaming and colouring them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace

from mailward.config import Capability
from mailward.errors import Conflict, Invalid, NotAllowed, NotFound
from mailward.jobs.journal import Journal
from mailward.jobs.records import Facts, Job, Step
from mailward.jobs.workspace import Workspace
from mailward.mail.types import Label
from mailward.policy.capabilities import LABELS
from mailward.policy.label_names import (
    check_label_name,
    find_label,
    is_reserved,
    parents_of,
    tidy_label_name,
)
from mailward.providers.protocol import Feature
from mailward.services.organize.colors import color_pair

CREATE, EDIT = "create_label", "edit_label"

Edit = tuple[Label | None, Label]
"""A label as it is, if it exists, and as it should be."""


class Labels:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._latest: Sequence[Label] | None = None
        self._met: set[str] = set()  # ids of the labels that the model has named or been shown

    async def all(self) -> Sequence[Label]:
        self._latest = await self._work.directory.labels()
        return self._latest

    async def listed(self) -> Sequence[Label]:
        """Under a fence, the names of other labels would tell of the mail outside it."""
        return [label for label in await self.all() if self._is_listed(label)]

    async def refresh(self) -> None:
        """Before showing names. System labels never change, so with no others nothing is asked."""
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
        """Ids are easy to guess, so under a fence one leads only to a name that is known."""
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
        """How many labels it takes to make these, which the latest listing lacks."""
        needed = (each for name in names for each in (name, *self._missing_parents(name)))
        return len({each.casefold() for each in needed})

    async def ensure(self, name: str, charge: bool = True) -> Label:
        """The label of that name, made if it is missing."""
        if label := find_label(await self.all(), name):
            return self._meet(label)
        name = tidy_label_name(name)
        check_label_name(name)
        if charge:
            with self._work.store.database.transaction():
                self._work.budgets.spend("labels", self.cost_of_making([name]))
        label = await self._create(Label("", name))
        await self._create_parents(name)
        return label

    async def save(
        self,
        name: str,
        new_name: str = "",
        color: str = "",
        in_label_list: str = "",
        in_message_list: str = "",
    ) -> tuple[Job, Label]:
        """Make a label, or change the one of that name. Its children follow a rename."""
        work = self._work
        work.permissions.require(Capability.ORGANIZE, scope=LABELS)
        if new_name or color or in_label_list or in_message_list:
            work.permissions.require(Capability.ORGANIZE, Feature.EDIT_LABEL, scope=LABELS)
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
        work.stop_if_dry_run(name=new.name)
        work.stop_if_paused()
        vacated = [before for before, _ in edits if before]
        parents = [] if old and old.name == new.name else self._missing_parents(new.name, vacated)
        journal = Journal(work, f"Save the label {new.name}", "labels", len(edits) + len(parents))
        saved = [await self._write(journal, before, after) for before, after in edits]
        if parents:
            await self.all()
            await self._create_parents(new.name)
        return journal.job, self._meet(saved[0] if saved else new)

    async def undo(self, step: Step) -> bool:
        """A label that was made stays: deleting one is final, and for the owner to decide."""
        self._work.permissions.require(Capability.ORGANIZE, scope=LABELS)
        if step.facts["act"] == CREATE:
            return False
        before, after = _label(step.facts["before"]), _label(step.facts["after"])
        labels = await self.all()
        current = next((each for each in labels if each.id == before.id), None)
        if current is None or (current.name, current.color) != (after.name, after.color):
            return False
        if find_label(labels, before.name) not in (None, current):
            return False
        await self._work.mail.save_label(before)
        return True

    def _is_listed(self, label: Label) -> bool:
        work = self._work
        if not work.mail.label or label.system or self._is_under_fence(label):
            return True
        own = (work.mail.label, work.rules().processed_label or "")
        return any(find_label([label], name) for name in own)

    def _is_under_fence(self, label: Label) -> bool:
        fence = tidy_label_name(self._work.mail.label)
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
        edits: list[Edit] = [(old, new)]
        if old and old.name != new.name:
            for label in self._latest or ():
                if label.name.startswith(f"{old.name}/"):
                    name = new.name + label.name.removeprefix(old.name)
                    edits.append((label, replace(label, name=name)))
        return edits

    async def _check(self, before: Label | None, after: Label) -> None:
        fence = self._work.mail.label
        await self._work.mail.protect(after.id)
        if before and fence and not self._is_under_fence(before):  # outside mail may carry it
            raise NotAllowed(
                f"Here only labels nested under {fence!r} can be renamed or recoloured.",
                "Nothing was changed. Tell the owner what you wanted.",
            )
        if before is None or before.name != after.name:  # a name that exists is Gmail's affair
            check_label_name(after.name)
        if find_label(self._latest or (), after.name) not in (None, before):
            raise Conflict(f"A label named {after.name!r} exists already.", "Pick another name.")

    async def _write(self, journal: Journal, before: Label | None, after: Label) -> Label:
        if before is None:
            with journal.entry(CREATE, {"after": asdict(after)}):
                return await self._create(after)
        with journal.entry(EDIT, {"before": asdict(before), "after": asdict(after)}):
            return await self._work.mail.save_label(after)

    async def _create(self, label: Label) -> Label:
        try:
            return self._meet(await self._work.mail.save_label(label))
        except Conflict:
            return await self.named(label.name)

    def _missing_parents(self, name: str, vacated: Sequence[Label] = ()) -> list[str]:
        staying = [label for label in self._latest or () if label not in vacated]
        possible = [parent for parent in parents_of(name) if not is_reserved(parent)]
        return [parent for parent in possible if not find_label(staying, parent)]

    async def _create_parents(self, name: str) -> None:
        """Without them Gmail shows the path as one flat name, which is no reason to fail."""
        for parent in self._missing_parents(name):
            with suppress(Invalid):
                await self._create(Label("", parent))


def _label(facts: Facts) -> Label:
    return Label(**{**facts, "color": facts["color"] and tuple(facts["color"])})
