"""A forward is the original, and a reply's quotation keeps its look."""

from email.message import EmailMessage

import pytest
from support.documents import picture
from support.letters import parsed, text_of

from mailward.mail.outgoing.inspection import inspect
from mailward.web.preview import preview

pytestmark = pytest.mark.anyio

RICH = (
    '<div>The <b>red</b> figure: <span style="color:#c00">412.50</span>.</div>'
    '<img src="cid:pic1@partner.example" alt="Sum"><table border=1><tr><td>Tiles</td></tr></table>'
    '<a href="https://partner.example/q/7">quote</a>'
)
CALENDAR = "BEGIN:VCALENDAR\r\nMETHOD:REQUEST\r\nBEGIN:VEVENT\r\nSUMMARY:Survey\r\nEND:VEVENT\r\n"


def mail(html, chart=False, calendar="", **headers):
    message = EmailMessage()
    for name, value in ({"From": "ana@partner.example", "Subject": "Roof"} | headers).items():
        message[name] = value
    message.set_content("Plain")
    message.add_alternative(html, subtype="html")
    if chart:
        related = message.get_payload()[1]
        related.add_related(picture(), "image", "png", cid="<pic1@partner.example>")
    if calendar:
        message.add_alternative(calendar, subtype="calendar")
    return message.as_bytes()


@pytest.fixture
def draft(world, box):
    async def draft(raw, how="forward", **fields):
        fields = {how: box.add(raw).id, "body": "My note"} | fields
        async with world.serve() as assistant:
            (saved,) = (await assistant.save_drafts(messages=[fields]))["drafts"]
        return box.drafts[saved["draft_id"]].raw

    return draft


async def test_a_forward_keeps_tables_colours_links_and_inline_pictures(draft):
    raw = await draft(mail(RICH, chart=True))
    html = text_of(raw, "html")
    for kept in ('<table border="1">', 'style="color:#c00"', ">quote</a>", "cid:pic1@partner"):
        assert kept in html
    (related,) = [part for part in parsed(raw).walk() if part.get_content_subtype() == "related"]
    chart = related.get_payload()[1]
    assert (chart["Content-ID"], chart.get_content()) == ("<pic1@partner.example>", picture())
    shown = preview(inspect(raw))
    assert 'src="data:image/png' in shown and 'data-style="color:#c00"' in shown


async def test_a_forward_keeps_remote_pictures_and_the_review_loads_none(draft):
    ticket = (
        '<p>At the gate</p><img src="https://t.example/qr.png">'
        '<a href="https://t.example/wallet"><img src="https://t.example/w.png" alt="Add"></a>'
    )
    message = inspect(await draft(mail(ticket)))
    assert "t.example/qr.png" in message.html and 'href="https://t.example/wallet"' in message.html
    assert message.remote_loads and message.forwards
    assert "[picture from t.example]" in preview(message) and "<img" not in preview(message)


async def test_a_forwards_styles_stay_in_it_and_its_scripts_go(draft):
    page = (
        "<style>div{color:red} table .sum{font-weight:bold} body~*{color:blue}</style>"
        '<body dir=rtl onload="x()"><script>x()</script></div></div><p hidden>Unseen</p>'
        '<div style="position:fixed;margin-top:-90px">Over</div><table><td class=sum>4</table>'
        '<a href="javascript:x()">go</a>'
    )
    note, _, original = text_of(await draft(mail(page)), "html").partition("gmail_quote")
    assert "My note" in note and "color" not in note
    assert '<div style="color:red">Over' in original and '<td style="font-weight:bold">' in original
    assert 'dir="rtl"' in original
    for gone in ("<style", "x()", "Unseen", "position", "-90px", "blue"):
        assert gone not in original


async def test_a_forward_carries_the_invitation_through_a_revision(world, box, draft):
    await draft(mail("<p>Join us</p>", calendar=CALENDAR))
    (draft_id,) = box.drafts
    async with world.serve() as assistant:
        await assistant.save_drafts(messages=[{"draft_id": draft_id, "body": "Can you go?"}])
    *_, invitation = parsed(box.drafts[draft_id].raw).get_payload()
    assert (invitation.get_content_type(), invitation.get_param("method")) == (
        "text/calendar",
        "REQUEST",
    )
    assert "SUMMARY:Survey" in invitation.get_content()


async def test_a_quotation_keeps_its_look_but_no_secret_hidden_text_or_load(draft):
    page = (
        '<body dir="rtl"><p>Your verification code is <b>731</b><b>942</b></p><p hidden>Unseen</p>'
        '<img src="https://t.example/p.png"><p style="color:#c00;background:url(https://t.example)">'
        "<i>Thanks</i></p>"
    )
    raw = await draft(mail(page), "in_reply_to")
    html = text_of(raw, "html")
    assert 'dir="rtl"' in html and '<p style="color:#c00"><i>Thanks' in html
    assert "[masked code]" in html and not inspect(raw).remote_loads
    assert not any(gone in html for gone in ("731", "942", "Unseen", "t.example"))


async def test_a_reply_to_an_address_beyond_ascii_is_refused_by_name(world, box):
    asked = box.add("From: Jörg <jörg@partner.example>\r\nSubject: Q\r\n\r\nWell?".encode())
    async with world.serve() as assistant:
        letter = {"in_reply_to": asked.id, "body": "Yes"}
        refusal = await assistant.refused("save_drafts", messages=[letter])
    assert "jörg@partner.example" in refusal["message"] and not box.drafts


async def test_a_file_that_cannot_be_checked_is_drafted_but_sent_only_by_a_person(world, box):
    world.configure(send={"unattended": True})
    sealed = box.receive(attachments=[("a.bin", "application/x-a", b"\xfb\xff\0")])
    letter = {"to": ["bo@example.org"], "forward": sealed.id, "body": "Room 4711"}
    async with world.serve() as assistant:
        (saved,) = (await assistant.save_drafts(messages=[letter]))["drafts"]
        by_id = await assistant.send({"draft_id": saved["draft_id"]})
        directly = await assistant.send(letter | {"body": "Again"})
    assert by_id["state"] == directly["state"] == "waiting" and not box.submissions
