"""Both adapters against the practice faces, with the unknowns turned the other way."""

from datetime import datetime
from email.utils import format_datetime

import pytest
import support.hosted
from support.practice_imap import PracticeImap
from support.practice_imap.criteria import Criteria
from support.practice_imap.grammar import Bad, bracketed, text
from support.practice_imap.session import Session

from mailward.practice.hosted import face

pytestmark = pytest.mark.anyio

MARCH = 1_772_366_400  # 2026-03-01 12:00 UTC


def reworded(value):
    """No counts, types or milliseconds; mail's own date form; null for what is absent."""
    if isinstance(value, list):
        return [reworded(each) for each in value]
    if not isinstance(value, dict):
        return value
    fields = {name: reworded(each) for name, each in reversed(value.items())}
    if "date" in fields:
        fields["date"] = format_datetime(datetime.fromisoformat(fields["date"]))
    if "raw" in fields:
        fields = {name: fields[name] for name in ("raw", "threadId", "labelIds")}
    unknown = ("internalDate", "sizeEstimate", "labelType", "historyId")
    absent = ("nextPageToken", "omittedContent", "ccRecipients", "attachments", "labelIds")
    return dict.fromkeys(absent) | {k: v for k, v in fields.items() if k not in unknown}


@pytest.fixture
def hosted(world, google, box, monkeypatch):
    for name, handler in face._HANDLERS.items():
        monkeypatch.setitem(face._HANDLERS, name, lambda *given, it=handler: reworded(it(*given)))
    google.hosted.structured = False
    google.hosted.of(box).allow_reading()
    world.connect(box, via="hosted")


@pytest.fixture
async def imap(world, box, monkeypatch):
    """No search by label, silent store of labels or APPENDUID; UID last; labels unquoted."""
    key, answer, names = Criteria._key, Session.answer, Session._label_names

    def known_key(self, word, rest):
        if word == "X-GM-LABELS":
            raise Bad
        return key(self, word, rest)

    def known_command(self, verb, words):
        if verb == "UID STORE" and text(words[1]).endswith("LABELS.SILENT"):
            raise Bad
        return answer(self, verb, words)[0], "Success"

    def fetch(self, uids, items):
        for number, uid, message in self._messages(uids):
            asked = [name for item in reversed(items) if (name := text(item)) != "UID"]
            answers = [*(self._item(message, name) for name in asked), b"UID %d" % uid]
            yield b"%d FETCH %b" % (number, bracketed(answers))

    def unquoted(self, message):
        return (it[2:-1] if it.startswith(b'"\\') else it for it in names(self, message))

    monkeypatch.setattr(Criteria, "_key", known_key)
    monkeypatch.setattr(Session, "answer", known_command)
    monkeypatch.setattr(Session, "_fetch", fetch)
    monkeypatch.setattr(Session, "_label_names", unquoted)
    with PracticeImap(box) as server:
        server.localise()
        where = ["--host", server.host, "--port", str(server.port), "--no-tls"]
        command = ["connect", "--via", "imap", "--address", box.address, *where]
        assert (await world.run(*command, stdin=server.password)).returncode == 0
        yield


@pytest.fixture(params=["hosted", "imap"])
def way_in(request, anyio_backend):
    request.getfixturevalue(request.param)


@pytest.mark.usefixtures("way_in")
@pytest.mark.parametrize("label", [None, "Später/Bald"])
async def test_a_days_work(world, box, label):
    mail = box.receive(subject="Offer", labels=["INBOX", "UNREAD", "Später/Bald"], received=MARCH)
    box.write(subject="Ours", labels=["Später/Bald"], received=MARCH + 60)
    before = set(mail.labels)
    world.configure(time_zone="UTC")
    async with world.serve(label=label) as assistant:
        (row,) = (await assistant.search_mail(query="in:inbox"))["threads"]
        (read,) = (await assistant.read_mail(message_ids=[row["message_id"]]))["messages"]
        assert (read["subject"], read["date"]) == ("Offer", "2026-03-01T12:00:00+00:00")
        for view, subject in (
            ("needs_reply", "Offer"),
            ("awaiting_reply", "Ours"),
            ("new", "Offer"),
        ):
            rows = (await assistant.triage_mail(view=view, days=36_500))["threads"]
            assert [each["subject"] for each in rows] == [subject]

        reply = {"in_reply_to": mail.id, "body": "Yes."}
        (draft,) = (await assistant.save_drafts(messages=[reply]))["drafts"]
        (read,) = (await assistant.read_mail(message_ids=[draft["draft_id"]]))["messages"]
        assert (read["body"], read["thread_id"]) == ("Yes.", mail.thread_id)

        change = await assistant.organize_mail(query="in:inbox", actions=["read"], add_labels=["Ü"])
        assert mail.labels == before - {"UNREAD"} | {box.label("Ü")}
        await assistant.undo_change(change_id=change["change_id"])
        assert mail.labels == before


@pytest.mark.usefixtures("hosted")
async def test_a_system_label_is_known_without_its_type(google, box):
    box.label("LEADS")
    async with support.hosted.hosted(google, box) as it:
        assert [label.name for label in await it.mailbox.labels() if not label.system] == ["LEADS"]
