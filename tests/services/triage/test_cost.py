"""What "what needs me?" costs when it is asked again, and what it leaves of the quota."""

import pytest

pytestmark = pytest.mark.anyio

DAY = 86400
LIST = {"List-Unsubscribe": "<https://shop.example/leave>"}


def ids(result):
    return [row["message_id"] for row in result["threads"]]


def reply_to(message):
    return {
        "subject": f"Re: {message.header('Subject')}",
        "headers": {"In-Reply-To": message.header("Message-ID")},
    }


@pytest.fixture
def real_quota(world, google, clock):
    world.use_default_settings()
    google.units_per_minute = 6000


async def test_asking_again_is_nearly_free_and_shows_each_change(world, google, box, real_quota):
    box.fill(40, headers=LIST)
    answered, read, followed, *others = box.fill(30, "P{n} <p{n}@example.org>")
    async with world.serve() as assistant:
        first = await assistant.triage_mail(view="needs_reply")
        google.reset_counts()
        assert await assistant.triage_mail(view="needs_reply") == first
        assert google.units <= 50

        box.write("p0@example.org", **reply_to(answered))
        box.relabel(read.id, remove=["UNREAD"])
        more = box.receive("p2@example.org", **reply_to(followed))
        again = await assistant.triage_mail(view="needs_reply")
        assert google.units <= 250
    assert ids(again) == [read.id, *(one.id for one in others), more.id]
    assert [bool(row.get("unread")) for row in again["threads"][:2]] == [False, True]


async def test_a_sender_withheld_since_is_not_shown_from_memory(world, box):
    asked = box.receive("ana@example.org")
    box.receive("doctor@clinic.example", **reply_to(asked))
    async with world.serve() as assistant:
        assert "clinic" in str(await assistant.triage_mail(view="needs_reply"))
        world.configure(withhold_from=["clinic.example"])
        assert "clinic" not in str(await assistant.triage_mail(view="needs_reply"))


async def test_following_the_cursor_leaves_quota_for_reading(world, google, box, clock, real_quota):
    people = box.fill(5, "P{n} <p{n}@example.org>", received=clock.now() - DAY)
    box.fill(300, "news@shop{n}.example", headers=LIST)
    async with world.serve() as assistant:
        first = await assistant.triage_mail(view="needs_reply")
        early = await assistant.triage_mail(view="needs_reply", cursor=first["next_cursor"])
        assert ids(first) == [one.id for one in people]
        assert first["retry_after"] >= early["retry_after"] > 30
        assert google.units <= 5000
        clock.advance(early["retry_after"])
        last = await assistant.triage_mail(view="needs_reply", cursor=early["next_cursor"])
    assert (ids(last), last["complete"]) == ([], True)


async def test_imap_has_no_quota_and_needs_one_call(world, box, imap):
    box.fill(300, "news@shop{n}.example", headers=LIST)
    asked = box.receive()
    async with world.serve() as assistant:
        result = await assistant.triage_mail(view="needs_reply")
    assert (ids(result), result["complete"]) == ([asked.id], True)


@pytest.mark.parametrize("via", ["api", "imap"], indirect=True)
async def test_a_slow_out_of_office_with_an_ordinary_subject_is_no_answer(world, box, via):
    asked = box.receive(subject="Budget")
    for one in box.fill(12, "P{n} <p{n}@example.org>", received=asked.received.timestamp() - DAY):
        box.write(received=one.received.timestamp() + 0.5, **reply_to(one))
    box.fill(10, headers=LIST, seconds_apart=0)
    away = reply_to(asked)
    away["headers"]["Auto-Submitted"] = "auto-replied"
    box.write(body="I am out of the office until Monday.", **away)
    async with world.serve() as assistant:
        assert ids(await assistant.triage_mail(view="needs_reply")) == [asked.id]


async def test_masking_turned_on_since_holds_for_what_is_remembered(world, box):
    box.receive(subject="Your verification code is 482913")
    world.configure(mask_codes=False)
    async with world.serve() as assistant:
        assert "482913" in str(await assistant.triage_mail(view="needs_reply"))
        world.configure(mask_codes=True)
        assert "482913" not in str(await assistant.triage_mail(view="needs_reply"))
