"""Adding an account gives it exactly what the page showed. Signing in again changes no rule."""

import pytest
from playwright.async_api import expect
from support.reviewing import browser_page, console, press
from support.signin import GMAIL, LINK, Running, go_through_google, upload

from mailward.admin.disconnect import disconnect
from mailward.auth.accounts import Accounts
from mailward.auth.client import OAuthClient, SavedClient
from mailward.config import SettingsSource
from mailward.policy.capabilities import FULL, SETTINGS

pytestmark = pytest.mark.anyio
ME, WORK = "me@example.com", "work@example.com"
READONLY, COMPOSE = GMAIL + "readonly", GMAIL + "compose"


@pytest.fixture
def work(world, google):
    SavedClient(world.home).save(OAuthClient(google.oauth.client_id, google.oauth.client_secret))
    return google.account(WORK)


@pytest.fixture
async def adding(world, work, chromium):
    """Opens the form for a new account, after the test has set things up."""
    async with console(chromium, world) as page:

        async def add():
            await press(page, "Add an account")
            return page

        yield add


def rules(world, address):
    settings = SettingsSource(world.home.config).current(address)
    return set(settings.allow), settings.label


def account(world, address=ME):
    return Accounts(world.home).find(address)


def tick(page, capability):
    return page.locator(f"[name=allow][value={capability}]")


async def connected(page, address):
    await expect(page.get_by_role("heading", name=f"Connected {address}")).to_be_visible()


async def test_unticking_send_takes_it_from_the_new_account_alone(world, adding):
    world.configure(allow=["read", "send"], accounts={WORK: {"allow": ["read", "send", "delete"]}})
    page = await adding()
    await tick(page, "send").uncheck()
    await go_through_google(page, WORK)
    await connected(page, WORK)
    assert (rules(world, WORK), rules(world, ME)) == (({"read"}, None), ({"read", "send"}, None))


@pytest.mark.parametrize("typed", ["Shared", ""])
async def test_the_fence_that_the_page_shows_is_applied_and_no_other(world, work, adding, typed):
    work.label("Shared")
    work.label("Hidden")
    world.configure(label="Shared", deny=["send"], accounts={WORK: {"label": "Hidden"}})
    page = await adding()
    await expect(tick(page, "send")).to_be_disabled()
    await expect(page.locator("[name=label]")).to_have_value("Shared")
    await page.locator("[name=label]").fill(typed)
    await go_through_google(page, WORK)
    await connected(page, WORK)
    assert (rules(world, WORK)[1], rules(world, ME)[1]) == (typed or None, "Shared")


async def test_the_form_for_a_new_account_never_changes_a_connected_one(world, box, adding):
    world.connect(box, [READONLY])
    world.configure(allow=["read", "delete"], accounts={ME: {"allow": ["read"]}})
    page = await adding()
    await tick(page, "send").check()
    await go_through_google(page, ME)
    await expect(page.locator("main")).to_contain_text("it keeps its own rules")
    assert rules(world, ME) == ({"read"}, None)


async def test_a_hosted_account_is_not_moved_to_the_api(world, box, adding):
    world.connect(box, [READONLY, COMPOSE], via="hosted")
    page = await adding()
    await go_through_google(page, ME)
    await expect(page.get_by_role("alert")).to_contain_text("its way in is Google's hosted")
    await go_through_google(page, ME)
    await press(page, "Decide later")
    await connected(page, ME)
    assert account(world).via == "hosted"


async def test_a_plain_new_sign_in_loses_no_scope(world, adding):
    before, config = account(world), world.home.config.read_text()
    page = await adding()
    await go_through_google(page, ME)
    await expect(page.get_by_role("heading", name=f"Sign in again as {ME}")).to_be_visible()
    assert account(world) == before
    await go_through_google(page, ME)
    await connected(page, ME)
    assert account(world).scopes == {FULL, SETTINGS} and account(world).login != before.login
    assert world.home.config.read_text() == config


async def test_signing_in_again_uses_the_accounts_own_client_and_takes_no_other_account(
    world, google, work, chromium
):
    SavedClient(world.home).save(OAuthClient("9-other.apps.googleusercontent.com", "hush"))
    async with console(chromium, world) as page:
        await press(page, "Sign in again")
        await go_through_google(page, WORK)
        await expect(page.get_by_role("alert")).to_contain_text(f"as {WORK}, not {ME}")
        await go_through_google(page, ME)
        await page.get_by_role("link", name="Back to Accounts").click()
        await expect(page.locator("main")).to_contain_text("Login works")
    assert not account(world, WORK)


async def test_rules_do_not_outlive_disconnect(world, work, adding):
    world.connect(work)
    own = {"allow": ["read", "send"], "send": {"unattended": True}}
    world.configure(accounts={"Work@example.com": own, ME: {"allow": ["read"]}})
    await disconnect(world.home, account(world, WORK), keep_log=False)
    page = await adding()
    await go_through_google(page, WORK)
    await connected(page, WORK)
    assert "unattended" not in world.home.config.read_text()
    assert (rules(world, WORK)[0], rules(world, ME)[0]) == ({"read", "draft"}, {"read"})


async def test_back_after_a_denied_sign_in_gives_a_second_try(world, adding):
    page = await adding()
    await go_through_google(page, WORK, button="Deny")
    await expect(page.get_by_role("alert")).to_contain_text("not granted")
    await page.go_back()
    await press(page, "Deny")
    await expect(page.get_by_role("alert")).to_contain_text("not granted")
    await page.go_back()
    await page.locator(f'[name=account][value="{WORK}"]').check()
    await press(page, "Allow")
    await connected(page, WORK)


@pytest.mark.parametrize("address", [ME, WORK])
async def test_unticking_the_read_box_saves_nothing_and_offers_a_retry(world, box, adding, address):
    world.connect(box, [READONLY, COMPOSE])
    before = account(world, address)
    page = await adding()
    await go_through_google(page, address, untick=[READONLY])
    await expect(page.get_by_role("alert")).to_contain_text("leave every box ticked")
    assert account(world, address) == before
    await go_through_google(page, address)
    await connected(page, address)


async def test_a_mistyped_fence_is_not_saved_where_reading_is_not_allowed(world, adding):
    page = await adding()
    await tick(page, "read").uncheck()
    await page.locator("[name=label]").fill("Laeds")
    await go_through_google(page, WORK)
    await expect(page.get_by_role("alert")).to_contain_text("no label named 'Laeds'")
    assert not account(world, WORK) and "Laeds" not in world.home.config.read_text()


@pytest.mark.parametrize("terminal", [True, False])
async def test_the_page_explains_clients_and_has_the_console_only_on_a_terminal(
    world, google, work, chromium, terminal
):
    async with browser_page(chromium) as page:
        with Running("connect", terminal=terminal) as command:
            await page.goto(command.expect(LINK))
            for words in ("An OAuth client is an ID", "Each account needs its own Personal client"):
                await expect(page.get_by_text(words)).to_be_visible()
            await expect(page.get_by_role("link", name="Activity")).to_have_count(int(terminal))
            await upload(page, google.client_json())
            await go_through_google(page, WORK)
            await connected(page, WORK)
            await expect(page.get_by_role("navigation")).to_have_count(int(terminal))
            if terminal:
                command.expect("Press Enter")
                await page.get_by_role("navigation").get_by_role("link", name="Accounts").click()
                await expect(page.get_by_role("heading", name=WORK)).to_be_visible()
                await page.get_by_role("button", name="Add an account").click()
                await expect(page.get_by_text("An OAuth client is an ID")).to_be_visible()
                command.type("")
                command.expect("Add Mailward to an assistant")
