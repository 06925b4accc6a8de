from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.practice import Mailbox, Refusal


@pytest.fixture(scope="module")
def mail():
    box = Mailbox("me@example.com")
    box.receive(
        subject="a",
        body="The quarterly report is late",
        cc="bo@example.net",
        labels=["INBOX", "UNREAD", "Big Deals/2026"],
        headers={"Message-ID": "<one@example.org>"},
        received=datetime(2024, 3, 5, 7, 59, tzinfo=UTC),
    )
    box.receive(
        "Bo <bo@example.net>",
        subject="b",
        html="<p>Late <b>reporting</b> 日本語の地図</p><style>.hidden{}</style>",
        attachments=[("plan.pdf", "application/pdf", b"x" * 5000)],
        labels=["INBOX", "CATEGORY_UPDATES"],
        headers={"List-Id": "<news.example.net>"},
        received=datetime(2024, 3, 5, 8, 1, tzinfo=UTC),
    )
    box.write(subject="c", body="report quarterly")
    return box


@pytest.mark.parametrize(
    ("query", "subjects"),
    [
        ("", "cba"),
        ("REPORT", "ca"),
        ("repor", ""),
        ("hidden", ""),
        ("地図", "b"),
        ('"quarterly report"', "a"),
        ("quarterly report", "ca"),
        ("late -report", "b"),
        ("late subject:a OR subject:c", "a"),
        ("{subject:a subject:c}", "ca"),
        ("-(late quarterly)", "cb"),
        ("from:(ana OR bo)", "ba"),
        ("from:example.net", "b"),
        ("from:me", "c"),
        ("to:me cc:bo@example.net", "a"),
        ("label:big-deals-2026", "a"),
        ('label:"Big Deals/2026"', "a"),
        ("label:Label_1", ""),
        ("has:userlabels", "a"),
        ("in:inbox is:read", "b"),
        ("in:sent", "c"),
        ("category:updates", "b"),
        ("category:primary in:inbox", "a"),
        ("has:attachment filename:pdf larger:5k", "b"),
        ("smaller:2000", "ca"),
        ("list:news.example.net", "b"),
        ("rfc822msgid:one@example.org", "a"),
        ("before:2024/03/05", "a"),
        ("after:2024/03/05", "cb"),
        ("after:1709625600 older_than:1y", "b"),
        ("newer_than:2d", "c"),
        ("form:ana", ""),
        ("quarterly:report", "a"),
        ("(late", "ba"),
    ],
)
def test_query(mail, query, subjects):
    assert "".join(message.header("Subject") for message in mail.search(query)) == subjects


def test_endless_nesting_is_refused(mail):
    with pytest.raises(Refusal, match="Invalid search query"):
        mail.search("(" * 5000)


WORDS = ["late", "from:", "ana", "OR", "-", "{", "}", '"', " ", "after:", "0", "is:", "AROUND", "é"]


@given(st.lists(st.sampled_from([*WORDS, "(", ")"]), max_size=15).map("".join))
def test_no_query_escapes_the_terms_before_it(mail, query):
    narrowed = mail.search(f"subject:a subject:a {query}")
    assert {message.header("Subject") for message in narrowed} <= {"a"}
