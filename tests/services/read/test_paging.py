"""Following a search's cursor gives every hit exactly once, however Gmail throttles."""

import random

import pytest
from support.guessing import SAYS
from support.harness import json_of

from mailward.practice.errors import Refusal

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("seed", range(6))
async def test_paging_under_random_throttling_loses_and_repeats_nothing(
    world, clock, google, box, seed
):
    dice = random.Random(seed)
    kind, boxes = ("threads", "messages")[seed % 2], [box]
    if seed >= 2:
        boxes.append(google.account("work@example.com"))
        world.connect(boxes[1])
    expected = []
    for each in boxes:
        mail = each.fill(20, body="The plan {n}.", received=clock.now() - 86_400)
        mail += [each.receive(body=f"The plan. {more}") for more in ("", SAYS, "")]
        tag = f"{each.address.partition('@')[0]}:" if len(boxes) > 1 else ""
        expected += [tag + message.id for message in mail]

    def throttle(call):
        if dice.random() < 0.15:
            raise Refusal(429)

    world.configure(gmail={"deadline_seconds": 1, "backoff_seconds": 2})
    google.on("*", throttle)
    shown, waits = [], 0
    arguments = {"query": dice.choice(["plan", "in:inbox"]), "rows": kind}
    async with world.serve() as assistant:
        for _ in range(200):
            limit = dice.choice([3, 7, 30])
            page = json_of(await assistant.call("search_mail", **arguments, limit=limit))
            waits += "retry_after" in page
            clock.advance(page.get("retry_after", 0))
            if "error" in page:
                assert page["retry_after"]
                continue
            shown += [row["message_id"] for row in page[kind]]
            if "next_cursor" not in page:
                break
            arguments = {"cursor": page["next_cursor"]}
    assert sorted(shown) == sorted(expected) and waits


async def test_short_of_quota_a_search_gives_what_it_has(world, clock, box):
    mail = box.fill(40)
    world.configure(gmail={"units_per_minute": 1000})
    async with world.serve() as assistant:
        first = await assistant.search_mail(limit=40)
        clock.advance(first["retry_after"])
        rest = await assistant.search_mail(cursor=first["next_cursor"], limit=40)
    assert 15 < len(first["threads"]) < 40 and "missing" not in first
    shown = [row["message_id"] for row in first["threads"] + rest["threads"]]
    assert sorted(shown) == sorted(each.id for each in mail) and "next_cursor" not in rest


async def test_a_throttled_account_starves_no_other_and_keeps_its_place(world, clock, google, box):
    work = google.account("work@example.com")
    world.connect(work)
    box.fill(6)
    work.fill(2)
    world.configure(gmail={"deadline_seconds": 1, "backoff_seconds": 2})
    throttled = True

    def throttle(call):
        if throttled and call.account == work.address:
            raise Refusal(429)

    google.on("*", throttle)
    async with world.serve() as assistant:
        first = await assistant.search_mail(limit=4)
        second = await assistant.search_mail(cursor=first["next_cursor"], limit=4)
        throttled = False
        clock.advance(second["retry_after"])
        third = await assistant.search_mail(cursor=second["next_cursor"])
    assert [len(page["threads"]) for page in (first, second, third)] == [4, 2, 2]
    assert first["missing"][0]["account"] == work.address and "next_cursor" not in third
