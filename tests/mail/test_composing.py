import email
import email.policy
import random
import re
import socket
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.errors import Invalid, LimitReached, NotAllowed
from mailward.mail.composing import MAX_FILE_BYTES, ComposeRequest, Edit, Original, compose, stamp
from mailward.mail.composing.original import html_of, quotable_html
from mailward.mail.html import html_to_text
from mailward.mail.html.sanitize import parse_html
from mailward.mail.mime.parser import parse_headers, parse_message
from mailward.mail.mime.parts import attachments_of, file_of
from mailward.mail.outgoing.inspection import fingerprint, inspect
from mailward.mail.reading.render import render
from mailward.mail.types import Address, Alias, File, Headers

ALIASES = [
    Alias(Address("sam.rivers@gmail.com", "Sam Rivers"), default=True),
    Alias(
        Address("billing@example.com", "Billing"), False, "<b>Billing team</b>", "ar@example.com"
    ),
]
PDF = File("a.pdf", "application/pdf", b"%PDF\xfb\xff\x00\r\n\n")
DATE = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)
WEB_DRAFT = """\
MIME-Version: 1.0
Date: Mon, 2 Mar 2026 10:00:00 +0000
References: <m0@example.com>
\t<m1@example.com>
In-Reply-To: <m1@example.com>
Message-ID: <draft@mail.gmail.com>
Subject: Re: Plan
From: Billing <billing@example.com>
To: =?ISO-8859-1?Q?Jos=E9?= <jose@example.org>
Content-Type: multipart/related; boundary="r"

--r
Content-Type: multipart/alternative; boundary="a"

--a
Content-Type: text/plain; charset="UTF-8"

Old words
[image: pasted.png]

On Mon, Mar 2, 2026 at 9:30 AM Jose <jose@example.org>
wrote:

> Is it ready?

--\x20
Own signature
--a
Content-Type: text/html; charset="UTF-8"

<div dir="ltr">Old words<img src="cid:ii_1"></div><br><div class="gmail_quote">
<div class="gmail_attr">On Mon, Mar 2, 2026 at 9:30 AM Jose wrote:</div>
<blockquote class="gmail_quote">Is it ready?<div class="gmail_signature">J</div></blockquote></div>
<span class="gmail_signature_prefix">-- </span><br>
<div class="gmail_signature" data-smartmail="gmail_signature">Own signature</div>
--a--
--r
Content-Type: image/png; name="pasted.png"
Content-Transfer-Encoding: base64
Content-ID: <ii_1>

+/8A
--r--
""".replace("\n", "\r\n").encode()


def original(text="Is it ready?", files=(), **changes):
    fields = {
        "From": "Ana <ana@example.org>",
        "To": "sam.rivers@gmail.com",
        "Subject": "Plan",
        "Message-ID": "<m1@example.com>",
    } | {name.replace("_", "-"): value for name, value in changes.items()}
    return Original(Headers(tuple(fields.items())), text, DATE, files)


def write(base=None, default_from=None, reply=None, forward=None, **fields):
    fields |= {"original": reply or forward, "forward": "id" if forward else ""}
    if "files" in fields:  # in place of the draft's own
        fields["attach_ids"] = []
    return compose(ComposeRequest(**fields), ALIASES, default_from, base).raw


def seen(**fields):
    return inspect(write(**fields))


def by_stdlib(raw):
    return email.message_from_bytes(raw, policy=email.policy.default)


def emails(addresses):
    return [address.email for address in addresses]


def test_a_reply_threads_by_the_originals_headers():
    parent = original(References="<a@example.com> <b@example.com>", Subject="RE: re: Plan")
    raw = write(reply=parent, body="Yes")
    headers, message = parse_headers(raw), inspect(raw)
    assert headers.get("References") == "<a@example.com> <b@example.com> <m1@example.com>"
    assert (message.in_reply_to, message.subject) == ("<m1@example.com>", "Re: Plan")
    assert emails(message.recipients) == ["ana@example.org"]
    assert message.text.endswith("Ana <ana@example.org> wrote:\n> Is it ready?\n")
    assert (message.new_text, message.quotes, message.forwards) == ("Yes", True, False)
    assert not seen(reply=parent, body="Yes", quote=False).quotes


def test_reply_all_honours_reply_to_and_leaves_the_owner_out():
    parent = original(
        Reply_To="list@example.org",
        To="samrivers+x@gmail.com, bo@example.org, LIST@example.org",
        Cc="Billing+y@example.com, cy@example.org, bo@example.org",
    )
    message = seen(reply=parent, reply_all=True)
    assert emails(message.to) == ["list@example.org"]
    assert emails(message.cc) == ["bo@example.org", "cy@example.org"]
    assert seen(reply=parent, reply_all=True, cc=[]).cc == ()


def test_a_reply_to_ones_own_message_goes_to_its_recipients():
    message = seen(reply=original(From="billing@example.com", To="bo@example.org"))
    assert (message.sender.email, emails(message.to)) == ("billing@example.com", ["bo@example.org"])
    note = original(From="sam.rivers@gmail.com")
    assert emails(seen(reply=note).to) == ["sam.rivers@gmail.com"]


@pytest.mark.parametrize("header", ["To", "Cc", "Delivered_To"])
def test_a_reply_leaves_from_the_alias_that_was_written_to(header):
    parent = original(**{"To": "list@example.org", header: "Billing@example.com"})
    message = seen(reply=parent, default_from="sam.rivers@gmail.com")
    assert message.sender == Address("billing@example.com", "Billing")
    assert emails(message.reply_to) == ["ar@example.com"]
    assert seen(reply=parent, sender="CEO <sam.rivers@gmail.com>").sender.name == "Sam Rivers"


def test_from_must_be_a_verified_alias():
    assert seen(default_from="billing@example.com").sender.email == "billing@example.com"
    for choice in ("sender", "default_from"):
        with pytest.raises(NotAllowed):
            write(**{choice: "ceo@example.com"})


def test_any_script_is_encoded_and_addresses_stay_plain():
    raw = write(reply=original(From='"Café Ñ" <cafe@example.com>'), subject="予約 ✓", body="é")
    assert raw.isascii()
    assert by_stdlib(raw)["Subject"] == "予約 ✓"
    assert by_stdlib(raw)["To"] == "Café Ñ <cafe@example.com>"


@pytest.mark.parametrize("gap", ["\r\n", "\n", "\r", "\x0b", "\x85", "\u2028", "\u2029"])
@pytest.mark.parametrize("field", ["subject", "sender", "in_reply_to_header"])
def test_line_breaks_in_a_header_are_refused(field, gap):
    with pytest.raises(Invalid):
        write(**{field: f"billing@example.com{gap}Bcc: x@example.com"})


def test_text_that_looks_encoded_stays_text():
    text = "=?utf-8?q?a=0D=0ABcc?="
    message = seen(subject=text, to=[f"{text} <a@example.com>"])
    assert message.subject == message.to[0].name == text


@given(st.text('a@b.cc<>",;:\\\r\n =?\0é\u2028', max_size=40))
def test_an_originals_headers_cannot_inject(noise):
    attack = f"{noise} =?utf-8?q?=0D=0ABcc:_x@example.net?="
    names = ("Subject", "References", "Message_ID")
    parent = original(From=f'"{noise}" <a@example.org>', **dict.fromkeys(names, attack))
    for raw in (write(reply=parent), write(forward=parent)):
        assert not inspect(raw).bcc and by_stdlib(raw)["Bcc"] is None


def test_the_html_twin_flows_and_has_explicit_anchors():
    paragraph = "word " * 55 + "end"
    message = seen(body=f"{paragraph}\n\nSee (https://example.com/a?b=1&c=2). <b>")
    assert paragraph in message.html and paragraph in message.text
    assert '<a href="https://example.com/a?b=1&amp;c=2">' in message.html
    assert "&lt;b&gt;" in message.html
    assert seen(body="x", plain_only=True).html == ""


def test_markdown_has_no_images_and_no_raw_html():
    body = "**Hi** ![x](https://example.com/i.png) <img src=https://example.com/j> https://example.com/k"
    message = seen(body=body, markdown=True)
    assert "<strong>Hi</strong>" in message.html and 'href="https://example.com/k"' in message.html
    assert "<img" not in message.html and not message.remote_loads


def test_a_callers_html_is_made_inert():
    message = seen(
        html='<p onclick="x()" style="background:url(https://example.com/b)">Hi</p><script>x()'
        '</script><p hidden>secret</p><img src="https://example.com/i"><a href="javascript:x">a</a>'
    )
    assert message.text == "Hi\n\na"
    assert not any(word in message.html for word in ("secret", "example.com", "x()", "javascript"))
    assert not message.remote_loads and not message.hidden_text


@pytest.mark.parametrize("body", ["Hi", "Hi\n\n--\nBilling team", "Hi\nBilling team\n"])
def test_the_signature_appears_once_in_each_twin(body):
    first = write(sender="billing@example.com", body=body)
    for message in (inspect(first), seen(base=first, body=inspect(first).text)):
        assert message.text.count("Billing team") == message.html.count("Billing team") == 1
        assert message.html.count('data-smartmail="gmail_signature"') == 1
    assert "team" not in seen(sender="billing@example.com", body="Hi", signature=False).text


def test_a_forward_carries_headers_text_and_files():
    mail = File("RE: plan.eml", "message/rfc822", b"Subject: x\r\n\r\nbody\r\n")
    odd = File('報告 "1"\r\nBcc: x.txt', "text/plain\r\nBcc: x@example.net", b"")
    raw = write(forward=original(files=(PDF, mail, odd)), body="FYI", subject="Look")
    message = inspect(raw)
    assert "From: Ana <ana@example.org>\nDate: Mon, 2 Mar 2026 at 09:30 +0000\n" in message.text
    assert [part.data for part in message.files] == [PDF.data, mail.data, b""]
    assert [part.get_filename() for part in by_stdlib(raw).iter_attachments()][-1] == (
        '報告 "1" Bcc: x.txt'
    )
    assert message.recipients == () and seen(forward=original(), subject="Look").forwards
    assert seen(forward=original(Subject="FW: Plan")).subject == "Fwd: Plan"


@pytest.mark.parametrize("source", ["reply", "forward"])
@pytest.mark.parametrize("plain_only", [False, True])
def test_a_new_body_keeps_thread_recipients_files_and_trailer(source, plain_only):
    fields = {source: original(To="billing@example.com"), "plain_only": plain_only}
    base = write(body="Old", bcc=["b@example.org"], files=[PDF], **fields)
    raw = write(base=base, body="New")
    before, after = inspect(base), inspect(raw)
    assert after.text == before.text.replace("Old", "New")
    assert after.html.count("Is it ready?") == after.html.count("Billing team") == 1
    assert (after.recipients, after.in_reply_to) == (before.recipients, "<m1@example.com>")
    assert [(part.filename, part.data) for part in after.files] == [("a.pdf", PDF.data)]
    assert parse_headers(raw).get("Message-ID") != parse_headers(base).get("Message-ID")
    assert seen(base=raw, files=[]).files == () and seen(base=raw, bcc=[]).bcc == ()
    assert seen(base=raw, files=[]).html == after.html


def test_a_web_draft_keeps_its_bytes_where_nothing_is_asked():
    assert write(base=WEB_DRAFT) == WEB_DRAFT
    raw = write(base=WEB_DRAFT, cc=["cy@example.org"])
    assert raw.partition(b"\r\n\r\n")[2] == WEB_DRAFT.partition(b"\r\n\r\n")[2]
    assert b"To: =?ISO-8859-1?Q?Jos=E9?= <jose@example.org>\r\n" in raw
    message = seen(base=WEB_DRAFT, files=[PDF])
    assert [part.filename for part in message.files] == ["pasted.png", "a.pdf"]
    assert message.html == inspect(WEB_DRAFT).html


def test_a_web_draft_keeps_its_quote_signature_and_picture_under_a_new_body():
    message = seen(base=WEB_DRAFT, body="New words")
    for twin in (message.text, message.html):
        assert twin.count("Own signature") == twin.count("Is it ready?") == 1
        assert "Old words" not in twin and "Billing team" not in twin
    assert [part.data for part in message.files] == [b"\xfb\xff\x00"]


def test_limits():
    with pytest.raises(LimitReached):
        write(files=[File("big", "application/zip", bytes(MAX_FILE_BYTES + 1))])
    with pytest.raises(LimitReached):
        write(to=[f"a{n}@example.com" for n in range(501)])
    with pytest.raises(LimitReached):
        write(html="<div>" * 50_000)
    assert len(write(files=[File("big", "application/zip", bytes(MAX_FILE_BYTES))])) > 35_000_000


def test_stamping_changes_three_fields_and_not_the_fingerprint():
    raw = stamp(stamp(WEB_DRAFT, "X-Mailward-Id", "one"), "X-Mailward-Id", "two")
    assert parse_headers(raw).get_all("X-Mailward-Id") == ["two"]
    changed = set(raw.split(b"\r\n")) ^ set(WEB_DRAFT.split(b"\r\n"))
    assert {line.split(b":")[0] for line in changed} == {b"Date", b"Message-ID", b"X-Mailward-Id"}
    assert socket.gethostname().encode() not in raw
    assert fingerprint(raw) == fingerprint(WEB_DRAFT)


def test_the_fingerprint_follows_the_content():
    same = {"to": ["a@example.com"], "body": "x", "files": [PDF]}
    changes = [{}, {"bcc": ["b@example.com"]}, {"body": "y"}, {"subject": "s"}, {"files": []}]
    prints = [fingerprint(write(**same | change)) for change in changes * 2]
    assert prints[:5] == prints[5:] and len(set(prints)) == 5


def test_inspect_sees_every_recipient_header():
    raw = b"From: a@x.cc\nTo: b@x.cc,\nto: c@x.cc\nResent-Bcc: d@x.cc\nCc: nobody:;\n\nHi"
    assert emails(inspect(raw).recipients) == ["b@x.cc", "c@x.cc", "d@x.cc"]


@pytest.mark.parametrize(
    "line",
    [
        b"To: b@x.cc c@x.cc",
        b"To: G: b@x.cc;",
        b"From: b@x.cc",
        b"X: y\rBcc: b@x.cc",
        b"Bcc : b@x.cc",
    ],
)
def test_inspect_refuses_what_could_be_read_two_ways(line):
    with pytest.raises(Invalid):
        inspect(b"From: a@x.cc\r\n" + line + b"\r\n\r\nHi")


@pytest.mark.parametrize(
    ("html", "loads", "hides"),
    [
        ('<img src="cid:a"><a href="https://example.com">Hi</a>', False, False),
        ('<img src="//example.com/a">', True, False),
        ('<p style="background:URL(https://example.com/a)">Hi', True, False),
        ('<link rel=stylesheet href="https://example.com/a">', True, False),
        ('Hi<div class="gmail_signature"><img src="//example.com/logo"></div>', False, False),
        ('<div class="gmail_signature">Sam</div><img src="//example.com/a">', True, False),
        ('Hi<p style="display:none">more', False, True),
    ],
)
def test_inspect_flags_remote_loads_and_hidden_text(html, loads, hides):
    message = inspect(f"From: a@x.cc\nContent-Type: text/html\n\n{html}".encode())
    assert (message.remote_loads, message.hidden_text) == (loads, hides)


WORDS = st.text(st.characters(categories=["L", "N", "P", "Sm"]) | st.sampled_from(' =?"\\'))
PEOPLE = st.lists(WORDS, max_size=3)


@given(PEOPLE, WORDS, st.lists(WORDS | st.sampled_from([".", "From x", "a \t"])).map("\n".join))
def test_what_is_asked_is_what_is_there(people, subject, body):
    people = [Address(f"p{n}@example.com", name) for n, name in enumerate(people)]
    raw = write(
        to=[str(p) for p in people[:2]],
        bcc=[str(p) for p in people[2:]],
        subject=subject,
        body=body,
    )
    message, other = inspect(raw), by_stdlib(raw)
    assert emails(message.recipients) == emails(people)
    assert (message.subject, message.text) == (subject.strip(), body)
    assert (other["Subject"] or "") == subject.strip()
    assert other.get_body(("plain",)).get_content().replace("\r\n", "\n") == body
    assert max(map(len, raw.split(b"\r\n"))) <= 998


def test_real_mail_can_be_answered_forwarded_and_revised(shared):
    for path in (shared / "mail").glob("*.eml"):
        root = parse_message(path.read_bytes())
        files = tuple(file_of(p, p.data) for p in attachments_of(root))
        parent = Original(root.headers, render(root).full_text, DATE, files)
        parent = replace(parent, html=html_of(root))
        quoted = replace(parent, html=quotable_html(parent.html, str, render(root).links))
        for base in (
            write(reply=quoted, to=["bo@example.org"], body="Zq1"),
            write(forward=parent, body="Zq1"),
        ):
            before, after = inspect(base), seen(base=base, body="Zq2")
            assert after.text == before.text.replace("Zq1", "Zq2"), path.name
            assert after.recipients == before.recipients
            assert seen(base=base, replace=[Edit("Zq1", "Zq2")]).html_text == after.html_text
            assert before.forwards or not before.remote_loads, path.name
        assert {part.data for part in after.files} >= {file.data for file in files}, path.name
        words = html_to_text(re.sub("<title>.*</title>", "", parent.html)).split()
        assert set(words) <= set(after.html_text.split()), path.name


def test_a_callers_html_keeps_harmless_styling_and_attached_pictures():
    html = (
        '<style>td{border:1px solid #999}</style><p style="color:#c00;position:fixed">Due</p>'
        '<table><tr><td>4</td></tr></table><img src="cid:logo.png"><img src="https://x.example/p">'
        '<img src="data:image/gif;base64,R0lGODlh"><script>x()</script>'
    )
    request = ComposeRequest(html=html, files=[File("logo.png", "image/png", b"logo")])
    raw, notes = compose(request, ALIASES)
    message = inspect(raw)
    assert 'style="color:#c00"' in message.html and 'style="border:1px solid #999"' in message.html
    for part in message.files:
        assert f"cid:{part.headers.get('Content-ID').strip('<>')}" in message.html
    assert len(message.files) == 2 and not message.remote_loads
    assert all(kind in notes[0] for kind in ("scripts", "not attached", "some styles"))


def test_nul_and_bel_are_stripped_from_a_subject():
    assert seen(subject="Due\0 now\a").subject == "Due now"


def test_replace_agrees_with_replacing_in_a_string():
    chance, done = random.Random(1), 0

    def words(count):
        pieces = chance.choices(["a", "cc", "dd,", "é.", "x1", "(y)", "<z>"], k=count)
        return "".join(piece + chance.choice("  \n") for piece in pieces)

    for _ in range(150):
        text = words(8).strip()
        start = chance.randrange(len(text))
        old = text[start : chance.randrange(start, len(text)) + 1]
        new = words(chance.randrange(2)) + chance.choice([old, ""]) + words(chance.randrange(2))
        try:
            message = seen(base=write(body=text), replace=[Edit(old, new)])
        except Invalid:
            continue
        done += 1
        wanted = text.replace(old, new)
        assert message.text.split() == wanted.split()
        assert "".join(parse_html(message.html).text().split()) == "".join(wanted.split())
    assert done > 60


def test_replace_across_lines_adds_none():
    edit = Edit("Hi\n\nBye", "Hello\n\nWell, Bye")
    revised = seen(base=write(body="Hi\n\nBye"), replace=[edit])
    assert revised.html == seen(body=edit.new).html
