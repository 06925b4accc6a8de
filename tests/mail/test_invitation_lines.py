"""The content lines of a calendar, as an invitation's summary shows them."""

from zoneinfo import ZoneInfo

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


SYDNEY = ZoneInfo("Australia/Sydney")
DEFINED = """BEGIN:VTIMEZONE
TZID:Customized Time Zone
BEGIN:STANDARD
DTSTART:16010101T030000
TZOFFSETTO:+0100
RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU;BYMONTH=10
END:STANDARD
BEGIN:DAYLIGHT
DTSTART:16010101T020000
TZOFFSETTO:+0200
RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU;BYMONTH=3
END:DAYLIGHT
END:VTIMEZONE"""


def summary(lines, method="REQUEST", zones=DEFINED):
    calendar = f"METHOD:{method}\nBEGIN:VEVENT\n{lines}\nEND:VEVENT\n{zones}"
    return events_in(calendar, SYDNEY)[0].summary()


@pytest.mark.parametrize(
    ("lines", "when"),
    [
        ("DTSTART:20270112T230000Z\nDTEND:20270113T000000Z", "2027-01-13 10:00 to 11:00"),
        ("DTSTART:20270112T230000Z\nDURATION:PT90M", "2027-01-13 10:00 to 11:30"),
        ("DTSTART;TZID=Europe/Berlin:20270121T090000", "2027-01-21 19:00"),
        ("DTSTART;TZID=/mozilla.org/20050126_1/Europe/Berlin:20270121T090000", "2027-01-21 19:00"),
        ("DTSTART;TZID=W. Europe Standard Time:20270121T090000", "2027-01-21 19:00"),
        ('DTSTART;TZID="Customized Time Zone":20270327T090000', "2027-03-27 19:00"),
        ('DTSTART;TZID="Customized Time Zone":20270328T090000', "2027-03-28 18:00"),
    ],
)
def test_times_are_in_the_owners_zone(lines, when):
    assert f"When: {when} (Australia/Sydney)" in summary(lines)


def test_a_zone_is_defined_for_its_own_file_only_and_cannot_run_for_ever():
    start = "DTSTART;TZID=Customized Time Zone:20270121T090000"
    assert "19:00" in summary(start)
    assert "09:00 (Customized Time Zone, an unknown zone)" in summary(start, zones="")
    assert "2027-01-21" in summary(start, zones=DEFINED.replace("YEARLY", "SECONDLY"))


@pytest.mark.parametrize(
    ("method", "lines", "shown"),
    [
        (
            "REQUEST",
            "RECURRENCE-ID:20270119T080000Z",
            "replaces the occurrence of 2027-01-19 19:00 only",
        ),
        (
            "CANCEL",
            "RECURRENCE-ID;VALUE=DATE:20270119",
            "cancels the occurrence of 2027-01-19 only",
        ),
        ("CANCEL", "RECURRENCE-ID;RANGE=THISANDFUTURE:20270119", "and all that follow"),
        (
            "REQUEST",
            "EXDATE:20270119T080000Z,20270126T080000Z",
            "Except on: 2027-01-19 19:00, 2027-01-26 19:00",
        ),
        (
            "REQUEST",
            "DTSTART:20270112T230000Z\nRRULE:FREQ=WEEKLY;BYDAY=TU",
            "BYDAY=TU, from 2027-01-12 23:00 in UTC",
        ),
        ("REPLY", "COMMENT:Late\\, sorry", "Comment: Late, sorry"),
        ("REPLY", 'ATTENDEE;X-RESPONSE-COMMENT="On leave":mailto:j@x.org', "Comment: On leave"),
    ],
)
def test_exceptions_and_comments_are_told(method, lines, shown):
    assert shown in summary(lines, method)
