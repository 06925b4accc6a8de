import json

import pytest
from playwright.async_api import expect
from support.letters import letter
from support.reviewing import console, tab
from support.signin import GMAIL, LINK, Running

from mailward.admin.rules import Rules
from mailward.config import SettingsSource, parse_capabilities

pytestmark = pytest.mark.anyio
ME, WORK = "me@example.com", "work@example.com"


def settings(world, address=ME):
    return SettingsSource(world.home.config).current(address)


def part(page, name, address=ME):
    return page.get_by_role("region", name=address).get_by_role("form", name=name)


async def save(form):
    await form.get_by_role("button", name="Save").click()
    await expect(form.get_by_role("status")).to_contain_text("Saved")


@pytest.mark.parametrize("terminal", [True, False])
async def test_only_a_visit_from_a_terminal_gets_more_than_the_outbox(
    world, chromium, opened, terminal
):
    async with world.serve() as assistant:
        await assistant.send(letter())
        links = [await opened.next()]
        with Running("review", terminal=terminal) as command:
            links.append(command.expect(LINK) if terminal else await opened.next())
            for link, whole in zip(links, (False, terminal), strict=True):
                async with tab(chromium, link) as page:
                    names = (
                        await page.get_by_role("navigation").get_by_role("link").all_inner_texts()
                    )
                    assert names == (["Outbox", "Activity", "Accounts"] if whole else [])
                    root = page.url.partition("/items")[0]
                    for path in ("/activity", "/accounts"):
                        assert (await page.goto(root + path)).status == (200 if whole else 404)


async def test_unticking_holds_at_once_for_that_account_even_against_a_flag(
    world, google, chromium
):
    world.connect(google.account(WORK))
    entry = {"command": "mailward", "args": ["serve", "--allow", "read,send"]}
    (world.home.path.parent / ".cursor").mkdir()
    (world.home.path.parent / ".cursor/mcp.json").write_text(
        json.dumps({"mcpServers": {"mailward": entry}})
    )
    async with world.serve(allow="read,send") as assistant, console(chromium, world) as page:
        await expect(page.locator(".note").first).to_contain_text("Cursor has --allow read,send")
        form = part(page, "Capabilities")
        await expect(form).to_contain_text("only Cursor")
        await form.locator("[name=allow][value=send]").uncheck()
        await save(form)
        await expect(form.locator("[name=allow][value=send]")).not_to_be_checked()
        await assistant.refused("prepare_send", messages=[letter()], account=ME)
        await assistant.prepare_send(messages=[letter()], account=WORK)


async def test_ticking_adds_only_that_and_a_stale_page_undoes_nothing(world, box, chromium):
    world.connect(box, [GMAIL + "readonly", GMAIL + "compose"])
    async with console(chromium, world) as page:
        Rules(world.home).deny(parse_capabilities("draft"))
        form = part(page, "Capabilities")
        await form.locator("[name=allow][value=organize]").check()
        await save(form)
        await expect(form).to_contain_text("sign in again to grant")
    assert settings(world).allow == {"read", "organize"}


async def test_fence_recipients_budgets_and_pause_are_changed_and_mistakes_kept(
    world, box, chromium
):
    box.label("Leads")
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        await assistant.send(letter())
    async with console(chromium, world) as page:
        await expect(page.locator("main")).to_contain_text("Login works")
        await expect(part(page, "Budgets")).to_contain_text("99 left")
        for name, field, wrong, cause, right in [
            ("Fence", "label", '"><b>Laeds', "no label named", "Leads"),
            ("Recipients", "trusted", "gmail.com", "anyone can", "Ana@example.org; example.net"),
            ("Budgets", "send", "lots", "should look like", "5/day"),
        ]:
            form = part(page, name)
            await form.locator(f"[name={field}]").fill(wrong)
            await form.locator(f"[name={field}]").press("Enter")
            await expect(form.get_by_role("alert")).to_contain_text(cause)
            await expect(form.locator(f"[name={field}]")).to_have_value(wrong)
            await form.locator(f"[name={field}]").fill(right)
            await save(form)
        await part(page, "Recipients").locator("[name=unattended]").uncheck()
        await save(part(page, "Recipients"))
        await page.get_by_role("button", name="Pause").click()
        await expect(page.locator("main")).to_contain_text("Paused.")
        await page.set_viewport_size({"width": 320, "height": 640})
        assert await page.evaluate("document.documentElement.scrollWidth") == 320
        await page.get_by_role("link", name="Activity").click()
        await expect(page.locator("main")).to_contain_text("Leads")
    now = settings(world)
    assert (now.label, str(now.limits.send), now.send.unattended) == ("Leads", "5/day", False)
    assert now.send.trusted == ("ana@example.org", "example.net")


async def test_a_dead_login_is_shown_with_its_cure(world, google, box, chromium):
    google.revoke(box)
    async with console(chromium, world) as page:
        await expect(page.get_by_role("region", name=ME)).to_contain_text("Not working")
        await expect(page.locator(".note.bad")).to_contain_text("7 days")
