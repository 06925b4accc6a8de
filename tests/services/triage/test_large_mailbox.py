"""The main job on a mailbox of real size, with default settings and Gmail's real quota."""

import asyncio
import re

import pytest
from support.letters import confirming

pytestmark = pytest.mark.anyio


def ids(result):
    return [row["message_id"] for row in result["threads"]]


def refused(google):
    return [call.method for call in google.calls if call.status not in (200, 204)]


async def test_the_owner_asks_what_needs_them_and_answers_three(world, google, box, clock, large):
    async with world.stdio(allow="read,draft,send") as assistant:
        waiting = await assistant.triage_mail(view="needs_reply")
        assert (ids(waiting), waiting["complete"]) == ([one.id for one in large.waiting], True)
        assert google.units <= 3500

        top = waiting["threads"][:3]
        for row in top:
            thread = await assistant.read_thread(thread_id=row["thread_id"])
            assert any("?" in message["body"] for message in thread["messages"])
        replies = [{"in_reply_to": row["message_id"], "body": "Yes, gladly."} for row in top]
        drafts = (await assistant.save_drafts(messages=replies))["drafts"]
        for draft in drafts:
            prepared = await assistant.prepare_send(messages=[{"draft_id": draft["draft_id"]}])
            confirmed = asyncio.create_task(assistant.confirm_send(**confirming(prepared)))
            await asked_of_the_owner(assistant, prepared)
            await world.approve(prepared["send_id"])
            assert (await confirmed)["state"] == "sent"
        assert [each.thread_id for each in box.submissions] == [row["thread_id"] for row in top]

        before = google.units
        assert ids(await assistant.triage_mail(view="needs_reply")) == ids(waiting)[3:]
        assert google.units - before <= 700
    assert (box.drafts, refused(google)) == ({}, [])


async def asked_of_the_owner(assistant, prepared):
    for _ in range(200):
        sends = {row["send_id"]: row for row in (await assistant.list_outbox())["sends"]}
        if sends[prepared["send_id"]]["state"] == "waiting":
            return
        await asyncio.sleep(0.05)
    raise AssertionError("the owner was never asked")


@pytest.mark.parametrize("large", [{"categories": False}], indirect=True)
async def test_without_categories_everyone_is_found_in_two_calls(world, google, clock, large):
    async with world.serve() as assistant:
        pages = [await assistant.triage_mail(view="needs_reply")]
        if cursor := pages[0].get("next_cursor"):
            pages.append(await assistant.triage_mail(view="needs_reply", cursor=cursor))
    assert [one for page in pages for one in ids(page)] == [one.id for one in large.waiting]
    assert (pages[-1]["complete"], refused(google)) == (True, [])


async def test_the_calls_that_the_prompts_ask_for_fit_in_a_minute(world, google, clock, large):
    for name in ("morning_triage", "stale_unread", "follow_ups", "phishing_review", "spam_review"):
        clock.advance(61)
        google.reset_counts()
        async with world.serve() as assistant:
            text = (await assistant.client.get_prompt(name)).messages[0].content.text
            results = [await getattr(assistant, tool)(**given) for tool, given in calls_in(text)]
        assert google.units <= 5000, name
        assert not any("retry_after" in each or "missing" in each for each in results), name
        assert results[0].get("threads") or results[0]["senders"], name


def calls_in(prompt):
    query = ""
    for tool, words in re.findall(r"(search_mail|triage_mail) with (.*?)(?=\w+_mail|$)", prompt):
        pairs = re.findall(r"\b(view|days|limit) (\w+)", words)
        given = {name: int(value) if value.isdigit() else value for name, value in pairs}
        query = next(iter(re.findall(r"`(in:[^`]+)`", words)), query)
        yield tool, given | ({"query": query} if query else {})
