"""The gmail-mcp set on an account that is connected over IMAP."""

import pytest
from support.gmail_mcp import field, gmail_mcp
from support.harness import World
from support.imap import dovecot, gmail, letter, site  # noqa: F401
from support.properties import check_fence_holds, check_nothing_leaves, plant_outside

from mailward.auth.accounts import Account, Accounts

pytestmark = pytest.mark.anyio

NOTE = {"to": ["ana@example.org"], "subject": "Plan", "body": "Shall we?"}


@pytest.fixture
def connect(home, google):
    def connected(server):
        world, login = World(home, google), server.login()
        world.configure(approval={"channels": ["terminal"]})
        account = Account(login.address, "imap", None, login.host, login.port, False, login.gmail)
        Accounts(home).save(account, {"password": login.password}, "file")
        return world

    return connected


async def test_it_reads_downloads_and_drafts_and_offers_no_send(connect, site):  # noqa: F811
    site.add(letter("Quote", body="Twelve", attachments=[("a.txt", "text/plain", b"abc")]))
    async with gmail_mcp(connect(site)) as assistant:
        tools = set(await assistant.tools())
        assert not tools & {"send_email", "send_draft", "list_filters", "delete_email"}
        assert not tools & {"update_draft", "delete_draft", "update_label", "move_to_spam"}
        assert "not possible" in await assistant.refused("send_email", **NOTE)
        found = field(await assistant.search_emails(query="subject:Quote"), "ID")
        read = await assistant.read_email(messageId=found)
        assert "Twelve" in read
        thread = await assistant.get_thread(threadId=field(read, "Thread ID"))
        assert [each["body"] for each in thread["messages"]] == ["Twelve"]
        assert (await assistant.list_inbox_threads())["resultCount"] == 1
        assert (await assistant.get_inbox_with_threads())["threads"] == [thread]
        part = field(read.rpartition("KB")[2], "ID")
        saved = await assistant.download_attachment(messageId=found, attachmentId=part)
        assert field(saved, "Size") == "3 bytes"
        assert "INBOX" in await assistant.list_email_labels()

        draft = field(await assistant.draft_email(**NOTE, inReplyTo=found), "ID")
        assert [each["id"] for each in (await assistant.list_drafts())["drafts"]] == [draft]
        assert (await assistant.get_draft(id=draft))["message"]["snippet"] == "Shall we?"


async def test_on_gmail_it_labels_by_the_ids_that_it_gave(connect, gmail):  # noqa: F811
    mail = gmail.box.receive()
    gmail.box.label("Old clients/Zoë")
    async with gmail_mcp(connect(gmail)) as assistant:
        found = field(await assistant.search_emails(query="in:inbox"), "ID")
        labels = [
            field(await assistant.get_or_create_label(name=name), "ID")
            for name in ("New clients", "Old clients/Zoë")
        ]
        await assistant.modify_email(messageId=found, addLabelIds=labels, removeLabelIds=["UNREAD"])
        thread = field(await assistant.read_email(messageId=found), "Thread ID")
        (message,) = (await assistant.get_thread(threadId=thread))["messages"]
        assert set(message["labelIds"]) == {"INBOX", *labels}
        assert labels[1] in await assistant.list_email_labels()
        await assistant.refused("modify_email", messageId=found, addLabelIds=["Named_x"])
    wanted = {gmail.box.label(name) for name in ("New clients", "Old clients/Zoë")}
    assert set(mail.labels) == {"INBOX", *wanted}


async def test_the_two_properties_hold(connect, gmail, home):  # noqa: F811
    outside, world = plant_outside(gmail.box), connect(gmail)
    async with gmail_mcp(world, label="Leads") as assistant:
        model = await check_fence_holds(assistant, gmail.box, outside, home, 1, rounds=4)
    assert {"search_emails", "read_email"} <= model.succeeded
    async with gmail_mcp(world) as assistant:
        await check_nothing_leaves(assistant, gmail.box, 1, rounds=3)
