from concurrent.futures import ThreadPoolExecutor

import pytest

from mailward.config import Capability, Limit, SettingsSource
from mailward.config.editor import edit_config
from mailward.errors import Invalid
from mailward.services.compose.pairing import set_paired


def load(home, text, account="", **layers):
    home.create()
    home.config.write_bytes(text if isinstance(text, bytes) else text.encode())
    return SettingsSource(home.config, **layers).current(account)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("mask_code = false", "mask_code"),
        ("[send]\nblokced = []", "send.blokced"),
        ('[send]\nunattended = "false"', "send.unattended"),
        ('[send]\nblocked = "eve@example.net"', "send.blocked"),
        ('[send]\nblocked = ["Eve <eve@example.net>"]', "send.blocked"),
        ('[send]\nallowed = ["*.example.net"]', "send.allowed"),
        ('[send]\ntrusted = ["@Gmail.com"]', "send.trusted"),
        ('[limits]\nsend = "100/week"', "limits.send"),
        ("[limits]\nsend = 100", "limits.send"),
        ('allow = ["read", "sned"]', "allow"),
        ('allow = ["bulk-send"]', "allow"),
        ('label = " "', "label"),
        ("[approval]\nchannels = []", "approval.channels"),
        ("[approval]\nwait_seconds = -1", "approval.wait_seconds"),
        ('[files]\nattach_from = "here"', "files.attach_from"),
        ('[accounts."a@example.com".send]\ntrust = []', 'accounts."a@example.com".send.trust'),
        ("[accounts.a.example]\nlabel = 'x'", 'accounts."a"'),
        ("allow = [", "line 1|end of document"),
        ("label = 'é'".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_mistake_stops_the_program_and_is_named(home, text, named):
    with pytest.raises(Invalid, match=named):
        load(home, text, overrides={"allow": ["read"], "label": "Leads"})


def test_a_file_as_people_save_it_reads_like_a_clean_one(home):
    clean = (
        'allow = ["read", "send"]\n[send]\nblocked = ["eve@example.net", "xn--strae-oqa.example"]'
    )
    typed = '\ufeffallow = [" Read", "SEND "]\r\n[send]\r\n'
    typed += 'blocked = [" Eve@Example.NET ", "@straße.example"]'
    assert load(home, typed) == load(home, clean)


def test_either_part_of_a_limit_may_stand_alone(home):
    limits = load(home, '[limits]\nsend = "5/day"\ndrafts = " 7 / Month"').limits
    assert (limits.send, limits.drafts) == (Limit(day=5), Limit(month=7))


def test_an_account_overrides_key_by_key_and_a_flag_beats_both(home):
    text = """
        [send]
        blocked = ["eve@example.net"]
        [accounts."Work@Example.com"]
        allow = ["read", "send"]
        send.trusted = ["ana@example.org"]
    """
    work = load(home, text, "work@example.com")
    assert (work.send.blocked, work.send.trusted) == (("eve@example.net",), ("ana@example.org",))
    assert Capability.SEND in work.allow - load(home, text, "me@example.com").allow
    assert load(home, text, "work@example.com", overrides={"allow": ["read"]}).allow == {"read"}


def test_an_edit_keeps_comments_and_never_writes_a_bad_file(home):
    load(home, "# mine\ndry_run = true\n")
    edit_config(home, {"send.trusted": ["ana@example.org"]})
    with pytest.raises(Invalid, match="gmail"):
        edit_config(home, {"send.trusted": ["gmail.com"]})
    assert home.config.read_text().startswith("# mine\ndry_run = true")
    assert SettingsSource(home.config).current().send.trusted == ("ana@example.org",)


def test_deny_is_subtracted_last_and_an_accounts_list_adds_to_the_common_one(home):
    home.write(home.config, 'deny = ["send"]\n[accounts."a@example.org"]\ndeny = ["draft"]\n')
    source = SettingsSource(home.config, {}, {"allow": ["read", "draft", "send", "bulk-send"]})
    assert source.current().allow == {"read", "draft"}
    assert source.current("a@example.org").allow == {"read"}


def test_edits_at_the_same_time_are_all_kept(home):
    addresses = [f"a{n}@example.org" for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda address: set_paired(home, address, True), addresses))
    assert list(SettingsSource(home.config).current().send.paired) == addresses
