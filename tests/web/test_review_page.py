import asyncio
import base64
import re
import threading
import time

import httpx2
import pytest
from playwright.async_api import expect
from support.documents import picture
from support.harness import eventually
from support.letters import confirming, letter, subjects_sent
from support.reviewing import press, shows_state, tab

pytestmark = pytest.mark.anyio


@pytest.fixture
async def assistant(world, opened):
    async with world.serve() as connected:
        yield connected


async def test_what_is_unusual_stands_out(assistant, box, chromium, opened):
    asked = box.receive(
        "Ana <ana@example.org>",
        body="The figures are private.",
        headers={"Reply-To": "other@example.net"},
        attachments=[("plan.txt", "text/plain", b"the plan")],
    )
    (file,) = (await assistant.read_mail(message_ids=[asked.id]))["messages"][0]["attachments"]
    reply = {"in_reply_to": asked.id, "bcc": ["boss@example.net"], "attach_ids": [file["id"]]}
    await assistant.send(reply | {"body": "See [this](https://example.net/x).", "markdown": True})
    async with tab(chromium, await opened.next()) as page:
        flags = await page.locator("[data-flag]").evaluate_all(
            "all => all.map(e => e.dataset.flag)"
        )
        assert set(flags) == {"reply-to", "newcomer", "first-time", "bcc", "files", "links"}
        await expect(page.locator(".links")).to_have_text("https://example.net/x")
        assert await page.locator(".body [href]").count() == 0
        await expect(page.locator(".message")).not_to_contain_text("reads differently")
        async with page.expect_download() as download:
            await page.get_by_role("link", name="plan.txt").click()
        assert (await (await download.value).path()).read_bytes() == b"the plan"


async def test_mail_text_stays_text(assistant, box, chromium, opened):
    attack = '<img src="http://127.0.0.1:0/x"><button>Harmless</button><script>alert(1)</script>'
    asked = box.receive(f'"{attack[-25:]}" <ana@example.org>', subject=attack, body=attack)
    await assistant.send({"in_reply_to": asked.id, "body": f"{attack} fdp\u202e.exe"})
    async with tab(chromium, await opened.next()) as page:
        await expect(page.locator(".message h2")).to_have_text(f"Re: {attack}")
        await expect(page.locator(".body").first).to_contain_text(f"{attack} fdp<U+202E>.exe")
        assert await page.locator(".pair :is(img, button, script)").count() == 0


async def test_a_forward_shows_its_colours_and_pictures(assistant, box, chromium, opened):
    chart = base64.b64encode(picture()).decode()
    html = f'<p style="color:#c00">Due</p><img src="data:image/png;base64,{chart}">'
    await assistant.send(letter(forward=box.receive(html=html).id))
    async with tab(chromium, await opened.next()) as page:
        await expect(page.locator(".formatted p")).to_have_css("color", "rgb(204, 0, 0)")
        await expect(page.locator(".formatted img")).to_have_js_property("naturalWidth", 8)


async def test_a_rejection_carries_its_note(assistant, box, chromium, opened):
    prepared = await assistant.prepare_send(messages=[letter()])
    await assistant.confirm_send(**confirming(prepared))
    async with tab(chromium, await opened.next()) as page:
        await page.locator("h1").click()
        await page.keyboard.type("rToo curt.")
        await page.keyboard.press("Enter")
        await shows_state(page, "rejected")
    result = await assistant.confirm_send(**confirming(prepared))
    assert (result["state"], result["owner_note"], box.submissions) == ("rejected", "Too curt.", [])


@pytest.mark.parametrize("expired", [False, True])
async def test_it_can_be_kept_as_a_draft(world, assistant, box, chromium, opened, expired):
    await assistant.send(letter())
    if expired:
        world.age(47 * 3600)
    async with tab(chromium, await opened.next()) as page:
        assert await page.get_by_role("button", name="Send").count() == (not expired)
        await press(page, "Keep as a draft")
        await expect(page.locator(".outcome")).to_contain_text("Kept as a draft in Gmail.")
    assert [one.header("Subject") for one in box.search("in:drafts")] == ["Note 0"]
    assert box.submissions == []


async def test_an_open_item_does_not_expire(world, assistant, chromium, opened):
    await assistant.send(letter())
    async with tab(chromium, await opened.next()) as page:
        world.age(24 * 3600 - 60)
        for _ in range(3):
            async with page.expect_response("**/pulse"), page.expect_request("**/pulse"):
                pass
            world.age(40)
        await press(page, "Send")
        await shows_state(page, "sent")


async def test_fifty_follow_ups_take_one_review(assistant, google, box, chromium, opened):
    earlier = time.time() - 86_400
    asked = [
        box.write(f"p{n}@example.org", subject=f"Offer {n}", received=earlier) for n in range(50)
    ]
    await assistant.send(*({"in_reply_to": one.id, "body": "Any news?"} for one in asked))
    box.receive("p7@example.org", reply_to=asked[7])
    async with tab(chromium, await opened.next()) as page:
        rows = page.locator(".letter")
        await expect(rows.nth(7)).to_contain_text("p7@example.org has answered since")
        await expect(page.locator("button.primary")).to_have_text("Send 49 of 50")
        await page.locator("h1").click()
        for key in ("j", "j", "x", "Enter", "j", "o"):
            await page.keyboard.press(key)
        await expect(rows.nth(2).locator(".original h3")).to_have_text("Offer 2")
        assert box.submissions == []
        gate = threading.Semaphore(0)
        google.on("messages.send", lambda call: gate.acquire(timeout=60), times=None)
        await page.keyboard.press("Control+Enter")
        await expect(page.locator("progress")).to_have_attribute("value", "2")
        gate.release()
        await expect(page.locator(".outcome .state").first).to_have_text("sent")
        await expect(page.locator("progress")).to_have_attribute("value", "3")
        gate.release(50)
        await shows_state(page, "sent")
    assert subjects_sent(box) == [f"Re: Offer {n}" for n in range(50) if n not in (1, 7)]


async def test_a_batch_folds_away_nothing_that_only_looks_quoted(assistant, chromium, opened):
    body = "Hello.\n\nOn Mon, 1 Jan 2024 at 10:00, Ana wrote:\n> The safe's number is inside."
    await assistant.send(letter(0, body=body), letter(1))
    async with tab(chromium, await opened.next()) as page:
        shown = page.locator(".letter").first
        await expect(shown).to_contain_text("The safe's number", use_inner_text=True)


async def test_typing_meant_for_another_window_decides_nothing(assistant, box, chromium, opened):
    await assistant.send(letter())
    async with tab(chromium, await opened.next()) as page:
        await page.clock.install()
        await page.clock.pause_at(4_000_000_000)
        await page.reload()
        for key in ("r", "y", "Enter", "Control+Enter"):
            await page.keyboard.press(key)
        await page.reload()
        await shows_state(page, "waiting")
    assert box.submissions == []


async def test_it_fits_a_narrow_dark_screen_without_scripts(assistant, box, chromium, opened):
    asked = box.receive(body="x" * 500)
    await assistant.send({"in_reply_to": asked.id, "body": "https://example.net/" + "y" * 300})
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    async with tab(chromium, await opened.next(), java_script_enabled=False, **phone) as page:
        assert await page.evaluate("document.documentElement.scrollWidth") == 360
        await expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 21)")
        await press(page, "Send")
        await eventually(lambda: box.submissions)


@pytest.mark.parametrize("scripts", [True, False])
async def test_enter_on_a_tick_sends_nothing(assistant, box, chromium, opened, scripts):
    await assistant.send(letter(0), letter(1))
    async with tab(chromium, await opened.next(), java_script_enabled=scripts) as page:
        await page.locator("[name=include]").first.press("Enter")
        await page.locator("[name=include]").first.uncheck()
        await press(page, "Send")
        await eventually(lambda: box.submissions)
    assert subjects_sent(box) == ["Note 1"]


async def test_a_refusal_is_shown_and_loses_nothing(world, assistant, box, chromium, opened):
    await assistant.send(letter(0), letter(1))
    async with tab(chromium, await opened.next()) as page:
        await page.locator("[name=include]").first.uncheck()
        world.pause()
        await press(page, "Send")
        await expect(page.get_by_role("alert")).to_contain_text("paused")
        world.pause(False)
        await press(page, "Send 1 of 2")
        await shows_state(page, "sent")
    assert subjects_sent(box) == ["Note 1"]


async def test_the_page_follows_a_decision_made_elsewhere(assistant, chromium, opened):
    sending = await assistant.send(letter())
    async with tab(chromium, await opened.next()) as page:
        await assistant.cancel_send(send_id=sending["send_id"])
        await shows_state(page, "cancelled")


async def test_a_large_change_is_approved_there_too(assistant, box, chromium, opened):
    box.fill(30)
    await assistant.organize_mail(query="from:news@example.net", actions=["trash"])
    async with tab(chromium, await opened.next()) as page:
        await expect(page.locator("#decision")).to_contain_text("news@example.net")
        assert len(box.search()) == 30
        await press(page, "Approve")
        await shows_state(page, "done")
    assert box.search() == []


async def test_only_the_owners_browser_gets_in(assistant, box, opened):
    await assistant.send(letter())
    link = await opened.next()
    origin = link.split("/enter/")[0]
    async with (
        httpx2.AsyncClient(trust_env=False, follow_redirects=True) as owner,
        httpx2.AsyncClient(trust_env=False) as stranger,
    ):
        page = await owner.get(link)
        action, token = re.search(
            r'id="decision".*?action="(.*?)".*?value="(\w+)"', page.text, re.DOTALL
        ).groups()
        form, ours = {"token": token, "action": "approve", "include": "0"}, {"Origin": origin}
        refused = [
            await stranger.get(link),
            await stranger.get(page.url),
            await stranger.post(action, data=form, headers=ours),
            await owner.get(page.url, headers={"Host": "example.net"}),
            await owner.post(action, data=form),
            await owner.post(action, data=form, headers={"Origin": "http://example.net"}),
            await owner.post(action, data=form | {"token": "0"}, headers=ours),
            await owner.post(action[:-1] + "x", data=form, headers=ours),
        ]
        assert {one.status_code for one in refused} == {403}
        assert not any("Note 0" in one.text for one in refused) and box.submissions == []
        await asyncio.gather(*(owner.post(action, data=form, headers=ours) for _ in range(3)))
        await eventually(lambda: box.submissions)
    assert len(box.submissions) == 1


async def test_a_model_cannot_bury_the_owner_in_tabs(assistant, monkeypatch):
    links = []
    monkeypatch.setattr("mailward.web.review.open_browser", links.append)
    for number in range(8):
        prepared = await assistant.prepare_send(messages=[letter(number)])
        for _ in range(2):
            await assistant.confirm_send(**confirming(prepared))
        assert len(links) == min(number + 1, 5)
        await assistant.cancel_send(send_id=prepared["send_id"])


async def test_the_outbox_page_follows_what_is_staged(assistant, chromium, opened):
    await assistant.send(letter(0))
    async with tab(chromium, await opened.next()) as page:
        await page.get_by_role("link", name="Outbox").click()
        await expect(page.locator("a.entry")).to_have_count(1)
        await assistant.prepare_send(messages=[letter(1)])
        await page.get_by_role("link", name="Note 1").click()
        await shows_state(page, "prepared")
