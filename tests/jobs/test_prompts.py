"""On the hosted server, one decision on the page or at the terminal also answers Google."""

import pytest
from playwright.async_api import expect
from support.letters import letter
from support.reviewing import press, shows_state, tab
from support.signin import Running

pytestmark = pytest.mark.anyio


@pytest.fixture
def account(world, google, box):
    world.connect(box, via="hosted")
    return google.hosted.of(box)


async def test_the_page_says_that_a_yes_answers_google_too(world, account, box, chromium, opened):
    account.allow_reading()
    async with world.serve() as assistant:
        await assistant.send(letter())
        async with tab(chromium, await opened.next()) as page:
            await expect(page.locator("#decision")).to_contain_text("also answers Google")
            assert account.answers == []
            await press(page, "Send")
            await shows_state(page, "sent")
    assert (account.answers, len(box.submissions)) == ([("send_message", "ALLOW_ONCE")], 1)


async def test_the_page_offers_googles_own_choices(world, account, box, chromium, opened):
    mail = box.receive(subject="Private words")
    async with world.serve() as assistant:
        await assistant.refused("read_mail", message_ids=[mail.id])
        async with tab(chromium, await opened.next()) as page:
            await expect(page.locator("#decision")).to_contain_text("Private words")
            await page.locator('[name=choice][value="ALLOW_TOOL_ALWAYS"]').click()
            await shows_state(page, "done")
        await assistant.read_mail(message_ids=[mail.id])
    assert account.answers == [("get_message", "ALLOW_TOOL_ALWAYS")]


async def test_a_refusal_at_the_terminal_ends_the_call(world, account, box):
    mail = box.receive()
    async with world.serve() as assistant, world.owner() as owner:
        await assistant.refused("read_mail", message_ids=[mail.id])
        (item,) = owner.waiting()
        choices = [value for value, _ in (await owner.review(item)).question.choices]
        with Running("approve", item.id, terminal=True) as command:
            command.expect("Your answer")
            command.type(choices.index("DENY_ONCE") + 1)
            command.finish()
        refusal = await assistant.refused("read_mail", message_ids=[mail.id])
    assert (refusal["error"], account.answers) == ("not_allowed", [("get_message", "DENY_ONCE")])
