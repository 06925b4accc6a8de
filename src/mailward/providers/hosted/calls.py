"""Calling a tool to its end, with each of Google's questions put to a person on the way."""

import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

import anyio
from anyio.lowlevel import checkpoint_if_cancelled

from mailward.errors import Conflict, MailwardError, NotAllowed, Unavailable
from mailward.providers.google.errors import Effect
from mailward.providers.hosted.errors import refused_by_owner, unreadable
from mailward.providers.hosted.tools import Json, Tool
from mailward.providers.hosted.transport import Transport, json_object
from mailward.providers.protocol import Ask, Question

T = TypeVar("T")
R = TypeVar("R")

_FIELD = "approval_choice"
_MAX_QUESTIONS = 3
_IN_FLIGHT = 8
_INSTANT = re.compile("(?<=after:)[0-9]{9,}|(?<=before:)[0-9]{9,}")


class WouldAsk(NotAllowed):
    """Google has a question about a call that is not worth a person's time."""


@dataclass
class _Turn:
    """Lets one call at a time put its question."""

    lock: anyio.Lock = field(default_factory=anyio.Lock)
    standing_answers: int = 0


@dataclass(frozen=True)
class Caller:
    address: str
    transport: Transport
    ask: Ask
    tools: frozenset[Tool]
    # Reading has a turn of its own, so an approved act never waits behind an open question.
    turns: dict[bool, _Turn] = field(default_factory=lambda: {True: _Turn(), False: _Turn()})

    def with_tools(self, *tools: Tool) -> "Caller":
        return replace(self, tools=frozenset(tools))

    def require(self, tool: Tool) -> None:
        if tool not in self.tools:
            raise NotAllowed("The owner has not allowed this.", "Tell the owner what you wanted.")

    async def call(self, tool: Tool, arguments: Json) -> Json:
        outcome = await self.attempt(tool, arguments)
        if isinstance(outcome, MailwardError):
            raise outcome
        return outcome

    async def attempt(
        self, tool: Tool, arguments: Json, asking: bool = True
    ) -> Json | MailwardError:
        """Call a tool, and return its data or its error.

        What ends a whole batch is raised: a tool that is not allowed, the owner's refusal, and
        whatever `ask` raises.
        """
        self.require(tool)
        turn = self.turns[tool.effect is Effect.READ]
        params = {"arguments": arguments}
        while True:
            standing_answers = turn.standing_answers
            result = await self._post(tool, params)
            if isinstance(result, MailwardError) or not _is_question(result):
                return _data_in(tool, result)
            if not asking:
                return WouldAsk("Google wants the owner's approval for this.")
            async with turn.lock:
                # Otherwise a person has said "always" meanwhile, which may cover this call too.
                if turn.standing_answers == standing_answers:
                    return _data_in(tool, await self._put_to_owner(tool, params, result, turn))

    async def _put_to_owner(
        self, tool: Tool, params: Json, challenge: Json, turn: _Turn
    ) -> Json | MailwardError:
        for _ in range(_MAX_QUESTIONS):
            question = self._question_in(tool, params, challenge)
            await checkpoint_if_cancelled()  # its batch may have ended while it waited its turn
            choice = await self.ask(question)
            if choice not in dict(question.choices):
                raise Conflict(
                    "Google does not offer the answer that the owner chose. Nothing was done.",
                    "Try again, so that the owner is asked afresh.",
                )
            answer = {_FIELD: {"action": "accept", "content": {_FIELD: choice}}}
            state = {"requestState": challenge["requestState"], "inputResponses": answer}
            result = await self._post(tool, params | state)
            if choice.startswith("DENY"):
                raise refused_by_owner()
            if choice.endswith("_ALWAYS"):
                turn.standing_answers += 1
            if isinstance(result, MailwardError) or not _is_question(result):
                return result
            challenge = result
        raise Unavailable(
            "Google keeps asking about this, though the owner has answered. Nothing was done.",
            "Try again later.",
        )

    async def _post(self, tool: Tool, params: Json) -> Json | MailwardError:
        try:
            return await self.transport.post(tool, params)
        except MailwardError as error:
            return error

    def _question_in(self, tool: Tool, params: Json, challenge: Json) -> Question:
        call = json.dumps([self.address, tool.name, params], sort_keys=True)
        if tool.effect is Effect.READ:  # a call that is made again computes its period afresh
            call = _INSTANT.sub("", call)
        with suppress(KeyError, TypeError, ValueError, AttributeError):
            form = challenge["inputRequests"][_FIELD]["params"]
            fields = form["requestedSchema"]["properties"]
            values = [str(value) for value in fields[_FIELD]["enum"]]
            wordings = map(str, fields[_FIELD].get("enumNames") or values)
            if len(challenge["inputRequests"]) == len(fields) == 1 and challenge["requestState"]:
                return Question(
                    key=hashlib.sha256(call.encode()).hexdigest(),
                    reading=tool.effect is Effect.READ,
                    title=str(fields[_FIELD].get("title") or f"Allow {tool.name}?"),
                    preview=str(form.get("message", "")),
                    choices=tuple(zip(values, wordings, strict=True)),
                    tool=tool.name,
                )
        raise NotAllowed(
            "Google asked a question that Mailward cannot show. Nothing was done.",
            "The owner can do it in Gmail, and should look for an update to Mailward.",
        )


def _is_question(result: Json) -> bool:
    return result.get("resultType") == "input_required"


def _data_in(tool: Tool, result: Json | MailwardError) -> Json | MailwardError:
    if isinstance(result, MailwardError):
        return result
    if isinstance(data := result.get("structuredContent"), dict):
        return data
    match result.get("content"):
        case [{"text": str(text)}, *_] if text.strip() not in ("", "{}"):
            return json_object(text) or unreadable(tool)
    return {}


async def each(items: Sequence[T], work: Callable[[T], Awaitable[R]]) -> list[R]:
    """Work on several items at a time. The first exception stops the rest and passes unwrapped.

    The first item goes alone, so that a question which all of them would raise is paid for once.
    """
    if not items:
        return []
    results = {0: await work(items[0])}
    waiting = iter(range(1, len(items)))
    raised: list[Exception] = []

    async def worker() -> None:
        try:
            for index in waiting:
                await checkpoint_if_cancelled()
                results[index] = await work(items[index])
        except Exception as error:
            raised.append(error)
            group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        for _ in range(min(_IN_FLIGHT, len(items) - 1)):
            group.start_soon(worker)
    if raised:
        raise raised[0]
    return [results[index] for index in range(len(items))]
