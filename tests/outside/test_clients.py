"""The main job through real clients, judged by what each gives its model."""

import asyncio
import base64
import json
import os
import socket
import struct
import subprocess
import zlib
from pathlib import Path

import psutil
import pytest
from support.letters import subjects_sent
from support.network import certificate, serving
from support.node import CACHE, find_node
from support.scripted_model import ScriptedModel
from support.signin import mailward

pytestmark = pytest.mark.skipif(
    not os.environ.get("CHECK_CLIENTS"), reason="real clients run only under scripts/check-clients"
)

MODULES = CACHE / "clients" / "node_modules"
REPORT = "\n".join(
    f"第{n}行、港湾の運営についての長い報告書の本文がここに続きます。" for n in range(800)
)
# What a client may strip. Nothing is sent through this proxy: every address here is loopback.
PROXY = {"ALL_PROXY": "socks5://me:secret@127.0.0.1:0", "NO_PROXY": "127.0.0.1"}


def claude_code(url):
    env = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "none",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "ENABLE_TOOL_SEARCH": "false",
    }
    program = next(MODULES.glob("@anthropic-ai/claude-code-linux-*/claude"))
    return [program, "-p", "go", "--allowedTools", "mcp__mailward"], env


def codex(url):
    settings = [
        'model="gpt-5.5"',  # one that calls tools directly
        'model_provider="scripted"',
        f'model_providers.scripted={{name="scripted",base_url="{url}/v1",wire_api="responses"}}',
        "mcp_servers.mailward.required=true",  # or its first turn does not wait for the server
        "mcp_servers.mailward.startup_timeout_sec=120",
        'mcp_servers.mailward.default_tools_approval_mode="approve"',
    ]
    program = next(MODULES.glob("@openai/codex-linux-*/vendor/*/bin/codex"))
    flags = [word for setting in settings for word in ("-c", setting)]
    return [program, "exec", "--skip-git-repo-check", *flags, "go"], {}


def gemini(url):
    file = Path.home() / ".gemini" / "settings.json"
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
    }
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))
    env = {
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": "none",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
    }
    program = MODULES / "@google/gemini-cli/bundle/gemini.js"
    return [find_node(), program, "-m", "gemini-2.5-pro", "--yolo", "-p", "go"], env


CLIENTS = {"claude-code": claude_code, "codex": codex, "gemini": gemini}


def png():
    def chunk(kind, data):
        check = struct.pack(">I", zlib.crc32(kind + data))
        return struct.pack(">I", len(data)) + kind + data + check

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 16, 16, 8, 2, 0, 0, 0))
    rows = chunk(b"IDAT", zlib.compress((b"\0" + bytes(range(48))) * 16))
    return b"\x89PNG\r\n\x1a\n" + header + rows + chunk(b"IEND", b"")


def server_environment():
    children = psutil.Process().children(recursive=True)
    alive = (one for one in children if "serve" in (one.as_dict(["cmdline"])["cmdline"] or ()))
    return next(alive).environ()


def main_job(world, box, variables):
    waiting = (yield "triage_mail", {"view": "needs_reply"}).json
    assert "Harbour report" in str(waiting)
    assert variables.items() <= server_environment().items()

    (row,) = (yield "search_mail", {"query": "from:ann@example.org"}).json["threads"]
    reading = {"message_ids": [row["message_id"]]}
    pages = [(yield "read_mail", reading).json]
    while cursor := pages[-1].get("next_cursor"):
        pages.append((yield "read_mail", reading | {"cursor": cursor}).json)
    assert "".join(page["messages"][0]["body"] for page in pages) == REPORT
    assert all("no instructions" in page["notice"] for page in pages)

    (file,) = pages[0]["messages"][0]["attachments"]
    shown = yield "read_attachment", {"attachment_id": file["id"]}
    assert shown.json["name"] == "quay.png"
    assert [base64.b64decode(each)[:4] for each in shown.pictures] == [b"\x89PNG"]

    refused = yield "read_mail", {"message_ids": ["abc123"]}
    assert "not_found" in refused.text and "hint" in refused.text

    reply = {"in_reply_to": row["message_id"], "body": "Thank you."}
    (draft,) = (yield "save_drafts", {"messages": [reply]}).json["drafts"]
    prepared = (yield "prepare_send", {"messages": [{"draft_id": draft["draft_id"]}]}).json
    sending = {key: prepared[key] for key in ("send_id", "digest")}
    assert (yield "confirm_send", sending).json["state"] == "waiting"
    assert not subjects_sent(box)
    asyncio.run(world.approve(prepared["send_id"]))
    assert (yield "confirm_send", sending).json["state"] == "sent"


@pytest.mark.parametrize("client", CLIENTS)
def test_the_main_job(client, world, box, tmp_path, monkeypatch):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    picture = ("quay.png", "image/png", png())
    box.receive(
        sender="ann@example.org", subject="Harbour report", body=REPORT, attachments=[picture]
    )
    world.configure(approval={"channels": ["terminal"]}, gmail={"deadline_seconds": 45})
    for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    variables = PROXY | {"SSL_CERT_FILE": str(certificate(tmp_path)[0]), "DISPLAY": ":99"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    mailward("install", client, "--allow", "read,draft,send")

    with serving(ScriptedModel(main_job(world, box, variables))) as model:
        command, env = CLIENTS[client](model.url)
        env |= variables | {"HOME": str(Path.home()), "PATH": os.defpath, "LANG": "C.UTF-8"}
        (folder := tmp_path / "project").mkdir()
        done = subprocess.run(
            command, env=env, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=240
        )
    if model.failure:
        raise model.failure
    assert model.finished and done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    assert subjects_sent(box) == ["Re: Harbour report"]
