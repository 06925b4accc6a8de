"""Habits of clients and of Gmail's editor that have broken other servers."""

import json

import pytest
from jsonschema import Draft202012Validator
from support.letters import letter, parsed, text_of

pytestmark = pytest.mark.anyio


async def test_a_list_that_arrives_as_text_is_taken(world):
    async with world.serve() as assistant:
        messages = json.dumps([letter(cc='["bo@example.org"]')])
        (draft,) = (await assistant.save_drafts(messages=messages))["drafts"]
    assert draft["cc"] == ["bo@example.org"]


@pytest.mark.parametrize("accounts", [1, 2])
async def test_every_schema_is_valid_json_schema(world, google, accounts):
    if accounts == 2:
        world.connect(google.account("work@example.com"))
    async with world.serve() as assistant:
        tools = await assistant.tools()
    assert "confirm_send" in tools
    for tool in tools.values():
        Draft202012Validator.check_schema(tool.input_schema)


async def test_a_draft_is_fit_to_be_sent_from_gmails_editor(world, box):
    paragraph = "word " * 55 + "end"
    fields = letter(subject="予約 ✓", body=f"{paragraph}\n\nSee https://example.com/a")
    async with world.serve() as assistant:
        await assistant.save_drafts(messages=[fields])
    (draft,) = box.drafts.values()
    assert draft.raw.isascii() and parsed(draft.raw)["Subject"] == "予約 ✓"
    assert f"<div>{paragraph}</div>" in text_of(draft.raw, "html")
    assert '<a href="https://example.com/a">' in text_of(draft.raw, "html")


async def test_every_way_of_sending_waits_at_the_one_gate(world, box):
    mail = box.receive()
    async with world.serve() as assistant:
        (draft,) = (await assistant.save_drafts(messages=[letter(1)]))["drafts"]
        ways = ({"in_reply_to": mail.id}, letter(forward=mail.id), {"draft_id": draft["draft_id"]})
        states = [(await assistant.send(way))["state"] for way in (letter(), *ways)]
    assert (states, box.submissions) == (["waiting"] * 4, [])
