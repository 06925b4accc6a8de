# ruff: noqa: F811 (fixtures are imported, and then named as arguments)
import ast
import re
from pathlib import Path

import pytest
from support.imap import (  # noqa: F401
    dovecot,
    gmail,
    ids_found,
    letter,
    messages_found,
    site,
)

import mailward
from mailward.errors import AnswerLost, Conflict, Invalid, NotAllowed, NotFound, Unavailable
from mailward.mail.types import Label
from mailward.providers.protocol import Detail, Query

pytestmark = pytest.mark.anyio

SOURCE = Path(mailward.__file__).parent
LEAD = letter("Deal", headers={"Message-ID": "<1@x>"})
REPLY = letter("Re: Deal", headers={"In-Reply-To": "<1@x>", "References": "<1@x>"})


async def label_id(mailbox, name):
    return next(label.id for label in await mailbox.labels() if label.name == name)


async def test_a_draft_joins_its_thread_in_the_flagged_folder(site):
    if site.is_gmail:
        site.server.localise()
    site.add(LEAD)
    mailbox = site.open()
    (lead,) = await messages_found(mailbox)
    ref = await mailbox.create_draft(REPLY, lead.thread_id)

    (append,) = [c.arguments for c in site.commands if c.verb == "APPEND"]
    assert append.startswith("[Google Mail]/Entw&APw-rfe " if site.is_gmail else "Brouillons ")
    assert ref.thread_id == lead.thread_id
    assert (await mailbox.list_drafts(Query(), 9)).items == [ref]
    draft = await site.open().get_draft(ref.id)
    assert (draft.ref, draft.raw, draft.message.labels) == (ref, REPLY, {"DRAFT"})
    with pytest.raises(NotFound):
        await mailbox.get_draft(lead.id)


async def test_a_draft_under_a_fence_is_inside_it_only_on_gmail(site):
    site.add(LEAD, "Leads")
    mailbox = site.open("Leads")
    (lead,) = await messages_found(mailbox)
    ref = await mailbox.create_draft(REPLY, lead.thread_id)
    assert ref.thread_id == lead.thread_id
    assert (await mailbox.list_drafts(Query(), 9)).items == ([ref] if site.is_gmail else [])
    assert site.selected() == {("EXAMINE", "Leads")}
    assert (await site.open().list_drafts(Query(), 9)).items == [ref]
    assert len(await ids_found(site.open())) == 2


async def test_a_draft_without_a_message_id_is_not_stored_twice(gmail):
    gmail.add(LEAD, "Leads")
    await gmail.open("Leads").create_draft(b"Subject: Bare\r\n\r\nHi\r\n", "")
    assert len(gmail.box.search("subject:Bare")) == 1


async def test_the_drafts_folder_can_be_named(dovecot):
    dovecot.server.owner.create_folder("Outgoing")
    for name in ("Outgoing", "[Gmail]/Drafts", "Corbeille"):
        mailbox = dovecot.open(drafts_folder=name)
        ref = await mailbox.create_draft(letter(), "")
        assert "DRAFT" in (await mailbox.get_draft(ref.id)).message.labels
    folders = [c.arguments.split()[0] for c in dovecot.commands if c.verb == "APPEND"]
    assert folders == ["Outgoing", "Brouillons", "Brouillons"]


async def test_without_a_drafts_folder_nothing_is_saved(gmail):
    gmail.server.hide("DRAFT")
    with pytest.raises(Unavailable, match="no Drafts folder"):
        await gmail.open().create_draft(letter(), "")
    assert not gmail.box.messages


@pytest.mark.parametrize("verb", ["APPEND", "UID FETCH"])
async def test_a_draft_whose_answer_is_lost_is_not_appended_again(gmail, verb):
    gmail.server.drop_at(verb, after_acting=True)
    with pytest.raises(AnswerLost):
        await gmail.open().create_draft(letter(), "")
    assert gmail.verbs().count("APPEND") == len(gmail.box.drafts) == 1


async def test_a_connection_that_died_while_idle_does_not_fail_a_draft(site):
    mailbox = site.open()
    await mailbox.labels()
    site.server.drop_connections()
    ref = await mailbox.create_draft(letter(), "")
    assert await ids_found(mailbox) == [ref.id]


@pytest.mark.parametrize("fence", [None, "Leads"])
async def test_labels_archive_read_and_star_can_be_done_and_undone(gmail, fence):
    message = gmail.box.receive(labels=["INBOX", "UNREAD", "Leads"])
    before = set(message.labels)
    mailbox = gmail.open(fence)
    done = await mailbox.save_label(Label("", 'Erledigt/"März"'))
    add, remove = [done.id, "STARRED", "IMPORTANT"], ["INBOX", "UNREAD"]

    await mailbox.relabel([message.id, "abc", "not an id"], add, remove)
    names = {gmail.box.labels[each].name for each in message.labels}
    assert names == {"Leads", done.name, "STARRED", "IMPORTANT"}
    found = (await mailbox.get_messages([message.id], Detail.LABELS)).found
    assert found[message.id].labels == {*add, await label_id(mailbox, "Leads")}

    await mailbox.relabel([message.id], remove, add)
    assert message.labels == before


async def test_relabelling_stays_inside_the_fence(gmail):
    inside, outside = gmail.box.receive(labels=["INBOX", "Leads"]), gmail.box.receive()
    mailbox = gmail.open("Leads")
    await mailbox.relabel([inside.id, outside.id], [], ["INBOX"])
    assert ("INBOX" in inside.labels, "INBOX" in outside.labels) == (False, True)
    with pytest.raises(NotAllowed):
        await mailbox.relabel([inside.id], [], [await label_id(mailbox, "Leads")])
    assert gmail.selected() == {("SELECT", "Leads")}


async def test_relabelling_is_repeated_once_and_then_reported_as_uncertain(gmail):
    message = gmail.box.receive()
    mailbox = gmail.open()
    gmail.server.drop_at("UID STORE", after_acting=True)
    await mailbox.relabel([message.id], ["STARRED"], ["INBOX"])
    assert message.labels == {"STARRED", "UNREAD"}
    gmail.server.drop_at("UID STORE", after_acting=True, times=2)
    with pytest.raises(AnswerLost):
        await mailbox.relabel([message.id], ["INBOX"], [])


@pytest.mark.parametrize("prefix", ["", "Label_"])
@pytest.mark.parametrize(
    "name",
    [
        *("TRASH", "SPAM", "trash", " Spam ", "\\Trash", "\\Spam", "\\Junk", "\\Deleted", "Bin"),
        *("[Gmail]/Trash", "[Google Mail]/Papierkorb", "papierkorb"),
    ],
)
async def test_trash_and_spam_are_refused_however_spelt(gmail, prefix, name):
    message = gmail.box.receive()
    gmail.server.localise()
    mailbox = gmail.open()
    for add, remove in (([prefix + name], ["INBOX"]), (["STARRED"], [prefix + name])):
        with pytest.raises(NotAllowed, match="Trash or Spam"):
            await mailbox.relabel([message.id], add, remove)
    with pytest.raises(Invalid):
        await mailbox.save_label(Label("", name))
    assert not {"SELECT", "UID STORE", "CREATE"} & {*gmail.verbs()}


async def test_a_label_that_the_server_does_not_list_is_never_stored(gmail):
    message = gmail.box.receive()
    gmail.server.localise()
    gmail.server.hide("TRASH")
    for name in ("Label_[Google Mail]/Papierkorb", "Label_New", "ALL_MAIL", "SENT", "DRAFT"):
        with pytest.raises((NotFound, Invalid)):
            await gmail.open().relabel([message.id], [name], [])
    assert "UID STORE" not in gmail.verbs()


@pytest.mark.parametrize(
    ("name", "error"),
    [("work-old", Conflict), ("Hidden", Conflict), ("Archive", Invalid), ("a//b", Invalid)],
)
async def test_a_label_name_that_cannot_be_had(gmail, name, error):
    gmail.box.label("Work/Old")
    gmail.server.hide("Hidden")
    with pytest.raises(error):
        await gmail.open().save_label(Label("", name))


@pytest.mark.parametrize("taken_for_gmail", [False, True])
async def test_another_server_is_never_relabelled(dovecot, taken_for_gmail):
    dovecot.add(letter())
    mailbox = dovecot.open(gmail=taken_for_gmail)
    with pytest.raises(NotAllowed):
        await mailbox.relabel(await ids_found(mailbox), ["STARRED"], [])
    with pytest.raises(NotAllowed):
        await mailbox.save_label(Label("", "New"))
    assert not {"SELECT", "UID STORE", "CREATE"} & {*dovecot.verbs()}


async def test_what_would_delete_is_refused_without_a_word_to_the_server(gmail):
    mailbox = gmail.open()
    assert not [name for name in dir(mailbox) if re.search("delete|replace|filter|send", name)]
    with pytest.raises(NotAllowed, match="over IMAP cannot"):
        await mailbox.save_label(Label("1", "Renamed"))
    assert gmail.commands == []


def test_the_package_holds_no_smtp_code():
    sources = {path: path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py")}
    assert len(sources) > 20
    assert [p for p, text in sources.items() if re.search(r"smtplib|aiosmtp", text)] == []


def test_the_source_can_issue_only_harmless_commands():
    sources = {
        p.name: p.read_text(encoding="utf-8") for p in (SOURCE / "providers/imap").glob("*.py")
    }
    holders = [name for name, text in sources.items() if re.search(r"_client\b|IMAPClient", text)]
    assert holders == ["transport.py"]
    assert set(re.findall(r"_client\.(\w+)", sources["transport.py"])) == {
        *("socket", "has_capability", "login", "plain_login", "logout", "shutdown"),
        *("list_folders", "select_folder", "append", "create_folder", "_raw_command_untagged"),
        *("starttls", "_imap"),
    }
    assert re.findall(r"\._imap\.(\w+)", sources["transport.py"]) == ["untagged_responses"]
    calls = [
        node for node in ast.walk(ast.parse(sources["transport.py"])) if isinstance(node, ast.Call)
    ]
    by_uid = {ast.unparse(c.args[0]) for c in calls if ast.unparse(c.func) == "self._by_uid"}
    assert by_uid == {"b'SEARCH'", "b'FETCH'", "b'STORE'"}
    assert sources["transport.py"].count("_raw_command") == 1
    assert not re.search(r"(?i)expunge|\\deleted", sources["transport.py"] + sources["records.py"])


@pytest.mark.parametrize("place", ["TRASH", "SPAM"])
async def test_the_inbox_takes_nothing_out_of_a_bin_since_nothing_could_put_it_back(gmail, place):
    binned, archived = gmail.box.receive(labels=[place]), gmail.box.receive(labels=[])
    await gmail.open().relabel([binned.id, archived.id], ["INBOX", "STARRED"], [])
    assert (binned.labels, archived.labels) == ({place, "STARRED"}, {"INBOX", "STARRED"})


@pytest.mark.parametrize("name", ["Kunden (neu)/März", 'The "A" list', "a\\b"])
async def test_a_label_of_any_name_selects_its_mail(gmail, name):
    mail = gmail.box.receive(labels=[name])
    gmail.box.receive()
    assert await ids_found(gmail.open(), label_ids=(f"Label_{name}",)) == [mail.id]
