import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.admin.doctor.findings import Finding, Status
from mailward.admin.doctor.redaction import Redactor
from mailward.auth.accounts import Account
from mailward.errors import Invalid
from mailward.home import Home


def shown(message, labels=(), files=()):
    account = Account("zoe@ruiz.example", "imap", host="mail.ruiz.example")
    redactor = Redactor(Home.locate(), [account], labels, files)
    return redactor.finding(Finding.of("login", Invalid(message))).message


@pytest.mark.parametrize(
    ("message", "safe"),
    [
        ("IMAP is off for Zoe.O'Hara+x@Ruiz.example.", "IMAP is off for Z***@r***."),
        ("mail.ruiz.example:993 cannot be reached", "***:993 cannot be reached"),
        ("Google's and the owner's 'draft' scope", "Google's and the owner's 'draft' scope"),
        ('Set secrets = "file". It\'s "easy".', 'Set secrets = "file". It\'s "easy".'),
        ('accounts."Zoe Ruiz": no table', 'accounts."***": no table'),
        ("should be 'file'; expected ']'", "should be 'file'; expected ']'"),
        ("project 123456789012 is off", "project *** is off"),
        ("Run `mailward settle 4143864415d0`.", "Run `mailward settle 4143864415d0`."),
        ("bad ya29.a0-Af_b and 1//0gAb-c", "bad *** and ***"),
        (r"C:\Users\zoe\x and /Users/zoe/x", r"~\x and ~/x"),
        ("Unknown Mailbox: clients/ACME", "Unknown Mailbox: ***"),
    ],
)
def test_what_identifies_goes_and_what_explains_stays(message, safe):
    assert shown(message, labels=["Clients/Acme"]) == safe


@given(st.text(max_size=30))
def test_no_quoted_value_survives(value):
    assert shown(f"Google's list has no {'Q' + value!r}. It's gone.") == (
        "Google's list has no '***'. It's gone."
    )


def test_a_clients_file_outside_the_profile_keeps_only_its_name():
    file = Path("/srv/zoe/codex/config.toml")
    assert shown(f"{file} is read-only", files=[file]) == "config.toml is read-only"


def test_a_label_does_not_garble_the_checks_own_words():
    finding = Finding("login", Status.OK, "The login works.")
    assert Redactor(Home.locate(), labels=["login"]).finding(finding) == finding


@pytest.mark.skipif(sys.platform == "win32", reason="links")
def test_a_file_that_links_out_of_the_profile_keeps_only_its_name(tmp_path):
    link, target = Path.home() / "mcp.json", tmp_path.resolve() / "zoe" / "cursor.json"
    link.symlink_to(target)
    assert shown(f"{target} is read-only", files=[link]) == "cursor.json is read-only"
