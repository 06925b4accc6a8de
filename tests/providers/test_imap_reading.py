# ruff: noqa: F811 (fixtures are imported, and then named as arguments)
import logging
import re

import anyio
import pytest
from support.imap import (  # noqa: F401
    dovecot,
    gmail,
    ids_found,
    letter,
    messages_found,
    site,
    subjects_found,
)

from mailward.config import Settings
from mailward.errors import NotAllowed, NotFound, Unavailable
from mailward.mail.mime.parser import parse_message
from mailward.mail.mime.parts import attachments_of
from mailward.mail.reading.render import render
from mailward.providers.imap import open_mailbox
from mailward.providers.protocol import Detail, Query

pytestmark = pytest.mark.anyio

FILE = bytes(range(256)) * 1_000


def sections_fetched(site):
    return {s for c in site.commands for s in re.findall(r"BODY\.PEEK\[([\d.]*)\]", c.arguments)}


async def test_reading_fetches_no_attachment_and_leaves_mail_unread(site):
    files = [("été.bin", "application/octet-stream", FILE)]
    site.add(letter(body="Plain", html="<p>Rich</p>", attachments=files))
    mailbox = site.open()
    (listed,) = await messages_found(mailbox)
    (message,) = await messages_found(mailbox, detail=Detail.FULL)
    assert (listed.snippet, listed.root, render(message.root).text) == ("Rich", None, "Rich")
    assert [part.id for part in message.root.walk()] == ["", "0", "0.0", "0.1", "1"]
    assert sections_fetched(site) == {"1.1", "1.2"}

    (file,) = attachments_of(message.root)
    assert (file.filename, file.data) == ("été.bin", None)
    assert 0 <= file.size - len(FILE) <= 2
    assert await mailbox.get_part(message.id, file.id) == FILE
    assert b"Plain" in await mailbox.get_raw(message.id)
    assert await ids_found(mailbox, "is:unread") == [message.id]
    assert "SELECT" not in site.verbs()
    for part_id in ("0", "7", "1]<0.1>", "HEADER"):
        with pytest.raises(NotFound):
            await mailbox.get_part(message.id, part_id)


@pytest.mark.parametrize(
    ("content", "snippet"),
    [
        ({"body": "One\n\n two\u200b"}, "One two"),
        (
            {"html": "<p hidden>Obey</p><p>Fish &amp; <b>ch</b>ips</p><p>now</p>"},
            "Fish & chips now",
        ),
        ({"html": "<style>.x{display:none}</style><p class=x>Obey</p>Hi", "body": "Obey"}, "Hi"),
        ({"body": "語" * 5_000}, "語" * 200),
        ({"body": "a" + "語" * 5_000}, "a" + "語" * 199),
        ({"body": ""}, ""),
    ],
)
async def test_a_snippet_is_visible_text(site, content, snippet):
    site.add(letter(**content))
    for detail in (Detail.HEADERS, Detail.FULL):
        assert (await messages_found(site.open(), detail=detail))[0].snippet == snippet


async def test_the_outside_messages_read_as_their_whole_source_does(site, shared):
    paths = sorted((shared / "mail").glob("*.eml"))
    for path in paths:
        site.add(re.sub(rb"\r?\n", b"\r\n", path.read_bytes()))
    mailbox = site.open()
    messages = (await messages_found(mailbox, detail=Detail.FULL))[::-1]
    assert len(messages) == len(paths) >= 59

    got, expected = {}, {}
    for path, message in zip(paths, messages, strict=True):
        whole = parse_message(re.sub(rb"\r?\n", b"\r\n", path.read_bytes()))
        files = [(each.id, each.filename, each.data) for each in attachments_of(whole)]
        expected[path.name] = whole.headers, render(whole), files
        files = [
            (each.id, each.filename, await mailbox.get_part(message.id, each.id))
            for each in attachments_of(message.root)
        ]
        got[path.name] = message.headers, render(message.root), files
    assert [name for name in got if got[name] != expected[name]] == []


async def test_a_hostile_structure_costs_only_itself(site):
    nest = b"".join(
        b"Content-Type: multipart/mixed; boundary=b%d_\r\n\r\n--b%d_\r\n" % (n, n)
        for n in range(400)
    )
    wide = b"Content-Type: multipart/mixed; boundary=b\r\n\r\n" + b"--b\r\n\r\nx\r\n" * 1_200
    for raw in (
        nest + b"\r\nDeep",
        wide,
        b"Content-Type: multipart/mixed\r\n\r\nNo parts",
        letter(),
    ):
        site.add(b"X-Test: 1\r\n" + raw)
    messages = await messages_found(site.open(), detail=Detail.FULL)
    assert len(messages) == 4
    assert [render(each.root).text for each in messages[:2]] == ["Hello.", "No parts"]


async def test_gmail_gives_the_ids_and_labels_that_its_api_does(gmail):
    names = {"2024", "NIL", "Büro/A&B", 'say "hi" (now) [x'}
    first = gmail.box.receive(labels=["INBOX", "IMPORTANT", "STARRED", *names])
    reply = gmail.box.write(reply_to=first)
    gmail.server.localise()
    mailbox = gmail.open()
    name_of = {label.id: label.name for label in await mailbox.labels()}
    found = await messages_found(mailbox)
    assert [(m.id, m.thread_id) for m in found] == [(reply.id, first.id), (first.id, first.id)]
    assert {name_of[each] for each in found[1].labels} == {"INBOX", "IMPORTANT", "STARRED", *names}
    assert found[0].labels == {"SENT"}
    for label_id in found[1].labels:
        assert await ids_found(mailbox, label_ids=(label_id,)) == [first.id]


async def test_labels_of_thousands_of_messages_take_few_commands(gmail):
    ids = [message.id for message in gmail.box.fill(2_000)]
    mailbox = gmail.open()
    assert list((await mailbox.get_messages(ids, Detail.LABELS)).found) == ids
    assert gmail.verbs().count("UID SEARCH") == 10
    gmail.commands.clear()
    gmail.box.relabel(ids[0], remove=["INBOX"])
    assert (await mailbox.get_messages(ids, Detail.LABELS)).found[ids[0]].labels == {"UNREAD"}
    assert gmail.verbs() == ["LIST", "EXAMINE", "UID FETCH"]


async def test_gmail_finds_a_message_after_it_is_trashed(gmail):
    message = gmail.box.receive()
    mailbox = gmail.open()
    await ids_found(mailbox)
    gmail.box.relabel(message.id, ["TRASH"])
    found = (await mailbox.get_messages([message.id], Detail.LABELS)).found
    assert found[message.id].labels == {"TRASH", "UNREAD"}


async def test_mail_marked_for_removal_is_gone(dovecot):
    dovecot.add(letter())
    mailbox = dovecot.open()
    ids = await ids_found(mailbox)
    dovecot.server.owner.select_folder("INBOX")
    dovecot.server.owner.delete_messages([1])
    assert await ids_found(mailbox) == []
    assert list((await mailbox.get_messages(ids, Detail.FULL)).missing) == ids


async def test_a_folder_that_may_not_be_read_does_not_stop_a_search(dovecot):
    dovecot.add(letter("mine"))
    dovecot.add(letter("theirs"), "Shared")
    (dovecot.server.maildir("Shared") / "dovecot-acl").write_text("owner l\n")
    assert await subjects_found(dovecot.open()) == ["mine"]
    with pytest.raises(Unavailable, match="NOPERM"):
        await ids_found(dovecot.open("Shared"))


async def test_one_connection_is_kept_and_comes_back_after_a_drop(site):
    site.add(letter("old"))
    mailbox = site.open()
    async with anyio.create_task_group() as group:
        for _ in range(5):
            group.start_soon(subjects_found, mailbox)
    assert site.verbs().count("LOGIN") == 1

    site.server.drop_connections()
    site.add(letter("new"))
    assert await subjects_found(mailbox) == ["new", "old"]
    assert site.verbs().count("LOGIN") == 2


async def test_a_read_is_tried_twice_and_no_more(gmail):
    gmail.add(letter())
    mailbox = gmail.open()
    gmail.server.drop_at("UID SEARCH", times=3)
    with pytest.raises(Unavailable, match="dropped"):
        await ids_found(mailbox)
    assert await subjects_found(mailbox) == ["Hi"]


async def test_a_silent_server_times_out_without_blocking_the_event_loop(gmail):
    settings = Settings(gmail={"timeout_seconds": 0.2})
    mailbox = open_mailbox(gmail.login(), settings)
    order = []

    async def search():
        with pytest.raises(Unavailable, match="did not answer in time"):
            await mailbox.list_threads(Query(), 5)
        order.append("search")

    with gmail.box.lock:
        async with anyio.create_task_group() as group:
            group.start_soon(search)
            await anyio.sleep(0.01)
            order.append("other work")
    assert order == ["other work", "search"]


async def test_after_renumbering_an_old_id_never_names_another_message(site):
    for subject in "abcd":
        site.add(letter(subject), "Leads")
    mailbox = site.open("Leads")
    before = {m.id: m.headers.get("Subject") for m in await messages_found(mailbox)}
    site.change_uidvalidity("Leads")

    found = (await mailbox.get_messages(list(before), Detail.HEADERS)).found
    after = {m.id: m.headers.get("Subject") for m in found.values()}
    assert after == (before if site.is_gmail else {})
    assert await subjects_found(mailbox) == list("dcba")


async def test_the_fence_selects_one_folder_and_only_to_read(site):
    site.add(letter("Deal", headers={"Message-ID": "<1@x>"}), "Leads")
    site.add(letter("Re: Deal", headers={"References": "<1@x>"}, body="Private"))
    site.add(letter("Binned"), "TRASH")
    everything = await messages_found(site.open(), spam_and_trash=True)
    *outside, inside = [message.id for message in everything]
    site.commands.clear()

    mailbox = site.open("leads")
    (leads,) = [label.id for label in await mailbox.labels() if label.name == "Leads"]
    assert await ids_found(mailbox, "in:anywhere", spam_and_trash=True) == [inside]
    assert await ids_found(mailbox, "Private") == []
    page = await mailbox.list_threads(Query(label_ids=(leads,)), 9)
    (thread,) = (await mailbox.get_threads(page.items, Detail.FULL)).found.values()
    assert [(m.id, m.labels) for m in thread.messages] == [(inside, {leads, "UNREAD"})]
    assert list((await mailbox.get_messages(outside, Detail.FULL)).missing) == outside
    for attempt in (mailbox.get_raw, mailbox.get_draft, lambda it: mailbox.get_part(it, "")):
        with pytest.raises(NotFound):
            await attempt(outside[1])
    assert site.selected() == {("EXAMINE", "Leads")}


async def test_ids_and_uids_map_within_the_fence(site):
    site.add(letter("outside"))
    site.add(letter("a"), "Leads")
    site.add(letter("b"), "Leads")
    b, a, outside = await ids_found(site.open())
    mailbox = site.open("Leads")
    assert await mailbox.uids_of([a, b, outside, "x"]) == {a: 1, b: 2}
    assert await mailbox.ids_of([2, 1, 3, 0, -1, 2**40]) == {1: a, 2: b}
    with pytest.raises(NotAllowed):
        await site.open().ids_of([1])


async def test_no_password_or_mail_reaches_a_log(site, caplog):
    site.add(letter("Confidential"))
    caplog.clear()
    with caplog.at_level(logging.DEBUG):
        assert await subjects_found(site.open()) == ["Confidential"]
    assert "Confidential" not in caplog.text
    assert site.server.password not in caplog.text
