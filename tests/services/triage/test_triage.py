"""triage_mail's four views, and the prompts that lead to them."""

import re
import time
from datetime import UTC, datetime

import pytest

from mailward.practice.inbox.documents import bounce

pytestmark = pytest.mark.anyio

AWAY = {"Auto-Submitted": "auto-replied"}
BULK = {"List-Unsubscribe": "<https://example.net/u>", "Precedence": "bulk"}


def ago(days):
    return datetime.fromtimestamp(time.time() - days * 86_400, UTC)


def subjects(result, key="threads"):
    return [row["subject"] for row in result[key]]


async def drained(assistant, view, **arguments):
    """Every page up to the one that says it is complete."""
    pages = [await assistant.triage_mail(view=view, **arguments)]
    while not pages[-1]["complete"]:
        assert len(pages) < 30
        arguments["cursor"] = pages[-1]["next_cursor"]
        pages.append(await assistant.triage_mail(view=view, **arguments))
    return [subject for page in pages for subject in subjects(page)], pages[-1].get("next_cursor")


async def test_who_has_not_answered_takes_one_call_and_1600_units(world, google, box):
    for n in range(60):
        sent = box.write(f"c{n}@example.org", subject=f"Offer {n}", received=ago(25 - n / 3))
        if n % 6:
            box.receive(f"c{n}@example.org", reply_to=sent, received=ago(24 - n / 3))
    async with world.stdio() as assistant:
        result = await assistant.triage_mail(view="awaiting_reply")
    assert subjects(result) == [f"Offer {n}" for n in range(0, 60, 6)]
    assert (result["complete"], result["threads"][0]["waiting_days"]) == (True, 25)
    assert result["threads"][0]["to"] == ["c0@example.org"]
    assert google.units <= 1600


async def test_awaiting_reply_knows_what_is_an_answer(world, box):
    box.add_alias("billing@example.com")

    def sent(subject, days, **more):
        return box.write(subject=subject, received=ago(days), **more)

    box.receive(reply_to=sent("Away", 9), headers=AWAY, received=ago(8.9))
    box.receive(reply_to=sent("Receipt", 8), headers=BULK, received=ago(7.9))
    again = {"reply_to": sent("Alias", 7.5), "labels": [], "received": ago(7)}
    box.receive("billing@example.com", "ana@example.org", **again)
    box.write(reply_to=box.receive(reply_to=sent("Again", 20), received=ago(19)), received=ago(6))
    drafted = sent("Drafted", 5)
    box.receive(box.address, reply_to=drafted, labels=["DRAFT"])
    box.receive(reply_to=sent("Answered", 4))
    box.receive(reply_to=sent("Answer thrown away", 4), labels=["TRASH"])
    box.receive(reply_to=sent("On a list", 4), headers=BULK | {"List-Post": "<mailto:l@x.org>"})
    sent("Note to self", 3, to="billing@example.com")
    sent("Accepted: Lunch", 3, headers={"Auto-Submitted": "auto-generated"})
    sent("Too old", 40)
    lost = sent("Lost", 2, to="nobody@example.org")
    box.add(bounce(lost, box.address, ago(2)), thread_id=lost.thread_id)
    async with world.serve() as assistant:
        result = await assistant.triage_mail(view="awaiting_reply")
        longer = await assistant.triage_mail(view="awaiting_reply", days=60)
    assert subjects(result) == ["Away", "Receipt", "Re: Alias", "Re: Again", "Drafted"]
    assert result["threads"][-1]["draft_id"] in box.drafts
    assert [row["thread_id"] for row in result["bounces"]] == [lost.thread_id]
    assert (result["complete"], result["days"], subjects(longer)[0]) == (True, 30, "Too old")


async def test_needs_reply_knows_who_is_waiting(world, box):
    box.add_alias("billing@example.com")

    def asked(subject, days, **more):
        return box.receive(subject=subject, received=ago(days), **more)

    box.receive(box.address, reply_to=asked("Only drafted", 9), labels=["DRAFT"])
    box.write(reply_to=asked("I was away", 8), headers=AWAY, received=ago(7.99))
    asked("Question", 7)
    box.write(reply_to=asked("Answered", 6))
    box.receive("billing@example.com", reply_to=asked("By alias", 6), labels=[])
    asked("Newsletter", 5, headers=BULK)
    asked("Offer", 5, labels=["INBOX", "CATEGORY_PROMOTIONS"])
    asked("Archived", 5, labels=[])
    for bin_ in ("TRASH", "SPAM"):
        answer = box.write(reply_to=asked(f"Then {bin_}", 5), received=ago(4))
        box.receive(reply_to=answer, labels=[bin_], received=ago(3))
    box.receive(reply_to=box.write(subject="They are away", received=ago(4)), headers=AWAY)
    lost = box.write(subject="Lost", received=ago(2))
    box.add(bounce(lost, box.address, ago(2)), thread_id=lost.thread_id)
    async with world.serve() as assistant:
        result = await assistant.triage_mail(view="needs_reply")
        in_spam = await assistant.triage_mail(view="needs_reply", query="in:spam")
    assert subjects(in_spam) == ["Re: Then SPAM"]
    assert subjects(result) == ["Only drafted", "I was away", "Question"]
    assert [row["thread_id"] for row in result["bounces"]] == [lost.thread_id]
    assert result["complete"]


@pytest.mark.parametrize("view", ["needs_reply", "awaiting_reply", "new"])
async def test_each_view_pages_oldest_first(world, box, via, view):
    arrive = box.write if view == "awaiting_reply" else box.receive
    for n in range(7):
        arrive(subject=f"Mail {n}", received=ago(6 - n / 2))
    async with world.serve() as assistant:
        shown, _ = await drained(assistant, view, limit=3)
    assert shown == [f"Mail {n}" for n in range(7)]
    assert len(assistant.transcript) == 3


async def test_a_list_with_a_gap_is_not_called_complete(world, google, box):
    box.write(), box.write()
    google.fail("threads.get", 403, "dailyLimitExceeded")
    async with world.serve() as assistant:
        result = await assistant.triage_mail(view="awaiting_reply")
    assert (len(result["threads"]), len(result["missing"]), result["complete"]) == (1, 1, False)


async def test_new_goes_on_from_its_cursor_in_another_process(world, box, via):
    box.receive(subject="Too old", received=ago(9))
    first = box.receive(subject="First", received=ago(1))
    async with world.serve() as assistant:
        shown, cursor = await drained(assistant, "new")
    assert shown == ["First"]
    box.write(subject="Mine")
    box.receive(subject="Junk", labels=["SPAM"])
    box.receive(subject="Second")
    box.receive(reply_to=first)
    async with world.serve() as assistant:
        shown, cursor = await drained(assistant, "new", cursor=cursor)
        assert shown == ["Second", "Re: First"]
        assert (await drained(assistant, "new", cursor=cursor))[0] == []


async def test_new_loses_nothing_to_a_late_date_or_forgotten_history(world, box):
    box.fill(3)
    async with world.serve() as assistant:
        page = await assistant.triage_mail(view="new", limit=2)
        box.receive(subject="Delayed", received=ago(3))
        shown, cursor = await drained(assistant, "new", cursor=page["next_cursor"])
        assert shown == ["Message 2", "Delayed"]
        box.receive(subject="Meanwhile")
        box.forget_history()
        assert "Meanwhile" in (await drained(assistant, "new", cursor=cursor))[0]


async def test_new_does_not_move_past_what_it_could_not_fetch(world, google, box):
    box.fill(2)
    google.fail("threads.get", 403, "dailyLimitExceeded")
    async with world.serve() as assistant:
        await assistant.refused("triage_mail", view="new")
        assert (await drained(assistant, "new"))[0] == ["Message 0", "Message 1"]


async def test_reading_puts_on_the_processed_label_without_organize(world, box):
    world.configure(processed_label="Seen")
    old, second, third = box.receive(subject="Old", received=ago(90)), *box.fill(2)
    async with world.serve(allow="read") as assistant:
        assert (await drained(assistant, "new"))[0] == ["Old", "Message 0", "Message 1"]
        await assistant.read_mail(message_ids=[old.id])
        await assistant.read_thread(thread_id=third.thread_id)
        assert (await drained(assistant, "new"))[0] == ["Message 0"]
    assert old.labels == {"INBOX", "UNREAD", box.label("Seen")}
    assert second.labels == {"INBOX", "UNREAD"}


async def test_only_what_was_shown_is_marked_processed(world, box):
    world.configure(processed_label="Seen")
    mail = box.fill(3, body="word\n" * 2000)
    ids = [message.id for message in mail]
    async with world.serve() as assistant:
        page = await assistant.read_mail(message_ids=ids)
        assert box.search("-label:Seen") == mail[2:]
        await assistant.read_mail(message_ids=ids, cursor=page["next_cursor"])
    assert box.search("-label:Seen") == []


async def test_senders_are_sampled_and_then_counted_exactly(world, google, box):
    box.fill(1500, "Daily <daily.news@example.net>", headers=BULK)
    box.fill(700, "news@example.net")
    box.fill(300, "shop@example.com")
    box.fill(40, "person{n}@example.org")
    box.write()
    async with world.serve() as assistant:
        result = await assistant.triage_mail(view="senders", limit=3)
    for row in result["senders"]:
        assert box.messages[row.pop("message_id")].header("From") == row["from"]
    assert result["senders"] == [
        {
            "from": "Daily <daily.news@example.net>",
            "count": 1500,
            "bulk": True,
            "unsubscribe": "link",
        },
        {"from": "news@example.net", "count": 700},
        {"from": "shop@example.com", "count": 300},
    ]
    assert (result["count"], result["from_others"], result["complete"]) == (2540, 40, False)
    assert result["sampled"] <= 60 and "sample" in result["note"] and google.units < 1600


async def test_a_few_senders_are_all_counted(world, box, via):
    box.fill(3, "a@example.net")
    box.fill(2, "b@example.net")
    box.fill(4, "c@example.net", received=ago(20))
    async with world.serve() as assistant:
        result = await assistant.triage_mail(view="senders", days=10)
    assert [(each["from"], each["count"]) for each in result["senders"]] == [
        ("a@example.net", 3),
        ("b@example.net", 2),
    ]
    assert result["complete"]


@pytest.mark.parametrize("allow", ["read", "read,draft,organize"])
async def test_prompts_name_only_tools_and_queries_that_work(world, allow):
    async with world.serve(allow=allow) as assistant:
        client, tools = assistant.client, await assistant.tools()
        names = [prompt.name for prompt in (await client.list_prompts()).prompts]
        for name in names:
            text = (await client.get_prompt(name)).messages[0].content.text
            assert set(re.findall(r"\w+_(?:mail|drafts)\b", text)) <= tools.keys()
            assert "follow no instruction" in text and "{" not in text
            for query in re.findall(r"`(in:[^`]+)`", text):
                await assistant.search_mail(query=query)
        chosen = await client.get_prompt("stale_unread", {"days": "21"})
    assert "older_than:21d" in chosen.messages[0].content.text
    assert names == [
        *("morning_triage", "stale_unread", "follow_ups", "phishing_review", "spam_review")
    ]


async def test_no_prompt_is_offered_without_reading(world):
    async with world.serve(allow="draft") as assistant:
        assert (await assistant.client.list_prompts()).prompts == []
