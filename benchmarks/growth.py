"""The usual size against ten times that: scripts/bench growth

Time is the server's CPU time, which leaves out the practice mailbox's own searching. Memory is
what the server has added to its peak since the tool list. Gmail's quota is lifted, and so are the
owner's budgets and thresholds.
"""

import itertools
import sys

import rig
import sample_mail
from rig import expect

from mailward import clock
from mailward.app import App
from mailward.jobs.kinds import JobKind, StepPayload
from mailward.jobs.records import NewStep, StepState
from mailward.store.database import DAY

LIFTED = {
    "gmail": rig.UNTHROTTLED["gmail"] | {"timeout_seconds": 300, "deadline_seconds": 300},
    "approval": {"wait_seconds": 300, "changes_over": 10**7},
    "limits": dict.fromkeys(("modify", "drafts", "send"), "10000000/day"),
    "send": {"trusted": ["example.org"]},
}


def step(name, server, work):
    """The figures for one piece of work: its name, CPU seconds, megabytes added, quota units."""
    with server.measured() as cost:
        work()
    return name, cost.cpu_seconds, server.megabytes() - server.start_megabytes, cost.units


def mailbox(google, folder, box, scale):
    """Mailbox of 20,000, then 200,000 messages"""
    count = len(sample_mail.newsletters(box, 20_000 * scale, seconds_apart=60))
    sample_mail.letters(box, 40, "ferry")
    change = {}

    def archive():
        change.update(server.call("organize_mail", query="from:example.net", actions=["archive"]))
        expect(change["changed"] == count, f"all archived: {change}")

    def undo():
        undone = server.call("undo_change", change_id=change["change_id"])
        expect(undone["changed"] == count, f"all restored: {undone}")

    with rig.mailward(google, folder) as server:
        yield step("search", server, lambda: server.call("search_mail", query="in:inbox"))
        yield step("needs_reply", server, lambda: server.call("triage_mail", view="needs_reply"))
        yield step("senders", server, lambda: server.call("triage_mail", view="senders"))
        yield step("archive all", server, archive)
        yield step("undo that", server, undo)


def _thread(name, google, folder, messages):
    def read():
        pages = server.pages("read_thread", thread_id=messages[0].thread_id)
        expect(sum(len(page["messages"]) for page in pages) >= len(messages), "every message")

    with rig.mailward(google, folder) as server:
        size = sum(len(message.raw) for message in messages) / rig.MB
        yield step((name, f"{size:.2f} MB"), server, read)


def thread(google, folder, box, scale):
    """Thread of 30, then 300 messages, read to its start"""
    short = sample_mail.conversation(box, 30 * scale, "Short quotes", quoted=20)
    yield from _thread("each quotes 20 lines", google, folder, short)
    whole = sample_mail.conversation(box, 30 * scale, "Whole quotes")
    yield from _thread("each quotes all before it", google, folder, whole)


def calls(google, folder, box, scale):
    """1,000, then 10,000 calls in one process"""
    unread = iter(sample_mail.letters(box, 300 * scale, "ferry", seconds_apart=60))

    def ten_calls():
        one, two, three = itertools.islice(unread, 3)
        server.call("search_mail", query=f"before:{one.internal_date // 1000 + 1}", limit=5)
        server.call("read_mail", message_ids=[one.id])
        server.call("read_mail", message_ids=[two.id])
        server.call("read_thread", thread_id=three.thread_id)
        change = server.call("organize_mail", message_ids=[one.id], actions=["star"])
        server.call("undo_change", change_id=change["change_id"])
        saved = server.call("save_drafts", messages=[{"in_reply_to": two.id, "body": "Thanks."}])
        server.call("discard_draft", draft_id=saved["drafts"][0]["draft_id"])
        server.call("list_outbox")
        server.call("mailbox_status")

    with rig.mailward(google, folder) as server:
        work = "search, read, change, undo, draft, status"
        yield step(work, server, lambda: [ten_calls() for _ in range(100 * scale)])


def _a_little_of_everything(server, message):
    server.call("mailbox_status")
    server.call("list_outbox")
    server.call("read_mail", message_ids=[message.id])
    letter = {"to": ["ana@example.org"], "subject": message.id, "body": sample_mail.prose(1)}
    server.call("save_drafts", messages=[letter])
    prepared = server.call("prepare_send", messages=[letter | {"body": "Thanks."}])
    sent = server.call("confirm_send", send_id=prepared["send_id"], digest=prepared["digest"])
    expect(sent["state"] == "sent", f"it to be sent: {sent}")
    change = server.call("organize_mail", message_ids=[message.id], actions=["archive"])
    server.call("undo_change", change_id=change["change_id"])


def _live_through(store, items, days):
    """Copy what is stored until each day has 100 of every item, and 2,000 lines of log."""
    database = store.database
    patterns = [(item, items.steps(item, StepPayload)) for item in items.recent(list(JobKind), DAY)]
    own, budget_usage = store.own_mail(rig.ADDRESS, ""), store.budget_usage(rig.ADDRESS)
    ages = {"items": ("created", "expires", "closed")}
    ages |= dict.fromkeys(("steps", "spending", "own_mail", "audit"), ("at",))
    with database.transaction():
        for day in range(days):
            for table, columns in ages.items():
                earlier = ", ".join(f"{name} = {name} - {DAY - 60}" for name in columns)
                database.run(f"UPDATE {table} SET {earlier}")
            for number, (item, steps) in enumerate(patterns * 100):
                key = f"{day}.{number}"
                copy = items.add(
                    **{
                        name: getattr(item, name)
                        for name in ("account", "kind", "grant", "payload")
                    },
                    digest=key,
                    content_key=key,
                    expires=clock.now() + DAY,
                    steps=[NewStep(each.payload, fingerprint=key) for each in steps],
                )
                items.close(copy, rest=StepState.DONE)
                family = {JobKind.SEND: "send", JobKind.EDIT: "drafts"}.get(item.kind, "modify")
                budget_usage.spend(family, 1, copy.id)
                if item.kind is JobKind.EDIT:
                    own.note_draft(key, key, key)
            for _ in range(2000):
                store.audit.record(rig.ADDRESS, "search_mail", "ok")


def log(google, folder, box, scale):
    """3, then 30 days of log: 2,000 calls, 100 sends, 100 drafts and 200 changes a day"""
    first, *others = sample_mail.letters(box, 11, "ferry")
    with rig.mailward(google, folder) as server:
        _a_little_of_everything(server, first)
    app = App(rig.home_in(folder))
    store = app.store
    _live_through(store, app.jobs, 3 * scale)
    store.database.close()
    with rig.mailward(google, folder) as server:
        size = f"{rig.home_in(folder).database.stat().st_size / rig.MB:.1f} MB"
        yield step(
            ("80 calls of every kind", size),
            server,
            lambda: [_a_little_of_everything(server, each) for each in others],
        )


def rows(case):
    runs = []
    for scale in (1, 10):
        with rig.practice() as (google, folder):
            box = google.account(rig.ADDRESS, "Sam Rivers")
            rig.connect(google, folder, box, **LIFTED)
            runs.append(list(case(google, folder, box, scale)))
    yield [f"**{case.__doc__}**", "", "", "", ""]
    for (name, *usual), (larger_name, *larger) in zip(*runs, strict=True):
        if isinstance(name, tuple):
            name = f"{name[0]} ({name[1]}, then {larger_name[1]})"
        seconds, megabytes, units = zip(usual, larger, strict=True)
        yield [
            name,
            "{:.2f} → {:.2f}".format(*seconds),
            f"{seconds[1] / seconds[0]:.1f}×",
            "{:.0f} → {:.0f}".format(*megabytes),
            "{:,} → {:,}".format(*units),
        ]


if __name__ == "__main__":
    rig.print_machine()
    cases = [
        each
        for each in (mailbox, thread, calls, log)
        if each.__name__ in sys.argv[1:] or not sys.argv[1:]
    ]
    heading = ["Work", "CPU, s", "Growth", "Memory added, MB", "Quota units"]
    rig.print_table(heading, itertools.chain.from_iterable(map(rows, cases)))
