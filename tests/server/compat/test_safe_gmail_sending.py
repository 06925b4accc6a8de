"""safe-gmail's two queues, over the one outbox."""

import hashlib
import re
import uuid
from datetime import datetime

import pytest
from support.letters import letter, parsed, subjects_sent, text_of
from support.predecessors import command, leave, serving

pytestmark = pytest.mark.anyio

SEND, BULK = "SAFE_GMAIL_MCP_ENABLE_SEND", "SAFE_GMAIL_MCP_ENABLE_BULK_SEND"


@pytest.fixture
async def guest(world, monkeypatch):
    world.configure(approval={"channels": ["terminal"]}, send={"unattended": True})
    monkeypatch.setenv(SEND, "true")
    monkeypatch.setenv(BULK, "true")
    async with serving("safe-gmail", world.home) as guest:
        yield guest


def proof(prepared):
    return {key: value for key, value in prepared.items() if key != "preview"}


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


async def test_the_digest_and_the_preview_are_that_products(guest, box):
    given = {"to": [" Zoe@Example.org", "ana@example.org"], "subject": "Olá", "body": "a😀\n"}
    payload = (
        '{"to":["ana@example.org","zoe@example.org"],"cc":[],"bcc":[],'
        '"subject":"Olá","body":"a😀\\n","htmlBody":null}'
    )
    one = await guest.prepare_send_email(**given)
    many = await guest.prepare_bulk_send(messages=[given])
    assert one["digest"] == sha256(payload)
    assert many["digest"] == sha256(f'{{"messages":[{payload}]}}')
    assert uuid.UUID(one["pendingId"]).version == 4
    assert (one["preview"]["bodyLength"], one["preview"]["hasHtmlBody"]) == (4, False)
    assert box.submissions == [] and not box.drafts


async def test_the_log_has_the_digest_that_the_caller_was_given(world, guest):
    prepared = await guest.prepare_send_email(**letter())
    await guest.confirm_send_email(**proof(prepared))
    logged = re.findall(r'"digest": "(\w+)"', command("log", "--json"))
    assert set(logged) == {prepared["digest"]}


async def test_a_message_leaves_once_as_given_and_its_html_goes_too(guest, box):
    box.set_signature("<b>Sam</b>")
    html = '<p>Hi <b>you</b><script>x()</script><span style="display:none">secret</span></p>'
    rich = await guest.prepare_send_email(**letter(htmlBody=html, bcc=["bo@example.net"]))
    wrong = proof(rich) | {"digest": "0" * 64}
    assert "digest does not match" in await guest.refused("confirm_send_email", **wrong)
    assert box.submissions == []
    answers = [await guest.confirm_send_email(**proof(rich)) for _ in range(2)]
    await guest.confirm_send_email(**proof(await guest.prepare_send_email(**letter(1))))

    first, second = box.submissions
    assert answers == [{"gmailMessageId": first.message.id}] * 2
    assert parsed(first.raw).get_content_type() == "multipart/alternative"
    assert text_of(first.raw).strip() == "Hello."
    assert text_of(first.raw, "html").strip() == "<p>Hi <b>you</b></p>"
    assert parsed(first.raw)["Bcc"] == "bo@example.net"
    assert parsed(second.raw).get_content_type() == "text/plain"
    assert await guest.list_pending_sends() == {"pendingSends": []}


@pytest.mark.parametrize(
    ("send", "bulk", "sent"),
    [("", "true", 0), ("TRUE", "true", 0), ("1", "1", 0), ("true", "", 1), ("true", "true", 2)],
)
async def test_only_the_exact_switches_let_mail_go(guest, box, monkeypatch, send, bulk, sent):
    monkeypatch.setenv(SEND, send)
    monkeypatch.setenv(BULK, bulk)
    one = await guest.prepare_send_email(**letter(0))
    many = await guest.prepare_bulk_send(messages=[letter(1)])
    await guest.call("confirm_send_email", **proof(one))
    await guest.call("confirm_bulk_send", **proof(many))
    as_one = {"pendingId": many["pendingBulkId"], "digest": many["digest"]}
    assert "no such send" in await guest.refused("confirm_send_email", **as_one)
    assert subjects_sent(box) == ["Note 0", "Note 1"][:sent]
    assert sum("switched off" in text for text in guest.transcript) == 2 - sent


async def test_the_switches_do_not_loosen_the_settings(world, guest, box):
    world.configure(allow=["read", "send"])
    async with serving("safe-gmail", world.home) as limited:
        refusal = await limited.refused("prepare_bulk_send", messages=[letter(0), letter(1)])
        assert "not allowed 'bulk-send'" in refusal
    world.configure(allow=["read"])
    async with serving("safe-gmail", world.home) as limited:
        assert "not allowed 'send'" in await limited.refused("prepare_send_email", **letter())


async def test_a_waiting_send_is_an_error_until_the_owner_has_approved(world, guest, box):
    world.configure(send={"unattended": False})
    prepared = proof(await guest.prepare_send_email(**letter()))
    item_id = prepared["pendingId"][-12:]
    told = await guest.refused("confirm_send_email", **prepared)
    assert told.startswith("Not sent") and f"mailward approve {item_id}" in told
    assert box.submissions == [] and (await guest.list_pending_sends())["pendingSends"]
    await world.approve(item_id)
    sent = await guest.confirm_send_email(**prepared)
    assert [sent["gmailMessageId"]] == [each.message.id for each in box.submissions]


async def test_a_rejection_and_a_dry_run_are_errors_too(world, guest, box):
    prepared = proof(await guest.prepare_send_email(**letter()))
    world.configure(dry_run=True)
    assert "dry run" in await guest.refused("confirm_send_email", **prepared)
    async with world.owner() as owner:
        owner.reject(owner.get(prepared["pendingId"][-12:]), "terminal", "Too curt.")
    told = await guest.refused("confirm_send_email", **prepared)
    assert "rejected" in told and "Too curt." in told and box.submissions == []


async def test_a_batch_goes_in_order(guest, box):
    batch = [letter(n, cc=["bo@example.net"]) for n in range(25)]
    assert "at most 25" in await guest.refused("prepare_bulk_send", messages=[*batch, letter(25)])
    prepared = await guest.prepare_bulk_send(messages=batch)
    assert prepared["preview"]["recipients"] == ["ana@example.org", "bo@example.net"]
    assert prepared["preview"]["totalRecipientCount"] == 50
    sent = await guest.confirm_bulk_send(**proof(prepared))
    assert sent == {"gmailMessageIds": [s.message.id for s in box.submissions], "sentCount": 25}
    assert subjects_sent(box) == prepared["preview"]["subjects"]


async def test_a_batch_that_fails_midway_says_what_left_and_is_never_resent(guest, box, google):
    google.fail("messages.send", 403, "forbidden", "Delegation denied", skip=1, times=2)
    batch = [letter(n) for n in range(4)]
    prepared = proof(await guest.prepare_bulk_send(messages=batch))
    told = await guest.refused("confirm_bulk_send", **prepared)
    assert f"Message 1: sent ({box.submissions[0].message.id})" in told
    assert "Message 2: failed" in told and "Message 4: waiting" in told
    for _ in range(2):
        assert "Message 4: sent" in await guest.refused("confirm_bulk_send", **prepared)
    assert "just been sent" in await guest.refused("prepare_bulk_send", messages=batch)
    assert subjects_sent(box) == ["Note 0", "Note 3"]


async def test_a_lost_answer_is_not_called_sent_or_unsent(guest, box, google):
    google.drop("messages.send", when="before")
    prepared = proof(await guest.prepare_send_email(**letter()))
    told = await guest.refused("confirm_send_email", **prepared)
    assert told.startswith("Not complete: its state is unknown") and "Do not prepare" in told


@pytest.mark.parametrize("bulk", [False, True])
async def test_listing_discarding_and_expiry(world, guest, box, bulk):
    infix, key = ("bulk_", "pendingBulk") if bulk else ("", "pending")
    confirm = "confirm_bulk_send" if bulk else "confirm_send_email"

    async def prepare(number, bulk=bulk):
        if bulk:
            return proof(await guest.prepare_bulk_send(messages=[letter(number)]))
        return proof(await guest.prepare_send_email(**letter(number)))

    async def listed():
        return (await getattr(guest, f"list_pending_{infix}sends")())[f"{key}Sends"]

    async def discard(pending_id):
        tool = getattr(guest, f"discard_pending_{infix}send")
        return (await tool(**{f"{key}Id": pending_id}))["discarded"]

    first, second = await prepare(0), await prepare(1)
    (foreign, _) = (await prepare(2, not bulk)).values()
    async with world.serve() as native:
        await native.prepare_send(messages=[letter(3)])
    rows = await listed()
    assert [{name: row[name] for name in first} for row in rows] == [first, second]
    assert rows[0]["recipients"] == ["ana@example.org"] and "Hello." not in str(rows)
    start, end = (datetime.fromisoformat(rows[0][name]) for name in ("createdAt", "expiresAt"))
    assert (end - start).total_seconds() == pytest.approx(600, abs=0.01)

    assert [await discard(first[f"{key}Id"]) for _ in range(2)] == [True, False]
    assert not await discard(str(uuid.uuid4())) and not await discard(foreign)
    assert "UUID" in await guest.refused(f"discard_pending_{infix}send", **{f"{key}Id": "../x"})
    assert "cancelled" in await guest.refused(confirm, **first)
    world.age(601)
    assert await listed() == []
    assert "expired" in await guest.refused(confirm, **second)
    assert box.submissions == []


@pytest.mark.parametrize(
    "fault",
    [
        {"to": ["Ana <ana@example.org>"]},
        {"to": ["ana@example.org\r\nBcc: x@example.net"]},
        {"to": []},
        {"cc": ["a@example.org, b@example.org"]},
        {"subject": "a\nBcc: x@example.net"},
        {"bcc": ["x@blocked.example"]},
    ],
)
async def test_one_bad_message_refuses_the_batch(world, guest, fault):
    world.configure(send={"blocked": ["blocked.example"]})
    await guest.refused("prepare_send_email", **letter(**fault))
    await guest.refused("prepare_bulk_send", messages=[letter(1), letter(**fault)])
    assert await guest.list_pending_bulk_sends() == {"pendingBulkSends": []}


@pytest.mark.parametrize("config", [{"blockedRecipients": ["x@example.net"]}, b"{broken"])
async def test_nothing_is_sent_while_its_lists_are_not_imported(guest, box, config):
    prepared = proof(await guest.prepare_send_email(**letter()))
    leave(".safe-gmail-mcp/config.json", config)
    assert "mailward import" in await guest.refused("confirm_send_email", **prepared)
    assert "mailward import" in await guest.refused("prepare_send_email", **letter(1))
    assert box.submissions == []
    leave(".safe-gmail-mcp/config.json", {"allowedRecipients": []})
    await guest.confirm_send_email(**prepared)
