import json
import socket

import pytest
from playwright.sync_api import expect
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

expect.set_options(timeout=30_000)


@pytest.fixture
def command(google, box):
    with Running("connect") as running:
        yield running


@pytest.fixture
def page(chromium, command):
    with browser_page(chromium) as page:
        refused = []
        page.on(
            "console", lambda line: "Content Security" in line.text and refused.append(line.text)
        )
        page.goto(command.expect(LINK))
        yield page
        assert refused == []


def test_the_page_signs_in_with_the_chosen_rules(chromium, google, box):
    box.receive(labels=["INBOX", "Clients/Café"])
    output = sign_in_through_page(chromium, google, allow=["organize"], label="clients/café")
    assert "Read the newest message under" in output
    assert google.oauth.authorizations[0]["scope"] == GMAIL + "modify"
    account = status()[box.address]
    assert (account["capabilities"], account["label"]) == (
        ["read", "draft", "organize"],
        "clients/café",
    )


def test_the_guidance_comes_before_consent(page):
    for words in (
        "not been tried on a live account",
        "every 7 days",
        "Personal",
        "1 February 2027",
    ):
        expect(page.locator("main")).to_contain_text(words, use_inner_text=True)
    terms = page.get_by_role("link", name="AI Tools Addendum")
    expect(terms).to_have_attribute("href", "https://workspace.google.com/terms/ai-tools")
    expect(page.locator("[name=via]:checked")).to_have_value("api")
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_client_is_pasted_shown_changed_and_deleted(home, google, page):
    page.get_by_text("Or paste it").click()
    page.locator("[name=client_id]").fill(" 1-first.apps.googleusercontent.com ")
    page.locator("[name=client_secret]").fill("first-secret")
    page.get_by_role("button", name="Save client").click()
    expect(page.locator(".saved")).to_contain_text("1-first.apps.googleusercontent.com")
    assert "first-secret" not in page.content()

    page.get_by_text("Change client").click()
    page.get_by_text("Or paste it").click()
    page.locator("[name=client_id]").fill(json.dumps(google.client_json()))
    page.get_by_role("button", name="Save client").click()
    expect(page.locator(".saved")).to_contain_text(google.oauth.client_id)

    page.get_by_role("button", name="Delete").click()
    expect(page.locator(".saved")).to_have_count(0)
    assert SavedClient(home).load() is None


def test_each_mistake_is_explained_and_loses_no_choice(google, box, command, page):
    alert = page.get_by_role("alert")
    page.locator("[value=send]").check()
    upload(page, {"type": "service_account"})
    page.get_by_role("button", name="Continue to Google").click()
    expect(alert).to_contain_text("service account key")

    upload(page, google.client_json())
    go_through_google(page, button="Deny")
    expect(alert).to_contain_text("not granted")
    console = "https://console.cloud.google.com/auth/audience"
    expect(alert.get_by_role("link")).to_have_attribute("href", console)

    page.locator("[name=label]").fill('"><b>Leads')
    go_through_google(page)
    expect(alert).to_contain_text("no label named '\"><b>Leads")

    page.locator("[name=label]").fill("")
    go_through_google(page, untick=[GMAIL + "compose"])
    expect(page.locator("main")).to_contain_text("Not in effect: send")
    command.finish()
    assert status()[box.address]["capabilities"] == ["read"]


def test_a_web_client_returns_to_its_registered_address(google, command, page):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"http://localhost:{holder.getsockname()[1]}/oauth2callback"
        upload(page, {"web": google.client_json()["installed"] | {"redirect_uris": [address]}})
        page.get_by_role("button", name="Continue to Google").click()
        expect(page.get_by_role("alert")).to_contain_text("cannot be opened")
    go_through_google(page)
    assert "Connected me@example.com" in command.finish()
    assert google.oauth.authorizations[0]["redirect_uri"] == address


def test_untouched_defaults_leave_an_accounts_own_rules(home, chromium, google, box):
    box.label("Leads")
    home.write(home.config, f'[accounts."{box.address}"]\nallow = ["read"]\nlabel = "Leads"\n')
    connect_with_token(google, box)
    sign_in_through_page(chromium, google)
    account = status()[box.address]
    assert (account["capabilities"], account["label"]) == (["read"], "Leads")
