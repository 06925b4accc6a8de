import signal
import socket
import sys

import httpx2
import pytest
from support.harness import World
from support.keychain import use_keychain
from support.signin import (
    CONSENT,
    GMAIL,
    LINK,
    Running,
    connect_with_token,
    consent,
    json_file,
    mailward,
    status,
)

from mailward.auth.accounts import Accounts
from mailward.config import SettingsSource

TERMS = "https://workspace.google.com/terms/ai-tools"


@pytest.fixture
def client_file(google):
    with json_file(google.client_json()) as file:
        yield file


def rules(home, address):
    settings = SettingsSource(home.config).current(address)
    return set(settings.allow), settings.label


def test_a_token_file_connects_with_a_real_read_and_shows_no_mail(home, google, box):
    message = box.receive(subject="Private matter")
    output = connect_with_token(google, box, "--allow", "read,send")
    assert TERMS in output and "No system keychain" in output and "Read the newest" in output
    assert "Private matter" not in output and "practice-" not in output
    assert "messages.get" in [call.method for call in google.calls]
    assert "UNREAD" in box.message(message.id).labels
    assert status()[box.address]["capabilities"] == ["read", "send"]


def test_a_disabled_api_names_its_cure_and_saves_nothing(home, google, box):
    google.api_enabled = False
    output = connect_with_token(google, box, "--allow", "read,send", expect=1)
    assert "gmail.googleapis.com" in output and "nable" in output
    assert not home.accounts.exists() and not home.config.exists()


def test_a_missing_label_leaves_the_old_login_and_fence(home, google, box):
    box.label("Leads")
    connect_with_token(google, box, "--label", "Leads")
    before = home.accounts.read_text(), home.config.read_text()
    assert "no label named 'Laeds'" in connect_with_token(google, box, "--label", "Laeds", expect=1)
    assert (home.accounts.read_text(), home.config.read_text()) == before


def test_connecting_never_widens_or_drops_other_rules(home, google, box):
    work = google.account("work@example.com")
    box.label("Leads")
    home.write(home.config, "# mine\nmask_codes = false\n")
    connect_with_token(google, box, "--allow", "read", "--label", "Leads")
    connect_with_token(google, work, "--allow", "read,organize")
    connect_with_token(google, box)
    assert rules(home, box.address) == ({"read"}, "Leads")
    assert rules(home, work.address) == ({"read", "organize"}, None)
    assert home.config.read_text().startswith("# mine\nmask_codes = false\n")


def test_an_account_that_is_only_named_in_the_settings_is_not_widened(home, google, box):
    home.write(home.config, '[accounts."Work@example.com"]\nlabel = "Leads"\n')
    connect_with_token(google, box, "--allow", "read,send")
    assert rules(home, "work@example.com") == ({"read", "draft"}, "Leads")
    assert rules(home, box.address) == ({"read", "send"}, None)


def test_a_keychain_holds_the_login_unless_the_settings_say_file(
    home, google, box, tmp_path, monkeypatch
):
    stored = use_keychain(monkeypatch, tmp_path / "keychain")
    assert "No system keychain" not in connect_with_token(google, box)
    assert "1//practice" in stored()[0] and not home.secrets.exists()
    assert status()[box.address]["working"]
    home.write(home.config, 'secrets = "file"')
    connect_with_token(google, box)
    assert stored() == [] and status()[box.address]["secrets"] == "file"


@pytest.mark.parametrize("by", ["paste", "port"])
def test_no_browser_takes_the_redirect_either_way(google, box, client_file, by):
    flags = "--no-browser", "--client-file", client_file, "--address", " Me@Example.com"
    with Running("connect", *flags) as command:
        url = command.expect(CONSENT)
        assert TERMS in command.output
        redirect = consent(url)
        if by == "paste":
            command.type(f' "{redirect}" \r')
        else:
            assert httpx2.get(redirect + "x", trust_env=False).status_code == 400
            assert httpx2.get(redirect, trust_env=False).status_code == 200
        assert "Connected me@example.com" in command.finish()
    asked = httpx2.URL(url).params
    assert asked["scope"].split() == [GMAIL + "compose", GMAIL + "readonly"]
    assert (asked["prompt"], asked["access_type"]) == ("consent", "offline")
    assert asked["login_hint"] == box.address


def paste(client_file, *flags, expect=0, change=str, **answer):
    with Running("connect", "--no-browser", "--client-file", client_file, *flags) as command:
        command.type(change(consent(command.expect(CONSENT), **answer)))
        return command.finish(expect)


def test_an_unticked_scope_is_not_trusted_and_is_named(google, box, client_file):
    output = paste(client_file, untick=[GMAIL + "compose"])
    assert "gmail.compose" in output and "leave every box ticked" in output
    assert status()[box.address]["capabilities"] == ["read"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"decision": "deny"}, "not granted"),
        ({"change": lambda url: url + "x"}, "state differs"),
        ({"change": lambda url: "4/only-a-code"}, "no answer from Google"),
        ({"change": lambda url: url.replace("code=", "code=x")}, "sign-in code"),
        ({"change": lambda url: url.replace("code=", "error=client_user_mismatch&c=")}, "Personal"),
    ],
)
def test_a_bad_redirect_connects_nothing(home, box, client_file, answer, cause):
    assert cause in paste(client_file, expect=1, **answer)
    assert Accounts(home).list() == []


def test_a_second_sign_in_without_a_refresh_token_keeps_the_first(home, google, box, client_file):
    google.oauth.omit_refresh_token = True
    assert "only an hour" in paste(client_file, expect=1)
    connect_with_token(google, box)
    secret = Accounts(home).secret(box.address)
    paste(client_file)
    assert Accounts(home).secret(box.address) == secret


def test_a_caller_can_fix_the_scopes_and_the_callback(home, box, client_file):
    with socket.create_server(("127.0.0.1", 0)) as free:
        callback = f"http://localhost:{free.getsockname()[1]}/oauth2callback"
    code = f"""
import pathlib
from mailward.cli.signin import *
choices = Choices("file", scopes=({GMAIL + "modify"!r}, {GMAIL + "labels"!r}))
client = OAuthClient.from_file(pathlib.Path({str(client_file)!r}))
in_terminal(Home.locate(), choices, client, Callback.parse({callback!r}), open_it=True)
"""
    with Running(code, program=(sys.executable, "-c")) as command:
        redirect = consent(command.expect(CONSENT))
        assert redirect.startswith(callback + "?")
        httpx2.get(redirect, trust_env=False)
        command.finish()
    assert Accounts(home).get(box.address).scopes == {GMAIL + "modify", GMAIL + "labels"}


def test_on_a_terminal_it_offers_the_file_and_then_install(home, box, client_file):
    with Running("connect", "--no-browser", "--client-file", client_file, terminal=True) as command:
        command.expect(r"Keep the login in a file.*\[Y/n\]")
        command.type("")
        redirect = consent(command.expect(CONSENT))
        command.type("oops")
        command.expect("no answer from Google")
        httpx2.get(redirect, trust_env=False)
        number = command.expect(r"(\d)\. Cursor")
        command.expect("Enter skips")
        command.type(number)
        command.finish()
    assert "serve" in (home.path.parent / ".cursor" / "mcp.json").read_text()


def test_declining_the_file_connects_nothing(home):
    with Running("connect", terminal=True) as command:
        command.expect(r"\[Y/n\]")
        command.type("n")
        assert "Nothing was connected" in command.finish(1)
    assert not home.path.exists()


@pytest.mark.parametrize(("flags", "ready"), [((), LINK), (("--no-browser",), CONSENT)])
def test_ctrl_c_is_clean(box, client_file, flags, ready):
    with Running("connect", "--client-file", client_file, *flags, terminal=True) as command:
        command.type("y")
        command.expect(ready)
        command.process.send_signal(signal.SIGINT)
        assert "Error" not in command.finish(130)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--no-browser", "no OAuth client yet"),
        ("--allow read,sned", "'sned' is not one of"),
        ("--token-file absent.json", "cannot be read"),
        ("--label=", "--label is empty"),
        ("--address nobody", "not a mail address"),
        ("--via imap", "Add --address"),
        ("--via imap --token-file a.json", "takes a password"),
        ("--via hosted --no-tls", "are for IMAP"),
    ],
)
def test_bad_flags_are_named(home, flags, cause):
    assert cause in mailward("connect", *flags.split(), expect=1)
    assert not home.path.exists()


@pytest.mark.anyio
async def test_a_bare_serve_offers_what_connect_allowed(home, google, box):
    world = World(home, google)
    box.receive(subject="Inside", labels=["INBOX", "Leads"])
    box.receive(subject="Outside")
    connect_with_token(google, box, "--allow", "read,send", "--label", "Leads")
    async with world.stdio(allow=None) as assistant:
        tools = set(await assistant.tools())
        threads = (await assistant.search_mail())["threads"]
    assert "prepare_send" in tools and "save_drafts" not in tools
    assert [each["subject"] for each in threads] == ["Inside"]


def test_a_second_account_inherits_nothing_from_the_first(home, google, box):
    connect_with_token(google, box, "--allow", "read,send,delete")
    connect_with_token(google, google.account("work@example.com"))
    assert rules(home, "work@example.com") == ({"read", "draft"}, None)


@pytest.mark.parametrize(
    ("common", "given"), [('"read", "send", "delete"', {"read"}), ('"draft"', {"draft"})]
)
def test_a_new_account_inherits_no_wider_allow_unseen(home, google, box, common, given):
    home.config.parent.mkdir(parents=True, exist_ok=True)
    home.config.write_text(f"allow = [{common}]\n")
    connect_with_token(google, box)
    assert rules(home, box.address) == (given, None)


def test_a_new_login_keeps_the_scopes_and_the_way_in(home, google, box, client_file):
    connect_with_token(google, box, "--allow", "read,organize", scopes=[GMAIL + "modify"])
    narrower = connect_with_token(google, box, scopes=[GMAIL + "readonly"], expect=1)
    assert "gmail.modify" in narrower and "Nothing was changed" in narrower
    paste(client_file)
    assert Accounts(home).get(box.address).scopes == {GMAIL + "modify"}
    connect_with_token(google, box, "--via", "hosted", "--address", box.address)
    connect_with_token(google, box)
    assert Accounts(home).get(box.address).via == "hosted"


def test_a_fence_is_refused_with_a_login_that_cannot_read(home, google, box):
    flags = "--allow", "draft", "--label", "Laeds"
    output = connect_with_token(google, box, *flags, scopes=[GMAIL + "compose"], expect=1)
    assert "cannot read" in output and not home.config.exists()
