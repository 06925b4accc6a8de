"""Leaving lists: one approval, no address from or to the model, and each list asked once."""

import pytest
from mcp.types import ElicitResult
from playwright.async_api import expect
from support.letters import parsed, text_of
from support.lists import TOKEN, newsletter, url_of
from support.reviewing import console, press, shows_state
from support.signin import Running

from mailward.errors import NotAllowed
from mailward.jobs import one_click

pytestmark = pytest.mark.anyio
DAY = 86_400


@pytest.fixture
def ids(box):
    ways = {"shop": "click", "blog": "click", "club": "mail", "forum": "link"}
    return [newsletter(box, name, way).id for name, way in ways.items()]


def states(result):
    return [each["state"] for each in result["lists"]]


async def test_job_6_fifteen_lists_take_two_calls_and_one_approval(world, box, google, large):
    asked = []

    async def agree(context, params):
        asked.append(params.message)
        return ElicitResult(action="accept", content={"approve": True})

    world.configure(approval={"channels": ["client"]})
    top = large.lists[:15]
    async with world.serve("read,send,unsubscribe", elicitation_callback=agree) as assistant:
        rows = (await assistant.triage_mail(view="senders", query="in:inbox", limit=15))["senders"]
        left = await assistant.unsubscribe(message_ids=[row["message_id"] for row in rows])
    assert [(row["message_id"], row["unsubscribe"]) for row in rows] == [
        (max(each.recent, key=lambda one: one.internal_date).id, each.unsubscribe) for each in top
    ]
    assert (left["state"], len(asked)) == ("done", 1)
    assert states(left) == ["manual" if each.unsubscribe == "link" else "done" for each in top]
    assert google.one_clicks == [each.url for each in top if each.unsubscribe == "one_click"]
    assert [parsed(each.raw)["To"] for each in box.submissions] == [
        f"leave@{each.domain}" for each in top if each.unsubscribe == "mail"
    ]
    assert all(each.domain in asked[0] for each in top)
    assert "/unsubscribe/sam" not in "".join([*asked, *assistant.transcript])


async def test_no_setting_replaces_the_person_and_nothing_goes_twice(world, box, google, ids):
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        first = await assistant.unsubscribe(message_ids=ids)
        assert (await assistant.unsubscribe(message_ids=ids))["change_id"] == first["change_id"]
        assert (first["state"], google.one_clicks, box.submissions) == ("waiting", [], [])
        await world.approve(first["change_id"], skip=[1])
        for again in ({"change_id": first["change_id"]}, {"message_ids": ids}):
            result = await assistant.unsubscribe(**again)
            assert states(result) == ["done", "rejected", "done", "manual"]
    assert (google.one_clicks, len(box.submissions)) == ([url_of("shop")], 1)
    assert TOKEN not in "".join(assistant.transcript)
    assert TOKEN.encode() not in world.home.database.read_bytes()


async def test_each_list_has_its_own_result(world, box, google):
    google.one_click_status = {"links.a.example": 500, "links.b.example": 302}
    mail = [newsletter(box, name) for name in "abcc"]
    mail += [newsletter(box, "junk", labels=["SPAM"]), box.receive(), newsletter(box, "late")]
    ids = [*(each.id for each in mail), "0123456789abcdef"]
    async with world.serve() as assistant:
        asked = await assistant.unsubscribe(message_ids=ids)
        mail[-1].labels.add("SPAM")
        await world.approve(asked["change_id"])
        ended = await assistant.unsubscribe(change_id=asked["change_id"])
        assert "filter" in (await assistant.refused("unsubscribe", message_ids=ids[4:6]))["hint"]
    by_id = {each["message_id"]: each["state"] for each in (*asked["lists"], *ended["lists"])}
    assert [by_id[each] for each in ids] == [
        *("failed", "unconfirmed", "done", "duplicate", "spam", "none", "cancelled", "not_found")
    ]
    assert google.one_clicks == [url_of(name) for name in "abc"]


async def test_a_mailto_leaves_as_shown_from_the_alias_that_is_subscribed(world, box):
    box.add_alias("shopping@example.com")
    offers = "<mailto:leave@club.example?subject=stop&body=id%207&bcc=spy@example.net>"
    mail = newsletter(box, "club", "mail", offers, to="shopping@example.com")
    async with world.serve() as assistant:
        await world.approve((await assistant.unsubscribe(message_ids=[mail.id]))["change_id"])
    (raw,) = (each.raw for each in box.submissions)
    assert ("shopping@" in parsed(raw)["From"], parsed(raw)["Subject"]) == (True, "stop")
    assert (text_of(raw).strip(), b"spy@" in raw) == ("id 7", False)


@pytest.mark.parametrize(
    ("allow", "blocked"), [("unsubscribe", []), ("unsubscribe,send", ["club.example"])]
)
async def test_a_mailto_that_may_not_be_sent_is_left_to_the_owner(world, box, ids, allow, blocked):
    world.configure(send={"blocked": blocked})
    async with world.serve(allow) as assistant:
        job = await world.approve((await assistant.unsubscribe(message_ids=ids))["change_id"])
        assert states(await assistant.unsubscribe(change_id=job.id))[2] == "manual"
    async with world.owner() as owner:
        assert owner.outcomes(job)[2].link.startswith("mailto:leave@club.example?subject=stop")
    assert box.submissions == []


async def test_a_pause_or_a_denial_stops_what_was_asked_before(world, box, google, ids):
    async with world.serve() as assistant:
        change_id = (await assistant.unsubscribe(message_ids=ids))["change_id"]
    world.pause()
    with pytest.raises(NotAllowed):
        await world.approve(change_id)
    world.pause(False)
    world.configure(deny=["unsubscribe"])
    assert (await world.approve(change_id)).state == "waiting"
    assert (google.one_clicks, box.submissions) == ([], [])


async def test_a_pause_stops_the_rest_whatever_the_model_calls(
    world, box, google, ids, monkeypatch
):
    post = one_click.post

    async def pause_meanwhile(url):
        world.pause()
        return await post(url)

    monkeypatch.setattr(one_click, "post", pause_meanwhile)
    async with world.serve() as assistant:
        change_id = (await assistant.unsubscribe(message_ids=ids))["change_id"]
        await world.approve(change_id)
        await assistant.refused("unsubscribe", change_id=change_id)
        await assistant.refused("unsubscribe", message_ids=ids)
    assert (google.one_clicks, box.submissions) == ([url_of("shop")], [])


async def test_a_request_that_was_cut_off_is_not_repeated(world, google, ids, monkeypatch):
    post = one_click.post

    async def crash(url):
        await post(url)
        raise RuntimeError

    async with world.serve() as assistant:
        change_id = (await assistant.unsubscribe(message_ids=ids[:2]))["change_id"]
        monkeypatch.setattr(one_click, "post", crash)
        await world.approve(change_id)
        monkeypatch.setattr(one_click, "post", post)
        assert states(await assistant.unsubscribe(change_id=change_id)) == ["unconfirmed", "done"]
    assert google.one_clicks == [url_of("shop"), url_of("blog")]


async def test_a_sender_that_writes_a_week_later_is_marked(world, box, clock):
    ids = [newsletter(box, name).id for name in ("shop", "blog")]
    async with world.serve() as assistant:
        await world.approve((await assistant.unsubscribe(message_ids=ids))["change_id"])
        for name in ("shop", "blog"):
            clock.advance(4 * DAY)
            newsletter(box, name)
        rows = (await assistant.triage_mail(view="senders"))["senders"]
    assert [row["from"] for row in rows if row.get("still_writing")] == ["blog <news@blog.example>"]


async def test_the_page_shows_signer_host_and_letter(world, box, google, ids, chromium):
    async with world.serve() as assistant:
        change_id = (await assistant.unsubscribe(message_ids=ids))["change_id"]
    async with console(chromium, world, f"/items/{change_id}") as page:
        for words in ("Signed by shop.example. One request to links.shop.example", "Subject: stop"):
            await expect(page.get_by_text(words)).to_be_visible()
        await page.get_by_label("Include blog").uncheck()
        await press(page, "Unsubscribe 3 of 4")
        await shows_state(page, "done")
        link = page.get_by_role("link", name=url_of("forum"))
        await expect(link).to_have_attribute("href", url_of("forum"))
    assert (google.one_clicks, len(box.submissions)) == ([url_of("shop")], 1)


async def test_the_terminal_can_leave_a_list_out(world, google, ids):
    async with world.serve() as assistant:
        change_id = (await assistant.unsubscribe(message_ids=ids))["change_id"]
    with Running("approve", change_id, "--skip", 1, terminal=True) as command:
        command.expect(r"\[y/N\]")
        command.type("y")
        output = command.finish()
    assert all(words in output for words in ("links.blog.example", "Subject: stop", TOKEN))
    assert google.one_clicks == [url_of("blog")]
