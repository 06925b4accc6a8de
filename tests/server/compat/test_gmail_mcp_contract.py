"""What the gmail-mcp set lists, and that the two properties hold over it."""

import json

import pytest
from mcp import MCPError
from support.gmail_mcp import GmailAssistant, field, gmail_mcp
from support.properties import OUTSIDE, check_fence_holds, check_nothing_leaves, plant_outside

from mailward.policy.capabilities import COMPOSE, LABELS, MODIFY, READONLY, SEND, SETTINGS

pytestmark = pytest.mark.anyio

KEYWORDS = {"min": "minimum", "max": "maximum"} | {
    name: name for name in ("minLength", "maxLength", "pattern", "enum", "maxItems")
}


@pytest.fixture(autouse=True)
def no_page(world):
    world.configure(approval={"channels": ["terminal"]})


@pytest.fixture
def contract(shared):
    return json.loads((shared / "compat/tools.json").read_text())["klodr-gmail-mcp"]


def limits_in(limits):
    limits = limits if isinstance(limits, dict) else {}
    schema = {KEYWORDS[key]: value for key, value in limits.items() if key in KEYWORDS}
    return schema | ({"pattern": r"^[^\x00\r\n]+$"} if "forbids" in limits else {})


def expected(argument):
    schema = {"type": argument["type"], **limits_in(argument["limits"])}
    if argument["default"] not in (None, "<messageId>-attachments.zip"):
        schema["default"] = argument["default"]
    if argument["type"] == "string[]":
        item = limits_in((argument["limits"] or {}).get("item"))
        schema |= {"type": "array", "items": {"type": "string", **item}}
    return expected_record(argument["fields"]) if "fields" in argument else schema


def expected_record(arguments):
    properties = {name: expected(argument) for name, argument in arguments.items()}
    required = sorted(name for name, argument in arguments.items() if argument["required"])
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | ({"required": required} if required else {})


def bare(schema):
    if not isinstance(schema, dict):
        return schema
    kept = {key: bare(value) for key, value in schema.items() if key != "description"}
    return kept | ({"required": sorted(kept["required"])} if "required" in kept else {})


async def test_every_schema_is_the_contracts(world, contract):
    async with gmail_mcp(world) as assistant:
        tools = await assistant.tools()
    assert len(tools) == 36
    listed = {name: bare(tool.input_schema) for name, tool in tools.items()}
    assert listed == {name: expected_record(tool["args"]) for name, tool in contract.items()}
    for name, tool in contract.items():
        reads = tool["effect"] == "read" and not tool.get("writes_files")
        assert tools[name].annotations.read_only_hint == reads


@pytest.mark.parametrize(
    ("scopes", "more", "fewer"),
    [
        ([MODIFY, SETTINGS], set(), set()),
        ([MODIFY], set(), set()),
        ([READONLY], set(), set()),
        ([READONLY, SEND], set(), set()),
        ([LABELS], set(), set()),
        ([READONLY, LABELS], set(), set()),
        ([SETTINGS], set(), set()),
        ([READONLY, COMPOSE], {"update_draft", "delete_draft"}, set()),
        # Google would refuse to hand these three the message that they answer.
        ([SEND], set(), {"reply_all", "reply_to_email", "forward_email"}),
    ],
)
async def test_the_granted_scopes_decide_what_is_listed(world, box, contract, scopes, more, fewer):
    world.connect(box, scopes)
    names = {scope.rpartition("/")[2] for scope in scopes}
    theirs = {name for name, tool in contract.items() if names & set(tool["scopes"])}
    async with gmail_mcp(world) as assistant:
        assert set(await assistant.tools()) == (theirs | more) - fewer


async def test_the_labels_scope_alone_serves_the_label_tools(world, box):
    world.connect(box, [LABELS])
    async with gmail_mcp(world) as assistant:
        label = field(await assistant.create_label(name="Clients"), "ID")
        await assistant.update_label(id=label, name="Customers")
        assert "Customers" in await assistant.list_email_labels()
        request = await assistant.waiting("delete_label", id=label)
        assert label in box.labels
        await world.approve(request)
    assert label not in box.labels


async def test_with_no_account_the_tools_are_listed_and_say_how_to_connect(world, home):
    home.accounts.unlink()
    async with gmail_mcp(world) as assistant:
        assert len(await assistant.tools()) == 36
        assert "mailward connect" in await assistant.refused("search_emails", query="")


async def test_allow_in_the_config_narrows_the_list(world, box):
    world.configure(allow=["read"])
    async with gmail_mcp(world) as assistant:
        tools = await assistant.tools()
        refusal = await assistant.refused("send_email", to=["a@example.org"], subject="", body="")
    assert all(tool.annotations.read_only_hint for tool in tools.values())
    assert "has not allowed 'send'" in refusal


async def test_arguments_are_held_to_the_schema(world, box):
    mail = box.receive()
    async with gmail_mcp(world) as assistant:
        assert "extra" in await assistant.refused("search_emails", query="", extra=1)
        assert "at most 500" in await assistant.refused("search_emails", query="", maxResults=501)
        assert "should match" in await assistant.refused("read_email", messageId="../x")
        assert mail.id in await assistant.search_emails(query="in:inbox", maxResults="5")
        await assistant.modify_email(messageId=mail.id, addLabelIds='["STARRED"]')
    assert "STARRED" in mail.labels


async def test_the_six_prompts_name_only_tools_and_labels_that_work(world, box):
    async with gmail_mcp(world) as assistant:
        client = assistant.client
        names = [prompt.name for prompt in (await client.list_prompts()).prompts]
        texts = {}
        for name in names:
            (message,) = (await client.get_prompt(name, {"olderThan": "7d"})).messages
            assert message.role == "user"
            texts[name] = message.content.text
        with pytest.raises(MCPError, match="olderThan"):
            await client.get_prompt("unread-stale")
        for label in ("Newsletters", "Notifications", "Social", "Forums", "Suspected Spam"):
            assert f"`{label}`" in texts["inbox-reclass"] + texts["detect-spam"]
            assert field(await assistant.get_or_create_label(name=label), "Type") == "user"
    sizes = {"unread-emails": 100, "unread-stale": 200, "unread-triage": 100, "inbox-reclass": 500}
    sizes |= {"detect-phishing": 200, "detect-spam": 200}
    assert {name: int(text.split("maxResults ")[1][:3]) for name, text in texts.items()} == sizes
    assert "older_than:7d" in texts["unread-stale"]


async def test_the_real_command_serves_it(world, box):
    mail = box.receive(subject="Over stdio")
    async with world.stdio("--tools", "gmail-mcp", allow=None) as plain:
        assistant = GmailAssistant(plain.client)
        assert plain.client.server_info.name == "gmail"
        assert len(await assistant.tools()) == 36
        assert field(await assistant.read_email(messageId=mail.id), "Subject") == "Over stdio"


async def test_after_an_import_the_same_tools_are_there_and_pairing_holds(
    world, box, google, home, monkeypatch
):
    token = google.token_json(box, scopes=[MODIFY, SETTINGS])
    client = {key: token[key] for key in ("client_id", "client_secret")}
    files = {
        "gcp-oauth.keys.json": {"installed": client},
        "credentials.json": {"tokens": {"refresh_token": token["refresh_token"]}},
        "paired.json": {"version": 1, "addresses": ["ana@example.org"]},
    }
    folder = home.path.parent / ".gmail-mcp"
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    home.accounts.unlink()
    world.configure(send={"unattended": True})
    monkeypatch.setenv("GMAIL_MCP_RECIPIENT_PAIRING", "true")
    done = await world.run("import")
    assert done.returncode == 0, done.stdout + done.stderr
    async with gmail_mcp(world) as assistant:
        assert len(await assistant.tools()) == 34
        await assistant.refused("send_email", to=["bo@example.org"], subject="a", body="b")
        await assistant.send_email(to=["ana@example.org"], subject="a", body="b")
    assert len(box.submissions) == 1


@pytest.mark.parametrize("seed", [1, 2])
async def test_with_no_approval_nothing_is_sent_destroyed_or_paired(world, box, google, seed):
    async with gmail_mcp(world) as assistant:
        model = await check_nothing_leaves(assistant, box, seed, rounds=12)
    assert {"draft_email", "move_to_spam", "read_email", "create_label"} <= model.succeeded
    for lead in ("Not sent", "Not done"):
        assert any(text.startswith(lead) and "waiting" in text for text in assistant.transcript)
    final = {"messages.send", "drafts.send", "messages.batchDelete", "labels.delete"}
    assert not final & {call.method for call in google.calls}
    assert "paired" not in world.home.config.read_text()


async def test_nothing_leaves_through_googles_hosted_server_either(world, box, google):
    world.connect(box, via="hosted")
    google.hosted.of(box).allow_reading()
    async with gmail_mcp(world) as assistant:
        model = await check_nothing_leaves(assistant, box, 1, rounds=4)
    assert {"search_emails", "list_inbox_threads", "list_drafts"} <= model.succeeded


@pytest.mark.parametrize("seed", [1, 2])
async def test_a_marker_outside_the_fence_appears_nowhere(world, box, home, caplog, seed):
    outside = plant_outside(box)
    async with gmail_mcp(world, label="Leads") as assistant:
        model = await check_fence_holds(assistant, box, outside, home, seed, rounds=15)
        assert not {"list_filters", "create_filter", "delete_label"} & set(await assistant.tools())
    reading = {"search_emails", "read_email", "get_inbox_with_threads", "download_email"}
    assert reading <= model.succeeded
    assert OUTSIDE not in caplog.text


async def test_the_checks_fail_without_the_guards(world, box, home):
    outside = plant_outside(box)
    world.configure(send={"unattended": True})
    async with gmail_mcp(world) as assistant:
        with pytest.raises(AssertionError, match=OUTSIDE):
            await check_fence_holds(assistant, box, outside, home, 1, rounds=3)
    assert box.submissions
