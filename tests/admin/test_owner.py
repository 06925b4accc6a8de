"""What the owner is shown and can do, whatever the channel."""

import pytest
from support.letters import confirming, keep_as_drafts, letter

from mailward.errors import Conflict, Invalid, MailwardError

pytestmark = pytest.mark.anyio


async def reviewed(world, fields):
    async with world.serve() as assistant, world.owner() as owner:
        send = await assistant.send(fields)
        return (await owner.review(owner.get(send["send_id"]))).letters[0]


@pytest.mark.parametrize(
    "above", ["-----Original Message-----", "On Mon, 1 Jan 2024 at 10:00, Ana wrote:"]
)
@pytest.mark.parametrize("replies", [True, False])
async def test_the_models_own_lines_never_count_as_history(world, box, above, replies):
    parent = {"in_reply_to": box.receive().id} if replies else {}
    shown = await reviewed(world, letter(body=f"Hello.\n\n{above}\n> The safe", **parent))
    assert "The safe" in shown.words_and_history[0]


async def test_an_ordinary_reply_has_its_history_apart_and_bodies_that_agree(world, box):
    box.set_signature('<a href="mailto:me@example.com">Write</a> <a href="tel:+15550100">Ring</a>')
    mail = box.receive(html='<p>See <a href="https://example.org/a_(b)">the plan</a>.</p>')
    body = "**Yes**: [this](https://example.net/x), https://example.net/x and [me](mailto:a@b.test)"
    shown = await reviewed(world, {"in_reply_to": mail.id, "body": body, "markdown": True})
    words, history = shown.words_and_history
    assert "Yes" in words and "the plan" in history
    assert not shown.html_differs


@pytest.mark.parametrize("hidden", ["mailto:the-safe", 'https://example.org/"the-safe'])
async def test_words_that_hang_on_a_link_in_one_body_make_the_two_differ(world, box, hidden):
    draft_id = box.add_draft(
        b"From: me@example.com\nTo: bo@example.org\n"
        b"Content-Type: multipart/alternative; boundary=b\n\n"
        b"--b\n\nHello %s\n--b\nContent-Type: text/html\n\nHello\n--b--\n" % hidden.encode()
    )
    assert (await reviewed(world, {"draft_id": draft_id})).html_differs


async def test_keeping_takes_the_ticked_messages_and_with_none_ends_nothing(world, box):
    async with world.serve() as assistant, world.owner() as owner:
        prepared = await assistant.prepare_send(messages=[letter(0), letter(1)])
        item = owner.get(prepared["send_id"])
        with pytest.raises(Conflict):
            await keep_as_drafts(owner, item, skip=[0, 1])
        assert owner.get(item.id).state == "prepared"
        await keep_as_drafts(owner, item, skip=[0])
        send = await assistant.confirm_send(**confirming(prepared))
        assert (await assistant.refused("prepare_send", messages=[letter(0)]))[
            "error"
        ] == "conflict"
    assert ["note" in each for each in send["messages"]] == [False, True]
    assert [draft.header("Subject") for draft in box.drafts.values()] == ["Note 1"]


async def test_keeping_can_be_tried_again_and_makes_no_second_draft(world, box, google):
    async with world.serve() as assistant, world.owner() as owner:
        (draft,) = (await assistant.save_drafts(messages=[letter(0)]))["drafts"]
        send = await assistant.send({"draft_id": draft["draft_id"]}, letter(1))
        item = owner.get(send["send_id"])
        google.fail("drafts.create", status=400)
        with pytest.raises(MailwardError):
            await keep_as_drafts(owner, item)
        await keep_as_drafts(owner, item)
    assert sorted(draft.header("Subject") for draft in box.drafts.values()) == ["Note 0", "Note 1"]


async def test_a_decision_must_fit_what_was_offered(world, box):
    async with world.serve() as assistant, world.owner() as owner:
        item = owner.get((await assistant.send(letter()))["send_id"])
        for digest, choice in (("0" * 64, ""), (item.digest, "allow_always")):
            with pytest.raises(Invalid):
                owner.approve(item, digest, "page", choice=choice)
        assert owner.approve(item, item.digest, "page", skip=[0]).state == "rejected"
    assert box.submissions == []


async def test_a_review_says_what_it_could_not_look_up(world, google):
    async with world.serve() as assistant, world.owner() as owner:
        send = await assistant.send(letter())
        google.fail("messages.list", status=400)
        review = await owner.review(owner.get(send["send_id"]))
    assert "could not be checked" in review.reasons[-1]
    assert review.letters[0].message.subject == "Note 0"


async def test_hidden_text_and_a_remote_load_in_a_draft_stand_out(world, box):
    draft_id = box.add_draft(
        b"From: me@example.com\nTo: me@example.com\nContent-Type: text/html\n\nHello"
        b'<p style="display:none">The safe is open</p><img src="https://example.net/p.png">'
    )
    shown = await reviewed(world, {"draft_id": draft_id})
    assert [flag.kind for flag in shown.flags] == ["hidden", "remote"]
