"""Which tools and arguments are listed: those that some account can really use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mailward.config import Capability
from mailward.policy.capabilities import Permissions
from mailward.providers.protocol import Feature
from mailward.server.toolset import Tool
from mailward.services.router import AccountRouter

FENCED_OFF = "This is not available here."

Offered = Iterable[tuple[Tool, str]]
"""Each tool with what stands in the way of listing it, if anything."""


@dataclass(frozen=True)
class Offer:
    router: AccountRouter
    allowed: frozenset[Capability]  # decides alone while no account is connected

    def denial(self, capability: Capability, *features: Feature, unfenced: bool = False) -> str:
        if not self.router.served:
            permissions = Permissions(self.allowed, None, frozenset(Feature))
            return permissions.denial(capability, *features)
        obstacles = []
        for services in self.router.served:
            fenced_off = FENCED_OFF if unfenced and services.work.mail.label else ""
            obstacles.append(services.work.permissions.denial(capability, *features) or fenced_off)
        return _if_all(obstacles)

    def any_of(self, *capabilities: Capability) -> str:
        return _if_all([self.denial(capability) for capability in capabilities])


def _if_all(obstacles: Sequence[str]) -> str:
    return obstacles[0] if all(obstacles) else ""
