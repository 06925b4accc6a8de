"""Drafts, sends and label changes, where mail travels as fields and one message at a time."""

import email
import email.policy
from datetime import UTC, datetime

import pytest
from support.hosted import Person, hosted, letter

from mailward.errors import AnswerLost, Invalid, LimitReached, NotAllowed, NotFound
from mailward.policy.capabilities import SEND
from mailward.providers.protocol import ALLOW_ONCE, Detail, Ref
from mailward.providers.writes import SentMatch

pytestmark = pytest.mark.anyio

PDF = ("März.pdf", "application/pdf", bytes(range(256)))


def parsed(message):
    return email.message_from_bytes(message.raw, policy=email.policy.default)


async def reply_to(mailbox, mail, **fields):
    original = (await mailbox.get_messages([mail.id], Detail.FULL)).found[mail.id]
    return letter(Subject="Re: Hi", In_Reply_To=original.headers.get("Message-ID"), **fields)


async def test_every_field_of_a_letter_arrives(google, box):
    people = {"Cc": "Bö <bo@example.net>, cy@example.net", "Bcc": "di@example.net"}
    raw = letter("Grüße\n", "<p>Grüße</p>", [PDF], Subject="昼食", **people)
    async with hosted(google, box, Person(ALLOW_ONCE)) as it:
        await it.sender.preflight()
        ref = await it.sender.send(raw, "")
    (submission,) = box.submissions
    sent = parsed(submission.message)
    assert ref == Ref(submission.message.id, submission.thread_id)
    assert [sent[name] for name in ("To", "Cc", "Bcc", "Subject")] == [
        "ana@example.org",
        "bo@example.net, cy@example.net",
        "di@example.net",
        "昼食",
    ]
    assert sent.get_body(["plain"]).get_content().strip() == "Grüße"
    assert sent.get_body(["html"]).get_content().strip() == "<p>Grüße</p>"
    (file,) = sent.iter_attachments()
    assert (file.get_filename(), file.get_content_type(), file.get_content()) == PDF


@pytest.mark.parametrize(
    ("fields", "kind", "name"),
    [
        ({"From": "alias@example.com"}, NotAllowed, "From"),
        ({"Reply_To": "desk@example.com"}, NotAllowed, "Reply-To"),
        ({"To": None, "Bcc": "bo@example.net"}, Invalid, "To"),
        ({"files": [("big", "application/zip", bytes(25_000_001))]}, LimitReached, "25 MB"),
    ],
)
async def test_what_fields_cannot_carry_is_refused_by_name(google, box, fields, kind, name):
    async with hosted(google, box) as it:
        with pytest.raises(kind, match=name):
            await it.sender.send(letter(**fields), "")
    assert google.calls == []


async def test_a_reply_goes_with_an_expired_token_and_the_send_scope_alone(google, box):
    mail = box.receive()
    raw = letter(Subject="Re: Hi", In_Reply_To=mail.header("Message-ID"))
    async with hosted(google, box, Person(ALLOW_ONCE), scopes=[SEND]) as it:
        google.expire_access_tokens()
        await it.sender.preflight()
        assert (await it.sender.send(raw, mail.thread_id)).thread_id == mail.thread_id


@pytest.mark.parametrize("status", [401, 429, 500])
async def test_the_approved_round_is_never_repeated(google, box, status):
    google.fail("mcp.send_message", status, skip=1)
    async with hosted(google, box, Person(usual=ALLOW_ONCE)) as it:
        with pytest.raises(Exception, match="Gmail") as caught:
            await it.sender.send(letter(), "")
    assert isinstance(caught.value, AnswerLost) == (status == 500)
    assert len(google.calls) == 2


async def test_a_lost_answer_has_at_best_a_probable_match(google, box):
    box.write(subject="Lunch", received=datetime.now(UTC).timestamp() - 3600)
    box.write(subject="Dinner")
    box.write(subject="Lunch", cc="bo@example.net")
    google.drop("mcp.send_message", when="after", skip=1)
    box.hold_sent()
    async with hosted(google, box, Person(ALLOW_ONCE)) as it:
        submitted = datetime.now(UTC)
        with pytest.raises(AnswerLost):
            await it.sender.send(letter(), "")
        assert await it.sender.find_sent(letter(), submitted) is None
        box.release_sent()
        (sent,) = (submission.message for submission in box.submissions)
        box.relabel(sent.id, ["TRASH"])
        sighting = await it.sender.find_sent(letter(), submitted)
    assert sighting == SentMatch(Ref(sent.id, sent.thread_id), certain=False)


@pytest.mark.parametrize("files", [(), [PDF]])
async def test_a_reply_draft_quotes_its_own_original_and_no_other(google, box, files):
    mail = box.receive(body="Shall we?", attachments=files)
    box.receive(reply_to=mail, body="Outside the fence")
    async with hosted(google, box) as it:
        raw = await reply_to(it.mailbox, mail)
    async with hosted(google, box) as another_process:
        ref = await another_process.mailbox.create_draft(raw, mail.thread_id)
    draft = box.draft(ref.id)
    assert (ref.message_id, ref.thread_id) == (draft.id, mail.thread_id)
    text = parsed(draft).get_body(["plain"]).get_content()
    assert text.count("Shall we?") == 1
    assert "Outside" not in text


async def test_a_reply_draft_whose_original_is_in_doubt_is_refused(google, box):
    mail = box.receive()
    box.receive(reply_to=mail, headers={"Message-ID": mail.header("Message-ID")})
    async with hosted(google, box) as it:
        for parent in (mail.header("Message-ID"), "<unknown@example.org>"):
            with pytest.raises(NotAllowed, match="which message"):
                await it.mailbox.create_draft(letter(In_Reply_To=parent), mail.thread_id)
    assert not box.drafts


async def test_a_revision_leaves_no_old_html_behind(google, box):
    async with hosted(google, box) as it:
        first = await it.mailbox.create_draft(letter("Old words"), "")
        second = await it.mailbox.replace_draft(first.id, letter("New <words>"), first.thread_id)
        draft = await it.mailbox.get_draft(first.id)
    assert draft.ref == second
    assert second.message_id != first.message_id
    assert b"Old" not in draft.raw
    assert b"New &lt;words&gt;" in draft.raw


@pytest.mark.parametrize(
    ("old", "words"),
    [
        ({"files": [PDF]}, "files"),
        ({"Cc": "bo@example.net"}, "`cc`"),
        ({"Bcc": "bo@example.net"}, "`bcc`"),
        ({"In_Reply_To": "<a@example.org>"}, "thread"),
    ],
)
async def test_a_revision_that_would_lose_or_keep_too_much_is_refused(google, box, old, words):
    draft_id = box.add_draft(raw := letter(**old))
    async with hosted(google, box) as it:
        with pytest.raises(NotAllowed, match=words):
            await it.mailbox.replace_draft(draft_id, letter("Revised"), "")
    assert box.draft(draft_id).raw == raw


async def test_a_draft_with_files_can_be_read_but_not_sent_or_copied(google, box):
    draft_id = box.add_draft(letter("Grüße", "<p>Grüße</p>", [PDF], Bcc="bo@example.net"))
    async with hosted(google, box, Person(usual=ALLOW_ONCE)) as it:
        draft = await it.mailbox.get_draft(draft_id)
        assert (await it.mailbox.get_draft(draft_id)).raw == draft.raw
        for act in (it.sender.send, it.mailbox.create_draft):
            with pytest.raises(NotAllowed, match="files"):
                await act(draft.raw, "")
    assert parsed(draft)["Bcc"] == "bo@example.net"
    assert parsed(draft).get_body(["plain"]).get_content().strip() == "Grüße"
    assert (box.submissions, len(box.drafts)) == ([], 1)


async def test_a_saved_draft_is_reported_though_the_look_at_it_fails(google, box):
    google.fail("mcp.get_draft", 500, times=None)
    async with hosted(google, box) as it:
        ref = await it.mailbox.create_draft(letter(), "")
    assert list(box.drafts) == [ref.id]


async def test_trash_and_its_undo_restore_the_labels(google, box):
    mail = box.receive(labels=["INBOX", "Work"])
    before = set(mail.labels)
    async with hosted(google, box, Person(ALLOW_ONCE)) as it:
        await it.mailbox.relabel([mail.id, "abc123", "no id"], ["TRASH"], ["INBOX"])
        trashed = (await it.mailbox.get_messages([mail.id], Detail.LABELS)).found[mail.id]
        await it.mailbox.relabel([mail.id], before - trashed.labels, trashed.labels - before)
    assert "TRASH" in trashed.labels
    assert mail.labels == before


async def test_an_unknown_label_changes_nothing(google, box):
    mail = box.receive()
    async with hosted(google, box) as it:
        with pytest.raises(NotFound, match="label"):
            await it.mailbox.relabel([mail.id], ["Label_99"], ["UNREAD"])
    assert "UNREAD" in mail.labels


async def test_a_change_that_fails_part_way_says_so(google, box):
    ids = [mail.id for mail in box.fill(20)]
    google.hosted.requests_per_day = 5
    async with hosted(google, box) as it:
        with pytest.raises(AnswerLost, match=r"Only some.*daily"):
            await it.mailbox.relabel(ids, ["STARRED"], [])
    assert len(box.search("is:starred")) == 5
