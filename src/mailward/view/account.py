"""One account as the model may see it: its mail, its search, and the rules in force."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import tzinfo
from zoneinfo import ZoneInfo

from mailward.config import Settings
from mailward.features import Feature
from mailward.policy.capabilities import MODIFY, Permissions
from mailward.store.own_mail import OwnMail
from mailward.view.fence import MailView
from mailward.view.queries import Search, read_query
from mailward.view.search import GuardedSearch


@dataclass(frozen=True)
class AccountView:
    """All that a service which only reads is given. It leads to no job and no write."""

    address: str
    granted: Permissions  # as the grant has them
    rules: Callable[[], Settings]
    mail: MailView
    guarded_search: GuardedSearch
    own: OwnMail

    @property
    def permissions(self) -> Permissions:
        """What the grant allows and today's settings still do."""
        return replace(self.granted, allowed=self.granted.allowed & self.rules().allow)

    def can(self, feature: Feature) -> bool:
        return feature in self.granted.features

    @property
    def can_label(self) -> bool:
        """Whether Mailward itself could put a label on a message, whatever the model may do."""
        return self.can(Feature.RELABEL) and self.granted.has_scope(MODIFY)

    @property
    def zone(self) -> tzinfo | None:
        """The owner's time zone, or None for the machine's own."""
        name = self.rules().time_zone
        return ZoneInfo(name) if name else None

    def read_query(self, text: str) -> Search:
        return read_query(text, self.zone)
