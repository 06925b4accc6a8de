"""Saving, revising, discarding and sending drafts."""

from email.message import EmailMessage

import pytest
from support.letters import confirming, files_of, letter, parsed, text_of

pytestmark = pytest.mark.anyio
OWNERS = b"From: me@example.com\r\nTo: bo@example.org\r\nSubject: Mine\r\n\r\nMy own words"


async def save(assistant, **fields):
    result = await assistant.save_drafts(messages=[fields])
    return result["drafts"][0]["draft_id"], result["change_id"]


async def test_a_draft_is_read_by_its_id_and_found_by_search(world):
    async with world.serve() as assistant:
        draft_id, _ = await save(assistant, **letter(body="Quince jam"))
        (read,) = (await assistant.read_mail(message_ids=[draft_id]))["messages"]
        (row,) = (await assistant.search_mail(query="in:drafts quince"))["threads"]
    assert (read["body"], read["draft_id"], row["draft_id"]) == ("Quince jam", draft_id, draft_id)
    assert "unsent draft" in read["notes"][0]


@pytest.mark.parametrize("method", ["drafts.list", "messages.get"])
async def test_a_draft_that_cannot_be_read_now_is_not_called_missing(world, google, box, method):
    draft_id = box.add_draft(OWNERS)
    google.on("drafts.list", lambda call: google.fail(method, 503, times=None), times=1)
    google.fail("drafts.list", 503)  # once, which is tried again
    async with world.serve() as assistant:
        refusal = await assistant.refused("read_mail", message_ids=[draft_id])
    assert refusal["error"] == "unavailable"


async def test_a_revision_keeps_what_it_leaves_out(world, box):
    pdfs = [("a.pdf", "application/pdf", b"%PDF\xff"), ("b.pdf", "application/pdf", b"%PDF\xfe")]
    mail = box.receive(sender="ana@example.org", attachments=pdfs)
    async with world.serve() as assistant:
        reply = {"in_reply_to": mail.id, "cc": ["bo@example.org"], "attach_ids": [f"{mail.id}_p1"]}
        draft_id, _ = await save(assistant, body="One", **reply)
    async with world.serve() as assistant:
        await save(assistant, draft_id=draft_id, body="Two")
        draft = box.drafts[draft_id]
        assert (draft.thread_id, draft.header("Cc")) == (mail.thread_id, "bo@example.org")
        assert files_of(draft.raw) == {"a.pdf": b"%PDF\xff"}
        await save(assistant, draft_id=draft_id, attach_ids=[f"{mail.id}_p2"])
        assert set(files_of(box.drafts[draft_id].raw)) == {"a.pdf", "b.pdf"}
        await save(assistant, draft_id=draft_id, cc=[], attach_ids=[])
    (draft,) = box.drafts.values()
    assert (parsed(draft.raw)["Cc"], files_of(draft.raw)) == (None, {})
    assert text_of(draft.raw).startswith("Two")


@pytest.mark.parametrize("days", [0, 31])
async def test_the_owners_edit_is_not_overwritten_until_it_has_been_read(world, box, days):
    async with world.serve() as assistant:
        draft_id, _ = await save(assistant, **letter())
    box.edit_draft(draft_id, OWNERS)
    world.age(days * 24 * 3600)
    async with world.serve() as assistant:
        await save(assistant, **letter(1))
        revision = await assistant.refused(
            "save_drafts", messages=[{"draft_id": draft_id, "body": "x"}]
        )
        discarding = await assistant.refused("discard_draft", draft_id=draft_id)
        assert revision["error"] == discarding["error"] == "conflict"
        assert box.drafts[draft_id].raw == OWNERS
        await assistant.read_mail(message_ids=[draft_id])
        await save(assistant, draft_id=draft_id, subject="Ours")
    assert text_of(box.drafts[draft_id].raw).strip() == "My own words"


async def test_saving_the_same_letter_again_makes_no_second_draft(world, box):
    async with world.serve() as one, world.serve() as other:
        assert (await save(one, **letter()))[0] == (await save(other, **letter()))[0]
    assert len(box.drafts) == 1


@pytest.mark.parametrize(("when", "saved"), [("before", 2), ("after", 3)])
async def test_a_create_is_looked_for_and_never_retried(world, box, google, when, saved):
    google.fail("drafts.create", status=503, when=when)
    async with world.serve() as assistant:
        result = await assistant.save_drafts(messages=[letter(n) for n in range(3)])
    assert len({each["draft_id"] for each in result["drafts"]}) == len(box.drafts) == saved
    assert len(result.get("missing", ())) == 3 - saved


async def test_revisions_and_a_discard_are_undone_back_to_the_start(world, box):
    draft_id = box.add_draft(OWNERS)
    async with world.serve() as assistant:
        changes = [(await save(assistant, draft_id=draft_id, body=text))[1] for text in "ab"]
        for change_id in reversed(changes):
            assert (await assistant.undo_change(change_id=change_id))["changed"] == 1
        assert box.drafts[draft_id].raw == OWNERS
        discarded = await assistant.discard_draft(draft_id=draft_id)
        assert not box.drafts
        undone = [await assistant.undo_change(**discarded) for _ in range(2)]
    assert [each["changed"] for each in undone] == [1, 0]
    assert [draft.raw for draft in box.drafts.values()] == [OWNERS]


async def test_undo_leaves_a_draft_that_the_owner_has_edited(world, box):
    async with world.serve() as assistant:
        draft_id, change_id = await save(assistant, **letter())
        box.edit_draft(draft_id, OWNERS)
        undone = await assistant.undo_change(change_id=change_id)
    assert (undone["changed"], undone["skipped"], box.drafts[draft_id].raw) == (0, 1, OWNERS)


@pytest.mark.parametrize("meanwhile", ["edit", "send", "delete"])
async def test_a_draft_that_changed_after_review_is_not_sent(world, box, google, meanwhile):
    async with world.serve() as assistant:
        draft_id, _ = await save(assistant, **letter())
        prepared = await assistant.prepare_send(messages=[{"draft_id": draft_id}])
        getattr(box, f"{meanwhile}_draft")(draft_id, *([OWNERS] if meanwhile == "edit" else []))
        await world.approve(prepared["send_id"])
        send = await assistant.confirm_send(**confirming(prepared))
    assert (send["state"], send["messages"][0]["error"]) == ("failed", "conflict")
    assert not [call for call in google.calls if call.method.endswith(".send")]


async def test_a_draft_edited_while_it_is_being_sent_is_kept(world, box, google):
    draft_id = box.add_draft(OWNERS)
    google.on("messages.send", lambda call: box.edit_draft(draft_id, OWNERS + b"!"), "after")
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        send = await assistant.send({"draft_id": draft_id})
    assert (send["state"], box.drafts[draft_id].raw) == ("sent", OWNERS + b"!")
    assert "still in Gmail" in send["messages"][0]["note"]


async def test_adding_a_file_leaves_every_part_of_the_draft_as_it_is(world, box):
    mine, enclosed = EmailMessage(), parsed(OWNERS)
    mine["From"] = "me@example.com"
    mine.set_content('<p>Look<img src="cid:p"></p>', subtype="html")
    mine.add_related(b"PNG", "image", "png", cid="<p>", filename="p.png")
    mine.add_attachment(enclosed, filename="old.eml")
    mine.add_attachment("café", subtype="csv", charset="iso-8859-1", filename="a.csv")
    mine.add_attachment("BEGIN:VCALENDAR", subtype="calendar", disposition="inline")
    draft_id = box.add_draft(mine.as_bytes())
    mail = box.receive(attachments=[("new.pdf", "application/pdf", b"%PDF")])

    def parts():
        leaves = (one for one in parsed(box.drafts[draft_id].raw).walk() if not one.is_multipart())
        return [(one["Content-Type"], one.get_content()) for one in leaves]

    before = parts()
    async with world.serve() as assistant:
        for _ in range(2):
            await save(assistant, draft_id=draft_id, attach_ids=[f"{mail.id}_p1"])
    assert parts() == [*before, ('application/pdf; name="new.pdf"', b"%PDF")]


@pytest.mark.parametrize("allow", ["read,draft,send", "read,send"])
async def test_a_draft_that_is_sent_with_other_words_is_not_lost(world, box, allow):
    world.configure(send={"trusted": ["ana@example.org"]})
    draft_id = box.add_draft(OWNERS)
    async with world.serve(allow) as assistant:
        assert (await assistant.send(letter(draft_id=draft_id)))["state"] == "sent"
    if "draft" in allow:
        assert not box.drafts
        assert (await world.run("undo")).returncode == 0
    assert [draft.raw for draft in box.drafts.values()] == [OWNERS]


async def test_pause_stops_saving_and_discarding(world, box):
    draft_id = box.add_draft(OWNERS)
    world.pause()
    async with world.serve() as assistant:
        revising = await assistant.refused("save_drafts", messages=[letter(draft_id=draft_id)])
        discarding = await assistant.refused("discard_draft", draft_id=draft_id)
    assert "paused" in revising["message"] and "paused" in discarding["message"]
    assert box.drafts[draft_id].raw == OWNERS


async def test_a_draft_that_comes_to_answer_another_message_quotes_that_one(world, box):
    first, second = box.receive(body="Salaries"), box.receive(body="Lunch?")
    async with world.serve() as assistant:
        draft_id, _ = await save(assistant, in_reply_to=first.id, body="Yes")
        await save(assistant, draft_id=draft_id, in_reply_to=second.id)
    for form in ("plain", "html"):
        text = text_of(box.drafts[draft_id].raw, form)
        assert "Yes" in text and "Lunch?" in text and "Salaries" not in text


async def test_a_revision_that_gmail_refuses_leaves_the_draft_and_nothing_to_undo(
    world, box, google
):
    draft_id = box.add_draft(OWNERS)
    google.fail("drafts.update", status=400)
    async with world.serve() as assistant:
        await assistant.refused("save_drafts", messages=[letter(draft_id=draft_id)])
        _, change_id = await save(assistant, **letter())
        assert (await assistant.undo_change(change_id=change_id))["changed"] == 1
    async with world.owner() as owner:
        assert owner.undoable() == []
    assert [draft.raw for draft in box.drafts.values()] == [OWNERS]


async def test_a_draft_is_found_among_more_than_a_page_of_them(world, box):
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        (draft,) = (await assistant.save_drafts(messages=[letter()]))["drafts"]
        for _ in range(500):
            box.add_draft(b"To: bo@example.org\r\n\r\nLater.")
        assert (await assistant.send({"draft_id": draft["draft_id"]}))["state"] == "sent"
    assert draft["draft_id"] not in box.drafts
