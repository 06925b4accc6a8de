"""The phone's origin and the ntfy topic, as people type them."""

import pytest

from mailward.config import SettingsSource
from mailward.errors import Invalid


def settings(home, key, value):
    return SettingsSource(home.config).check(f"{key} = '{value}'")[""]


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        (" https://Laptop.tail1.ts.net/ ", "https://laptop.tail1.ts.net"),
        ("laptop.tail1.ts.net.", "https://laptop.tail1.ts.net"),
        ("https://pc.example:443", "https://pc.example"),
        ("https://bücher.example:8443/", "https://xn--bcher-kva.example:8443"),
    ],
)
def test_an_origin_is_taken_as_a_browser_sends_it(home, typed, origin):
    assert settings(home, "phone.origin", typed).phone.origin == origin


@pytest.mark.parametrize(
    "typed",
    ["", "http://pc.example", "https://pc.example/mail", "100.64.0.1", "https://[::1]", "a.b:0"],
)
def test_an_origin_that_passkeys_cannot_use_is_refused(home, typed):
    with pytest.raises(Invalid, match=r"phone\.origin: should"):
        settings(home, "phone.origin", typed)


@pytest.mark.parametrize(
    "typed",
    [
        "hunter2",
        "https://hunter2.example",
        "http://me:hunter2@ntfy.example/t",
        "https://h:x/hunter2",
    ],
)
def test_a_bad_topic_is_refused_without_being_quoted(home, typed):
    with pytest.raises(Invalid, match=r"notify\.ntfy: should") as refusal:
        settings(home, "notify.ntfy", typed)
    assert "hunter2" not in refusal.value.message


def test_they_cannot_be_set_for_one_account(home):
    with pytest.raises(Invalid, match="only be set for all accounts"):
        settings(home, 'accounts."me@example.com".phone.origin', "https://pc.example")
