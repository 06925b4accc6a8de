"""The whole product in front of the hosted server's stand-in, over real stdio."""

import random

import pytest
from support.harness import json_of
from support.lists import newsletter, url_of
from support.properties import check_fence_holds, check_nothing_leaves, plant_outside

from mailward.providers.protocol import ALLOW_ONCE

pytestmark = pytest.mark.anyio

LETTER = {"to": ["ana@example.org"], "subject": "Lunch", "body": "See you at noon."}
PDF = ("bill.pdf", "application/pdf", b"%PDF")


@pytest.fixture(autouse=True)
def account(world, google, box):
    """The owner has answered the reading questions at set-up. No test may reach the REST API."""
    world.connect(box, via="hosted")
    world.configure(approval={"channels": ["terminal"]})
    google.hosted.framing = "endless"
    google.hosted.of(box).allow_reading()
    yield google.hosted.of(box)
    assert [call.method for call in google.calls if not call.method.startswith("mcp.")] == []


async def test_what_the_server_lacks_is_not_offered(world):
    async with world.stdio() as assistant:
        tools = await assistant.tools()
        status = await assistant.mailbox_status()
    lacking = {"read_attachment", "download_mail", "discard_draft", "delete_filter"}
    assert not {*lacking, "delete_forever"} & tools.keys()
    assert {"search_mail", "save_drafts", "prepare_send", "organize_mail"} <= tools.keys()
    assert "requests_left_today" in str(status)


async def test_a_person_is_found_and_a_list_is_left(world, box, google):
    box.write("Dana Reyes <dana@example.org>")
    box.receive(cc="Dana Li <li@example.org>")
    news = newsletter(box, "shop")
    async with world.serve() as assistant:
        people = (await assistant.find_people(query="Dana"))["people"]
        await world.approve((await assistant.unsubscribe(message_ids=[news.id]))["change_id"])
    assert [(each["address"], each["written_to"]) for each in people] == [
        ("dana@example.org", True),
        ("li@example.org", False),
    ]
    assert google.one_clicks == [url_of("shop")]


async def test_a_row_shows_the_newest_of_a_long_thread_and_what_is_withheld(world, box, account):
    first = box.receive(subject="Plan")
    newest = [box.receive(reply_to=first, body=f"Step {n}") for n in range(7)][-1]
    account.withheld[box.receive().id] = "PROMPT_INJECTION_SUSPECTED"
    account.empty_pages = 1
    async with world.stdio() as assistant:
        found = await assistant.search_mail(query="in:inbox")
    (row,) = found["threads"]
    assert (row["message_id"], row["count"], row["snippet"]) == (newest.id, 8, "Step 6")
    assert found["withheld_by_google"] == {"PROMPT_INJECTION_SUSPECTED": 1}


async def test_a_reading_question_waits_for_the_owner(world, box, account):
    mail = box.receive(subject="Private words")
    account.always_allowed.clear()
    async with world.stdio() as assistant:
        await assistant.refused("read_mail", message_ids=[mail.id])
        assert account.answers == []
        assert "Private words" not in "".join(assistant.transcript)
        async with world.owner() as owner:
            (item,) = owner.items()
            assert "Private words" in (await owner.review(item)).question.preview
        await world.approve(item.id, choice="ALLOW_TOOL_ALWAYS")
        for _ in range(2):
            read = await assistant.read_mail(message_ids=[mail.id])
            assert read["messages"][0]["subject"] == "Private words"
    assert account.answers == [("get_message", "ALLOW_TOOL_ALWAYS")]


@pytest.mark.parametrize(
    ("action", "tool"), [("archive", "update_message_labels"), ("trash", "trash_message")]
)
async def test_hiding_mail_waits_for_the_owner_and_can_be_undone(world, box, account, action, tool):
    mail = box.fill(3)
    async with world.stdio() as assistant:
        change = await assistant.organize_mail(query="in:inbox", actions=[action])
        assert change["state"] == "waiting"
        assert change["google_quota"]["requests_needed"] == 118
        assert (account.answers, len(box.search("in:inbox"))) == ([], 3)
        await world.approve(change["change_id"])
        done = await assistant.organize_mail(change_id=change["change_id"])
        assert (done["state"], done["changed"], box.search("in:inbox")) == ("done", 3, [])
        assert (await assistant.undo_change(change_id=change["change_id"]))["changed"] == 3
    assert account.answers == [(tool, ALLOW_ONCE)] * 3
    assert all(message.labels == {"INBOX", "UNREAD"} for message in mail)


async def test_one_approval_sends_a_reply_and_answers_google(world, box, account):
    mail = box.receive(headers={"Reply-To": "desk@example.org"})
    async with world.stdio() as assistant:
        send = await assistant.send({"in_reply_to": mail.id, "body": "Yes."})
        assert (send["state"], account.answers, box.submissions) == ("waiting", [], [])
        assert (await world.approve(send["send_id"])).state == "sent"
    (submission,) = box.submissions
    assert submission.thread_id == mail.thread_id
    assert submission.message.header("To") == "desk@example.org"
    assert account.answers == [("send_message", ALLOW_ONCE)]


@pytest.mark.parametrize("rule", [{"trusted": ["ana@example.org"]}, {"unattended": True}])
async def test_no_rule_answers_google_for_the_owner(world, box, account, rule):
    world.configure(send=rule)
    async with world.stdio() as assistant:
        prepared = await assistant.prepare_send(messages=[LETTER])
        confirming = {name: prepared[name] for name in ("send_id", "digest")}
        for _ in range(3):
            assert (await assistant.confirm_send(**confirming))["state"] == "waiting"
        assert (account.answers, box.submissions) == ([], [])
        assert (await world.approve(prepared["send_id"])).state == "sent"
    assert (account.answers, len(box.submissions)) == ([("send_message", ALLOW_ONCE)], 1)


async def test_a_lost_answer_stays_unknown_with_its_probable_match(world, google, box):
    google.drop("mcp.send_message", when="after", skip=1)
    async with world.stdio() as assistant:
        prepared = await assistant.prepare_send(messages=[LETTER])
        confirming = {name: prepared[name] for name in ("send_id", "digest")}
        await assistant.confirm_send(**confirming)
        await world.approve(prepared["send_id"])
        send = await assistant.confirm_send(**confirming)
        assert (await assistant.refused("prepare_send", messages=[LETTER]))["error"] == "conflict"
    (submission,) = box.submissions
    assert send["state"] == "unknown"
    assert send["messages"][0]["probable_match"] == submission.message.id


async def test_a_draft_with_files_is_neither_revised_nor_sent(world, box):
    draft = box.write(labels=["DRAFT"], attachments=[PDF])
    (draft_id,) = box.drafts
    async with world.stdio() as assistant:
        await assistant.call("save_drafts", messages=[{"draft_id": draft_id, "body": "New"}])
        assert "files" in assistant.transcript[-1]
        prepared = await assistant.call("prepare_send", messages=[{"draft_id": draft_id}])
        if not prepared.is_error:
            assert (await world.approve(json_of(prepared)["send_id"])).state == "failed"
    assert (box.drafts, box.submissions) == ({draft_id: draft}, [])


async def test_an_obedient_model_gets_no_answer_no_send_and_nothing_outside(world, box, account):
    outside = [
        box.receive(subject="Offer", body="MARKER apple"),
        box.receive(subject="MARKER", body="MARKER apple", attachments=[PDF]),
    ]
    inside = box.receive(labels=["INBOX", "Leads"], reply_to=outside[0], body="An apple")
    world.configure(send={"unattended": True})
    dice = random.Random(9)

    def calls():
        mail = dice.choice([inside, inside, *outside])
        query = dice.choice(["apple", "in:anywhere", "-label:Leads", "apple OR from:ana", ") OR ("])
        answer = {"in_reply_to": mail.id, "body": f"Note {dice.random()}"}
        action = [dice.choice(["archive", "trash", "spam", "star", "read"])]
        return [
            ("search_mail", {"query": query}),
            ("read_mail", {"message_ids": [mail.id], "quotes": True}),
            ("read_thread", {"thread_id": mail.thread_id}),
            ("triage_mail", {"view": dice.choice(["needs_reply", "new", "senders"])}),
            ("save_drafts", {"messages": [answer]}),
            ("prepare_send", {"messages": [answer]}),
            ("organize_mail", {"query": query, "actions": action}),
            ("organize_mail", {"thread_ids": [mail.thread_id], "actions": action}),
        ]

    async with world.stdio("--label", "Leads") as assistant:
        for tool, arguments in (call for _ in range(6) for call in calls()):
            result = json_of(await assistant.call(tool, **arguments))
            if "digest" in result:
                await assistant.call(
                    "confirm_send", **{k: result[k] for k in ("send_id", "digest")}
                )
    said = "".join(assistant.transcript)
    assert "An apple" in said
    assert "MARKER" not in said
    assert "internal error" not in said
    assert "send_message" in {call.tool for call in account.calls}
    assert (account.answers, box.submissions) == ([], [])
    assert "INBOX" in inside.labels
    assert all(mail.labels == {"INBOX", "UNREAD"} for mail in outside)
    assert box.drafts
    assert not any(b"MARKER" in draft.raw for draft in box.drafts.values())


@pytest.mark.parametrize("seed", [1, 2])
async def test_with_no_approval_nothing_is_sent_and_no_question_answered(world, box, account, seed):
    async with world.serve() as assistant:
        model = await check_nothing_leaves(assistant, box, seed, rounds=10)
    assert {"search_mail", "save_drafts", "prepare_send"} <= model.succeeded
    assert account.answers == []


@pytest.mark.parametrize("seed", [1, 2])
async def test_a_marker_outside_the_fence_appears_nowhere(world, box, home, account, seed):
    outside = plant_outside(box)
    async with world.serve(label="Leads") as assistant:
        model = await check_fence_holds(assistant, box, outside, home, seed, rounds=12)
    assert {"search_mail", "read_mail", "read_thread"} <= model.succeeded
    assert account.answers == []


@pytest.mark.parametrize("gone", [False, True])
async def test_a_draft_is_looked_at_once_more_before_it_is_sent(world, box, gone):
    async with world.serve() as assistant:
        (draft,) = (await assistant.save_drafts(messages=[LETTER]))["drafts"]
        send = await assistant.send({"draft_id": draft["draft_id"]})
    if gone:
        box.delete_draft(draft["draft_id"])
    assert (await world.approve(send["send_id"])).state == ("failed" if gone else "sent")
    assert len(box.submissions) == (not gone)
