"""The query reader against the practice mailbox's own, which shares no code with it."""

import time
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.errors import Invalid
from mailward.mail.query import parse, render
from mailward.practice.errors import Refusal
from mailward.practice.mailbox import Mailbox
from mailward.view.queries import QueryScope, query_value, read_query

CODE, OTHER = "739184", "739185"
PIECES = [
    *'(){}"-+: .@|/“',
    *(" ", " ", " OR ", " AND ", " AROUND ", CODE, CODE, CODE, "code", "inbox", "x", "2026/01/02"),
    *("from:", "to:", "label:", "in:", "is:", "has:", "after:", "larger:", "newer_than:", "list:"),
    *("rfc822msgid:", "filename:", "category:", "subject:", "in:inbox", "from:a@example.org"),
]
QUERIES = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)


def mailbox_with(code):
    box = Mailbox("me@example.com")
    text = f"x code {code} inbox"
    box.receive(f"{text} <a@example.org>", subject=text, body=text, received=time.time() - 9)
    box.receive("b@example.org", subject=text, body=text, labels=[])
    return box


@pytest.fixture(scope="module")
def boxes():
    return mailbox_with(CODE), mailbox_with(OTHER)


def senders(box, text):
    try:
        return [message.header("From")[-14:] for message in box.search(text)]
    except Refusal:
        return []


def accepted(text):
    try:
        return read_query(text, UTC)
    except Invalid:
        return None


@given(QUERIES)
def test_a_query_that_is_not_sifted_for_codes_cannot_depend_on_one(boxes, text):
    search = accepted(text)
    if search and search.reach < QueryScope.DIGITS:
        assert senders(boxes[0], search.text) == senders(boxes[1], search.text)


@given(QUERIES)
def test_no_query_undoes_the_terms_that_are_put_before_it(boxes, text):
    if search := accepted(text):
        assert senders(boxes[0], search.narrowed("from:nobody").text) == []


@given(QUERIES | st.text())
def test_reading_a_query_twice_changes_nothing(text):
    if search := accepted(text):
        again = read_query(search.text, UTC)
        assert (again.text, again.reach) == (search.text, search.reach)


@given(QUERIES | st.text(max_size=50))
def test_a_value_out_of_a_mail_stays_one_term(boxes, text):
    search = read_query(f"from:{query_value(text)} in:inbox", UTC)
    assert not search.spam_and_trash and not search.names_a_day
    assert "b@example.org" not in senders(boxes[0], search.text)


@given(QUERIES | st.text())
def test_what_is_sent_parses_to_the_tree_that_was_judged(text):
    if accepted(text):
        assert parse(render(parse(text))) == parse(text)


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("from: ana", "from:ana"),
        ("From:(a|b) -(-c)", "(from:a OR from:b) c"),
        ("{a b} +c “d e”", '(a OR b) "c" "d e"'),
        ("Re: Invoice - March, note: 10:30", '"Re:" Invoice March, "note:" "10:30"'),
        ("a AROUND 3 b", "a AROUND 3 b"),
    ],
)
def test_a_query_is_sent_in_one_plain_form(typed, sent):
    assert read_query(typed, UTC).text == sent


@pytest.mark.parametrize("text", ["()", "(OR a)", "a OR", "subject:", "(a}", "(" * 40 + ")" * 40])
def test_a_query_with_a_part_missing_is_refused(text):
    assert accepted(text) is None
