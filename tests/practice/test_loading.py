import io
import re

import pytest
from pypdf import PdfReader

from mailward.practice import Mailbox
from mailward.practice.inbox import seed
from mailward.practice.loading import load

PARENT = b"Message-ID: <1@example.org>\nDate: 1 Mar 2024 10:00 +0000\nSubject: Plan\n\nHello\n"
REPLY = b"References: <1@example.org>\nDate: 2 Mar 2024 10:00 +0000\nSubject: Re: Plan\n\nYes\n"
TAKEOUT = b"""From 255@xxx Sat Mar 02 10:00:00 +0000 2024
X-GM-THRID: 255
X-Gmail-Labels: Inbox,Opened,Muted,Category Updates,"Smith, J",
 =?UTF-8?Q?B=C3=BCro?=
Subject: One

>From here on

From the start, this line was not escaped.

From 256@xxx Sun Mar 03 10:00:00 +0000 2024
X-GM-THRID: 255
X-Gmail-Labels: Archived,Sent
Subject: Two

Bye
"""


@pytest.fixture
def box():
    return Mailbox("me@example.com", "Sam Rivers")


def test_a_folder_threads_whatever_the_file_order(box, tmp_path):
    (tmp_path / "a.EML").write_bytes(b"\xef\xbb\xbf\r\n" + REPLY)
    (tmp_path / "b.eml").write_bytes(PARENT)
    (tmp_path / "notes.txt").write_text("not mail")
    reply, parent = load(box, [tmp_path])
    assert (reply.raw, reply.thread_id) == (REPLY, parent.id)
    assert parent.received.isoformat() == "2024-03-01T10:00:00+00:00"


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_takeout(box, tmp_path, newline):
    path = tmp_path / "All mail.mbox"
    path.write_bytes(TAKEOUT.replace(b"\n", newline))
    one, two = load(box, [path])
    names = {box.labels[label].name for label in one.labels}
    assert names == {"INBOX", "CATEGORY_UPDATES", "Smith, J", "Büro"}
    assert (two.labels, one.thread_id, two.thread_id) == ({"SENT"}, "ff", "ff")
    body = "From here on\n\nFrom the start, this line was not escaped.\n"
    assert one.root.text.replace("\r", "") == body


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b" \n", "empty"),
        (b"%PDF-1.4\n\x00", "no mail headers"),
        (PARENT.decode().encode("utf-16"), "UTF-16"),
    ],
)
def test_bad_input_is_named_and_nothing_is_loaded(box, tmp_path, content, cause):
    good, bad = tmp_path / "good.eml", tmp_path / "bad.eml"
    good.write_bytes(PARENT)
    if content is not None:
        bad.write_bytes(content)
    with pytest.raises(ValueError, match=f"{re.escape(str(bad))}: .*{cause}"):
        load(box, [good, bad])
    assert box.messages == {}


def test_a_folder_without_mail_is_named(box, tmp_path):
    with pytest.raises(ValueError, match="holds no"):
        load(box, [tmp_path])


def test_the_inbox_has_what_the_demo_needs(box):
    seed(box)
    assert (len(box.threads), box.submissions) == (30, [])
    assert len(box.search("Thursday")) == 1
    (hostile,) = box.search('subject:"Action required"')
    assert b"display:none" in hostile.root.children[1].data
    assert len({message.thread_id for message in box.search("label:leads")}) == 3
    newest = box.search("subject:materials")[0]
    assert len(box.thread(newest.thread_id)) == 5
    assert "> > > > The trustees" in newest.root.text
    (invoice,) = box.search("filename:pdf")
    pdf = PdfReader(io.BytesIO(invoice.root.children[1].data), strict=True)
    assert "EUR 1,240.00" in pdf.pages[0].extract_text()


def test_the_inbox_uses_example_domains_only(box):
    seed(box)
    texts = [part.text for message in box.messages.values() for part in message.root.walk()]
    texts += [value for message in box.messages.values() for _, value in message.headers]
    hosts = re.findall(r"(?:@|https?://)([\w.-]*\w)", "\n".join(texts))
    assert {host.split(".")[-2] for host in hosts} == {"example"}
