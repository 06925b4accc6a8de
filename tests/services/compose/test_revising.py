"""A revision changes only what it names."""

from email.message import EmailMessage

import pytest
from support.documents import picture
from support.letters import parsed, text_of

pytestmark = pytest.mark.anyio

RICH = (
    '<div>The <b>red</b> figure is the one to fix: <span style="color:#c00">412.50</span>.</div>'
    '<img src="cid:pic1"><table><tbody><tr><td>Tiles</td></tr></tbody></table>'
    '<p hidden="">Unseen</p><div>Full <a href="https://partner.example/q/7">quote</a> here.</div>'
)


@pytest.fixture
def draft(box):
    def draft(text, html=""):
        message = EmailMessage()
        message["From"], message["To"], message["Subject"] = box.address, "bo@example.org", "Roof"
        message.set_content(text)
        if html:
            message.add_alternative(html, subtype="html")
            message.get_payload()[1].add_related(picture(), "image", "png", cid="<pic1>")
        return box.add_draft(message.as_bytes())

    return draft


def editing(draft_id, old, new):
    return [{"draft_id": draft_id, "replace": [{"old": old, "new": new}]}]


async def body_of(assistant, message_id):
    return (await assistant.read_mail(message_ids=[message_id]))["messages"][0]["body"]


@pytest.mark.parametrize(
    ("old", "new", "before", "after"),
    [
        ("The red figure", "The blue number", "red</b> figure", "blue</b> number"),
        ("to fix", "to <i>check</i>\nsoon", "to fix", "to &lt;i&gt;check&lt;/i&gt;<br>soon"),
        (
            "Full [quote](https://partner.example/q/7)",
            "Our [quote](https://partner.example/q/7)",
            "Full",
            "Our",
        ),
        ("Tiles", "New Tiles", "Tiles", "New Tiles"),
    ],
)
async def test_replace_keeps_all_else(world, box, draft, old, new, before, after):
    draft_id = draft("The red figure is the one to fix: 412.50.", RICH)
    async with world.serve() as assistant:
        await assistant.save_drafts(messages=editing(draft_id, old, new))
    raw = box.drafts[draft_id].raw
    assert text_of(raw, "html").strip() == RICH.replace(before, after)
    assert new.split()[0] in text_of(raw) and old not in text_of(raw).replace(new, "")
    assert [part["Content-ID"] for part in parsed(raw).walk()].count("<pic1>") == 1


async def test_a_whole_new_body_says_what_it_dropped(world, draft):
    letter = {"draft_id": draft("Text", RICH), "body": "Short"}
    async with world.serve() as assistant:
        (saved,) = (await assistant.save_drafts(messages=[letter]))["drafts"]
    assert all(kind in saved["notes"][0] for kind in ("pictures", "tables", "colours", "links"))


async def test_old_matches_nothing_that_the_model_cannot_see(world, draft):
    draft_id = draft("Text", f"<p>Your verification code is 731942</p>{RICH}")
    async with world.serve() as assistant:
        refusals = [
            await assistant.refused("save_drafts", messages=editing(draft_id, old, "x"))
            for old in ("is 7", "is 8", "731942", "Unseen", "color", "masked", "")
        ]
        twice = await assistant.refused("save_drafts", messages=editing(draft_id, " is ", "x"))
    assert all(each == refusals[0] for each in refusals) and "places" in twice["message"]


@pytest.mark.parametrize(
    ("cue", "secret"),
    [
        ("Your verification code is ", "731942"),
        ("Your login code is: ", "oktrmeya"),
        ("Reset your password: ", "https://id.example/r/a8f3kQ92mzLp0vXc7Tq1"),
    ],
)
async def test_what_was_masked_stays_masked_without_its_cue(world, box, draft, cue, secret):
    world.configure(send={"unattended": True})
    draft_id = draft(f"{cue}{secret}\n")
    async with world.serve() as assistant:
        read = await body_of(assistant, box.drafts[draft_id].id)
        whole = [{"draft_id": draft_id, "body": read}]
        assert "replace" in (await assistant.refused("save_drafts", messages=whole))["hint"]
        await assistant.save_drafts(messages=editing(draft_id, read.partition("[")[0], "See"))
        raw = box.drafts[draft_id].raw
        assert text_of(raw).split() == ["See", secret]
        sent = box.add(raw, labels=["SENT"])
        for message_id in (box.drafts[draft_id].id, sent.id):
            assert secret not in await body_of(assistant, message_id)
        assert (await assistant.send({"draft_id": draft_id}))["state"] == "waiting"


async def test_a_letter_that_keeps_its_cue_says_nothing_of_masking(world, box, draft):
    text = "Your verification code is 731942\n"
    letters = [
        {"draft_id": draft(text), "cc": ["ana@example.org"]},
        {"forward": box.receive(body=text).id, "to": ["bo@example.org"]},
    ]
    async with world.serve() as assistant:
        for saved in (await assistant.save_drafts(messages=letters))["drafts"]:
            stored = box.drafts[saved["draft_id"]]
            assert b"731942" in stored.raw and b"X-Mailward-Masked" not in stored.raw
            assert "731942" not in await body_of(assistant, stored.id)


async def test_quoted_mail_cannot_be_edited(world, box):
    asked = box.receive(body="Is Friday good?")
    async with world.serve() as assistant:
        reply = {"in_reply_to": asked.id, "body": "Friday is fine"}
        draft_id = (await assistant.save_drafts(messages=[reply]))["drafts"][0]["draft_id"]
        await assistant.save_drafts(messages=editing(draft_id, "Friday", "Monday"))
        await assistant.refused("save_drafts", messages=editing(draft_id, "good?", "bad?"))
    for form in ("plain", "html"):
        text = text_of(box.drafts[draft_id].raw, form)
        assert "Monday is fine" in text and "Is Friday good?" in text


async def test_a_shortened_address_is_refused_with_the_cure(world):
    letter = {"to": ["bo@example.org"], "body": "See click.shop.example/…"}
    async with world.serve() as assistant:
        assert "links=true" in (await assistant.refused("save_drafts", messages=[letter]))["hint"]
