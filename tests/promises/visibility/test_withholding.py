"""`withhold_from` hides a sender's mail however it came, and the owner's mail to that sender."""

import time

import pytest
from support.guessing import VIEWS, told_apart
from support.predecessors import serving
from support.properties import OUTSIDE, check_fence_holds

from mailward.view.withholding import MAX_HEADERS_READ

pytestmark = pytest.mark.anyio

BANK = "alerts@bank.example"
INSIDE = ["INBOX", "UNREAD", "Leads"]
GROUP = {"List-Id": "<team.example.org>", "List-Post": "<mailto:team@example.org>"}


@pytest.fixture(autouse=True)
def withheld(world):
    world.configure(withhold_from=[BANK, "clinic.example"], approval={"channels": ["terminal"]})


def plant(box):
    """Two visible messages, and a marker in every kind of withheld one."""
    file = [(f"{OUTSIDE}.txt", "text/plain", OUTSIDE.encode())]
    lead = box.receive("lee@example.org", subject="A lead", body="lead", labels=INSIDE)
    box.receive("Alerts <info@bank.example>", subject="Offer", body="lead", labels=INSIDE)

    def marked(address, **more):
        more = {"subject": f"private {OUTSIDE}", "labels": INSIDE, **more}
        return box.receive(
            f"{OUTSIDE} <{address}>", body=f"lead {OUTSIDE}", attachments=file, **more
        )

    draft = f"To: {BANK}\r\nSubject: {OUTSIDE}\r\n\r\n{OUTSIDE}".encode()
    return [
        marked(BANK),
        marked("alerts+card@bank.example"),
        marked("desk@mail.clinic.example"),
        marked("clerk@example.org", headers={"Sender": BANK}),
        marked("clerk@example.org", headers={"Sender": BANK}, reply_to=lead, subject="Re: A lead"),
        marked("team@example.org", headers={**GROUP, "X-Original-Sender": BANK}),
        marked("team@example.org", headers={**GROUP, "Reply-To": BANK}),
        box.write(to=BANK, subject=OUTSIDE, body=OUTSIDE),
        box.write(to="alerts+loan@bank.example", body=OUTSIDE, reply_to=lead),
        box.drafts[box.add_draft(draft)],
    ]


@pytest.mark.parametrize("seed", [1, 2])
async def test_no_tool_leaks_a_marker_with_two_accounts(world, google, box, home, seed):
    work = google.account("work@example.com")
    world.connect(work)
    hidden, theirs = plant(box), plant(work)
    before = [set(each.labels) for each in theirs]
    async with world.serve() as assistant:
        model = await check_fence_holds(assistant, box, hidden, home, seed, rounds=10)
    assert {"search_mail", "triage_mail", "read_mail"} <= model.succeeded
    assert [work.messages[each.id].labels for each in theirs] == before


@pytest.mark.parametrize("tools", ["gmail-mcp", "safe-gmail", "gmail-reader"])
async def test_nor_does_a_tool_of_a_drop_in_set(world, google, box, home, tools):
    world.connect(google.account("work@example.com"))
    hidden = plant(box)
    flags = {"label": "Leads"} if tools == "gmail-reader" else {}
    async with serving(tools, home, (box.address,), **flags) as guest:
        await check_fence_holds(guest, box, hidden, home, 1, rounds=6)
    assert "A lead" in "".join(guest.transcript)


async def test_the_check_finds_the_marker_when_no_one_is_withheld(world, box, home):
    world.configure(withhold_from=[])
    async with world.serve() as assistant:
        with pytest.raises(AssertionError, match=f"{OUTSIDE} is in a result"):
            await check_fence_holds(assistant, box, plant(box), home, 1, rounds=2)


@pytest.mark.parametrize("via", ["api", "imap"], indirect=True)
async def test_it_is_in_no_count_cursor_or_change(world, box, via):
    hidden = plant(box)
    words = (OUTSIDE, "zebragranite")
    async with world.serve() as assistant:
        for rows in ("threads", "messages"):
            found = await assistant.search_mail(rows=rows)
            assert [row["subject"] for row in found[rows]] == ["Offer", "A lead"]
            for form in ("{}", "Offer OR {}", "in:drafts {}"):
                assert not await told_apart(
                    assistant, "search_mail", form, *words, rows=rows, limit=1
                )
        for view in VIEWS:
            assert not await told_apart(assistant, "triage_mail", "{}", *words, view=view)
        assert (await assistant.triage_mail(view="senders"))["count"] == 2
        assert (await assistant.organize_mail(query="in:anywhere", actions=["star"]))["count"] == 2
    assert not [each for each in hidden if "STARRED" in each.labels]


async def test_a_withheld_thread_cannot_be_told_from_one_that_does_not_exist(world, google, box):
    world.connect(google.account("work@example.com"))
    thread_id, unknown = box.receive(BANK).thread_id, "ffffffffffffffff"
    async with world.serve() as assistant:
        answers = [
            (await assistant.call("organize_mail", thread_ids=[each], actions=["star"])).content[0]
            for each in (thread_id, unknown)
        ]
    assert answers[0].text.replace(thread_id, unknown) == answers[1].text


async def test_the_assistants_own_draft_to_them_stays_its_own(world):
    async with world.serve() as assistant:
        letter = {"to": [BANK], "subject": "Card", "body": "Hello"}
        (draft,) = (await assistant.save_drafts(messages=[letter]))["drafts"]
        (shown,) = (await assistant.read_mail(message_ids=[draft["draft_id"]]))["messages"]
    assert shown["subject"] == "Card"


async def test_a_large_change_reads_only_suspects_unless_it_has_words(world, google, box):
    earlier = time.time() - 86_400
    box.fill(MAX_HEADERS_READ + 10, body="bait", received=earlier)
    box.receive("alerts+card@bank.example", body="bait", received=earlier)
    change = {"actions": ["star"], "dry_run": True}
    async with world.serve() as assistant:
        by_label = await assistant.organize_mail(query="in:inbox", **change)
        assert by_label["count"] == MAX_HEADERS_READ + 10 and google.units < 600
    box.receive("clerk@example.org", body="bait", headers={"Sender": BANK}, received=earlier)
    async with world.serve() as assistant:
        assert (
            "Ask again"
            in (await assistant.refused("organize_mail", query="bait", **change))["hint"]
        )
        by_word = await assistant.organize_mail(query="bait", **change)
    assert by_word["count"] == MAX_HEADERS_READ + 10


async def test_a_large_change_touches_none_that_no_search_suspects(world, box, clock):
    box.fill(MAX_HEADERS_READ + 10)
    relayed = box.receive("team@example.org", headers={**GROUP, "X-Original-Sender": BANK})
    async with world.serve() as assistant:
        change = await assistant.organize_mail(query="in:inbox", actions=["archive"])
    assert (change["changed"], "INBOX" in relayed.labels) == (MAX_HEADERS_READ + 10, True)


@pytest.mark.parametrize("via", ["hosted"], indirect=True)
async def test_a_row_that_came_without_its_headers_is_checked(world, box, via):
    lead = box.receive("lee@example.org", subject="A lead")
    box.receive(
        f"{OUTSIDE} <clerk@example.org>", body=OUTSIDE, headers={"Sender": BANK}, reply_to=lead
    )
    async with world.serve() as assistant:
        assert [row["subject"] for row in (await assistant.search_mail())["threads"]] == ["A lead"]
        await assistant.triage_mail(view="needs_reply")
    assert OUTSIDE not in "".join(assistant.transcript)
