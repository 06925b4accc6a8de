# ruff: noqa: F811 (fixtures are imported, and then named as arguments)
"""`mailward import`, from each product's files."""

import codecs
import json
import time
import tomllib
from pathlib import Path

import pytest
from support.harness import World
from support.letters import letter
from support.predecessors import certificate, command, face, leave, serving, vendor  # noqa: F401
from support.signin import Running

from mailward.admin.migrate.files import unimported_lists
from mailward.app import App
from mailward.auth.accounts import Accounts
from mailward.auth.client import SavedClient
from mailward.config import SettingsSource
from mailward.config.editor import edit_config
from mailward.policy.capabilities import MODIFY, SEND, SETTINGS

SAFE_CONFIG, SAFE_TOKENS = ".safe-gmail-mcp/config.json", ".safe-gmail-mcp/tokens.json"
KEYS, CREDENTIALS = ".gmail-mcp/gcp-oauth.keys.json", ".gmail-mcp/credentials.json"
PAIRED = ".gmail-mcp/paired.json"

SAVED_AS = {
    "plain": lambda text: text.encode(),
    "bom and crlf": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode() + b"\r\n",
}


@pytest.fixture(autouse=True)
def world(home, google, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return World(home, google)


def rules(world, account=""):
    return SettingsSource(world.home.config).current(account)


def safe_gmail_login(google, box):
    """Leaves the token, and returns the client's part of config.json."""
    token = google.token_json(box, [MODIFY])
    leave(SAFE_TOKENS, {"accessToken": "old", "refreshToken": token["refresh_token"]})
    return {"googleClientId": token["client_id"], "googleClientSecret": token["client_secret"]}


def gmail_mcp_login(google, box):
    leave(KEYS, google.client_json())
    tokens = {"refresh_token": google.token_json(box, [MODIFY, SETTINGS])["refresh_token"]}
    leave(CREDENTIALS, {"tokens": tokens, "scopes": ["gmail.modify"]})
    return tokens


def originals():
    return {file: file.read_bytes() for file in Path.home().glob(".*gmail-mcp/*")}


def test_with_nothing_to_take_it_says_where_it_looked(world):
    Path(".env").mkdir()
    assert "Nothing to import" in command("import")


@pytest.mark.parametrize("form", SAVED_AS)
def test_safe_gmail_comes_over_whole_and_its_files_stay(world, google, box, form):
    config = safe_gmail_login(google, box) | {
        "allowedRecipients": [" @Example.org ", "bo@example.net"],
        "blockedRecipients": ["Boss@example.org"],
        "pendingTtlMinutes": 5,
        "fromEmail": "sales@example.com",
    }
    leave(SAFE_CONFIG, config)
    for file, content in originals().items():
        file.write_bytes(SAVED_AS[form](json.dumps(json.loads(content), indent=2)))
    before, settings = originals(), world.home.config.read_text()

    shown = command("import", "--dry-run")
    assert "send.allowed: bo@example.net, example.org" in shown and "tokens.json" in shown
    assert world.home.config.read_text() == settings and google.calls == []
    assert "not yet imported" in unimported_lists("safe-gmail", world.home)

    shown += command("import")
    secret = Accounts(world.home).secret(box.address)
    assert secret["refresh_token"] not in shown and secret["client_secret"] not in shown
    assert Accounts(world.home).get(box.address).scopes == {MODIFY}
    assert SavedClient(world.home).load().id == secret["client_id"]
    taken = rules(world, box.address)
    assert taken.send.allowed == ("bo@example.net", "example.org")
    assert taken.send.blocked == ("boss@example.org",)
    assert (taken.approval.expires_minutes, taken.send.sender) == (5, "sales@example.com")
    assert rules(world).send.sender is None and taken.allow == {"read", "draft"}
    assert unimported_lists("safe-gmail", world.home) == "" and originals() == before

    settings, login = world.home.config.read_text(), Accounts(world.home).get(box.address)
    assert "connected already" in command("import")
    assert (world.home.config.read_text(), Accounts(world.home).list()) == (settings, [login])


@pytest.mark.anyio
async def test_imported_lists_then_guard_the_tools(world, google, box):
    leave(SAFE_CONFIG, safe_gmail_login(google, box) | {"allowedRecipients": ["example.org"]})
    assert (await world.run("import")).returncode == 0
    assert Accounts(world.home).get(box.address).imported  # so `disconnect` keeps its grant
    async with serving("safe-gmail", world.home) as guest:
        await guest.prepare_send_email(**letter())
        refusal = await guest.refused("prepare_send_email", **letter(to=["x@sub.example.org"]))
    assert "do not allow mail to x@sub.example.org" in refusal


@pytest.mark.parametrize(
    ("ours", "theirs", "both"),
    [
        (["a.example"], [], ["a.example"]),
        ([], ["a.example"], ["a.example"]),
        (
            ["a.example", "x@b.example"],
            ["y@a.example", "b.example"],
            ["x@b.example", "y@a.example"],
        ),
        (["a.example", "b.example"], ["b.example", "c.example"], ["b.example"]),
    ],
)
def test_only_those_on_both_allowlists_stay_allowed(world, ours, theirs, both):
    own = {"send": {"allowed": ours, "blocked": ["own@d.example"]}}
    world.configure(send={"allowed": ours}, accounts={"Work@example.com": own})
    leave(SAFE_CONFIG, {"allowedRecipients": theirs, "blockedRecipients": ["e.example"]})
    command("import")
    for account in ("", "work@example.com"):
        assert sorted(rules(world, account).send.allowed) == both
    assert rules(world, "work@example.com").send.blocked == ("own@d.example", "e.example")


def test_allowlists_with_no_one_in_common_do_not_become_an_empty_one(world, google, box):
    world.configure(send={"allowed": ["a.example"]})
    leave(SAFE_CONFIG, safe_gmail_login(google, box) | {"allowedRecipients": ["b.example"]})
    assert "No one is on both" in command("import", expect=1)
    assert rules(world).send.allowed == ("a.example",) and Accounts(world.home).list() == []
    assert unimported_lists("safe-gmail", world.home)


def test_the_shorter_expiry_and_the_owners_sender_stay(world):
    world.configure(approval={"expires_minutes": 3}, send={"from": "me@example.com"})
    leave(SAFE_CONFIG, {"pendingTtlMinutes": 30, "fromEmail": "sales@example.com"})
    command("import")
    assert (rules(world).approval.expires_minutes, rules(world).send.sender) == (
        3,
        "me@example.com",
    )


def test_a_longer_expiry_does_not_lengthen_mailwards(world):
    world.configure(approval={"expires_minutes": 60})
    leave(SAFE_CONFIG, {"pendingTtlMinutes": 1440})
    assert "not its expiry of 1440 minutes" in command("import")
    assert "expires_minutes = 60" in world.home.config.read_text()


def test_it_says_whom_a_list_that_is_in_force_gains(world):
    world.configure(send={"pairing": True, "paired": ["ana@example.org"]})
    leave(PAIRED, {"addresses": ["ana@example.org", "bo@example.org"]})
    assert "not yet imported" in command("pair", "list")
    assert "may then also go to: bo@example.org" in command("import", "--dry-run")


def test_what_gmail_mcp_has_counted_stays_counted(world, google, box, monkeypatch):
    gmail_mcp_login(google, box)
    now, day = time.time() * 1000, 86_400_000
    junk = ["x", None, [now], [now, -5], float("inf"), 10**400, now - 31 * day]
    leave("state/ratelimit.json", {"send": [now, [now - 2 * day, 7], *junk], "drafts": 3})
    monkeypatch.setenv("GMAIL_MCP_STATE_DIR", "~/state")
    for _ in range(2):
        assert "counted against its limits" in command("import")
    store = App(world.home).store
    spent = [store.budget_usage(box.address).spent("send", (now - n * day) / 1000) for n in (1, 40)]
    store.database.close()
    assert spent == [1, 8]


def test_a_login_that_gmail_will_not_name_gets_its_cure(world, google, box):
    leave(KEYS, google.client_json())
    leave(CREDENTIALS, google.token_json(box, [SEND]))
    assert "`mailward auth --scopes gmail.send`" in command("import", expect=1)


def test_lists_are_the_owners_once_imported_until_the_original_changes(world):
    leave(PAIRED, {"addresses": ["a@example.org", "b@example.org"]})
    command("import")
    edit_config(world.home, {"send.paired": ["a@example.org"]})
    command("import")
    assert rules(world).send.paired == ("a@example.org",)
    assert unimported_lists("gmail-mcp", world.home) == ""
    leave(PAIRED, {"addresses": ["c@example.org"]})
    assert "paired addresses" in unimported_lists("gmail-mcp", world.home)
    edit_config(world.home, {"send.paired": ["c@example.org"]})
    assert unimported_lists("gmail-mcp", world.home) == ""


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"allowedRecipients": ["a.example",]}', "line 1"),
        (b"", "not valid JSON"),
        (b"[]", "JSON object"),
        ("{}".encode("utf-16"), "UTF-8"),
        (b" " * 2_000_000, "larger"),
        ({"allowedRecipients": "a.example"}, "not a list"),
        ({"allowedRecipients": ["*.example.org"]}, "*.example.org"),
        ({"blockedRecipients": [7]}, "'7'"),
        ({"pendingTtlMinutes": 0}, "pendingTtlMinutes"),
        ({"fromEmail": "nobody"}, "fromEmail"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named_and_stops_only_its_own_product(world, google, box, content, cause):
    leave(SAFE_CONFIG, content)
    gmail_mcp_login(google, box)
    shown = command("import", expect=1)
    assert "config.json" in shown and cause in shown
    assert "send" not in tomllib.loads(world.home.config.read_text())
    assert Accounts(world.home).find(box.address)


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("bare", [False, True])
def test_gmail_mcp_comes_over_from_where_its_variables_say(
    world, google, box, monkeypatch, form, bare
):
    tokens = gmail_mcp_login(google, box)
    if bare:
        leave(CREDENTIALS, tokens)
    leave(PAIRED, {"version": 1, "addresses": ["ana@example.org", "Bo <BO@example.net>"]})
    places = {"OAUTH": KEYS, "CREDENTIALS": CREDENTIALS, "MCP_PAIRED": PAIRED}
    for name, place in places.items():
        old = Path.home() / place
        moved = leave(name, SAVED_AS[form](json.dumps(json.loads(old.read_text()), indent=2)))
        monkeypatch.setenv(f"GMAIL_{name}_PATH", str(moved))
        old.unlink()
    assert "limit mail only under" in command("import", "gmail-mcp")
    assert Accounts(world.home).get(box.address).scopes == {MODIFY, SETTINGS}
    send = rules(world).send
    assert (send.paired, send.allowed) == (("ana@example.org", "bo@example.net"), ())
    assert not send.pairing


def test_an_empty_paired_list_with_the_gate_on_still_allows_no_one(world, monkeypatch):
    leave(PAIRED, {"version": 1, "addresses": []})
    monkeypatch.setenv("GMAIL_MCP_RECIPIENT_PAIRING", "true")
    command("import")
    assert (rules(world).send.pairing, rules(world).send.paired) == (True, ())


@pytest.mark.parametrize(
    ("spoil", "cause", "cure"),
    [
        (lambda google, box: google.revoke(box), "no longer accepts", "mailward connect"),
        (lambda *_: leave(CREDENTIALS, {"access_token": "x"}), "no refresh token", "mailward auth"),
        (lambda *_: (Path.home() / KEYS).unlink(), "client is missing", "GMAIL_OAUTH_PATH"),
    ],
)
def test_a_token_that_cannot_be_refreshed_is_named_and_the_rules_are_taken(
    world, google, box, spoil, cause, cure
):
    gmail_mcp_login(google, box)
    leave(PAIRED, {"addresses": ["ana@example.org"]})
    spoil(google, box)
    shown = command("import", expect=1)
    assert "credentials.json cannot be refreshed" in shown and cause in shown and cure in shown
    assert rules(world).send.paired and Accounts(world.home).list() == []


def test_the_vendor_is_asked_only_when_the_owner_names_it(world, google, box, vendor, monkeypatch):
    safe_gmail_login(google, box)
    shown = command("import", expect=1)
    assert "tokens.json cannot be refreshed" in shown and "vendor's OAuth client" in shown
    monkeypatch.setenv("SAFE_GMAIL_MCP_DEFAULT_OAUTH_URL", vendor.url)
    assert "will be contacted" in command("import", "--dry-run") and vendor.requests == []
    command("import")
    assert Accounts(world.home).find(box.address) and vendor.requests == ["/client"]


def test_safe_gmails_client_variables_beat_its_file(world, google, box, vendor, monkeypatch):
    client = safe_gmail_login(google, box)
    leave(SAFE_CONFIG, client | {"googleClientSecret": "outdated"})
    monkeypatch.setenv("SAFE_GMAIL_MCP_GOOGLE_CLIENT_ID", client["googleClientId"])
    monkeypatch.setenv("SAFE_GMAIL_MCP_GOOGLE_CLIENT_SECRET", client["googleClientSecret"])
    monkeypatch.setenv("SAFE_GMAIL_MCP_DEFAULT_OAUTH_URL", vendor.url)
    command("import")
    assert Accounts(world.home).find(box.address) and vendor.requests == []


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize(
    "line", ["{}={}", 'export {} = "{}"  # note', "{}='{}'", "  {}={} # note", "\n# x=y\n{}={}  "]
)
def test_gmail_readers_env_file_becomes_a_fenced_account(world, face, box, form, line):
    text = "\n".join(line.format(*pair) for pair in face.variables.items())
    Path(".env").write_bytes(SAVED_AS[form](text))
    assert "abcd" not in command("import")
    assert Accounts(world.home).secret(box.address) == {"password": face.password}
    assert rules(world, box.address).label == "Leads"


@pytest.mark.anyio
async def test_an_imported_reader_needs_no_variables(world, face, box):
    box.receive(subject="Quote", labels=["Leads"])
    assert (await world.run("import", env=face.variables)).returncode == 0
    async with serving("gmail-reader", world.home) as guest:
        assert [each["subject"] for each in await guest.list_leads()] == ["Quote"]


def test_the_reader_moves_no_fence_and_replaces_no_login(world, face, box, monkeypatch):
    file = leave("reader.env", "\n".join(map("=".join, face.variables.items())).encode())
    world.connect(box)
    assert "--label 'Leads'" in command("import", "--env-file", file)
    world.configure(label="Other")
    assert "'Other', not 'Leads'" in command("import", "--env-file", file, expect=1)
    assert Accounts(world.home).get(box.address).via == "api" and rules(world).label == "Other"
    assert "no file" in command("import", "--env-file", "absent.env", expect=1)


def test_on_a_terminal_it_shows_and_then_asks(world):
    leave(SAFE_CONFIG, {"blockedRecipients": ["e.example"]})
    with Running("import", terminal=True) as running:
        running.expect(r"send\.blocked: e\.example")
        running.expect(r"Take these\?")
        running.type("n")
        running.finish(expect=1)
    assert rules(world).send.blocked == ()
