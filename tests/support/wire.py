"""A bare client of the 2026-07-28 revision, for requests that the SDK's client would not make."""

import asyncio
import json

from support.harness import COMMAND

_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}


class RawClient:
    def __init__(self, *flags):
        self._flags = flags
        self._id = 0

    async def __aenter__(self):
        pipe = asyncio.subprocess.PIPE
        command = [*COMMAND, "serve", *self._flags]
        self._process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
        return self

    async def __aexit__(self, *exception):
        self._process.stdin.close()
        assert await self._process.wait() == 0

    async def call(self, name, arguments, **params):
        self._id += 1
        params |= {"name": name, "arguments": arguments, "_meta": _META}
        request = {"jsonrpc": "2.0", "id": self._id, "method": "tools/call", "params": params}
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        while (answer := json.loads(await self._process.stdout.readline())).get("id") != self._id:
            pass
        return answer["result"]
