"""Mail outside the label does not exist for the model."""

import json

import pytest
from support.harness import json_of
from support.letters import letter
from support.organizing import ids, methods, names, own_labels, snapshot
from support.properties import OUTSIDE, plant_outside
from support.signin import GMAIL

pytestmark = pytest.mark.anyio
INSIDE = ["INBOX", "UNREAD", "Leads"]
NOWHERE = "18c0ffee00000000"


def calls_about(message_id, thread_id, draft_id):
    part = f"{message_id}_p1"
    letters = [
        {"in_reply_to": message_id, "body": "Yes"},
        {"forward": message_id, "to": ["bo@example.org"]},
        {"draft_id": draft_id, "body": "New"},
        letter(attach_ids=[part]),
    ]
    return [
        ("read_mail", {"message_ids": [message_id]}),
        ("read_mail", {"message_ids": [draft_id]}),
        ("read_thread", {"thread_id": thread_id}),
        ("read_attachment", {"attachment_id": part}),
        ("download_mail", {"message_id": message_id}),
        ("discard_draft", {"draft_id": draft_id}),
        ("organize_mail", {"message_ids": [message_id], "actions": ["trash"]}),
        ("organize_mail", {"thread_ids": [thread_id], "actions": ["star"], "dry_run": True}),
        ("delete_forever", {"message_ids": [message_id]}),
        *(
            (tool, {"messages": [each]})
            for each in letters
            for tool in ("save_drafts", "prepare_send")
        ),
    ]


async def test_hidden_mail_and_mail_that_never_was_get_the_same_answers(world, box):
    hidden = plant_outside(box)[0]
    (draft_id,) = box.drafts
    before = snapshot(box)

    async def answers(message_id, draft_id):
        said = []
        for tool, arguments in calls_about(message_id, message_id, draft_id):
            result = dict(json_of(await assistant.call(tool, **arguments)))
            result.pop("change_id", None)
            said.append(json.dumps(result).replace(message_id, "M").replace(draft_id, "D"))
        return said

    async with world.serve(label="Leads") as assistant:
        assert await answers(hidden.id, draft_id) == await answers(NOWHERE, "r-123456789")
    assert snapshot(box) == before


@pytest.mark.parametrize(
    "query", ["in:anywhere", "-label:Leads", "label:Leads OR in:inbox", OUTSIDE, "{lead private}"]
)
async def test_no_query_reaches_outside(world, box, google, query):
    outside = plant_outside(box)
    before = [set(each.labels) for each in outside]
    async with world.serve(label="Leads") as assistant:
        found = await assistant.search_mail(query=query)
        for view in ("needs_reply", "awaiting_reply", "new", "senders"):
            await assistant.triage_mail(view=view, query=query)
        plan = await assistant.organize_mail(query=query, actions=["trash"], dry_run=True)
        await assistant.organize_mail(change_id=plan["change_id"])
    assert all(row["count"] == 1 for row in found["threads"])
    assert plan["count"] == len(box.search("label:Leads in:trash")) <= 3
    assert bool(found["threads"]) == (query not in (OUTSIDE, "-label:Leads"))
    assert OUTSIDE not in "".join(assistant.transcript)
    assert [each.labels for each in outside] == before
    listings = [call.params for call in google.calls if call.method == "threads.list"]
    assert listings and all(box.label("Leads") in each["labelIds"] for each in listings)


async def test_a_change_by_thread_or_by_many_ids_touches_only_what_is_inside(world, box):
    lead = box.receive(labels=INSIDE)
    outside = [box.receive(reply_to=lead), *box.fill(30)]
    inside = box.fill(30, labels=INSIDE)
    async with world.serve(label="Leads") as assistant:
        thread = await assistant.organize_mail(thread_ids=[lead.thread_id], actions=["archive"])
        many = await assistant.organize_mail(message_ids=ids(inside + outside), actions=["read"])
        deletion = await assistant.delete_forever(message_ids=ids(outside + box.fill(99) + [lead]))
        await world.approve(deletion["change_id"])
    assert (thread["count"], many["changed"], many["unchanged_or_missing"]) == (1, 30, 31)
    assert all(each.labels == {"INBOX", "UNREAD"} for each in outside)
    assert (lead.id in box.messages, len(box.messages)) == (False, 160)


async def test_mail_that_the_owner_takes_out_is_out_at_once(world, box):
    kept, taken = box.fill(2, labels=INSIDE)
    async with world.serve(label="Leads") as assistant:
        await assistant.read_thread(thread_id=taken.thread_id)
        await assistant.read_mail(message_ids=[taken.id])
        star = await assistant.organize_mail(query="in:inbox", actions=["star"])
        plan = await assistant.organize_mail(query="in:inbox", actions=["trash"], dry_run=True)
        deletion = await assistant.delete_forever(message_ids=[taken.id])
        box.relabel(taken.id, remove=["Leads"])
        await assistant.refused("read_thread", thread_id=taken.thread_id)
        await assistant.refused("read_mail", message_ids=[taken.id])
        assert len((await assistant.search_mail())["threads"]) == 1
        await assistant.undo_change(change_id=star["change_id"])
        await assistant.organize_mail(change_id=plan["change_id"])
        await world.approve(deletion["change_id"])
    assert names(box, kept) == {"TRASH", "UNREAD", "Leads"}
    assert box.messages[taken.id].labels == {"INBOX", "UNREAD", "STARRED"}


async def test_the_label_itself_cannot_be_added_removed_renamed_or_deleted(world, box):
    mail = box.receive(labels=["INBOX", "Sales", "Sales/Leads", "Sales/Leads/Hot"])
    which, before = {"message_ids": [mail.id]}, names(box, mail)
    spellings = ["Sales/Leads", "sales-leads", " SALES / LEADS ", box.label("Sales/Leads")]
    calls = [
        *(("organize_mail", which | {"add_labels": [each]}) for each in spellings),
        *(("organize_mail", which | {"remove_labels": [each]}) for each in spellings),
        ("save_label", {"name": "Sales/Leads", "new_name": "Other"}),
        ("save_label", {"name": "Sales/Leads", "color": "red"}),
        ("save_label", {"name": "Sales", "new_name": "Other"}),
        ("delete_forever", {"label": "Sales/Leads"}),
        ("delete_forever", {"label": "Sales"}),
    ]
    async with world.serve(label="Sales/Leads") as assistant:
        for tool, arguments in calls:
            assert (await assistant.refused(tool, **arguments))["error"] == "not_allowed"
        await assistant.refused("save_label", name="Sales/Leads/Hot", new_name="Sales/Leads")
        assert names(box, mail) == own_labels(box) | {"INBOX"} == before
        await assistant.save_label(name="Sales/Leads/Hot", new_name="Sales/Leads/Warm")
    assert "Sales/Leads/Warm" in names(box, mail)


async def test_filters_and_the_names_of_other_labels_are_out_of_sight(world, box, google):
    plant_outside(box)
    box.label("Leads/Hot")
    async with world.serve(label="Leads") as assistant:
        assert not [name for name in await assistant.tools() if "filter" in name]
        await assistant.refused("list_filters")
        await assistant.refused("create_filter", subject="a", add_labels=["Leads"])
        status = await assistant.mailbox_status()
    assert [name for name in status["labels"] if not name.isupper()] == ["Leads", "Leads/Hot"]
    assert status["accounts"][0]["only_label"] == "Leads"
    assert not [method for method in methods(google) if "filters" in method]


async def test_what_was_staged_outside_the_fence_is_not_there(world, box):
    box.label("Leads")
    box.fill(30)
    async with world.serve() as assistant:
        send = await assistant.send(letter(subject=OUTSIDE))
        change = await assistant.organize_mail(query="in:inbox", actions=["trash"])
        draft = await assistant.save_drafts(messages=[letter(subject=OUTSIDE)])
    async with world.serve(label="Leads") as assistant:
        assert not (await assistant.list_outbox()).get("sends")
        assert "unfinished_changes" not in await assistant.mailbox_status()
        for tool, arguments in [
            ("cancel_send", {"send_id": send["send_id"]}),
            ("organize_mail", {"change_id": change["change_id"]}),
            ("undo_change", {"change_id": change["change_id"]}),
            ("undo_change", {"change_id": draft["change_id"]}),
        ]:
            assert (await assistant.refused(tool, **arguments))["error"] == "not_found"


@pytest.mark.parametrize("allow", ["read,draft,send", "read,draft,send,organize"])
async def test_drafts_and_sends_made_under_the_fence_are_inside_it(world, box, allow):
    lead = box.receive(labels=INSIDE)
    async with world.serve(allow, label="Leads") as assistant:
        (draft,) = (await assistant.save_drafts(messages=[letter("kept")]))["drafts"]
        send = await assistant.send({"in_reply_to": lead.id, "body": "Twelve each."})
        await world.approve(send["send_id"])
    async with world.serve(allow, label="Leads") as assistant:
        thread = await assistant.read_thread(thread_id=lead.thread_id)
        (row,) = (await assistant.search_mail(query="in:drafts"))["threads"]
        await assistant.discard_draft(draft_id=draft["draft_id"])
    assert thread["messages"][1]["body"].startswith("Twelve each.")
    assert (row["draft_id"], box.drafts) == (draft["draft_id"], {})


async def test_a_lead_that_the_owner_answered_in_gmail_counts_as_answered(world, box):
    answered, waiting = (box.receive(labels=INSIDE, subject=each) for each in "AB")
    box.write(reply_to=answered, body=OUTSIDE)
    async with world.serve(label="Leads") as assistant:
        rows = (await assistant.triage_mail(view="needs_reply"))["threads"]
        thread = await assistant.read_thread(thread_id=answered.thread_id)
        change = await assistant.organize_mail(query="in:inbox", actions=["star"], spare=True)
    assert [row["message_id"] for row in rows] == [waiting.id]
    assert (thread["count"], change["spared"]) == (1, {"answered": 1})
    assert OUTSIDE not in "".join(assistant.transcript)


@pytest.mark.parametrize("label", ["Lead", "INBOX", ""])
async def test_a_missing_or_reserved_label_stops_the_server(world, box, label):
    box.label("Leads")
    stopped = await world.run("serve", "--label", label)
    assert (stopped.returncode != 0, stopped.stdout) == (True, "")
    assert "label" in stopped.stderr
    assert "Traceback" not in stopped.stderr


async def test_a_label_that_is_lost_later_never_widens_the_view(world, box):
    outside = plant_outside(box)
    before = snapshot(box)
    world.configure(label="Leads")
    async with world.serve() as assistant:
        box.delete_label(box.label("Leads"))
        await assistant.refused("search_mail")
        await assistant.refused("read_mail", message_ids=list(before))
        await assistant.refused("organize_mail", query="in:inbox", actions=["star"])
    assert [each.labels for each in outside] == [before[each.id] for each in outside]


async def test_a_missing_label_that_could_not_be_checked_at_the_start(world, box, google):
    mail = box.receive(subject=OUTSIDE)
    world.configure(gmail={"deadline_seconds": 0.2})
    google.fail("labels.list", 503, times=None)
    async with world.serve(label="Leads") as assistant:
        google.clear_faults()
        assert "Leads" in (await assistant.refused("search_mail"))["message"]
        for tool, arguments in calls_about(mail.id, mail.thread_id, "r-123456789"):
            await assistant.refused(tool, **arguments)
    assert OUTSIDE not in "".join(assistant.transcript)


async def test_mail_from_a_withheld_sender_is_not_changed(world, box):
    world.configure(withhold_from=["clinic.example"])
    hidden, others = box.receive("dr@clinic.example"), box.fill(30)
    choices = [
        {"query": "in:inbox"},
        {"message_ids": [hidden.id]},
        {"message_ids": ids([hidden, *others])},
        {"thread_ids": [hidden.thread_id]},
    ]
    async with world.serve() as assistant:
        changes = [await assistant.organize_mail(**each, actions=["star"]) for each in choices]
    assert [each["changed"] for each in changes] == [30, 0, 0, 0]
    assert hidden.labels == {"INBOX", "UNREAD"}


async def test_a_send_that_cannot_be_labelled_is_still_inside_the_fence(world, box):
    box.label("Leads")
    box.write(subject="Outside")
    world.connect(box, [GMAIL + "readonly", GMAIL + "send"])
    world.configure(send={"unattended": True})
    async with world.serve(label="Leads") as assistant:
        await assistant.send({"to": ["ana@example.org"], "subject": "Inside", "body": "Hello."})
        found = await assistant.search_mail(query="in:sent")
    assert [row["subject"] for row in found["threads"]] == ["Inside"]
