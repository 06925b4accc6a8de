# ruff: noqa: F811 (fixtures are imported, and then named as arguments)
"""`mailward connect --via imap`, then `mailward serve` over stdio, on both kinds of server."""

import pytest
from support.harness import World
from support.imap import NOON, dovecot, gmail, letter, site  # noqa: F401

pytestmark = pytest.mark.anyio

SPACED = "abcd efgh ijkl mnop\n"
READING = {"CAPABILITY", "LOGIN", "LIST", "EXAMINE", "UID SEARCH", "UID FETCH", "LOGOUT"}
NOTES = [("notes.txt", "text/plain", b"Forty chairs.")]
LEAD = letter("Quote", body="What do chairs cost?", attachments=NOTES)


@pytest.fixture
def world(home):
    return World(home, google=None)


async def try_connecting(world, site, *flags, password=SPACED):
    where = ["--host", site.server.host, "--port", str(site.server.port), "--no-tls"]
    command = ["connect", "--via", "imap", "--address", site.address, *where, *flags]
    return await world.run(*command, stdin=password)


async def connect(world, site, *flags):
    done = await try_connecting(world, site, *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    assert site.server.password not in done.stdout + done.stderr


async def test_each_way_that_connecting_fails_has_its_own_message(world, gmail):
    async def complaint(*flags, **options):
        done = await try_connecting(world, gmail, *flags, **options)
        assert done.returncode != 0
        return " ".join(done.stderr.split())

    assert "did not accept the password" in await complaint(password="wxyz " * 4)
    assert "no label 'Leads'" in await complaint("--label", "Leads")
    gmail.server.enabled = False
    assert "IMAP is switched off" in await complaint()


async def test_search_read_and_draft_a_reply(world, site):
    site.add(LEAD)
    site.add(letter("Lunch", "Bo <bo@example.net>"), read=True)
    await connect(world, site)
    async with world.stdio() as assistant:
        changing = {"save_drafts", "undo_change"}
        changing |= {"organize_mail"} if site.is_gmail else set()
        assert set(await assistant.tools()) == changing | {
            *("mailbox_status", "search_mail", "triage_mail", "download_mail"),
            *("read_mail", "read_thread", "read_attachment"),
            *("find_people", "reveal_secret", "unsubscribe"),
        }
        await assistant.mailbox_status()
        assert len((await assistant.search_mail())["threads"]) == 2
        (row,) = (await assistant.search_mail(query="chairs is:unread"))["threads"]
        assert (row["subject"], row["snippet"]) == ("Quote", "What do chairs cost?")

        (message,) = (await assistant.read_thread(thread_id=row["thread_id"]))["messages"]
        assert "What do chairs cost?" in message["body"]
        attached = await assistant.read_attachment(attachment_id=message["attachments"][0]["id"])
        assert "Forty chairs." in attached["text"]
        for view in ("needs_reply", "awaiting_reply", "new", "senders"):
            await assistant.triage_mail(view=view)
        assert set(site.verbs()) <= READING

        reply = {"in_reply_to": row["message_id"], "body": "Ten euros each."}
        (draft,) = (await assistant.save_drafts(messages=[reply]))["drafts"]
        assert draft["thread_id"] == row["thread_id"]
        (saved,) = (await assistant.search_mail(query="in:drafts"))["threads"]
        assert saved["thread_id"] == row["thread_id"]
        revised = {"draft_id": draft["draft_id"], "body": "Nine."}
        refusal = await assistant.refused("save_drafts", messages=[revised])
        assert "not revised or discarded" in refusal["message"]
    assert set(site.verbs()) <= {*READING, "APPEND"}
    assert site.verbs().count("APPEND") == 1


async def test_an_operator_that_the_server_lacks_is_refused_by_name(world, dovecot):
    await connect(world, dovecot)
    async with world.stdio() as assistant:
        refusal = await assistant.refused("search_mail", query="category:promotions")
    assert (refusal["error"], "category:" in refusal["message"]) == ("invalid", True)


async def test_organizing_on_gmail_is_undone_by_another_process(world, gmail):
    news = gmail.box.fill(30)
    gmail.box.relabel(news[0].id, remove=["UNREAD"])
    other = gmail.box.receive()
    before = [set(message.labels) for message in (*news, other)]
    await connect(world, gmail)
    async with world.stdio() as assistant:
        change = await assistant.organize_mail(
            query="from:news@example.net", actions=["archive", "read"], add_labels=["Später"]
        )
        assert (change["state"], change["changed"]) == ("done", 30)
        assert all(message.labels == {gmail.box.label("Später")} for message in news)
        for way in ({"actions": ["trash"]}, {"actions": ["spam"]}, {"add_labels": ["TRASH"]}):
            await assistant.refused("organize_mail", message_ids=[other.id], **way)
    async with world.stdio() as assistant:
        assert (await assistant.undo_change(change_id=change["change_id"]))["changed"] == 30
    assert [message.labels for message in (*news, other)] == before


async def test_under_a_fence_only_its_folder_is_ever_opened(world, site):
    site.add(LEAD, "Leads")
    site.add(letter("Private", body="Outside the fence"))
    await connect(world, site)
    async with world.stdio() as assistant:
        private, _ = (await assistant.search_mail())["threads"]
    site.commands.clear()

    async with world.stdio("--label", "Leads") as assistant:
        (row,) = (await assistant.search_mail(query="in:anywhere"))["threads"]
        assert (await assistant.search_mail(query="Outside OR Private"))["threads"] == []
        hidden = await assistant.refused("read_thread", thread_id=private["thread_id"])
        assert hidden == await assistant.refused("read_thread", thread_id="1234567890abcdef")
        await assistant.call("read_mail", message_ids=[private["message_id"]])
        await assistant.triage_mail(view="needs_reply")

        reply = {"in_reply_to": row["message_id"], "body": "Ten euros each."}
        (draft,) = (await assistant.save_drafts(messages=[reply]))["drafts"]
        assert draft["thread_id"] == row["thread_id"]
        assert "Outside the fence" not in "".join(assistant.transcript)
    assert site.selected() == {("EXAMINE", "Leads")}


async def test_old_mail_that_is_put_inside_the_fence_is_new(world, site):
    site.add(letter("Recent"), "Leads")
    await connect(world, site)
    async with world.serve(label="Leads") as assistant:
        cursor = (await assistant.triage_mail(view="new"))["next_cursor"]
        site.add(letter("Old"), "Leads", received=NOON - 86_400)
        later = await assistant.triage_mail(view="new", cursor=cursor)
        assert [row["subject"] for row in later["threads"]] == ["Old"]
        assert not (await assistant.triage_mail(view="new", cursor=later["next_cursor"]))["threads"]
