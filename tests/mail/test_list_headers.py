import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.lists import list_headers

from mailward.mail.reading.list_headers import Mailto, ways_to_leave
from mailward.mail.types import Headers

URL = "https://t.sender.example/u/a,b(c)?x=1"
GOOD = list_headers("shop", f"<{URL}>")
VERDICT, SIGNATURE, *LIST = GOOD
START = VERDICT[1].partition("header.b=")[2][:8]


def ways(fields, trusted=True):
    return ways_to_leave(Headers(tuple(fields)), trusted)


def offering(value):
    return ways(list_headers("shop", value))


def changed(field, old, new):
    return field[0], field[1].replace(old, new)


@pytest.mark.parametrize(
    "value",
    [
        f"<{URL}>",
        f"(best) <mailto:a@shop.example> (or) ,\t<{URL[:20]} {URL[20:]}> trailing",
        f"<http://old.example/u>, <{URL}>",
        f"=?us-ascii?Q?<{URL.replace('=', '=3D').replace('?', '=3F')}>?=",
    ],
)
def test_a_signed_https_address_is_one_click_whatever_its_host(value):
    found = offering(value)
    assert (found.one_click, found.link.url, found.signer) == (True, URL, "shop.example")


def test_a_quoted_start_and_a_folded_signature_still_match():
    verdict = changed(VERDICT, START, '"ab/de+gh" (a comment; dkim=fail)')
    signature = changed(changed(SIGNATURE, START, "ab/d e+gh"), "list-unsub", " List-Unsub")
    assert ways([verdict, signature, *LIST]).one_click


@pytest.mark.parametrize(
    "fields",
    [
        list_headers("shop", f"<{URL}>", ("list-unsubscribe",)),
        list_headers("shop", f"<{URL}>", ("list-unsubscribe-post",)),
        GOOD[1:],
        GOOD[:3],
        [changed(VERDICT, "mx.google.com", "mx.shop.example"), SIGNATURE, *LIST],
        [changed(VERDICT, "dkim=pass", "dkim=fail"), *GOOD],
        [
            ("Authentication-Results", f'mx.google.com; spf=pass smtp.mailfrom="{VERDICT[1]}"'),
            *GOOD,
        ],
        [VERDICT, SIGNATURE, changed(SIGNATURE, ":list-unsubscribe-post", ""), *LIST],
        [VERDICT, changed(SIGNATURE, "d=shop", "d=other"), *LIST],
        [VERDICT, changed(SIGNATURE, START, START.swapcase()), *LIST],
        [("List-Unsubscribe", "<https://added.example/u>"), *GOOD],
        [*GOOD[:3], ("List-Unsubscribe-Post", "List-Unsubscribe=Yes")],
    ],
)
def test_one_click_needs_one_passing_signature_over_both_headers(fields):
    assert (ways(fields).one_click, bool(ways(fields).link)) == (False, True)


def test_a_verdict_counts_only_where_google_received_the_mail():
    assert (ways(GOOD).one_click, ways(GOOD, trusted=False).one_click) == (True, False)


@pytest.mark.parametrize("url", ["http://shop.example/u", "https://shop.example:8443/u"])
def test_plain_http_and_other_ports_are_only_links(url):
    assert (offering(f"<{url}>").one_click, offering(f"<{url}>").link.url) == (False, url)


@pytest.mark.parametrize(
    "value",
    [
        *("<https://192.0.2.1/u>", "<https://[2001:db8::1]/u>", "<https://0x7f.1/u>"),
        *("<https://shop.example@evil.example/>", "<https://evil.example\\@shop.example/>"),
        *("<https://intranet/u>", "<javascript:alert(1)>", "https://shop.example/u"),
        *("<https://ſhop.example/>", f"junk, <{URL}>", f"<ftp://a.example/> <{URL}>"),
    ],
)
def test_an_address_that_is_not_plain_is_no_way_at_all(value):
    assert offering(value).link is None


def test_a_mailto_keeps_one_recipient_a_subject_and_a_body():
    value = "<mailto:a+b@shop.example?cc=x@y.example&Subject=leave+me%20now&to=z@y.example&body=1>"
    assert offering(value).mailto == Mailto("a+b@shop.example", "leave+me now", "1")


@pytest.mark.parametrize(
    "rest",
    [",b@y.example", "%0ABcc:b@y.example", "?subject=a%0D%0ABcc:b@y.example", "?body=" + "x" * 501],
)
def test_a_mailto_that_does_more_is_dropped(rest):
    assert offering(f"<mailto:a@shop.example{rest}>").mailto is None


@given(st.text())
def test_no_address_can_break_out_of_a_request_line(rest):
    link = offering(f"<https://shop.example/{rest}>").link
    assert link is None or all("!" <= character <= "~" for character in link.path + link.host)
