"""The content lines of a calendar, as an invitation's summary shows them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.mail.reading.invitations import events_in


def event_with(line):
    return events_in(f"BEGIN:VEVENT\r\n{line}\r\nLOCATION:Pier 4\r\nEND:VEVENT\r\n")[0]


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        (
            'ATTENDEE;CN="Doe; J: x";PARTSTAT=ACCEPTED:mailto:j@x.org',
            "Doe; J: x <j@x.org> (accepted)",
        ),
        ("ATTENDEE;CN=Doe, J:mailto:j@x.org", "Doe, J <j@x.org>"),
        (r"ATTENDEE;CN=Doe\, J\; x:mailto:j@x.org", "Doe, J; x <j@x.org>"),
        ("attendee; cn = J ^'Jo^' Doe :MAILTO:j@x.org", 'J "Jo" Doe <j@x.org>'),
        ("ATTENDEE;CN=J\r\n  Doe:mailto:j@x.org", "J Doe <j@x.org>"),
    ],
)
def test_parameters_may_be_quoted_escaped_or_folded(line, shown):
    assert event_with(line).summary().splitlines()[-1] == f"Attendees: {shown}"


def test_a_value_is_unescaped_once():
    assert event_with(r"DESCRIPTION:a\nb\, c\; d\\n: e\q").description == "a\nb, c; d\\n: e\\q"


@given(st.text('A;=":\\^, \tn', max_size=30))
def test_a_damaged_line_costs_no_other(rest):
    assert event_with("X" + rest).summary() == "Event: (no title)\nWhere: Pier 4"
