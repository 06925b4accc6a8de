"""The Sender submits once, says whether Gmail may have taken it, and finds it afterwards."""

import threading
from datetime import UTC, datetime, timedelta

import pytest
from support.rigs.api import PracticeTokens

from mailward.errors import (
    AnswerLost,
    Invalid,
    LimitReached,
    NotFound,
    RateLimited,
    SendingLimit,
    Unavailable,
)
from mailward.mail.types import SEND_MARK
from mailward.policy.capabilities import SEND
from mailward.providers.gmail_api.methods import MAX_MESSAGE_BYTES
from mailward.providers.protocol import Ref
from mailward.providers.writes import SentMatch

pytestmark = pytest.mark.anyio

RAW = f"To: ana@example.org\r\nSubject: Offer\r\n{SEND_MARK}: 5e1f\r\n\r\nTen.\r\n".encode()


@pytest.fixture
def sender(connect_api):
    return connect_api()[1]


def sends(google):
    return [call for call in google.calls if call.method == "messages.send"]


def sighting(message):
    return SentMatch(Ref(message.id, message.thread_id), certain=True)


@pytest.mark.parametrize("fault", ["dropped", "5xx", "late"])
async def test_a_lost_answer_is_not_retried_and_is_found_in_sent(google, box, connect_api, fault):
    _, sender = connect_api(gmail={"timeout_seconds": 0.5})
    {
        "dropped": lambda: google.drop("messages.send", "after"),
        "5xx": lambda: google.fail("messages.send", 503, when="after"),
        "late": lambda: google.stall("messages.send", 5, "after"),
    }[fault]()
    box.hold_sent()
    submitted = datetime.now(UTC)
    with pytest.raises(AnswerLost):
        await sender.send(RAW, "")
    assert await sender.find_sent(RAW, submitted) is None
    box.release_sent()
    (submission,) = box.submissions
    assert await sender.find_sent(RAW, submitted) == sighting(submission.message)
    assert (submission.raw, len(sends(google))) == (RAW, 1)
    assert not any("q" in call.params for call in google.calls)


@pytest.mark.parametrize(
    ("status", "text", "error", "words"),
    [
        (400, "Invalid To header", Invalid, "Invalid To header"),
        (401, None, Unavailable, "nothing was sent"),
        (404, None, NotFound, "no such thread"),
        (429, None, RateLimited, "limiting"),
        (429, "User-rate limit exceeded (Mail sending)", SendingLimit, "limit on sending"),
    ],
)
async def test_a_definite_refusal_is_final_and_not_in_doubt(
    google, sender, status, text, error, words
):
    google.fail("messages.send", status, message=text)
    with pytest.raises(error, match=words) as raised:
        await sender.send(RAW, "")
    assert not isinstance(raised.value, AnswerLost)
    assert len(sends(google)) == 1


async def test_the_limit_on_sending_says_until_when(google, sender):
    until = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=5)
    text = f"User-rate limit exceeded. Retry after {until:%Y-%m-%dT%H:%M:%S}.000Z (Mail sending)"
    google.fail("messages.send", 429, message=text)
    with pytest.raises(SendingLimit) as raised:
        await sender.send(RAW, "")
    assert raised.value.until == pytest.approx(until.timestamp(), abs=1)
    assert raised.value.retry_after == pytest.approx(5 * 3600, abs=60)


async def test_a_send_that_never_connected_is_not_in_doubt(google, sender):
    await sender.preflight()
    await sender.send(RAW, "")
    google.stop()
    for act in (lambda: sender.send(RAW, ""), sender.preflight):
        with pytest.raises(Unavailable, match="cannot be reached") as raised:
            await act()
        assert not isinstance(raised.value, AnswerLost)


async def test_each_send_has_a_connection_of_its_own(google, sender):
    servers = []  # the practice mailbox has one thread for each connection
    google.on("*", lambda call: servers.append(threading.current_thread()))
    await sender.preflight()
    await sender.send(RAW, "")
    await sender.send(RAW, "")
    assert len(set(servers)) == 3


async def test_getting_ready_renews_a_token_that_gmail_has_dropped(google, box, sender):
    google.expire_access_tokens()
    await sender.preflight()
    await sender.send(RAW, "")
    assert len(box.submissions) == 1


async def test_the_send_scope_alone_is_enough_to_send(google, box, connect_api):
    _, sender = connect_api(PracticeTokens(google, box, [SEND]), allow=["send"])
    await sender.preflight()
    await sender.send(RAW, "")
    assert len(box.submissions) == 1


async def test_a_large_message_is_uploaded_whole_into_its_thread(google, box, connect_api):
    mailbox, sender = connect_api()
    parent = box.receive(subject="Offer")
    header = parent.header("Message-ID")
    raw = f"In-Reply-To: {header}\r\nReferences: {header}\r\n".encode() + RAW + b"x\r\n" * 1_700_000
    draft = await mailbox.create_draft(raw, parent.thread_id)
    draft = await mailbox.replace_draft(draft.id, raw + b"y", parent.thread_id)
    sent = await sender.send(raw, parent.thread_id)
    assert {call.params["uploadType"] for call in google.calls} == {"multipart"}
    assert (box.submissions[0].raw, box.drafts[draft.id].raw) == (raw, raw + b"y")
    assert sent.thread_id == draft.thread_id == parent.thread_id


async def test_a_message_past_gmails_limit_is_refused_before_it_leaves(google, sender):
    with pytest.raises(LimitReached, match="36,700,160"):
        await sender.send(bytes(MAX_MESSAGE_BYTES + 1), "")
    assert not google.requests


@pytest.mark.parametrize("clock_error", [-10, 0, 10])
async def test_it_is_found_days_later_in_the_trash(google, box, sender, clock_error):
    then = datetime.now(UTC) - timedelta(days=9)
    box.fill(700, labels=["SENT"], received=then - timedelta(seconds=1), seconds_apart=60)
    ours = box.add(RAW, ["SENT", "TRASH"], then)
    box.fill(1200, labels=["SENT"], seconds_apart=600)
    box.fill(30, labels=["SENT"], received=then + timedelta(seconds=31))
    assert await sender.find_sent(RAW, then + timedelta(minutes=clock_error)) == sighting(ours)
    assert google.units < 2000


async def test_the_search_stops_at_older_mail_and_is_cheap_to_repeat(google, box, sender):
    now = datetime.now(UTC)
    box.fill(900, labels=["SENT"], received=now - timedelta(hours=1))
    box.add(RAW)  # received, so no proof of sending
    assert await sender.find_sent(RAW, now) is None
    assert google.units <= 200
    google.reset_counts()
    assert await sender.find_sent(RAW, now) is None
    assert google.units == 5


async def test_the_search_is_bounded_in_a_flood_of_sent_mail(google, box, sender):
    box.fill(2000, labels=["SENT"], seconds_apart=0.1)
    assert await sender.find_sent(RAW, datetime.now(UTC) - timedelta(seconds=100)) is None
    assert google.units < 3600
