"""What a tool, a prompt and a set of them consist of, and which tools are offered."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from mcp import types

from mailward.config import Capability, Settings
from mailward.errors import MailwardError
from mailward.features import Feature
from mailward.jobs.context import DryRun
from mailward.policy.capabilities import Permissions
from mailward.server.call import Call
from mailward.server.schema import Arguments, Schema
from mailward.services.router import AccountRouter

FENCED_OFF = "This is not available here."


class Effect(Enum):
    """Read-only, destructive, idempotent, open-world: hints for the client, never a guard."""

    READS = (True, False, True, True)
    ADDS = (False, False, False, False)
    STAGES = (False, False, True, False)
    CHANGES = (False, True, True, False)
    SENDS = (False, True, True, True)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Schema
    effect: Effect
    run: Callable[[Call, Arguments], Awaitable[types.CallToolResult]]
    # For arguments that are accepted and not listed: turns them into the listed ones.
    prepare: Callable[[Arguments], Arguments] = dict

    def listing(self) -> types.Tool:
        read_only, destructive, idempotent, open_world = self.effect.value
        return types.Tool(
            name=self.name,
            description=self.description,
            input_schema=self.schema,
            annotations=types.ToolAnnotations(
                read_only_hint=read_only,
                destructive_hint=destructive,
                idempotent_hint=idempotent,
                open_world_hint=open_world,
            ),
        )


@dataclass(frozen=True)
class Prompt:
    name: str
    description: str
    text: str  # a format string over the arguments
    arguments: Mapping[str, str | None] = field(default_factory=dict)  # defaults; None: required

    def listing(self) -> types.Prompt:
        arguments = [
            types.PromptArgument(name=name, required=default is None)
            for name, default in self.arguments.items()
        ]
        return types.Prompt(name=self.name, description=self.description, arguments=arguments)


Offered = Iterable[tuple[Tool, str]]
"""Each tool with the reason why it is not listed, or nothing if it is."""


@dataclass(frozen=True)
class Offer:
    """Tells which tools and arguments to list: those that some account can really use."""

    router: AccountRouter
    settings: Settings  # these decide alone while no account is connected

    def denial(
        self, capability: Capability, *features: Feature, scope: str = "", unfenced: bool = False
    ) -> str:
        """Return why no account can do this, if none can. `unfenced`: it reaches all mail."""
        rules = self.settings
        anyone = Permissions(rules.allow, None, frozenset(Feature)), rules.label or ""
        accounts = [(each.permissions, each.fence) for each in self.router.served]
        return _if_all(
            permissions.denial(capability, *features, scope=scope)
            or (FENCED_OFF if unfenced and fence else "")
            for permissions, fence in accounts or [anyone]
        )

    def any_of(self, *capabilities: Capability) -> str:
        return _if_all(map(self.denial, capabilities))

    @property
    def masks(self) -> bool:
        return not self.router.served or any(each.masks for each in self.router.served)


def _if_all(denials: Iterable[str]) -> str:
    first, *others = denials
    return first if all(others) else ""


@dataclass(frozen=True)
class ToolSet:
    server_name: str
    instructions: str
    offered: Sequence[tuple[Tool, str]]
    failure: Callable[[MailwardError], types.CallToolResult]
    dry_run_result: Callable[[str, Arguments, DryRun], types.CallToolResult]
    prompts: Sequence[Prompt] = ()
    # Hears of each call that is refused before a tool runs.
    refused: Callable[[str, Arguments], None] = lambda name, arguments: None

    @property
    def tools(self) -> list[Tool]:
        return [tool for tool, denial in self.offered if not denial]

    @property
    def unlisted(self) -> dict[str, str]:
        """The reason for each tool that is not listed."""
        return {tool.name: denial for tool, denial in self.offered if denial}


MakeToolSet = Callable[[Offer], ToolSet]
