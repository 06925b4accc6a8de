"""One answer to Google's reading question is enough, through each channel."""

import pytest
from mcp.types import ElicitResult

from mailward.providers.protocol import ALLOW_ALWAYS, ALLOW_ONCE

pytestmark = pytest.mark.anyio
both_revisions = pytest.mark.parametrize("mode", ["legacy", "auto"])


@pytest.fixture(autouse=True)
def account(world, google, box):
    """Google has not been answered yet, and asks about each of its three reading tools."""
    world.connect(box, via="hosted")
    world.configure(approval={"channels": ["client", "terminal"]})
    first = box.receive(subject="Private words")
    for _ in range(6):  # more than a search gives, so that the thread is fetched
        box.receive(reply_to=first)
    return google.hosted.of(box)


def answering(approve, asked):
    async def answer(context, params):
        asked.append(params.message)
        return ElicitResult(action="accept", content={"approve": approve})

    return answer


async def waiting(world):
    async with world.owner() as owner:
        return [job for job in owner.items() if job.undecided]


@pytest.mark.parametrize("view", ["needs_reply", "new", "senders"])
async def test_one_always_lets_a_later_triage_through(world, clock, account, view):
    async with world.serve() as assistant:
        for other in ("awaiting_reply", view):
            await assistant.refused("triage_mail", view=other)
            clock.advance(5)
        (job,) = await waiting(world)
        await world.approve(job.id, choice=ALLOW_ALWAYS)
        clock.advance(3600)
        result = await assistant.triage_mail(view=view)
    assert result.get("threads") or result["senders"]
    assert {choice for _, choice in account.answers} == {ALLOW_ALWAYS}
    assert not await waiting(world)


async def test_once_reaches_google_though_the_time_has_moved(world, clock, account):
    async with world.serve() as assistant:
        await assistant.refused("triage_mail", view="awaiting_reply")
        await world.approve((await waiting(world))[0].id, choice=ALLOW_ONCE)
        clock.advance(5)
        await assistant.triage_mail(view="awaiting_reply")
        await assistant.refused("triage_mail", view="awaiting_reply")
    assert account.answers == [("search_threads", ALLOW_ONCE)]


async def test_once_for_one_message_does_not_open_another(world, box, account):
    shown, other = box.receive(), box.receive()
    async with world.serve() as assistant:
        await assistant.refused("read_mail", message_ids=[shown.id])
        await world.approve((await waiting(world))[0].id, choice=ALLOW_ONCE)
        await assistant.refused("read_mail", message_ids=[other.id])
    assert account.answers == []


async def test_an_always_is_not_given_again_when_google_forgets_it(world, account):
    async with world.serve() as assistant:
        await assistant.refused("triage_mail", view="awaiting_reply")
        await world.approve((await waiting(world))[0].id, choice=ALLOW_ALWAYS)
        await assistant.triage_mail(view="awaiting_reply")
        account.always_allowed.clear()
        await assistant.refused("triage_mail", view="awaiting_reply")
    assert len(account.answers) == 1


@both_revisions
async def test_one_yes_in_the_dialog_is_enough(world, account, mode):
    asked = []
    async with world.serve(mode=mode, elicitation_callback=answering(True, asked)) as assistant:
        (row,) = (await assistant.triage_mail(view="needs_reply"))["threads"]
    (message,) = asked
    assert (row["count"], '"always"' in message) == (7, True)
    assert account.always_allowed == {"search_threads", "get_thread", "get_message"}


@both_revisions
async def test_a_no_in_the_dialog_refuses_and_shows_no_mail(world, box, account, mode):
    asked, mail = [], box.receive(subject="Private words")
    async with world.serve(mode=mode, elicitation_callback=answering(False, asked)) as assistant:
        refusal = await assistant.refused("read_mail", message_ids=[mail.id])
    assert "declined" in refusal["message"]
    assert (len(asked), "Private words" in asked[0]) == (1, False)
    assert account.answers == [("get_message", "DENY_ONCE")]


@both_revisions
async def test_a_yes_to_reading_approves_no_change(world, box, account, mode):
    asked, mail = [], box.receive()
    async with world.serve(mode=mode, elicitation_callback=answering(True, asked)) as assistant:
        change = await assistant.organize_mail(message_ids=[mail.id], actions=["trash"])
    assert (len(asked), change["state"]) == (2, "done")
    assert "Trash" in asked[1]


async def test_the_dialog_is_not_used_unless_it_is_a_channel(world, account):
    world.configure(approval={"channels": ["terminal"]})
    asked = []
    async with world.serve(elicitation_callback=answering(True, asked)) as assistant:
        await assistant.refused("triage_mail", view="needs_reply")
    assert (asked, account.answers) == ([], [])
