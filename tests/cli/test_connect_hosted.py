import httpx2
import pytest
from support.signin import (
    CONSENT,
    GMAIL,
    LINK,
    Running,
    browser_page,
    connect_with_token,
    consent,
    go_through_google,
    json_file,
    status,
    upload,
)

from mailward.auth.accounts import Accounts

READING = {"search_threads", "get_thread", "get_message"}


@pytest.fixture
def account(home, google, box):
    """The newest mail is the owner's own, about which Google would not ask."""
    home.write(home.config, 'secrets = "file"\n')
    box.receive(subject="<b>Hello\u202e", labels=["INBOX", "Leads"])
    box.write()
    yield google.hosted.of(box)
    assert all(call.method.startswith("mcp.") for call in google.calls), "a REST request was made"


@pytest.fixture
def flags(google):
    with json_file(google.client_json()) as file:
        yield "connect", "--via", "hosted", "--no-browser", "--client-file", file


def test_without_a_person_nothing_is_answered_and_it_still_connects(box, account, flags):
    with Running(*flags, "--allow", "read,delete") as command:
        url = command.expect(CONSENT)
        command.type(consent(url) + "\n2\n2\n2")
        output = command.finish()
    assert httpx2.URL(url).params["scope"].split() == [GMAIL + "readonly", "openid", "email"]
    assert "Nobody did" in output and "not been tried on a live account" in output
    listed = status()[box.address]
    assert (listed["via"], listed["working"], listed["capabilities"]) == ("hosted", True, ["read"])
    assert account.answers == []


@pytest.mark.parametrize("fence", [(), ("--label", "Leads")])
def test_a_person_on_the_terminal_answers_the_three_questions(account, flags, fence):
    with Running(*flags, *fence, terminal=True) as command:
        command.type(consent(command.expect(CONSENT)))
        for _ in READING:
            number = command.expect(r"(\d)\. Always allow")
            command.expect("Your choice")
            command.type(number)
        command.expect("Enter skips")
        command.type("")
        assert "\u202e" not in command.finish()
    assert account.always_allowed == READING


@pytest.mark.parametrize(
    ("key", "said", "answers"), [("3", "You declined", 1), ("", "Nobody did", 0)]
)
def test_a_refusal_or_silence_ends_the_read_but_not_the_sign_in(account, flags, key, said, answers):
    with Running(*flags, terminal=True) as command:
        command.type(consent(command.expect(CONSENT)))
        command.expect("Your choice")
        command.type(key)
        command.expect(f"(?s)Connected me@example.com.*{said}")
    assert len(account.answers) == answers and not account.always_allowed


@pytest.mark.anyio
async def test_a_person_on_the_page_answers_the_three_questions(chromium, google, box, account):
    async with browser_page(chromium) as page:
        with Running("connect") as command:
            await page.goto(command.expect(LINK))
            await page.get_by_text("Google's hosted MCP server", exact=True).click()
            await upload(page, google.client_json())
            await go_through_google(page)
            for number in (1, 2, 3):
                await page.get_by_text(f"Question {number} from Google").wait_for()
                assert (
                    len(account.answers) == number - 1 and not await page.locator("pre b").count()
                )
                await page.get_by_role("button", name="Always allow").click()
            await page.get_by_role("heading", name=f"Connected {box.address}").wait_for()
            command.finish()
    assert account.always_allowed == READING


def test_a_token_file_needs_an_identity_or_an_address(home, google, box, account):
    flags, readonly = ("--via", "hosted"), [GMAIL + "readonly"]
    assert "Add --address" in connect_with_token(google, box, *flags, scopes=readonly, expect=1)
    connect_with_token(google, box, *flags, "--address", box.address, scopes=readonly)
    identity = [*readonly, "openid", "email"]
    output = connect_with_token(google, box, *flags, "--address", "x@example.com", scopes=identity)
    assert "not x@example.com" in output and account.answers == []
    assert [each.address for each in Accounts(home).list()] == [box.address]


@pytest.mark.parametrize(
    ("switch", "cure"), [("enabled", "gmailmcp.googleapis.com"), ("client_is_agent", "AI-powered")]
)
def test_a_project_that_is_not_ready_names_its_cure(home, google, box, account, switch, cure):
    setattr(google.hosted, switch, False)
    flags = "--via", "hosted", "--address", box.address
    assert cure in connect_with_token(google, box, *flags, expect=1)
    assert Accounts(home).list() == []
