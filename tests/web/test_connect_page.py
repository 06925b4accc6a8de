import json
import socket

import pytest
from playwright.async_api import expect
from support.signin import (
    GMAIL,
    LINK,
    Running,
    browser_page,
    connect_with_token,
    go_through_google,
    sign_in_through_page,
    status,
    upload,
)

from mailward.auth.client import SavedClient

pytestmark = pytest.mark.anyio


@pytest.fixture
def command(google, box):
    with Running("connect") as running:
        yield running


@pytest.fixture
async def page(chromium, command):
    async with browser_page(chromium) as page:
        refused = []
        page.on(
            "console", lambda line: "Content Security" in line.text and refused.append(line.text)
        )
        await page.goto(command.expect(LINK))
        yield page
        assert refused == []


async def test_the_page_signs_in_with_the_chosen_rules(chromium, google, box):
    box.receive(labels=["INBOX", "Clients/Café"])
    output = await sign_in_through_page(chromium, google, allow=["organize"], label="clients/café")
    assert "Read the newest message under" in output
    assert google.oauth.authorizations[0]["scope"] == GMAIL + "modify"
    account = status()[box.address]
    assert (account["capabilities"], account["label"]) == (
        ["read", "draft", "organize"],
        "clients/café",
    )


async def test_the_guidance_comes_before_consent(page):
    for words in (
        "not been tried on a live account",
        "every 7 days",
        "Personal",
        "1 February 2027",
    ):
        await expect(page.locator("main")).to_contain_text(words, use_inner_text=True)
    terms = page.get_by_role("link", name="AI Tools Addendum")
    await expect(terms).to_have_attribute("href", "https://workspace.google.com/terms/ai-tools")
    await expect(page.locator("[name=via]:checked")).to_have_value("api")
    await page.set_viewport_size({"width": 320, "height": 640})
    assert await page.evaluate("document.documentElement.scrollWidth") == 320


async def test_a_client_is_pasted_shown_changed_and_deleted(home, google, page):
    await page.get_by_text("Or paste it").click()
    await page.locator("[name=client_id]").fill(" 1-first.apps.googleusercontent.com ")
    await page.locator("[name=client_secret]").fill("first-secret")
    await page.get_by_role("button", name="Save client").click()
    await expect(page.locator(".saved")).to_contain_text("1-first.apps.googleusercontent.com")
    assert "first-secret" not in await page.content()

    await page.get_by_text("Change client").click()
    await page.get_by_text("Or paste it").click()
    await page.locator("[name=client_id]").fill(json.dumps(google.client_json()))
    await page.get_by_role("button", name="Save client").click()
    await expect(page.locator(".saved")).to_contain_text(google.oauth.client_id)

    await page.get_by_role("button", name="Delete").click()
    await expect(page.locator(".saved")).to_have_count(0)
    assert SavedClient(home).load() is None


async def test_each_mistake_is_explained_and_loses_no_choice(google, box, command, page):
    alert = page.get_by_role("alert")
    await page.locator("[value=send]").check()
    await upload(page, {"type": "service_account"})
    await page.get_by_role("button", name="Continue to Google").click()
    await expect(alert).to_contain_text("service account key")

    await upload(page, google.client_json())
    await go_through_google(page, button="Deny")
    await expect(alert).to_contain_text("not granted")
    console = "https://console.cloud.google.com/auth/audience"
    await expect(alert.get_by_role("link")).to_have_attribute("href", console)

    await page.locator("[name=label]").fill('"><b>Leads')
    await go_through_google(page)
    await expect(alert).to_contain_text("no label named '\"><b>Leads")

    await page.locator("[name=label]").fill("")
    await go_through_google(page, untick=[GMAIL + "compose"])
    await expect(page.locator("main")).to_contain_text("Not in effect: send")
    command.finish()
    assert status()[box.address]["capabilities"] == ["read"]


async def test_a_web_client_returns_to_its_registered_address(google, command, page):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"http://localhost:{holder.getsockname()[1]}/oauth2callback"
        await upload(
            page, {"web": google.client_json()["installed"] | {"redirect_uris": [address]}}
        )
        await page.get_by_role("button", name="Continue to Google").click()
        await expect(page.get_by_role("alert")).to_contain_text("cannot be opened")
    await go_through_google(page)
    assert "Connected me@example.com" in command.finish()
    assert google.oauth.authorizations[0]["redirect_uri"] == address


async def test_untouched_defaults_leave_an_accounts_own_rules(home, chromium, google, box):
    box.label("Leads")
    home.write(home.config, f'[accounts."{box.address}"]\nallow = ["read"]\nlabel = "Leads"\n')
    connect_with_token(google, box, scopes=[GMAIL + "readonly"])
    await sign_in_through_page(chromium, google)
    account = status()[box.address]
    assert (account["capabilities"], account["label"]) == (["read"], "Leads")
