"""Stated limits hold at their edge."""

import time

import pytest
from support.later import DAY, iso

from mailward.config.model import SendSettings
from mailward.errors import Invalid, NotAllowed
from mailward.policy.label_names import check_label_name
from mailward.policy.recipients import check_recipients
from mailward.policy.times import future_time
from mailward.view.queries import MAX_CHARACTERS, read_query


def test_a_message_has_at_most_100_recipients():
    addresses = [f"p{number}@example.org" for number in range(101)]
    check_recipients(addresses[:100], SendSettings())
    with pytest.raises(NotAllowed, match="at most 100"):
        check_recipients(addresses, SendSettings())


@pytest.mark.parametrize("name", ["Clients//Acme", "x" * 300, "Pay\u202eLater"])
def test_a_label_name_has_no_empty_level_and_is_short_and_visible(name):
    with pytest.raises(Invalid, match="visible characters"):
        check_label_name(name)


def test_a_query_has_a_longest_length():
    assert read_query("x" * MAX_CHARACTERS, None).text_terms
    with pytest.raises(Invalid, match="at most"):
        read_query("x" * (MAX_CHARACTERS + 1), None)


def test_a_time_is_at_most_30_days_ahead():
    assert future_time(iso(time.time() + 29 * DAY), "until", None) > time.time()
    with pytest.raises(Invalid, match="over 30 days"):
        future_time(iso(time.time() + 31 * DAY), "until", None)
