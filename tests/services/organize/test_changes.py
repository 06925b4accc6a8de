"""organize_mail: choosing mail, what is reported, and bad input."""

import pytest
from support.organizing import ids, methods, names, own_labels, snapshot

pytestmark = pytest.mark.anyio
UNKNOWN = "18c0ffee00000000"


@pytest.mark.parametrize(
    ("action", "before", "after"),
    [
        ("archive", {"INBOX", "UNREAD"}, {"UNREAD"}),
        ("inbox", set(), {"INBOX"}),
        ("inbox", {"TRASH"}, {"INBOX"}),
        ("inbox", {"SPAM"}, {"INBOX"}),
        ("read", {"INBOX", "UNREAD"}, {"INBOX"}),
        ("unread", {"INBOX"}, {"INBOX", "UNREAD"}),
        ("star", set(), {"STARRED"}),
        ("unstar", {"STARRED"}, set()),
        ("trash", {"INBOX"}, {"TRASH"}),
        ("trash", {"SPAM"}, {"TRASH"}),
        ("trash", set(), {"TRASH"}),
        ("spam", {"INBOX"}, {"SPAM"}),
    ],
)
async def test_each_action_and_its_undo(world, box, action, before, after):
    mail = box.receive(labels=before)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=[mail.id], actions=[action])
        assert (change["state"], change["changed"], mail.labels) == ("done", 1, after)
        undone = await assistant.undo_change(change_id=change["change_id"])
    assert (undone["changed"], undone["skipped"], mail.labels) == (1, 0, before)


async def test_archiving_the_thread_that_search_gave_archives_every_message(world, box):
    first = box.receive(subject="Plan")
    thread = [first, box.receive(reply_to=first), box.receive(reply_to=first)]
    draft = box.write(labels=["DRAFT"], reply_to=first)
    untouched = set(draft.labels)
    async with world.serve() as assistant:
        (row,) = (await assistant.search_mail(query="in:inbox"))["threads"]
        change = await assistant.organize_mail(thread_ids=[row["thread_id"]], actions=["archive"])
    assert (change["changed"], change["spared"]) == (3, {"drafts": 1})
    assert [mail.labels for mail in thread] == [{"UNREAD"}] * 3
    assert draft.labels == untouched


@pytest.mark.parametrize("unknown", [UNKNOWN, "not an id", "../labels"])
async def test_changed_unchanged_and_not_found_are_told_apart(world, box, unknown):
    asked = [box.receive().id, box.receive(labels=[]).id, unknown]
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=asked, actions=["archive"])
    assert (change["changed"], change["unchanged"], change["missing"]) == (1, 1, [unknown])


@pytest.mark.parametrize("unknown", [UNKNOWN, "not an id"])
async def test_past_25_ids_unchanged_and_missing_are_one_count(world, box, google, unknown):
    asked = [*ids(box.fill(30)), *ids(box.fill(4, labels=[])), unknown]
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=asked, actions=["archive"])
    assert (change["changed"], change["unchanged_or_missing"]) == (30, 5)
    assert not methods(google)["messages.get"]


async def test_nothing_to_change_makes_no_write_and_no_label(world, box, google):
    box.receive()
    async with world.serve() as assistant:
        for which in ({"query": "from:nobody@example.net"}, {"message_ids": [UNKNOWN]}):
            change = await assistant.organize_mail(**which, add_labels=["New"])
            assert (change["state"], change["changed"], change["count"]) == ("done", 0, 0)
    assert (methods(google)["messages.batchModify"], own_labels(box)) == (0, set())


async def test_labels_go_by_name_and_are_made_when_missing(world, box):
    mail = box.receive(labels=["INBOX", "Old"])
    box.label("Bills")
    async with world.serve() as assistant:
        await assistant.organize_mail(
            message_ids=[mail.id], add_labels=["bills", "Clients / Açaí"], remove_labels=["OLD"]
        )
    assert names(box, mail) == {"INBOX", "Bills", "Clients/Açaí"}
    assert own_labels(box) == {"Old", "Bills", "Clients", "Clients/Açaí"}


async def test_a_list_that_arrives_as_text_is_accepted(world, box):
    mail, label_id = box.receive(), box.label("Bills")
    async with world.serve() as assistant:
        await assistant.organize_mail(message_ids=f'["{mail.id}"]', add_labels=f'["{label_id}"]')
    assert label_id in mail.labels


async def test_a_dry_run_changes_nothing_and_its_id_applies_exactly_that_set(world, box):
    planned = box.fill(60, "Shop <shop@example.net>") + box.fill(30, "Club <club@example.net>")
    before = snapshot(box)
    async with world.serve() as assistant:
        plan = await assistant.organize_mail(
            query="in:inbox", actions=["archive"], add_labels=["Old"], dry_run=True
        )
        again = await assistant.organize_mail(change_id=plan["change_id"], dry_run=True)
        assert (snapshot(box), own_labels(box), again["state"]) == (before, set(), "planned")
        late = box.receive()
        for _ in range(2):
            done = await assistant.organize_mail(change_id=plan["change_id"])
    assert (plan["state"], plan["count"], len(plan["samples"])) == ("planned", 90, 5)
    assert plan["top_senders"] == [
        {"from": "Shop <shop@example.net>", "count": 60},
        {"from": "Club <club@example.net>", "count": 30},
    ]
    assert (done["changed"], box.search("in:inbox")) == (90, [late])
    assert ids(box.search("label:Old"))[::-1] == ids(sorted(planned, key=lambda it: it.position))


async def test_a_plan_that_has_expired_is_not_applied(world, box):
    mail = box.receive()
    async with world.serve() as assistant:
        plan = await assistant.organize_mail(query="in:inbox", actions=["archive"], dry_run=True)
        world.age(24 * 3600 + 1)
        assert (await assistant.organize_mail(change_id=plan["change_id"]))["state"] == "expired"
    assert "INBOX" in mail.labels


async def test_the_owners_dry_run_and_pause_stop_every_change(world, box):
    mail = box.receive(labels=["INBOX", "Old"])
    filter_id = box.add_filter({"from": "a@example.net"}, {"addLabelIds": ["STARRED"]})
    async with world.serve() as assistant:
        earlier = await assistant.organize_mail(message_ids=[mail.id], actions=["star"])
        plan = await assistant.organize_mail(query="in:inbox", actions=["trash"], dry_run=True)
        before = snapshot(box)
        calls = [
            ("organize_mail", {"query": "in:inbox", "actions": ["archive"], "add_labels": ["A"]}),
            ("organize_mail", {"change_id": plan["change_id"]}),
            ("undo_change", {"change_id": earlier["change_id"]}),
            ("save_label", {"name": "Old", "new_name": "New"}),
            ("create_filter", {"subject": "bill", "add_labels": ["B"]}),
            ("delete_filter", {"filter_id": filter_id}),
            ("delete_forever", {"message_ids": [mail.id]}),
        ]
        world.configure(dry_run=True)
        for tool, arguments in calls:
            assert (await getattr(assistant, tool)(**arguments))["dry_run"]
        world.configure(dry_run=False)
        world.pause()
        for tool, arguments in calls:
            assert "paused" in (await assistant.refused(tool, **arguments))["message"]
    assert (snapshot(box), own_labels(box), list(box.filters)) == (before, {"Old"}, [filter_id])


ARCHIVE = {"actions": ["archive"]}
INBOX = {"query": "in:inbox"}


@pytest.mark.parametrize(
    ("arguments", "error", "said"),
    [
        (ARCHIVE, "invalid", "exactly one"),
        ({**ARCHIVE, "message_ids": []}, "invalid", "exactly one"),
        ({**ARCHIVE, **INBOX, "thread_ids": [UNKNOWN]}, "invalid", "exactly one"),
        ({**ARCHIVE, "query": ""}, "invalid", "empty"),
        ({**ARCHIVE, "query": " \t\n"}, "invalid", "empty"),
        ({**ARCHIVE, "query": '("")'}, "invalid", "empty"),
        ({**ARCHIVE, "query": "\u200b"}, "invalid", "empty"),
        ({**ARCHIVE, "query": "from:"}, "invalid", "empty"),
        ({**ARCHIVE, "query": 'in:inbox from:""'}, "invalid", "empty"),
        ({**ARCHIVE, "query": "subject:()"}, "invalid", "empty"),
        (INBOX, "invalid", "Nothing is asked"),
        ({**INBOX, "actions": ["shred"]}, "invalid", "archive"),
        ({**INBOX, "actions": ["read", "unread"]}, "invalid", "contradict"),
        ({**INBOX, "actions": ["trash", "spam"]}, "invalid", "contradict"),
        ({**INBOX, "add_labels": ["New"], "remove_labels": ["Nope"]}, "not_found", "Nope"),
        ({**INBOX, "add_labels": ["New", "Archive"]}, "invalid", "reserves"),
        ({**INBOX, "add_labels": ["a//b"]}, "invalid", "empty level"),
        ({**INBOX, "add_labels": [""]}, "invalid", "visible"),
        ({**INBOX, "add_labels": ["SENT"]}, "invalid", "Gmail alone"),
        ({**INBOX, "add_labels": ["CHAT"]}, "invalid", "Gmail alone"),
        ({**ARCHIVE, "message_ids": [UNKNOWN], "spare": True}, "invalid", "query"),
        ({**ARCHIVE, "message_ids": [f"{n:x}" for n in range(5001)]}, "limit", "5000"),
        ({**ARCHIVE, "thread_ids": [f"{n:x}" for n in range(101)]}, "limit", "100"),
        ({"changes": []}, "invalid", "1 to 50"),
        ({"changes": [INBOX | ARCHIVE], **INBOX}, "invalid", "stands alone"),
        ({"changes": [INBOX | {"add_labels": ["New"]}, ARCHIVE]}, "invalid", "exactly one"),
        ({"change_id": "nope"}, "not_found", "change"),
        ({"change_id": "nope", **ARCHIVE}, "invalid", "stands alone"),
    ],
)
async def test_bad_input_is_named_and_changes_nothing(world, box, arguments, error, said):
    box.receive()
    before = snapshot(box)
    async with world.serve() as assistant:
        refusal = await assistant.refused("organize_mail", **arguments)
    assert refusal["error"].startswith(error)
    assert said in refusal["message"] + refusal["hint"]
    assert (snapshot(box), own_labels(box)) == (before, set())


async def test_organizing_needs_its_capability_but_not_leave_to_read(world, box):
    mail = box.receive(subject="Private words")
    async with world.serve("read,draft") as assistant:
        assert not {"organize_mail", "save_label", "delete_forever"} & set(await assistant.tools())
        assert (await assistant.refused("organize_mail", **INBOX, **ARCHIVE))["error"]
    assert "INBOX" in mail.labels
    async with world.serve("organize") as assistant:
        plan = await assistant.organize_mail(**INBOX, **ARCHIVE, dry_run=True)
        assert (await assistant.organize_mail(change_id=plan["change_id"]))["changed"] == 1
    assert "Private words" not in "".join(assistant.transcript)
    assert "ana@example.org" not in "".join(assistant.transcript)
