"""Which tools and arguments are listed: those that some account can really use."""

from collections.abc import Iterable
from dataclasses import dataclass

from mailward.desk.office import Office
from mailward.guard.capabilities import Permissions
from mailward.mailbox.protocol import Feature
from mailward.server.tools import Tool
from mailward.settings import Capability

Offered = Iterable[tuple[Tool, str]]
"""Each tool with what stands in the way of listing it, if anything."""


@dataclass(frozen=True)
class Offer:
    office: Office
    allowed: frozenset[Capability]  # decides alone while no account is connected

    def obstacle(self, capability: Capability, *features: Feature, unfenced: bool = False) -> str:
        works = [desk.work for desk in self.office.desks]
        if not works:
            return Permissions(self.allowed, None, frozenset(Feature)).obstacle(
                capability, *features
            )
        obstacles = [
            work.permissions.obstacle(capability, *features)
            or ("This is not available here." if unfenced and work.mail.label else "")
            for work in works
        ]
        return obstacles[0] if all(obstacles) else ""

    def any_of(self, *capabilities: Capability) -> str:
        obstacles = [self.obstacle(capability) for capability in capabilities]
        return obstacles[0] if all(obstacles) else ""
