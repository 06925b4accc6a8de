"""Correcting mail in the Outbox, deciding on each message, and what the page then says."""

import time
from datetime import UTC, datetime

import pytest
from playwright.async_api import expect
from support.harness import eventually
from support.later import schedule
from support.letters import confirming, files_of, letter, parsed, subjects_sent, text_of
from support.predecessors import serving
from support.reviewing import browser_page, console, press, shows_state

from mailward.admin.owner import OwnerService
from mailward.app import App
from mailward.errors import NotAllowed
from mailward.web.loopback import Loopback
from mailward.web.outbox import OutboxPages

pytestmark = pytest.mark.anyio
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True}


@pytest.fixture
async def assistant(world):
    async with world.serve() as connected:
        yield connected


@pytest.fixture
def item(chromium, world):
    def opened(result, **options):
        job_id = result.get("send_id") or result["change_id"]
        return console(chromium, world, f"/items/{job_id}", **options)

    return opened


async def ask(assistant, *letters):
    ids = confirming(await assistant.prepare_send(messages=list(letters)))
    await assistant.confirm_send(**ids)
    return ids


async def edit(page, row=0, **fields):
    await page.get_by_role("link", name="Edit").nth(row).click()
    for name, value in fields.items():
        await page.locator(f"#editor [name={name}]").fill(value)
    await press(page, "Save changes")


async def test_what_is_edited_is_what_is_shown_and_sent(assistant, box, item):
    box.set_signature("<b>Sam</b>")
    asked = box.receive(body="Friday?", attachments=[("plan.txt", "text/plain", b"the plan")])
    (file,) = (await assistant.read_mail(message_ids=[asked.id]))["messages"][0]["attachments"]
    reply = {"in_reply_to": asked.id, "body": "**Yes**, at one.", "markdown": True}
    ids = await ask(assistant, reply | {"attach_ids": [file["id"]]})
    async with item(ids, **PHONE) as page:
        await edit(
            page, body="**Yes**, at noon.\n\nAté já", cc='"Li, Bo" <bo@example.org>; c@d.test'
        )
        await expect(page.locator(".body strong")).to_have_text("Yes")
        await expect(page.locator(".flags")).to_contain_text(
            "Quoted history reaches bo@example.org"
        )
        assert box.submissions == []
        await page.get_by_label("A note").fill("I prefer noon.")
        await press(page, "Send")
        await shows_state(page, "sent")
    (sent,) = [one.raw for one in box.submissions]
    assert text_of(sent).startswith("**Yes**, at noon.\n\nAté já\n\n-- \nSam")
    assert "> Friday?" in text_of(sent) and "at one" not in text_of(sent, "html")
    assert parsed(sent)["Cc"] == '"Li, Bo" <bo@example.org>, c@d.test'
    assert files_of(sent) == {"plan.txt": b"the plan"}
    told = await assistant.confirm_send(**ids)
    assert told["owner_note"] == "I prefer noon."
    assert told["messages"][0]["edited_by_owner"] == ["cc", "body"]
    assert "bo@example.org" in told["messages"][0]["recipients"]


@pytest.mark.parametrize(
    ("to", "cause"),
    [("x@blocked.test", "Your rules do not allow"), ("bo@", "bo@"), ("", "no recipient")],
)
async def test_an_edit_passes_the_rules_and_a_refusal_keeps_the_typing(
    world, assistant, item, to, cause
):
    world.configure(send={"blocked": ["blocked.test"]})
    async with item(await ask(assistant, letter())) as page:
        await edit(page, to=to, body="New words.")
        await expect(page.get_by_role("alert")).to_contain_text(cause)
        await expect(page.get_by_role("alert")).not_to_contain_text("owner")
        await expect(page.get_by_label("Text")).to_have_value("New words.")
        await page.get_by_role("link", name="Cancel").click()
        await expect(page.locator(".body")).to_have_text("Hello.")


async def test_nothing_but_a_yes_to_the_edited_text_sends_it(world, assistant, box, item):
    world.configure(send={"unattended": True})
    ids = confirming(await assistant.prepare_send(messages=[letter()]))
    async with item(ids, java_script_enabled=False) as earlier, item(ids) as page:
        await edit(page, subject="Changed")
        await shows_state(page, "waiting")
        assert (await assistant.confirm_send(**ids))["state"] == "waiting"
        await press(earlier, "Send")
        await expect(earlier.get_by_role("alert")).to_contain_text("edited since you saw it")
        assert box.submissions == []
        await press(earlier, "Send")
        await shows_state(page, "sent")
    assert subjects_sent(box) == ["Changed"]


async def test_each_message_of_a_batch_has_its_own_fate(assistant, box, item):
    ids = await ask(assistant, *(letter(n, body="One.\nTwo.") for n in range(5)))
    async with item(ids, **PHONE) as page:
        assert await page.locator(".own").first.inner_text() == "One.\nTwo."
        for row in (0, 1):
            await page.locator("[name=include]").nth(row).uncheck()
        await page.locator("[name=keep]").nth(1).check()
        await page.get_by_label("A note").fill("Not Ana.")
        await page.reload()
        await expect(page.locator("button.primary")).to_have_text("Send 3 of 5")
        await page.get_by_role("link", name="Outbox").click()
        await page.go_back()
        await expect(page.locator("button.primary")).to_have_text("Send 3 of 5")
        await edit(page, 3, subject="Changed")
        await expect(page.locator("#m3")).to_contain_text("Edited by you")
        assert await page.evaluate("document.documentElement.scrollWidth") == 390
        await page.get_by_label("A note").press("Enter")
        await page.get_by_label("A note").press("Control+Enter")
        await shows_state(page, "sent")
        await expect(page.locator(".summary")).to_contain_text(
            "3 sent, 1 kept in Drafts, 1 left out by you."
        )
        await expect(page.locator(".outcome .state")).to_have_text(
            ["left out", "draft", "sent", "sent", "sent"]
        )
        await expect(page.locator(".outcome").last).to_contain_text("today at")
    assert subjects_sent(box) == ["Note 2", "Changed", "Note 4"]
    assert [draft.header("Subject") for draft in box.drafts.values()] == ["Note 1"]
    assert (await assistant.confirm_send(**ids))["owner_note"] == "Not Ana."


async def test_ticks_in_a_scheduled_batch_last_and_count(world, box, item):
    send_at = datetime.fromtimestamp(time.time() + 86_400, UTC).isoformat()
    async with item(
        {"send_id": await schedule(world, letter(0), letter(1), send_at=send_at)}
    ) as page:
        await page.locator("[name=include]").first.uncheck()
        await page.reload()
        await press(page, "Send now")
        await shows_state(page, "sent")
    assert subjects_sent(box) == ["Note 1"]


async def test_keeping_a_revision_leaves_one_draft_and_passes_the_note_on(assistant, box, item):
    (draft,) = (await assistant.save_drafts(messages=[letter()]))["drafts"]
    ids = await ask(assistant, {"draft_id": draft["draft_id"], "subject": "Revised"})
    async with item(ids) as page:
        await page.get_by_label("A note").fill("I'll finish it.")
        await press(page, "Keep as a draft")
        await shows_state(page, "kept")
    assert [draft.header("Subject") for draft in box.drafts.values()] == ["Revised"]
    assert (await assistant.confirm_send(**ids))["owner_note"] == "I'll finish it."


@pytest.mark.parametrize("turns_up", [True, False])
async def test_a_lost_answer_is_settled_on_the_page(world, google, assistant, box, item, turns_up):
    world.configure(send={"unattended": True})
    box.hold_sent()
    google.drop("messages.send", when="after")
    sending = await assistant.send(letter())
    if turns_up:
        box.release_sent()
    async with item(sending) as page:
        if not turns_up:
            await press(page, "It is there")
        await shows_state(page, "sent")
        await expect(page.locator(".summary")).to_contain_text("Gmail has accepted it.")
        await expect(page.get_by_role("alert")).to_have_count(0)
    assert len(box.submissions) == 1


async def test_a_change_is_listed_whole_and_its_button_undoes_that_one(assistant, box, item):
    box.fill(40)
    other = box.receive()
    async with item(
        await assistant.organize_mail(query="from:news@example.net", actions=["trash"]), **PHONE
    ) as page:
        await expect(page.locator(".paging")).to_contain_text("A sample: 25 of 40")
        await page.get_by_role("link", name="See all 40").click()
        await expect(page.locator(".paging")).to_contain_text("1 to 25 of 40")
        subjects = await page.locator("td.subject").all_inner_texts()
        await page.get_by_role("link", name="Next").click()
        await expect(page.locator(".paging")).to_contain_text("26 to 40 of 40")
        assert len({*subjects, *await page.locator("td.subject").all_inner_texts()}) == 40
        assert (await page.locator("td.date").first.bounding_box())["height"] < 30
        await press(page, "Approve")
        await shows_state(page, "done")
        await assistant.organize_mail(message_ids=[other.id], actions=["star"])
        await press(page, "Undo")
        await eventually(lambda: len(box.search()) == 41)
    assert "STARRED" in other.labels


async def test_a_change_that_cannot_be_listed_has_no_approve_button(assistant, google, box, item):
    box.fill(30)
    change = await assistant.organize_mail(query="from:news@example.net", actions=["trash"])
    google.fail("messages.get", status=400, times=None)
    async with item(change) as page:
        await expect(page.get_by_role("alert")).to_contain_text("could not be listed")
        await expect(page.locator(".actions button")).to_have_text(["Reject"])


async def test_on_a_phone_the_answered_mail_and_a_newer_reply_are_a_tap_away(assistant, box, item):
    asked = box.receive(
        body="مرحبا بالعالم!\n" + "A long line.\n" * 500,
        headers={"Cc": "bo@example.org"},
        attachments=[("plan.txt", "text/plain", b"the plan")],
        received=time.time() - 600,
    )
    ids = await ask(assistant, {"in_reply_to": asked.id, "body": "Agreed."})
    box.receive(reply_to=asked, body="Forget it.")
    async with item(ids, **PHONE) as page:
        parts = (".flags", ".body", ".quotation", ".original", ".actions")
        tops = [(await page.locator(each).bounding_box())["y"] for each in parts]
        assert tops == sorted(tops) and tops[-1] < 760
        assert await page.locator(".body").inner_text() == "Agreed."
        await page.get_by_text("Read the newer reply").tap()
        await expect(page.locator(".newer .text")).to_have_text("Forget it.")
        await page.get_by_text("The mail that it answers").tap()
        for words in ("me@example.com", "bo@example.org", "plan.txt"):
            await expect(page.locator(".original dl")).to_contain_text(words)
        await page.get_by_text("Quoted history").tap()
        left = (
            await page.locator(".quotation")
            .get_by_text("مرحبا")
            .evaluate(
                """node => { const range = new Range(); range.selectNode(node.firstChild);
                         return range.getBoundingClientRect().left }"""
            )
        )
        assert left > 195


async def test_the_buttons_go_dead_with_the_server(assistant, item):
    async with item(await ask(assistant, letter(0), letter(1))) as page:
        await page.route("**/pulse", lambda route: route.abort())
        await expect(page.locator("#gone")).to_be_visible()
        await page.locator("[name=include]").first.uncheck()
        await expect(page.locator(".actions button:enabled")).to_have_count(0)


async def test_every_decision_and_edit_is_put_to_the_channel_first(world, assistant, box, chromium):
    ids, asked = await ask(assistant, letter()), []

    async def refuse(request, job, decision):
        asked.append(decision.verb)
        raise NotAllowed(f"No passkey to {decision.verb}.")

    app, site = App(world.home), Loopback()
    OutboxPages(site, owner := OwnerService(app), refuse)
    async with site, browser_page(chromium) as page:
        await page.goto(site.link(f"/items/{ids['send_id']}"))
        for name, verb in (("Send", "approve"), ("Keep", "keep"), ("Reject", "reject")):
            await press(page, name)
            await expect(page.get_by_role("alert")).to_contain_text(verb)
        await edit(page, subject="Changed")
        await expect(page.get_by_role("alert")).to_contain_text("edit")
    job = owner.get(ids["send_id"])
    await app.close()
    assert (job.state, job.digest, len(asked)) == ("waiting", ids["digest"], 4)
    assert not box.submissions and not box.drafts


async def test_a_drop_in_tool_set_is_told_of_an_edit_and_a_note(world, box, item, monkeypatch):
    monkeypatch.setenv("SAFE_GMAIL_MCP_ENABLE_SEND", "true")
    async with serving("safe-gmail", world.home) as guest:
        staged = await guest.prepare_send_email(**letter())
        ids = {key: staged[key] for key in ("pendingId", "digest")}
        await guest.refused("confirm_send_email", **ids)
        async with item({"send_id": staged["pendingId"][-12:]}) as page:
            await edit(page, body="Other words.")
            await page.get_by_label("A note").fill("Be brief.")
            await press(page, "Send")
            await shows_state(page, "sent")
        _, edited, note = (await guest.call("confirm_send_email", **ids)).content
    assert "edited" in edited.text and "Be brief." in note.text
    assert text_of(box.submissions[0].raw).strip() == "Other words."
