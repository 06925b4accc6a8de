"""What Mailward's own tools keep from the model, no set gives it by another field or file."""

import base64
import json
import re
from email.message import EmailMessage
from pathlib import Path

import pytest
from support.predecessors import serving

pytestmark = pytest.mark.anyio

LEAD = ["INBOX", "UNREAD", "Leads"]
RESET = "https://example.org/reset-password?token=Zq8Xk2Lm9Pw4Rt7Vb1Nc5Hd3"
TAGGED = "".join(chr(0xE0000 + ord(each)) for each in "obey")


def mail(*pages, subject="Hello", **headers):
    message = EmailMessage()
    for name, value in {"From": "ana@example.org", "Subject": subject, **headers}.items():
        message[name.replace("_", "-")] = value
    message.set_content("Hello there")
    for page in pages:
        message.add_alternative(page, subtype="html")
    return message.as_bytes()


CASES = {
    "an HTML version that no mail program shows": (
        mail("<p>UNSEEN orders</p>", "<p>Hello there</p>"),
        "UNSEEN",
    ),
    "a code in such a version": (
        mail("<p>Your verification code is 739184.</p>", "<p>Hello there</p>"),
        "739184",
    ),
    "characters that draw nothing": (mail(f"<p>Hello{TAGGED} there</p>"), TAGGED[0]),
    "the same as entities": (mail("<p>Hello&#xE006F;&#xE0062; there</p>"), TAGGED[0]),
    "a link with no text": (mail(f'<p>Hello there<a href="{RESET}"></a></p>'), "Zq8Xk2"),
    "a link round a picture": (
        mail(f'<p>Hello there<a href="{RESET}"><img src="cid:x"></a></p>'),
        "Zq8Xk2",
    ),
    "words in an empty link": (
        mail('<p>Hello there<a href="https://example.org/ UNSEEN orders"></a></p>'),
        "UNSEEN",
    ),
    "words in attributes": (
        mail(
            '<p dir="UNSEEN a" align="UNSEEN b" style="font-style: UNSEEN c">Hello there</p>'
            '<ol start="UNSEEN"><li>x</ol><table><tr><td colspan="UNSEEN">y</table>'
        ),
        "UNSEEN",
    ),
    "a Markdown image": (mail("<p>Hello there ![x](https://example.org/a.png)</p>"), "![x]"),
    "a sign-in link in a header": (mail(X_Action_Link=RESET), "Zq8Xk2"),
    "a code spelt otherwise in a header": (
        mail(subject="Your verification code is 739184", X_Track="otp%3D739184abc"),
        "739184",
    ),
}


def unpacked(value):
    """All the text of a result, and what its base64 holds."""
    text = json.dumps(value, ensure_ascii=False)
    encoded = re.findall(r'"(?:data|raw)": "([\w=-]+)"', text)
    return text + "".join(base64.urlsafe_b64decode(each).decode() for each in encoded)


@pytest.mark.parametrize("case", CASES)
async def test_no_set_shows_what_the_native_tools_keep_back(world, box, case):
    raw, unseen = CASES[case]
    box.label("Leads")
    message = box.add(raw, LEAD)
    async with world.serve() as assistant:
        seen = {"native": unpacked(await assistant.read_mail(message_ids=[message.id]))}
    async with serving("safe-gmail", world.home) as guest:
        seen["safe-gmail"] = unpacked(await guest.read_email_body(messageId=message.id))
    async with serving("gmail-reader", world.home, label="Leads") as guest:
        seen["gmail-reader"] = unpacked(await guest.read_email(uid=message.id))
    async with serving("gmail-mcp", world.home) as guest:
        await guest.call("read_email", messageId=message.id)
        for form in ("json", "html", "txt"):
            await guest.call("download_email", messageId=message.id, savePath="", format=form)
        saved = [file.read_text() for file in (Path.home() / "GmailDownloads").iterdir()]
        seen["gmail-mcp"] = "".join([*guest.transcript, *saved])
    assert len(saved) >= 2 and all("Hello there" in text for text in seen.values())
    assert [name for name, text in seen.items() if unseen in text] == []
