"""The MCP project's Inspector and conformance suite, which scripts/check-protocol installs."""

import asyncio
import json
import os
import re
import subprocess
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import pytest
from support.harness import COMMAND, EVERYTHING
from support.http_server import serving_http
from support.node import CACHE, find_node

pytestmark = [pytest.mark.anyio, pytest.mark.fresh_python]

MODULES = CACHE / "checkers" / "node_modules"
SCENARIOS = {
    "2025-11-25": [
        "server-initialize",
        "ping",
        "tools-list",
        "prompts-list",
        "dns-rebinding-protection",
        "server-sse-multiple-streams",
    ],
    "2026-07-28": [
        "server-stateless",
        "tools-list",
        "prompts-list",
        "dns-rebinding-protection",
        "http-header-validation",
    ],
}
# These call tools that exist only in the suite's own example server.
NEED_FIXTURES = {
    "sep-2575-missing-capability-http-400",
    "sep-2575-server-rejects-undeclared-capability",
    # test_narrowing.py changes both lists as an owner does, and listens for the notices.
    "sep-2575-server-sends-prompts-list-changed-on-subscription",
    "sep-2575-server-sends-tools-list-changed-on-subscription",
}


@pytest.fixture
def node(home, tmp_path, monkeypatch):
    monkeypatch.setenv("MCP_INSPECTOR_SECRET_STORE", "memory")
    program = find_node()
    if not (program and MODULES.exists()):
        pytest.skip("the checkers are not installed; scripts/check-protocol installs them")

    async def run(script, *arguments):
        command = [program, MODULES / script, *arguments]
        return await asyncio.to_thread(
            subprocess.run, command, cwd=tmp_path, capture_output=True, text=True, timeout=200
        )

    return run


@asynccontextmanager
async def adding_the_token(served):
    """The suite cannot send a header, so this adds one to each request and changes nothing else."""
    address = urlsplit(served.url)
    header = f"Authorization: Bearer {served.token}\r\n".encode()

    async def copy(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(re.sub(rb"\A[A-Z]+ /\S* HTTP/1.1\r\n", rb"\g<0>" + header, data))
        writer.close()

    async def relay(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(address.hostname, address.port)
        await asyncio.gather(copy(from_client, to_server), copy(from_server, to_client))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as listener:
        yield f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/mcp"


async def inspect(node, *arguments):
    done = await node(".bin/mcp-inspector", "--cli", *arguments)
    findings = [line for line in done.stderr.splitlines() if "secret" not in line.lower()]
    assert (done.returncode, findings) == (0, [])  # no warning, but on its own secret store
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("tools", "era"),
    [
        ("mailward", "legacy"),
        ("mailward", "modern"),
        ("safe-gmail", "legacy"),
        ("gmail-mcp", "legacy"),
        ("gmail-reader", "legacy"),
    ],
)
async def test_the_inspectors_strict_check_over_stdio(world, node, tmp_path, tools, era):
    entry = {
        "command": COMMAND[0],
        "args": [*COMMAND[1:], "serve", "--allow", EVERYTHING, "--tools", tools],
        "env": dict(os.environ),
    }
    (tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {"mailward": entry}}))
    options = f"--config servers.json --server mailward --protocol-era {era}"
    listed = await inspect(node, *options.split(), "--method", "tools/list", "--strict")
    assert listed["tools"]


async def test_the_inspector_searches_over_http(world, box, node):
    box.receive(subject="Lunch on Friday")
    with serving_http() as served:
        for era in ("legacy", "modern"):
            options = f"--protocol-era {era} --method tools/call --tool-name search_mail"
            result = await inspect(
                node,
                *[served.url, *options.split(), "--tool-arg", "query=lunch", "--stored-auth-only"],
                *["--header", f"Authorization: Bearer {served.token}"],
            )
            assert (
                json.loads(result["content"][0]["text"])["threads"][0]["subject"]
                == "Lunch on Friday"
            )


@pytest.mark.parametrize("revision", SCENARIOS)
async def test_conformance(world, node, tmp_path, revision):
    faults = {}
    with serving_http() as served:
        async with adding_the_token(served) as url:
            for scenario in SCENARIOS[revision]:
                options = f"server --url {url} --spec-version {revision} --scenario {scenario}"
                program = f"conformance-{revision[:4]}/dist/index.js"
                done = await node(program, *options.split(), "--output-dir", scenario)
                (report,) = (tmp_path / scenario).rglob("checks.json")
                checks = json.loads(report.read_text("utf-8"))
                assert any(check["status"] == "SUCCESS" for check in checks), done.stdout
                for check in checks:
                    if (
                        check["status"] in ("FAILURE", "WARNING")
                        and check["id"] not in NEED_FIXTURES
                    ):
                        faults[check["id"]] = check.get("errorMessage")
    assert faults == {}
