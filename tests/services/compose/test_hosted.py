"""Replies through Google's hosted server, which hides the signature and some headers."""

import pytest

from mailward.practice.hosted.views import bodies_of

pytestmark = pytest.mark.anyio

PDF = ("bill.pdf", "application/pdf", b"%PDF")


@pytest.fixture(autouse=True)
def account(world, google, box):
    world.connect(box, via="hosted")
    google.hosted.of(box).allow_reading()
    box.set_signature("<div>Rivers Studio</div>")


async def flags_of(world, send):
    async with world.owner() as owner:
        (letter,) = (await owner.review(owner.get(send["send_id"]))).letters
    return " ".join(flag.text for flag in letter.flags)


@pytest.mark.parametrize("through_a_draft", [False, True])
@pytest.mark.parametrize("html", [None, "<p>Shall we meet?</p>"])
async def test_a_reply_has_one_signature_and_one_quotation(world, box, through_a_draft, html):
    mail = box.receive(body="Shall we meet?", html=html)
    letter = {"in_reply_to": mail.id, "body": "Gladly."}
    async with world.serve() as assistant:
        if through_a_draft:
            (draft,) = (await assistant.save_drafts(messages=[letter]))["drafts"]
            letter = {"draft_id": draft["draft_id"]}
        send = await assistant.send(letter)
    assert ("signature" in await flags_of(world, send)) != through_a_draft
    await world.approve(send["send_id"])
    (submission,) = box.submissions
    for body in bodies_of(submission.message):
        assert [body.count(it) for it in ("Gladly.", "Rivers Studio", "Shall we meet?")] == [1] * 3
    assert b"X-Mailward" not in submission.raw


async def test_a_revised_draft_keeps_its_one_signature(world, box):
    letter = {"to": ["ana@example.org"], "subject": "Lunch", "body": "Noon."}
    async with world.serve() as assistant:
        (draft,) = (await assistant.save_drafts(messages=[letter]))["drafts"]
        await assistant.save_drafts(messages=[{"draft_id": draft["draft_id"], "body": "One."}])
    for body in bodies_of(box.drafts[draft["draft_id"]]):
        assert [body.count(it) for it in ("Noon.", "One.", "Rivers Studio")] == [0, 1, 1]


@pytest.mark.parametrize("through_a_draft", [False, True])
@pytest.mark.parametrize(
    ("files", "to", "warned"),
    [([PDF], None, True), ([PDF], ["help@shop.example"], False), ([], None, False)],
)
async def test_a_reply_that_may_miss_reply_to_says_so(
    world, box, through_a_draft, files, to, warned
):
    headers = {"Reply-To": "help@shop.example"}
    mail = box.receive("noreply@shop.example", headers=headers, attachments=files)
    letter = {"in_reply_to": mail.id, "body": "This is wrong."} | ({"to": to} if to else {})
    async with world.serve() as assistant:
        if through_a_draft:
            (draft,) = (await assistant.save_drafts(messages=[letter]))["drafts"]
            assert ("Reply-To" in str(draft)) == warned
            letter = {"draft_id": draft["draft_id"]}
        (preview,) = (await assistant.prepare_send(messages=[letter]))["preview"]
        send = await assistant.send(letter)
    assert preview["to"] == ["noreply@shop.example" if warned else "help@shop.example"]
    assert ("Reply-To" in str(preview)) == warned
    assert ("does not give the Reply-To" in await flags_of(world, send)) == warned
