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
    with rig.mailward(google, folder) as server:
        first = {"thread_id": whole[0].thread_id}
        yield step("its first page alone", server, lambda: server.call("read_thread", **first))


def calls(google, folder, box, scale):
    """300, then 3,000 calls in one process"""
    unread = iter(sample_mail.letters(box, 90 * scale, "ferry", seconds_apart=600))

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
        yield step(work, server, lambda: [ten_calls() for _ in range(30 * scale)])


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
        for each in (mailbox, thread, calls)
        if each.__name__ in sys.argv[1:] or not sys.argv[1:]
    ]
    heading = ["Work", "CPU, s", "Growth", "Memory added, MB", "Quota units"]
    rig.print_table(heading, itertools.chain.from_iterable(map(rows, cases)))
