"""Changes on Google's hosted server, where each message costs requests of a daily allowance."""

import pytest
from support.organizing import approved, ids, review_of, snapshot

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def account(world, google, box):
    world.connect(box, via="hosted")
    google.hosted.of(box).allow_reading()
    return google.hosted.of(box)


async def requests_left(assistant):
    return (await assistant.mailbox_status())["google_quota"]["requests_left_today"]


async def test_a_bulk_change_says_what_it_costs_before_it_starts(world, box):
    box.fill(30)
    world.configure(mask_codes=False)  # or what is left is rounded
    before = snapshot(box)
    async with world.serve() as assistant:
        plan = await assistant.organize_mail(query="in:inbox", actions=["star"])
        assert (plan["state"], snapshot(box)) == ("planned", before)
        assert "change_id" in plan["hint"]
        assert (await assistant.organize_mail(change_id=plan["change_id"]))["changed"] == 30
        quota = plan["google_quota"]
        spent = quota["requests_left_today"] - await requests_left(assistant)
        assert 30 < spent <= quota["requests_needed"] == 280
        await assistant.undo_change(change_id=plan["change_id"])
    assert snapshot(box) == before


async def test_the_owner_is_told_the_cost_too(world, box):
    box.fill(3)
    async with world.serve() as assistant:
        waiting = await assistant.organize_mail(query="in:inbox", actions=["archive"])
        assert "about 118 of" in (await review_of(world, waiting)).details[-1]
        assert (await approved(world, assistant, waiting))["changed"] == 3


async def test_a_change_that_the_days_allowance_cannot_cover_never_starts(world, box):
    mail = box.fill(1300)
    before = snapshot(box)
    async with world.serve() as assistant:
        refusal = await assistant.refused("organize_mail", message_ids=ids(mail), actions=["star"])
    assert "about 7900 of" in refusal["message"]
    assert snapshot(box) == before


@pytest.mark.parametrize("label", [None, "Leads"])
async def test_the_estimate_covers_all_that_a_change_spends(world, google, box, label):
    box.fill(40, labels=["INBOX", "Leads"])
    async with world.serve(label=label) as assistant:
        plan = await assistant.organize_mail(query="in:inbox", actions=["archive"], dry_run=True)
        waiting = await assistant.organize_mail(change_id=plan["change_id"])
        await review_of(world, waiting)
        assert (await approved(world, assistant, waiting))["changed"] == 40
    assert google.hosted.requests_today <= plan["google_quota"]["requests_needed"]


@pytest.mark.parametrize("search_seconds", [2.5, 8])
async def test_a_dry_run_of_too_much_mail_stops_soon(world, google, box, clock, search_seconds):
    world.configure(gmail={"units_per_minute": 5700, "deadline_seconds": 40})
    box.fill(3000)
    google.on("mcp.search_threads", lambda _: clock.advance(search_seconds))
    async with world.serve() as assistant:
        started = clock.now()
        refusal = await assistant.refused(
            "organize_mail", query="in:inbox", actions=["archive"], dry_run=True
        )
    assert clock.now() - started < 60
    assert google.hosted.requests_today <= 100
    assert "narrow" in refusal["hint"].lower()


@pytest.fixture
def uncertain(box, account):
    """One that is withheld, a thread in which either may be the match, and a plain match."""
    inside = {"labels": ["INBOX", "Leads"], "headers": {"List-Id": "<news.example.net>"}}
    account.withheld[box.receive(**inside).id] = "DATA_PROTECTION_POLICY"
    box.receive(reply_to=box.receive(subject="Plan", **inside), **inside)
    return box.receive(**inside)


async def test_mail_that_is_withheld_or_may_not_match_is_declared(world, box, uncertain):
    async with world.serve() as assistant:
        change = await assistant.organize_mail(query="list:news.example.net", actions=["star"])
    assert change["withheld_by_google"] == {"DATA_PROTECTION_POLICY": 1, "MATCH_UNKNOWN": 2}
    assert box.search("is:starred") == [uncertain]


@pytest.mark.parametrize(("label", "query"), [("Leads", "list:news.example.net"), (None, "Hello")])
async def test_where_that_count_would_be_an_oracle_there_is_a_note(world, uncertain, label, query):
    async with world.serve(label=label) as assistant:
        change = await assistant.organize_mail(query=query, actions=["star"])
    assert "withheld_by_google" not in change
    assert "left alone" in change["note"]
