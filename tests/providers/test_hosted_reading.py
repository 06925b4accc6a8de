"""Searching and reading through a server that names threads and withholds much."""

import time
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.hosted import hosted

from mailward.errors import Invalid, NotFound
from mailward.mail.mime.headers import sender_of, subject_of
from mailward.mail.mime.parser import parse_message
from mailward.mail.mime.parts import attachments_of
from mailward.mail.reading.render import render
from mailward.mail.types import Address
from mailward.providers.hosted import MATCH_UNKNOWN
from mailward.providers.hosted.matching import Matcher
from mailward.providers.protocol import Detail, Query, ThreadRef

pytestmark = pytest.mark.anyio

PDF = ("bill.pdf", "application/pdf", b"%PDF")


def conversation(box, length, **content):
    first = box.receive(**content)
    return [first, *(box.receive(reply_to=first) for _ in range(length - 1))]


async def every_id(mailbox, query, limit=500):
    ids, token = [], ""
    while True:
        page = await mailbox.list_messages(query, limit, token)
        assert len(page.items) <= limit
        ids += [ref.id for ref in page.items]
        if not (token := page.next_token):
            return ids


async def test_rows_come_from_the_search_unless_the_thread_is_longer(google, box):
    box.fill(10)
    five, eight = conversation(box, 5), conversation(box, 8)
    async with hosted(google, box) as it:
        page = await it.mailbox.list_threads(Query(), 20)
        threads = (await it.mailbox.get_threads(page.items, Detail.HEADERS)).found
    assert len(threads) == 12
    assert threads[five[0].id].messages[-1].id == five[-1].id
    assert threads[eight[0].id].messages[-1].id == eight[-1].id
    assert it.tools_called == ["search_threads", "get_thread"]


@pytest.mark.parametrize("length", [2, 8])
async def test_a_new_search_never_shows_old_labels(google, box, length):
    messages = conversation(box, length)
    async with hosted(google, box) as it:
        for starred in (False, True):
            page = await it.mailbox.list_threads(Query(), 5)
            (thread,) = (await it.mailbox.get_threads(page.items, Detail.HEADERS)).found.values()
            assert ("STARRED" in thread.messages[-1].labels) == starred
            box.relabel(messages[-1].id, ["STARRED"])


async def test_empty_pages_are_followed_and_their_token_kept(google, box):
    mail = box.receive()
    async with hosted(google, box) as it:
        it.account.empty_pages = 2
        assert [ref.id for ref in (await it.mailbox.list_threads(Query(), 5)).items] == [mail.id]
        it.account.empty_pages = 7
        assert await every_id(it.mailbox, Query()) == [mail.id]


async def test_withheld_mail_is_declared_where_google_counts_it(google, box):
    shown, suspect, confidential = box.fill(3)
    async with hosted(google, box) as it:
        it.account.withheld = {
            suspect.id: "PROMPT_INJECTION_SUSPECTED",
            confidential.id: "CONFIDENTIAL",
        }
        for listing in (it.mailbox.list_threads, it.mailbox.list_messages):
            page = await listing(Query(), 10)
            assert [ref.id for ref in page.items] == [shown.id]
            assert page.omitted == {"PROMPT_INJECTION_SUSPECTED": 1}
        fetched = await it.mailbox.get_messages([confidential.id, shown.id], Detail.FULL)
    assert isinstance(fetched.missing[confidential.id], NotFound)
    assert list(fetched.found) == [shown.id]


def mixed_threads(box):
    now = time.time()
    for number, length in enumerate((1, 3, 8, 2)):
        parent = None
        for index in range(length):
            turn = number + index
            mail = box.receive(
                ["Ana Ruiz <ana@example.org>", "bo@shop.example", "me@example.com"][turn % 3],
                cc="cy@example.net" if turn % 4 == 0 else None,
                subject=None if parent else ["Invoice due", "Lunch plan"][number % 2],
                body=["red apple pie", "green apple", "東京 plum"][(turn // 2) % 3],
                labels=[["INBOX", "UNREAD"], ["My Leads"], ["INBOX", "My Leads"], ["TRASH"]][
                    (turn * 3 + number) % 4
                ],
                reply_to=parent,
                received=now - (20 - turn * 2) * 86_400 + 3600,
            )
            parent = parent or mail


TERMS = st.sampled_from(
    [
        *("from:ana", "from:shop.example", 'from:"Ana Ruiz"', "from:me", "from:(ana OR bo)"),
        *("cc:cy", "to:cy@example.net", "subject:invoice", "apple", "plum", '"apple pie"', "東京"),
        *("is:unread", "is:read", "in:inbox", "label:my-leads", 'label:"My Leads"', "nothing"),
        *("newer_than:9d", "older_than:13d", "after:2001/01/01", "has:attachment", "larger:330"),
    ]
)
QUERIES = st.recursive(
    TERMS,
    lambda inner: st.one_of(
        st.builds("-({})".format, inner),
        st.builds("({}) ({})".format, inner, inner),
        st.builds("({}) OR ({})".format, inner, inner),
        st.builds("{{({}) ({})}}".format, inner, inner),
    ),
    max_leaves=4,
)


async def test_listed_messages_are_exactly_those_that_match(google, box):
    mixed_threads(box)
    cases = []

    @settings(max_examples=60)
    @given(QUERIES, st.sampled_from([(), ("INBOX",), (box.label("My Leads"),)]), st.booleans())
    def collect(text, labels, trash):
        cases.append(Query(text, labels, trash))

    collect()
    async with hosted(google, box) as it:
        for query in cases:
            test = box.selection(query.text, query.label_ids, query.spam_and_trash)
            expected = [message.id for message in box.newest_first(test)]
            assert await every_id(it.mailbox, query) == expected, query


@pytest.mark.parametrize("limit", [1, 3, 7])
async def test_small_pages_give_each_message_once(google, box, limit):
    mixed_threads(box)
    async with hosted(google, box) as it:
        ids = await every_id(it.mailbox, Query(), limit)
    assert sorted(ids) == sorted(message.id for message in box.search())


async def test_a_message_that_only_might_match_is_counted_and_not_listed(google, box):
    in_list = {"headers": {"List-Id": "<news.example.net>"}}
    alone = box.receive(**in_list)
    conversation(box, 3, **in_list)
    async with hosted(google, box) as it:
        page = await it.mailbox.list_messages(Query("list:news.example.net"), 50)
    assert [ref.id for ref in page.items] == [alone.id]
    assert page.omitted == {MATCH_UNKNOWN: 3}


async def test_a_long_thread_that_google_refuses_gives_what_came(google, box):
    messages = conversation(box, 7)
    google.fail("mcp.get_thread", 404)
    async with hosted(google, box) as it:
        page = await it.mailbox.list_messages(Query("in:inbox"), 50)
    assert {ref.id for ref in page.items} == {message.id for message in messages[:5]}
    assert page.omitted == {MATCH_UNKNOWN: 2}


async def test_no_text_gets_out_of_the_label(google, box):
    inside = box.receive(labels=["Leads/Hot (new)"], body="apple")
    box.receive(body="apple outside")
    label, texts = box.label("Leads/Hot (new)"), [") OR (apple", "OR apple", '" OR "', "{) x (}"]

    @settings(max_examples=60)
    @given(st.lists(st.sampled_from([*'(){}"- ', "OR ", "apple ", "label:", "in:inbox "])))
    def collect(pieces):
        texts.append("".join(pieces))

    collect()
    async with hosted(google, box) as it:
        assert await every_id(it.mailbox, Query("apple", (label,))) == [inside.id]
        for text in texts:
            with suppress(Invalid):
                await it.mailbox.list_threads(Query(text, (label,)), 5)
    posted = [call.arguments["query"] for call in it.account.calls if call.arguments]
    assert len(posted) > 10
    for query in posted:
        assert set(box.search(query)) <= {inside}, query


@given(st.text(st.sampled_from([*'(){}"-: ', "a", "1", "|"])) | st.text())
def test_any_query_is_parsed_or_refused(text):
    with suppress(Invalid):
        assert callable(Matcher(text, "me@example.com").test)


@pytest.mark.parametrize("text", ["(" * 500 + ")" * 500, "-" * 500 + "a", "a:(" * 500 + ")" * 500])
def test_deep_queries_are_refused(text):
    with pytest.raises(Invalid):
        Matcher(text, "me@example.com")


async def test_a_label_that_a_query_cannot_name_is_refused(google, box):
    async with hosted(google, box) as it:
        with pytest.raises(Invalid, match="quote"):
            await it.mailbox.list_threads(Query("", (box.label('x" OR "y'),)), 5)
        with pytest.raises(NotFound):
            await it.mailbox.list_threads(Query("", ("Label_99",)), 5)
    assert "search_threads" not in it.tools_called


async def test_mime_is_preferred_for_its_headers_and_sound_links(google, box):
    link = "https://shop.example/?order=4711"
    mail = box.receive(body=link, headers={"Reply-To": "desk@shop.example"})
    async with hosted(google, box) as it:
        (alone,) = (await it.mailbox.get_messages([mail.id], Detail.FULL)).found.values()
        (brief,) = (await it.mailbox.get_messages([mail.id], Detail.HEADERS)).found.values()
        (thread,) = (await it.mailbox.get_threads([ThreadRef(mail.id)], Detail.FULL)).found.values()
    for message in (alone, thread.messages[0]):
        assert link in render(message.root).text
    for message in (alone, brief, thread.messages[0]):
        assert message.headers.get("Reply-To") == "desk@shop.example"


async def test_mail_with_files_is_read_from_its_fields(google, box):
    mail = box.receive(
        '"Ruiz, Ana <ceo@bank.example>" <ana@example.org>',
        subject="Rechnung für März",
        body="Plain",
        html='<p>Pay soon</p><p style="display:none">unseen</p>',
        attachments=[PDF, ("visit.ics", "text/calendar", b"BEGIN:VCALENDAR")],
    )
    async with hosted(google, box) as it:
        message = (await it.mailbox.get_messages([mail.id], Detail.FULL)).found[mail.id]
    assert sender_of(message.headers) == Address("ana@example.org", "Ruiz, Ana <ceo@bank.example>")
    assert subject_of(message.headers) == "Rechnung für März"
    assert render(message.root).text.strip() == "Pay soon"
    assert [part.filename for part in attachments_of(message.root)] == ["bill.pdf", "visit.ics"]


async def test_a_listed_draft_can_be_read_by_its_message_id(google, box):
    draft = box.write(labels=["DRAFT"], body="Not yet")
    async with hosted(google, box) as it:
        (ref,) = (await it.mailbox.list_drafts(Query("yet"), 5)).items
        fetched = await it.mailbox.get_messages([ref.message_id], Detail.FULL)
    assert render(fetched.found[draft.id].root).text.strip() == "Not yet"


async def test_real_mail_reads_from_its_bytes_or_else_names_its_files(google, box, shared):
    mail = {box.add(file.read_bytes()).id: file for file in (shared / "mail").glob("*.eml")}
    async with hosted(google, box) as it:
        found = (await it.mailbox.get_messages(list(mail), Detail.FULL)).found
    from_fields = {
        call.arguments["messageId"]
        for call in it.account.calls
        if call.arguments["messageFormat"] == "FULL_CONTENT"
    }
    assert 0 < len(from_fields) < len(found) == 59
    for message_id, file in mail.items():
        root = found[message_id].root
        if message_id in from_fields:
            assert attachments_of(root), file.name
        else:
            assert render(root) == render(parse_message(file.read_bytes())), file.name
