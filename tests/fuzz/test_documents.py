"""Whatever a sender writes, reading gives inert text."""

import re
from datetime import UTC, datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mailward.config import Settings
from mailward.errors import Invalid
from mailward.mail.addresses import parse_address, parse_address_header, salvage
from mailward.mail.html import visible_html
from mailward.mail.mime.headers import addresses_in
from mailward.mail.mime.parser import parse_message
from mailward.mail.reading import notes
from mailward.mail.reading.invitations import events_in
from mailward.mail.text import visible
from mailward.mail.types import Headers, Message
from mailward.view.redactor import Redactor
from mailward.view.safe import SafeMessage


def made_of(*pieces, most=25):
    piece = st.sampled_from(pieces)
    return st.lists(st.one_of(piece, piece, piece, st.text(max_size=2)), max_size=most).map("".join)


HTML = made_of(
    *("<p>", "</p>", "<b>", "</b>", "<br>", "<pre>", "</pre>", "<h1>", "<li>", "<blockquote>"),
    *("<table>", "</table>", "<tr>", "<td>", "<th colspan=", "<ol start=", "<s>", "<title>"),
    *(
        '<a href="https://a.example/',
        '<a href="//[',
        "</a>",
        '<div style="',
        "font-size:",
        "color:",
    ),
    *("rgb(", "#", "opacity:", "1e999", "-1", "²", "9" * 30, "px", "%", '">', ">", "<style>"),
    *("</style>", "@media", "{", "}", "!", "[", "](", ")", "&lt;", "img ", "&#x200b;", "&#xd800;"),
    *("<!--", "-->", "<svg>", "<select>", "<textarea>", "word", "b.example", " "),
)
CALENDAR = made_of(
    *("BEGIN:VEVENT\n", "END:VEVENT\n", "BEGIN:VALARM\n", "\nDTSTART", "\nDTEND", "\nATTENDEE"),
    *("\nSUMMARY", "\nDESCRIPTION", ";TZID=", ";VALUE=DATE", ";CN=", ":", '"', "\\n", "\n ", "!["),
    *(":00010101", ":99991231", ":20260230", "T250000", "T093000Z", "mailto:", "\n"),
).map("BEGIN:VCALENDAR\nBEGIN:VEVENT\n{}\nEND:VEVENT\n".format)
TYPES = [
    *("text/plain", "text/plain; format=flowed; delsp=yes", "text/html", "text/calendar"),
    *("message/delivery-status", "text/rfc822-headers", "image/png; name=a", "", "multipart/mixed"),
]
LABELS = ["", "; charset=utf-16", "; charset=iso-2022-jp", "; charset=replacement", "; charset*=é"]
ENCODINGS = ["8bit", "8bit", "base64", "quoted-printable", "x-uuencode"]
LEAVES = st.builds(
    "Content-Type: {}{}\nContent-Transfer-Encoding: {}\n\n{}".format,
    *map(st.sampled_from, (TYPES, LABELS, ENCODINGS)),
    HTML | CALENDAR | made_of("> ", "\n", " \n", "On Monday, Ana wrote:", "From: a", "!", "[", "="),
)
ADDRESSES = made_of(
    *'@<>",;:\\()[]. ', "a@b.example", "=?utf-8?q?", "=40", "=0A", "?=", "ß", most=9
)


def multipart(kind, children):
    boundary = f"b{sum(map(len, children))}x"
    parts = "".join(f"--{boundary}\n{child}\n" for child in children)
    return f"Content-Type: multipart/{kind}; boundary={boundary}\n\n{parts}--{boundary}--\n"


def containers(parts):
    kinds = st.sampled_from(["mixed", "alternative", "related", "report", "signed", "digest"])
    enclosed = parts.map("Content-Type: message/rfc822\n\nSubject: Re: a\n{}".format)
    return enclosed | st.builds(multipart, kinds, st.lists(parts, max_size=3))


def check_inert(raw):
    """All that the model would be shown of this message."""
    root = parse_message(raw.encode())
    message = Message("1", "1", frozenset(), datetime.now(UTC), root.headers, root=root)
    shown = SafeMessage(message, Redactor(Settings, own=None))
    assert notes.UNREADABLE not in shown.notes
    for text in (shown.text, shown.full_text, shown.snippet, *shown.notes):
        text.encode()
        assert not re.search(r"!\[|<(?i:img)[\s/]", f"{text}\n")
        assert visible(text) == text


@given(st.recursive(LEAVES, containers, max_leaves=5))
@example(multipart("mixed", ["\n<img", "\nsrc=https://example.net/pixel>"]))
def test_any_tree_of_parts_reads_as_inert_text(raw):
    check_inert(f"Subject: Re: a\n{raw}")


@given(HTML)
@example("&lt;img ")
def test_any_html_reads_as_inert_text(html):
    for page in (html, visible_html(html)):
        check_inert(f"Content-Type: text/html; charset=utf-8\n\n{page}")


@given(CALENDAR)
def test_any_calendar_gives_no_more_events_than_it_opens(calendar):
    assert len(events_in(calendar)) <= calendar.upper().count("BEGIN:VEVENT")


@given(ADDRESSES)
def test_an_address_as_shown_can_be_handed_back_as_the_same_recipient(value):
    for address in addresses_in(Headers((("From", value),)), "From"):
        assert "\n" not in str(address)
        if usable := salvage(address):
            assert parse_address(str(usable)).email == usable.email


@given(ADDRESSES)
def test_the_strict_and_the_lenient_parser_agree_on_who_is_meant(value):
    try:
        strict = parse_address_header(value)
    except Invalid:
        return
    lenient = map(salvage, addresses_in(Headers((("To", value),)), "To"))
    assert [each and each.email for each in lenient] == [each.email for each in strict]


def test_a_header_of_unclosed_quotes_is_refused_in_one_pass():
    """Looking for each quote's end would outlast the suite's timeout."""
    with pytest.raises(Invalid):
        parse_address_header('\\"' * 500_000)
