"""gmail-mcp's environment variables, and pairing."""

import asyncio
import json
import stat
import sys
from datetime import datetime
from pathlib import Path

import pytest
from mcp.types import ElicitResult
from support.gmail_mcp import field, gmail_mcp
from support.letters import parsed
from support.predecessors import command, leave

from mailward.app import Options
from mailward.cli.dropins import launch
from mailward.config import Limit, SettingsSource
from mailward.errors import Invalid
from mailward.jobs.records import Actor
from mailward.policy.capabilities import MODIFY, SEND

pytestmark = pytest.mark.anyio

NOTE = {"to": ["Ana <ANA@example.org>"], "subject": "Plan", "body": "Shall we?"}


@pytest.fixture(autouse=True)
def no_page(world):
    world.configure(approval={"channels": ["terminal"]})


@pytest.fixture
def env(monkeypatch):
    def set_all(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"GMAIL_MCP_{name}", str(value))

    return set_all


def settings(world):
    return launch("gmail-mcp", world.home, Options())[0].settings.current("me@example.com")


def paired(world, account=""):
    return SettingsSource(world.home.config).current(account).send.paired


@pytest.mark.parametrize(
    ("variables", "in_file", "limit"),
    [
        ({}, None, Limit(100, 2000)),
        ({"RATE_LIMIT_send": "400/day,6000/month"}, None, Limit(400, 6000)),
        ({"RATE_LIMIT_send": "0/day,6000/month"}, None, Limit(100, 2000)),
        ({"RATE_LIMIT_send": "lots"}, None, Limit(100, 2000)),
        ({"RATE_LIMIT_send": "400/day,600/month"}, "5/day, 900/month", Limit(5, 600)),
        ({"RATE_LIMIT_send": "4/day,600/month"}, "5/day", Limit(4, 600)),
        ({"RATE_LIMIT_DISABLE": "true"}, "5/day", Limit(5, None)),
        ({"RATE_LIMIT_DISABLE": "true"}, None, Limit(10**12, None)),
        ({"RATE_LIMIT_DISABLE": "TRUE"}, None, Limit(100, 2000)),
        ({}, "500/day", Limit(500, None)),
    ],
)
def test_the_stricter_limit_holds(world, env, variables, in_file, limit):
    env(**variables)
    if in_file:
        world.configure(limits={"send": in_file})
    assert settings(world).limits.send == limit


def test_turning_its_rate_limits_off_keeps_the_limit_on_guessing_codes(world, env):
    env(RATE_LIMIT_DISABLE="true")
    assert settings(world).limits.search_terms == Limit(1000)


def test_variables_fill_in_what_the_file_leaves_open_and_loosen_nothing(world, env, tmp_path):
    env(ATTACHMENT_DIR=tmp_path / "a", DOWNLOAD_DIR=tmp_path / "d", QUARANTINE="false")
    env(TIMEOUT_MS=5000, DRY_RUN="false", RECIPIENT_PAIRING="false")
    files = settings(world).files
    assert (files.attach_from, files.download_to) == (tmp_path / "a", tmp_path / "d")
    assert (files.mark_downloads, settings(world).gmail.timeout_seconds) == (False, 5)
    mine = {"attach_from": str(tmp_path / "m"), "mark_downloads": True}
    world.configure(files=mine, dry_run=True, send={"pairing": True})
    now = settings(world)
    assert now.files.attach_from == tmp_path / "m"
    assert (now.files.mark_downloads, now.dry_run, now.send.pairing) == (True, True, True)


def test_switches_tighten_the_file(world, env):
    env(DRY_RUN="true", RECIPIENT_PAIRING="true")
    world.configure(dry_run=False, send={"pairing": False})
    assert (settings(world).dry_run, settings(world).send.pairing) == (True, True)


def test_a_relative_folder_stops_the_server(world, env):
    env(DOWNLOAD_DIR="downloads")
    with pytest.raises(Invalid, match="GMAIL_MCP_DOWNLOAD_DIR"):
        settings(world)


async def test_a_spent_limit_has_gmail_mcps_shape_and_follows_the_file(world, box, env):
    env(RATE_LIMIT_send="1/day,9/month", RATE_LIMIT_drafts="9/day,9/month")
    world.configure(send={"unattended": True})
    async with gmail_mcp(world) as assistant:
        await assistant.send_email(**NOTE)
        daily = await assistant.refused("send_email", **NOTE | {"body": "Again"})
        world.configure(limits={"drafts": "0/month"})
        monthly = await assistant.refused("draft_email", **NOTE)
        assert json.loads(assistant.transcript[-1]) == monthly
    assert list(daily) == ["source", "error_type", "message", "hint", "retry_after"]
    assert daily["source"] == "mcp_safeguard"
    assert daily["error_type"] == "mcp_rate_limit_daily_exceeded"
    assert monthly["error_type"] == "mcp_rate_limit_monthly_exceeded"
    assert datetime.fromisoformat(daily["retry_after"]) < datetime.fromisoformat(
        monthly["retry_after"]
    )
    assert (len(box.submissions), box.drafts) == (1, {})


async def test_a_dry_run_covers_exactly_the_tools_with_a_rate_family(
    world, box, google, env, shared
):
    contract = json.loads((shared / "compat/tools.json").read_text())["klodr-gmail-mcp"]
    samples = {"string": "x", "string[]": ["x"], "object": {}}
    special = {"template": "largeEmails", "action": "list"}
    env(DRY_RUN="true")
    async with gmail_mcp(world) as assistant:
        for name, tool in contract.items():
            arguments = {
                key: special.get(key, "x") if each["type"] == "string" else samples[each["type"]]
                for key, each in tool["args"].items()
                if each["required"]
            }
            result = (await assistant.call(name, **arguments)).structured_content or {}
            assert result.get("dryRun", False) == ("rate_family" in tool), name


async def test_a_dry_run_elides_and_downloads_still_write(world, box, env, tmp_path):
    env(DRY_RUN="true", DOWNLOAD_DIR=tmp_path / "d")
    world.configure(send={"unattended": True})
    async with gmail_mcp(world) as assistant:
        result = await assistant.send_email(**NOTE, threadId="abc")
        await assistant.download_email(messageId=box.receive().id, savePath=str(tmp_path / "d"))
    assert result["tool"] == "send_email"
    assert result["wouldCallWith"] == {
        "to": "[ELIDED:1 items]",
        "subject": "[ELIDED:4 chars]",
        "body": "[ELIDED:9 chars]",
        "threadId": "abc",
    }
    assert box.submissions == []
    assert len(list((tmp_path / "d").iterdir())) == 1


@pytest.mark.parametrize("verbose", ["false", "true"])
async def test_the_audit_log(world, env, tmp_path, verbose):
    log = tmp_path / "logs" / "audit.jsonl"
    env(AUDIT_LOG=log, AUDIT_LOG_VERBOSE=verbose, RATE_LIMIT_drafts="1/day,1/month")
    async with gmail_mcp(world) as assistant:
        await assistant.draft_email(**NOTE)
        await assistant.refused("draft_email", **NOTE | {"subject": "Again"})
        await assistant.waiting("send_email", **NOTE)
        world.configure(dry_run=True)
        await assistant.send_email(**NOTE)
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    assert [each["result"] for each in entries] == ["ok", "rate_limited", "error", "dry-run"]
    assert list(entries[0]) == ["ts", "tool", "result", "args"]
    assert "Shall we" not in log.read_text()
    assert [word in log.read_text() for word in ("Plan", "ANA")] == [verbose == "true"] * 2
    assert sys.platform == "win32" or stat.S_IMODE(log.stat().st_mode) == 0o600


async def test_the_audit_log_has_refused_calls_without_their_content(world, env, tmp_path):
    env(AUDIT_LOG=tmp_path / "audit.jsonl", AUDIT_LOG_VERBOSE="true")
    world.configure(allow=["read", "draft"])
    calls = {"send_email": NOTE, "draft_email": {"text": "Shall we?"}, "no_such_tool": NOTE}
    async with gmail_mcp(world) as assistant:
        for name, arguments in calls.items():
            await assistant.refused(name, **arguments)
    entries = [json.loads(line) for line in (tmp_path / "audit.jsonl").read_text().splitlines()]
    assert [(each["tool"], each["result"]) for each in entries] == [(n, "error") for n in calls]
    assert entries[1]["args"] == {"text": "[ELIDED:9 chars]"}
    assert "Shall we" not in str(entries)


async def test_a_login_that_cannot_list_aliases_sends_from_one_and_the_review_says_so(world, box):
    from_alias = NOTE | {"from": "The Boss <sales@example.com>"}
    async with gmail_mcp(world) as assistant:
        assert "not a verified" in await assistant.refused("send_email", **from_alias)
    box.add_alias("sales@example.com")
    world.connect(box, [SEND])
    async with gmail_mcp(world) as assistant, world.owner() as owner:
        flags = []
        for arguments in (NOTE | {"subject": "Mine"}, from_alias):
            job = owner.get(await assistant.waiting("send_email", **arguments))
            (letter,) = (await owner.review(job)).letters
            flags.append([flag.text for flag in letter.flags if flag.kind == "sender"])
        await owner.finish(owner.approve(job, job.digest, Actor.TERMINAL))
    assert flags[0] == [] and "sales@example.com is unchecked" in flags[1][0]
    assert [parsed(each.raw)["From"] for each in box.submissions] == ["sales@example.com"]


async def test_remote_images_default_from_the_variable(world, box, env):
    mail = box.receive(html='<p>Look</p><img src="https://example.org/cat.png">')
    env(EXPORT_REMOTE_IMAGES="true")
    page = {"messageId": mail.id, "savePath": "", "format": "html"}
    async with gmail_mcp(world) as assistant:
        with_images = await assistant.download_email(**page)
        without = await assistant.download_email(**page, allowRemoteImages=False)
    assert '<img src="https://example.org/cat.png">' in Path(with_images["path"]).read_text()
    assert "cat.png" not in Path(without["path"]).read_text()


async def test_each_token_file_serves_its_own_account_or_none(world, box, google, monkeypatch):
    other = google.account("work@example.com")
    mail = other.receive()
    leave(".gmail-mcp/gcp-oauth.keys.json", google.client_json())
    file = leave("work.json", google.token_json(other, [MODIFY]))
    monkeypatch.setenv("GMAIL_CREDENTIALS_PATH", str(file))
    with pytest.raises(Invalid, match="is not imported"):
        settings(world)
    async with gmail_mcp(world, accounts=[box.address]) as assistant:
        assert await assistant.search_emails(query="") == ""

    await asyncio.to_thread(command, "import")
    world.connect(other)  # a new sign-in, with another token
    async with gmail_mcp(world) as assistant:
        assert field(await assistant.search_emails(query=""), "ID") == mail.id

    leave("work.json", google.token_json(box, [MODIFY]))
    await asyncio.to_thread(command, "import")
    assert launch("gmail-mcp", world.home, Options())[0].options.accounts == [box.address]
    monkeypatch.delenv("GMAIL_CREDENTIALS_PATH")
    with pytest.raises(Invalid, match="one account"):
        settings(world)


@pytest.mark.parametrize("name", ["GMAIL_MCP_DOWNLOAD_DIR", "GMAIL_CREDENTIALS_PATH"])
def test_a_path_with_no_known_home_is_named(world, monkeypatch, name):
    monkeypatch.setenv(name, "~no-such-user/x")
    with pytest.raises(Invalid, match=name):
        settings(world)


def test_the_owner_is_told_when_allow_narrows_a_set(world, caplog):
    launch("safe-gmail", world.home, Options())
    assert caplog.text == ""
    world.configure(accounts={"me@example.com": {"allow": ["read", "draft"]}})
    launch("safe-gmail", world.home, Options())
    assert "leaves out bulk-send, send, which the safe-gmail tools use" in caplog.text


async def test_pairing_gates_sends_and_drafts_until_the_owner_agrees(world, box, env):
    env(RECIPIENT_PAIRING="true")
    world.configure(send={"unattended": True})
    add = {"action": "add", "email": NOTE["to"][0]}
    async with gmail_mcp(world) as assistant:
        for tool in ("send_email", "draft_email"):
            assert "do not allow" in await assistant.refused(tool, **NOTE)
        request = await assistant.waiting("pair_recipient", **add)
        assert await assistant.pair_recipient(action="list") == {"addresses": [], "count": 0}
        async with world.owner() as owner:
            assert "ana@example.org" in (await owner.review(owner.get(request))).title
        assert (await world.approve(request)).state == "done"
        listed = await assistant.pair_recipient(action="list")
        assert listed == {"addresses": ["ana@example.org"], "count": 1}
        assert (await assistant.pair_recipient(**add))["added"] is False
        await assistant.send_email(**NOTE)

        removed = await assistant.pair_recipient(**add | {"action": "remove"})
        assert removed == {"removed": True, "address": "ana@example.org"}
        await assistant.refused("send_email", **NOTE | {"body": "Again"})
    assert (len(box.submissions), box.drafts, paired(world)) == (1, {}, ())


async def test_adding_needs_the_owner_with_the_gate_off_and_the_request_expires(world, env):
    env(PAIRING_CONFIRM_TIMEOUT_MS=60_000)
    async with gmail_mcp(world) as assistant:
        request = await assistant.waiting("pair_recipient", action="add", email="bo@example.org")
        for email in ("example.org", "a@example.org, b@example.org", None):
            await assistant.refused("pair_recipient", action="add", email=email)
    world.age(61)
    async with world.owner() as owner:
        assert owner.get(request).state == "expired"
    assert paired(world) == ()


async def test_an_approval_within_the_call_edits_the_list_that_holds(world, box):
    async def yes(context, params):
        return ElicitResult(action="accept", content={"approve": True})

    own = {box.address: {"send": {"paired": ["ana@example.org"]}}}
    world.configure(approval={"channels": ["client"]}, accounts=own)
    async with gmail_mcp(world, elicitation_callback=yes) as assistant:
        added = await assistant.pair_recipient(action="add", email="bo@example.org")
    assert added == {"added": True, "address": "bo@example.org"}
    assert paired(world, box.address) == ("ana@example.org", "bo@example.org")
    assert paired(world) == ()


async def test_the_pair_commands_need_no_account(world, tmp_path):
    elsewhere = {"MAILWARD_HOME": str(tmp_path / "empty")}

    async def pair(*arguments):
        return await world.run("pair", *arguments, env=elsewhere)

    assert (await pair("add", "Ana <ANA@example.org>")).returncode == 0
    listed = await pair("list")
    assert (listed.stdout, "Pairing is off" in listed.stderr) == ("ana@example.org\n", True)
    assert (await pair("add", "example.org")).returncode == 1
    assert "Removed" in (await pair("remove", "ana@example.org")).stdout
    assert json.loads((await pair("list", "--json")).stdout) == []
