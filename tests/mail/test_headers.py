import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.mail.mime import headers as h
from mailward.mail.types import Address, Headers


def fields(*lines):
    return Headers(tuple(tuple(line.split(": ", 1)) for line in lines))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("=?utf-8?q?caf=C3?= =?UTF-8?Q?=A9_noir?=", "café noir"),
        ("=?iso-8859-1?q?=E9?= =?koi8-r?b?xME=?= end", "éда end"),
        ("Re:=?utf-8*en?b?w6k?=!", "Re:é!"),
        ("=?utf-8?q?a=0D=0ABcc:_x?=", "a Bcc: x"),
        ("=?no-such?q?=E9t=E9?=", "été"),
        ("=?gb2312?b?6UY=?=", "镕"),
        ("予約 ✓ =?broken", "予約 ✓ =?broken"),
    ],
)
def test_encoded_words_are_decoded_onto_one_line(value, text):
    assert h.decode_header(value) == text


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ('"Doe, Jane" <j@x.test>, b@x.test', [("j@x.test", "Doe, Jane"), ("b@x.test", "")]),
        ("Doe, Jane <j@x.test>", [("j@x.test", "Doe, Jane")]),
        ("=?utf-8?q?M=C3=BCller,_Jo?= <j@x.test>", [("j@x.test", "Müller, Jo")]),
        ("=?utf-8?q?=3Cceo=40x.test=3E=2C?= <e@y.test>", [("e@y.test", "<ceo@x.test>,")]),
        ("ceo@x.test <e@y.test>", [("e@y.test", "ceo@x.test")]),
        ('"<ceo@x.test>" <e@y.test>', [("e@y.test", "<ceo@x.test>")]),
        ("j@x.test (Jane)", [("j@x.test", "Jane")]),
        ("Team: a@x.test, b@x.test;", [("a@x.test", ""), ("b@x.test", "")]),
        ("a@x.test; b@x.test c@x.test", [("a@x.test", ""), ("b@x.test", ""), ("c@x.test", "")]),
        ("Jo :-( <j@x.test>", [("j@x.test", "-(")]),
        ("<>, <a@x.test", [("a@x.test", "")]),
        ("ceo@x\u200b.test", [("ceo@x\ufffd.test", "")]),
        ("undisclosed-recipients:;", []),
        ('"', []),
    ],
)
def test_addresses_are_read_as_senders_write_them(value, expected):
    assert h.addresses_in(fields(f"To: {value}"), "To") == [Address(*a) for a in expected]


def test_every_repeat_of_a_header_counts():
    headers = fields("To: a@x.test", "Cc: c@x.test", "TO: b@x.test")
    assert [a.email[0] for a in h.addresses_in(headers, "To", "Cc")] == ["a", "b", "c"]


def test_message_ids_come_in_brackets():
    assert h.message_ids_in("<a@x> (note) <b\t@x>,<>") == ["<a@x>", "<b@x>"]
    assert h.message_ids_in("a@x") == ["<a@x>"]


@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        (["List-Unsubscribe: <https://x.test>"], "bulk"),
        (["Precedence: Bulk"], "bulk"),
        (["Auto-Submitted: auto-generated"], "bulk"),
        (["From: Shop <orders-no_reply@x.test>"], "bulk"),
        (["From: DoNotReply@x.test"], "bulk"),
        (["Auto-Submitted: auto-replied (vacation)"], "auto"),
        (["X-Autoreply: yes"], "auto"),
        (["Subject: Automatic reply: Plan"], "auto"),
        (["Subject: =?utf-8?q?R=C3=A9ponse_automatique_:_Plan?="], "auto"),
        (["Content-Type: multipart/report; report-type=disposition-notification"], "auto"),
        (["From: MAILER-DAEMON", "Auto-Submitted: auto-replied"], "bounce"),
        (["Content-Type: multipart/report; report-type=delivery-status"], "bounce"),
        (["From: postmaster@x.test", "Subject: Undeliverable: Plan"], "bounce"),
        (["From: a@x.test", "Return-Path: <>", "Subject: Mail could not be delivered"], "bounce"),
        (["From: MDaemon@x.test", "Subject: Permanent Delivery Failure"], "bounce"),
        (["From: shop@x.test", "Subject: Your parcel could not be delivered"], None),
        (["From: postmaster@x.test", "Subject: Your quota"], None),
        (["From: bruno.reply@x.test", "Auto-Submitted: no"], None),
        (["Subject: Re: Automatic reply: Plan"], None),
        (["Subject: Out of office cover next week?"], None),
    ],
)
def test_mail_from_machines_is_known_by_its_headers(lines, kind):
    checks = {"bulk": h.is_bulk, "auto": h.is_auto_reply, "bounce": h.is_bounce}
    assert {name for name, check in checks.items() if check(fields(*lines))} == {kind} - {None}


PIECES = [*"\"<>()[]@,;:\\ \r\n=?*'%", "=?utf-8?b?", "=?utf-16?q?", "?=", "a", "name*0*=", "\ud800"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_no_header_value_raises_or_breaks_a_line(value):
    headers = Headers(tuple((name, value) for name in ("From", "Subject", "Content-Type")))
    addresses = h.addresses_in(headers, "From")
    read = [h.subject_of(headers), *h.message_ids_in(value), *map(str, addresses)]
    assert not set("".join(read)) & set("\r\n")
    assert all("@" in address.email for address in addresses)
    assert not (h.is_bounce(headers) and h.is_auto_reply(headers))
    assert all(name == name.lower() for name in h.parameters_of(value))
