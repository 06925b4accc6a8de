"""A search that looks at text shows no mail that it has not cleared of codes."""

import pytest

from mailward.practice.errors import Refusal
from mailward.view.search import MAX_READ

pytestmark = pytest.mark.anyio

FAR_DOWN = "We are glad to have you with us. " * 12 + "Your verification code is 739184."


def long_thread(box, subject, second):
    first = box.receive(subject=subject, body="Room 739184")
    for body in (second, "Thanks", "Bye"):
        box.receive(reply_to=first, body=body)
    return first


async def test_a_code_deep_in_a_long_thread_hides_that_thread_alone(world, box):
    long_thread(box, "Secret", FAR_DOWN)
    harmless = long_thread(box, "Harmless", "Hello")
    async with world.serve() as assistant:
        found = await assistant.search_mail(query="739184")
    assert [row["thread_id"] for row in found["threads"]] == [harmless.thread_id]


@pytest.mark.parametrize("refused", ["full", "metadata"])
async def test_a_hit_that_cannot_be_checked_is_not_named(world, google, box, refused):
    def refuse(call):
        if call.params.get("format") == refused:
            raise Refusal(429)

    secret = box.receive(body=FAR_DOWN)
    world.configure(gmail={"deadline_seconds": 1, "backoff_seconds": 0.2})
    google.on("*", refuse)
    async with world.serve() as assistant:
        found = await assistant.search_mail(query="739184")
    assert found["threads"] == []
    assert secret.thread_id not in assistant.transcript[-1]


async def test_a_view_with_too_much_to_check_goes_on_when_asked_again(world, box):
    box.fill(MAX_READ + 10, body="Order 5512")
    async with world.serve() as assistant:
        refusal = await assistant.refused("triage_mail", view="senders", query="5512")
        again = await assistant.triage_mail(view="senders", query="5512")
    assert "ask again" in refusal["hint"]
    assert again["count"] == MAX_READ + 10


async def test_new_keeps_to_its_query_and_to_the_guard_after_the_cursor(world, box):
    async with world.serve() as assistant:
        cursor = (await assistant.triage_mail(view="new", query="739184"))["next_cursor"]
        box.receive(subject="Secret", body=FAR_DOWN)
        box.receive(subject="Other")
        box.receive(subject="Wanted", body="Room 739184")
        found = await assistant.triage_mail(view="new", query="739184", cursor=cursor)
    assert [row["subject"] for row in found["threads"]] == ["Wanted"]
