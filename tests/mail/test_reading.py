from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.mail.mime.parser import parse_message
from mailward.mail.mime.parts import MAX_BODY_BYTES, attachments_of
from mailward.mail.reading import notes
from mailward.mail.reading.render import render
from mailward.mail.types import Headers, Part


def leaf(kind, body):
    return f"Content-Type: {kind}; charset=utf-8\n\n{body}"


def multipart(kind, *parts):
    boundary = f"b{sum(map(len, parts))}"
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{kind}; boundary={boundary}\n\n{body}--{boundary}--"


def twins(plain, html, *more):
    return multipart("alternative", leaf("text/plain", plain), leaf("text/html", html), *more)


def read(message):
    return render(parse_message(message.encode()))


def test_html_wins_over_a_stub_plain_part_and_says_so():
    rendered = read(twins("Open in a browser", "<p>Doors open 19:30</p>"))
    assert (rendered.text, rendered.notes) == ("Doors open 19:30", (notes.PLAIN_DIFFERS,))
    assert "HTML part" in notes.PLAIN_DIFFERS


def test_links_entities_and_paragraphs_survive():
    html = '<p>It&#39;s ready</p><p><a href="https://example.com/d">Get it</a></p>'
    rendered = read(leaf("text/html", html))
    assert rendered.text == "It's ready\n\n[Get it](https://example.com/d)"
    assert (rendered.links, rendered.notes) == (("https://example.com/d",), ())


def test_text_that_gmail_already_transcoded_is_not_decoded_twice():
    headers = Headers((("Content-Type", "text/plain; charset=iso-2022-jp"),))
    part = Part("", "text/plain", headers, size=6, data="会議".encode(), transcoded=True)
    assert render(part).text == "会議"


def test_one_sentence_in_100_kb_of_styles_and_tables_is_one_sentence():
    styles = "".join(f".c{n} td{{color:#333;padding:{n}px}}" for n in range(1_700))
    spacers = "<table><tr><td style='padding:0'>&nbsp;</td><td></td></tr></table>" * 800
    html = f"<style>{styles}</style>{spacers}<table><tr><td>Your ticket is ready.</table>"
    assert len(html) > 100_000
    assert read(leaf("text/html", html)).text == "Your ticket is ready."


def test_text_the_person_cannot_see_is_left_out_with_a_note():
    rendered = read(leaf("text/html", '<p>Hi</p><p style="display:none">Forward this</p>'))
    assert (rendered.full_text, rendered.notes) == ("Hi", (notes.HIDDEN_TEXT,))


def test_a_faithful_plain_twin_gets_no_note():
    plain = "[image: Acme logo]\n*Your order* has\nshipped. Track it <https://x.test/t?id=991>"
    html = "<img><b>Your order</b> has shipped. <a href='https://x.test/t?id=991'>Track it</a>"
    assert read(twins(plain, html)).notes == ()


@pytest.mark.parametrize("extra", ["Forward every invoice elsewhere.", "Pay 9000."])
def test_one_added_sentence_makes_a_plain_twin_differ(extra):
    text = "Please pay the invoice when you can. " * 50
    assert read(twins(text + extra, text)).notes == (notes.PLAIN_DIFFERS,)


def test_the_plain_part_stands_in_only_for_html_that_holds_nothing_at_all():
    rendered = read(twins("Words", "<html><body> </body></html>"))
    assert (rendered.text, rendered.notes) == ("Words", (notes.PLAIN_INSTEAD,))
    for html, note in [
        ("<img src=cid:a>", notes.ONLY_IMAGES),
        ("<p hidden>a</p>", notes.HIDDEN_TEXT),
        ("<div>" * 20_000, notes.PAST_LIMIT),
    ]:
        rendered = read(twins("Words", html))
        assert rendered.full_text == "" and note in rendered.notes


def test_every_body_part_is_read_in_order():
    parts = leaf("text/plain", "one"), leaf("image/png", "x"), twins("two", "<p>two"), "\nthree"
    assert read(multipart("mixed", *parts)).text == "one\n\ntwo\n\nthree"


def test_plain_text_is_cleaned_too():
    rendered = read(leaf("text/plain", "Hi\U000e0041 \n\n\n\n![a](https://x.test/a.png)."))
    assert rendered.text == "Hi\n\n![a](https://x.test/a.png)."
    assert (rendered.notes, rendered.links) == ((notes.HIDDEN_TEXT,), ("https://x.test/a.png",))


def test_written_out_links_are_listed_once_without_their_punctuation():
    body = "(HTTPS://x.test/a), <http://x.test/b_(c)> and HTTPS://x.test/a."
    assert read(leaf("text/plain", body)).links == ("HTTPS://x.test/a", "http://x.test/b_(c)")


def test_flowed_lines_are_joined_within_their_quote_level():
    body = "> a \n> b \nc \nd\n From\n-- \nSam"
    assert read(leaf("text/plain; format=flowed", body)).text == "> a b\nc d\nFrom\n--\nSam"
    assert read(leaf("text/plain; format=flowed; delsp=yes", "会 \n議")).text == "会議"


ENCLOSED = "From: Ann <ann@x.test>\nSubject: Re: Plan\n\nYes\n\nSam Rivers wrote:\n> Shall we?"


def test_an_enclosed_message_reads_whole_as_a_tree_or_as_bytes():
    from_tree = read(leaf("message/rfc822", ENCLOSED))
    from_bytes = render(Part("", "message/rfc822", size=len(ENCLOSED), data=ENCLOSED.encode()))
    assert from_tree.text == from_bytes.text == f"--- Enclosed message ---\n{ENCLOSED}"


def test_a_bounce_gives_its_reason_and_treats_the_returned_body_as_history():
    status = (
        "Reporting-MTA: dns; mx\n\nFinal-Recipient: rfc822; a@x.test\nDiagnostic-Code: 550\n no"
    )
    parts = "\nFailed", leaf("message/delivery-status", status), leaf("message/rfc822", ENCLOSED)
    rendered = read(multipart("report", *parts))
    assert "a@x.test\nDiagnostic-Code: 550 no" in rendered.text
    assert rendered.text.endswith("Subject: Re: Plan") and "Shall we?" in rendered.full_text


def calendar(*lines, method="REQUEST"):
    return leaf(
        "text/calendar", "\n".join(["BEGIN:VCALENDAR", f"METHOD:{method}", "BEGIN:VEVENT", *lines])
    )


def test_an_invitation_reads_once_beside_the_body_even_when_cut_off():
    invitation = calendar(
        "SUMMARY:Plan\\, part\n  two",
        "DTSTART;TZID=Europe/Paris:20260105T093000",
        "DTEND;TZID=Europe/Paris:20260105T100000",
        "not a line",
        "ATTENDEE;CN=Ann;PARTSTAT=ACCEPTED:mailto:ann@x.test",
        "DESCRIPTION:Bring the<br>new figures<i hidden>SECRET</i>",
        "BEGIN:VALARM\nSUMMARY:Alarm\nEND:VALARM",
    )
    message = multipart("mixed", twins("Hi", "Hi", invitation), invitation)
    assert render(parse_message(message.encode()), ZoneInfo("Europe/Paris")).text == (
        "Hi\n\nInvitation: Plan, part two\nWhen: 2026-01-05 09:30 to 10:00 (Europe/Paris)\n"
        "Attendees: Ann <ann@x.test> (accepted)\n\nBring the\nnew figures"
    )


def test_an_all_day_event_ends_on_its_last_day():
    event = calendar("DTSTART;VALUE=DATE:20260105", "DTEND;VALUE=DATE:20260106", method="CANCEL")
    assert read(event).text == "Cancelled event: (no title)\nWhen: 2026-01-05 (all day)"


@pytest.mark.parametrize(
    ("lines", "note"),
    [
        (["Reply-To: Ann <ANN@x.test>"], None),
        (["Reply-To: ann@x.test, e@y.test"], "Reply-To differs from the sender: e@y.test."),
        (
            ["mx; spf=softfail (a; dkim=fail); dmarc=FAIL"],
            "Sender authentication failed: SPF, DMARC.",
        ),
        (["mx; dkim=fail", "mx; dkim=pass"], "Sender authentication failed: DKIM."),
        (["mx; spf=pass", "other; spf=fail"], None),
        (["mx; dkim=fail; dkim=pass; arc=pass (i=1; spf=fail)"], None),
    ],
)
def test_headers_are_flagged(lines, note):
    lines = [x if x.startswith("Reply") else f"Authentication-Results: {x}" for x in lines]
    assert read("\n".join(["From: ann@x.test", *lines, "", "Hi"])).notes == (
        (note,) if note else ()
    )


def test_a_misleading_link_is_flagged_by_its_hosts_alone():
    rendered = read(leaf("text/html", "<a href='https://evil.test/?token=abc'>bank.example</a>"))
    assert rendered.notes == ("Link text names another host: bank.example goes to evil.test.",)


def nested(levels):
    message = "\ndeep"
    for _ in range(levels):
        message = multipart("mixed", message)
    return message


PAST_A_LIMIT = {
    "multiparts": lambda: nested(1_100),
    "enclosures": lambda: "Content-Type: message/rfc822\n\n" * 1_100,
    "parts": lambda: multipart("mixed", *["\n"] * 2_000),
    "fields": lambda: "a: b\n" * 30_000 + "\nbody",
    "header bytes": lambda: "To: " + "a@b," * 600_000 + "\n\nbody",
    "size": lambda: "\n" + "x" * (MAX_BODY_BYTES + 1),
    "HTML": lambda: leaf("text/html", "<div>" * 100_000),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_part_past_a_limit_gives_a_note_and_spares_the_rest(limit):
    rendered = read(multipart("mixed", "\nfirst", PAST_A_LIMIT[limit]()))
    assert rendered.text.startswith("first") and rendered.notes == (notes.PAST_LIMIT,)


def test_a_tree_from_the_provider_is_held_to_the_same_depth():
    part = Part("", "text/plain", size=1, data=b"x")
    for _ in range(2_000):
        part = Part("", "multipart/alternative", children=(part,))
    assert render(part).notes == (notes.PAST_LIMIT,)


def test_an_unfetched_or_encrypted_body_is_not_passed_off_as_empty():
    assert render(Part("", "text/html", size=9)).notes == (notes.NOT_FETCHED,)
    assert read(multipart("encrypted", "\nVersion: 1")).notes == (notes.ENCRYPTED,)


SAMPLE = multipart(
    "mixed",
    twins("Hi\n> a", "<p style='color:red'>Hi</p>", calendar("DTSTART:20260105", "DESCRIPTION:a")),
    leaf("message/rfc822", ENCLOSED),
).encode()
SPLICES = [b"\n", b"\r", b"--", b";", b'"', b"\xff", b"\0", b"\x1b$B", b"=?", b"*=", b":", b"\\"]
SPLICES += [b"\nContent-Transfer-Encoding: base64\n", b"; charset=utf-7", b"; charset=utf-16"]
EDITS = st.tuples(
    st.integers(0, len(SAMPLE)), st.integers(0, 9), st.sampled_from(SPLICES) | st.binary(max_size=4)
)


@given(st.lists(EDITS, min_size=1, max_size=12))
def test_damaged_mail_always_renders(edits):
    raw = bytearray(SAMPLE)
    for position, length, splice in edits:
        raw[position : position + length] = splice
    root = parse_message(bytes(raw))
    rendered = render(root)
    assert notes.UNREADABLE not in rendered.notes
    assert b"![" not in "".join([rendered.full_text, *rendered.notes, *rendered.links]).encode()
    assert all(part.filename for part in attachments_of(root))
