import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from email.utils import formatdate
from pathlib import Path

import pytest
from support.doctoring import doctor
from support.keychain import use_keychain
from support.signin import GMAIL, connect_with_token, mailward

from mailward.cli.clients import CLIENTS
from mailward.practice.oauth import TOKEN_PATH

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="file modes")


def test_an_empty_profile_is_told_to_connect_and_stays_empty():
    assert "mailward connect" in doctor(expect=1).words("accounts", "broken")
    assert not list(Path.home().iterdir())


def test_a_sound_set_up_passes_without_reading_mail_or_loading_the_sdk(world, box, google):
    box.receive(labels=["INBOX", "Divorce"])
    world.configure(label="Divorce")
    world.pause(False)
    mailward("install", "cursor")
    command = [sys.executable, "-X", "importtime", "-m", "mailward", "doctor"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "Broken: 0. Warnings: 0." in done.stdout
    passed = {line.split()[1] for line in done.stdout.splitlines() if line.startswith("  ok ")}
    assert passed >= {"settings", "keychain", "database", "clock", "login", "fence", "entry"}
    assert "Account 1 (m***@e***)" in done.stdout and "Divorce" not in done.stdout
    assert {call.method for call in google.calls} == {"labels.list"}
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "httpx2" in imported and "mcp" not in imported


def test_one_dead_login_does_not_hide_the_other_account(world, box, google):
    world.connect(google.account("zoe@gmail.com"))
    google.revoke(box)
    report = doctor(expect=1)
    dead = report.words("login", "broken")
    assert "Account 1" in dead and "7 days" in dead and "--address YOUR-ADDRESS`" in dead
    assert "Account 2 (z***@gmail.com)" in report.words("login", "ok")
    assert "Account 1" not in doctor("--account", " Zoe@Gmail.com").text


def test_a_missing_scope_and_a_missing_fence(world, box):
    world.connect(box, scopes=[GMAIL + "readonly"])
    world.configure(label="Owen's Divorce", processed_label="Seen by AI")
    report = doctor(expect=1)
    assert "It works" in report.words("login", "ok")
    assert "'draft' needs the scope" in report.words("scopes", "broken")
    assert "processed_label needs" in report.words("scopes", "broken")
    assert "Create the label" in report.words("fence", "broken")
    assert "Divorce" not in report.text and "Seen by" not in report.text


def test_a_bad_setting_is_named_by_its_key_and_the_other_checks_go_on(world, google):
    world.configure(accounts={"me@example.com": {"send": {"trusted": ["Ana Ruiz, my lawyer"]}}})
    report = doctor(expect=1)
    assert 'accounts."m***@e***".send.trusted' in report.words("settings", "broken")
    assert "Ruiz" not in report.text
    assert report.having("broken") == ["settings"] and "login" in report.having("skipped")


def test_settings_that_are_valid_but_surprising(world):
    world.configure(
        dry_run=True,
        files={"attach_from": "~/Taxes"},
        accounts={"me@exmaple.com": {"label": "Leads"}},
    )
    world.pause()
    report = doctor()
    warnings = report.words("settings", "warning")
    assert "not connected" in warnings and "dry_run" in warnings and "attach_from" in warnings
    assert "mailward resume" in report.words("database", "warning")
    assert "Taxes" not in report.text and "exmaple" not in report.text


@posix_only
def test_open_files_are_found_and_each_cure_works(world, home):
    world.pause(False)
    home.path.chmod(0o755)
    next(home.secrets.iterdir()).chmod(0o644)
    home.config.chmod(0o644)  # as an editor saves it
    findings = [each for each in doctor(expect=1).findings if each["check"] == "files"]
    assert [each["status"] for each in findings] == ["broken", "broken"]
    for each in findings:
        subprocess.run(each["cure"].split("`")[1], shell=True, check=True)
    assert "files" in doctor().having("ok")


def test_a_keychain_that_has_gone(google, box, monkeypatch, tmp_path):
    use_keychain(monkeypatch, tmp_path / "keychain.json")
    connect_with_token(google, box)
    assert "It works" in doctor().words("keychain", "ok")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    assert "Unlock it" in doctor(expect=1).words("keychain", "broken")


@pytest.mark.parametrize(("seconds", "words"), [(3600, "60 minutes behind"), (-600, "ahead of")])
def test_a_wrong_clock(world, google, seconds, words):
    def dated(request):
        response = google.oauth.token_endpoint(request)
        response.headers["Date"] = formatdate(time.time() + seconds, usegmt=True)
        return response

    google.mount(TOKEN_PATH, dated)
    assert words in doctor(expect=1).words("clock", "broken")


def test_without_a_network_the_clock_is_not_blamed(world, google):
    google.stop()
    report = doctor(expect=1)
    assert report.having("broken") == ["login"] and "clock" in report.having("skipped")


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_a_damaged_database_is_reported_and_left_alone(world, home, content):
    home.database.write_bytes(content)
    home.database.chmod(0o600)
    cure = doctor(expect=1).words("database", "broken")
    assert "look in Sent" in cure and "doctor" not in cure
    assert home.database.read_bytes() == content


@pytest.mark.anyio
async def test_an_unknown_send_and_then_a_stored_item_that_cannot_be_opened(world, home, google):
    world.configure(send={"unattended": True})
    google.drop("messages.send")
    async with world.serve() as assistant:
        sent = await assistant.send({"to": ["ana@example.org"], "subject": "Biopsy", "body": "x"})
    report = doctor()
    assert f"mailward settle {sent['send_id']}" in report.words("outbox", "warning")
    assert "Biopsy" not in report.text and "ana@" not in report.text
    with closing(sqlite3.connect(home.database)) as database, database:
        database.execute("UPDATE items SET facts = zeroblob(40)")
    assert "mailward disconnect" in doctor(expect=1).words("outbox", "broken")


def test_damaged_accounts_in_a_state_folder_elsewhere(monkeypatch, tmp_path):
    folder = tmp_path / "Zoë Ruiz" / "state"
    folder.mkdir(0o700, parents=True)
    (folder / "accounts.json").write_text("[")
    monkeypatch.setenv("MAILWARD_HOME", str(folder))
    report = doctor(expect=1)
    assert "$MAILWARD_HOME" in report.words("accounts", "broken") and "Ruiz" not in report.text


def test_each_clients_entry_is_judged_as_that_client_would_start_it(world, box, monkeypatch):
    world.connect(box, scopes=[GMAIL + "readonly", GMAIL + "compose"])
    for name in ("XDG_CONFIG_HOME", "APPDATA", "CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DISPLAY", ":7")
    sound = json.loads(mailward("install", "cursor", "--print").partition("\nFor ")[0])
    entry = sound["mcpServers"]["mailward"]

    def put(client, text):
        CLIENTS[client].file.parent.mkdir(parents=True, exist_ok=True)
        CLIENTS[client].file.write_text(text)

    def serving(**changes):
        return json.dumps({"mcpServers": {"mailward": entry | changes}})

    flags = ["--label", "Divorce", "--allow", "read,organize", "--account", "ME@example.com"]
    put("cursor", serving(args=["serve", *flags, "--account", "old@example.org"]))
    put("claude-desktop", serving(command="/home/zoe/gone/mailward"))
    put("claude-code", serving(args=["serve", "--token", "hunter2"]))
    put("gemini", serving(env={"MAILWARD_HOME": "/srv/zoe", "API_KEY": "hunter2"}))
    put("vscode", "// mine\n{}")
    put("codex", f"[mcp_servers.mailward]\ncommand = '{entry['command']}'\nargs = ['serve']\n")
    report = doctor(expect=1)
    broken, warnings = report.words("entry", "broken"), report.words("entry", "warning")
    assert "Cursor: Its --label is not" in broken and "Cursor: It allows organize" in broken
    assert "--allow draft,organize,read`" in broken  # the other clients keep their drafts
    assert "not connected: o***@e***" in broken
    assert "Claude Desktop: Its command does not exist" in broken
    assert "Claude Code: Its arguments" in broken and "mailward install claude-code" in broken
    assert "Gemini CLI: It uses another state folder" in warnings
    assert "Codex: It does not pass on DISPLAY" in warnings
    assert "comment" in report.words("entry", "skipped")
    assert not any(each in report.text for each in ("zoe", "hunter2", "Divorce"))
