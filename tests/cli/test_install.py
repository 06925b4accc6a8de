import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support.signin import GMAIL, Running, connect_with_token, mailward

from mailward.cli.clients import CLIENTS, read_entry

OTHER = {"command": "other", "env": {"KEY": "clé \ud83d"}}


@pytest.fixture(autouse=True)
def profile(home, monkeypatch):
    for name in ("APPDATA", "LOCALAPPDATA", "XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    return home.path.parent


def given(client, content):
    file = CLIENTS[client].file
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


@pytest.mark.parametrize(
    ("client", "system", "path"),
    [
        (
            "claude-desktop",
            "darwin",
            "Library/Application Support/Claude/claude_desktop_config.json",
        ),
        ("claude-desktop", "win32", "AppData/Roaming/Claude/claude_desktop_config.json"),
        ("claude-desktop", "linux", ".config/Claude/claude_desktop_config.json"),
        ("vscode", "darwin", "Library/Application Support/Code/User/mcp.json"),
        ("vscode", "win32", "AppData/Roaming/Code/User/mcp.json"),
        ("vscode", "linux", ".config/Code/User/mcp.json"),
        ("claude-code", "win32", ".claude.json"),
        ("cursor", "linux", ".cursor/mcp.json"),
        ("codex", "darwin", ".codex/config.toml"),
        ("gemini", "linux", ".gemini/settings.json"),
        ("openclaw", "linux", ".openclaw/openclaw.json"),
    ],
)
def test_where_each_client_keeps_its_servers(profile, client, system, path):
    assert CLIENTS[client].locate(system) == profile / path


def test_the_store_build_of_claude_desktop_is_found(profile):
    folder = profile / "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude"
    folder.mkdir(parents=True)
    assert CLIENTS["claude-desktop"].locate("win32").parent == folder


@pytest.mark.parametrize(
    ("client", "keys"),
    [
        ("claude-desktop", "mcpServers"),
        ("claude-code", "mcpServers"),
        ("cursor", "mcpServers"),
        ("gemini", "mcpServers"),
        ("vscode", "servers"),
        ("openclaw", "mcp.servers"),
    ],
)
def test_install_keeps_the_rest_is_idempotent_and_can_be_removed(client, keys):
    document = {"other": OTHER}
    for key in reversed(keys.split(".")):
        document = {key: document, "beside": 1.5}
    text = json.dumps(document, indent="\t").replace("\n", "\r\n").encode("utf-8-sig")
    file = given(client, text)
    mailward("install", client)
    installed = file.read_bytes()
    assert installed.startswith(b'\xef\xbb\xbf{\r\n\t"')
    servers = json.loads(installed)
    for key in keys.split("."):
        servers = servers[key]
    assert servers["other"] == OTHER and servers["mailward"]["args"] == ["serve"]
    assert "already" in mailward("install", client) and file.read_bytes() == installed
    assert [each.read_bytes() for each in file.parent.glob("*.bak")] == [text]
    mailward("install", client, "--remove")
    assert json.loads(file.read_bytes()) == document


def test_the_entry_runs_from_anywhere_and_carries_the_flags(home, tmp_path):
    assert read_entry(CLIENTS["vscode"]) is None
    flags = "--allow", "Send, read", "--label", "My leads", "--account", "Me@Example.com "
    mailward(
        "install", "VSCode", *flags, "--account", "b@example.com", "--tools", "gmail-mcp", "--demo"
    )
    entry = read_entry(CLIENTS["vscode"])
    assert entry.args == (
        *("serve", "--allow", "read,send", "--label", "My leads", "--account", "me@example.com"),
        *("--account", "b@example.com", "--tools", "gmail-mcp", "--demo"),
    )
    assert entry.env["MAILWARD_HOME"] == str(home.path) and Path(entry.command).is_absolute()
    assert subprocess.check_output([entry.command, "--version"], cwd=tmp_path).startswith(
        b"mailward"
    )


@pytest.mark.parametrize(
    "text",
    [
        "",
        '# mine\r\nmodel = "x"  # why\r\n',
        '[mcp_servers.a]\ncommand = "a"\n\n[tui]\nx = 1\n\n[mcp_servers.b]\ncommand = "b"\n',
        '[mcp_servers]\na = { command = "a" }',
        'mcp_servers = { a = { command = "a" } }\n',
    ],
)
def test_codex_gets_the_variables_that_it_strips(text):
    file = given("codex", text)
    mailward("install", "codex")
    mailward("install", "codex", "--demo")
    entry = tomllib.loads(file.read_text())["mcp_servers"]["mailward"]
    assert {"DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "BROWSER"} <= set(entry["env_vars"])
    assert entry["args"] == ["serve", "--demo"]
    mailward("install", "codex", "--remove")
    assert tomllib.loads(file.read_text()) == tomllib.loads(text)
    assert ("# why" in file.read_text()) == ("# why" in text)


def test_what_the_owner_added_to_the_entry_stays_and_lost_flags_are_named():
    old = {"command": "old", "args": ["serve", "--label", "Leads"], "env": {"A": "b"}, "timeout": 9}
    file = given("gemini", json.dumps({"mcpServers": {"mailward": old}}))
    assert "old serve --label Leads" in mailward("install", "gemini")
    entry = json.loads(file.read_text())["mcpServers"]["mailward"]
    assert (entry["timeout"], entry["env"]["A"], entry["args"]) == (9, "b", ["serve"])


@pytest.mark.parametrize(
    ("client", "content"),
    [
        ("vscode", b'{\n// mine\n"servers": {}}'),
        ("openclaw", b"{mcp: {servers: {},},}"),
        ("cursor", b'{"mcpServers": []}'),
        ("cursor", b'{"a": 1, "a": 2}'),
        ("cursor", b'{"a": 0.12345678901234567890123}'),
        ("cursor", "{}".encode("utf-16")),
        ("codex", b"model = "),
        # tomlkit would move `model` into the new table.
        ("codex", b'mcp_servers.a.command = "a"\nmodel = "x"\n'),
    ],
)
def test_a_file_that_an_edit_could_harm_is_left_alone(client, content):
    file = given(client, content)
    output = mailward("install", client, expect=1)
    assert "left alone" in output and '"serve"' in output
    assert file.read_bytes() == content and list(file.parent.iterdir()) == [file]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and file modes")
def test_a_linked_file_stays_linked_and_keeps_its_mode(tmp_path):
    link = given("cursor", "{}")
    real = link.rename(tmp_path / "dotfile.json")
    real.chmod(0o640)
    link.symlink_to(real)
    mailward("install", "cursor")
    assert (
        link.is_symlink() and "serve" in real.read_text() and real.stat().st_mode & 0o777 == 0o640
    )


def test_print_remove_and_bad_input_write_nothing(profile):
    assert '"mcpServers"' in mailward("install", "cursor", "--print")
    assert "no Mailward entry" in mailward("install", "cursor", "--remove")
    assert "claude-desktop" in mailward("install", "claude", expect=1)
    assert "'sned'" in mailward("install", "cursor", "--allow", "sned", expect=1)
    assert list(profile.iterdir()) == []


def test_with_no_client_named_it_asks_a_person_and_tells_a_script():
    assert "Name a client" in mailward("install", expect=1)
    with Running("install", "--label", "Leads", terminal=True) as command:
        number = command.expect(r"(\d)\. Cursor")
        command.type("cursor")
        command.expect("Type a number from 1 to 7")
        command.type(number)
        command.finish()
    assert read_entry(CLIENTS["cursor"]).args == ("serve", "--label", "Leads")


def test_it_warns_of_what_the_login_cannot_do(google, box):
    connect_with_token(google, box, scopes=[GMAIL + "readonly", GMAIL + "compose"])
    assert "not granted" not in mailward("install", "cursor", "--allow", "read,send")
    output = mailward("install", "cursor", "--allow", "read,organize", "--account", box.address)
    assert "Google has not granted organize for me@example.com" in output


def test_connect_and_disconnect_name_the_clients_that_have_an_entry(google, box):
    mailward("install", "cursor")
    assert "already in Cursor" in connect_with_token(google, box)
    assert "`mailward install cursor --remove`" in mailward("disconnect", "--all")


@pytest.mark.parametrize("client", ["claude-desktop", "openclaw", "gemini", "codex"])
def test_proxy_and_certificates_are_passed_on_but_no_password_is_written(client, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:3128")
    monkeypatch.setenv("ALL_PROXY", "socks5://me:hunter2@127.0.0.1:1080")
    monkeypatch.setenv("SSL_CERT_FILE", "/etc/company.pem")
    output, entry = mailward("install", client), read_entry(CLIENTS[client])
    assert "hunter2" not in output + CLIENTS[client].file.read_text()
    if client == "codex":
        assert {"HTTPS_PROXY", "ALL_PROXY", "SSL_CERT_FILE"} <= set(entry.passed_on)
    elif client == "gemini":
        assert entry.env["ALL_PROXY"] == "${ALL_PROXY}" and "SSL_CERT_FILE" in entry.env
    else:
        assert entry.env["HTTPS_PROXY"] == "http://127.0.0.1:3128"
        assert entry.env["SSL_CERT_FILE"] == "/etc/company.pem"
        assert "ALL_PROXY holds a password" in output


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for pgrep is a shell script")
def test_a_running_claude_desktop_is_quit_before_its_file_is_touched(tmp_path, monkeypatch):
    (pgrep := tmp_path / "pgrep").write_text('#!/bin/sh\necho "7 $2"\n')
    pgrep.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with Running("install", "claude-desktop", terminal=True) as command:
        command.expect("Has it quit")
        assert not CLIENTS["claude-desktop"].file.exists()
        command.type("y")
        command.expect("mailward doctor")
    assert read_entry(CLIENTS["claude-desktop"])
    assert "run this command again" in mailward("install", "claude-desktop")
