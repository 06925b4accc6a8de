"""The gmail-mcp tools that send, and those for drafts."""

import base64
import json
from pathlib import Path

import pytest
from mcp.types import ElicitResult
from support.gmail_mcp import field, gmail_mcp
from support.imap import letter
from support.letters import files_of, parsed, text_of

from mailward.policy.capabilities import COMPOSE

pytestmark = pytest.mark.anyio

NOTE = {"to": ["Ana <ana@example.org>"], "subject": "Plan", "body": "Shall we?"}
CODE_DRAFT = b"To: bo@example.org\r\nSubject: Code\r\n\r\nYour verification code is 739184."


@pytest.fixture
async def assistant(world):
    world.configure(approval={"channels": ["terminal"]})
    async with gmail_mcp(world) as assistant:
        yield assistant


@pytest.fixture
def unattended(world):
    world.configure(send={"unattended": True})


@pytest.fixture
def report(home):
    file = home.path.parent / "GmailAttachments" / "report.txt"
    file.parent.mkdir()
    file.write_text("twelve")
    return str(file)


def decoded(data):
    return base64.urlsafe_b64decode(data)


async def test_send_email_waits_and_a_repeat_only_tells_how_it_stands(world, box, assistant):
    request = await assistant.waiting("send_email", **NOTE)
    assert await assistant.waiting("send_email", **NOTE) == request
    assert box.submissions == []
    await world.approve(request)
    world.age(1200)  # past the outbox's own guard against a repeat
    answer = await assistant.send_email(**NOTE)
    (sent,) = box.submissions
    assert field(answer, "ID") == sent.message.id and "no new one was sent" in answer
    assert await assistant.waiting("send_email", **NOTE) != request


async def test_a_repeat_after_a_restart_makes_no_second_message(world, box, assistant):
    request = await assistant.waiting("send_email", **NOTE)
    await world.approve(request)
    world.age(1200)
    world.configure(send={"unattended": True})
    async with gmail_mcp(world) as restarted:
        answer = await restarted.send_email(**NOTE)
    assert [each.message.id for each in box.submissions] == [field(answer, "ID")]


async def test_a_lost_answer_is_settled_after_a_restart(world, box, google, assistant, unattended):
    box.hold_sent()
    google.drop("messages.send", when="after")
    assert "may have left" in await assistant.refused("send_email", **NOTE)
    box.release_sent()
    async with gmail_mcp(world) as restarted:
        answer = await restarted.send_email(**NOTE)
    assert [each.message.id for each in box.submissions] == [field(answer, "ID")]


@pytest.mark.parametrize("status", [400, 403, 429, 500])
async def test_a_draft_tool_names_the_status_of_gmails_refusal(google, assistant, status):
    google.fail("drafts.create", status, message="Retry after 2999-01-02T03:04:05Z")
    refusal = await assistant.refused("draft_email", **NOTE)
    assert refusal.startswith(f"HTTP {status}: ") or f"status {status}" in refusal


async def test_a_rejected_send_says_so_with_the_owners_note(world, box, assistant):
    request = await assistant.waiting("send_email", **NOTE)
    async with world.owner() as owner:
        owner.reject(owner.get(request), "terminal", "Too curt")
    refusal = await assistant.refused("send_email", **NOTE)
    assert "is rejected" in refusal
    assert "Too curt" in refusal
    assert "rejected" in await assistant.refused("send_email", **NOTE)
    assert box.submissions == []


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_yes_in_the_clients_dialog_sends_within_the_call(world, box, mode):
    async def yes(context, params):
        return ElicitResult(action="accept", content={"approve": True})

    world.configure(approval={"channels": ["client"]})
    async with gmail_mcp(world, mode=mode, elicitation_callback=yes) as assistant:
        answer = await assistant.send_email(**NOTE)
    assert [each.message.id for each in box.submissions] == [field(answer, "ID")]


async def test_a_lost_answer_is_never_sent_again(box, google, assistant, unattended):
    box.hold_sent()
    google.drop("messages.send", when="after")
    for _ in range(2):
        assert "may have left" in await assistant.refused("send_email", **NOTE)
    box.release_sent()
    answer = await assistant.send_email(**NOTE)
    assert [each.message.id for each in box.submissions] == [field(answer, "ID")]


async def test_a_send_that_gmail_refuses_is_an_error(box, google, assistant, unattended):
    google.fail("messages.send", 400)
    assert (await assistant.refused("send_email", **NOTE)).startswith("Not sent")
    assert box.submissions == []


async def test_send_email_sends_what_was_given_and_no_more(box, assistant, unattended, report):
    box.add_alias("billing@example.com", signature="<b>The billing desk</b>")
    more = {"cc": ["bo@example.org"], "bcc": ["cy@example.org"], "from": "billing@example.com"}
    await assistant.send_email(**NOTE | {"subject": "Plan\r\nB"}, **more, attachments=[report])
    raw = box.submissions[0].raw
    headers = [parsed(raw)[name] for name in ("From", "To", "Cc", "Bcc", "Subject")]
    assert headers == [more["from"], *NOTE["to"], *more["cc"], *more["bcc"], "Plan B"]
    assert text_of(raw).strip() == "Shall we?"
    assert b"text/html" not in raw
    assert list(files_of(raw)) == ["report.txt"]


async def test_a_stranger_as_sender_or_a_file_outside_the_folder_is_refused(
    box, assistant, unattended, tmp_path
):
    (tmp_path / "diary.txt").write_text("private")
    outside = [str(tmp_path / "diary.txt")]
    assert "outside" in await assistant.refused("send_email", **NOTE, attachments=outside)
    forged = NOTE | {"from": "boss@example.com"}
    assert "not a verified" in await assistant.refused("send_email", **forged)
    assert box.submissions == []


@pytest.mark.parametrize(
    "given",
    [
        {"htmlBody": "<p><b>Bold</b><script>x()</script></p>"},
        {"htmlBody": "<b>Bold</b>", "mimeType": "multipart/alternative"},
        {"body": "<p onclick='x()'><b>Bold</b></p>", "mimeType": "text/html"},
    ],
)
async def test_html_is_kept_and_made_harmless(box, assistant, unattended, given):
    await assistant.send_email(**NOTE | given)
    raw = box.submissions[0].raw
    assert "<b>Bold</b>" in text_of(raw, "html")
    assert "x()" not in text_of(raw, "html")
    assert "<" not in text_of(raw)


async def test_thread_id_and_in_reply_to_set_the_headers(box, assistant, unattended):
    first = box.receive(subject="Plan")
    second = box.write(reply_to=first)  # one from someone else would hold back a reply to the first
    first_id, second_id = first.header("Message-ID"), second.header("Message-ID")
    cases = [
        ({"threadId": first.thread_id}, second_id),
        ({"threadId": first.thread_id, "inReplyTo": first_id}, first_id),
        ({"inReplyTo": first.id}, first_id),
        ({"inReplyTo": second_id}, second_id),
    ]
    for number, (given, parent) in enumerate(cases):
        await assistant.send_email(**NOTE | {"subject": "Re: Plan", "body": f"{number}"}, **given)
        assert parsed(box.submissions[-1].raw)["In-Reply-To"] == parent
    assert {each.thread_id for each in box.submissions[:3]} == {first.thread_id}


async def test_reply_to_email_goes_to_the_one_reply_to(box, assistant, unattended):
    mail = box.receive(
        subject="Re: Plan", cc="bo@example.org", headers={"Reply-To": "d@example.org"}
    )
    answer = await assistant.reply_to_email(messageId=mail.id, body="Yes")
    (sent,) = box.submissions
    assert (parsed(sent.raw)["To"], parsed(sent.raw)["Cc"]) == ("d@example.org", None)
    assert text_of(sent.raw).strip() == "Yes"
    shown = [field(answer, name) for name in ("To", "Subject", "Thread ID")]
    assert shown == ["d@example.org", "Re: Plan", mail.thread_id]
    two = box.receive(headers={"Reply-To": "d@example.org, e@example.org"})
    assert "exactly one" in await assistant.refused("reply_to_email", messageId=two.id, body="No")


async def test_reply_all_goes_to_the_author_with_the_others_in_cc(box, assistant, unattended):
    box.add_alias("billing@example.com")
    mail = box.receive(
        sender="ana@example.org",
        to="billing@example.com, list@example.org",
        cc="bo@example.org, ana@example.org, me@example.com",
        headers={"Reply-To": "list@example.org"},
    )
    answer = await assistant.reply_all(messageId=mail.id, body="Yes")
    sent = parsed(box.submissions[0].raw)
    assert sent["From"] == "billing@example.com"
    assert sent["To"] == field(answer, "To") == "ana@example.org"
    assert sent["Cc"] == field(answer, "CC") == "list@example.org, bo@example.org"
    assert box.submissions[0].thread_id == mail.thread_id


async def test_forward_email_quotes_the_text_without_the_files(box, assistant, unattended):
    mail = box.receive(
        subject="Plan", body="Shall we?", attachments=[("a.txt", "text/plain", b"a")]
    )
    answer = await assistant.forward_email(
        messageId=mail.id, to=["bo@example.org"], bcc=["cy@example.org"], body="See below"
    )
    (sent,) = box.submissions
    assert text_of(sent.raw).index("See below") < text_of(sent.raw).index("Shall we?")
    assert not files_of(sent.raw)
    assert sent.thread_id != mail.thread_id
    assert (field(answer, "Subject"), field(answer, "BCC")) == ("Fwd: Plan", "cy@example.org")


async def test_forwarding_a_code_always_needs_the_owner(box, assistant, unattended):
    mail = box.receive(body="Your verification code is 739184.")
    await assistant.waiting("forward_email", messageId=mail.id, to=["bo@example.org"])
    assert box.submissions == []


async def test_nothing_is_sent_while_paired_addresses_are_not_imported(
    world, box, assistant, unattended
):
    file = world.home.path.parent / ".gmail-mcp" / "paired.json"
    file.parent.mkdir()
    file.write_text(json.dumps({"version": 1, "addresses": ["ana@example.org"]}))
    draft_id = field(await assistant.draft_email(**NOTE), "ID")
    assert "mailward import" in await assistant.refused("send_email", **NOTE)
    assert "mailward import" in await assistant.refused("send_draft", id=draft_id)
    assert box.submissions == []
    world.configure(send={"paired": ["ana@example.org"]})
    await assistant.send_email(**NOTE)
    assert len(box.submissions) == 1


@pytest.mark.parametrize("key", ["id", "draftId"])
async def test_a_draft_is_saved_replaced_and_sent(world, box, assistant, report, key):
    answer = await assistant.draft_email(**NOTE, cc=["bo@example.org"], attachments=[report])
    draft_id = field(answer, "ID")
    first = box.drafts[draft_id]
    assert (first.header("Cc"), list(files_of(first.raw))) == ("bo@example.org", ["report.txt"])

    answer = await assistant.update_draft(**{key: draft_id}, **NOTE | {"body": "Tomorrow?"})
    second = box.drafts[draft_id]
    assert field(answer, "Message ID") == second.id != first.id
    assert (second.header("Cc"), text_of(second.raw).strip()) == ("", "Tomorrow?")
    assert not files_of(second.raw)

    await world.approve(await assistant.waiting("send_draft", **{key: draft_id}))
    answer = await assistant.send_draft(id=draft_id)
    (sent,) = box.submissions
    assert text_of(sent.raw).strip() == "Tomorrow?"
    assert field(answer, "Message ID") == sent.message.id
    assert field(answer, "Thread ID") == sent.thread_id
    assert box.drafts == {}


async def test_update_draft_replaces_the_files(box, assistant, report):
    draft_id = field(await assistant.draft_email(**NOTE, attachments=[report]), "ID")
    other = Path(report).with_name("other.txt")
    other.write_text("thirteen")
    await assistant.update_draft(id=draft_id, **NOTE, attachments=[str(other)])
    assert list(files_of(box.drafts[draft_id].raw)) == ["other.txt"]


async def test_delete_draft(box, assistant):
    draft_id = field(await assistant.draft_email(**NOTE), "ID")
    assert "different" in await assistant.refused("delete_draft", id=draft_id, draftId="r1")
    assert draft_id in await assistant.delete_draft(draftId=draft_id)
    assert box.drafts == {}
    assert "HTTP 404" in await assistant.refused("delete_draft", id=draft_id)


async def test_the_owners_edit_is_not_overwritten_unseen(box, assistant):
    draft_id = field(await assistant.draft_email(**NOTE), "ID")
    box.edit_draft(draft_id, b"To: ana@example.org\r\nSubject: Mine\r\n\r\nMy words")
    assert "get_draft" in await assistant.refused("update_draft", id=draft_id, **NOTE)
    await assistant.get_draft(id=draft_id)
    await assistant.update_draft(id=draft_id, **NOTE)
    assert box.drafts[draft_id].header("Subject") == "Plan"


async def test_list_drafts_pages_and_searches(box, assistant):
    ids = [box.add_draft(f"Subject: {word}\r\n\r\nText".encode()) for word in ("ant", "bee", "cat")]
    first = await assistant.list_drafts(maxResults=2)
    rest = await assistant.list_drafts(maxResults=2, pageToken=first["nextPageToken"])
    assert (first["count"], first["resultSizeEstimate"], rest["count"]) == (2, 3, 1)
    assert "nextPageToken" not in rest
    assert {each["id"] for each in first["drafts"] + rest["drafts"]} == set(ids)
    bee = box.drafts[ids[1]]
    found = (await assistant.list_drafts(q="bee"))["drafts"]
    assert found == [{"id": ids[1], "messageId": bee.id, "threadId": bee.thread_id}]
    assert "pageToken" in await assistant.refused("list_drafts", pageToken="next")


async def test_a_search_of_drafts_cannot_test_a_guess_at_a_code(box, assistant):
    box.add_draft(CODE_DRAFT)
    assert await assistant.list_drafts(q="739184") == await assistant.list_drafts(q="739185")
    assert (await assistant.list_drafts(q="to:bo@example.org"))["count"] == 1


async def test_a_search_of_drafts_finds_what_stands_only_in_a_file(box, assistant):
    for text in ("Your verification code is 739184.", "Invoice number 204817"):
        files = [("letter.txt", "text/plain", text.encode())]
        box.add_draft(letter(body="Attached", attachments=files))
    assert (await assistant.list_drafts(q="attached"))["count"] == 2
    assert (await assistant.list_drafts(q="204817"))["count"] == 1


async def test_the_result_says_what_was_removed_from_the_html(box, assistant):
    html = '<p style="color:red">Due</p><img src="https://x.example/p.png">'
    answer = await assistant.draft_email(**NOTE, htmlBody=html)
    assert "Removed from the HTML: pictures that are not attached." in answer
    assert b"color:red" in box.drafts[field(answer, "ID")].raw


async def test_get_draft_in_each_format(box, assistant, report):
    answer = await assistant.draft_email(**NOTE, htmlBody="<b>Shall we?</b>", attachments=[report])
    draft_id = field(answer, "ID")

    async def message(form):
        draft = await assistant.get_draft(id=draft_id, format=form)
        assert (draft["id"], draft["message"]["id"]) == (draft_id, box.drafts[draft_id].id)
        return draft["message"]

    payload = (await message("full"))["payload"]
    words, file = payload["parts"]
    assert {"name": "Subject", "value": "Plan"} in payload["headers"]
    plain, html = (decoded(part["body"]["data"]) for part in words["parts"])
    assert b"Shall we?" in plain
    assert b"<b>Shall we?</b>" in html
    assert (file["filename"], file["body"]["size"]) == ("report.txt", 6)
    assert set((await message("metadata"))["payload"]) == {"mimeType", "headers"}
    assert "payload" not in await message("minimal")
    raw = decoded((await message("raw"))["raw"])
    assert (parsed(raw)["To"], "Shall we?" in text_of(raw)) == (NOTE["to"][0], True)


async def test_base64_does_not_carry_a_code_past_the_mask(box, assistant):
    draft_id = box.add_draft(CODE_DRAFT)
    full = (await assistant.get_draft(id=draft_id))["message"]
    raw = (await assistant.get_draft(id=draft_id, format="raw"))["message"]
    for text in (decoded(full["payload"]["body"]["data"]).decode(), text_of(decoded(raw["raw"]))):
        assert "Your verification code is [masked code]" in text
    assert "739184" not in "".join(assistant.transcript)


async def test_the_compose_scope_alone_serves_drafts(world, box):
    world.connect(box, [COMPOSE])
    async with gmail_mcp(world) as assistant:
        draft_id = field(await assistant.draft_email(**NOTE), "ID")
        assert (await assistant.list_drafts())["drafts"][0]["id"] == draft_id
        assert (await assistant.get_draft(id=draft_id))["message"]["snippet"] == "Shall we?"


async def test_a_refused_send_draft_names_gmails_status(world, google, assistant):
    world.configure(send={"unattended": True})
    draft_id = field(await assistant.draft_email(**NOTE), "ID")
    google.fail("messages.send", 400)
    assert "HTTP 400" in await assistant.refused("send_draft", id=draft_id)
