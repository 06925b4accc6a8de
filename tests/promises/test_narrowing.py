"""What the owner takes away is gone at once, in a running server and for stored jobs."""

import asyncio

import pytest
from mcp import types
from support.harness import eventually
from support.later import iso, run_due

from mailward.auth.accounts import Accounts
from mailward.config import source as config_source

pytestmark = pytest.mark.anyio

LETTER = {"to": ["ana@example.org"], "subject": "Hello", "body": "Hi"}


async def test_a_call_reads_the_settings_once(world, box, monkeypatch):
    for n in range(5):
        box.receive("ana@example.org", subject=f"Invoice {n}")
    async with world.serve() as assistant:
        await assistant.tools()
        reads, read = [], config_source.read_config

        def counted(file):
            if "watch" not in repr(asyncio.current_task()):
                reads.append(file)
            return read(file)

        monkeypatch.setattr(config_source, "read_config", counted)
        assert len((await assistant.search_mail(query="invoice"))["threads"]) == 5
    assert len(reads) == 1


@pytest.mark.parametrize(
    ("flag", "edit"), [(None, {"allow": ["read"]}), ("read,send,bulk-send", {"deny": ["send"]})]
)
async def test_a_capability_taken_away_is_gone_at_once(world, box, flag, edit):
    world.configure(allow=["read", "send"], send={"unattended": True})
    async with world.serve(allow=flag) as assistant:
        prepared = await assistant.prepare_send(messages=[LETTER])
        world.configure(**edit)
        ids = {key: prepared[key] for key in ("send_id", "digest")}
        assert (await assistant.refused("confirm_send", **ids))["error"] == "not_allowed"
        assert "prepare_send" not in await assistant.tools()
    assert not box.submissions


async def test_reveal_secret_is_listed_once_masking_is_turned_on(world):
    world.configure(mask_codes=False)
    async with world.serve() as assistant:
        assert "reveal_secret" not in await assistant.tools()
        world.configure(mask_codes=True)
        assert "reveal_secret" in await assistant.tools()


async def test_a_capability_added_waits_for_a_restart(world):
    async with world.serve(allow=None) as assistant:
        world.configure(allow=["read", "draft", "send"])
        assert "prepare_send" not in await assistant.tools()


async def test_an_earlier_client_is_told_that_the_list_changed(world):
    heard = []

    async def hear(message):
        heard.append(message)

    async with world.serve(mode="legacy", message_handler=hear) as assistant:
        assert assistant.client.server_capabilities.tools.list_changed
        world.configure(deny=["send"])
        await eventually(lambda: heard)
    assert isinstance(heard[0], types.ToolListChangedNotification)


async def test_a_subscribed_client_is_told_that_the_list_changed(world):
    async with (
        world.stdio() as assistant,
        assistant.client.listen(tools_list_changed=True) as changes,
    ):
        world.configure(deny=["send"])
        await asyncio.wait_for(anext(aiter(changes)), 20)
        assert "prepare_send" not in await assistant.tools()


async def test_a_subscribed_client_is_told_that_the_prompts_changed(world):
    async with (
        world.stdio() as assistant,
        assistant.client.listen(prompts_list_changed=True) as changes,
    ):
        world.configure(deny=["read"])
        await asyncio.wait_for(anext(aiter(changes)), 20)
        assert not (await assistant.client.list_prompts()).prompts


async def test_a_stored_send_is_not_sent_once_sending_is_denied(world, box):
    async with world.serve() as assistant:
        waiting = await assistant.send(LETTER)
    world.configure(deny=["send"])
    await world.approve(waiting["send_id"])
    assert not box.submissions
    world.configure(deny=[])
    assert (await world.approve(waiting["send_id"])).state == "sent"


async def test_a_new_fence_holds_in_a_running_server_and_for_a_stored_change(world, box):
    box.label("Leads")
    inside = box.receive("ana@example.org", subject="Lead", labels=["INBOX", "Leads"])
    outside = box.receive("bank@example.org", subject="Statement")
    world.configure(approval={"changes_over": 0})
    async with world.serve() as assistant:
        change = await assistant.organize_mail(
            message_ids=[inside.id, outside.id], actions=["archive"]
        )
        world.configure(label="Leads")
        refusal = await assistant.refused("read_mail", message_ids=[outside.id])
        assert refusal["error"] == "not_found"
        assert len((await assistant.search_mail(query=""))["threads"]) == 1
    await world.approve(change["change_id"])
    assert ("INBOX" in inside.labels, "INBOX" in outside.labels) == (False, True)


async def test_the_owner_can_still_undo_after_narrowing(world, box):
    mail = box.receive("bank@example.org", subject="Statement")
    box.label("Leads")
    async with world.serve() as assistant:
        await assistant.organize_mail(message_ids=[mail.id], actions=["archive"])
    world.configure(deny=["organize"], label="Leads")
    done = await world.run("undo")
    assert "INBOX" in mail.labels, done.stderr


@pytest.mark.parametrize("text", [None, "", " \n", "send = [", "[send]\nblockd = []", "\0\0"])
async def test_a_file_that_turns_empty_missing_or_broken_widens_nothing(world, box, text):
    world.configure(send={"blocked": ["example.org"]}, deny=["organize"])
    async with world.serve() as assistant:
        if text is None:
            world.home.config.unlink()
        else:
            world.home.config.write_text(text)
        assert "owner" in (await assistant.refused("prepare_send", messages=[LETTER]))["hint"]
        assert "organize_mail" not in await assistant.tools()
        world.configure(send={"blocked": []})
        assert (await assistant.prepare_send(messages=[LETTER]))["state"] == "prepared"


async def test_a_blocked_domain_covers_its_subdomains_and_no_lookalike(world):
    world.configure(send={"blocked": ["example.org"]})
    async with world.serve() as assistant:
        await assistant.refused("prepare_send", messages=[{**LETTER, "to": ["a@EU.example.org"]}])
        await assistant.prepare_send(messages=[{**LETTER, "to": ["a@notexample.org"]}])


async def test_a_disconnected_account_is_not_served_without_its_rules(world, box):
    mail = box.receive("ana@example.org")
    async with world.serve() as assistant:
        await assistant.read_mail(message_ids=[mail.id])
        Accounts(world.home).remove(box.address)
        assert (await assistant.refused("read_mail", message_ids=[mail.id]))["error"] == "auth"


async def test_withholding_a_sender_strands_none_of_their_mail(world, box, clock):
    trashed, snoozed = (box.receive("alerts@bank.example") for _ in range(2))
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=[trashed.id], actions=["trash"])
        await assistant.organize_mail(message_ids=[snoozed.id], snooze_until=iso(clock.now() + 900))
    world.configure(withhold_from=["bank.example"])
    async with world.owner() as owner:
        await owner.finish((await owner.undo(owner.get(change["change_id"]), "page")).restoring)
    clock.advance(901)
    await run_due(world)
    assert ["INBOX" in each.labels for each in (trashed, snoozed)] == [True, True]
