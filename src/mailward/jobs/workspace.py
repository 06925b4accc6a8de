"""What every service of one account works with. It holds the fence, never the bare mailbox."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from zoneinfo import ZoneInfo

from mailward.config import Settings
from mailward.errors import NotAllowed
from mailward.jobs.records import Grant
from mailward.jobs.table import JobTable
from mailward.mail.types import Alias, Label
from mailward.policy.budgets import Budgets
from mailward.policy.capabilities import MODIFY, Permissions
from mailward.providers.protocol import Feature
from mailward.store import Store
from mailward.store.own_mail import OwnMail
from mailward.store.usage import Ledger
from mailward.view.fence import MailView
from mailward.view.queries import Search, read_query
from mailward.view.redactor import Redactor
from mailward.view.search import GuardedSearch


class DryRun(NotAllowed):
    """Raised in place of a write while `dry_run` is set. `would` tells what was about to happen."""

    def __init__(self, would: Mapping[str, object] | None = None) -> None:
        super().__init__("The owner has set a dry run, so nothing was sent or changed.")
        self.would = would or {}


@dataclass(frozen=True)
class Directory:
    """The parts of a mailbox that hold no mail, and so need no fence."""

    labels: Callable[[], Awaitable[Sequence[Label]]]
    aliases: Callable[[], Awaitable[Sequence[Alias]]]
    quota: Callable[[int], Mapping[str, int]]
    close: Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Workspace:
    address: str
    granted: Permissions  # as the grant has them
    grant: Grant
    rules: Callable[[], Settings]
    mail: MailView
    guarded_search: GuardedSearch
    redactor: Redactor
    directory: Directory
    store: Store
    jobs: JobTable
    ledger: Ledger
    budgets: Budgets
    own: OwnMail

    @property
    def permissions(self) -> Permissions:
        """What the grant allows and today's settings still do."""
        return replace(self.granted, allowed=self.granted.allowed & self.rules().allow)

    def require_current_fence(self) -> None:
        """Raise if the owner has set another fence since these services were opened."""
        if self.rules().label not in (None, self.grant.fence):
            raise NotAllowed("The owner's rules have changed.", "The rest was not done.")

    def can(self, feature: Feature) -> bool:
        return feature in self.granted.features

    @property
    def can_label(self) -> bool:
        """Whether Mailward itself could put a label on a message, whatever the model may do."""
        return self.can(Feature.RELABEL) and self.granted.has_scope(MODIFY)

    @property
    def zone(self) -> tzinfo | None:
        """None is the machine's own zone."""
        name = self.rules().time_zone
        return ZoneInfo(name) if name else None

    def read_query(self, text: str) -> Search:
        return read_query(text, self.zone)

    def stop_if_dry_run(self, **would: object) -> None:
        if self.rules().dry_run:
            raise DryRun(would)

    def stop_if_paused(self) -> None:
        if self.store.paused:
            raise NotAllowed(
                "The owner has paused sending and changes.", "Nothing was done. Tell the owner."
            )
