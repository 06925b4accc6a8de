"""A reply does not chase someone who has answered, unless the owner has seen that answer."""

import pytest
from playwright.async_api import expect
from support.letters import confirming
from support.reviewing import press, shows_state, tab

pytestmark = pytest.mark.anyio


def offers(box, count):
    return [box.write(to=f"client{n}@example.org", subject=f"Offer {n}") for n in range(count)]


def follow_up(offer):
    return {"in_reply_to": offer.id, "body": "Any news?"}


def answer(box, offer, **fields):
    return box.receive(sender=offer.header("To"), reply_to=offer, **fields)


async def review_of(world, send):
    async with world.owner() as owner:
        return await owner.review(owner.get(send["send_id"]))


@pytest.mark.parametrize("rule", [{"unattended": True}, {"trusted": ["example.org"]}])
async def test_it_goes_back_to_the_owner_while_the_rest_leaves(world, google, box, rule):
    world.configure(send=rule)
    sent = offers(box, 4)
    answer(box, sent[2], headers={"Auto-Submitted": "auto-replied"})
    google.on("messages.send", lambda call: answer(box, sent[1]), "after", times=1)
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=list(map(follow_up, sent)))
        for _ in range(2):
            send = await assistant.confirm_send(**confirming(prepared))
            assert [one["state"] for one in send["messages"]] == ["sent", "waiting", "sent", "sent"]
            assert "written in its thread" in send["reasons"][0]
    review = await review_of(world, send)
    assert review.letters[0].flags[0].text == "client1@example.org has answered since"
    assert (await world.approve(send["send_id"], seen=review.seen)).state == "sent"


async def test_a_yes_covers_only_the_answers_that_its_page_showed(world, box, chromium, opened):
    (offer,) = offers(box, 1)
    answer(box, offer)
    async with world.serve() as assistant:
        send = await assistant.send(follow_up(offer))
        async with tab(chromium, await opened.next()) as page:
            await expect(page.get_by_text("has answered since")).to_be_visible()
            answer(box, offer, body="Never mind.")
            await review_of(world, send)  # as a second tab would
            await press(page, "Send")
            await expect(page.get_by_text("Someone has written in its thread")).to_be_visible()
            assert box.submissions == []
            await press(page, "Send")
            await shows_state(page, "sent")
    assert len(box.submissions) == 1


async def test_an_answer_outside_the_fence_counts_and_stays_unread(world, box):
    world.configure(send={"unattended": True})
    mail = box.receive(sender="ana@example.org", labels=["INBOX", "Leads"])
    box.receive(sender="zebra@example.org", reply_to=mail)
    async with world.serve(label="Leads") as assistant:
        send = await assistant.send(follow_up(mail))
    (shown,) = (await review_of(world, send)).letters
    assert (send["state"], box.submissions, shown.overtaken) == ("waiting", [], True)
    assert "zebra" not in "".join([*assistant.transcript, *(flag.text for flag in shown.flags)])


async def test_mail_from_the_same_person_in_a_new_thread_is_flagged(world, box, clock):
    sent = offers(box, 5)
    clock.advance(60)
    box.receive(sender="client3@example.org", subject="About your offer")
    async with world.serve() as assistant:
        review = await review_of(world, await assistant.send(*map(follow_up, sent)))
    flags = [[flag.kind for flag in each.flags] for each in review.letters]
    assert flags == [[], [], [], ["elsewhere"], []]


async def test_an_out_of_office_outside_the_fence_is_no_answer(world, box, clock):
    world.configure(send={"unattended": True})
    offer = box.write(to="ana@example.org", subject="Offer", body="Will you?")
    offer.labels.add(box.label("Leads"))
    box.receive("ana@example.org", reply_to=offer, headers={"Auto-Submitted": "auto-replied"})
    clock.advance(4 * 86_400)
    async with world.serve(label="Leads") as assistant:
        assert len((await assistant.triage_mail(view="awaiting_reply"))["threads"]) == 1
        assert (await assistant.send(follow_up(offer)))["state"] == "sent"
