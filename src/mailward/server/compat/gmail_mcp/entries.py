"""What a tool of this set consists of, and the arguments that many of them share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from mcp.types import CallToolResult

from mailward.home import Home
from mailward.policy.capabilities import Permissions
from mailward.server.call import Call
from mailward.server.compat.gmail_mcp.environment import Environment
from mailward.server.schema import Arguments, Schema, array, integer, string
from mailward.server.toolset import Effect
from mailward.services.account import AccountServices

ID_PATTERN = "^[A-Za-z0-9_-]+$"


@dataclass(frozen=True)
class Entry:
    name: str
    description: str
    schema: Schema
    effect: Effect
    run: Callable[[Call, AccountServices, Arguments], Awaitable[CallToolResult]]
    denial: str  # why it is not listed, if it is not
    prepare: Callable[[Arguments], Arguments] = dict
    saves_files: bool = False

    @property
    def only_reads(self) -> bool:
        """As far as the mailbox and the rules go."""
        return self.effect is Effect.READS or self.saves_files


@dataclass(frozen=True)
class Offer:
    permissions: Permissions
    fenced: bool
    environment: Environment
    home: Home

    @property
    def fence_obstacle(self) -> str:
        """For a tool that reaches all mail."""
        return "This is not available here." if self.fenced else ""


def identifier(description: str = "", most: int = 256) -> Schema:
    return string(description, minLength=1, maxLength=most, pattern=ID_PATTERN)


def identifiers(description: str = "", **keywords: object) -> Schema:
    return array(identifier(), description, **keywords)


def count(default: int, most: int, description: str = "") -> Schema:
    return integer(description, default=default, minimum=1, maximum=most)


def choice(default: str, *others: str) -> Schema:
    return string(enum=[default, *others], default=default)
