import json
import subprocess
import sys

import pytest
from support.keychain import use_keychain

from mailward.auth.accounts import Account, Accounts
from mailward.errors import AuthFailed, Invalid

ME = Account("Me@Example.com", "api", frozenset({"a", "b"}))
SECRET = {"refresh_token": "1//hush", "client_id": "id", "client_secret": "hush-too"}


def python(code, *arguments):
    start = (
        "import sys; from mailward.auth.accounts import *; from mailward.home import Home\n"
        "accounts = Accounts(Home.locate())\n"
    )
    return subprocess.Popen([sys.executable, "-c", start + code, *arguments])


def test_the_list_of_accounts_holds_no_secret(home):
    accounts = Accounts(home)
    accounts.save(ME, SECRET, "file")
    text = home.accounts.read_text()
    assert json.loads(text)["version"] == 1
    assert "hush" not in text and accounts.data_key("me@example.com").hex() not in text
    assert accounts.secret(" ME@example.com ") == SECRET
    assert [(each.address, each.scopes) for each in accounts.list()] == [
        ("me@example.com", {"a", "b"})
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_only_the_owner_can_read_the_state(home):
    Accounts(home).save(ME, SECRET, "file")
    for path in (home.path, *home.path.rglob("*")):
        assert path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600), path


def test_the_data_key_outlives_a_new_sign_in_but_not_a_removal(home):
    accounts = Accounts(home)
    accounts.save(ME, SECRET, "file")
    key = accounts.data_key(ME.address)
    accounts.save(Account(ME.address, "imap"), {"password": "p"}, "file")
    assert len(key) == 32 and accounts.data_key(ME.address) == key
    assert accounts.secret(ME.address) == {"password": "p"}
    accounts.remove(ME.address)
    assert accounts.list() == [] == list(home.secrets.iterdir())
    accounts.save(ME, SECRET, "file")
    assert accounts.data_key(ME.address) != key


def test_processes_that_save_at_once_lose_nothing(home):
    code = (
        "for n in range(10): accounts.save(Account(f'{sys.argv[1]}{n}@x.org', 'imap'), {}, 'file')"
    )
    writers = [python(code, name) for name in "abcd"]
    assert [each.wait() for each in writers] == [0] * 4
    assert len(Accounts(home).list()) == 40


def test_listing_imports_no_keychain(home):
    Accounts(home).save(ME, SECRET, "file")
    assert python("assert accounts.list() and 'keyring' not in sys.modules").wait() == 0


def test_the_longest_login_fits_a_windows_credential_and_leaves_no_file(
    home, tmp_path, monkeypatch
):
    Accounts(home).save(ME, SECRET, "file")
    key = Accounts(home).data_key(ME.address)
    stored = use_keychain(monkeypatch, tmp_path / "keychain")
    secret = "{'refresh_token': 'r' * 512, 'client_id': 'i' * 227, 'client_secret': 's' * 200}"
    assert python(f"accounts.save(accounts.list()[0], {secret}, 'keychain')").wait() == 0
    assert key.hex() in stored()[0]
    assert list(home.secrets.iterdir()) == []


def test_a_refresh_that_ends_late_does_not_undo_a_new_sign_in(home):
    accounts = Accounts(home)
    old = accounts.save(ME, SECRET, "file")
    accounts.save(ME, SECRET | {"refresh_token": "new"}, "file")
    accounts.renew(old, frozenset(), "stale")
    assert accounts.secret(ME.address)["refresh_token"] == "new"
    assert accounts.get(ME.address).scopes == ME.scopes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 2, "other": 1}', "newer Mailward"),
        ('{"version": 1, "accounts": [{"address": "a@x.org"}]}', "damaged"),
        ("[]", "damaged"),
        ("", "damaged"),
    ],
)
def test_a_list_that_cannot_be_understood_is_never_overwritten(home, text, cause):
    home.write(home.accounts, text)
    with pytest.raises(Invalid, match=cause):
        Accounts(home).save(ME, SECRET, "file")
    assert home.accounts.read_text() == text


def test_a_lost_secret_asks_for_a_new_sign_in(home):
    Accounts(home).save(ME, SECRET, "file")
    next(home.secrets.iterdir()).unlink()
    with pytest.raises(AuthFailed) as caught:
        Accounts(home).secret(ME.address)
    assert "mailward connect --via api --address me@example.com" in caught.value.hint
