import pytest
from support.keychain import use_keychain
from support.signin import GMAIL, Running, connect_with_token, mailward, status

from mailward.auth.accounts import Accounts
from mailward.auth.client import OAuthClient, SavedClient
from mailward.store import Store


def test_with_nothing_connected_both_commands_succeed(home):
    assert "mailward connect" in mailward("status")
    assert status() == {}
    assert "No account" in mailward("disconnect")
    assert not home.path.exists()


def test_status_says_why_each_other_capability_is_off(google, box):
    connect_with_token(google, box, "--allow", "read,organize", scopes=[GMAIL + "readonly"])
    account = status()[box.address]
    assert (account["via"], account["working"], account["capabilities"]) == ("api", True, ["read"])
    assert "gmail.modify" in account["not_in_effect"]["organize"]
    assert "not allowed" in account["not_in_effect"]["send"]


def test_status_names_the_cure_for_a_dead_login(google, box):
    connect_with_token(google, box)
    google.revoke(box)
    output = mailward("status")
    assert "7 days" in output and "publish the app" in output and "mailward connect" in output
    assert status()[box.address]["problem"]["error"] == "auth"


@pytest.mark.parametrize("keep_log", [False, True])
def test_disconnect_revokes_and_wipes_one_account(home, google, box, keep_log):
    work = google.account("work@example.com")
    connect_with_token(google, box)
    connect_with_token(google, work)
    token = google.access_token(box)
    store = Store(home)
    store.audit.record(box.address, "read", "ok")
    assert "Several accounts" in mailward("disconnect", expect=1)
    assert "not connected" in mailward("disconnect", "--account", "x@example.com", expect=1)
    output = mailward("disconnect", "--account", "ME@example.com", *["--keep-log"] * keep_log)
    assert "was revoked" in output and google.oauth.grant_of(token) is None
    assert {address: each["working"] for address, each in status().items()} == {work.address: True}
    assert (
        len(store.database.rows("SELECT * FROM audit WHERE account = ?", box.address)) == keep_log
    )
    store.database.close()


def test_disconnect_still_removes_when_google_is_away(home, google, box):
    connect_with_token(google, box)
    google.fail("oauth.revoke", 503)
    assert "myaccount.google.com/connections" in mailward("disconnect")
    assert Accounts(home).list() == [] == list(home.secrets.iterdir())


def test_all_removes_everything_of_ours_and_nothing_else(home, google, box, tmp_path, monkeypatch):
    stored = use_keychain(monkeypatch, tmp_path / "keychain")
    connect_with_token(google, box, "--allow", "read")
    SavedClient(home).save(OAuthClient.from_values(google.oauth.client_id, "hush"))
    store = Store(home)
    store.set_paused(True)
    store.database.close()
    theirs = {home.path / "thesis.txt", home.secrets / "diary.json"}
    for file in theirs:
        file.write_text("mine")
    assert "thesis.txt" in mailward("disconnect", "--all")
    assert stored() == [] and set(home.path.rglob("*")) == {*theirs, home.secrets}


def test_all_works_on_broken_state(home, google, box):
    connect_with_token(google, box)
    for file in (home.accounts, home.config, home.database):
        file.write_text("broken")
    mailward("disconnect", "--all")
    assert not home.path.exists()


def test_all_leaves_state_of_a_newer_version_alone(home):
    home.write(home.accounts, '{"version": 2}')
    assert "Upgrade" in mailward("disconnect", "--all", expect=1)
    assert home.accounts.exists()


def test_on_a_terminal_it_asks_first(home, google, box):
    connect_with_token(google, box)
    with Running("disconnect", terminal=True) as command:
        command.expect(r"Disconnect me@example.com\?")
        command.type("")
        command.finish(1)
    assert Accounts(home).find(box.address)


@pytest.mark.parametrize(
    ("imported", "flags", "revoked"),
    [(False, ["--keep-grant"], False), (True, [], False), (True, ["--revoke"], True)],
)
def test_the_grant_is_kept_when_asked_or_imported(world, google, box, imported, flags, revoked):
    if imported:
        Accounts(world.home).mark_imported(box.address)
    token = google.access_token(box)
    output = mailward("disconnect", *flags)
    assert (google.oauth.grant_of(token) is None) == revoked == ("same Google Cloud" in output)
    assert Accounts(world.home).list() == []
