"""Gmail searches inside attachments, so a guess must not find a code that stands only there."""

import pytest
from support.guessing import CODE, GUESSES, SAYS, VIEWS, told_apart

from mailward.practice.errors import Refusal
from mailward.view import code_files, search

pytestmark = pytest.mark.anyio


def with_file(box, text, name="letter.txt", **more):
    files = [("logo.png", "image/png", bytes(30)), (name, "text/plain", text.encode())]
    return box.receive(
        "login@example.net",
        **{"subject": "A letter", "body": "Attached", **more},
        attachments=files,
    )


def subjects(found):
    return [row["subject"] for row in found["threads"]]


async def test_without_masking_a_search_finds_the_code_in_a_file(world, box):
    with_file(box, SAYS)
    world.configure(mask_codes=False)
    async with world.serve() as assistant:
        assert await told_apart(assistant, "search_mail", "{}")


@pytest.mark.parametrize("way_in", ["api", "imap"])
async def test_no_search_tells_a_right_guess_at_it(request, world, box, way_in):
    if way_in == "imap":
        request.getfixturevalue("imap")
    box.receive(subject="Lunch", body="lunch")
    with_file(box, SAYS)
    with_file(box, SAYS, reply_to=box.receive(subject="Help"), body="About lunch")
    async with world.serve() as assistant:
        leaks = [form for form in GUESSES if await told_apart(assistant, "search_mail", form)]
    assert leaks == []


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        *(("triage_mail", {"view": view}) for view in VIEWS),
        ("organize_mail", {"actions": ["star"], "dry_run": True}),
    ],
)
async def test_no_count_tells_a_right_guess_at_it(world, box, tool, arguments):
    box.receive(subject="Lunch", body="lunch")
    with_file(box, SAYS)
    async with world.serve() as assistant:
        leaks = [form for form in GUESSES if await told_apart(assistant, tool, form, **arguments)]
    assert leaks == []


async def test_having_read_the_message_does_not_spare_its_file_the_check(world, box):
    mail = with_file(box, SAYS)
    async with world.serve() as assistant:
        await assistant.read_mail(message_ids=[mail.id])
        assert subjects(await assistant.search_mail(query=CODE)) == []


async def test_a_guess_leaves_the_message_to_be_found_by_its_own_words(world, box):
    with_file(box, SAYS, body="About case 5512")
    async with world.serve() as assistant:
        answers = [subjects(await assistant.search_mail(query=q)) for q in ("5512", CODE, "5512")]
    assert answers == [["A letter"], [], ["A letter"]]


async def test_an_invoice_is_found_by_a_number_in_its_file(world, box):
    with_file(box, "Invoice number INV-204817, total 310.00")
    async with world.serve() as assistant:
        assert subjects(await assistant.search_mail(query="INV-204817")) == ["A letter"]


async def test_a_file_is_fetched_only_for_a_number_that_the_message_lacks(world, google, box):
    fetched = []
    with_file(box, "Total 310", name="INV-204817.txt", subject="Order 77", body="Paid in 2026")
    google.on("attachments.get", fetched.append)
    async with world.serve() as assistant:
        for query in ("paid", "total", "2026", "subject:77", "inv-204817 2026"):
            assert subjects(await assistant.search_mail(query=query)) == ["Order 77"]
        assert fetched == []
        for query in ("310", "310 paid"):
            assert subjects(await assistant.search_mail(query=query)) == ["Order 77"]
    assert len(fetched) == 1


async def test_planted_files_cannot_make_a_right_guess_use_up_the_reads(world, box, monkeypatch):
    monkeypatch.setattr(search, "MAX_READ", 3)
    for _ in range(3):
        with_file(box, "Your verification code is 111222.", body="planted")
    box.receive(body=SAYS)
    star = {"actions": ["star"], "dry_run": True}
    async with world.serve() as assistant:
        await assistant.organize_mail(query="planted OR 100000", **star)
        assert not await told_apart(assistant, "organize_mail", "planted OR {}", **star)


@pytest.mark.parametrize("data", [bytes(30), b"\xff\xd8\xff" + bytes(4_000_000)], ids=len)
async def test_a_file_that_is_no_document_hides_nothing(world, box, data):
    box.receive(subject="Data", attachments=[("a.bin", "application/x-data", data)])
    async with world.serve() as assistant:
        assert subjects(await assistant.search_mail(query=f"-{CODE}")) == ["Data"]


async def test_a_file_that_takes_too_long_counts_as_holding_a_code(world, box, monkeypatch):
    monkeypatch.setattr(code_files, "MAX_SECONDS", 0)
    with_file(box, SAYS)
    async with world.serve() as assistant:
        assert subjects(await assistant.search_mail(query=CODE)) == []


async def test_a_hit_whose_file_cannot_be_fetched_is_not_named(world, google, box):
    def refuse(call):
        raise Refusal(429)

    secret = with_file(box, SAYS)
    world.configure(gmail={"deadline_seconds": 1, "backoff_seconds": 0.2})
    google.on("attachments.get", refuse)
    async with world.serve() as assistant:
        assert subjects(await assistant.search_mail(query=CODE)) == []
        await assistant.refused("organize_mail", query=CODE, actions=["star"])
    assert secret.thread_id not in "".join(assistant.transcript)
    assert "STARRED" not in secret.labels
