"""Everyday jobs that end in sending, in the calls that they should take."""

import pytest
from support.letters import confirming, files_of, letter, parsed, text_of

pytestmark = pytest.mark.anyio


async def test_fifty_follow_ups_take_one_review_and_a_rerun_sends_nothing(world, box):
    sent = [box.write(to=f"client{n}@example.org", subject=f"Offer {n}") for n in range(50)]
    async with world.stdio() as assistant:
        rows = (await assistant.triage_mail(view="awaiting_reply", limit=50))["threads"]
        letters = [{"in_reply_to": row["message_id"], "body": "Any news?"} for row in rows]
        send = await assistant.send(*letters)
        box.receive(sender="client7@example.org", reply_to=sent[7], body="Yes, please")
        async with world.owner() as owner:
            review = await owner.review(owner.get(send["send_id"]))
        answered = [
            each.position for each in review.letters if "answered" in [f.kind for f in each.flags]
        ]
        assert (
            await world.approve(send["send_id"], skip=answered, seen=review.seen)
        ).state == "partial"
        assert (await assistant.refused("prepare_send", messages=letters))["error"] == "conflict"
    threads = [submission.message.thread_id for submission in box.submissions]
    assert sorted(threads) == sorted(each.thread_id for each in sent if each is not sent[7])


async def test_a_draft_is_revised_three_times_and_exactly_that_leaves(world, box):
    mail = box.receive(sender="ana@example.org", subject="Terms")
    async with world.stdio() as assistant:
        first = {"in_reply_to": mail.id, "body": "One"}
        draft_id = (await assistant.save_drafts(messages=[first]))["drafts"][0]["draft_id"]
        for change in ({"body": "Two"}, {"cc": ["bo@example.org"]}, {"body": "Three"}):
            await assistant.save_drafts(messages=[{"draft_id": draft_id, **change}])
        (final,) = box.drafts.values()
        prepared = await assistant.prepare_send(messages=[{"draft_id": draft_id}])
        await world.approve(prepared["send_id"])
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "sent"
    (sent,) = box.submissions
    assert sent.raw.partition(b"\r\n\r\n")[2] == final.raw.partition(b"\r\n\r\n")[2]
    assert text_of(sent.raw).startswith("Three")
    assert (parsed(sent.raw)["Cc"], sent.message.thread_id) == ("bo@example.org", mail.thread_id)
    assert not box.drafts


async def test_twelve_receipts_go_to_the_accountant_in_one_mail(world, box):
    receipts = {f"receipt-{n}.pdf": b"%PDF" + bytes([n]) * 900 for n in range(12)}
    for name, data in receipts.items():
        box.receive(subject=f"Receipt {name}", attachments=[(name, "application/pdf", data)])
    async with world.stdio() as assistant:
        rows = (await assistant.search_mail(query="receipt has:attachment"))["threads"]
        ids = [file["id"] for row in rows for file in row["attachments"]]
        prepared = await assistant.prepare_send(messages=[letter(attach_ids=ids)])
        await assistant.confirm_send(**confirming(prepared))
    assert {file["name"]: file["size"] for file in prepared["preview"][0]["attachments"]} == {
        name: len(data) for name, data in receipts.items()
    }
    await world.approve(prepared["send_id"])
    assert [files_of(submission.raw) for submission in box.submissions] == [receipts]
