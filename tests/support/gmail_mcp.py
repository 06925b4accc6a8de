"""A server with the gmail-mcp tools, and an assistant that reads their results."""

import json
import re
from contextlib import asynccontextmanager

from mcp import Client

from mailward.app import Options
from mailward.cli.dropins import launch
from mailward.server.lifecycle import running
from support.harness import Assistant

_WRAPPED = re.compile(r"<untrusted-tool-output>\n(.*)\n</untrusted-tool-output>", re.DOTALL)


class GmailAssistant(Assistant):
    """A JSON tool gives its object, and a text tool its text without the wrapping."""

    def __getattr__(self, tool):
        async def succeed(**arguments):
            result = await self.call(tool, **arguments)
            assert not result.is_error, result.content[0].text
            inner = _WRAPPED.fullmatch(result.content[0].text)[1]
            if result.structured_content is None:
                return inner
            assert json.loads(inner) == result.structured_content
            return result.structured_content

        return succeed

    async def refused(self, tool, /, **arguments):
        result = await self.call(tool, **arguments)
        text = result.content[0].text
        assert result.is_error, text
        assert "internal error" not in text
        assert "successfully" not in text
        return result.structured_content or text

    async def waiting(self, tool, /, **arguments):
        """The id of the request that the call left for the owner."""
        text = await self.refused(tool, **arguments)
        return re.match(r"Not \w+: request (\S+) is waiting\.", text)[1]


@asynccontextmanager
async def gmail_mcp(world, accounts=(), label=None, **client):
    options = Options(accounts, overrides={"label": label} if label else {})
    app, make_tool_set = launch("gmail-mcp", world.home, options)
    async with running(app, make_tool_set) as server, Client(server, **client) as connected:
        yield GmailAssistant(connected)


def field(text, name):
    """The value after the first `name: `."""
    return re.search(rf"\b{name}: ([^\n)]*)", text)[1]
