# ruff: noqa: F811 (fixtures are imported, and then named as arguments)
import random
import time
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.imap import (  # noqa: F401
    NOON,
    dovecot,
    gmail,
    ids_found,
    letter,
    site,
    subjects_found,
)

from mailward.errors import Invalid
from mailward.providers.protocol import Detail, Query, ThreadRef

pytestmark = pytest.mark.anyio

DAY = 86_400
PDF = [("Report.pdf", "application/pdf", b"%PDF")]


def furnish(site):
    site.add(letter("a", body="Привет, мир"), received=NOON - 9 * DAY, read=True)
    site.add(letter("b", "Bo <bo@example.net>", attachments=PDF), received=NOON - 1, starred=True)
    site.add(letter("c", site.address, "bo@example.net"), "SENT", received=NOON, read=True)
    site.add(letter("d", "Joana <joana@example.org>", body="big deal"), "Hot/Big Leads")
    site.add(letter("e", site.address, "cy@example.net", cc="bo@example.net"), "DRAFT", read=True)
    site.add(letter("f", headers={"Message-ID": "<f@x>"}), received=int(time.time()) - 3_600)
    site.add(letter("t"), "TRASH")
    site.add(letter("s"), "SPAM")


EXPECTED = {
    "": "fedcba",
    "мир": "a",
    "мир OR deal": "da",
    '"big deal"': "d",
    "from:ana@example.org": "fa",
    "-from:ana@example.org": "edcb",
    "from:me -in:drafts": "c",
    "from:{bo@example.net joana@example.org}": "db",
    "from:(bo OR joana) is:starred": "b",
    "to:bo@example.net": "ec",
    "cc:bo": "e",
    "in:inbox is:unread": "fb",
    "IN:Inbox is:read": "a",
    "label:hot-big-leads": "d",
    "label:nowhere": "",
    "{in:sent in:drafts}": "ec",
    "in:trash": "t",
    "in:anywhere -in:inbox from:ana@example.org": "st",
    "has:attachment": "b",
    "filename:pdf": "b",
    "-has:attachment in:inbox": "fa",
    "has:attachment OR subject:d": "db",
    f"after:{NOON}": "fedc",
    f"before:{NOON}": "ba",
    f"after:{NOON - 1} before:{NOON + 1}": "cb",
    f"-(after:{NOON} is:unread)": "ecba",
    f"{{before:{NOON - 1} (after:{NOON} in:sent) has:attachment}}": "cba",
    "before:2025/12/31": "a",
    "newer_than:1d": "f",
    "older_than:1d in:inbox": "ba",
    "rfc822msgid:f@x": "f",
    "rfc822msgid:<f@x>": "f",
    "larger:1M": "",
    "smaller:1M in:sent": "c",
}


async def test_both_kinds_of_server_agree_on_what_a_query_means(site):
    furnish(site)
    mailbox = site.open()
    assert {text: "".join(await subjects_found(mailbox, text)) for text in EXPECTED} == EXPECTED


TERMS = ["deal", "from:me", "from:ana@example.org", "to:bo", "is:unread", "in:inbox", "in:drafts"]
TERMS += ["has:attachment", f"after:{NOON}", f"before:{NOON + 2}", "newer_than:1d", "label:none"]
QUERIES = st.recursive(
    st.sampled_from(TERMS),
    lambda inner: st.builds(
        str.format, st.sampled_from(["({} {})", "({} OR {})", "{{{} {}}}", "-({})"]), inner, inner
    ),
    max_leaves=8,
)


@pytest.fixture
def furnished(gmail, dovecot):
    furnish(gmail)
    furnish(dovecot)
    return gmail.box, dovecot.open()


@settings(max_examples=120)
@given(QUERIES)
async def test_a_translated_query_finds_what_the_practice_mailbox_does(furnished, text):
    box, mailbox = furnished
    assert await subjects_found(mailbox, text) == [m.header("Subject") for m in box.search(text)]


async def test_label_ids_narrow_whatever_the_text_says(site):
    furnish(site)
    mailbox = site.open()
    (leads,) = [label for label in await mailbox.labels() if not label.system]
    assert leads.name == "Hot/Big Leads"
    assert await subjects_found(mailbox, "deal OR in:inbox", label_ids=(leads.id,)) == ["d"]
    assert await subjects_found(mailbox, label_ids=("INBOX", "UNREAD")) == ["f", "b"]
    assert await subjects_found(mailbox, label_ids=("SPAM",)) == ["s"]
    assert len(await ids_found(mailbox, spam_and_trash=True)) == 8


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("category:promotions", "category:"),
        ("in:trash in:inbox -has:drive", "has:drive"),
        ("a OR is:important", "is:important"),
        ("form:ana", "form:"),
        ("a AROUND 3 b", "AROUND"),
        ("after:yesterday", "after: takes a date"),
        ("newer_than:2", "newer_than: takes"),
        ("larger:huge", "larger: takes"),
        ("(a b", "brackets"),
        ("a OR", "OR has nothing"),
        ("from:", "term is empty"),
        ("(" * 99 + "a" + ")" * 99, "nested"),
        ("a " * 5_000, "longer than"),
    ],
)
async def test_what_cannot_be_translated_is_refused_by_name(dovecot, text, named):
    with pytest.raises(Invalid, match=named):
        await ids_found(dovecot.open(), text)


async def test_pasted_subjects_and_links_are_text(dovecot):
    dovecot.add(letter("Re: lunch at 12:30", body="https://example.org/menu"))
    assert len(await ids_found(dovecot.open(), "Re: lunch 12:30 https://example.org/menu")) == 1


PIECES = ['"', "\\", "\r\n", " ", "(", ")", "{", "}", "{3}", "{3+}", "é", "\0", "\ud800", "*", "-"]
PIECES += ["x CREATE Extra", " OR ", "from:", "subject:", "label:", "after:", "1", "a", "%", "]"]


async def test_no_query_text_becomes_a_command(site):
    site.add(letter())
    mailbox = site.open()
    await mailbox.labels()
    site.commands.clear()

    chance = random.Random(0)
    for _ in range(100):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 8)))
        for form in (text, f'subject:"{text}"'):
            with suppress(Invalid):
                await ids_found(mailbox, form)
    assert set(site.verbs()) == {"LIST", "EXAMINE", "UID SEARCH", "UID FETCH"}


def numbered(number, thread):
    references = f"References: <{thread}@x>\r\n" if thread != number else ""
    head = f"From: a@example.org\r\nSubject: T{thread}\r\nMessage-ID: <{number}@x>\r\n{references}"
    return f"{head}\r\nText {number}\r\n".encode()


async def every_page(listing, query, limit):
    items, token = [], ""
    while True:
        page = await listing(query, limit, token)
        assert len(page.items) <= limit
        items += page.items
        if not (token := page.next_token):
            return items


@pytest.mark.parametrize("spacing", [0, 60, DAY])
async def test_pages_are_newest_first_even_when_uids_are_not(site, spacing):
    moments = [NOON - number * spacing for number in range(400)]
    random.Random(1).shuffle(moments)
    mail = [(numbered(n, n % 150), moment) for n, moment in enumerate(moments)]
    site.fill("One", mail[:330])
    site.fill("Two", mail[330:])
    mailbox = site.open()

    refs = await every_page(mailbox.list_messages, Query(), 17)
    found = (await mailbox.get_messages([ref.id for ref in refs], Detail.LABELS)).found
    assert [m.received.timestamp() for m in found.values()] == sorted(moments, reverse=True)
    assert len(refs) == 400

    threads = await every_page(site.open().list_threads, Query(), 11)
    assert [ref.id for ref in threads] == list(dict.fromkeys(ref.thread_id for ref in refs))
    assert len(threads) == 150


async def test_a_rare_match_behind_many_candidates_is_reached(dovecot):
    html = b"Content-Type: text/html\r\nSubject: x\r\n\r\n<p>Hi</p>\r\n"
    mail = [(letter(attachments=PDF), NOON - 999 * DAY)]
    dovecot.fill("Big", mail + [(html, NOON - (3_000 - n) * 3_600) for n in range(3_000)])
    assert len(await every_page(dovecot.open().list_messages, Query("has:attachment"), 1)) == 1


async def test_a_made_up_cursor_is_refused(site):
    with pytest.raises(Invalid, match="cursor"):
        await site.open().list_threads(Query(), 5, "page 2")


async def test_the_commands_for_a_page_do_not_grow_with_its_size(site):
    site.fill("Big", [(numbered(n, n), NOON + n * 3_600) for n in range(1_000)])

    async def commands(limit):
        mailbox = site.open("Big")
        await mailbox.labels()
        site.commands.clear()
        page = await mailbox.list_threads(Query(), limit)
        threads = await mailbox.get_threads(page.items, Detail.HEADERS)
        snippets = [thread.messages[-1].snippet for thread in threads.found.values()]
        assert snippets == [f"Text {999 - n}" for n in range(limit)]
        return len(site.commands)

    assert await commands(100) <= await commands(5) <= 11


async def test_a_thread_spans_folders_and_keeps_its_id_in_another_process(site):
    site.add(numbered(1, 1))
    site.add(numbered(2, 1), "SENT")
    site.add(numbered(3, 1), "TRASH")
    site.add(b"Subject: no ids at all\r\n\r\nHello\r\n")
    refs = (await site.open().list_threads(Query(), 9)).items

    asked = [*refs, ThreadRef("0123456789abcdef"), ThreadRef("1 OR ALL")]
    fetched = await site.open().get_threads(asked, Detail.LABELS)
    places = [[m.labels - {"UNREAD"} for m in t.messages] for t in fetched.found.values()]
    assert places == [[{"INBOX"}], [{"INBOX"}, {"SENT"}, {"TRASH"}]]
    assert list(fetched.missing) == ["0123456789abcdef", "1 OR ALL"]
