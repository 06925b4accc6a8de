"""Undo restores exactly the difference that was made, and nothing that the owner did since."""

import asyncio
import json
import random

import pytest
from support.harness import json_of
from support.letters import letter
from support.organizing import approved, ids, names, review_of, snapshot
from support.practice_imap import PracticeImap

pytestmark = pytest.mark.anyio
OWN = ["Bills", "Work", "Work/Acme"]
BINS = ("trash", "spam")


def random_mailbox(box, dice, size, bins=BINS):
    for name in OWN:
        box.label(name)
    for _ in range(size):
        labels = [each for each in (*OWN, "UNREAD", "STARRED") if dice.random() < 0.3]
        labels += dice.choice([["INBOX"], ["INBOX"], [], [], *([each.upper()] for each in bins)])
        parent = dice.choice([None, None, *list(box.messages.values())[-1:]])
        box.receive(f"{dice.choice('abc')}@example.org", labels=labels, reply_to=parent)


def random_change(box, dice, bins=BINS):
    mail = list(box.messages.values())
    some = dice.sample(mail, min(len(mail), dice.choice([1, 3, 30])))
    queries = ["in:inbox", "is:unread", "from:a@example.org", "label:Work", "in:anywhere"]
    which = dice.choice(
        [
            {"message_ids": ids(some)},
            {"thread_ids": [each.thread_id for each in some[:5]]},
            {"query": dice.choice(queries), "spare": dice.random() < 0.3},
        ]
    )
    labels = dice.sample(OWN, dice.randrange(3))
    opposites = [("archive", "inbox", *bins), ("read", "unread"), ("star", "unstar")]
    groups = dice.sample(opposites, dice.randrange(0 if labels else 1, 3))
    return which | {
        "actions": [dice.choice(group) for group in groups],
        "add_labels": labels[:1] + ["Made"] * (dice.random() < 0.2),
        "remove_labels": labels[1:],
    }


async def change_and_undo(world, box, seed, size, bins=BINS, before_undo=lambda: None):
    """Each count is the true one, and each undo gives the mailbox as it was before its change."""
    dice, made = random.Random(seed), []
    random_mailbox(box, dice, size, bins)
    world.configure(approval={"changes_over": 5000, "trash_over": 5000})
    async with world.serve() as assistant:
        for _ in range(12):
            before = snapshot(box)
            changes = [random_change(box, dice, bins) for _ in range(dice.choice([1, 1, 3]))]
            change = await assistant.organize_mail(changes=changes)
            differing = [key for key, labels in snapshot(box).items() if labels != before[key]]
            assert (change["state"], change["changed"]) == ("done", len(differing)), changes
            made.append((change, before))
        assert sum(change["changed"] for change, _ in made) > size
        for change, before in reversed(made):
            before_undo()
            undone = await assistant.undo_change(change_id=change["change_id"])
            assert (undone["changed"], undone["skipped"]) == (change["changed"], 0)
            assert snapshot(box) == before


@pytest.mark.parametrize("seed", range(4))
async def test_random_changes_are_undone_to_the_mailbox_as_it_was(world, box, seed):
    await change_and_undo(world, box, seed, 40)


@pytest.mark.parametrize("seed", range(2))
async def test_random_changes_are_undone_after_gmail_has_forgotten_them(world, box, seed):
    await change_and_undo(world, box, seed, 40, before_undo=box.forget_history)


async def test_random_changes_are_undone_on_the_hosted_server(world, box, google):
    world.connect(box, via="hosted")
    account = google.hosted.of(box)
    account.allow_reading()
    account.always_allowed |= {"trash_message", "update_message_labels", "unlabel_message"}
    await change_and_undo(world, box, 1, 10, bins=["trash"])


async def test_random_changes_are_undone_over_imap(world, box):
    with PracticeImap(box) as face:
        where = ["--host", face.host, "--port", str(face.port), "--no-tls"]
        flags = ["--via", "imap", "--address", box.address, *where]
        assert (await world.run("connect", *flags, stdin=face.password)).returncode == 0
        await change_and_undo(world, box, 1, 30, bins=[])


@pytest.mark.parametrize("seed", range(2))
async def test_random_changes_are_undone_through_faults(world, box, google, seed):
    dice = random.Random(seed)
    random_mailbox(box, dice, 40)
    world.configure(approval={"changes_over": 5000, "trash_over": 5000})
    before, made = snapshot(box), []
    google.chaos(seed, throttle=0.04, server_error=0.06, drop=0.02)

    async def to_the_end(tool, **arguments):
        for _ in range(20):
            result = json_of(await assistant.call(tool, **arguments))
            if result.get("state") == "done":
                return result
            if "change_id" in result:
                tool, arguments = "organize_mail", {"change_id": result["change_id"]}
        pytest.fail(str(result))

    async with world.serve() as assistant:
        for _ in range(8):
            made.append(await to_the_end("organize_mail", **random_change(box, dice)))
        assert snapshot(box) != before
        for change in reversed(made):
            await to_the_end("undo_change", change_id=change["change_id"])
    assert snapshot(box) == before


@pytest.mark.parametrize("history", ["kept", "forgotten"])
async def test_what_the_owner_has_changed_since_is_skipped(world, box, history):
    plain, moved_back, binned, deleted = box.fill(4)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(query="in:inbox", actions=["archive", "star"])
        box.relabel(moved_back.id, add=["INBOX"])
        box.relabel(binned.id, add=["TRASH"])
        box.delete(deleted.id)
        if history == "forgotten":
            box.forget_history()
        undone = await assistant.undo_change(change_id=change["change_id"])
    assert (undone["changed"], undone["skipped"]) == (1, 3)
    assert "30 days" in undone["note"]
    assert plain.labels == {"INBOX", "UNREAD"}
    assert moved_back.labels == {"INBOX", "UNREAD", "STARRED"}
    assert binned.labels == {"TRASH", "UNREAD", "STARRED"}


async def test_what_the_owner_does_during_a_change_is_not_journalled(world, box, google):
    mail = box.receive()
    google.on("messages.batchModify", lambda _: box.relabel(mail.id, add=["STARRED"]), times=1)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=[mail.id], actions=["archive"])
        await assistant.undo_change(change_id=change["change_id"])
    assert "STARRED" in mail.labels


async def test_an_earlier_change_is_undone_past_a_later_one_unless_that_is_in_the_way(world, box):
    starred, trashed = box.fill(2)
    async with world.serve() as assistant:
        archive = await assistant.organize_mail(query="in:inbox", actions=["archive"])
        await assistant.organize_mail(message_ids=[starred.id], actions=["star"])
        await assistant.organize_mail(message_ids=[trashed.id], actions=["trash"])
        undone = await assistant.undo_change(change_id=archive["change_id"])
    assert (undone["changed"], undone["skipped"]) == (1, 1)
    assert (starred.labels, trashed.labels) == ({"INBOX", "UNREAD", "STARRED"}, {"TRASH", "UNREAD"})


async def test_a_second_undo_does_nothing(world, box):
    mail = box.receive()
    async with world.serve() as one, world.serve() as other:
        change_id = (await one.organize_mail(query="in:inbox", actions=["archive"]))["change_id"]
        await asyncio.gather(*(each.undo_change(change_id=change_id) for each in (one, other)))
        assert "INBOX" in mail.labels
        box.relabel(mail.id, remove=["INBOX"])
        again = await one.undo_change(change_id=change_id)
    assert (again["changed"], "undone before" in again["note"]) == (0, True)
    assert "INBOX" not in mail.labels


async def test_what_the_owner_has_put_as_the_change_left_it_is_skipped(world, box):
    wanted, plain = box.fill(2, labels=["TRASH"])
    async with world.serve() as assistant:
        rescue = await assistant.organize_mail(query="in:trash", actions=["inbox"])
        await assistant.organize_mail(message_ids=[wanted.id], actions=["trash"])
        box.relabel(wanted.id, add=["INBOX"])
        undone = await assistant.undo_change(change_id=rescue["change_id"])
    assert (undone["changed"], undone["skipped"]) == (1, 1)
    assert (wanted.labels, plain.labels) == ({"INBOX"}, {"TRASH"})


async def test_undoing_in_the_wrong_order_makes_nothing_final(world, box):
    blocked, free, put_away = box.fill(3)
    async with world.serve() as assistant:
        archive = await assistant.organize_mail(query="in:inbox", actions=["archive"])
        trash = await assistant.organize_mail(message_ids=[blocked.id], actions=["trash"])
        assert (await assistant.undo_change(change_id=archive["change_id"]))["changed"] == 2
        await assistant.undo_change(change_id=trash["change_id"])
        await assistant.organize_mail(message_ids=[put_away.id], actions=["archive"])
        assert (await assistant.undo_change(change_id=archive["change_id"]))["changed"] == 1
    assert box.search("in:inbox") == [free, blocked]


async def test_what_the_owner_agreed_to_bring_out_is_not_hidden_again_without_them(world, box):
    world.configure(approval={"changes_over": 10})
    few, many = box.fill(10, labels=[]), box.fill(11, labels=[])
    async with world.serve() as assistant:

        async def undo_of(mail, action):
            change = await assistant.organize_mail(message_ids=ids(mail), actions=[action])
            if change["state"] == "waiting":
                await approved(world, assistant, change)
            return await assistant.undo_change(change_id=change["change_id"])

        assert (await undo_of(few, "inbox"))["state"] == "done"
        assert (await undo_of(many, "star"))["state"] == "done"
        held = await undo_of(many, "inbox")
        assert len(box.search("in:inbox")) == 11
        assert (await review_of(world, held)).title == "Archive 11 messages, to undo a change"
        assert (await approved(world, assistant, held))["changed"] == 11


async def test_a_label_that_is_gone_is_not_put_back_but_the_rest_is(world, box):
    mail = box.receive(labels=["INBOX", "Old"])
    async with world.serve() as assistant:
        change = await assistant.organize_mail(
            message_ids=[mail.id], actions=["archive"], remove_labels=["Old"]
        )
        box.delete_label(box.label("Old"))
        await assistant.undo_change(change_id=change["change_id"])
    assert names(box, mail) == {"INBOX"}


async def test_an_undo_that_would_hide_mail_passes_the_same_guards(world, box):
    box.fill(30, labels=["TRASH"])
    async with world.serve() as assistant:
        rescue = await assistant.organize_mail(query="in:trash", actions=["inbox"])
        undo = await assistant.undo_change(change_id=rescue["change_id"])
        assert len(box.search("in:inbox")) == 30
        assert (await approved(world, assistant, undo))["changed"] == 30
        refusal = await assistant.refused("undo_change", change_id=undo["change_id"])
    assert (len(box.search("in:trash")), refusal["error"]) == (30, "invalid")


async def test_undoing_a_change_that_still_waits_withdraws_it(world, box):
    box.fill(30)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(query="in:inbox", actions=["trash"])
        assert (await assistant.undo_change(change_id=change["change_id"]))["changed"] == 0
        assert (await assistant.organize_mail(change_id=change["change_id"]))["state"] == "rejected"
    assert len(box.search("in:inbox")) == 30


async def test_the_owner_undoes_the_newest_change_at_the_terminal(world, box):
    box.fill(3)
    before = snapshot(box)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(query="in:inbox", actions=["trash"])
        await assistant.organize_mail(query="in:inbox", actions=["star"])  # changes nothing
    undone = json.loads((await world.run("undo", "--json")).stdout)
    assert (undone["id"], undone["changed"], snapshot(box)) == (change["change_id"], 3, before)


async def test_what_cannot_be_undone_says_so(world, box):
    mail = box.receive()
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        deletion = await assistant.delete_forever(message_ids=[mail.id])
        await world.approve(deletion["change_id"])
        send = await assistant.send(letter())
        for final in (deletion["change_id"], send["send_id"]):
            refusal = await assistant.refused("undo_change", change_id=final)
            assert "cannot be undone" in refusal["message"]
        assert (await assistant.refused("undo_change", change_id="nope"))["error"] == "not_found"


async def test_undo_needs_the_capability_that_the_change_needed(world, box):
    mail = box.receive(labels=["INBOX", "Old"])
    async with world.serve() as assistant:
        changes = [
            await assistant.organize_mail(message_ids=[mail.id], actions=["archive"]),
            await assistant.save_label(name="Old", new_name="New"),
        ]
    async with world.serve("read,draft") as assistant:
        for change in changes:
            refusal = await assistant.refused("undo_change", change_id=change["change_id"])
            assert refusal["error"] == "not_allowed"
    assert names(box, mail) == {"New"}
