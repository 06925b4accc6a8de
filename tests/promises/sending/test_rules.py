"""The owner's rules for what may leave, and with whose say."""

import pytest
from support.harness import json_of
from support.letters import confirming, letter, subjects_sent

pytestmark = pytest.mark.anyio
CODE_MAIL = {"sender": "ana@example.org", "subject": "Sign in", "body": "Your code is 482913."}


async def test_by_default_it_reads_and_drafts_and_cannot_send(world, box):
    async with world.stdio(allow=None) as assistant:
        tools = await assistant.tools()
        refusal = await assistant.refused("prepare_send", messages=[letter()])
    assert {"search_mail", "save_drafts"} <= set(tools)
    assert not {"prepare_send", "confirm_send", "list_outbox", "organize_mail"} & set(tools)
    assert refusal["error"] == "not_allowed"


async def test_the_digest_alone_sends_nothing(world, box):
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        for _ in range(3):
            assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "waiting"
        assert box.submissions == []
        await world.approve(prepared["send_id"])
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "sent"
    assert subjects_sent(box) == ["Note 0"]


async def test_the_bytes_on_the_wire_are_the_bytes_that_were_approved(world, box):
    async with world.serve() as assistant:
        send = await assistant.send(letter(bcc=["bo@example.org"]))
    async with world.owner() as owner:
        item = owner.get(send["send_id"])
        stored = owner._jobs.content(item, owner.messages(item)[0])
    await world.approve(send["send_id"])
    assert [submission.raw for submission in box.submissions] == [stored]


async def test_a_wrong_digest_is_refused_even_when_unattended(world, box):
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        refusal = await assistant.refused("confirm_send", send_id=prepared["send_id"], digest="0")
    assert (refusal["error"], box.submissions) == ("invalid", [])


async def test_several_messages_need_bulk_send(world):
    async with world.serve(allow="read,send") as assistant:
        refusal = await assistant.refused("prepare_send", messages=[letter(1), letter(2)])
    assert refusal["error"] == "not_allowed"


@pytest.mark.parametrize("tool", ["prepare_send", "save_drafts"])
@pytest.mark.parametrize("field", ["to", "cc", "bcc"])
@pytest.mark.parametrize(
    "recipient",
    [
        "eve@example.net",
        "boss@example.org",
        "BOSS+x@Example.org",
        "ana@sub.example.org",
        "ana@example.org.example.net",
        '"ana@example.org" <eve@example.net>',
    ],
)
async def test_allowed_and_blocked_cover_every_field(world, box, tool, field, recipient):
    world.configure(send={"allowed": ["example.org"], "blocked": [" Boss@example.org"]})
    async with world.serve() as assistant:
        refusal = await assistant.refused(
            tool, messages=[letter(1), letter(**{field: [recipient]})]
        )
    assert refusal["error"] == "not_allowed"
    assert "config" not in str(refusal)
    assert not box.drafts


async def test_rules_are_judged_on_the_final_bytes_of_an_owners_draft(world, box):
    world.configure(send={"blocked": ["eve@example.net"]})
    draft = box.add_draft(b"To: ana@example.org\r\nTo: eve@example.net\r\nSubject: x\r\n\r\nHi")
    async with world.serve() as assistant:
        refusal = await assistant.refused("prepare_send", messages=[{"draft_id": draft}])
    assert refusal["error"] == "not_allowed"


async def test_a_reply_to_earns_no_trust_from_its_thread(world, box):
    world.configure(send={"trusted": ["ana@example.org"]})
    mail = box.receive(sender="ana@example.org", headers={"Reply-To": "eve@example.net"})
    async with world.serve() as assistant:
        send = await assistant.send({"in_reply_to": mail.id, "body": "Yes"})
    assert (send["state"], box.submissions) == ("waiting", [])


async def test_a_recipient_blocked_after_staging_is_refused_at_approval(world, box):
    async with world.serve() as assistant:
        send = await assistant.send(letter())
    world.configure(send={"blocked": ["example.org"]})
    with pytest.raises(Exception, match="do not allow"):
        await world.approve(send["send_id"])
    assert box.submissions == []


async def test_a_rule_that_changes_during_a_batch_stops_only_what_it_forbids(world, box, google):
    world.configure(send={"unattended": True})
    google.on("messages.send", lambda call: world.configure(send={"blocked": ["example.net"]}))
    async with world.serve() as assistant:
        send = await assistant.send(letter(0), letter(1), letter(2, to=["eve@example.net"]))
    assert [each["state"] for each in send["messages"]] == ["sent", "sent", "failed"]


async def test_withdrawing_trust_during_a_batch_puts_the_rest_to_the_owner(world, box, google):
    world.configure(send={"trusted": ["ana@example.org"]})
    google.on("messages.send", lambda call: world.configure(send={"trusted": []}))
    async with world.serve() as assistant:
        send = await assistant.send(letter(0), letter(1))
    assert [each["state"] for each in send["messages"]] == ["sent", "waiting"]


async def test_trusted_needs_every_recipient_and_nothing_carried_along(world, box):
    world.configure(send={"trusted": ["ana@example.org"]})
    mail = box.receive(sender="ana@example.org", attachments=[("a.txt", "text/plain", b"a")])
    plain = box.receive(sender="kim@example.org", subject="Private")
    async with world.serve() as assistant:
        (read,) = (await assistant.read_mail(message_ids=[mail.id]))["messages"]
        (draft,) = (await assistant.save_drafts(messages=[letter(5, forward=plain.id)]))["drafts"]
        asked = [
            letter(1, bcc=["bo@example.org"]),
            letter(2, forward=plain.id),
            letter(3, attach_ids=[read["attachments"][0]["id"]]),
            {"draft_id": draft["draft_id"], "body": "Nothing to see"},
            letter(6, in_reply_to=plain.id),  # quoting Kim's mail to Ana is forwarding it
        ]
        assert [(await assistant.send(each))["state"] for each in asked] == ["waiting"] * 5
        assert (await assistant.send(letter(4)))["state"] == "sent"
        assert (await assistant.send({"in_reply_to": mail.id, "body": "Yes"}))["state"] == "sent"
    assert len(box.submissions) == 2


@pytest.mark.parametrize("through_a_draft", [False, True])
@pytest.mark.parametrize("how", ["in_reply_to", "forward", "attach_ids"])
async def test_masked_mail_always_needs_a_person(world, box, how, through_a_draft):
    world.configure(send={"unattended": True, "trusted": ["ana@example.org"]})
    mail = box.receive(**CODE_MAIL, attachments=[("a.bin", "application/x-thing", b"\0\1")])
    fields = letter(**{how: [f"{mail.id}_p1"] if how == "attach_ids" else mail.id})
    if through_a_draft:
        async with world.serve() as assistant:
            fields = {
                "draft_id": (await assistant.save_drafts(messages=[fields]))["drafts"][0][
                    "draft_id"
                ]
            }
    async with world.serve() as assistant:
        assert (await assistant.send(fields))["state"] == "waiting"
        assert "482913" not in "".join(assistant.transcript)
    assert box.submissions == []


async def test_the_send_budget_rolls_and_outlives_the_process(world, box):
    world.configure(send={"unattended": True}, limits={"send": "2/day, 3/month"})
    async with world.serve() as assistant:
        await assistant.send(letter(1), letter(2))

    async def third():
        async with world.serve() as assistant:
            prepared = await assistant.prepare_send(messages=[letter(len(box.submissions) + 1)])
            return await assistant.call("confirm_send", **confirming(prepared))

    assert json_of(await third())["error"] == "limit"
    world.age(25 * 3600)
    assert json_of(await third())["state"] == "sent"
    world.age(25 * 3600)
    assert json_of(await third())["error"] == "limit"
    assert len(box.submissions) == 3


async def test_the_drafts_budget_refuses_a_whole_call(world, box):
    world.configure(limits={"drafts": "2/day"})
    async with world.serve() as assistant:
        refusal = await assistant.refused("save_drafts", messages=[letter(n) for n in range(3)])
        await assistant.save_drafts(messages=[letter(1)])
        status = await assistant.mailbox_status()
    assert (refusal["error"], len(box.drafts), status["budgets"]["drafts"]) == ("limit", 1, 1)


async def test_an_expired_item_cannot_be_confirmed_or_approved(world, box):
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        world.age(24 * 3600 + 1)
        world.configure(send={"unattended": True})
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "expired"
    with pytest.raises(Exception, match="expired"):
        await world.approve(prepared["send_id"])
    assert box.submissions == []


async def test_a_dry_run_writes_nothing(world, box):
    world.configure(dry_run=True, send={"unattended": True})
    async with world.serve() as assistant:
        send = await assistant.send(letter())
        drafts = await assistant.save_drafts(messages=[letter()])
    assert (send["dry_run"], send["state"], drafts["dry_run"]) == (True, "prepared", True)
    assert not box.submissions and not box.drafts


async def test_pause_stops_a_batch_between_messages_and_resume_repeats_nothing(world, box, google):
    world.configure(send={"unattended": True})
    google.on("messages.send", lambda call: len(box.submissions) == 2 and world.pause(), "after")
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter(n) for n in range(4)])
        send = await assistant.confirm_send(**confirming(prepared))
        assert [each["state"] for each in send["messages"]] == ["sent"] * 2 + ["waiting"] * 2
        refusal = await assistant.refused("confirm_send", **confirming(prepared))
        assert refusal["error"] == "not_allowed"
        with pytest.raises(Exception, match="paused"):
            await world.approve(prepared["send_id"])
        world.pause(False)
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "sent"
    assert subjects_sent(box) == [f"Note {n}" for n in range(4)]


async def test_a_cancelled_send_stays_cancelled(world, box):
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        await assistant.confirm_send(**confirming(prepared))
        assert (await assistant.cancel_send(send_id=prepared["send_id"]))["state"] == "cancelled"
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "cancelled"
        (listed,) = (await assistant.list_outbox())["sends"]
    with pytest.raises(Exception, match="cancelled"):
        await world.approve(prepared["send_id"])
    assert (listed["state"], listed["subjects"], box.submissions) == ("cancelled", ["Note 0"], [])


async def test_rejected_content_is_not_put_to_the_owner_again(world):
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        async with world.owner() as owner:
            owner.reject(owner.get(prepared["send_id"]), "terminal", "Too curt")
        send = await assistant.confirm_send(**confirming(prepared))
        refusal = await assistant.refused("prepare_send", messages=[letter()])
    assert (send["state"], send["owner_note"]) == ("rejected", "Too curt")
    assert refusal["error"] == "conflict"


async def test_waiting_items_are_capped(world):
    async with world.serve() as assistant:
        for number in range(50):
            await assistant.send(letter(number))
        prepared = await assistant.prepare_send(messages=[letter(50)])
        assert (await assistant.refused("confirm_send", **confirming(prepared)))["error"] == "limit"


async def test_a_fenced_server_does_not_see_sends_from_outside_it(world, box):
    box.label("Leads")
    async with world.serve() as outside, world.serve(label="Leads") as fenced:
        prepared = await outside.prepare_send(messages=[letter()])
        assert (await fenced.list_outbox())["sends"] == []
        hidden = await fenced.refused("confirm_send", **confirming(prepared))
        assert hidden == await fenced.refused("confirm_send", send_id="0" * 12, digest="0")


async def test_a_rejection_reaches_twins_that_were_staged_before_it(world):
    async with world.serve() as assistant:
        spare = await assistant.prepare_send(messages=[letter(1), letter(2)])
        waiting = await assistant.send(letter(1), letter(3))
        first = await assistant.send(letter(1))
        async with world.owner() as owner:
            owner.reject(owner.get(first["send_id"]), "page")
            review = await owner.review(owner.get(waiting["send_id"]))
        world.configure(send={"unattended": True})
        assert (await assistant.confirm_send(**confirming(spare)))["state"] == "waiting"
    assert "You rejected this same message" in review.letters[0].flags[0].text


async def test_a_forward_under_the_mark_of_a_quotation_is_not_trusted(world, box):
    world.configure(send={"trusted": ["ana@example.org"]})
    forward = letter(forward=box.receive().id, body="-----Original Message-----")
    async with world.serve() as assistant:
        (draft,) = (await assistant.save_drafts(messages=[forward]))["drafts"]
    async with world.serve() as assistant:
        assert (await assistant.send({"draft_id": draft["draft_id"]}))["state"] == "waiting"


async def test_what_could_not_leave_as_shown_is_not_staged(world, box):
    forged = box.add_draft(b"From: boss@example.org\r\nTo: bo@example.org\r\n\r\nHi")
    crowd = [f"person{n}@example.org" for n in range(101)]
    cases = [
        ([letter(), letter()], "conflict"),
        ([letter(to=[])], "invalid"),
        ([{"draft_id": forged}], "not_allowed"),
        ([{"draft_id": forged}, letter(draft_id=forged)], "invalid"),
        ([letter(to=crowd[:60], bcc=crowd[60:])], "not_allowed"),
    ]
    async with world.serve() as assistant:
        for messages, error in cases:
            assert (await assistant.refused("prepare_send", messages=messages))["error"] == error
        assert (await assistant.list_outbox())["sends"] == []
