"""Each of the shared users' inputs gives its right result through the tools."""

import base64
import json
from io import BytesIO

import pytest
from PIL import Image
from support.harness import json_of
from support.letters import parsed, text_of

pytestmark = pytest.mark.anyio

# What a read must hold, and what neither it nor a row may.
READS = {
    "cut-pipe-quote": (["Friday is no good", "?"], []),
    "left-german-wrapped": (["Passt, danke."], ["schrieb"]),
    "left-signature-with-gt": ([">"], ["The tiles arrive"]),
    "mask-letter-code-german": (["[masked code]"], ["KWTZ-RBNP"]),
    "mask-code-after-place": (["[masked code]"], ["731942"]),
    "mask-lowercase-code": (["[masked code]"], ["oktrmeya"]),
    "false-login-link": (["wheelbarrow"], ["[masked"]),
    "tracking-addresses": ([], ["https://"]),
    "picture-button": (["[Follow my parcel](https://shop.example/track/7)"], []),
    "smime-signed-only": (["We accept the price of 412.50."], []),
    "ics-utc": (["2027-01-13 10:00", "11:00"], []),
    "ics-moved-one": (["2027-01-19", "only"], []),
}
FILES = {
    "att-csv-sjis-declared": "品名,金額\n屋根工事,41250",
    "att-pptx": "Budget is 412.50",
    "att-zip": "march/budget.csv]\nitem,cost",
    "att-winmail": "budget.txt]\nBudget is 412.50",
    "att-heic": None,  # a picture
    "att-scan": None,
}
LETTERS = ["forward-remote-image", "forward-rich", "reply-non-ascii-address", "draft-revise-rich"]


@pytest.fixture
def inputs(shared):
    folder = shared / "users" / "inputs"
    return {path.stem: path.read_bytes() for path in folder.glob("*.eml")}


def test_every_input_is_tried(inputs):
    assert set(inputs) == {*READS, *FILES, *LETTERS}


async def test_mail_reads_as_it_should(world, box, inputs):
    world.configure(time_zone="Australia/Sydney")
    ids = {name: box.add(inputs[name]).id for name in READS}
    async with world.serve() as assistant:
        rows = json.dumps(await assistant.search_mail(query="in:inbox", limit=20))
        found = json.dumps(await assistant.search_mail(query="wheelbarrow"))
        read = (await assistant.read_mail(message_ids=list(ids.values())))["messages"]
    bodies = {each["message_id"]: each["body"] for each in read}
    for name, (wanted, unwanted) in READS.items():
        body = bodies[ids[name]]
        assert all(each in body for each in wanted), (name, body)
        assert not any(each in body for each in unwanted), (name, body)
        assert not (name.startswith("mask") and unwanted[0] in rows), name
    assert bodies[ids["left-german-wrapped"]] == "Passt, danke."
    assert ids["false-login-link"] in found


async def test_files_are_read_over_stdio(world, box, inputs):
    ids = {name: box.add(inputs[name]).id for name in FILES}
    async with world.stdio() as assistant:
        for name, text in FILES.items():
            (mail,) = (await assistant.read_mail(message_ids=[ids[name]]))["messages"]
            wanted = mail["attachments"][0]["id"]
            result = await assistant.call("read_attachment", attachment_id=wanted)
            assert not result.is_error, (name, result.content[0].text)
            if text:
                assert text in json_of(result)["text"], name
            else:
                (image,) = (block for block in result.content if block.type == "image")
                assert Image.open(BytesIO(base64.b64decode(image.data))).format == "JPEG"


async def test_mail_is_passed_on_whole_over_stdio(world, box, inputs):
    remote, rich, asked = (box.add(inputs[name]).id for name in LETTERS[:3])
    draft_id = box.add_draft(inputs["draft-revise-rich"])
    letters = [
        {"forward": remote, "to": ["bo@example.org"]},
        {"forward": rich, "to": ["bo@example.org"]},
        {"draft_id": draft_id, "replace": [{"old": "figure", "new": "number"}]},
    ]
    async with world.stdio() as assistant:
        saved = (await assistant.save_drafts(messages=letters))["drafts"]
        reply = [{"in_reply_to": asked, "body": "Yes"}]
        answer = await assistant.call("save_drafts", messages=reply)
    assert "jörg@partner.example" in json.dumps(json_of(answer), ensure_ascii=False)
    raws = [box.drafts[each["draft_id"]].raw for each in saved]
    ticket, forward, revised = (text_of(raw, "html") for raw in raws)
    assert '<img src="https://' in ticket and '<a href="https://' in ticket
    assert "number" in revised and "figure" not in revised
    for raw, html in ((raws[1], forward), (raws[2], revised)):
        (picture,) = filter(None, (part["Content-ID"] for part in parsed(raw).walk()))
        assert f'src="cid:{picture.strip("<>")}"' in html
        assert "<table" in html and "color" in html and "</a>" in html
