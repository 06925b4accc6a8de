"""Following a triage cursor gives every row once, whatever Gmail refuses on the way."""

import random
import time
from collections import Counter

import pytest
from support.harness import json_of

from mailward.practice import Refusal

pytestmark = pytest.mark.anyio

VIEWS = ("needs_reply", "awaiting_reply", "new")
BULK = {"List-Unsubscribe": "<https://example.net/u>"}


@pytest.fixture(autouse=True)
def impatient(world, clock):
    """Nearly every refusal reaches triage, since there is no time to retry it."""
    world.configure(gmail={"deadline_seconds": 1, "backoff_seconds": 4})


@pytest.fixture
def other(world, google):
    box = google.account("work@example.com")
    world.connect(box)
    return box


def fill(box, dice, count):
    """Random threads, and the subjects that each view must give."""
    expected = {view: [] for view in VIEWS}
    for number in range(count):
        subject, when = f"{box.address} {number}", time.time() - dice.uniform(1, 6) * 86_400
        kind = dice.choice(["asked", "asked", "sent", "bulk", "bulk", "answered"])
        if kind == "sent":
            box.write(subject=subject, received=when)
        elif kind == "bulk":
            box.receive("news@example.net", subject=subject, headers=BULK, received=when)
        elif (mail := box.receive(subject=subject, received=when)) and kind == "answered":
            box.write(reply_to=mail, subject=subject, received=when + 60)
        views = {"asked": "needs_reply new", "bulk": "new", "answered": "awaiting_reply new"}
        for view in views.get(kind, "awaiting_reply").split():
            expected[view].append(subject)
    return expected


async def follow(assistant, clock, view, limit):
    """What a client gets that asks again after each failure, until the list is complete."""
    shown, cursor = [], {}
    for _ in range(400):
        result = await assistant.call("triage_mail", view=view, limit=limit, **cursor)
        page = json_of(result)
        clock.advance(page.get("retry_after", 0))
        if result.is_error:
            assert page["error"] in ("limit", "unavailable"), page
            continue
        assert len(page["threads"]) <= limit
        shown += [row["subject"] for row in page["threads"]]
        if page["complete"]:
            return shown
        cursor = {"cursor": page["next_cursor"]}
    raise AssertionError("the list never ended")


@pytest.mark.parametrize("seed", range(4))
async def test_paging_under_throttling_loses_and_repeats_nothing(
    request, world, google, box, clock, seed
):
    dice = random.Random(seed)
    boxes = [box, request.getfixturevalue("other")] if seed % 2 else [box]
    expected = [fill(each, dice, 30 // len(boxes)) for each in boxes]
    google.chaos(seed, throttle=0.1, server_error=0.04)
    async with world.serve() as assistant:
        for view in VIEWS:
            shown = await follow(assistant, clock, view, dice.choice([2, 5, 50]))
            assert Counter(shown) == Counter(one for each in expected for one in each[view]), view
    assert any("retry_after" in text for text in assistant.transcript)


@pytest.mark.parametrize("view", VIEWS)
async def test_a_call_short_of_quota_gives_what_it_has(world, google, box, clock, view):
    box.fill(12, labels=["SENT" if view == "awaiting_reply" else "INBOX"], to="bo@example.org")
    google.units_per_minute = 200
    async with world.serve() as assistant:
        page = await assistant.triage_mail(view=view)
    assert 0 < len(page["threads"]) < 12
    assert (page["complete"], page["retry_after"] > 0, "next_cursor" in page) == (False, True, True)


async def test_senders_short_of_quota_says_that_it_has_only_a_sample(world, google, box):
    box.fill(100)
    google.units_per_minute = 200
    async with world.serve() as assistant:
        page = await assistant.triage_mail(view="senders")
    assert page["senders"][0]["count"] == page["sampled"] < 100
    assert not page["complete"] and page["retry_after"] and "too low" in page["note"]


@pytest.mark.parametrize("view", ["needs_reply", "new"])
async def test_an_account_in_trouble_holds_up_no_other_and_loses_nothing(
    world, google, box, other, clock, view
):
    def refuse(call):
        if call.account == box.address:
            raise Refusal(429)

    box.fill(2, subject="Home {n}")
    other.fill(4, subject="Work {n}")
    google.on("*", refuse)
    shown, cursor = [], {}
    async with world.serve() as assistant:
        for call in range(3):
            page = await assistant.triage_mail(view=view, limit=2, **cursor)
            shown += [row["subject"] for row in page["threads"]]
            cursor = {"cursor": page.get("next_cursor")}
            if call == 1:
                google.clear_faults()
                clock.advance(page["retry_after"])
    assert shown == ["Work 0", "Work 1", "Work 2", "Work 3", "Home 0", "Home 1"]
    assert page["complete"]


async def test_a_backlog_in_one_account_leaves_room_for_new_mail_in_another(world, box, other):
    box.fill(10)
    other.receive(subject="Urgent")
    async with world.serve() as assistant:
        page = await assistant.triage_mail(view="new", limit=4)
    assert "Urgent" in [row["subject"] for row in page["threads"]]


async def test_new_begins_with_the_oldest_of_a_backlog_longer_than_its_lists(
    world, box, clock, monkeypatch
):
    monkeypatch.setattr("mailward.services.triage.new_mail._MAX_LISTED", 3)
    box.fill(7)
    async with world.serve() as assistant:
        assert await follow(assistant, clock, "new", 2) == [f"Message {n}" for n in range(7)]
