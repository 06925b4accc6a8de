"""What every service of one account works with. It holds the fence, never the bare mailbox."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from zoneinfo import ZoneInfo

from mailward.errors import NotAllowed
from mailward.guard.budgets import Budgets
from mailward.guard.capabilities import MODIFY, Permissions
from mailward.guard.fence import Fence
from mailward.guard.queries import Search, read_query
from mailward.guard.screen import Screen
from mailward.guard.sieve import Sieve
from mailward.mail.types import Alias, Label
from mailward.mailbox.protocol import Feature, Numbering
from mailward.settings import Settings
from mailward.store import Store
from mailward.store.ledger import Ledger
from mailward.store.own_mail import OwnMail
from mailward.store.records import Staging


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
    marker: Callable[[], Awaitable[str]]
    quota: Callable[[int], Mapping[str, int]]
    close: Callable[[], Awaitable[None]]
    numbering: Numbering | None


@dataclass(frozen=True)
class Workspace:
    address: str
    permissions: Permissions
    staging: Staging
    rules: Callable[[], Settings]
    mail: Fence
    sieve: Sieve
    screen: Screen
    directory: Directory
    store: Store
    ledger: Ledger
    budgets: Budgets
    own: OwnMail

    def can(self, feature: Feature) -> bool:
        return feature in self.permissions.features

    @property
    def can_label(self) -> bool:
        """Whether Mailward itself could put a label on a message, whatever the model may do."""
        return self.can(Feature.RELABEL) and self.permissions.has_scope(MODIFY)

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
