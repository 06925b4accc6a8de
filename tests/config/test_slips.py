"""Paths and settings as people type them."""

import sys
import unicodedata
from pathlib import Path

import pytest
from support.signin import connect_with_token, mailward, status

from mailward.config import SettingsSource
from mailward.config.editor import edit_config
from mailward.errors import Invalid, Unavailable
from mailward.home import Home

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="links, and ~name")


def load(home, text):
    home.write(home.config, text)
    return SettingsSource(home.config).current()


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('[files]\nattach_from = "C:\\Users\\me"\n', "forward slashes"),
        ('[files]\nattach_from = "/temp\\new"\n', "forward slashes"),
        ("allow = [“read”]\n", "straight quotes"),
        ('label =\u00a0"x"\n', "special space"),
        ("[accounts.me@example.com]\n", "address in quotes"),
        ("dry_run = True\n", "lower case"),
        ("# mine\nlabel = Leads\n", "double quotes"),
        ('lable = "x"\n', "Did you mean label?"),
        ("unattended = true\n", "Did you mean send.unattended?"),
        ('[send]\ntrusted = []\nlabel = "x"\n', "top of the file"),
        ('password = "x"\n', "Correct or remove"),
    ],
)
def test_a_usual_slip_gets_its_own_cure(home, text, advice):
    with pytest.raises(Invalid) as caught:
        load(home, text)
    assert advice in f"{caught.value.message} {caught.value.hint}"


def test_keywords_may_have_capitals_and_spaces(home):
    settings = load(home, 'secrets = " File"\n[approval]\nchannels = ["Terminal "]\n')
    assert (settings.secrets, settings.approval.channels) == ("file", ("terminal",))


@posix_only
def test_a_tilde_without_its_slash_is_named_wherever_it_is_typed(home, monkeypatch):
    with pytest.raises(Invalid, match=r"attach_from.*start with ~/"):
        load(home, '[files]\nattach_from = "~Documents/x"\n')
    home.config.unlink()
    assert "slash" in mailward("connect", "--client-file", "~Downloads/client.json", expect=1)
    monkeypatch.setenv("MAILWARD_HOME", "~state")
    assert "MAILWARD_HOME starts with ~" in mailward("status", expect=1)


@posix_only
def test_an_edit_keeps_a_link_and_windows_line_ends(home):
    dotfile = Path.home() / "mailward.toml"
    dotfile.write_bytes(b"# mine\r\n")
    home.create()
    home.config.symlink_to(dotfile)
    edit_config(home, {"dry_run": True})
    assert home.config.is_symlink() and dotfile.read_bytes() == b"# mine\r\ndry_run = true\r\n"


def test_a_state_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    home = Home(tmp_path / "file")
    with pytest.raises(Unavailable, match=r"config\.toml cannot be written"):
        home.write(home.config, "")


def test_a_fence_is_found_however_its_accents_are_stored(google, box):
    box.receive(labels=["INBOX", "Müller"])
    connect_with_token(google, box, "--label", unicodedata.normalize("NFD", "Müller"))
    assert status()[box.address]["working"]


def test_install_refuses_or_warns_of_an_entry_that_could_not_start():
    assert "no set named" in mailward("install", "cursor", "--tools", "klodr", expect=1)
    assert not list(Path.home().iterdir())
    assert "will not start" in mailward("install", "Cursor", "--account", "me@example.com")
    assert "No account is connected yet" in mailward("install", "cursor")
