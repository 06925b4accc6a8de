"""Triage and drafts on the hosted server, within the allowance that Google really gives."""

import time

import pytest
from support.hosted import hosted

from mailward.errors import LimitReached
from mailward.providers.protocol import Query

pytestmark = pytest.mark.anyio

DAY = 86_400
BULK = {"Precedence": "bulk"}


@pytest.fixture(autouse=True)
def account(world, google, box):
    world.connect(box, via="hosted")
    google.hosted.of(box).allow_reading()
    return google.hosted.of(box)


def subjects(result):
    return [row["subject"] for row in result["threads"]]


def searches(account):
    return sum(call.tool == "search_threads" for call in account.calls)


@pytest.fixture
def busy_month(world, google, box):
    """1,500 newsletters around one question of theirs and one of ours, at the default pace."""
    world.configure(gmail={"units_per_minute": 5700})
    google.hosted.units_per_minute = 15_000
    labels = ["INBOX", "CATEGORY_PROMOTIONS"]
    box.fill(1500, labels=labels, headers=BULK, seconds_apart=29 * DAY / 1500)
    box.receive(subject="Theirs", received=time.time() - 20 * DAY)
    box.write(subject="Ours", received=time.time() - 20 * DAY)


@pytest.mark.usefixtures("busy_month")
async def test_who_waits_takes_one_search_in_a_busy_month(world, account):
    async with world.serve() as assistant:
        theirs = await assistant.triage_mail(view="needs_reply")
        ours = await assistant.triage_mail(view="awaiting_reply")
    assert (subjects(theirs), theirs["complete"]) == (["Theirs"], True)
    assert (subjects(ours), ours["complete"]) == (["Ours"], True)
    assert searches(account) == 2


@pytest.mark.usefixtures("busy_month")
@pytest.mark.parametrize(("view", "most_searches"), [("new", 9), ("senders", 6)])
async def test_the_other_views_fit_in_a_minute_and_say_that_there_is_more(
    world, account, view, most_searches
):
    async with world.serve() as assistant:
        result = await assistant.triage_mail(view=view)
    assert result.get("threads") or result["senders"]
    assert not result["complete"]
    assert searches(account) <= most_searches


async def test_a_period_too_full_to_list_is_not_called_complete(world, box, account):
    box.fill(251, "Ana <ana@example.org>")
    async with world.serve() as assistant:
        result = {"next_cursor": None}
        while "next_cursor" in result:
            cursor = {"cursor": result["next_cursor"]} if result["next_cursor"] else {}
            result = await assistant.triage_mail(view="needs_reply", limit=100, **cursor)
    assert (result["complete"], searches(account)) == (False, 5)


async def test_a_week_of_the_large_mailbox_is_one_call_and_100_requests(world, google, large):
    google.hosted.units_per_minute = 15_000
    async with world.serve() as assistant:
        result = await assistant.triage_mail(view="needs_reply", days=7)
    week = [one for one in large.waiting if one.received.timestamp() > time.time() - 7 * DAY]
    assert [row["thread_id"] for row in result["threads"]] == [one.thread_id for one in week]
    assert result["complete"]
    assert google.hosted.requests_today <= 100


async def test_a_bulk_sender_that_the_owner_has_written_to_is_not_left_out(world, box):
    box.write(to="shop@example.org", received=time.time() - 90 * DAY)
    box.receive("shop@example.org", subject="Your question", received=time.time() - 2 * DAY)
    box.receive("ana@example.org", subject="Lunch", received=time.time() - DAY)
    box.fill(60, "news@example.org", headers=BULK)
    box.fill(60, "shop@example.org", headers=BULK)
    async with world.serve() as assistant:
        result = await assistant.triage_mail(view="needs_reply")
    assert (subjects(result), result["complete"]) == (["Your question", "Lunch"], True)


@pytest.mark.parametrize("processed_label", [None, "Seen by AI"])
async def test_an_empty_poll_is_one_search(world, google, box, clock, processed_label):
    box.label("Seen by AI")
    box.fill(80, received=clock.now() - 7200)
    world.configure(**({"processed_label": processed_label} if processed_label else {}))
    async with world.serve() as assistant:
        first = await assistant.triage_mail(view="new", limit=100)
        box.write(subject="Mine")
        before = google.hosted.requests_today
        empty = await assistant.triage_mail(view="new", cursor=first["next_cursor"])
        # One search; the rest are lists of labels, at one request each.
        assert google.hosted.requests_today - before == (13 if processed_label else 11)
        box.receive(subject="Fresh")
        clock.advance(3 * DAY)
        later = await assistant.triage_mail(view="new", cursor=empty["next_cursor"])
    assert (len(first["threads"]), subjects(empty), subjects(later)) == (80, [], ["Fresh"])


async def test_processed_mail_is_not_listed_to_find_what_is_new(world, box, account):
    box.fill(200, labels=["INBOX", "Seen by AI"])
    box.receive(subject="Fresh", received=time.time() - DAY)
    world.configure(processed_label="Seen by AI")
    async with world.serve() as assistant:
        assert subjects(await assistant.triage_mail(view="new")) == ["Fresh"]
    assert searches(account) == 1


async def test_an_automatic_answer_is_no_answer(world, box):
    asked = box.write(subject="Ours", received=time.time() - DAY)
    box.receive(reply_to=asked, headers={"Auto-Submitted": "auto-replied"})
    box.receive(subject="News", headers=BULK)
    async with world.serve() as assistant:
        assert subjects(await assistant.triage_mail(view="needs_reply")) == []
        assert subjects(await assistant.triage_mail(view="awaiting_reply")) == ["Ours"]


async def test_a_reply_to_old_mail_makes_the_new_view_pass_over_nothing(world, box):
    mail = box.fill(70, received=time.time() - 100)
    async with world.serve() as assistant:
        first = await assistant.triage_mail(view="new", limit=5)
        box.receive(reply_to=mail[4])
        rest = await assistant.triage_mail(view="new", limit=100, cursor=first["next_cursor"])
    expected = [each.thread_id for each in (*mail[5:], mail[4])]
    assert [row["thread_id"] for row in rest["threads"]] == expected


async def test_a_list_that_no_minute_covers_says_to_narrow_it(google, box):
    box.fill(101)
    async with hosted(google, box, gmail={"units_per_minute": 600}) as it:
        page = await it.mailbox.list_messages(Query(), 500)
        page = await it.mailbox.list_messages(Query(), 500, page.next_token)
        with pytest.raises(LimitReached) as refusal:
            await it.mailbox.list_messages(Query(), 500, page.next_token)
    assert "narrow the query" in refusal.value.hint


@pytest.mark.parametrize("label", [None, "Leads"])
async def test_drafts_are_found_by_searching_and_read_by_their_thread(world, box, label):
    mail = box.receive(labels=["INBOX", "Leads"], subject="Offer")
    letters = [
        {"in_reply_to": mail.id, "body": "Yes."},
        *({"to": ["bo@example.net"], "subject": name, "body": name} for name in ("One", "Two")),
    ]
    async with world.serve(label=label) as assistant:
        saved = [(await assistant.save_drafts(messages=[it]))["drafts"][0] for it in letters]
    async with world.serve(label=label) as assistant:
        rows = (await assistant.search_mail(query="in:drafts"))["threads"]
        assert {row["thread_id"] for row in rows} == {draft["thread_id"] for draft in saved}
        (row,) = (await assistant.search_mail(query="in:drafts subject:Two"))["threads"]
        assert row["draft_id"] == saved[2]["draft_id"]
        (message,) = (await assistant.read_thread(thread_id=row["thread_id"]))["messages"]
        assert message["body"] == "Two"
        assert subjects(await assistant.search_mail(query="-in:drafts in:inbox")) == ["Offer"]


async def test_a_search_of_spam_is_refused_rather_than_found_empty(world, box):
    box.receive(labels=["SPAM"])
    async with world.serve() as assistant:
        assert "spam" in (await assistant.refused("search_mail", query="in:spam"))["message"]
        for query in ("-in:spam", "in:spam OR in:inbox"):
            assert subjects(await assistant.search_mail(query=query)) == []


async def test_sparing_answered_mail_does_not_list_all_that_was_ever_sent(world, box, account):
    box.fill(200, box.address, ["SENT"])
    answered, unanswered = box.receive(), box.receive()
    box.write(reply_to=answered)
    async with world.serve() as assistant:
        change = await assistant.organize_mail(query="in:inbox", actions=["read"], spare=True)
    assert (change["changed"], change["spared"]) == (1, {"answered": 1})
    assert ("UNREAD" in answered.labels, "UNREAD" in unanswered.labels) == (True, False)
    assert searches(account) == 2


async def test_spam_is_neither_promised_an_undo_nor_unmarked_unseen(world, box, account):
    mail, archived = box.receive(), box.receive(labels=[])
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=[mail.id], actions=["spam"])
        async with world.owner() as owner:
            review = await owner.review(owner.get(change["change_id"]))
        assert any("cannot undo" in line for line in review.details)
        await world.approve(change["change_id"])
        undone = await assistant.undo_change(change_id=change["change_id"])
        assert (undone["skipped"], "take it out in Gmail" in undone["note"]) == (1, True)
        await assistant.organize_mail(message_ids=[archived.id], actions=["inbox"])
    assert archived.labels == {"INBOX"}
    assert "unmark_message_spam" not in {call.tool for call in account.calls}


async def test_what_cannot_be_done_with_a_draft_is_named(world, box):
    mail = box.receive(attachments=[("bill.pdf", "application/pdf", b"%PDF")])
    letter = {"to": ["bo@example.net"], "subject": "Bill", "body": "See this."}
    async with world.serve() as assistant:
        refusal = await assistant.refused("save_drafts", messages=[letter | {"forward": mail.id}])
        assert "files cannot be forwarded" in refusal["message"]
        saved = await assistant.save_drafts(messages=[letter])
        undone = await assistant.undo_change(change_id=saved["change_id"])
    assert ("cannot discard drafts" in undone["note"], len(box.drafts)) == (True, 1)


async def test_a_month_of_notifications_does_not_hide_an_older_question(world, box):
    box.fill(260, labels=["INBOX", "CATEGORY_UPDATES"], headers=BULK)
    box.receive(subject="Theirs", received=time.time() - 20 * DAY)
    async with world.serve() as assistant:
        assert subjects(await assistant.triage_mail(view="needs_reply")) == ["Theirs"]


@pytest.mark.parametrize("thrown_away", [False, True])
async def test_a_full_week_of_new_mail_is_paged_from_its_first_days(
    world, google, box, thrown_away
):
    mail = box.fill(480, seconds_apart=6.9 * DAY / 480)
    box.receive(reply_to=mail[3], labels=["TRASH"] if thrown_away else ["INBOX"])
    seen, costs, cursor = [], [], {}
    async with world.serve() as assistant:
        for limit in (20, 20):
            before = google.hosted.requests_today
            result = await assistant.triage_mail(view="new", limit=limit, **cursor)
            costs.append(google.hosted.requests_today - before)
            seen += [row["thread_id"] for row in result["threads"]]
            cursor = {"cursor": result["next_cursor"]}
        while not result["complete"]:
            result = await assistant.triage_mail(view="new", limit=100, **cursor)
            seen += [row["thread_id"] for row in result["threads"]]
            cursor = {"cursor": result["next_cursor"]}
    order = [*mail[: 3 + thrown_away], *mail[4:], mail[3]]  # in doubt, it is shown again
    assert seen == [each.thread_id for each in order]
    assert max(costs[:2]) <= 60


async def test_sparing_among_many_threads_needs_no_further_request(world, box, account):
    box.fill(200, box.address, ["SENT"])
    box.write(reply_to=box.fill(120)[7])
    world.configure(dry_run=True)
    async with world.serve() as assistant:
        plan = await assistant.organize_mail(query="in:inbox", actions=["read"], spare=True)
    assert "119" in str(plan)
    assert not [call for call in account.calls if "in:sent" in call.arguments.get("query", "")]
    assert "get_thread" not in {call.tool for call in account.calls}
