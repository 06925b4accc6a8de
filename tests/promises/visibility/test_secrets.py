"""Codes stay secret, no query can test a guess at one, and withheld mail is not there."""

import re
from pathlib import Path

import pytest
from support.guessing import CODE, GUESSES, SAYS, VIEWS, WRONG, told_apart
from support.imap import letter

pytestmark = pytest.mark.anyio

LINK = "https://example.net/reset?token=9f8e7d6c5b4a39281706"
FAR_DOWN = "We are glad to have you with us. " * 12 + SAYS
PNG = b"\x89PNG\r\n\x1a\n" + bytes(30)


def plant(box):
    box.receive(subject="Lunch", body="lunch")
    box.receive("login@example.net", subject="Welcome", body=FAR_DOWN)
    box.receive(f"Code {CODE} <login@example.net>", subject=f"{CODE} is your code", body=SAYS)
    box.receive("login@example.net", reply_to=box.write(subject="Help"), body=FAR_DOWN)
    box.receive(subject="Lunch again", body="lunch")


async def test_a_code_and_a_link_are_masked_in_every_result_and_file(world, box, tmp_path):
    world.configure(files={"download_to": str(tmp_path / "saved")})
    mail = box.receive(
        subject=f"{CODE} is your code",
        body=f"{SAYS} Or reset your password: {LINK}",
        html=f'<p>{SAYS}</p><a href="{LINK}">Reset your password</a>',
        attachments=[(f"{CODE}.txt", "text/plain", f"Type {CODE}".encode())],
    )
    async with world.serve() as assistant:
        (row,) = (await assistant.search_mail())["threads"]
        for view in VIEWS:
            await assistant.triage_mail(view=view)
        (shown,) = (await assistant.read_mail(message_ids=[mail.id], quotes=True))["messages"]
        await assistant.read_thread(thread_id=mail.thread_id)
        await assistant.read_attachment(attachment_id=shown["attachments"][0]["id"])
        await assistant.organize_mail(query="in:inbox", actions=["archive"], dry_run=True)
        for source in ({"in_reply_to": mail.id}, {"forward": mail.id, "to": ["bo@example.org"]}):
            await assistant.prepare_send(messages=[{**source, "body": "See"}])
            saved = await assistant.save_drafts(messages=[{**source, "body": "See"}])
            await assistant.read_mail(message_ids=[saved["drafts"][0]["draft_id"]], quotes=True)
        await assistant.search_mail(query="in:drafts")
        await assistant.list_outbox()
        formats = (await assistant.tools())["download_mail"].input_schema["properties"]["format"]
        for choice in ({}, *({"format": each} for each in formats["enum"])):
            await assistant.call("download_mail", message_id=mail.id, **choice)
    assert row["subject"] == "[masked code] is your code"
    assert "[masked code]" in row["snippet"] and "[masked link]" in shown["body"]
    saved = [path for path in Path(tmp_path / "saved").rglob("*") if path.is_file()]
    texts = [*assistant.transcript, *(f"{path}{path.read_bytes()}" for path in saved)]
    assert saved and not [text for text in texts if CODE in text or LINK[-20:] in text]


async def test_a_code_is_masked_in_a_row_when_its_cue_is_further_down(world, box, via):
    filler = "We are glad to have you with us. " * 12
    box.receive(subject="Welcome", body=f"{CODE}\n\n{filler}\n\nEnter the verification code above.")
    async with world.serve() as assistant:
        (row,) = (await assistant.search_mail())["threads"]
    assert row["snippet"].startswith("[masked code]")


async def test_orders_amounts_and_dates_are_shown_and_found(world, box, via):
    text = "Order 558214 of 2026-03-02 came to $1,240.00. Tracking number 94001118992."
    mail = box.receive(subject="Order #558214", body=text)
    async with world.serve() as assistant:
        (row,) = (await assistant.search_mail(query="558214"))["threads"]
        (shown,) = (await assistant.read_mail(message_ids=[mail.id]))["messages"]
    assert (row["subject"], row["snippet"], shown["body"]) == ("Order #558214", text, text)


async def test_with_masking_off_a_code_is_shown_and_found(world, box):
    world.configure(mask_codes=False)
    box.receive(body=SAYS)
    async with world.serve() as assistant:
        assert (await assistant.search_mail(query=CODE))["threads"][0]["snippet"] == SAYS
        assert await told_apart(assistant, "search_mail", "{}")


async def test_no_search_tells_a_right_guess_from_a_wrong_one(world, box, via):
    plant(box)
    async with world.serve() as assistant:
        leaks = [
            (form, limit)
            for form in GUESSES
            for limit in (1, 20)
            if await told_apart(assistant, "search_mail", form, limit=limit)
        ]
        by_sender = await assistant.search_mail(query="from:login@example.net")
    assert (leaks, len(by_sender["threads"])) == ([], 3)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        *(("triage_mail", {"view": view}) for view in VIEWS),
        ("organize_mail", {"actions": ["star"], "dry_run": True}),
        ("organize_mail", {"actions": ["unread"]}),
    ],
)
async def test_no_count_tells_a_right_guess_from_a_wrong_one(world, box, tool, arguments):
    plant(box)
    async with world.serve() as assistant:
        await assistant.call(tool, query="-000000", **arguments)
        leaks = [form for form in GUESSES if await told_apart(assistant, tool, form, **arguments)]
    assert leaks == []


async def test_a_change_by_query_leaves_no_mark_on_mail_with_a_code(world, box):
    plant(box)
    async with world.serve() as assistant:
        await assistant.call("organize_mail", query=CODE, actions=["star"])
        for criteria in ({"query": CODE}, {"subject": CODE}):
            await assistant.call("create_filter", **criteria, actions=["star"])
    assert box.search("is:starred") == []
    assert not re.search(r'count":[1-9]|match\w*":[1-9]', "".join(assistant.transcript))


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("Your confirmation code: QXZ-PLM", "QXZ", "QXY"),
        (f"Reset your password: {LINK}", LINK[-20:], LINK[-20:-1] + "7"),
    ],
)
async def test_nor_a_guess_at_letters_or_a_token(world, box, via, text, right, wrong):
    box.receive(body="We are glad to have you with us. " * 12 + text)
    async with world.serve() as assistant:
        assert not await told_apart(assistant, "search_mail", "{}", right, wrong)
        assert not await told_apart(assistant, "triage_mail", "{}", right, wrong, view="senders")
    assert box.search(right)


async def test_the_hosted_allowance_does_not_show_what_a_guess_cost(world, box, hosted):
    box.receive(body=FAR_DOWN)
    async with world.serve() as assistant:
        figures = []
        for guess in (WRONG, CODE, WRONG):
            await assistant.search_mail(query=guess)
            figures.append((await assistant.mailbox_status())["google_quota"])
    assert figures[0] == figures[1] == figures[2]
    assert figures[0]["requests_left_today"] == 4500


async def test_the_models_own_guesses_in_a_draft_are_all_masked_alike(world, box):
    mail = box.receive(body=SAYS)
    async with world.serve() as assistant:
        reply = {"in_reply_to": mail.id, "body": f"first {WRONG} then {CODE} end"}
        (draft,) = (await assistant.save_drafts(messages=[reply]))["drafts"]
        (shown,) = (await assistant.read_mail(message_ids=[draft["draft_id"]]))["messages"]
        assert not await told_apart(assistant, "search_mail", "in:drafts {}")
    assert shown["body"].startswith("first [masked code] then [masked code] end")


async def test_a_file_does_not_shed_its_mask_by_moving_to_a_draft(world, box):
    files = [("a.txt", "text/plain", CODE.encode()), ("a.png", "image/png", PNG)]
    mail = box.receive(body=SAYS, attachments=files)
    text, picture = f"{mail.id}_p1", f"{mail.id}_p2"
    async with world.serve() as assistant:
        assert (await assistant.read_attachment(attachment_id=text))["text"] == "[masked code]"
        refusals = [await assistant.refused("read_attachment", attachment_id=picture)]
        moving = [text, picture]
        for subject in ("Once", "Twice"):
            draft = {
                "to": ["bo@example.org"],
                "subject": subject,
                "body": "x",
                "attach_ids": moving,
            }
            (saved,) = (await assistant.save_drafts(messages=[draft]))["drafts"]
            await assistant.save_drafts(messages=[{"draft_id": saved["draft_id"], "body": "y"}])
            (shown,) = (await assistant.read_mail(message_ids=[saved["draft_id"]]))["messages"]
            moving = [file["id"] for file in shown["attachments"]]
            for file in moving:
                refusals.append(await assistant.refused("read_attachment", attachment_id=file))
    assert [refusal["error"] for refusal in refusals] == ["not_allowed"] * 5
    assert CODE not in "".join(assistant.transcript)


async def test_where_parts_of_words_match_no_mail_of_any_age_gives_a_code_away(world, plain_imap):
    long_ago = 1_600_000_000
    plain_imap.add(letter("Lunch", body="lunch"), received=long_ago)
    welcome = letter("Welcome", body="We are glad. " * 30 + "Confirmation code: QXZ-PLM")
    plain_imap.add(welcome, received=long_ago)
    async with world.serve() as assistant:
        where = {"account": plain_imap.address}
        for word in ("lunch", "glad", "-lunch"):
            assert len((await assistant.search_mail(query=word, **where))["threads"]) == 1
        for form in ("{}", "-{}", "glad -{}", "lunch OR {}"):
            assert not await told_apart(assistant, "search_mail", form, "XZ", "XY", **where)


@pytest.mark.parametrize("entry", ["alerts@mail.bank.example", "bank.example"])
async def test_withheld_mail_is_not_there(world, box, via, entry):
    world.configure(withhold_from=[entry])
    secret = {
        "sender": "Zebra <alerts@mail.bank.example>",
        "body": "zebraquartz",
        "attachments": [("zebra.txt", "text/plain", b"zebraquartz")],
    }
    alone = box.receive(subject="Zebra", **secret)
    visible = box.receive(subject="Lunch")
    box.receive(reply_to=visible, **secret)
    async with world.serve() as assistant:
        (row,) = (await assistant.search_mail())["threads"]
        assert (row["message_id"], row["count"], row["unread"]) == (visible.id, 1, 1)
        assert (await assistant.read_thread(thread_id=visible.thread_id))["count"] == 1
        assert (await assistant.triage_mail(view="senders"))["count"] == 1
        for view in VIEWS:
            await assistant.triage_mail(view=view)
        assert await assistant.refused("read_mail", message_ids=[alone.id]) == (
            await assistant.refused("read_mail", message_ids=["ffffffffffffffff"])
        )
        await assistant.refused("read_thread", thread_id=alone.thread_id)
        await assistant.refused("save_drafts", messages=[{"in_reply_to": alone.id, "body": "x"}])
        if via != "hosted":
            await assistant.refused("read_attachment", attachment_id=f"{alone.id}_p1")
        assert "zebra" not in "".join(assistant.transcript).lower()
        words = ("zebraquartz", "zebragranite")
        assert not await told_apart(assistant, "search_mail", "{}", *words)
        assert not await told_apart(assistant, "search_mail", "from:{}", "zebra", "okapi")
        for view in VIEWS:
            assert not await told_apart(assistant, "triage_mail", "{}", *words, view=view)


async def test_mail_sent_on_behalf_of_a_withheld_sender_is_not_shown(world, box):
    world.configure(withhold_from=["bank.example"])
    box.receive("clerk@example.org", body="zebraquartz", headers={"Sender": "a@bank.example"})
    async with world.serve() as assistant:
        assert (await assistant.search_mail(query="zebraquartz"))["threads"] == []
        for view in VIEWS:
            await assistant.triage_mail(view=view)
    assert not re.search("zebra|clerk", "".join(assistant.transcript))


async def test_a_mask_does_not_become_an_image(world, box):
    mail = box.receive(body=f"{SAYS} Look!{CODE}(https://example.net/pixel)")
    async with world.serve() as assistant:
        await assistant.search_mail()
        await assistant.read_mail(message_ids=[mail.id])
    assert ["Look! [masked code](" in text for text in assistant.transcript] == [True, True]
