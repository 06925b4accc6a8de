"""Approval through the client's own dialog, on both protocol revisions."""

import asyncio
import json

import pytest
from mcp.types import ElicitResult
from support.letters import confirming, letter
from support.wire import RawClient

pytestmark = pytest.mark.anyio
both_revisions = pytest.mark.parametrize("mode", ["legacy", "auto"])
YES = {"approve": {"action": "accept", "content": {"approve": True}}}


@pytest.fixture(autouse=True)
def opted_in(world):
    world.configure(approval={"channels": ["client", "terminal"]})


def answering(action, content=None, asked=None):
    async def answer(context, params):
        if asked is not None:
            asked.append(params)
        return ElicitResult(action=action, content=content)

    return answer


@both_revisions
async def test_an_explicit_yes_sends(world, box, mode):
    asked = []
    answer = answering("accept", {"approve": True}, asked)
    async with world.stdio(mode=mode, elicitation_callback=answer) as assistant:
        send = await assistant.send(
            letter(bcc=["bo@example.org"], body="![x](https://example.net)")
        )
    assert (send["state"], len(box.submissions)) == ("sent", 1)
    (form,) = asked
    assert "bo@example.org" in form.message.splitlines()[0]
    assert "![x]" not in form.message
    assert form.requested_schema["required"] == ["approve"]
    assert "default" not in form.requested_schema["properties"]["approve"]


@both_revisions
async def test_an_explicit_no_rejects(world, box, mode):
    answer = answering("accept", {"approve": False})
    async with world.serve(mode=mode, elicitation_callback=answer) as assistant:
        assert (await assistant.send(letter()))["state"] == "rejected"
    assert box.submissions == []


@both_revisions
@pytest.mark.parametrize(
    ("action", "content"),
    [
        ("accept", {}),
        ("accept", None),
        ("accept", {"approve": "true"}),
        ("accept", {"approve": 1}),
        ("decline", None),
        ("cancel", None),
        ("decline", {"approve": True}),
    ],
)
async def test_anything_else_leaves_it_for_another_channel(world, box, mode, action, content):
    async with world.serve(mode=mode, elicitation_callback=answering(action, content)) as assistant:
        send = await assistant.send(letter())
    assert (send["state"], box.submissions) == ("waiting", [])
    assert (await world.approve(send["send_id"])).state == "sent"


async def test_a_dialog_that_never_answers_gives_waiting(world, box):
    async def silence(context, params):
        await asyncio.Event().wait()

    async with world.stdio(mode="legacy", elicitation_callback=silence) as assistant:
        assert (await assistant.send(letter()))["state"] == "waiting"
    assert box.submissions == []


@both_revisions
async def test_the_client_is_not_asked_unless_the_owner_opted_in(world, box, mode):
    world.configure(approval={"channels": ["terminal"]})
    asked = []
    answer = answering("accept", {"approve": True}, asked)
    async with world.serve(mode=mode, elicitation_callback=answer) as assistant:
        assert (await assistant.send(letter()))["state"] == "waiting"
    assert (asked, box.submissions) == ([], [])


@both_revisions
async def test_what_a_dialog_cannot_show_whole_waits_for_another_channel(world, box, mode):
    mail = box.receive(subject="482913 is your code", body="Your code is 482913.")
    asked = []
    answer = answering("accept", {"approve": True}, asked)
    async with world.serve(mode=mode, elicitation_callback=answer) as assistant:
        for fields in (letter(forward=mail.id), letter(body="Hello. " * 3_000)):
            assert (await assistant.send(fields))["state"] == "waiting"
        world.configure(approval={"channels": ["client"]})
        prepared = await assistant.prepare_send(messages=[fields])
        refusal = await assistant.refused("confirm_send", **confirming(prepared))
    assert (refusal["error"], asked, box.submissions) == ("not_allowed", [], [])


async def test_the_dialog_leaves_out_no_name_and_no_end_of_a_subject(world):
    asked = []
    async with world.serve(elicitation_callback=answering("cancel", None, asked)) as assistant:
        await assistant.send(letter(to=["Quince <ana@example.org>"], subject="a " * 200 + "Jam"))
    assert "Quince" in asked[0].message and "Jam" in asked[0].message


async def test_the_nonce_is_single_use_and_bound_to_its_item(world, box):
    async with RawClient("--allow", "read,send") as client:

        async def ask(number):
            prepared = await client.call("prepare_send", {"messages": [letter(number)]})
            arguments = confirming(json.loads(prepared["content"][0]["text"]))
            return arguments, (await client.call("confirm_send", arguments))["requestState"]

        async def answer(arguments, state, responses=YES):
            result = await client.call(
                "confirm_send", arguments, requestState=state, inputResponses=responses
            )
            return json.loads(result["content"][0]["text"])["state"]

        (first, first_nonce), (second, second_nonce) = await ask(1), await ask(2)
        assert await answer(second, first_nonce) == "waiting"
        assert await answer(second, "made up") == "waiting"
        assert await answer(second, second_nonce, {"approve": {"action": "decline"}}) == "waiting"
        assert await answer(second, second_nonce) == "waiting"
        unasked = await client.call("confirm_send", second, inputResponses=YES)
        assert (unasked["resultType"], box.submissions) == ("input_required", [])
        assert [await answer(first, first_nonce) for _ in range(2)] == ["sent", "sent"]
    assert len(box.submissions) == 1
