"""The MCP server: lists a tool set, and passes every call through one checked, logged path."""

import logging
import traceback
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import ServerRequestContext

from mailward import __version__
from mailward.errors import Invalid, MailwardError, NotAllowed, Unavailable
from mailward.jobs.context import Announce, DryRun
from mailward.jobs.kinds import SendPayload
from mailward.server.call import Call, InputRequired
from mailward.server.catalog import Catalog
from mailward.server.log_entries import client_of, record_call
from mailward.server.schema import Arguments, conform
from mailward.server.toolset import Tool, ToolSet
from mailward.services.router import AccountRouter

_log = logging.getLogger(__name__)
Context = ServerRequestContext[Any]
# Gemini CLI adds this to every tool's schema, to order its own calls, and then passes it on.
_CLIENT_ARGUMENT = "wait_for_previous"


class Dispatcher:
    def __init__(
        self,
        catalog: Catalog,
        router: AccountRouter,
        announce: Announce,
        load_keys: Callable[[Iterable[str]], Awaitable[None]],
    ) -> None:
        self._load_keys = load_keys
        self._catalog = catalog
        self._router = router
        self._announce = announce

    @property
    def _set(self) -> ToolSet:
        return self._catalog.last

    @property
    def _tools(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self._set.tools}

    def server(self) -> Server[Any]:
        return Server(
            self._set.server_name,
            version=__version__,
            instructions=self._set.instructions,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
        )

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listing() for tool in self._set.tools])

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if params.arguments:
            params.arguments.pop(_CLIENT_ARGUMENT, None)
        call = Call(self._router, self._announce, context, params)
        with self._router.log.during_call(client_of(call)) as fetched:
            return await self._answer(call, fetched)

    async def _answer(
        self, call: Call, fetched: Mapping[str, str]
    ) -> types.CallToolResult | types.InputRequiredResult:
        params, outcome = call.params, "cancelled"
        ending: types.CallToolResult | MailwardError | None = None
        try:
            with self._router.one_deadline(), call.putting_questions():
                ending = result = await self._run(call)
            outcome = call.job.state if call.job else "ok"
        except InputRequired as question:
            outcome = "waiting"
            return question.result
        except DryRun as dry_run:
            outcome = "dry run"
            return self._set.dry_run_result(params.name, params.arguments or {}, dry_run)
        except MailwardError as error:
            outcome, ending = error.code, error
            return self._set.failure(error)
        finally:
            known = params.name in self._tools or params.name in self._set.unlisted
            record_call(call, params.name if known else "unknown tool", outcome, ending, fetched)
        return _with_owners_word(call, result)

    async def _run(self, call: Call) -> types.CallToolResult:
        name = call.params.name
        try:
            tool, arguments = self._admit(name, call.params.arguments or {})
            with suppress(MailwardError):  # the tool says what is wrong with the account
                chosen = self._router.chosen(arguments.get("account", ""))
                await self._load_keys(each.address for each in chosen)
            return await tool.run(call, arguments)
        except (MailwardError, InputRequired):
            raise
        except Exception as error:
            # Where it happened, and not its text: that could hold mail.
            where = "".join(traceback.format_tb(error.__traceback__))
            _log.error("%s failed with %s at\n%s", name, type(error).__name__, where)
            raise Unavailable(
                f"Mailward met an internal error ({type(error).__name__}).",
                "Check what was done before you try again, and tell the owner.",
            ) from error

    def _admit(self, name: str, given: Arguments) -> tuple[Tool, Arguments]:
        """Return the tool and its checked arguments, or refuse the call."""
        try:
            if denial := self._catalog.current().unlisted.get(name):
                raise NotAllowed(denial, "Tell the owner what you wanted.")
            if not (tool := self._tools.get(name)):
                raise Invalid(f"There is no tool {name[:80]!r}.", "Use one from the tool list.")
            return tool, conform(tool.prepare(given), tool.schema)
        except MailwardError:
            self._set.refused(name, given)
            raise

    async def _list_prompts(self, context: Context, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[prompt.listing() for prompt in self._set.prompts])

    async def _get_prompt(
        self, context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        prompt = next((each for each in self._set.prompts if each.name == params.name), None)
        if prompt is None:
            raise MCPError(types.INVALID_PARAMS, "There is no such prompt.")
        given = params.arguments or {}
        values = {name: given.get(name) or default for name, default in prompt.arguments.items()}
        if absent := [name for name, value in values.items() if value is None]:
            raise MCPError(types.INVALID_PARAMS, f"The argument {absent[0]} is required.")
        content = types.TextContent(text=prompt.text.format(**values))
        message = types.PromptMessage(role="user", content=content)
        return types.GetPromptResult(description=prompt.description, messages=[message])


def _with_owners_word(call: Call, result: types.CallToolResult) -> types.CallToolResult:
    """Add the owner's note and edits to a drop-in tool's result, which has no field for them."""
    if not (call.job and call.job.grant.tool_set):
        return result
    payload, lines = call.job.payload, []
    if isinstance(payload, SendPayload) and payload.prepared_digest:
        lines.append("The owner edited the mail before deciding on it.")
    if payload.note:
        lines.append(f"The owner's note: {payload.note}")
    added = [types.TextContent(text=line) for line in lines]
    return result.model_copy(update={"content": [*result.content, *added]})
