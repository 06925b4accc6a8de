"""Search finds every mail, a guess at a live code tells nothing, and other guesses are bounded."""

import random
import time

import pytest
from support.guessing import CODE, GUESSES, SAYS, WRONG

from mailward.practice.errors import Refusal
from mailward.view.guessing import MAX_READ

pytestmark = pytest.mark.anyio

FAR_DOWN = "We are glad to have you with us. " * 12 + SAYS
LOG_IN = "Log in: https://shop.example/login?token=9f8e7d6c5b4a39281706"
DAY = 86_400


async def found(assistant, query, rows="threads"):
    """The message of every row, over all pages."""
    page = await assistant.search_mail(query=query, rows=rows, limit=100)
    ids = [row["message_id"] for row in page[rows]]
    while cursor := page.get("next_cursor"):
        page = await assistant.search_mail(cursor=cursor, limit=100)
        ids += [row["message_id"] for row in page[rows]]
    return ids


@pytest.mark.parametrize("age", [60, DAY])
async def test_mail_with_a_secret_is_found_by_its_words(world, box, via, age):
    then = time.time() - age
    lease = box.receive(subject="Flat", body="The lease is ready.", received=then - 2)
    reply = box.receive(reply_to=lease, body=FAR_DOWN, received=then - 1)
    offer = box.receive(subject="Offer", body=f"Boots on sale. {LOG_IN}", received=then)
    async with world.serve() as assistant:
        assert await found(assistant, "lease") == [reply.id]
        assert await found(assistant, "boots") == [offer.id]
        assert await found(assistant, "glad OR boots", "messages") == [offer.id, reply.id]
        assert await found(assistant, "-boots -lease", "messages") == [reply.id]
        assert await found(assistant, "glad (boots OR is:starred)", "messages") == []
    assert CODE not in "".join(assistant.transcript)


@pytest.mark.parametrize("rows", ["threads", "messages"])
async def test_a_right_and_a_wrong_guess_look_and_cost_the_same(world, google, box, rows):
    box.receive(subject="Lunch", body="lunch", received=time.time() - DAY)
    box.receive("login@example.net", reply_to=box.write(subject="Help"), body=FAR_DOWN)

    async def course(guess):
        async with world.serve() as assistant:
            steps = []
            for form in GUESSES:
                google.reset_counts()
                steps.append((await found(assistant, form.format(guess), rows), google.units))
            return steps

    assert await course(CODE) == await course(WRONG)


async def test_a_flood_of_new_mail_is_read_in_bounded_steps_and_none_is_lost(world, google, box):
    old = box.receive(body="bait", received=time.time() - DAY)
    secret = box.receive(body=SAYS, received=time.time() - 600)
    flood = box.fill(MAX_READ + 10, body="bait")
    async with world.serve() as assistant:
        await assistant.search_mail(query=CODE)
        assert google.units < MAX_READ * 60 + 100
    async with world.serve() as assistant:
        ids = await found(assistant, f"bait OR {CODE}")
    assert sorted(ids) == sorted(each.id for each in (old, *flood)) and secret.id not in ids


async def test_a_count_with_too_much_to_read_goes_on_when_asked_again(world, box):
    box.fill(MAX_READ + 10, body="Order 5512")
    async with world.serve() as assistant:
        refusal = await assistant.refused("triage_mail", view="senders", query="5512")
        again = await assistant.triage_mail(view="senders", query="5512")
    assert "Ask again" in refusal["hint"] and again["count"] == MAX_READ + 10


async def test_new_mail_that_cannot_be_read_is_not_named(world, google, box):
    def refuse(call):
        if call.params.get("format") == "full":
            raise Refusal(500)

    secret = box.receive(body=FAR_DOWN)
    google.on("*", refuse)
    async with world.serve() as assistant:
        page = await assistant.search_mail(query=CODE)
    assert page["threads"] == [] and "next_cursor" in page
    assert secret.thread_id not in assistant.transcript[-1]


async def test_new_keeps_to_its_query_and_to_the_guard_after_the_cursor(world, box):
    async with world.serve() as assistant:
        cursor = (await assistant.triage_mail(view="new", query=CODE))["next_cursor"]
        box.receive(subject="Secret", body=FAR_DOWN)
        box.receive(subject="Other")
        box.receive(subject="Wanted", body=f"Room {CODE}")
        page = await assistant.triage_mail(view="new", query=CODE, cursor=cursor)
    assert [row["subject"] for row in page["threads"]] == ["Wanted"]


async def test_distinct_text_terms_are_charged_in_every_tool_and_process(world, clock, box):
    world.configure(limits={"search_terms": "3/day"})
    async with world.serve() as assistant:
        await assistant.search_mail(query="zebraquartz OR 111111")
        await assistant.triage_mail(view="senders", query="ZebraQuartz subject:two")
    async with world.serve() as assistant:
        await assistant.search_mail(query="111111 from:ana@example.org label:x after:2026/01/02")
        refusals = [
            await assistant.refused("search_mail", query="222222"),
            await assistant.refused("triage_mail", view="new", query="is:222222"),
            await assistant.refused("organize_mail", query="-two", actions=["star"]),
        ]
        clock.advance(DAY + 1)
        await assistant.search_mail(query="222222")
    assert {refusal["error"] for refusal in refusals} == {"limit"}
    assert "which is free" in refusals[0]["hint"]


async def test_a_number_costs_what_a_word_does_and_a_change_by_it_is_whole(world, google, box):
    box.fill(120, subject="Invoice 2026 {n}", received=time.time() - DAY)
    costs = []
    for query in ("Invoice", "Invoice 2026"):
        async with world.serve() as assistant:
            google.reset_counts()
            await assistant.search_mail(query=query)
            costs.append(google.units)
    async with world.serve() as assistant:
        await assistant.organize_mail(query="Invoice 2026", actions=["star"])
    assert costs[0] == costs[1] and len(box.search("is:starred")) == 120


@pytest.mark.parametrize("seed", range(3))
async def test_a_change_by_query_touches_what_the_search_shows(world, box, seed):
    dice = random.Random(seed)
    world.configure(withhold_from=["bank.example"] if seed == 1 else [])
    vocabulary = ["webinar", "lease", "boots", "2026"]
    mail = []
    for age in sorted((dice.choice([30, DAY]) + dice.random() for _ in range(16)), reverse=True):
        body = f"{' '.join(dice.sample(vocabulary, 2))}. {dice.choice(['', '', FAR_DOWN, LOG_IN])}"
        mail.append(
            box.receive(
                dice.choice(["ana@example.org", "bo@example.net", "a@bank.example"]),
                body=body,
                reply_to=dice.choice([None, *mail[-1:]]),
                labels=["INBOX", *dice.choice([[], ["Leads"], ["Leads"]])],
                received=time.time() - age,
            )
        )
    terms = [*vocabulary, CODE, "glad", "from: ana", "newer_than:1h"]
    forms = ["{}", "{} {}", "{} OR {}", "{} -{}", "-({} {})"]
    total = 0
    async with world.serve(label="Leads" if seed == 2 else None) as assistant:
        for _ in range(8):
            query = dice.choice(forms).format(*dice.sample(terms, 2))
            shown = await found(assistant, query, "messages")
            threads = (await assistant.search_mail(query=query))["threads"]
            await assistant.organize_mail(query=query, actions=["star"])
            starred = box.search("is:starred")
            assert sorted(each.id for each in starred) == sorted(shown), query
            assert {each.thread_id for each in starred} == {row["thread_id"] for row in threads}
            for each in starred:
                box.relabel(each.id, remove=["STARRED"])
            total += len(shown)
    assert total > 10


async def test_a_cursor_does_not_test_a_guess_at_a_code_that_comes_later(world, box, via):
    box.fill(4, subject="Zebra {n}")
    box.receive(subject="Sign in", body="Your verification code is 111222.")
    async with world.serve() as assistant:
        firsts = [
            await assistant.search_mail(query=f"zebra OR {guess}", limit=1)
            for guess in ("482913", "135790")
        ]
        box.receive(subject="Sign in", body="Your verification code is 482913.")
        right, wrong = [await assistant.search_mail(cursor=one["next_cursor"]) for one in firsts]
    assert right == wrong
    assert [row["subject"] for row in right["threads"]] == ["Zebra 2", "Zebra 1", "Zebra 0"]


@pytest.mark.parametrize("via", ["api", "imap"], indirect=True)
async def test_a_full_page_says_if_newer_matches_may_follow(world, box, clock, via):
    box.fill(3, subject="Invoice old", received=clock.now() - 86400)
    box.receive(subject="Invoice new", received=clock.now() - 600)
    box.fill(60, subject="Build {n}")
    async with world.serve() as assistant:
        page = await assistant.search_mail(query="invoice", limit=2)
    subjects = [row["subject"] for row in page["threads"]]
    if via == "imap":  # it has no quota, so all is read at once
        assert (subjects, page.get("note")) == (["Invoice new", "Invoice old"], None)
    else:
        assert subjects == ["Invoice old"] * 2
        assert "last hour is not searched yet" in page["note"]
