import pytest
from support.signin import GMAIL, Running, mailward, status

from mailward.admin.rules import Rules
from mailward.config import SettingsSource, parse_capabilities
from mailward.errors import Invalid, NotAllowed, NotFound

ME, WORK = "me@example.com", "work@example.com"


def caps(text):
    return parse_capabilities(text, "allow")


def rules_of(world, address, **flags):
    settings = SettingsSource(world.home.config, {}, flags).current(address)
    return set(settings.allow), settings.label


def test_allowing_for_one_account_keeps_a_common_deny_for_the_others(world, google):
    world.connect(google.account(WORK))
    world.configure(allow=["read", "send", "bulk-send"])
    Rules(world.home).deny(caps("send"))
    Rules(world.home, WORK, by_owner=True).allow(caps("send"))
    assert rules_of(world, WORK) == ({"read", "send"}, None)
    assert rules_of(world, ME, allow=["read", "send"]) == ({"read"}, None)


def test_a_refused_allow_writes_nothing(world):
    before = world.home.config.read_text()
    with pytest.raises(Invalid, match="needs 'send'"):
        Rules(world.home, by_owner=True).allow(caps("organize,bulk-send"))
    assert world.home.config.read_text() == before


@pytest.mark.anyio
async def test_anyone_may_add_a_fence_and_only_the_owner_move_or_remove_one(world, google, box):
    world.connect(google.account(WORK))
    box.label("Leads")
    box.label("Other")
    with pytest.raises(NotFound, match=f"{WORK} has no label"):
        await Rules(world.home).fence("Leads")
    assert rules_of(world, ME)[1] is None
    await Rules(world.home, ME).fence("Leads")
    for label in ("Other", None):
        with pytest.raises(NotAllowed):
            await Rules(world.home, ME).fence(label)
    assert rules_of(world, ME)[1] == "Leads"
    world.configure(label="Leads")
    await Rules(world.home, ME, by_owner=True).fence(None)
    assert (rules_of(world, ME)[1], rules_of(world, WORK)[1]) == (None, "Leads")
    await Rules(world.home, by_owner=True).fence(None)
    assert rules_of(world, WORK)[1] is None


@pytest.mark.anyio
async def test_a_fence_that_cannot_be_looked_up_is_not_saved(world, box):
    world.connect(box, [GMAIL + "compose"])
    with pytest.raises(Invalid, match="cannot read"):
        await Rules(world.home).fence("Laeds")


def test_the_commands_narrow_anywhere_and_widen_only_on_a_terminal(world, box):
    box.label("Leads")
    mailward("install", "cursor", "--allow", "read,send,organize")
    assert "real terminal" in mailward("allow", "delete", expect=1)
    assert "Cursor has `--allow read," in mailward("deny", "send,draft")
    assert "only mail labelled Leads" in mailward("fence", "Leads")
    with Running("allow", "download", "filters", terminal=True) as command:
        assert "a fence turns them off" in command.finish()
    account = status()[ME]
    assert (account["capabilities"], account["denied"]) == (["read", "download"], ["draft", "send"])
    assert account["clients"]["cursor"]["capabilities"] == ["read", "organize"]
