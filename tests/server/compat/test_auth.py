# ruff: noqa: F811 (fixtures are imported, and then named as arguments)
"""`mailward auth`, `auth status` and `auth logout`."""

import asyncio
import json
import socket
from pathlib import Path

import httpx2
import pytest
from support.harness import World
from support.letters import confirming, letter
from support.predecessors import command, leave, vendor  # noqa: F401
from support.signin import CONSENT, LINK, Running, consent

from mailward.admin.migrate.auth_defaults import plan_sign_in
from mailward.auth.accounts import Accounts
from mailward.policy.capabilities import FULL, MODIFY, READONLY, SEND, SETTINGS

VENDOR = "SAFE_GMAIL_MCP_DEFAULT_OAUTH_URL"


@pytest.fixture(autouse=True)
def world(home, google, box, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return World(home, google)


def sign_in(*arguments):
    """Returns what Google was asked."""
    with Running("auth", *arguments) as running:
        url = running.expect(CONSENT)
        httpx2.get(consent(url), trust_env=False)
        assert "Connected me@example.com" in running.finish()
    return httpx2.URL(url).params


def free_callback():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"http://localhost:{probe.getsockname()[1]}/back"


def test_auth_takes_the_keys_here_the_scopes_and_the_callback(world, google, box):
    Path("gcp-oauth.keys.json").write_text(json.dumps(google.client_json()))
    callback = free_callback()
    asked = sign_in("--scopes=gmail.readonly,mail.google.com", callback)
    assert (asked["redirect_uri"], asked["code_challenge_method"]) == (callback, "S256")
    assert Accounts(world.home).get(box.address).scopes == {READONLY, FULL}

    Path("gcp-oauth.keys.json").unlink()
    sign_in("--scopes", "gmail.send", free_callback())
    assert SEND in Accounts(world.home).get(box.address).scopes
    assert not {READONLY, MODIFY, FULL} & Accounts(world.home).get(box.address).scopes


def test_connect_takes_the_client_in_safe_gmails_variables(world, google, monkeypatch):
    monkeypatch.setenv("SAFE_GMAIL_MCP_GOOGLE_CLIENT_ID", google.oauth.client_id)
    monkeypatch.setenv("SAFE_GMAIL_MCP_GOOGLE_CLIENT_SECRET", google.oauth.client_secret)
    with Running("connect", "--no-browser", "--allow", "read") as running:
        httpx2.get(consent(running.expect(CONSENT)), trust_env=False)
        assert "Connected me@example.com" in running.finish()


def test_gmail_mcps_defaults(world, google):
    leave(".gmail-mcp/gcp-oauth.keys.json", google.client_json())
    plan = asyncio.run(plan_sign_in(world.home, None, None))
    assert (plan.client.id, plan.scopes) == (google.oauth.client_id, (MODIFY, SETTINGS))
    assert plan.callback.url == "http://localhost:3000/oauth2callback"


def test_safe_gmails_habit_asks_for_modify_alone_and_not_the_vendor(google, vendor, monkeypatch):
    monkeypatch.setenv(VENDOR, vendor.url)
    client = {"googleClientId": google.oauth.client_id}
    leave(
        ".safe-gmail-mcp/config.json", client | {"googleClientSecret": google.oauth.client_secret}
    )
    asked = sign_in()
    assert asked["scope"] == MODIFY and vendor.requests == []
    assert httpx2.URL(asked["redirect_uri"]).path == "/oauth/callback"


def test_the_vendors_client_is_used_and_its_scopes_are_not(vendor, monkeypatch):
    monkeypatch.setenv(VENDOR, vendor.url)
    assert sign_in()["scope"] == MODIFY and vendor.requests == ["/client"]


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(302, b"", "HTTP 302"), (200, b"[]", "no clientId"), (200, b" " * 70_000, "too large")],
    ids=["redirect", "no client", "large"],
)
def test_a_bad_answer_from_the_vendor_is_named(vendor, monkeypatch, status, body, cause):
    monkeypatch.setenv(VENDOR, vendor.url)
    vendor.status, vendor.body = status, body
    assert cause in command("auth", expect=1) and vendor.requests == ["/client"]


def test_the_vendors_address_must_be_a_web_one(vendor, monkeypatch):
    monkeypatch.setenv(VENDOR, vendor.url.replace("http", "ftp"))
    assert "not an https address" in command("auth", expect=1) and vendor.requests == []


def test_with_no_client_it_opens_the_guided_page():
    leave(".safe-gmail-mcp/audit.log", b"")
    with Running("auth") as running:
        page = httpx2.Client(trust_env=False, follow_redirects=True).get(running.expect(LINK))
    assert 'name="client_file"' in page.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--scopes=gmail.modify,drive"], "'drive' is not known"),
        (["--scopes="], "is not known"),
        (["http://localhost:80/x"], "1024 to 65535"),
        (["stauts"], "not a loopback address"),
        (["status", "--scopes=gmail.send"], "no meaning"),
    ],
)
def test_bad_arguments_exit_1(arguments, cause):
    assert cause in command("auth", *arguments, expect=1)


def test_status_tells_the_three_states_and_exits_0(world, google, box):
    assert command("auth", "status").startswith("Not connected")
    world.connect(box, [READONLY])
    assert command("auth", "status") == "Connected: me@example.com"
    leave(".safe-gmail-mcp/config.json", {})
    assert "Needs reconnecting: me@example.com. The scope gmail.modify" in command("auth", "status")
    world.connect(box)
    google.revoke(box)
    assert command("auth", "status").startswith("Needs reconnecting")


@pytest.mark.anyio
async def test_logout_removes_the_token_and_nothing_else(world, google, box):
    world.configure(send={"unattended": True})
    world.connect(box)
    token = Accounts(world.home).secret(box.address)["refresh_token"]
    theirs = leave(".safe-gmail-mcp/tokens.json", {"refreshToken": "theirs"})
    settings = world.home.config.read_text()
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        assert (await world.run("auth", "logout")).returncode == 0
        assert "signed out" in (await assistant.refused("search_mail"))["message"]
        assert (await world.run("auth", "status")).stdout.startswith("Not connected")
        files = [file for file in world.home.secrets.iterdir() if token in file.read_text()]
        assert not files and theirs.exists() and world.home.config.read_text() == settings

        world.connect(box)
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "sent"


def test_logout_needs_to_know_which_account(world, google, box):
    assert command("auth", "logout") == "Not connected."
    world.connect(box)
    world.connect(google.account("work@example.com"))
    assert "Give --account" in command("auth", "logout", expect=1)
    command("auth", "logout", "--account", "work@example.com")
    assert command("auth", "status", "--account", box.address).startswith("Connected")
    assert "Disconnected work@example.com" in command("disconnect", "--account", "work@example.com")
