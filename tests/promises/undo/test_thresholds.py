"""The owner decides on the big and the final."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from support.organizing import approved, ids, names, own_labels, review_of, snapshot

pytestmark = pytest.mark.anyio
ALERTS = "Google <no-reply@accounts.google.com>"
DAY = 86_400


async def change(assistant, mail, *actions, **labels):
    return await assistant.organize_mail(message_ids=ids(mail), actions=list(actions), **labels)


async def budget(assistant):
    return (await assistant.mailbox_status())["budgets"]["modify"]


@pytest.mark.parametrize(("action", "most"), [("star", 500), ("trash", 25), ("spam", 25)])
async def test_a_threshold_counts_all_pieces_of_a_rolling_day(world, box, action, most):
    *early, last, over, tomorrow = box.fill(most + 2)
    async with world.serve() as assistant:
        assert (await change(assistant, [*early, last, over], action))["state"] == "waiting"
        assert (await change(assistant, early, action))["state"] == "done"
        assert (await change(assistant, [last], action))["state"] == "done"
        world.age(DAY - 60)
        held = await change(assistant, [over], action)
        assert (held["state"], over.labels) == ("waiting", {"INBOX", "UNREAD"})
        assert str(most) in held["reasons"][0]
        world.age(61)
        assert (await change(assistant, [tomorrow], action))["state"] == "done"


async def test_three_processes_share_one_threshold(world, box):
    piles = [box.fill(10) for _ in range(6)]
    async with AsyncExitStack() as stack:
        assistants = [await stack.enter_async_context(world.stdio()) for _ in range(3)]
        pairs = zip(assistants * 2, piles, strict=True)
        results = await asyncio.gather(*(change(one, pile, "trash") for one, pile in pairs))
    assert sorted(each["state"] for each in results) == ["done"] * 2 + ["waiting"] * 4
    assert len(box.search("in:trash")) == 20


async def test_the_owner_sets_the_thresholds_while_it_runs(world, box):
    mail = box.fill(30)
    async with world.serve() as assistant:
        world.configure(approval={"changes_over": 0})
        assert (await change(assistant, mail[:1], "star"))["state"] == "waiting"
        world.configure(approval={"changes_over": 30, "trash_over": 30})
        assert (await change(assistant, mail, "trash"))["state"] == "done"


async def test_only_what_really_changed_is_counted(world, box):
    mail = box.fill(400, labels=["STARRED"]) + box.fill(5)
    async with world.serve() as assistant:
        for _ in range(3):
            assert (await change(assistant, mail, "star"))["state"] == "done"
        assert await budget(assistant) == 4995


async def test_approval_covers_exactly_the_set_and_is_free_of_the_budget(world, box):
    world.configure(limits={"modify": "100/day"})
    box.fill(501)
    async with world.serve() as assistant:
        waiting = await assistant.organize_mail(query="in:inbox", actions=["archive"])
        review = await review_of(world, waiting)
        late = box.receive()
        assert (await approved(world, assistant, waiting))["changed"] == 501
        assert (box.search("in:inbox"), await budget(assistant)) == ([late], 100)
        assert (await change(assistant, [late], "star"))["state"] == "done"
        refusal = await assistant.refused(
            "organize_mail", message_ids=ids(box.fill(100)), actions=["star"]
        )
    assert "has 99 left" in refusal["message"]
    assert review.details == ("Archive 501 messages.", "Found by the search: in:inbox")
    assert len(review.table) == 26


async def test_a_rejected_change_is_not_asked_again(world, box):
    mail = box.fill(26)
    before = snapshot(box)
    async with world.serve() as assistant:
        waiting = await change(assistant, mail, "trash")
        assert (await change(assistant, mail, "trash"))["change_id"] == waiting["change_id"]
        async with world.owner() as owner:
            owner.reject(owner.get(waiting["change_id"]), "terminal", "Keep those")
        after = await assistant.organize_mail(change_id=waiting["change_id"])
        for order in (mail, mail[::-1]):
            again = await assistant.refused(
                "organize_mail", message_ids=ids(order), actions=["trash"]
            )
            assert "Keep those" in again["hint"]
    assert (after["state"], after["owner_note"]) == ("rejected", "Keep those")
    assert snapshot(box) == before


@pytest.mark.parametrize("label", ["TRASH", "trash", " Spam "])
async def test_binning_by_label_name_is_the_same_act(world, box, label):
    mail = box.fill(26)
    async with world.serve() as assistant:
        assert (await change(assistant, mail, add_labels=[label]))["state"] == "waiting"
        pieces = [{"message_ids": [each.id], "add_labels": [label]} for each in mail]
        assert (await assistant.organize_mail(changes=pieces))["state"] == "waiting"
    assert len(box.search("in:inbox")) == 26


@pytest.mark.parametrize(
    "how",
    [
        *({"actions": [action]} for action in ("archive", "read", "trash", "spam")),
        {"remove_labels": ["inbox"]},
        {"remove_labels": ["UNREAD"]},
        {"add_labels": ["TRASH"]},
        {"add_labels": ["CATEGORY_PROMOTIONS"]},
    ],
)
async def test_hiding_a_security_alert_waits_however_it_is_chosen(world, box, how):
    alert = box.receive(ALERTS, subject="New sign-in")
    many = [alert.id, *ids(box.fill(30))]
    world.configure(approval={"trash_over": 100})
    choices = [
        {"message_ids": [alert.id]},
        {"message_ids": many},
        {"thread_ids": [alert.thread_id]},
        {"query": "is:unread"},
    ]
    async with world.serve() as assistant:
        for which in choices:
            waiting = await assistant.organize_mail(**which, **how)
            assert waiting["reasons"] == ["It would hide 1 security alert from you."]
        assert (await change(assistant, [alert], "star"))["state"] == "done"
    assert alert.labels == {"INBOX", "UNREAD", "STARRED"}


@pytest.mark.parametrize("spelling", ["{:X}", "0{:x}", "0x{:x}", "msg-f:{:d}"])
async def test_another_spelling_of_an_id_slips_past_no_guard(world, box, monkeypatch, spelling):
    """Should Gmail read an id as a number, the change would be unasked, uncounted and final."""
    mail = [box.receive(ALERTS), *box.fill(30)]
    respelled = {spelling.format(int(each.id, 16)): each for each in mail}
    strict = box.message
    monkeypatch.setattr(box, "message", lambda given: respelled.get(given) or strict(given))
    async with world.serve() as assistant:
        result = await assistant.organize_mail(message_ids=list(respelled), actions=["archive"])
    assert (result["missing"], len(box.search("in:inbox"))) == (list(respelled), 31)


async def test_the_owner_names_the_security_senders(world, box):
    world.configure(security_senders=["bank.example"])
    bank, other = box.receive("alerts@mail.bank.example"), box.receive(ALERTS)
    async with world.serve() as assistant:
        assert (await change(assistant, [other], "archive"))["state"] == "done"
        await approved(world, assistant, await change(assistant, [bank], "archive"))
    assert bank.labels == {"UNREAD"}


@pytest.mark.parametrize("size", [1, 150])
async def test_deleting_mail_for_good_always_waits(world, box, size):
    doomed, kept = box.fill(size), box.receive()
    world.configure(send={"unattended": True}, approval={"trash_over": 1000})
    async with world.serve() as assistant:
        waiting = await assistant.delete_forever(message_ids=[*ids(doomed), "abc"])
        asked = await assistant.delete_forever(change_id=waiting["change_id"])
        await assistant.refused("organize_mail", change_id=waiting["change_id"])
        assert (asked["state"], len(box.messages)) == ("waiting", size + 1)
        assert "neither you nor Google" in (await review_of(world, waiting)).details[0]
        await world.approve(waiting["change_id"])
        done = await assistant.delete_forever(change_id=waiting["change_id"])
    assert (done["state"], done["changed"], done["missing"]) == ("done", size, ["abc"])
    assert list(box.messages) == [kept.id]


async def test_a_long_list_of_ids_that_are_not_found_still_fits_a_result(world, box):
    unknown = [f"{n:040x}" for n in range(999)]
    async with world.serve() as assistant:
        waiting = await assistant.delete_forever(message_ids=[box.receive().id, *unknown])
        pieces = [
            {"message_ids": unknown[n : n + 25], "actions": ["star"]} for n in range(0, 999, 25)
        ]
        done = await assistant.organize_mail(changes=pieces)
    for result in (waiting, done):
        assert len(result["missing"]) + result["more_missing"] == 999


async def test_deleting_a_label_waits_and_keeps_its_mail(world, box):
    mail = box.receive(labels=["INBOX", "Old"], subject="Tax return")
    box.receive(labels=["TRASH", "Old"], subject="Binned")
    async with world.serve() as assistant:
        waiting = await assistant.delete_forever(label="old")
        assert (waiting["state"], own_labels(box)) == ("waiting", {"Old"})
        review = await review_of(world, waiting)
        assert review.details == ("It comes off 2 messages. No mail is deleted.",)
        assert {row[1] for row in review.table[1:]} == {"Tax return", "Binned"}
        await world.approve(waiting["change_id"])
    assert (own_labels(box), names(box, mail)) == (set(), {"INBOX"})


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({}, "invalid"),
        ({"message_ids": []}, "invalid"),
        ({"message_ids": ["abc"], "label": "Old"}, "invalid"),
        ({"message_ids": [f"{n:x}" for n in range(1001)]}, "invalid"),
        ({"label": "INBOX"}, "invalid"),
        ({"label": "Nope"}, "not_found"),
        ({"message_ids": ["abc"]}, "not_found"),
    ],
)
async def test_a_bad_deletion_never_reaches_the_owner(world, box, arguments, error):
    box.label("Old")
    async with world.serve() as assistant:
        assert (await assistant.refused("delete_forever", **arguments))["error"] == error
    async with world.owner() as owner:
        assert owner.items() == []
