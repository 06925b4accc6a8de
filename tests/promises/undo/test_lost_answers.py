"""A lost answer is settled by looking, on each way in. `../test_faults.py` has every request."""

import pytest
from support.later import run_due
from support.letters import letter, text_of
from support.organizing import names, own_labels
from support.signin import Running

from mailward.admin.decisions import Decision, Verb
from mailward.errors import Unavailable

pytestmark = pytest.mark.anyio
DRAFT = b"From: me@example.com\r\nTo: ana@example.org\r\nSubject: Mine\r\n\r\nAn hour's work.\r\n"


def texts(box):
    return [text_of(each.raw).strip() for each in box.drafts.values()]


def outage_after(google, method):
    google.on(method, lambda _: google.fail("*", 503, times=None), "after", times=1)
    google.drop(method, "after")


@pytest.mark.parametrize("act", ["revise", "discard"])
async def test_the_owners_draft_is_brought_back_or_never_touched(world, box, google, via, act):
    draft_id = box.add_draft(DRAFT)
    if via == "hosted":
        google.hosted.of(box).always_allowed |= {"update_draft"}
    async with world.serve() as assistant:
        if via == "imap":
            draft_id = box.drafts[draft_id].id
        if act == "revise":
            reply = await assistant.call(
                "save_drafts", messages=[{"draft_id": draft_id, "body": "Less."}]
            )
        else:
            reply = await assistant.call("discard_draft", draft_id=draft_id)
    assert reply.is_error == (via == "imap" or (via, act) == ("hosted", "discard"))
    if not reply.is_error:
        assert texts(box) == (["Less."] if act == "revise" else [])
        async with world.owner() as owner:
            assert (await owner.undo(owner.undoable()[0], "terminal")).changed == 1
    assert texts(box) == ["An hour's work."]


@pytest.mark.parametrize("fence", [None, "Agent"])
async def test_a_retried_draft_is_saved_once_and_belongs_to_the_model(world, box, google, fence):
    box.label("Agent")
    outage_after(google, "drafts.create")
    async with world.serve(label=fence) as assistant:
        await assistant.refused("save_drafts", messages=[letter()])
        google.clear_faults()
        box.add_draft(DRAFT)
        (saved,) = (await assistant.save_drafts(messages=[letter()]))["drafts"]
        assert texts(box) == ["Hello.", "An hour's work."]
        await assistant.discard_draft(draft_id=saved["draft_id"])
    assert texts(box) == ["An hour's work."]


async def test_a_draft_that_google_rewrites_is_found_by_its_words(world, box, google, hosted):
    google.hosted.of(box).always_allowed |= {"create_draft"}
    parent = box.receive("ana@example.org")
    google.drop("mcp.create_draft", "after")
    async with world.serve() as assistant:
        reply = {"in_reply_to": parent.id, "body": "Yes."}
        (saved,) = (await assistant.save_drafts(messages=[reply]))["drafts"]
    assert list(box.drafts) == [saved["draft_id"]]


async def test_a_message_is_stored_until_its_draft_is_seen(world, box, google, clock):
    async with world.serve() as assistant, world.owner() as owner:
        job = owner.get((await assistant.send(letter()))["send_id"])
        keep = Decision(Verb.KEEP, job.digest, frozenset({0}))
        google.fail("drafts.create", 503)
        with pytest.raises(Unavailable):
            await owner.decide(job, keep, "terminal")
        assert owner.outcomes(job)[0].label == "not saved"
        clock.advance(3 * 24 * 3600)
        await owner.decide(job, keep, "terminal")
        assert (owner.outcomes(job)[0].label, owner.keepable(job)) == ("draft", [])
    assert texts(box) == ["Hello."]


async def test_a_rename_into_the_labels_own_name_is_undone(world, box):
    mail = box.receive(labels=["Work", "Work/Acme"])
    async with world.serve() as assistant:
        change = await assistant.save_label(name="Work", new_name="Work/Old")
        assert names(box, mail) == {"Work/Old", "Work/Old/Acme"}
        undone = await assistant.undo_change(change_id=change["change_id"])
    assert (undone["changed"], undone["skipped"]) == (2, 0)
    assert names(box, mail) == {"Work", "Work/Acme"}
    assert own_labels(box) == {"Work", "Work/Acme", "Work (unused)"}


async def test_a_bare_undo_names_a_discard_whose_answer_was_lost_and_asks(world, box, google):
    mail, draft_id = box.receive(), box.add_draft(DRAFT)
    async with world.serve() as assistant:
        await assistant.organize_mail(message_ids=[mail.id], actions=["archive"])
        outage_after(google, "drafts.delete")
        await assistant.refused("discard_draft", draft_id=draft_id)
    google.clear_faults()
    for answer, status, drafts in (("n", 1, []), ("y", 0, ["An hour's work."])):
        with Running("undo", terminal=True) as command:
            command.expect("Undo it?")
            assert "Discard a draft" in command.output
            command.type(answer)
            command.finish(status)
        assert (texts(box), "INBOX" in mail.labels) == (drafts, False)


async def test_a_change_whose_repeat_is_refused_can_still_be_undone(world, box, google, clock):
    mail = box.fill(3)
    outage_after(google, "messages.batchModify")
    async with world.serve() as assistant:
        await assistant.call("organize_mail", query="in:inbox", actions=["archive"])
    assert not any("INBOX" in each.labels for each in mail)
    google.clear_faults()
    google.fail("messages.batchModify", 400)
    clock.advance(120)
    await run_due(world)
    async with world.owner() as owner:
        (change,) = owner.undoable()
        assert change.closed
        await owner.finish((await owner.undo(change, "terminal")).restoring)
    assert all("INBOX" in each.labels for each in mail)
