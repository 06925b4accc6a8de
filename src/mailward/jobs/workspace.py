"""What every service of one account works with. It holds the fence, never the bare mailbox."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from zoneinfo import ZoneInfo

from mailward.jobs.context import JobContext
from mailward.mail.types import Alias, Label
from mailward.policy.capabilities import MODIFY
from mailward.providers.protocol import Feature
from mailward.view.queries import Search, read_query
from mailward.view.redactor import Redactor
from mailward.view.search import GuardedSearch


@dataclass(frozen=True)
class Directory:
    """The parts of a mailbox that hold no mail, and so need no fence."""

    labels: Callable[[], Awaitable[Sequence[Label]]]
    aliases: Callable[[], Awaitable[Sequence[Alias]]]
    quota: Callable[[int], Mapping[str, int]]
    close: Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Workspace(JobContext):
    guarded_search: GuardedSearch
    redactor: Redactor
    directory: Directory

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
