"""The paired addresses: with `send.pairing` on, the only ones that mail may be written to."""

from collections.abc import Sequence

from mailward import clock
from mailward.config import Capability
from mailward.home import Home
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler
from mailward.jobs.kinds import JobKind, PairPayload, StepPayload
from mailward.jobs.records import Job, NewStep
from mailward.jobs.review import Review
from mailward.jobs.worker import Run
from mailward.mail.addresses import parse_address


def set_paired(home: Home, address: str, paired: bool, account: str = "") -> bool:
    """Edit the list that holds for `account`: its own, or else the common one.

    Returns whether that changed anything.
    """
    from mailward.config.editor import editing

    with editing(home) as config:
        before = config.settings(account).send.paired
        if (address in before) == paired:
            return False
        has_own_list = "paired" in config.tables().get(account.lower(), {}).get("send", {})
        config.set({"send.paired": sorted({*before} ^ {address})}, account if has_own_list else "")
    return True


class Pairing:
    """The model may shorten the list. Only the owner lengthens it, even while pairing is off."""

    def __init__(self, context: JobContext, engine: Engine, home: Home) -> None:
        self._context = context
        self._engine = engine
        self._home = home

    def addresses(self) -> list[str]:
        permissions = self._context.permissions
        if permissions.denial(Capability.DRAFT):
            permissions.require(Capability.SEND)
        return sorted(set(self._context.rules().send.paired))

    def add(self, text: str, seconds: float) -> tuple[str, Job | None]:
        """Return the bare address and, unless it is paired, a request that lasts `seconds`."""
        context, address = self._context, parse_address(text).key
        if address in self.addresses():
            return address, None
        context.stop_if_dry_run()
        payload = PairPayload(title=f"Pair the address {address}", address=address)
        with context.transaction():
            job = self._engine.stage(JobKind.PAIR, payload, [NewStep(StepPayload())], address)
            context.jobs.set_expiry(job, min(job.expires, clock.now() + seconds))
        return address, self._engine.request(job)

    def remove(self, text: str) -> tuple[str, bool]:
        context, address = self._context, parse_address(text).key
        if address not in self.addresses():
            return address, False
        context.stop_if_dry_run()
        with context.transaction():
            context.budgets.spend("pairing", 1)
            return address, set_paired(self._home, address, False, context.address)


class PairHandler(JobHandler):
    def __init__(self, context: JobContext, home: Home) -> None:
        self._context = context
        self._home = home

    def approval_reasons(self, job: Job) -> Sequence[str]:
        self._context.budgets.check("pairing", 1)
        return ()

    async def execute(self, run: Run) -> None:
        for step in run.open_steps(StepPayload):
            with run.claim(step, ("pairing", 1)):
                address = run.job.payload_as(PairPayload).address
                set_paired(self._home, address, True, self._context.address)

    async def review(self, job: Job) -> Review:
        details = [
            f"{job.payload_as(PairPayload).address} is added to send.paired in config.toml.",
            "The assistant may then write to it. Your rules for approving mail stay as they are.",
        ]
        if not self._context.rules().send.pairing:
            details.append("Pairing is off, so the list restricts nothing until it is turned on.")
        return Review(job, job.payload.title, details=tuple(details))
