"""A result reaches the model whole and once, whatever the script and the client."""

import random

import pytest

from mailward.server.results import fitting_text, size

pytestmark = pytest.mark.anyio

LINES = {
    "ja": "第{}行、港湾の運営についての長い報告書の本文がここに続きます。",
    "ru": "Строка {} длинного отчёта про работу гавани за прошедший год.",
    "emoji": "{} 🚢🚢🚢🚢🚢🚢🚢🚢🚢🚢🚢🚢",
}


@pytest.mark.parametrize("line", LINES.values(), ids=LINES)
async def test_long_mail_in_any_script_pages_within_the_byte_budget(world, box, line):
    body = "\n".join(line.format(number) for number in range(800))
    mail, pieces, cursor = box.receive(body=body), [], None
    async with world.serve() as assistant:  # which holds every result to the budget
        while not pieces or cursor:
            page = await assistant.read_mail(message_ids=[mail.id], cursor=cursor)
            assert "cut" not in page
            pieces.append(page["messages"][0]["body"])
            cursor = page.get("next_cursor")
    assert len(pieces) > 1
    assert "".join(pieces) == body


def test_fitting_text_takes_the_most_that_fits():
    chance = random.Random(17)
    for _ in range(300):
        text = "".join(chance.choices('aя港🚢"\x01', k=chance.randrange(60)))
        end = fitting_text(text, room := chance.randrange(-5, 150))
        assert end == 0 or size(text[:end]) <= room
        assert end == len(text) or size(text[: end + 1]) > room


async def test_only_the_argument_that_gemini_cli_adds_is_ignored(world, box):
    box.receive(subject="Lunch")
    async with world.serve() as assistant:
        assert (await assistant.search_mail(wait_for_previous=True))["threads"]
        assert (
            "wait_for_next"
            in (await assistant.refused("search_mail", wait_for_next=True))["message"]
        )
