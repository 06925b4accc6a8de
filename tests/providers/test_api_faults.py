"""The REST adapter when Gmail refuses, throttles, fails or does not answer."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta

import pytest
from support.rigs.api import PracticeTokens

from mailward.config import Capability, Settings
from mailward.errors import (
    AnswerLost,
    AuthFailed,
    Conflict,
    Invalid,
    LimitReached,
    NotAllowed,
    NotFound,
    Unavailable,
)
from mailward.mail.types import Criteria, Filter, Label
from mailward.policy.capabilities import COMPOSE, READONLY
from mailward.practice import Refusal
from mailward.providers.gmail_api import whose_mailbox
from mailward.providers.gmail_api.methods import Method, mailbox_methods
from mailward.providers.protocol import Detail, Query

pytestmark = pytest.mark.anyio

RAW = b"To: ana@example.org\r\nSubject: Offer\r\n\r\nTen.\r\n"
RULE = Filter(Criteria(subject="Sale"), ("STARRED",))


@pytest.fixture
def mailbox(connect_api):
    return connect_api()[0]


def methods(google):
    return [call.method for call in google.calls]


def writes(mailbox, box):
    message, draft = box.receive(), box.add_draft(RAW)
    label, rule = box.label("Old"), box.add_filter({"subject": "Old"}, {"addLabelIds": ["STARRED"]})
    return {
        "drafts.create": lambda: mailbox.create_draft(RAW, ""),
        "drafts.update": lambda: mailbox.replace_draft(draft, RAW, ""),
        "drafts.delete": lambda: mailbox.delete_draft(draft),
        "messages.batchModify": lambda: mailbox.relabel([message.id], ["STARRED"], []),
        "messages.batchDelete": lambda: mailbox.delete_messages([message.id]),
        "labels.create": lambda: mailbox.save_label(Label("", "New")),
        "labels.update": lambda: mailbox.save_label(Label(label, "Older")),
        "labels.delete": lambda: mailbox.delete_label(label),
        "filters.create": lambda: mailbox.create_filter(RULE),
        "filters.delete": lambda: mailbox.delete_filter(rule),
    }


LABELLING = {"messages.batchModify", "labels.create"}


@pytest.mark.parametrize(
    ("allow", "settings", "reachable"),
    [
        (["read", "download"], {}, set()),
        (["read"], {"processed_label": "Seen"}, LABELLING),
        (["read"], {"label": "Leads"}, LABELLING),
        (["draft"], {}, {"drafts.create", "drafts.update", "drafts.delete"}),
        (["send", "bulk-send"], {}, {"drafts.create", "drafts.delete"}),
        (["organize"], {}, {*LABELLING, "labels.update"}),
        (["filters"], {}, {"filters.create", "filters.delete"}),
        (["delete"], {}, {"messages.batchDelete", "labels.delete"}),
    ],
)
async def test_only_the_writes_that_are_needed_reach_gmail(
    google, box, connect_api, allow, settings, reachable
):
    mailbox, sender = connect_api(allow=allow, **settings)
    for name, act in writes(mailbox, box).items():
        if name in reachable:
            await act()
        else:
            with pytest.raises(NotAllowed):
                await act()
    assert set(methods(google)) == reachable
    assert (sender is not None) == ("send" in allow)


def test_no_capability_lets_the_mailbox_send_or_plant_mail():
    assert Method.MESSAGES_SEND not in mailbox_methods(frozenset(Capability), Settings(label="L"))
    assert {method.path for method in Method if method.verb != "GET"} == {
        *("messages/send", "messages/batchModify", "messages/batchDelete"),
        *("drafts", "drafts/{}", "labels", "labels/{}", "settings/filters", "settings/filters/{}"),
    }
    assert not [method for method in Method if method.verb == "POST" and "{}" in method.path]


@pytest.mark.parametrize("hostile", ["../messages/send", "..", ".", "a?b", "a%2Fb", "a b", "a\n"])
async def test_an_id_cannot_change_the_path(google, mailbox, hostile):
    for act in (mailbox.delete_draft, mailbox.delete_label, mailbox.delete_filter, mailbox.get_raw):
        with pytest.raises(NotFound):
            await act(hostile)
    assert not google.requests


async def test_a_query_stays_text_inside_a_batch(google, mailbox):
    text = 'é&labelIds=SENT#" HTTP/1.1\r\n--mailward-batch\r\nPOST /gmail/v1/users/me/messages/send'
    await asyncio.gather(mailbox.list_messages(Query(text), 5), mailbox.labels())
    assert (google.requests, methods(google)) == (1, ["messages.list", "labels.list"])
    assert google.calls[0].params["q"] == text


async def test_bad_input_is_refused_by_name(google, mailbox):
    for query, token, cause in [
        (Query("x" * 6000), "", "longer than"),
        (Query("\ud800"), "", "Unicode"),
        (Query(), "stale", "cursor"),
    ]:
        with pytest.raises(Invalid, match=cause):
            await mailbox.list_threads(query, 5, token)
    with pytest.raises(Invalid, match="reserves"):
        await mailbox.save_label(Label("", "Inbox"))
    with pytest.raises(Invalid, match="1,000"):
        await mailbox.relabel(["a"] * 1001, ["STARRED"], [])
    with pytest.raises(NotAllowed, match="forwards"):
        await mailbox.create_filter(Filter(Criteria(subject="x"), forward="x@example.net"))
    await mailbox.create_filter(RULE)
    with pytest.raises(Conflict, match="exists"):
        await mailbox.create_filter(RULE)


@pytest.mark.parametrize(
    ("status", "reason", "text", "error", "words", "tries"),
    [
        (400, "invalidArgument", "Invalid query", Invalid, "Invalid query", 1),
        (400, "failedPrecondition", "Precondition check failed.", Unavailable, "turned on", 3),
        (401, None, None, AuthFailed, "mailward connect", 2),
        (403, "dailyLimitExceeded", "Daily Limit Exceeded", LimitReached, "midnight", 1),
        (403, "domainPolicy", "Disabled by policy", NotAllowed, "administrator", 1),
        (403, "insufficientPermissions", "Insufficient Permission", AuthFailed, "ticked", 1),
        (403, "accessNotConfigured", "Access Not Configured", AuthFailed, "enable it at", 1),
        (403, "forbidden", "Metadata scope doesn't allow it", AuthFailed, "gmail.metadata", 1),
        (403, "forbidden", "Delegation denied", NotAllowed, "Delegation denied", 1),
        (429, None, "Retry after 2999-01-02T03:04:05.000Z", LimitReached, "2999-01-02T03:04", 1),
        (500, None, None, Unavailable, "status 500", 5),
        (503, None, None, Unavailable, "status 503", 5),
    ],
)
async def test_each_refusal_has_its_cure(
    google, mailbox, status, reason, text, error, words, tries
):
    google.fail("messages.list", status, reason, text, times=None)
    with pytest.raises(error) as raised:
        await mailbox.list_messages(Query(), 5)
    assert words in f"{raised.value.message} {raised.value.hint}"
    assert not isinstance(raised.value, AnswerLost)
    assert len(google.calls) == tries


async def test_a_missing_scope_fails_a_read_but_leaves_the_own_address(google, box, connect_api):
    box.add_alias("billing@example.com")
    mailbox, _ = connect_api(PracticeTokens(google, box, [COMPOSE]))
    assert [(a.address.email, a.default) for a in await mailbox.aliases()] == [(box.address, True)]
    with pytest.raises(AuthFailed, match="scope"):
        await mailbox.get_messages([box.receive().id], Detail.FULL)


async def test_whose_mailbox_names_the_account_or_the_disabled_api(google, box):
    tokens = PracticeTokens(google, box, [READONLY])
    assert await whose_mailbox(tokens) == "me@example.com"
    google.api_enabled = False
    with pytest.raises(AuthFailed, match="not enabled"):
        await whose_mailbox(tokens)


async def test_an_expired_token_is_replaced_once(google, box, mailbox, api_tokens):
    ids = [message.id for message in box.fill(30)]
    google.expire_access_tokens()
    assert list((await mailbox.get_messages(ids, Detail.HEADERS)).found) == ids
    assert api_tokens.replaced == 1
    google.expire_access_tokens()
    await mailbox.create_draft(RAW, "")
    assert len(box.drafts) == 1


async def test_only_the_throttled_parts_are_asked_for_again(google, box, connect_api):
    mailbox, _ = connect_api(gmail={"backoff_seconds": 0.05})
    ids = [message.id for message in box.fill(50)]
    google.fail("messages.get", 429, times=4, skip=10)
    assert list((await mailbox.get_messages(ids, Detail.HEADERS)).found) == ids
    assert len(google.calls) == 54
    assert google.peak_in_flight == 20


async def test_what_stays_throttled_is_listed_as_missing(google, box, connect_api):
    mailbox, _ = connect_api(gmail={"deadline_seconds": 0.2})
    ids = [message.id for message in box.fill(10)]
    google.fail("messages.get", 429, times=None, skip=6)
    got = await mailbox.get_messages(ids, Detail.HEADERS)
    assert (list(got.found), list(got.missing)) == (ids[:6], ids[6:])
    assert all(isinstance(error, LimitReached) for error in got.missing.values())


async def test_a_403_about_quota_means_slow_down(google, box, mailbox):
    google.units_per_minute, google.minute_seconds = 100, 0.1
    ids = [message.id for message in box.fill(12)]
    google.fail("messages.get", 403, "forbidden", "Quota exceeded for quota metric 'Queries'")
    assert list((await mailbox.get_messages(ids, Detail.HEADERS)).found) == ids
    assert 403 in [call.status for call in google.calls]


async def test_reads_outlast_dropped_stalled_and_failed_requests(google, box, connect_api):
    mailbox, _ = connect_api(gmail={"timeout_seconds": 0.5})
    ids = [message.id for message in box.fill(3)]
    google.drop("batch")
    google.fail("batch", 502)
    google.stall("batch", 5)
    assert list((await mailbox.get_messages(ids, Detail.FULL)).found) == ids


async def test_one_failing_message_does_not_fail_the_others(google, box, mailbox):
    bad, good = box.fill(2)

    def refuse(call):
        if call.params["id"] == bad.id:
            raise Refusal(500)

    google.on("messages.get", refuse)
    got = await mailbox.get_messages([bad.id, good.id], Detail.FULL)
    assert (list(got.found), got.missing[bad.id].code) == ([good.id], "unavailable")


async def test_with_gmail_unreachable_nothing_is_in_doubt(google, box, connect_api):
    mailbox, _ = connect_api(gmail={"units_per_minute": 200})
    acts = writes(mailbox, box)
    google.stop()
    for act in (*acts.values(), lambda: mailbox.get_messages(["a", "b", "c"], Detail.FULL)):
        with pytest.raises(Unavailable, match="cannot be reached") as raised:
            await act()
        assert not isinstance(raised.value, AnswerLost)


@pytest.mark.parametrize("method", ["drafts.create", "labels.create", "filters.create"])
async def test_a_create_is_repeated_only_after_a_refusal(google, box, mailbox, method):
    act = writes(mailbox, box)[method]
    google.fail(method, 429)
    google.drop(method, "after")
    with pytest.raises(AnswerLost):
        await act()
    assert methods(google) == [method] * 2


async def test_a_label_change_is_repeated_and_stays_in_doubt_once_lost(google, box, mailbox):
    message = box.receive()
    google.drop("messages.batchModify")
    google.fail("messages.batchModify", 429)
    await mailbox.relabel([message.id], ["TRASH"], [])
    assert "TRASH" in message.labels
    google.drop("messages.batchModify", "after")
    google.fail("messages.batchModify", 403, "domainPolicy", "Disabled", skip=1)
    with pytest.raises(AnswerLost):
        await mailbox.relabel([message.id], ["STARRED"], [])


async def test_a_draft_sent_elsewhere_is_not_found(box, mailbox):
    draft = box.add_draft(RAW)
    box.send_draft(draft)
    for act in (
        mailbox.get_draft,
        mailbox.delete_draft,
        lambda draft_id: mailbox.replace_draft(draft_id, RAW, ""),
    ):
        with pytest.raises(NotFound):
            await act(draft)
    assert (len(box.messages), len(box.drafts)) == (1, 0)


async def test_a_draft_that_gmail_will_not_update_gets_a_successor(google, box, mailbox):
    google.fail("drafts.update", 400, message="Message not a draft", times=None)
    new = await mailbox.replace_draft(box.add_draft(RAW), RAW + b"More.", "")
    assert {key: draft.raw for key, draft in box.drafts.items()} == {new.id: RAW + b"More."}
    google.fail("drafts.delete", 403, "domainPolicy", "Disabled")
    with pytest.raises(AnswerLost, match="old one may remain"):
        await mailbox.replace_draft(new.id, RAW, "")


async def test_forgotten_history_is_none_and_long_history_is_whole(box, mailbox):
    marker = await mailbox.sync_token()
    ids = [message.id for message in box.fill(600, received=datetime.now(UTC) - timedelta(1))]
    assert [event.ref.id for event in (await mailbox.changes_since(marker)).events] == ids
    box.forget_history()
    assert await mailbox.changes_since(marker) is None
    assert await mailbox.changes_since("soon") is None


async def test_no_log_holds_a_query_a_token_or_a_body(google, box, mailbox, api_tokens, caplog):
    caplog.set_level(logging.DEBUG)
    message = box.receive(body="marzipan")
    await mailbox.list_messages(Query("marzipan"), 5)
    await mailbox.get_messages([message.id], Detail.FULL)
    assert caplog.records
    assert "marzipan" not in caplog.text
    assert api_tokens.token not in caplog.text
    assert {call.user_agent.split("/")[0] for call in google.calls} == {"Mailward"}
