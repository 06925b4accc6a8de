"""The paired addresses: with `send.pairing` on, the only ones that mail may be written to."""

from collections.abc import Sequence

from mailward import clock
from mailward.config import Capability
from mailward.home import Home
from mailward.jobs.engine import Engine
from mailward.jobs.records import Job, JobKind, NewStep, StepState
from mailward.jobs.review import Review
from mailward.jobs.worker import Run
from mailward.jobs.workspace import Workspace
from mailward.mail.addresses import parse_address


def set_paired(home: Home, address: str, paired: bool, account: str = "") -> bool:
    """Edit the list that holds for `account`: its own, or else the common one.

    Returns whether that changed anything.
    """
    from mailward.config.editing import editing

    with editing(home) as config:
        before = config.settings(account).send.paired
        if (address in before) == paired:
            return False
        has_own_list = "paired" in config.tables().get(account.lower(), {}).get("send", {})
        config.set({"send.paired": sorted({*before} ^ {address})}, account if has_own_list else "")
    return True


class Pairing:
    """The model may shorten the list. Only the owner lengthens it, even while pairing is off."""

    def __init__(self, work: Workspace, engine: Engine, home: Home) -> None:
        self._work = work
        self._engine = engine
        self._home = home

    def addresses(self) -> list[str]:
        permissions = self._work.permissions
        if permissions.denial(Capability.DRAFT):
            permissions.require(Capability.SEND)
        return sorted(set(self._work.rules().send.paired))

    def add(self, text: str, seconds: float) -> tuple[str, Job | None]:
        """The bare address and, unless it is paired, a request that lasts at most `seconds`."""
        address, store = parse_address(text).key, self._work.store
        if address in self.addresses():
            return address, None
        self._work.stop_if_dry_run()
        facts = {"title": f"Pair the address {address}", "address": address}
        with store.database.transaction():
            job = self._engine.stage(JobKind.PAIR, facts, [NewStep({})], address)
            job = self._work.jobs.update(job, expires=min(job.expires, clock.now() + seconds))
        return address, self._engine.request(job)

    def remove(self, text: str) -> tuple[str, bool]:
        work, address = self._work, parse_address(text).key
        if address not in self.addresses():
            return address, False
        work.stop_if_dry_run()
        with work.store.database.transaction():
            work.budgets.spend("pairing", 1)
            return address, set_paired(self._home, address, False, work.address)

    def reasons(self, job: Job) -> Sequence[str]:
        self._work.budgets.check("pairing", 1)
        return ["Only you can add to the addresses that the assistant may write to."]

    def admit(self, job: Job, by_person: bool) -> None:
        self._work.ledger.reduce_to(job.id, "pairing", 0)
        self._work.budgets.spend("pairing", 1, job.id)

    async def perform(self, run: Run) -> None:
        with run.ending_if_refused():
            for step in run.open_steps():
                with run.claim(step):
                    set_paired(self._home, run.job.facts["address"], True, self._work.address)
                run.record(step, StepState.DONE)

    async def review(self, job: Job) -> Review:
        details = [
            f"{job.facts['address']} is added to send.paired in config.toml.",
            "The assistant may then write to it. Your rules for approving mail stay as they are.",
        ]
        if not self._work.rules().send.pairing:
            details.append("Pairing is off, so the list restricts nothing until it is turned on.")
        return Review(job, job.facts["title"], details=tuple(details))
