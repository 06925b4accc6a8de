"""Serving over HTTP: who gets in, on both protocol revisions."""

import asyncio
import signal
import socket
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult
from support.harness import Assistant
from support.http_server import serving_http
from support.letters import letter

pytestmark = pytest.mark.anyio
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and file modes")

TOKEN = "chosen-by-the-owner-0123456789abcdef"
REVISIONS = {"legacy": "2025-11-25", "auto": "2026-07-28"}
ACCEPT = ("Accept", "application/json, text/event-stream")
# The first request of each revision: its headers and its body.
OPENINGS = [
    (
        [ACCEPT],
        {
            "method": "initialize",
            "params": {
                "protocolVersion": "2025-11-25",
                "capabilities": {},
                "clientInfo": {"name": "test", "version": "1"},
            },
        },
    ),
    (
        [ACCEPT, ("MCP-Protocol-Version", "2026-07-28"), ("Mcp-Method", "tools/list")],
        {
            "method": "tools/list",
            "params": {
                "_meta": {
                    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                    "io.modelcontextprotocol/clientCapabilities": {},
                }
            },
        },
    ),
]


@asynccontextmanager
async def assistant_of(served, **client):
    async with (
        httpx2.AsyncClient(headers=served.authorized, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(served.url, http_client=http), **client) as connected,
    ):
        yield Assistant(connected)


def statuses(url, *headers):
    with httpx2.Client(trust_env=False, timeout=60) as http:
        return {
            http.post(
                url, headers=[*usual, *headers], json={"jsonrpc": "2.0", "id": 1, **body}
            ).status_code
            for usual, body in OPENINGS
        }


async def test_both_revisions_read_and_a_send_waits_for_the_owner(world, box):
    world.configure(approval={"channels": ["terminal"]})
    box.receive(subject="Lunch on Friday")
    with serving_http() as served:
        assert served.url.startswith("http://127.0.0.1:")
        for sent, (mode, revision) in enumerate(REVISIONS.items()):
            async with assistant_of(served, mode=mode) as assistant:
                assert assistant.client.protocol_version == revision
                assert "Lunch on Friday" in str(await assistant.search_mail(query="lunch"))
                send = await assistant.send(letter(subject=revision))
            assert (send["state"], len(box.submissions)) == ("waiting", sent)
            assert (await world.approve(send["send_id"])).state == "sent"


async def test_the_clients_dialog_works_on_both_revisions(world, box):
    async def yes(context, params):
        return ElicitResult(action="accept", content={"approve": True})

    world.configure(approval={"channels": ["client"]})
    with serving_http() as served:
        for mode in REVISIONS:
            async with assistant_of(served, mode=mode, elicitation_callback=yes) as assistant:
                assert (await assistant.send(letter(subject=mode)))["state"] == "sent"
    assert len(box.submissions) == 2


def test_only_the_token_with_our_own_host_and_origin_gets_in(world):
    with serving_http(env={"MAILWARD_HTTP_TOKEN": TOKEN}) as served:
        ours = served.url.removeprefix("http://").removesuffix("/mcp")
        key = ("Authorization", f"Bearer {TOKEN}")
        cases = {
            200: [
                [key],
                [("Authorization", f"bearer  {TOKEN}")],
                [key, ("Origin", f"http://{ours}")],
                [key, ("Host", "LOCALHOST:9000")],
                [key, ("Host", "[::1]:9000")],
            ],
            401: [
                [],
                [("Authorization", "Bearer")],
                [("Authorization", f"Bearer {TOKEN[:-1]}")],
                [("Authorization", f"Bearer {TOKEN}x")],
                [("Authorization", f"Basic {TOKEN}")],
                [("Authorization", "Bearer é".encode())],
                [key, ("Authorization", "Bearer other")],
            ],
            403: [
                [key, ("Origin", origin)]
                for origin in ("https://example.com", "http://127.0.0.1:1", "null", "")
            ],
            421: [
                [key, ("Host", host), ("Origin", f"http://{host}")]
                for host in ("example.com", "localhost.example.com", f"{ours}@example.com")
            ],
        }
        for status, requests in cases.items():
            for headers in requests:
                assert statuses(served.url, *headers) == {status}, headers
        assert statuses(f"{served.url}?access_token={TOKEN}") == {401}
        assert statuses(f"http://{ours}/", key) == {404}
        for method in ("GET", "DELETE", "OPTIONS"):
            refusal = httpx2.request(method, served.url, trust_env=False)
            assert (refusal.status_code, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert len(served.said) == 2
    assert not world.home.http_token.exists()


def test_a_broken_or_huge_request_is_refused_and_not_logged(world):
    broken = [b'{"body": "PRIVATE', b'{"jsonrpc": "2.0", "id": 1, "method": ["PRIVATE"]}', b"\xff"]
    with (
        serving_http() as served,
        httpx2.Client(headers=served.authorized, trust_env=False) as http,
    ):
        for usual, _ in OPENINGS:
            headers = [*usual, ("Content-Type", "application/json")]
            for body in broken:
                assert http.post(served.url, headers=headers, content=body).status_code == 400
        address = httpx2.URL(served.url)
        with socket.create_connection((address.host, address.port)) as connection:
            connection.sendall(
                f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {served.token}\r\n"
                f"Content-Length: {16 * 1024 * 1024 + 1}\r\n\r\n".encode()
            )
            assert connection.recv(12) == b"HTTP/1.1 413"
        assert statuses(served.url, *served.authorized.items()) == {200}
    said = "".join(served.said)
    assert "PRIVATE" not in said and served.token not in said


@posix
async def test_the_token_is_private_lasts_and_goes_with_the_rest(world):
    file = world.home.http_token
    with serving_http() as first:
        assert (file.stat().st_mode & 0o777, len(first.token)) == (0o600, 43)
    file.write_bytes(f"\ufeff{first.token} \r\n".encode())  # as an editor may save it
    file.chmod(0o644)
    with serving_http() as second:
        assert statuses(second.url, *first.authorized.items()) == {200}
    assert file.stat().st_mode & 0o777 == 0o600
    assert (await world.run("disconnect", "--all")).returncode == 0
    assert not file.exists()


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
async def test_it_stops_cleanly_with_a_client_still_connected(world, stop):
    with serving_http() as served:
        async with assistant_of(served, mode="legacy") as assistant:
            await assistant.mailbox_status()
            served.process.send_signal(stop)
            assert await asyncio.to_thread(served.process.wait, 60) == 0
    assert served.said[2:] == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_it_listens_only_where_it_is_told(world):
    with serving_http("--host", "127.0.0.2") as served:
        assert statuses(served.url, *served.authorized.items()) == {200}
        with socket.create_server(("127.0.0.1", httpx2.URL(served.url).port)):
            assert served.url.startswith("http://127.0.0.2:")


@pytest.mark.parametrize(
    ("flags", "token", "named"),
    [
        (["--http", "0"], "too-short", "MAILWARD_HTTP_TOKEN should be 32"),
        (["--http", "TAKEN"], TOKEN, "use another port"),
        (["--http", "0", "--host", ""], TOKEN, "--host should be"),
        (["--host", "127.0.0.1"], TOKEN, "--host needs --http"),
    ],
)
async def test_a_bad_start_names_its_cause(world, flags, token, named):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = [flag.replace("TAKEN", str(taken.getsockname()[1])) for flag in flags]
        done = await world.run("serve", *flags, env={"MAILWARD_HTTP_TOKEN": token})
    assert (done.returncode, named in done.stderr, token in done.stderr) == (1, True, False)
