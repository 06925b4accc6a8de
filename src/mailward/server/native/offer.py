"""Which tools and arguments are listed: those that some account can really use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mailward.desk.office import Office
from mailward.guard.capabilities import Permissions
from mailward.mailbox.protocol import Feature
from mailward.server.tools import Tool
from mailward.settings import Capability

FENCED_OFF = "This is not available here."

Offered = Iterable[tuple[Tool, str]]
"""Each tool with what stands in the way of listing it, if anything."""


@dataclass(frozen=True)
class Offer:
    office: Office
    allowed: frozenset[Capability]  # decides alone while no account is connected

    def obstacle(self, capability: Capability, *features: Feature, unfenced: bool = False) -> str:
        if not self.office.desks:
            permissions = Permissions(self.allowed, None, frozenset(Feature))
            return permissions.obstacle(capability, *features)
        obstacles = []
        for desk in self.office.desks:
            fenced_off = FENCED_OFF if unfenced and desk.work.mail.label else ""
            obstacles.append(desk.work.permissions.obstacle(capability, *features) or fenced_off)
        return _if_all(obstacles)

    def any_of(self, *capabilities: Capability) -> str:
        return _if_all([self.obstacle(capability) for capability in capabilities])


def _if_all(obstacles: Sequence[str]) -> str:
    return obstacles[0] if all(obstacles) else ""
