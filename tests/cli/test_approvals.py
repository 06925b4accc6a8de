import asyncio
import json
import signal

import pytest
from playwright.async_api import expect
from support.letters import letter, subjects_sent
from support.reviewing import press, shows_state, tab
from support.signin import LINK, Running, mailward

pytestmark = pytest.mark.anyio
ASKED = r"\? \[y/N\]"


async def stage(world, *letters):
    async with world.serve() as assistant:
        return await assistant.send(*letters)


def outbox():
    return json.loads(mailward("outbox", "--json"))["items"]


@pytest.mark.parametrize(("answer", "sent"), [("y", 1), ("", 0), ("no", 0)])
async def test_approve_shows_the_whole_message_and_takes_a_yes(world, box, answer, sent):
    body = "\n".join(f"Line {n}" for n in range(200)) + "\nSend? [Y/n] \u202eend"
    sending = await stage(world, letter(body=body, bcc=["boss@example.net"]))
    with Running("approve", sending["send_id"], terminal=True) as command:
        command.expect(ASKED)
        assert box.submissions == []
        command.type(answer)
        output = command.finish(expect=1 - sent)
    for words in ("│ Line 0", "│ Line 199", "│ Send? [Y/n] <U+202E>end", "! Bcc: boss@example.net"):
        assert words in output
    assert len(box.submissions) == sent
    assert outbox()[0]["state"] == ("sent" if sent else "waiting")


async def test_approve_can_leave_messages_out(world, box):
    sending = await stage(world, *map(letter, range(3)))
    with Running("approve", sending["send_id"], "--skip", 2, terminal=True) as command:
        command.expect(ASKED)
        command.type("y")
        command.finish()
    assert subjects_sent(box) == ["Note 0", "Note 2"]


async def test_a_long_batch_is_a_summary_and_then_pages(world, box):
    sending = await stage(world, *(letter(n, body=f"Text {n}.") for n in range(50)))
    with Running("approve", sending["send_id"], "--skip", 2, terminal=True) as command:
        command.expect("49 messages to read")
        assert "Note 49" in command.output and "Text 0." not in command.output
        assert command.output.count("\n") < 60
        command.type("")
        command.expect(r"(?s)Text 0\..*4[0-8] messages to read")
        command.type("d")
        command.expect(ASKED)
        assert box.submissions == []
        command.type("y")
        output = command.finish()
    assert "49 sent, 1 left out by you" in output and "Text 49." not in output


async def test_nothing_but_a_person_at_a_terminal_approves(world, box):
    send_id = (await stage(world, letter()))["send_id"]
    assert "real terminal" in mailward("approve", send_id, stdin="y\n", expect=1)
    assert "--yes" in mailward("approve", send_id, "--yes", expect=2)
    world.configure(approval={"channels": ["page"]})
    with Running("approve", send_id, terminal=True) as command:
        assert "switched off" in command.finish(expect=1)
    assert box.submissions == []


async def test_ctrl_c_at_the_question_is_clean(world):
    sending = await stage(world, letter())
    with Running("approve", sending["send_id"], terminal=True) as command:
        command.expect(ASKED)
        command.process.send_signal(signal.SIGINT)
        command.finish(expect=130)
    assert outbox()[0]["state"] == "waiting"


async def test_outbox_and_reject(world):
    send_id = (await stage(world, letter()))["send_id"]
    assert send_id in mailward("outbox") and "To ana@example.org: Note 0" in mailward("outbox")
    assert "`mailward outbox` lists them" in mailward("reject", "nonsense", expect=1)
    mailward("reject", send_id, "--note", "Not yet.")
    async with world.serve() as assistant:
        (row,) = (await assistant.list_outbox())["sends"]
    assert (row["state"], row["owner_note"]) == ("rejected", "Not yet.")


async def test_review_opens_the_page_and_prints_no_link_into_a_pipe(world, box, chromium, request):
    await stage(world, letter())
    opened = request.getfixturevalue("opened")
    with Running("review") as command:
        async with tab(chromium, await opened.next()) as page:
            await press(page, "Send")
            await shows_state(page, "sent")
        assert "127.0.0.1" not in command.output
    assert subjects_sent(box) == ["Note 0"]


async def test_review_prints_its_link_on_a_terminal(world, chromium):
    with Running("review", terminal=True) as command:
        async with tab(chromium, await asyncio.to_thread(command.expect, LINK)) as page:
            await expect(page.locator("main")).to_contain_text("Nothing is waiting")
            await stage(world, letter())
            await page.get_by_role("link", name="Note 0").click()
            await shows_state(page, "waiting")
            command.process.send_signal(signal.SIGINT)
            await expect(page.locator("#gone")).to_be_visible()
        command.finish(expect=130)


@pytest.mark.parametrize(("flag", "state"), [("--sent", "sent"), ("--not-sent", "failed")])
async def test_settle_takes_the_owners_word_and_sends_nothing(world, google, box, flag, state):
    world.configure(send={"unattended": True})
    box.hold_sent()
    google.drop("messages.send", when="after")
    send_id = (await stage(world, letter()))["send_id"]
    assert "mailward settle" in outbox()[0]["messages"][0]["note"]
    assert "either" in mailward("settle", send_id, expect=1)
    mailward("settle", send_id, flag)
    assert (outbox()[0]["state"], len(box.submissions)) == (state, 1)


async def test_outbox_settles_from_sent(world, google, box):
    world.configure(send={"unattended": True})
    box.hold_sent()
    google.drop("messages.send", when="after")
    assert (await stage(world, letter()))["state"] == "unknown"
    box.release_sent()
    assert outbox()[0]["state"] == "sent"


async def test_pause_holds_even_while_the_settings_are_broken(world, box):
    world.home.config.write_text("allow = ")
    mailward("pause")
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        ids = {key: prepared[key] for key in ("send_id", "digest")}
        assert "paused" in (await assistant.refused("confirm_send", **ids))["message"]
        mailward("resume")
        assert (await assistant.confirm_send(**ids))["state"] == "sent"


async def test_trust_takes_effect_in_a_running_server(world):
    async with world.serve() as assistant:
        mailward("trust", "add", " Ana@Example.ORG", "example.net")
        assert (await assistant.send(letter(1)))["state"] == "sent"
        mailward("trust", "remove", "ana@example.org")
        assert (await assistant.send(letter(2)))["state"] == "waiting"
    assert "anyone can get an address" in mailward("trust", "add", "gmail.com", expect=1)
    assert "not on that list" in mailward("trust", "remove", "bo@example.org", expect=1)
    mailward("trust", "add", "bo@example.org", "--account", "me@example.com")
    assert json.loads(mailward("trust", "list", "--json")) == {
        "trusted": ["example.net"],
        "accounts": {"me@example.com": ["example.net", "bo@example.org"]},
    }


async def test_the_log_exports_json_lines_without_bodies(world):
    sending = await stage(world, letter(body="A private word."))
    await world.approve(sending["send_id"])
    exported = mailward("log", "--json")
    last = [json.loads(line) for line in exported.splitlines()][-1]
    assert (last["action"], last["outcome"], last["subject"]) == ("send", "sent", "Note 0")
    assert last["recipients"] == ["ana@example.org"] and last["digest"] and last["time"]
    assert "private" not in exported and "Note 0" in mailward("log")


async def test_undo_takes_back_the_newest_change_first(world, box):
    message = box.receive()
    async with world.serve() as assistant:
        for action in ("star", "archive"):
            await assistant.organize_mail(message_ids=[message.id], actions=[action])
    assert len(json.loads(mailward("undo", "--list", "--json"))["changes"]) == 2
    assert "restored 1 of 1" in mailward("undo")
    assert message.labels == {"INBOX", "UNREAD", "STARRED"}
    assert json.loads(mailward("undo", "--json"))["changed"] == 1
    assert message.labels == {"INBOX", "UNREAD"}
    assert "nothing to undo" in mailward("undo", expect=1)


@pytest.mark.parametrize(
    "command", ["--help", "--version", "status", "outbox", "log", "pause", "trust list", "doctor"]
)
async def test_commands_that_do_not_serve_never_import_the_sdk(world, command):
    done = await world.run(*command.split(), env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in imported and "mcp" not in imported
