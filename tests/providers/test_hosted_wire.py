"""How answers arrive, what each failure becomes, and the quota."""

import json
from datetime import UTC, datetime

import pytest
from support.hosted import Person, hosted, letter

from mailward.errors import (
    AnswerLost,
    AuthFailed,
    DailyQuotaSpent,
    Invalid,
    LimitReached,
    NotAllowed,
    NotFound,
    RateLimited,
    SendingLimit,
    Unavailable,
)
from mailward.policy.capabilities import READONLY
from mailward.practice.hosted import HOSTED_PATH
from mailward.practice.wire import Response
from mailward.providers.google.limits import day_start
from mailward.providers.protocol import ALLOW_ONCE, Detail, Query

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("structured", [True, False])
@pytest.mark.parametrize("framing", ["json", "sse", "endless"])
async def test_every_framing_reads_the_same(google, box, framing, structured):
    google.hosted.framing, google.hosted.structured = framing, structured
    mail = box.receive(subject="Grüße", body="long line\n" * 150_000)
    async with hosted(google, box, Person(usual=ALLOW_ONCE), reading_allowed=False) as it:
        assert (await it.mailbox.list_messages(Query("nothing"), 5)).items == []
        found = (await it.mailbox.get_messages([mail.id], Detail.FULL)).found[mail.id]
    assert found.root.data.count(b"long line") == 150_000


async def test_an_expired_token_is_replaced_once(google, box):
    async with hosted(google, box) as it:
        google.expire_access_tokens()
        assert await it.mailbox.labels()
    assert [call.status for call in google.calls] == [401, 200]
    assert google.calls[0].user_agent.startswith("Mailward/")


@pytest.mark.parametrize(
    ("switch", "cure"),
    [("client_is_agent", "AI-powered agent"), ("enabled", "gmailmcp.googleapis.com")],
)
async def test_a_project_set_up_wrongly_names_its_cure(google, box, switch, cure):
    setattr(google.hosted, switch, False)
    async with hosted(google, box) as it:
        with pytest.raises(AuthFailed) as caught:
            await it.mailbox.labels()
    assert cure in caught.value.hint
    assert "inputSchema" not in caught.value.message


async def test_a_missing_scope_names_its_cure(google, box):
    async with hosted(google, box, scopes=[READONLY]) as it:
        with pytest.raises(AuthFailed, match="scope") as caught:
            await it.mailbox.create_draft(letter(), "")
    assert "mailward connect --via hosted" in caught.value.hint


async def test_an_administrators_block_is_not_tried_again(google, box):
    google.hosted.of(box).blocked.add("send_message")
    async with hosted(google, box) as it:
        with pytest.raises(NotAllowed, match="administrator"):
            await it.sender.send(letter(), "")
    assert it.tools_called == ["send_message"]


def failed(text):
    return {"result": {"isError": True, "content": [{"type": "text", "text": text}]}}


def answer_with(google, status, reply):
    posts = []

    def handle(request):
        posts.append(request)
        body = {"jsonrpc": "2.0", "id": json.loads(request.body)["id"]}
        if isinstance(reply, bytes):
            return Response(status, reply)
        return Response.json(body | reply, status)

    google.mount(HOSTED_PATH, handle)
    return posts


@pytest.mark.parametrize(
    ("status", "reply", "kind", "words"),
    [
        (200, failed("Requested entity was not found."), NotFound, "no such"),
        (200, failed("The caller does not have permission"), NotAllowed, "refuses access"),
        (200, failed("The user declined the confirmation request: MAIL"), NotAllowed, "declined"),
        (200, failed("This requires user confirmation: MAIL"), NotAllowed, "approval"),
        (400, {"error": {"code": -32021, "message": "MAIL"}}, NotAllowed, "approval"),
        (400, {"error": {"code": -32020, "message": "MAIL"}}, Invalid, "no longer takes"),
        (200, failed('Unknown name "MAIL": Cannot find field.'), Invalid, "no longer takes"),
        (400, failed('Unknown name "MAIL": Cannot find field.'), Invalid, "no longer takes"),
        (200, failed("Invalid email address: MAIL"), Invalid, "rejected"),
        (429, failed("Quota exceeded for quota metric 'Units'"), RateLimited, "limiting"),
        (429, b"<html>MAIL", LimitReached, "status 429"),
        (429, failed("Limit 'Daily Free Requests'"), DailyQuotaSpent, "daily"),
        (429, failed("User-rate limit exceeded (Mail sending)"), SendingLimit, "on sending"),
        (401, b"", Unavailable, "nothing was sent"),
        (200, {"result": {"resultType": "input_required"}}, NotAllowed, "cannot show"),
        # None of these shows that the message stayed.
        (200, failed("Internal error encountered."), AnswerLost, "may or may not"),
        (200, failed("Etwas ging schief: MAIL"), AnswerLost, "may or may not"),
        (200, {"error": {"code": -32603, "message": "MAIL"}}, AnswerLost, "may or may not"),
        (200, {"result": {"resultType": "complete"}}, AnswerLost, "may or may not"),
        (200, {"result": []}, AnswerLost, "may or may not"),
        (200, b"<html>MAIL", AnswerLost, "may or may not"),
        (302, b"", AnswerLost, "may or may not"),
        (502, b"<html>MAIL", AnswerLost, "may or may not"),
    ],
)
async def test_a_failed_send_is_posted_once_and_named(google, box, status, reply, kind, words):
    posts = answer_with(google, status, reply)
    async with hosted(google, box) as it:
        with pytest.raises(kind, match=words) as caught:
            await it.sender.send(letter(), "")
    assert len(posts) == 1
    assert caught.value.hint
    assert "mail" not in f"{caught.value.message} {caught.value.hint}".lower().split()


@pytest.mark.parametrize("fault", ["drop", 429, 500])
async def test_reads_and_label_changes_are_tried_again(google, box, fault):
    mail = box.receive()
    for method in ("mcp.get_message", "mcp.update_message_labels"):
        google.drop(method, times=2) if fault == "drop" else google.fail(method, fault, times=2)
    async with hosted(google, box) as it:
        await it.mailbox.relabel([mail.id], ["STARRED"], [])
        fetched = await it.mailbox.get_messages([mail.id], Detail.LABELS)
    assert "STARRED" in fetched.found[mail.id].labels


async def test_a_lost_answer_to_a_create_is_not_repeated(google, box):
    google.drop("mcp.create_draft", when="after")
    async with hosted(google, box) as it:
        with pytest.raises(AnswerLost):
            await it.mailbox.create_draft(letter(), "")
    assert len(box.drafts) == 1


async def test_a_send_that_never_connected_did_not_happen(google, box):
    async with hosted(google, box) as it:
        google.stop()
        with pytest.raises(Unavailable) as caught:
            await it.sender.send(letter(), "")
    assert not isinstance(caught.value, AnswerLost)


async def test_a_silent_server_loses_the_answer(google, box):
    google.stall("mcp.send_message", 30, when="after", skip=1)
    async with hosted(google, box, Person(ALLOW_ONCE), gmail={"timeout_seconds": 0.5}) as it:
        with pytest.raises(AnswerLost):
            await it.sender.send(letter(), "")
    assert len(box.submissions) == 1


async def test_the_day_is_counted_as_google_counts_it_and_shared(google, box, usage):
    mail = box.receive()
    async with hosted(google, box, Person(ALLOW_ONCE), usage=usage()) as it:
        await it.mailbox.list_threads(Query(), 5)
        await it.mailbox.relabel([mail.id], ["TRASH"], [])
    async with hosted(google, box, usage=usage(), gmail={"units_per_minute": 5700}) as other:
        assert other.mailbox.quota(relabelling=100) == {
            "requests_left_today": 4988,
            "units_left_this_minute": 14_250 - 740,
            "requests_needed": 700,
        }
    assert google.hosted.requests_today == 12


async def test_work_past_the_day_is_refused_before_it_starts(google, box, usage):
    ids = [mail.id for mail in box.fill(10)]
    usage().add_requests(4991)
    async with hosted(google, box, usage=usage()) as it:
        for work in (it.mailbox.list_threads(Query(), 5), it.mailbox.relabel(ids, ["STARRED"], [])):
            with pytest.raises(LimitReached, match="9 remain") as caught:
                await work
            assert "midnight Pacific" in caught.value.hint
    assert google.calls == []


async def test_googles_word_that_the_day_is_over_is_believed(google, box):
    google.hosted.requests_per_day = 0
    async with hosted(google, box) as it:
        for _ in range(2):
            with pytest.raises(LimitReached, match="daily"):
                await it.mailbox.labels()
        assert it.mailbox.quota()["requests_left_today"] == 0
    assert len(google.calls) == 1


async def test_the_minute_is_never_overspent(google, box):
    google.hosted.units_per_minute = 15_000
    pace = {"units_per_minute": 5700, "deadline_seconds": 1}
    async with hosted(google, box, gmail=pace) as it:
        for _ in range(20):
            await it.mailbox.list_threads(Query(), 5)
        with pytest.raises(LimitReached, match="minute") as caught:
            await it.mailbox.list_threads(Query(), 5)
        assert await it.mailbox.labels()
    assert "seconds" in caught.value.hint
    assert {call.status for call in google.calls} == {200}


@pytest.mark.parametrize(
    ("now", "start"),
    [
        ("2027-01-15T07:59", "2027-01-14T08:00"),
        ("2027-01-15T08:00", "2027-01-15T08:00"),
        ("2027-07-15T07:00", "2027-07-15T07:00"),
        ("2027-03-14T20:00", "2027-03-14T08:00"),
        ("2027-11-08T07:59", "2027-11-07T07:00"),
    ],
)
def test_the_day_starts_at_midnight_pacific(clock, now, start):
    def seconds(text):
        return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()

    clock.set(seconds(now) + 1)
    assert day_start().timestamp() == seconds(start)
