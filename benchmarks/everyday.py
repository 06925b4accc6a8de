"""Everyday jobs, done through the tools as an assistant that makes no mistake would do them.

Each job adds what it needs to the large mailbox, yields any settings of its own, is sent an
Assistant, and then does the work.
"""

import json
import time
from datetime import UTC, datetime

import rig
import sample_mail
from rig import expect

DAY = 24 * sample_mail.HOUR
THANKS = "Thank you. That suits me, and I will send the proofs this week."
_UNDER_WAY = ("waiting", "sending", "running")


class Assistant:
    """Calls tools, follows cursors, and waits as long as it is told to."""

    def __init__(self, server, clock, owner):
        self._server, self.clock, self.owner = server, clock, owner

    def call(self, tool, /, **arguments):
        while True:
            try:
                return self._server.call(tool, **arguments)
            except rig.Refused as refusal:
                if not (seconds := json.loads(str(refusal)).get("retry_after")):
                    raise
                self.clock.advance(seconds)

    def rows(self, kind, tool, /, **arguments):
        """Return that list of every page."""
        page = self.call(tool, **arguments)
        rows = page[kind]
        while cursor := page.get("next_cursor"):
            self.clock.advance(page.get("retry_after", 0))
            page = self.call(tool, **arguments, cursor=cursor)
            rows += page[kind]
        return rows

    def search(self, query, rows="threads", limit=20):
        return self.call("search_mail", query=query, rows=rows, limit=limit)[rows]

    def draft(self, *letters):
        return self.call("save_drafts", messages=letters)["drafts"]

    def send(self, *letters, **timing):
        prepared = self.call("prepare_send", messages=letters, **timing)
        return self.finish("confirm_send", send_id=prepared["send_id"], digest=prepared["digest"])

    def finish(self, tool, /, **arguments):
        """Call, and ask again for as long as the work is under way."""
        while (result := self.call(tool, **arguments))["state"] in _UNDER_WAY:
            arguments = {"change_id": result["change_id"]} if "change_id" in result else arguments
        return result

    def pass_time(self, seconds):
        self.clock.advance(seconds)
        self.owner.idle_seconds += seconds


def _until(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        expect(time.monotonic() < deadline, what)
        time.sleep(0.2)


def _replies(rows):
    return [{"in_reply_to": row["message_id"], "body": THANKS} for row in rows]


def _ids(rows):
    return {row["message_id"] for row in rows}


def triage(google, box, mail):
    """Triage 40 threads: list them, then archive, star and label"""
    assistant = yield
    ids = [row["thread_id"] for row in assistant.search("in:inbox", limit=40)]
    changes = [
        {"thread_ids": ids[:25], "actions": ["archive", "read"]},
        {"thread_ids": ids[25:30], "actions": ["star"]},
        {"thread_ids": ids[30:], "add_labels": ["Later"]},
    ]
    assistant.finish("organize_mail", changes=changes)
    expect({one.thread_id for one in box.search("label:Later")} == set(ids[30:]), "10 labelled")
    expect(not {one.thread_id for one in box.search("in:inbox")} & set(ids[:25]), "25 archived")


def who_has_not_answered(google, box, mail):
    """Who has not answered me: 55 first mails, among 150 sent threads"""
    assistant = yield
    rows = assistant.rows("threads", "triage_mail", view="awaiting_reply", limit=100)
    found = {row["thread_id"] for row in rows}
    expect(found >= {one.thread_id for one in mail.unanswered}, "all 55")


def follow_ups(google, box, mail):
    """Find 50 unanswered threads, and send a follow-up in each"""
    assistant = yield
    page = assistant.call("triage_mail", view="awaiting_reply")
    expect(assistant.send(*_replies(page["threads"]))["state"] == "sent", "it to be sent")
    expect(len({one.thread_id for one in box.submissions}) == 50, "50 sent")


def invoice(google, box, mail):
    """The amount in an invoice PDF"""
    assistant = yield
    file = assistant.search("invoice 2045")[0]["attachments"][0]
    text = assistant.call("read_attachment", attachment_id=file["id"])["text"]
    expect("868.00" in text, "the amount")


def clear_newsletters(google, box, mail):
    """Preview and trash 20,000 newsletters, sparing the starred"""
    assistant = yield {"limits": {"modify": "50000/day"}}
    change = {"query": "label:Newsletters", "actions": ["trash"], "spare": True}
    preview = assistant.call("organize_mail", **change, dry_run=True)
    assistant.finish("organize_mail", change_id=preview["change_id"])
    expect(sum("TRASH" in one.labels for one in mail.old_newsletters) == 19_988, "all but 12")


def unsubscribe(google, box, mail):
    """Rank the senders, and leave 15 lists"""
    assistant = yield
    senders = assistant.call("triage_mail", view="senders", limit=30)["senders"]
    lists = [row for row in senders if row.get("unsubscribe") in ("one_click", "mail")][:15]
    assistant.finish("unsubscribe", message_ids=[*_ids(lists)])
    expect(len(google.one_clicks) + len(box.submissions) == 15, "15 lists left")


def two_accounts(google, box, mail):
    """Find a mail in either of two accounts, read it and draft an answer"""
    other = google.account("work@example.com", "Sam Rivers")
    sample_mail.letters(other, 1, "zeppelin", received=time.time() - DAY)
    assistant = yield
    rows = assistant.search("zeppelin")
    assistant.call("read_mail", message_ids=[*_ids(rows)])
    assistant.draft(*_replies(rows))
    expect(len(other.drafts) == 1, "a draft in the other account")


def reply_from_alias(google, box, mail):
    """Read a mail, and draft a reply to all from the alias it was sent to"""
    alias = box.add_alias("studio@example.com", "Rivers Studio").address
    message = box.receive(to=alias, cc="ben@example.org", body=sample_mail.prose(1))
    assistant = yield
    assistant.call("read_mail", message_ids=[message.id])
    assistant.draft({"in_reply_to": message.id, "reply_all": True, "body": THANKS})
    [draft] = box.drafts.values()
    expect(alias in draft.header("From") and "ben@" in draft.header("Cc"), "the alias and the copy")


def revise(google, box, mail):
    """Write a draft, revise it three times and send it"""
    assistant = yield
    letter = {"to": [mail.regulars[0]], "subject": "Proofs"}
    for version in range(4):
        [saved] = assistant.draft(letter | {"body": sample_mail.prose(version)})
        letter = {"draft_id": saved["draft_id"]}
    assistant.send(letter)
    expect(len(box.submissions) == 1 and not box.drafts, "one sent and no draft left")


def catch_up(google, box, mail):
    """Find a 30-message thread and read it"""
    assistant = yield
    [row] = assistant.search("subject:wayfinding")
    messages = assistant.rows("messages", "read_thread", thread_id=row["thread_id"])
    expect(len(messages) == 30, "30 messages")


def receipts(google, box, mail):
    """Send 12 receipts to the accountant in one mail"""
    assistant = yield
    query = "label:Receipts has:attachment"
    files = [row["attachments"][0]["id"] for row in assistant.search(query, limit=12)]
    letter = {"to": ["books@example.org"], "subject": "Receipts", "body": "All are attached."}
    assistant.send(letter | {"attach_ids": files})
    expect(box.submissions[0].raw.count(b"application/pdf") == 12, "12 files")


def hourly_run(google, box, mail):
    """Draft answers to 5 new leads, fenced to their label and unable to send"""
    sample_mail.letters(box, 5, "lead", ["INBOX", "Leads"])
    assistant = yield {"allow": ["read", "draft"], "label": "Leads"}
    assistant.draft(*_replies(assistant.call("triage_mail", view="new")["threads"]))
    expect(len(box.drafts) == 5, "5 drafts")


def what_needs_me(google, box, mail):
    """What needs me, where 38 people wait"""
    assistant = yield
    rows = assistant.rows("threads", "triage_mail", view="needs_reply")
    expect(_ids(rows) == {one.id for one in mail.waiting}, "all 38 and no other")


def promises(google, box, mail):
    """What I promised, and to whom: 22 promises"""
    assistant = yield
    rows = assistant.search('in:sent newer_than:30d ("I will" OR "I\'ll")', "messages", 50)
    expect({row["message_id"]: row["excerpt"] for row in rows} == mail.promises, "22 sentences")


def meeting(google, box, mail):
    """Prepare for a meeting: find the person, and read our last 10 threads"""
    name, _, address = mail.regulars[5].rstrip(">").partition(" <")
    assistant = yield
    found = assistant.call("find_people", query=name)["people"][0]["address"]
    expect(found == address, "the person")
    ids = [row["thread_id"] for row in assistant.search(f"from:{found} OR to:{found}", limit=10)]
    messages = assistant.rows("messages", "read_thread", thread_ids=ids)
    expect(len({each["thread_id"] for each in messages}) == 10, "10 threads")


def collect_invoices(google, box, mail):
    """Save a quarter's 45 invoices, named by date and sender"""
    assistant = yield
    paths = assistant.rows("paths", "download_mail", query="invoice newer_than:90d")
    expect(len(set(paths)) == 45, "45 files")


def outreach(google, box, mail):
    """Spread 50 mails over a morning; three days on, nudge all but 5 who answer meanwhile"""
    assistant = yield

    def in_an_hour():
        return datetime.fromtimestamp(assistant.clock.now() + 3600, UTC).isoformat()

    leads = [f"lead{number}@example.org" for number in range(50)]
    offers = [{"to": [lead], "subject": "A new trail map", "body": THANKS} for lead in leads]
    assistant.send(*offers, send_at=in_an_hour(), spacing_seconds=180)
    _until(lambda: not assistant.owner.open_jobs(), "the offers to be sent")
    expect(len(box.submissions) == 50, "50 sent")
    assistant.pass_time(3 * DAY)
    sent = assistant.rows(
        "messages",
        "search_mail",
        query="in:sent newer_than:4d to:example.org",
        rows="messages",
        limit=50,
    )
    answering = leads[:5]  # their nudges are the last to leave

    def answer(call):
        while answering:
            box.receive(answering.pop(), subject="An answer in a new thread")

    google.on("messages.send", answer)
    assistant.send(*_replies(sent), send_at=in_an_hour(), unless_answered=True)
    _until(lambda: not assistant.owner.open_jobs(), "the nudges to be sent")
    expect(len(box.submissions) == 95, f"45 nudged, not {len(box.submissions) - 50}")
    nudged = {one.message.header("To") for one in box.submissions[50:]}
    expect(nudged == set(leads[5:]), "only the silent nudged")


def sign_up_code(google, box, mail):
    """Get a sign-up code, with the owner's leave"""
    box.receive("Tiles <hi@tiles.example>", subject="Welcome", body="Your sign-in code is 482913.")
    assistant = yield
    [row] = assistant.search("from:tiles.example")
    answer = assistant.finish("reveal_secret", message_id=row["message_id"])
    expect(answer["secrets"] == ["482913"], "the code")


def from_the_train(google, box, mail):
    """Read and answer a mail, approved as from the phone; the log shows the read"""
    question = mail.waiting[-1]
    assistant = yield {"approval": {"channels": ["phone"], "wait_seconds": 45}}
    assistant.call("read_mail", message_ids=[question.id])
    assistant.send({"in_reply_to": question.id, "body": THANKS})
    expect(len(box.submissions) == 1, "one sent")
    expect(
        any(question.id in (row.get("message_ids") or ()) for row in assistant.owner.log()), "a log"
    )


JOBS = [
    *(triage, who_has_not_answered, follow_ups, invoice, clear_newsletters, unsubscribe),
    *(two_accounts, reply_from_alias, revise, catch_up, receipts, hourly_run, what_needs_me),
    *(promises, meeting, collect_invoices, outreach, sign_up_code, from_the_train),
]
