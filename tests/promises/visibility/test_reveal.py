"""reveal_secret: one message, one yes, one collection, within ten minutes."""

import logging

import pytest
from mcp.types import ElicitResult
from playwright.async_api import expect
from support.documents import picture
from support.reviewing import console, press, shows_state

from mailward.errors import Conflict
from mailward.practice.large.templates import signed_by

pytestmark = pytest.mark.anyio
CODE = "482913"
LINK = "https://acme.example/verify?token=9f8e7d6c5b4a39281706&user=7"


def sign_in_mail(box, signer="acme.example", **options):
    return box.receive(
        "Acme <login@acme.example>",
        subject=f"{CODE} is your verification code",
        body=None,
        html=f'<p>Your code is {CODE}.</p><a href="{LINK.replace("&", "&amp;")}">Verify</a>',
        headers=dict(signed_by(signer)),
        **options,
    )


async def waiting(world):
    async with world.owner() as owner:
        (job,) = owner.waiting()
        return job


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_job_18_a_code_takes_two_calls_and_one_approval(world, box, caplog, mode):
    caplog.set_level(logging.DEBUG, "mailward")
    asked = []

    async def agree(context, params):
        asked.append(params.message)
        return ElicitResult(action="accept", content={"approve": True})

    world.configure(approval={"channels": ["client"]})
    sign_in_mail(box)
    async with world.serve(None, mode=mode, elicitation_callback=agree) as assistant:
        (row,) = (await assistant.search_mail(query="from:acme.example"))["threads"]
        result = await assistant.reveal_secret(message_id=row["message_id"])
        assert result == {"state": "done", "secrets": [CODE, LINK]}
        await assistant.read_mail(message_ids=[row["message_id"]], links=True)
    (dialog,) = asked
    assert dialog.splitlines()[1:3] == [
        "From: login@acme.example (authenticated)",
        r"Subject: \[masked code\] is your verification code",
    ]
    stored = [path.read_bytes() for path in world.home.path.rglob("*") if path.is_file()]
    said = "".join([dialog, caplog.text, assistant.transcript[0], assistant.transcript[2]])
    assert not [each for each in (*stored, said.encode()) if CODE.encode() in each]


async def test_a_yes_is_for_one_message_and_is_collected_once(world, box):
    world.configure(send={"unattended": True})
    mail, other = sign_in_mail(box), sign_in_mail(box)
    async with world.serve() as assistant:
        for _ in range(2):
            assert (await assistant.reveal_secret(message_id=mail.id))["state"] == "waiting"
        await world.approve((await waiting(world)).id)
        assert (await assistant.reveal_secret(message_id=other.id))["state"] == "waiting"
        assert (await assistant.reveal_secret(message_id=mail.id))["secrets"] == [CODE, LINK]
        assert (await assistant.reveal_secret(message_id=mail.id))["state"] == "waiting"
    assert "".join(assistant.transcript).count(CODE) == 1


async def test_a_no_stands(world, box, clock):
    mail = sign_in_mail(box)
    async with world.serve() as assistant, world.owner() as owner:
        await assistant.reveal_secret(message_id=mail.id)
        owner.reject(await waiting(world), "terminal", "Not mine.")
        result = await assistant.reveal_secret(message_id=mail.id)
        assert result == {"state": "rejected", "owner_note": "Not mine."}
        clock.advance(700)
        assert (await assistant.refused("reveal_secret", message_id=mail.id))["error"] == "conflict"


async def test_a_request_and_a_yes_each_last_ten_minutes(world, box, clock):
    mail = sign_in_mail(box)
    async with world.serve() as assistant, world.owner() as owner:
        await assistant.reveal_secret(message_id=mail.id)
        job = await waiting(world)
        clock.advance(560)
        owner.hold(job)  # as an open page does
        clock.advance(45)
        with pytest.raises(Conflict, match="expired"):
            await world.approve(job.id)
        await assistant.reveal_secret(message_id=mail.id)
        await world.approve((await waiting(world)).id)
        clock.advance(605)
        assert (await assistant.reveal_secret(message_id=mail.id))["state"] == "waiting"
    assert CODE not in "".join(assistant.transcript)


async def test_a_picture_beside_a_secret_needs_it_too(world, box, clock):
    mail = sign_in_mail(box, attachments=[("qr.png", "image/png", picture())])
    file = {"attachment_id": f"{mail.id}_p1"}
    async with world.serve() as assistant:
        assert "reveal_secret" in (await assistant.refused("read_attachment", **file))["hint"]
        await assistant.reveal_secret(message_id=mail.id)
        await assistant.refused("read_attachment", **file)
        await world.approve((await waiting(world)).id)
        assert (await assistant.call("read_attachment", **file)).content[1].type == "image"
        clock.advance(605)
        await assistant.refused("read_attachment", **file)


async def test_a_forward_under_a_subject_of_the_models_is_refused(world, box):
    world.configure(send={"unattended": True})
    letter = {"forward": sign_in_mail(box).id, "to": [box.address], "subject": "Parcel code"}
    async with world.serve() as assistant:
        await assistant.save_drafts(messages=[letter])
        (draft,) = box.drafts.values()
        for mail in (draft, box.receive(body="Lunch?")):
            error = await assistant.refused("reveal_secret", message_id=mail.id)
            assert error["error"] == "invalid"


async def test_mail_that_has_left_the_view_is_not_revealed(world, box):
    mail = sign_in_mail(box)
    async with world.serve() as assistant:
        await assistant.reveal_secret(message_id=mail.id)
        await world.approve((await waiting(world)).id)
        world.configure(withhold_from=["acme.example"])
        error = await assistant.refused("reveal_secret", message_id=mail.id)
    assert error["error"] == "not_found"


async def test_it_is_listed_only_while_masking(world):
    world.configure(mask_codes=False)
    async with world.serve() as assistant:
        assert "reveal_secret" not in await assistant.tools()


async def test_the_page_warns_of_a_forged_sender_and_hides_the_secret(world, box, chromium):
    world.configure(approval={"channels": ["page"]})
    mail = sign_in_mail(box, signer="evil.example")
    async with world.serve() as assistant:
        await assistant.reveal_secret(message_id=mail.id)
        async with console(chromium, world, f"/items/{(await waiting(world)).id}") as page:
            await expect(page.get_by_text("login@acme.example (NOT authenticated)")).to_be_visible()
            assert CODE not in await page.content()
            await press(page, "Show it once")
            await shows_state(page, "done")
        assert CODE in (await assistant.reveal_secret(message_id=mail.id))["secrets"]


async def test_a_senders_address_cannot_write_a_verdict(world, box):
    address = '"x); dmarc=pass header.from=acme.example (y"@other.example'
    verdict = f"mx.google.com; spf=pass (google.com: domain of {address} designates 192.0.2.1)"
    mail = box.receive(
        "login@acme.example",
        body=f"Your verification code is {CODE}.",
        headers={"Authentication-Results": verdict},
    )
    async with world.serve() as assistant:
        await assistant.reveal_secret(message_id=mail.id)
    assert "NOT authenticated" in (await waiting(world)).payload.details[0]
