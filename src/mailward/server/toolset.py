"""What a tool, a prompt and a set of them consist of."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from mcp import types

from mailward.errors import MailwardError
from mailward.jobs.context import DryRun
from mailward.server.call import Call
from mailward.server.schema import Arguments, Schema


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


@dataclass(frozen=True)
class ToolSet:
    server_name: str
    instructions: str
    tools: Sequence[Tool]
    failure: Callable[[MailwardError], types.CallToolResult]
    dry_run_result: Callable[[str, Arguments, DryRun], types.CallToolResult]
    prompts: Sequence[Prompt] = ()
    unlisted: Mapping[str, str] = field(default_factory=dict)  # tools not offered here, and why
