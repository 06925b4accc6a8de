"""Two accounts in one server."""

from datetime import UTC, datetime, timedelta

import pytest
from support.letters import letter, parsed
from support.organizing import ids, methods, own_labels

pytestmark = pytest.mark.anyio
WORK = "work@corp.example"


@pytest.fixture(autouse=True)
def work(world, google):
    world.connect(google.account(WORK))
    return google.account(WORK)


async def test_find_a_mail_in_either_account_and_answer_it_in_three_calls(world, box, work):
    old, wanted, new = (
        each.receive(subject="Contract", received=datetime.now(UTC) - timedelta(hours=age))
        for each, age in ((box, 3), (work, 2), (box, 1))
    )
    async with world.stdio() as assistant:
        rows = (await assistant.search_mail(query="contract"))["threads"]
        (read,) = (await assistant.read_mail(message_ids=[rows[1]["message_id"]]))["messages"]
        await assistant.save_drafts(messages=[{"in_reply_to": read["message_id"], "body": "Yes"}])
    assert {row["message_id"] for row in rows} == {
        f"me:{new.id}",
        f"work:{wanted.id}",
        f"me:{old.id}",
    }
    (draft,) = work.drafts.values()
    assert (draft.thread_id, draft.header("From"), box.drafts) == (wanted.thread_id, WORK, {})


async def test_one_search_pages_through_both_newest_first(world, box, work):
    mail = [(work if n % 3 else box).receive(received=1_700_000_000 + n) for n in range(11)]
    async with world.serve() as assistant:
        pages = [await assistant.search_mail(limit=4)]
        while cursor := pages[-1].get("next_cursor"):
            pages.append(await assistant.search_mail(limit=4, cursor=cursor))
        only = await assistant.search_mail(account="ME@example.com")
    found = [row["message_id"].partition(":")[2] for page in pages for row in page["threads"]]
    assert (found, len(only["threads"])) == (ids(mail)[::-1], 4)


@pytest.mark.parametrize("prefix", ["work:", f"{WORK}:", ""])
async def test_a_reply_leaves_from_the_account_that_the_mail_came_to(world, box, work, prefix):
    mail = work.receive()
    async with world.serve() as assistant:
        send = await assistant.send({"in_reply_to": prefix + mail.id, "body": "Yes"})
        await world.approve(send["send_id"])
    assert [parsed(each.raw)["From"] for each in work.submissions] == [WORK]
    assert box.submissions == []


async def test_one_dead_login_hides_nothing_of_the_other(world, box, work, google):
    mail, _ = box.receive(), work.receive()
    google.revoke(work)
    async with world.serve() as assistant:
        results = [await assistant.search_mail()]
        results += [await assistant.triage_mail(view=view) for view in ("new", "needs_reply")]
        status = await assistant.mailbox_status()
        dead = await assistant.refused("search_mail", account=WORK)
    async with world.serve() as assistant:
        assert (await assistant.organize_mail(message_ids=[mail.id], actions=["star"]))["changed"]
    for result in results:
        assert [row["message_id"] for row in result["threads"]] == [f"me:{mail.id}"]
        assert [(it["account"], it["error"]) for it in result["missing"]] == [(WORK, dead["error"])]
    assert [each.get("error") for each in status["accounts"]] == [None, dead["error"]]


async def test_each_account_has_its_own_capabilities_rules_and_fence(world, box, work):
    mine, lead, hidden = box.receive(), work.receive(labels=["INBOX", "Leads"]), work.receive()
    rules = {"allow": ["read", "draft"], "label": "Leads", "send": {"allowed": ["corp.example"]}}
    world.configure(allow=["read", "draft", "organize", "filters"], accounts={WORK: rules})
    async with world.stdio(allow=None) as assistant:
        rows = (await assistant.search_mail())["threads"]
        await assistant.organize_mail(message_ids=[mine.id], actions=["star"])
        await assistant.save_drafts(messages=[letter()], account="me")
        await assistant.list_filters(account="me")
        for tool, arguments, error in [
            ("organize_mail", {"message_ids": [lead.id], "actions": ["star"]}, "not_allowed"),
            ("save_label", {"name": "New", "account": WORK}, "not_allowed"),
            ("list_filters", {"account": WORK}, "not_allowed"),
            ("save_drafts", {"messages": [letter()], "account": WORK}, "not_allowed"),
            ("read_mail", {"message_ids": [hidden.id]}, "not_found"),
        ]:
            assert (await assistant.refused(tool, **arguments))["error"] == error
        status = await assistant.mailbox_status()
    assert {row["message_id"] for row in rows} == {f"me:{mine.id}", f"work:{lead.id}"}
    assert status["accounts"][1]["capabilities"] == ["read", "draft"]
    assert ("STARRED" in lead.labels, work.drafts, own_labels(work)) == (False, {}, {"Leads"})


async def test_an_account_that_may_not_be_read_is_left_out_of_a_search(world, box, work):
    box.receive(), (hidden := work.receive(subject="Private words"))
    world.configure(accounts={WORK: {"allow": ["organize"]}})
    async with world.stdio(allow=None) as assistant:
        assert len((await assistant.search_mail())["threads"]) == 1
        await assistant.refused("read_mail", message_ids=[hidden.id])
        await assistant.organize_mail(
            query="in:inbox", actions=["star"], dry_run=True, account=WORK
        )
    assert "Private words" not in "".join(assistant.transcript)


async def test_thresholds_and_undo_are_of_one_account(world, box, work):
    box.fill(20), work.fill(20)
    async with world.serve() as assistant:
        changes = [
            await assistant.organize_mail(query="in:inbox", actions=["trash"], account=account)
            for account in ("me", "work")
        ]
        await assistant.undo_change(change_id=changes[1]["change_id"])
    assert [each["state"] for each in changes] == ["done", "done"]
    assert (len(box.search("in:trash")), len(work.search("in:inbox"))) == (20, 20)


async def test_a_call_that_leaves_the_account_unclear_changes_nothing(world, box, work, google):
    mine, theirs = box.receive(), work.receive(attachments=[("a.txt", "text/plain", b"a")])
    star = {"actions": ["star"]}
    reply = {"in_reply_to": mine.id, "body": "Here", "attach_ids": [f"work:{theirs.id}_p1"]}
    async with world.serve() as assistant:
        for tool, arguments, error in [
            ("organize_mail", {"query": "in:inbox", **star}, "invalid"),
            ("organize_mail", {"query": "in:inbox", "account": "other", **star}, "not_found"),
            ("organize_mail", {"message_ids": [mine.id, theirs.id], **star}, "invalid"),
            (
                "organize_mail",
                {"message_ids": [f"me:{mine.id}"], "account": WORK, **star},
                "invalid",
            ),
            ("organize_mail", {"message_ids": ["abc"], **star}, "not_found"),
            ("save_label", {"name": "New"}, "invalid"),
            ("save_drafts", {"messages": [letter()]}, "invalid"),
            ("save_drafts", {"messages": [reply]}, "invalid"),
        ]:
            assert (await assistant.refused(tool, **arguments))["error"] == error
    assert not [method for method in methods(google) if "create" in method or "Modify" in method]


async def test_a_bare_id_that_a_result_gave_is_not_looked_for(world, box, work, google):
    mail = work.fill(20)
    async with world.serve() as assistant:
        await assistant.search_mail()
        google.reset_counts()
        assert len((await assistant.read_mail(message_ids=ids(mail)))["messages"]) == 20
        await assistant.organize_mail(thread_ids=ids(mail), actions=["star"])
    assert {call.account for call in google.calls} == {WORK}
    assert methods(google)["messages.get"] == 20


async def test_of_many_unknown_bare_ids_only_five_are_looked_for(world, box, work, google):
    mail = work.fill(25)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=ids(mail), actions=["star"])
    assert change["changed"] == 25
    assert [call.account for call in google.calls].count(box.address) == 5


async def test_bare_ids_of_drafts_filters_and_files_are_found(world, work):
    mail = work.receive(attachments=[("a.txt", "text/plain", b"Forty chairs")])
    draft_id = work.add_draft(b"Subject: Later\r\n\r\nWords")
    filter_id = work.add_filter({"from": "a@example.net"}, {"addLabelIds": ["STARRED"]})
    async with world.serve() as assistant:
        assert (await assistant.download_mail(message_id=mail.id))["paths"][0].endswith("a.txt")
        assert "chairs" in (await assistant.read_attachment(attachment_id=f"{mail.id}_p1"))["text"]
        assert (await assistant.read_mail(message_ids=[draft_id]))["messages"][0]["body"] == "Words"
        await assistant.delete_filter(filter_id=filter_id)
    assert work.filters == {}


async def test_accounts_with_one_name_are_told_apart_by_address(world, box, google):
    twin = google.account("me@corp.example")
    world.connect(twin)
    box.receive(), twin.receive()
    async with world.serve() as assistant:
        found = [row["message_id"] for row in (await assistant.search_mail())["threads"]]
        assert len((await assistant.read_mail(message_ids=found))["messages"]) == 2
    assert {each.partition(":")[0] for each in found} == {box.address, twin.address}


async def test_a_server_for_one_account_cannot_reach_the_other(world, box, work):
    mine, theirs = box.receive(), work.receive()
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=[theirs.id], actions=["star"])
    async with world.stdio("--account", box.address) as assistant:
        assert [row["message_id"] for row in (await assistant.search_mail())["threads"]] == [
            mine.id
        ]
        await assistant.refused("read_mail", message_ids=[f"{WORK}:{theirs.id}"])
        await assistant.refused("undo_change", change_id=change["change_id"])
    assert "STARRED" in theirs.labels


async def test_a_fence_that_one_account_lacks_stops_the_server(world, box):
    box.label("Leads")
    stopped = await world.run("serve", "--label", "Leads")
    assert stopped.returncode != 0
    assert WORK in stopped.stderr


async def test_a_cursor_shows_no_row_that_it_fetched_before_its_sender_was_withheld(
    world, box, work
):
    box.receive("doctor@clinic.example", subject="Results", received=1_700_000_000)
    work.receive(received=1_700_000_001)
    async with world.serve() as assistant:
        cursor = (await assistant.search_mail(limit=1))["next_cursor"]
        world.configure(withhold_from=["clinic.example"])
        assert (await assistant.refused("search_mail", cursor=cursor))["error"] == "invalid"
        assert "Results" not in str(await assistant.search_mail())
