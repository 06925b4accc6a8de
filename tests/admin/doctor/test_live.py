import re
import signal
import threading
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from support.doctoring import Report
from support.dovecot import shared_dovecot
from support.imap import NOON, letter
from support.practice_imap import PracticeImap
from support.signin import GMAIL, MAILWARD, Running, mailward

from mailward.auth.accounts import Account, Accounts
from mailward.practice.mime import with_headers

CONSENT, SEND, CHOICE = r"Go ahead\? \[y/N\]", r"Send\? \[y/N\]", r"Your choice"
END = "The report follows"
LISTS = {"thread-order", "paging", "dates", "not-found"}


@pytest.fixture
def mail(box):
    """The owner's own mail, which must come through every trial untouched."""
    own = box.fill(6, subject="Biopsy {n}", labels=["INBOX", "UNREAD", "Divorce"], seconds_apart=90)
    before = [set(each.labels) for each in own]
    yield own
    assert [box.message(each.id).labels for each in own] == before


@contextmanager
def live(consent="y"):
    with Running("doctor", "--live", "--json", terminal=True) as command:
        command.expect(CONSENT)
        command.type(consent)
        yield command


def report_of(command, expect=0):
    output = command.finish(expect)
    assert "Biopsy" not in output.partition(END)[2] and "Divorce" not in output
    return Report(output[output.index("{", output.index(END)) :])


def answer(command, prompt, line):
    command.expect(prompt)
    command.type(line)


def made_in(box):
    labels = [each for each in box.labels.values() if "doctor" in each.name.lower()]
    return len(box.drafts), len(labels), len(box.search("subject:doctor"))


def test_without_a_terminal_nothing_is_asked_or_tried(world, google):
    assert "terminal" in mailward("doctor", "--live", stdin="y\ny\n", expect=1)
    assert not google.calls


def test_without_consent_nothing_is_tried(world, google, mail):
    with live(consent="") as command:
        assert "did not consent" in report_of(command).words("live", "skipped")
    assert {call.method for call in google.calls} == {"labels.list"}


def test_every_belief_holds_and_the_person_decides_whatever_the_rules_trust(world, box, mail):
    world.configure(label="Divorce", send={"unattended": True, "trusted": [box.address]})
    with live() as command:
        command.expect(SEND)
        assert "To: me@example.com" in command.output and "You can delete it" in command.output
        assert not box.submissions
        command.type("y")
        report = report_of(command)
    assert not report.having("skipped")
    assert set(report.having("ok")) >= LISTS | {
        *("list-order", "draft-saved", "attachment", "search", "draft-revised", "draft-deleted"),
        *("mail-sent", "mail-intact", "mail-marked", "history"),
        *("label-created", "label-case", "label-applied", "history-prompt", "trash"),
    }
    assert "in Trash. Nothing else" in report.words("clean-up", "ok")
    (submission,) = box.submissions
    assert "TRASH" in submission.message.labels and made_in(box) == (0, 0, 0)


def test_a_history_that_lags_is_a_note(world, box, google, mail):
    google.on("messages.batchModify", lambda _: box.delay_history(600))
    with live() as command:
        answer(command, SEND, "y")
        assert "did not show" in report_of(command).words("history-prompt", "note")


def test_a_mail_that_is_not_approved_neither_leaves_nor_waits(world, box, mail):
    with live() as command:
        answer(command, SEND, "n")
        report = report_of(command)
    assert "did not approve" in report.words("mail-sent", "skipped")
    assert "Nothing is left" in report.words("clean-up", "ok")
    assert not box.submissions and made_in(box) == (0, 0, 0)
    assert re.findall("cancelled|waiting", mailward("outbox")) == ["cancelled"]


def test_ctrl_c_still_cleans_up_and_reports(world, box, google, mail):
    draft_is_saved = threading.Event()
    google.on("drafts.get", lambda call: draft_is_saved.set())
    google.stall("drafts.get", 60)
    with live() as command:
        assert draft_is_saved.wait(60)
        command.process.send_signal(signal.SIGINT)
        report = report_of(command, expect=130)
    assert "Nothing is left" in report.words("clean-up", "ok") and made_in(box) == (0, 0, 0)


def test_false_beliefs_and_failed_cleaning_are_reported(world, box, google, mail, monkeypatch):
    submit, newest_first = box.submit, box.newest_first

    def without_our_header(raw, thread_id=None):
        return submit(with_headers(raw, {"X-Mailward-Id": "other"}), thread_id)

    monkeypatch.setattr(box, "submit", without_our_header)
    monkeypatch.setattr(box, "newest_first", lambda *it: reversed(list(newest_first(*it))))
    google.fail("labels.delete", 403, "domainPolicy", times=None)
    with live() as command:
        answer(command, SEND, "y")
        report = report_of(command, expect=1)
    assert "5 of 6 came after an older message" in report.words("list-order", "broken")
    assert "stays unknown" in report.words("mail-marked", "broken")
    assert "Left in the account: the test label." in report.words("clean-up", "warning")


def test_a_lost_send_is_not_repeated(world, box, google, mail):
    google.drop("messages.send")
    with live() as command:
        answer(command, SEND, "y")
        report = report_of(command, expect=1)
    assert "mailward settle" in report.words("mail-sent", "broken")
    assert "perhaps the test mail" in report.words("clean-up", "warning")
    assert sum(call.method == "messages.send" for call in google.calls) == 1


@pytest.mark.parametrize("limit", ["read-only", "dry run", "paused"])
def test_where_nothing_may_change_only_the_lists_are_tried(world, box, mail, limit):
    world.configure(allow=["read"], dry_run=limit == "dry run")
    world.pause(limit == "paused")
    if limit == "read-only":
        world.connect(box, scopes=[GMAIL + "readonly"])
    with live() as command:
        report = report_of(command)
        assert "Save a test draft" not in command.output
    assert set(report.having("ok")) >= LISTS
    assert set(report.having("skipped")) >= {"draft-saved", "mail-sent", "label-created"}
    assert "Nothing was made" in report.words("clean-up", "ok") and made_in(box) == (0, 0, 0)


def test_the_owners_rules_on_recipients_hold(world, box, mail):
    world.configure(send={"allowed": ["ana@example.org"]})
    with live() as command:
        assert "mail-sent" in report_of(command).having("skipped")
    assert not box.submissions


def test_a_redirected_report_holds_none_of_the_dialogue(world, box, mail, tmp_path):
    world.connect(box, scopes=[GMAIL + "readonly", GMAIL + "compose"])
    file = tmp_path / "report.json"
    program = ("sh", "-c", f'exec "$@" > "{file}"', "sh", *MAILWARD)
    with Running("doctor", "--live", "--json", terminal=True, program=program) as command:
        answer(command, CONSENT, "y")
        answer(command, SEND, "y")
        assert "It stays in your inbox" in command.finish()
    report = Report(file.read_text())
    assert "Left in the account: the test mail." in report.words("clean-up", "warning")


@pytest.fixture
def hosted(world, box, google, mail):
    world.connect(box, via="hosted")
    yield google.hosted.of(box)
    assert all(call.method.startswith("mcp.") for call in google.calls), "a REST request was made"


def test_hosted_gives_google_only_the_answers_that_were_typed(box, hosted):
    typed = 0
    with live() as command:
        while (prompt := command.expect(f"{CHOICE}|{SEND}|{END}")) != END:
            question = command.output.rpartition("Google asks:")[2]
            always = "Always allow this tool" in question
            command.type("y" if prompt.startswith("Send") else "2" if always else "1")
            typed += 1
        report = report_of(command)
    assert len(hosted.answers) == typed and ("send_message", "ALLOW_ONCE") in hosted.answers
    assert not report.having("skipped") and len(box.submissions) == 1
    assert set(report.having("ok")) >= LISTS | {"mail-found", "mail-intact", "trash", "search"}
    left = report.words("clean-up", "warning")
    assert "the test draft, the test label. The test mail is in Trash" in left
    assert made_in(box)[:2] == (1, 1)


@pytest.mark.parametrize(
    ("choice", "answers"), [("3", [("search_threads", "DENY_ONCE")]), ("", [])]
)
def test_hosted_stops_at_a_refusal(box, hosted, choice, answers):
    with live() as command:
        answer(command, CHOICE, choice)
        report = report_of(command)
    assert hosted.answers == answers and made_in(box) == (0, 0, 0)
    assert "did not allow" in report.words("mail-sent", "skipped")


def connect_imap(home, server, address, gmail):
    home.write(home.config, 'secrets = "file"\n[gmail]\nbackoff_seconds = 0.01\n')
    account = Account(address, "imap", None, server.host, server.port, tls=False, gmail=gmail)
    Accounts(home).save(account, {"password": server.password}, "file")


def test_gmail_over_imap_says_what_it_cannot_remove(home, box, mail):
    with PracticeImap(box) as face:
        connect_imap(home, face, box.address, gmail=True)
        with live() as command:
            report = report_of(command)
            assert "you will have to delete yourself" in command.output
            assert "test mail" not in command.output and face.password not in command.output
    tried = {"list-order", "draft-saved", "attachment", "search", "label-created"}
    assert set(report.having("ok")) >= LISTS | tried
    assert "the test draft, the test label." in report.words("clean-up", "warning")


def test_a_standard_imap_server(home, request):
    with shared_dovecot(request.config).account() as server:
        for number in range(4):
            received = datetime.fromtimestamp(NOON + 100 * number, UTC)
            server.add(letter(f"Biopsy {number}"), received=received)
        connect_imap(home, server, server.address, gmail=False)
        with live() as command:
            report = report_of(command)
    assert set(report.having("ok")) >= LISTS | {"list-order", "draft-saved", "attachment", "search"}
    assert "Left in the account: the test draft." in report.words("clean-up", "warning")
