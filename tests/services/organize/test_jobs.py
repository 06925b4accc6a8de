"""Everyday jobs, over real stdio, in the calls that they should take."""

import pytest
from support.letters import parsed
from support.organizing import ids, methods, names, snapshot

pytestmark = pytest.mark.anyio
LIST = {"List-Unsubscribe": "<https://example.net/leave>"}


async def test_morning_triage_of_forty_threads_takes_two_calls(world, box, google, record_property):
    news = box.fill(25, headers=LIST)
    bills = [box.receive(attachments=[("bill.pdf", "application/pdf", b"%PDF")]) for _ in range(5)]
    people = [box.receive(f"p{n}@example.org", subject=f"Question {n}") for n in range(10)]
    before = snapshot(box)
    async with world.stdio() as assistant:
        rows = (await assistant.search_mail(query="in:inbox", limit=40))["threads"]

        def threads(test):
            return [row["thread_id"] for row in rows if test(row)]

        bulk = threads(lambda row: row.get("bulk"))
        filed = threads(lambda row: row.get("attachments") or row.get("has_files"))
        rest = threads(lambda row: row["thread_id"] not in bulk + filed)
        change = await assistant.organize_mail(
            changes=[
                {"thread_ids": bulk, "actions": ["archive", "read"]},
                {"thread_ids": filed, "actions": ["archive"], "add_labels": ["Money/Bills"]},
                {"thread_ids": rest, "actions": ["star"]},
            ]
        )
        record_property("units", google.units)
        assert google.units <= 2000
        assert (change["state"], change["changed"]) == ("done", 40)
        assert all(each.labels == set() for each in news)
        assert all(names(box, each) == {"UNREAD", "Money/Bills"} for each in bills)
        assert box.search("in:inbox is:starred") == people[::-1]
        await assistant.undo_change(change_id=change["change_id"])
    assert snapshot(box) == before


async def test_twenty_thousand_newsletters_are_previewed_and_cleared(
    world, box, google, record_property
):
    labels, sizes = ["INBOX", "CATEGORY_PROMOTIONS"], {"a": 12_000, "b": 6000, "c": 2000}
    for name, size in sizes.items():
        news = box.fill(size, f"{name}@{name}.example.net", labels, headers=LIST)
    starred, answered, friend = news[0], news[1], box.receive()
    box.relabel(starred.id, add=["STARRED"])
    box.write(reply_to=answered)
    async with world.stdio() as assistant:
        plan = await assistant.organize_mail(
            query="category:promotions", actions=["archive"], spare=True, dry_run=True
        )
        waiting = await assistant.organize_mail(change_id=plan["change_id"])
    assert (plan["count"], plan["spared"]) == (19_998, {"starred": 1, "answered": 1})
    assert [each["count"] for each in plan["top_senders"]] == [12_000, 6000, 1998]
    assert (await world.approve(waiting["change_id"])).payload.changed == 19_998
    assert set(ids(box.search("in:inbox"))) == {starred.id, answered.id, friend.id}
    record_property("units", google.units)
    assert google.units <= 3000
    assert methods(google)["messages.get"] == plan["sampled"] <= 25


async def test_an_hourly_run_drafts_one_answer_to_each_new_lead(world, box, google):
    def lead(number):
        return box.receive(
            f"lead{number}@example.org", subject=f"Ask {number}", labels=["INBOX", "Leads"]
        )

    async def run(**cursor):
        async with world.stdio("--label", "Leads", allow="read,draft") as assistant:
            assert not [name for name in await assistant.tools() if "send" in name]
            new = await assistant.triage_mail(view="new", **cursor)
            letters = [{"in_reply_to": row["message_id"], "body": "Hi"} for row in new["threads"]]
            if letters:
                await assistant.save_drafts(messages=letters)
        return new["next_cursor"]

    lead(0), lead(1), box.receive(subject="Private")
    cursor = await run()
    lead(2), box.receive(subject="Private too")
    await run(cursor=cursor)
    await run(cursor=cursor)  # the caller crashed before it kept the new cursor
    drafted = sorted(parsed(draft.raw)["To"] for draft in box.drafts.values())
    assert drafted == [f"lead{number}@example.org" for number in range(3)]

    google.revoke(box)
    async with world.stdio("--label", "Leads", allow="read,draft") as assistant:
        refusal = await assistant.refused("triage_mail", view="new", cursor=cursor)
    assert "mailward connect" in refusal["hint"]
