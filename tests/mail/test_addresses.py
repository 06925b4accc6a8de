from email.utils import getaddresses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.errors import Invalid
from mailward.mail.addresses import mailbox_key, parse_address
from mailward.mail.types import Address


@pytest.mark.parametrize(
    ("text", "email", "name"),
    [
        ("  Ana@Example.COM ", "Ana@example.com", ""),
        ("<ana@example.com>", "ana@example.com", ""),
        ("Dr. Ana O'Neil <o'neil+x@example.com>", "o'neil+x@example.com", "Dr. Ana O'Neil"),
        ('"Lima, Ana \\"A\\"" <ana@example.com>', "ana@example.com", 'Lima, Ana "A"'),
        ("Ana (Sales) <ana@example.com>", "ana@example.com", "Ana (Sales)"),
        ("山田 太郎 <taro@例え.example>", "taro@xn--r8jz45g.example", "山田 太郎"),
        ("a@straße.example", "a@xn--strae-oqa.example", ""),
        ('"boss@example.com" <x@example.org>', "x@example.org", "boss@example.com"),
        ("A\u202ena <ana@example.com>", "ana@example.com", "Ana"),
    ],
)
def test_reads_an_address_as_typed(text, email, name):
    assert parse_address(text) == Address(email, name)


@pytest.mark.parametrize(
    "text",
    [
        *("", "ana", "ana@", "@example.com", "ana@localhost", "a..b@example.com", "a@[127.0.0.1]"),
        *("a@example.com, b@example.com", "a@example.com b@example.com", "All: a@example.com;"),
        *("a@example.com <b@example.com>", "<a@example.com> <b@example.com>", "a@b@example.com"),
        *("A <a@example.com", '"A <a@example.com>', "a@example.com (b@example.org)", "a@1.2.3.4"),
        *("a%example.org@example.com", '"a@example.org"@example.com', "=?utf-8?q?a?=@example.com"),
        *("аna@example.com", "a@exa\u200bmple.com", "a@-example.com", "a@example.com.", "a" * 2000),
        *(f"a@example.com{end}" for end in "\r\n\x0b\x0c\x1c\x85\u2028\u2029\0\ud800"),
    ],
    ids=lambda text: ascii(text)[:40],
)
def test_refuses_anything_else(text):
    with pytest.raises(Invalid):
        parse_address(text)


def test_spellings_of_one_mailbox_share_a_key():
    assert mailbox_key(Address("S.am+x@googlemail.com")) == mailbox_key(Address("sam@gmail.com"))
    assert mailbox_key(Address("s.am@example.com")) != mailbox_key(Address("sam@example.com"))


@given(st.text('ab é@<>",;:\\().[]', max_size=12), st.sampled_from(["{} <a@b.cc>", "{}a@b.cc"]))
def test_what_is_accepted_round_trips_and_reads_the_same_elsewhere(noise, form):
    try:
        address = parse_address(form.format(noise))
    except Invalid:
        return
    assert parse_address(str(address)) == address
    assert [email for _, email in getaddresses([str(address)])] == [address.email]
