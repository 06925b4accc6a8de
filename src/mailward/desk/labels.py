"""Labels by name: looking them up, making, renaming and colouring them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

from mailward.desk.colors import color_pair
from mailward.desk.journal import Journal
from mailward.desk.workspace import Workspace
from mailward.errors import Conflict, Invalid, NotFound
from mailward.guard.label_names import check_label_name, find_label, tidy_label_name
from mailward.mail.types import Label
from mailward.mailbox.protocol import Feature
from mailward.settings import Capability
from mailward.store.records import Facts, Item, Step

CREATE, EDIT = "create_label", "edit_label"


class Labels:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._latest: Sequence[Label] | None = None

    async def all(self) -> Sequence[Label]:
        self._latest = await self._work.directory.labels()
        return self._latest

    async def listed(self) -> Sequence[Label]:
        """Under a fence, the names of other labels would tell of the mail outside it."""
        fence = self._work.mail.label.casefold()
        own = (fence, (self._work.rules().processed_label or "").casefold())
        return [
            label
            for label in await self.all()
            if not fence
            or label.system
            or label.name.casefold() in own
            or label.name.casefold().startswith(f"{fence}/")
        ]

    async def refresh(self) -> None:
        """Before showing names. System labels never change, so with no others nothing is asked."""
        if self._latest is None or not all(label.system for label in self._latest):
            await self.all()

    async def names(self, label_ids: Iterable[str]) -> dict[str, str]:
        wanted = set(label_ids)
        if self._latest is None or wanted - {label.id for label in self._latest}:
            await self.all()
        known = {label.id: label.name for label in self._latest or ()}
        return {label_id: known.get(label_id, label_id) for label_id in wanted}

    async def by_id(self, label_id: str) -> Label:
        if label := next((each for each in await self.all() if each.id == label_id), None):
            return label
        raise NotFound(f"There is no label with the id {label_id!r}.", "List the labels first.")

    async def named(self, name: str) -> Label:
        if label := find_label(await self.all(), name):
            return label
        raise NotFound(f"There is no label named {name!r}.", "mailbox_status lists the labels.")

    async def ensure(self, name: str, charge: bool = True) -> Label:
        """The label of that name, made if it is missing."""
        name = tidy_label_name(name)
        if label := find_label(await self.all(), name):
            return label
        check_label_name(name)
        if charge:
            with self._work.store.database.transaction():
                self._work.budgets.spend("labels", 1)
        return await self._create(Label("", name))

    async def save(
        self, name: str, new_name: str = "", color: str = "", **visibility: str
    ) -> tuple[Item, Label]:
        """Make a label, or change the one of that name. Its children follow a rename."""
        work = self._work
        edits = bool(new_name or color or visibility)
        work.permissions.require(Capability.ORGANIZE, *([Feature.EDIT_LABEL] if edits else []))
        name, new_name = tidy_label_name(name), tidy_label_name(new_name)
        for each in filter(None, (name, new_name)) if name else [name]:
            check_label_name(each)
        labels = await self.all()
        old = await self.named(name) if new_name else find_label(labels, name)
        if old and old.system:
            raise Invalid(f"{old.name} is one of Gmail's own labels.", "Choose another.")
        new = replace(old or Label("", name), **visibility)  # type: ignore[arg-type]
        new = replace(
            new, name=new_name or new.name, color=color_pair(color) if color else new.color
        )
        pairs = [(old, new)] if old != new else []
        if old and new_name:
            children = [each for each in labels if each.name.startswith(f"{old.name}/")]
            pairs += [
                (one, replace(one, name=new_name + one.name[len(old.name) :])) for one in children
            ]
        for before, after in pairs:
            await work.mail.protect(after.id)
            if (taken := find_label(labels, after.name)) and taken != before:
                raise Conflict(
                    f"A label named {after.name!r} exists already.", "Pick another name."
                )
        work.stop_if_dry_run(name=new.name)
        work.stop_if_paused()
        journal = Journal(work, f"Save the label {new.name}", "labels", len(pairs))
        for before, after in pairs:
            facts = {"before": before and asdict(before), "after": asdict(after)}
            with journal.entry(EDIT if before else CREATE, facts):
                saved = await (work.mail.save_label(after) if before else self._create(after))
            new = saved if after is new else new
        return journal.item, new

    async def undo(self, step: Step) -> bool:
        """A label that was made stays: deleting one is final, and for the owner to decide."""
        self._work.permissions.require(Capability.ORGANIZE)
        if step.facts["act"] == CREATE:
            return False
        before, after = _label(step.facts["before"]), _label(step.facts["after"])
        labels = await self.all()
        current = next((each for each in labels if each.id == before.id), None)
        taken = find_label(labels, before.name) not in (None, current)
        if taken or not current or (current.name, current.color) != (after.name, after.color):
            return False
        await self._work.mail.save_label(before)
        return True

    async def _create(self, label: Label) -> Label:
        """With its parents: without them Gmail would show the whole path as one flat name."""
        parent = label.name.rpartition("/")[0]
        if parent and not find_label(self._latest or (), parent):
            await self._create(Label("", parent))
        try:
            return await self._work.mail.save_label(label)
        except Conflict:
            return await self.named(label.name)


def _label(facts: Facts) -> Label:
    return Label(**{**facts, "color": facts["color"] and tuple(facts["color"])})
