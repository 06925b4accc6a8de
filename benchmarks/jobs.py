"""What everyday jobs cost through Mailward's tools: scripts/bench jobs

Each job has a new mailbox and a new server, so nothing is cached. A thread stands in for the
owner and approves whatever waits.
"""

import asyncio
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import rig
import sample_mail
from rig import expect

from mailward.admin.owner import OwnerService
from mailward.app import App
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Phase
from mailward.practice.inbox import documents

DAY = 24 * sample_mail.HOUR
THANKS = "Thank you. That suits me, and I will send the proofs this week."
SETTINGS = {"approval": {"wait_seconds": 120}, "limits": {"modify": "50000/day"}, **rig.UNTHROTTLED}


@contextmanager
def approving_owner(home):
    done = threading.Event()

    async def approve():
        app = App(home)
        while not done.wait(0.1):
            for job in app.jobs.recent([JobKind.SEND, JobKind.CHANGE], 0):
                if job.phase is Phase.WAITING:
                    await OwnerService(app).finish(
                        OwnerService(app).approve(job, job.digest, "terminal")
                    )
        await app.close()

    thread = threading.Thread(target=asyncio.run, args=[approve()])
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def rows_of(server, query, limit=20):
    return server.call("search_mail", query=query, limit=limit)["threads"]


def send(server, *letters):
    prepared = server.call("prepare_send", messages=letters)
    sent = server.call("confirm_send", send_id=prepared["send_id"], digest=prepared["digest"])
    expect(sent["state"] == "sent", f"it to be sent: {sent}")


def unanswered(box, count):
    for number in range(count):
        when, body = time.time() - 5 * DAY - number * 600, sample_mail.prose(number)
        box.write(
            f"client{number}@example.org", subject=f"Offer {number}", body=body, received=when
        )


def awaited(server):
    pages = server.pages("triage_mail", view="awaiting_reply", limit=100)
    return [row for page in pages for row in page["threads"]]


def pdf(name):
    return [(name, "application/pdf", documents.invoice(datetime.now(UTC)))]


# Each job fills the mailbox, yields to get a server, and then does the work.


def triage(box):
    """Triage 40 threads: list them, then archive, star and label in one call"""
    sample_mail.letters(box, 40, "ferry")
    server = yield
    ids = [row["thread_id"] for row in rows_of(server, "in:inbox", 40)]
    changes = [
        {"thread_ids": ids[:25], "actions": ["archive", "read"]},
        {"thread_ids": ids[25:30], "actions": ["star"]},
        {"thread_ids": ids[30:], "add_labels": ["Later"]},
    ]
    expect(server.call("organize_mail", changes=changes)["changed"] == 40, "40 changed")


def who_has_not_answered(box):
    """Who has not answered, of 60 sent threads; 20 have"""
    unanswered(box, 60)
    for message in box.search("in:sent")[:20]:
        box.receive(message.header("To"), body=THANKS, reply_to=message)
    server = yield
    expect(len(awaited(server)) == 40, "40 unanswered")


def follow_ups(box):
    """Find 50 unanswered threads and send a follow-up in each"""
    unanswered(box, 50)
    server = yield
    send(server, *({"in_reply_to": row["message_id"], "body": THANKS} for row in awaited(server)))
    expect(len(box.submissions) == 50, "50 sent")


def invoice(box):
    """The amount in an invoice PDF"""
    box.receive(subject="Your invoice", body="It is attached.", attachments=pdf("invoice.pdf"))
    server = yield
    file = rows_of(server, "invoice")[0]["attachments"][0]
    expect("1,240.00" in server.text("read_attachment", attachment_id=file["id"]), "the amount")


def clear_newsletters(box):
    """Preview and archive 20,000 newsletters"""
    sample_mail.newsletters(box, 20_000)
    server = yield
    change = {"query": "from:example.net", "actions": ["archive"], "spare": True}
    preview = server.call("organize_mail", **change, dry_run=True)
    done = server.call("organize_mail", change_id=preview["change_id"])
    expect(done["changed"] == 20_000, f"20,000 archived: {done}")


def two_accounts(box, other):
    """Find a mail in either of two accounts, read it and draft an answer"""
    sample_mail.letters(other, 1, "zeppelin")
    server = yield
    found = rows_of(server, "zeppelin")[0]["message_id"]
    server.call("read_mail", message_ids=[found])
    server.call("save_drafts", messages=[{"in_reply_to": found, "body": THANKS}])
    expect(len(other.drafts) == 1, "a draft in the other account")


def reply_from_alias(box):
    """Read a mail and draft a reply to all from the alias it was sent to"""
    alias = box.add_alias("studio@example.com", "Rivers Studio").address
    message = box.receive(to=alias, cc="ben@example.org", body=sample_mail.prose(1))
    server = yield
    server.call("read_mail", message_ids=[message.id])
    letter = {"in_reply_to": message.id, "reply_all": True, "body": THANKS}
    server.call("save_drafts", messages=[letter])
    expect(alias in box.search("in:drafts")[0].header("From"), "the alias")


def revise(box):
    """Write a draft, revise it three times and send it"""
    server = yield
    letter = {"to": ["ana@example.org"], "subject": "Proofs"}
    for version in range(4):
        saved = server.call("save_drafts", messages=[letter | {"body": sample_mail.prose(version)}])
        letter = {"draft_id": saved["drafts"][0]["draft_id"]}
    send(server, letter)
    expect(len(box.submissions) == 1 and not box.drafts, "one sent and no draft left")


def catch_up(box):
    """Find a 30-message thread and read it"""
    sample_mail.conversation(box, 30)
    server = yield
    pages = server.pages("read_thread", thread_id=rows_of(server, "from:ana")[0]["thread_id"])
    expect(sum(len(page["messages"]) for page in pages) == 30, "30 messages")


def receipts(box):
    """Send 12 receipts to the accountant in one mail"""
    for number in range(12):
        box.receive(subject=f"Receipt {number}", body=THANKS, attachments=pdf(f"{number}.pdf"))
    server = yield
    files = [row["attachments"][0]["id"] for row in rows_of(server, "subject:receipt")]
    letter = {"to": ["books@example.org"], "subject": "Receipts", "body": "All are attached."}
    send(server, letter | {"attach_ids": files})
    expect(box.submissions[0].raw.count(b"application/pdf") == 12, "12 files")


def hourly_run(box):
    """Draft answers to 5 new leads, fenced to their label and unable to send"""
    sample_mail.letters(box, 5, "lead", ["INBOX", "Leads"])
    server = yield {"allow": ["read", "draft"], "label": "Leads"}
    rows = server.call("triage_mail", view="new")["threads"]
    letters = [{"in_reply_to": row["message_id"], "body": THANKS} for row in rows]
    server.call("save_drafts", messages=letters)
    expect(len(box.drafts) == 5, "5 drafts")


JOBS = [
    *(triage, who_has_not_answered, follow_ups, invoice, clear_newsletters, two_accounts),
    *(reply_from_alias, revise, catch_up, receipts, hourly_run),
]


def measure(job):
    with rig.practice() as (google, folder):
        addresses = [rig.ADDRESS, "work@example.com"] if job is two_accounts else [rig.ADDRESS]
        boxes = [google.account(address, "Sam Rivers") for address in addresses]
        for box in boxes:
            older = {"labels": [], "received": time.time() - 60 * DAY}
            sample_mail.letters(box, 500, "museum", **older)
        steps = job(*boxes)
        settings = {"allow": rig.ALLOWED.split(","), **SETTINGS, **(next(steps) or {})}
        home = rig.connect(google, folder, *boxes, **settings)
        with (
            rig.mailward(google, folder, allow=None) as server,
            approving_owner(home),
            server.measured() as cost,
            suppress(StopIteration),
        ):
            steps.send(server)
    return [job.__doc__, cost.calls, cost.characters, cost.requests, cost.units]


if __name__ == "__main__":
    heading = ["Job", "Tool calls", "Characters", "API requests", "Quota units"]
    rig.print_table(heading, map(measure, JOBS))
