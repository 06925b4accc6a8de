"""A connected account, real `mailward` processes, and an assistant that calls their tools."""

import asyncio
import json
import os
import sqlite3
import subprocess
import time
from contextlib import asynccontextmanager, closing

import tomlkit
from mcp import Client, StdioServerParameters

from mailward.admin.owner import OwnerService
from mailward.app import App, Options
from mailward.auth.accounts import Account, Accounts
from mailward.config import Capability
from mailward.config.source import layered
from mailward.policy.capabilities import FULL, SETTINGS
from mailward.server import tools
from mailward.server.lifecycle import running
from support.fork_server import PYTHON

EVERYTHING = ",".join(Capability)
QUICK = {
    "secrets": "file",
    "approval": {"wait_seconds": 0},
    "gmail": {"units_per_minute": 10_000_000, "backoff_seconds": 0.01, "deadline_seconds": 5},
}
COMMAND = [*PYTHON, "-m", "mailward"]


def json_of(result):
    """The JSON object of a native result, which comes as text only and within the budget."""
    assert result.structured_content is None
    assert len(result.content[0].text.encode()) <= 30_000
    return json.loads(result.content[0].text)


class Assistant:
    """`await assistant.search_mail(query="x")` gives the result, and fails the test on an error."""

    def __init__(self, client):
        self.client = client
        self.transcript = []  # the text of every result, errors included

    async def call(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        self.transcript += [block.text for block in result.content if block.type == "text"]
        return result

    def __getattr__(self, tool):
        async def succeed(**arguments):
            result = await self.call(tool, **arguments)
            assert not result.is_error, result.content[0].text
            return json_of(result)

        return succeed

    async def refused(self, tool, /, **arguments):
        result = await self.call(tool, **arguments)
        assert result.is_error, result.content[0].text
        error = json_of(result)
        assert set(error) - {"retry_after"} == {"error", "message", "hint"}
        assert "internal error" not in error["message"]
        return error

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def send(self, *letters):
        """Prepare and confirm."""
        prepared = await self.prepare_send(messages=list(letters))
        return await self.confirm_send(send_id=prepared["send_id"], digest=prepared["digest"])


class World:
    def __init__(self, home, google):
        self.home = home
        self.google = google
        self.command = COMMAND
        self._config = {}
        self.configure(**QUICK)

    def connect(self, box, scopes=(FULL, SETTINGS), via="api"):
        token = self.google.token_json(box, scopes=list(scopes))
        secret = {key: token[key] for key in ("client_id", "client_secret", "refresh_token")}
        Accounts(self.home).save(Account(box.address, via, frozenset(scopes)), secret, "file")

    def configure(self, **tables):
        """Merge into config.toml."""
        self._config = layered(self._config, tables)
        self.home.write(self.home.config, tomlkit.dumps(self._config))

    def use_default_settings(self):
        """Drop the settings that make tests quick. Secrets stay in files."""
        self._config = {}
        self.configure(secrets="file")

    @asynccontextmanager
    async def stdio(self, *flags, allow=EVERYTHING, env=None, command=None, **client):
        """`mailward serve` as a client starts it. `client`: mode, elicitation_callback."""
        command = command or self.command
        arguments = [*command[1:], "serve", *(["--allow", allow] if allow else []), *flags]
        environment = {**os.environ, **(env or {})}
        server = StdioServerParameters(command=command[0], args=arguments, env=environment)
        async with Client(server, **client) as connected:
            yield Assistant(connected)

    @asynccontextmanager
    async def serve(self, allow=EVERYTHING, label=None, **client):
        """The same server in this process, which saves a second of start-up for each test."""
        overrides = ({"allow": allow.split(",")} if allow else {}) | (
            {"label": label} if label else {}
        )
        app = App(self.home, Options(overrides=overrides))
        async with (
            running(app, tools.tool_set) as server,
            Client(server, **client) as connected,
        ):
            yield Assistant(connected)

    @asynccontextmanager
    async def owner(self):
        """The service behind the page and the terminal, as another process would open it."""
        app = App(self.home)
        try:
            yield OwnerService(app)
        finally:
            await app.close()

    async def approve(self, item_id, **options):
        async with self.owner() as owner:
            item = owner.get(item_id)
            return await owner.finish(owner.approve(item, item.digest, "terminal", **options))

    async def run(self, *arguments, stdin="", env=None):
        """A command with no terminal."""
        return await asyncio.to_thread(
            subprocess.run,
            [*self.command, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
            timeout=120,
        )

    def pause(self, paused=True):
        store = App(self.home).store
        store.set_paused(paused)
        store.database.close()

    def lapse_leases(self):
        with closing(sqlite3.connect(self.home.database, timeout=15)) as database, database:
            database.execute("UPDATE items SET lease_until = 0")

    def age(self, seconds):
        """Move everything stored that far into the past."""
        columns = {
            "items": ("created", "run_at", "expires", "closed", "lease_until"),
            **dict.fromkeys(("steps", "spending", "own_mail", "audit"), ("at",)),
        }
        with closing(sqlite3.connect(self.home.database, timeout=15)) as database, database:
            for table, names in columns.items():
                earlier = ", ".join(f"{name} = {name} - {seconds}" for name in names)
                database.execute(f"UPDATE {table} SET {earlier}")


async def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.02)
    return value
