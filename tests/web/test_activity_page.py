"""What the owner learns from Activity and from `mailward log`."""

import json

import pytest
from mcp.types import Implementation
from playwright.async_api import expect
from support.letters import letter
from support.predecessors import serving
from support.reviewing import console, press
from support.signin import mailward

from mailward.app import App

pytestmark = pytest.mark.anyio


def log(*flags):
    return [json.loads(line) for line in mailward("log", "--json", *flags).splitlines()]


def entries(home):
    store = App(home).store
    found = store.audit.latest(None)
    store.database.close()
    return found


async def test_it_tells_what_was_seen_done_and_refused(world, home, box, chromium):
    world.configure(send={"blocked": ["blocked.test"], "trusted": ["ana@example.org"]})
    plan = [("plan.txt", "text/plain", b"the plan")]
    mail = box.receive("Bo <bo@blocked.test>", subject="<b>Quarry</b> plan", attachments=plan)
    async with world.serve() as assistant:
        await assistant.search_mail(query="quarry")
        for _ in range(2):
            (read,) = (await assistant.read_mail(message_ids=[mail.id]))["messages"]
        await assistant.read_attachment(attachment_id=read["attachments"][0]["id"])
        await assistant.save_drafts(messages=[letter(1)])
        await assistant.send(letter(2))
        await assistant.refused("prepare_send", messages=[{"in_reply_to": mail.id, "body": "Hi"}])
    stored = b"".join(path.read_bytes() for path in home.path.glob("mailward.db*")).lower()
    assert not any(each.encode() in stored for each in ("quarry", mail.id, "plan.txt"))
    async with console(chromium, world, "/activity") as page:
        await expect(page.locator(".totals strong")).to_have_text(list("11101101"))

        def event(kind):
            return page.locator(f".event[data-kind={kind}]").first

        await expect(event("searched").locator("code")).to_have_text("quarry")
        await event("searched").locator("summary").click()
        await expect(event("searched").locator(".subject")).to_have_text("<b>Quarry</b> plan")
        await expect(event("file")).to_contain_text("Opened plan.txt")
        await expect(event("drafted")).to_contain_text("To ana@example.org: Note 1")
        await expect(event("sent")).to_contain_text("To ana@example.org: Note 2")
        await expect(event("refused")).to_contain_text("To bo@blocked.test")
        await expect(event("refused")).to_contain_text("Your rules do not allow")
        await event("drafted").get_by_role("button", name="Undo").click()
        await expect(page.locator("h1")).to_have_text("Restored 1 of 1")
    assert not box.drafts


async def test_a_change_can_be_undone_for_chosen_messages(world, box, chromium):
    mail = [box.receive(subject=f"Mail {n}") for n in range(3)]
    async with world.serve() as assistant:
        await assistant.organize_mail(query="in:inbox", actions=["archive"])
    async with console(chromium, world, "/activity") as page:
        await page.get_by_role("link", name="Archive 3 messages").click()
        await press(page, "Undo for the ticked")
        await expect(page.get_by_role("alert")).to_contain_text("No message is ticked")
        await page.get_by_label("Mail 1").check()
        await press(page, "Undo for the ticked")
        await expect(page.locator("h1")).to_contain_text("Restored 1 of")
        assert box.search("in:inbox") == [mail[1]]
        await page.get_by_role("link", name="Activity").click()
        await page.get_by_role("link", name="Archive 3 messages", exact=True).click()
        await expect(page.get_by_role("row", name="Mail 1")).to_contain_text("undone")
        await press(page, "Undo all")
        await expect(page.locator("h1")).to_contain_text("Restored 2 of")
        await page.get_by_role("link", name="Activity").click()
        await expect(page.locator(".event .state")).to_have_text(["undone"])
        await expect(page.get_by_role("button", name="Undo")).to_have_count(0)
    assert len(box.search("in:inbox")) == 3


async def test_each_account_and_client_has_its_own_reads(world, google, box, chromium):
    other = google.account("work@example.net")
    world.connect(other)
    ours, theirs = box.receive(subject="Plan"), other.receive(subject="Plan")
    async with world.serve(client_info=Implementation(name="Desk", version="1")) as assistant:
        await assistant.search_mail(query="plan")
    async with world.serve() as assistant:
        await assistant.read_mail(message_ids=[f"work:{theirs.id}"])
    rows = [(r["action"], r["query"], r["message_ids"]) for r in log("--account", other.address)]
    assert rows == [("search_mail", "plan", [theirs.id]), ("read_mail", "", [theirs.id])]
    rows = log("--client", "desk", "--since", "2020-01-01")
    assert {row["account"]: row["message_ids"] for row in rows} == {
        box.address: [ours.id],
        other.address: [theirs.id],
    }
    async with console(chromium, world, "/activity") as page:
        await page.get_by_role("link", name=other.address).click()
        await expect(page.locator(".event")).to_have_count(2)
        await page.get_by_role("link", name="Desk").click()
        await expect(page.locator(".event .source")).to_have_text([f"{other.address} · Desk"])


async def test_mail_that_was_fetched_and_not_shown_is_not_logged(world, home, box):
    first = box.receive(subject="Plan")
    newest = box.receive(reply_to=first)
    async with world.serve() as assistant:
        await assistant.search_mail(query="plan")
        await assistant.read_thread(thread_id=first.thread_id)
    shown = [set(entry.details.message_ids) for entry in entries(home)]
    assert shown == [{newest.id}, {first.id, newest.id}]


async def test_reads_through_a_drop_in_tool_set_are_logged(world, home, box):
    mail = box.receive(subject="Plan")
    async with serving("gmail-mcp", home) as guest:
        await guest.call("search_emails", query="plan")
        await guest.call("read_email", messageId=mail.id)
    box.label("Leads")
    lead = box.receive(labels=["INBOX", "UNREAD", "Leads"])
    async with serving("gmail-reader", home, label="Leads") as guest:
        await guest.list_leads()
        await guest.list_leads()
    shown = [(entry.details.query, entry.details.message_ids) for entry in entries(home)]
    assert shown == [("plan", [mail.id]), ("", [mail.id]), ("", [lead.id]), ("", [lead.id])]


async def test_a_reveal_is_listed_with_its_mail_and_without_the_secret(world, box, chromium):
    mail = box.receive(subject="Sign in to Shop", body="Your verification code is 482913.")
    async with world.serve() as assistant, world.owner() as owner:
        await assistant.reveal_secret(message_id=mail.id)
        await world.approve(owner.waiting()[0].id)
        assert (await assistant.reveal_secret(message_id=mail.id))["secrets"]
    async with console(chromium, world, "/activity") as page:
        await expect(page.locator(".event[data-kind=revealed]")).to_contain_text("Sign in to Shop")
        assert "482913" not in await page.content()


async def test_undo_ticks_last_from_page_to_page(world, box, chromium):
    box.fill(30)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(query="in:inbox", actions=["archive"])
    async with console(chromium, world, f"/activity/changes/{change['change_id']}") as page:
        await page.get_by_role("checkbox").first.check()
        await page.get_by_role("link", name="Next").click()
        await expect(page.get_by_role("checkbox")).to_have_count(5)
        await page.get_by_role("checkbox").first.check()
        await press(page, "Undo for the ticked (2)")
        await expect(page.locator("h1")).to_contain_text("Restored 2 of")
    assert len(box.search("in:inbox")) == 2


async def test_a_download_by_query_logs_its_messages_in_their_account(world, google, home, box):
    world.connect(google.account("work@example.net"))
    mail = box.receive(subject="Invoice", attachments=[("a.txt", "text/plain", b"1,200")])
    box.receive(subject="Other")
    async with world.serve() as assistant:
        await assistant.download_mail(query="invoice", account=box.address)
    logged = [(entry.account, entry.details.message_ids) for entry in entries(home)]
    assert logged == [(box.address, [mail.id])]
