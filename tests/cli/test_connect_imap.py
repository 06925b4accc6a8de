import pytest
from support.practice_imap import PracticeImap
from support.signin import LINK, Running, browser_page, mailward, status

from mailward.auth.accounts import Accounts
from mailward.practice import Mailbox

ME = "me@example.com"
SPACED = "abcd efgh ijkl mnop"


@pytest.fixture
def face(home):
    home.write(home.config, 'secrets = "file"\n')
    with PracticeImap(Mailbox(ME)) as face:
        face.box.receive(labels=["INBOX", "UNREAD", "Leads"])
        yield face


def server(face):
    return "--host", face.host, "--port", face.port, "--no-tls"


def test_a_piped_password_connects_and_the_terms_are_shown(home, face):
    flags = "--via", "imap", "--address", " Me@Example.com", "--allow", "read,organize,send"
    output = mailward("connect", *flags, *server(face), stdin=f"\ufeff{SPACED}\r\n")
    assert "terms/ai-tools" in output and "Read the newest" in output and "abcd" not in output
    assert Accounts(home).secret(ME) == {"password": SPACED.replace(" ", "")}
    account = status()[ME]
    assert account["working"] and account["capabilities"] == ["read", "organize"]
    assert "not possible" in account["not_in_effect"]["send"]
    mailward("connect", "--address", ME, stdin=SPACED)  # the same way in, server and rules
    assert status()[ME] == account
    face.enabled = False
    assert "switched off" in status()[ME]["problem"]["message"]
    assert "apppasswords" in mailward("disconnect")


def test_a_typed_password_is_not_echoed(face):
    with Running("connect", "--via", "imap", *server(face), terminal=True) as command:
        command.expect("Address:")
        command.type(ME)
        command.expect("App password:")
        command.type(SPACED)
        command.expect("Connected me@example.com")
        assert "abcd" not in command.output


def test_an_empty_password_reaches_no_server(face):
    assert "empty" in mailward("connect", "--via", "imap", "--address", ME, *server(face), expect=1)
    assert not face.commands


@pytest.mark.anyio
async def test_the_page_takes_an_app_password(chromium, face):
    async with browser_page(chromium) as page:
        with Running("connect", *server(face)) as command:
            await page.goto(command.expect(LINK))
            await page.get_by_text("IMAP with an app password").click()
            await page.locator("[name=address]").fill(ME)
            await page.locator("[name=label]").fill("Leads")
            await page.locator("[name=password]").fill("wrong-one")
            await page.get_by_role("button", name="Connect").click()
            assert "did not accept the password" in await page.get_by_role("alert").inner_text()
            assert "wrong-one" not in await page.content()
            await page.locator("[name=password]").fill(SPACED)
            await page.locator("[name=password]").press("Enter")
            await page.get_by_role("heading", name=f"Connected {ME}").wait_for()
            command.finish()
    assert (status()[ME]["via"], status()[ME]["label"]) == ("imap", "Leads")
