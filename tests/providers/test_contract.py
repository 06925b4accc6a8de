"""What the protocols promise, asked of every provider in the same words."""

import asyncio
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, make_msgid

import pytest

from mailward.errors import Conflict, NotAllowed, NotFound, not_found
from mailward.features import Feature
from mailward.mail.mime.headers import addresses_in, sender_of, subject_of
from mailward.mail.mime.parser import parse_headers, parse_message
from mailward.mail.mime.parts import attachments_of
from mailward.mail.reading.render import render
from mailward.mail.types import (
    DRAFT,
    INBOX,
    SEND_MARK,
    SENT,
    SPAM,
    STARRED,
    TRASH,
    UNREAD,
    Criteria,
    Filter,
    Label,
)
from mailward.providers.protocol import Detail, FileReader, History, Query, ThreadRef, supported
from mailward.providers.writes import Deleter, DraftEditor, FilterWriter

pytestmark = pytest.mark.anyio

START = datetime.now(UTC).replace(microsecond=0) - timedelta(days=1)
EVERYTHING = Query(spam_and_trash=True)
UNKNOWN = "1234567890abcdef"
MALFORMED = ["", "nope", "..", "../labels", "a/b?c=d#e", "1\r\nA1 LOGOUT", "é", "9" * 5000]


def letter(subject, body="Hello.", sender="Ana <ana@example.org>", to="me@example.com", **more):
    message = EmailMessage(SMTP)
    message["From"], message["To"], message["Subject"] = sender, to, subject
    message["Message-ID"] = make_msgid(domain="example.org")
    message["Date"] = format_datetime(START)
    if parent := more.get("parent"):
        message["In-Reply-To"] = message["References"] = parse_headers(parent).get("Message-ID")
    if mark := more.get("mark"):
        message[SEND_MARK] = mark
    message.set_content(body)
    for name, data in more.get("files", {}).items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    if enclosed := more.get("enclosed"):
        message.add_attachment(enclosed)
    return message.as_bytes()


def mine(rig, subject, body="Hello.", **more):
    return letter(subject, body, sender=rig.mailbox.address, to="ana@example.org", **more)


def needs(rig, *features):
    if lacking := set(features) - rig.mailbox.features:
        pytest.skip(f"the adapter does not declare {min(each.name for each in lacking)}")


async def every(listing, query=EVERYTHING, limit=50):
    items, token = [], ""
    while True:
        page = await listing(query, limit, token)
        assert len(page.items) <= limit
        items += page.items
        if not (token := page.next_token):
            return items


async def ids(rig, query=EVERYTHING):
    return [ref.id for ref in await every(rig.mailbox.list_messages, query)]


async def arrive(rig, *raws):
    """Deliver them a minute apart, and give their refs in that order."""
    before = set(await ids(rig))
    for minute, raw in enumerate(raws, len(before)):
        rig.deliver(raw, START + timedelta(minutes=minute))
    refs = [ref for ref in await every(rig.mailbox.list_messages) if ref.id not in before]
    assert len(refs) == len(raws)
    return refs[::-1]


async def fetch(rig, ref, detail=Detail.FULL):
    return (await rig.mailbox.get_messages([ref.id], detail)).found[ref.id]


async def labels_of(rig, ref):
    return (await fetch(rig, ref, Detail.LABELS)).labels


async def test_an_empty_mailbox_lists_nothing(rig):
    box = rig.mailbox
    for listing in (box.list_messages, box.list_threads, box.list_drafts):
        assert await every(listing) == []
    assert not (await box.get_messages([], Detail.FULL)).found
    assert not (await box.get_threads([], Detail.FULL)).found


async def test_it_knows_its_inbox_and_its_own_address(rig):
    assert any(label.id == INBOX and label.system for label in await rig.mailbox.labels())
    assert rig.mailbox.address in [alias.address.email for alias in await rig.mailbox.aliases()]
    assert (rig.sender is not None) == (Feature.SEND in rig.mailbox.features)


async def test_pages_give_each_message_once_newest_first(rig):
    await arrive(rig, *(letter(f"Note {n}") for n in range(7)))
    refs = await every(rig.mailbox.list_messages, limit=3)
    found = (await rig.mailbox.get_messages([ref.id for ref in refs], Detail.HEADERS)).found
    assert [subject_of(m.headers) for m in found.values()] == [f"Note {6 - n}" for n in range(7)]
    threads = await every(rig.mailbox.list_threads, limit=3)
    assert [thread.id for thread in threads] == [ref.thread_id for ref in refs]


async def test_a_query_narrows_the_list(rig):
    rent, lunch = await arrive(
        rig, letter("Rent", "Due on Friday."), letter("Lunch", sender="Bo <bo@example.net>")
    )
    assert await ids(rig, Query("from:bo@example.net")) == [lunch.id]
    assert await ids(rig, Query("subject:rent")) == [rent.id]
    assert await ids(rig, Query("Friday", (INBOX, UNREAD))) == [rent.id]
    assert await ids(rig, Query("Friday", (STARRED,))) == []
    assert await ids(rig, Query("zebra")) == []


async def test_each_detail_gives_what_it_promises(rig):
    (ref,) = await arrive(
        rig, letter("予約 ✓", "It's ready & waiting.", "Café Ñ <cafe@example.org>")
    )
    for detail in Detail:
        message = await fetch(rig, ref, detail)
        assert (message.id, message.thread_id) == (ref.id, ref.thread_id)
        assert message.received == START
        assert {INBOX, UNREAD} <= message.labels
        if detail is not Detail.LABELS:
            assert subject_of(message.headers) == "予約 ✓"
            assert sender_of(message.headers).email == "cafe@example.org"
            assert message.snippet.startswith("It's ready & waiting.")
    assert render(message.root).text == "It's ready & waiting."
    assert UNREAD in await labels_of(rig, ref)


async def test_found_keeps_the_order_asked_and_the_rest_is_missing(rig):
    a, b, c = await arrive(rig, letter("A"), letter("B"), letter("C"))
    for detail in Detail:
        got = await rig.mailbox.get_messages([b.id, UNKNOWN, c.id, *MALFORMED, a.id], detail)
        assert list(got.found) == [b.id, c.id, a.id]
        assert set(got.missing) == {UNKNOWN, *MALFORMED}
        assert {error.message for error in got.missing.values()} == {not_found("message").message}


async def test_a_thread_holds_its_messages_oldest_first(rig):
    question = letter("Plans", "Monday?")
    first, _, second = await arrive(
        rig, question, letter("Other"), letter("Re: Plans", "Or Tuesday.", parent=question)
    )
    assert first.thread_id == second.thread_id
    threads = await every(rig.mailbox.list_threads)
    assert len(threads) == 2
    strangers = [ThreadRef(each) for each in (UNKNOWN, *MALFORMED)]
    for detail in Detail:
        got = await rig.mailbox.get_threads([*threads, *strangers], detail)
        assert list(got.found) == [thread.id for thread in threads]
        assert {error.message for error in got.missing.values()} == {not_found("thread").message}
        messages = got.found[first.thread_id].messages
        assert [message.id for message in messages] == [first.id, second.id]
    assert [render(message.root).text for message in messages] == ["Monday?", "Or Tuesday."]


async def test_a_thread_seen_before_shows_its_new_message(rig):
    question = letter("Plans")
    await arrive(rig, question)
    for expected in (1, 2):
        threads = await every(rig.mailbox.list_threads)
        for detail in Detail:
            (thread,) = (await rig.mailbox.get_threads(threads, detail)).found.values()
            assert len(thread.messages) == expected
        await arrive(rig, letter("Re: Plans", parent=question))


async def test_reads_in_parallel_all_arrive(rig):
    refs = await arrive(rig, *(letter(f"Note {n}", f"Body {n}") for n in range(25)))
    messages = await asyncio.gather(*(fetch(rig, ref) for ref in refs))
    assert [render(message.root).text for message in messages] == [f"Body {n}" for n in range(25)]


async def test_a_charset_is_applied_once(rig):
    head = b"From: a@example.org\r\nSubject: x\r\nContent-Type: text/plain; charset=iso-2022-jp\r\n"
    (ref,) = await arrive(rig, head + b"\r\n" + "会議\r\n".encode("iso-2022-jp"))
    assert render((await fetch(rig, ref)).root).text == "会議"


async def test_a_long_body_comes_whole(rig):
    body = "\n".join(f"Línea {n} of a very long report." for n in range(10_000))
    (ref,) = await arrive(rig, letter("Report", body))
    assert render((await fetch(rig, ref)).root).text == body


async def test_real_mail_reads_as_it_does_from_its_bytes(rig, shared):
    needs(rig, Feature.ATTACHMENTS)  # without them there is no source of mail that has files
    raws = {
        file.name: re.sub(rb"\r*\n", b"\r\n", file.read_bytes())  # as it travels
        for file in sorted((shared / "mail").glob("*.eml"))
    }
    assert len(raws) == 59
    refs = await arrive(rig, *raws.values())
    found = (await rig.mailbox.get_messages([ref.id for ref in refs], Detail.FULL)).found
    through_rig, from_bytes = {}, {}
    for (name, raw), ref in zip(raws.items(), refs, strict=True):
        for seen, root in ((through_rig, found[ref.id].root), (from_bytes, parse_message(raw))):
            rendered = render(root)
            seen[name] = rendered.text, rendered.full_text, rendered.links
    assert through_rig == from_bytes


async def test_files_and_the_raw_message_come_byte_for_byte(rig):
    needs(rig, Feature.ATTACHMENTS)
    files = {"tiny.bin": b"\xfb\xff\x00", "résumé.bin": bytes(range(256)) * 2000, "empty.bin": b""}
    raw = letter("Files", files=files)
    (ref,) = await arrive(rig, raw)
    parts = attachments_of((await fetch(rig, ref)).root)
    assert {p.filename: await rig.mailbox.get_part(ref.id, p.id) for p in parts} == files
    assert await rig.mailbox.get_raw(ref.id) == raw
    assert UNREAD in await labels_of(rig, ref)
    for message_id, part_id in ((ref.id, "9"), (ref.id, "../1"), (UNKNOWN, "1"), ("nope", "1")):
        with pytest.raises(NotFound):
            await rig.mailbox.get_part(message_id, part_id)
    with pytest.raises(NotFound):
        await rig.mailbox.get_raw(UNKNOWN)


async def test_an_enclosed_message_can_be_read_and_fetched(rig):
    needs(rig, Feature.ATTACHMENTS)
    inner = EmailMessage(SMTP)
    inner["From"], inner["Subject"] = "bo@example.net", "Inside"
    inner.set_content("The enclosed words.")
    raw = letter("Fwd: Inside", enclosed=inner)
    (ref,) = await arrive(rig, raw)
    root = (await fetch(rig, ref)).root
    assert "The enclosed words." in render(root).text
    (part,) = attachments_of(root)
    assert await rig.mailbox.get_part(ref.id, part.id) == inner.as_bytes()


async def test_a_draft_is_listed_and_read_back(rig):
    needs(rig, Feature.CREATE_DRAFT)
    ref = await rig.mailbox.create_draft(mine(rig, "Offer", "Ten euros."), "")
    assert await every(rig.mailbox.list_drafts) == [ref]
    draft = await rig.mailbox.get_draft(ref.id)
    assert draft.ref == ref
    assert DRAFT in draft.message.labels
    assert subject_of(draft.message.headers) == "Offer"
    assert [to.email for to in addresses_in(draft.message.headers, "To")] == ["ana@example.org"]
    assert render(parse_message(draft.raw)).text == "Ten euros."
    for unknown in (UNKNOWN, *MALFORMED):
        with pytest.raises(NotFound):
            await rig.mailbox.get_draft(unknown)


async def test_a_reply_draft_joins_its_thread(rig):
    needs(rig, Feature.CREATE_DRAFT)
    question = letter("Plans")
    (ref,) = await arrive(rig, question)
    # As the desk does: a reply is built from the headers that the adapter gave.
    parent = f"Message-ID: {(await fetch(rig, ref)).headers.get('Message-ID')}\r\n\r\n".encode()
    draft = await rig.mailbox.create_draft(mine(rig, "Re: Plans", parent=parent), ref.thread_id)
    assert draft.thread_id == ref.thread_id


async def test_a_replaced_draft_has_a_new_message(rig):
    needs(rig, Feature.CREATE_DRAFT, Feature.REPLACE_DRAFT)
    old = await rig.mailbox.create_draft(mine(rig, "Offer", "Ten."), "")
    new = await rig.mailbox.replace_draft(old.id, mine(rig, "Offer", "Twelve."), "")
    assert new.message_id != old.message_id
    assert await every(rig.mailbox.list_drafts) == [new]
    assert render(parse_message((await rig.mailbox.get_draft(new.id)).raw)).text == "Twelve."
    with pytest.raises(NotFound):
        await rig.mailbox.replace_draft(UNKNOWN, mine(rig, "Offer"), "")


async def test_a_deleted_draft_is_gone(rig):
    needs(rig, Feature.CREATE_DRAFT, Feature.DELETE_DRAFT)
    ref = await rig.mailbox.create_draft(mine(rig, "Offer"), "")
    await rig.mailbox.delete_draft(ref.id)
    assert await every(rig.mailbox.list_drafts) == []
    for act in (rig.mailbox.get_draft, rig.mailbox.delete_draft):
        with pytest.raises(NotFound):
            await act(ref.id)


async def test_relabelling_is_repeatable_and_passes_over_unknown_ids(rig):
    needs(rig, Feature.RELABEL)
    changed, untouched = await arrive(rig, letter("A"), letter("B"))
    await fetch(rig, changed)
    await rig.mailbox.get_threads(await every(rig.mailbox.list_threads), Detail.FULL)
    label = await rig.mailbox.save_label(Label("", "Projects/Café"))
    for _ in range(2):
        await rig.mailbox.relabel(
            [changed.id, UNKNOWN, "nope"], [label.id, STARRED], [INBOX, UNREAD]
        )
    threads = await rig.mailbox.get_threads(await every(rig.mailbox.list_threads), Detail.HEADERS)
    for message in (await fetch(rig, changed), *threads.found[changed.thread_id].messages):
        assert message.labels & {label.id, STARRED, INBOX, UNREAD} == {label.id, STARRED}
    assert {INBOX, UNREAD} <= await labels_of(rig, untouched)
    assert await ids(rig, Query(label_ids=(label.id,))) == [changed.id]
    assert await ids(rig, Query(label_ids=(label.id, INBOX))) == []


@pytest.mark.parametrize("place", [TRASH, SPAM])
async def test_trash_and_spam_are_listed_only_when_asked_for(rig, place):
    needs(rig, Feature.TRASH)
    if place == SPAM and not rig.mailbox.traits.reads_spam:
        pytest.skip("the hosted server withholds spam")
    (ref,) = await arrive(rig, letter("A"))
    await rig.mailbox.relabel([ref.id], [place], [INBOX])
    assert place in await labels_of(rig, ref)
    assert (await ids(rig, Query()), await ids(rig)) == ([], [ref.id])
    await rig.mailbox.relabel([ref.id], [INBOX], [place])
    assert await ids(rig, Query(label_ids=(INBOX,))) == [ref.id]


async def test_a_label_name_is_taken_once(rig):
    needs(rig, Feature.RELABEL)
    label = await rig.mailbox.save_label(Label("", "Leads"))
    assert (label.id, "Leads", False) in [
        (each.id, each.name, each.system) for each in await rig.mailbox.labels()
    ]
    with pytest.raises(Conflict):
        await rig.mailbox.save_label(Label("", "leads"))


async def test_a_label_is_renamed_and_coloured(rig):
    needs(rig, Feature.EDIT_LABEL)
    label = await rig.mailbox.save_label(Label("", "Leads"))
    wanted = replace(label, name="Clients", color=("#fb4c2f", "#ffffff"))
    assert await rig.mailbox.save_label(wanted) == wanted
    assert wanted in await rig.mailbox.labels()


async def test_deleting_is_for_good(rig):
    needs(rig, Feature.DELETE_FOREVER)
    gone, kept = await arrive(rig, letter("A"), letter("B"))
    await fetch(rig, gone)
    label = await rig.mailbox.save_label(Label("", "Old"))
    await rig.mailbox.relabel([kept.id], [label.id], [])
    await rig.mailbox.delete_messages([gone.id])
    await rig.mailbox.delete_label(label.id)
    assert await ids(rig) == [kept.id]
    assert list((await rig.mailbox.get_messages([gone.id], Detail.FULL)).missing) == [gone.id]
    assert label.id not in await labels_of(rig, kept)
    with pytest.raises(NotFound):
        await rig.mailbox.delete_label(label.id)


async def test_history_tells_what_happened_oldest_first(rig):
    needs(rig, Feature.HISTORY, Feature.RELABEL)
    marker = await rig.mailbox.sync_token()
    (ref,) = await arrive(rig, letter("A"))
    await rig.mailbox.relabel([ref.id], [STARRED], [])
    await rig.mailbox.relabel([ref.id], [], [UNREAD])
    history = await rig.mailbox.changes_since(marker)
    assert [(e.ref, e.arrived, e.added, e.removed) for e in history.events] == [
        (ref, True, set(), set()),
        (ref, False, {STARRED}, set()),
        (ref, False, set(), {UNREAD}),
    ]
    assert not (await rig.mailbox.changes_since(history.sync_token)).events


async def test_a_filter_is_listed_once_made(rig):
    needs(rig, Feature.FILTERS)
    assert list(await rig.mailbox.filters()) == []
    rule = Filter(Criteria(sender="news@example.net", has_attachment=True), (STARRED,), (INBOX,))
    made = await rig.mailbox.create_filter(rule)
    assert made.id
    assert list(await rig.mailbox.filters()) == [made] == [replace(rule, id=made.id)]


async def test_a_deleted_filter_is_gone(rig):
    needs(rig, Feature.FILTERS, Feature.DELETE_FILTER)
    made = await rig.mailbox.create_filter(Filter(Criteria(subject="Sale"), (STARRED,)))
    await rig.mailbox.delete_filter(made.id)
    assert list(await rig.mailbox.filters()) == []
    with pytest.raises(NotFound):
        await rig.mailbox.delete_filter(made.id)


async def test_a_sent_message_is_in_sent_once_and_can_be_found(rig):
    needs(rig, Feature.SEND)
    raw, submitted = mine(rig, "Offer", "Ten euros.", mark="a1"), datetime.now(UTC)
    await rig.sender.preflight()
    assert await rig.sender.find_sent(raw, submitted) is None
    ref = await rig.sender.send(raw, "")
    assert await ids(rig, Query(label_ids=(SENT,))) == [ref.id]
    assert render((await fetch(rig, ref)).root).text == "Ten euros."
    assert (await rig.sender.find_sent(raw, submitted)).ref == ref
    assert await rig.sender.find_sent(mine(rig, "Other", "No.", mark="b2"), submitted) is None


async def test_what_is_not_declared_is_refused(rig):
    box = rig.mailbox
    (ref,) = await arrive(rig, letter("A"))
    rule = Filter(Criteria(subject="Sale"), (STARRED,))
    acts = {
        Feature.ATTACHMENTS: lambda: supported(box, FileReader).get_part(ref.id, "0"),
        Feature.HISTORY: lambda: supported(box, History).sync_token(),
        Feature.CREATE_DRAFT: lambda: box.create_draft(mine(rig, "B"), ""),
        Feature.REPLACE_DRAFT: lambda: supported(box, DraftEditor),
        Feature.DELETE_DRAFT: lambda: supported(box, Deleter),
        Feature.RELABEL: lambda: box.relabel([ref.id], [STARRED], []),
        Feature.TRASH: lambda: box.relabel([ref.id], [TRASH], []),
        Feature.EDIT_LABEL: lambda: box.save_label(Label("", "L", color=("#fb4c2f", "#ffffff"))),
        Feature.FILTERS: lambda: supported(box, FilterWriter).create_filter(rule),
        Feature.DELETE_FILTER: lambda: supported(box, Deleter),
        Feature.DELETE_FOREVER: lambda: supported(box, Deleter),
    }
    for feature in acts.keys() - box.features:
        with pytest.raises(NotAllowed):
            await acts[feature]()
    assert await ids(rig, Query(label_ids=(INBOX, UNREAD))) == [ref.id]
