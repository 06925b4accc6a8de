"""Guards for mail and files that are seldom met."""

import pytest
from support.lists import newsletter

from mailward.config import Capability
from mailward.mail.types import File
from mailward.policy.capabilities import READONLY, SEND, scopes_to_request
from mailward.view.file_check import Verdict, check_file
from mailward.view.masking import CODE_MASK, find_secrets, mask

pytestmark = pytest.mark.anyio
LINK = "https://go.example.net/x/Zk3q9Xw2Lp7Rt5Vb8Nc1Md4Hs6Jf0Ga"


@pytest.mark.parametrize(
    "offers", ["<https://482913.shop.example/leave>", "<mailto:leave@shop.example?subject=482913>"]
)
async def test_no_way_to_leave_a_list_is_offered_that_spells_its_code(world, box, offers):
    newsletter(box, "shop", offers=offers, body="Your verification code is 482913.")
    newsletter(box, "blog", offers=offers, body="Five ways to fold a napkin.")
    async with world.serve() as assistant:
        rows = (await assistant.triage_mail(view="senders"))["senders"]
    assert ["blog" in row["from"] for row in rows if row.get("unsubscribe")] == [True]


async def test_an_empty_file_holds_no_secret():
    assert await check_file(File("empty.pdf", "application/pdf", b""), "Code") is Verdict.CLEAN


def test_a_login_for_sending_alone_can_also_look_in_sent():
    assert set(scopes_to_request([Capability.SEND])) == {SEND, READONLY}


def test_a_snippet_that_ends_inside_a_password_shows_none_of_it():
    opening = "Welcome to the members' area, where you will find all our guides. " * 2
    snippet = f"{opening}Your password is Xy7$k"
    assert mask(snippet, ["Xy7$kq!9Lm"]) == f"{opening}Your password is {CODE_MASK}"


def test_a_code_is_found_below_hundreds_of_quotations():
    quotes = "".join(f"\n>>> remark {number}\nAgreed." for number in range(520))
    assert "482913" in find_secrets("Re: Hi", f"{quotes}\n>>> Your verification code is 482913.\n")


@pytest.mark.parametrize(
    ("subject", "body", "secret"),
    [
        ("Hello", f"Your account is nearly ready. One step is left to confirm:\n{LINK}", True),
        ("Hello", f"Your account has no password yet. Pick one here:\n{LINK}", True),
        ("Hello", f"Thank you. See your order at {LINK}", False),
    ],
)
def test_an_opaque_link_is_judged_by_the_words_before_it(subject, body, secret):
    assert (LINK not in mask(body, find_secrets(subject, body))) == secret
