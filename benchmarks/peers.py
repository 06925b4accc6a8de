"""Mailward beside two other Gmail servers, interleaved in one run: scripts/bench peers

A round starts each server afresh and has it do every job once. The first round warms the disk's
cache and makes each server's files, and is not counted. The order turns with each round.
"""

import json
import os
import statistics
import time
from collections import defaultdict
from dataclasses import asdict

import html_mail
import rig
import sample_mail
from contenders import Gongrzhe, Mailward, WorkspaceMcp
from rig import expect

from mailward.practice.loading import load

ROUNDS = int(os.environ.get("ROUNDS", 5))
DELAY = 0.08
DAY = 86_400
PUBLIC_MAIL = rig.ROOT.parent / "shared" / "mail"
CONTENDERS = OURS, *PEERS = Mailward(), WorkspaceMcp(), Gongrzhe()

# The title, the figure and its format.
MEASURES = [
    ("Spawn to tool list, s", "start seconds", ".2f"),
    ("Memory at the tool list, MB", "start megabytes", ".0f"),
    ("Peak memory, MB", "peak", ".0f"),
    ("Tool list, characters", "tools", ",.0f"),
    ("Tool list, Mailward's default set", "default tools", ",.0f"),
    ("First search, 20 rows, s", "first search seconds", ".3f"),
    ("First search, a second after the start, s", "rested search seconds", ".3f"),
    ("First search, quota units", "first search units", ",.0f"),
    ("The same search again, s", "same search seconds", ".3f"),
    ("The same search again, quota units", "same search units", ",.0f"),
    ("A later new search by label, s", "label search seconds", ".3f"),
    ("A later new search by word, s", "word search seconds", ".3f"),
    ("A later new search by word, quota units", "word search units", ",.0f"),
    ("30-message thread, characters", "thread characters", ",.0f"),
    ("Newsletters and receipts, characters", "html characters", ",.0f"),
    ("Newsletters and receipts, phrases lost", "html lost", ".0f"),
    ("Public test mail, characters", "public mail characters", ",.0f"),
    ("Public test mail, phrases lost", "public mail lost", ".0f"),
    ("Archive 400 ids, s", "archive seconds", ".3f"),
]
SEARCHES = {
    "first search": ("label", "ferry"),
    "same search": ("label", "ferry"),
    "label search": ("label", "museum"),
    "word search": ("subject", "zeppelin"),
}
STEPS = ("start", *SEARCHES, "thread", "public mail", "archive")


class Scene:
    def __init__(self, box):
        self.box = box
        self.old = sample_mail.newsletters(box, 400)  # six of them came in the last hour
        earlier = time.time() - DAY
        self.found = {  # the newest 20 of 100 matches
            topic: sample_mail.letters(box, 100, topic, ["INBOX", topic], received=earlier)[-20:]
            for topic in ("ferry", "museum", "zeppelin")
        }
        self.thread = sample_mail.conversation(box, 30)
        # By step: the id of each message, and the phrases that a reader must get from it.
        self.to_read = {
            sort: [(self._receive(mail).id, mail.phrases) for mail in html_mail.of_sort(sort)]
            for sort in html_mail.PLAIN_PARTS
        }
        if PUBLIC_MAIL.is_dir():
            expected = json.loads((PUBLIC_MAIL / "expected.json").read_text(encoding="utf-8"))
            self.to_read["public mail"] = [
                (load(box, [PUBLIC_MAIL / name])[0].id, case["contains"])
                for name, case in expected.items()
            ]

    def _receive(self, mail):
        plain = {"body": mail.plain} if mail.plain else {}
        return self.box.receive(
            mail.sender, subject=mail.subject, html=mail.html, received=time.time() - DAY, **plain
        )


def tool_characters(server):
    listed = [{k: tool[k] for k in ("name", "description", "inputSchema")} for tool in server.tools]
    return len(json.dumps(listed, ensure_ascii=False, separators=(",", ":")))


def session(contender, google, scene, folder):
    """Every figure for one life of one server."""
    figures, costs = {}, {}
    with contender.start(google, scene.box, folder) as server:
        costs["start"], figures["start megabytes"] = server.start, server.start_megabytes
        figures["tools"] = figures["default tools"] = tool_characters(server)
        for step, (operator, topic) in SEARCHES.items():
            with server.measured() as costs[step]:
                text = contender.search(server, f"{operator}:{topic}")
            expect(all(each.header("Subject") in text for each in scene.found[topic]), "20 rows")

        with server.measured() as costs["thread"]:
            text = " ".join(contender.read_thread(server, scene.thread).split())
        expect(all(sample_mail.prose(n) in text for n in range(30)), "the whole thread")

        for step, messages in scene.to_read.items():
            with server.measured() as costs[step]:
                texts = [" ".join(contender.read(server, [one]).split()) for one, _ in messages]
            pairs = zip(texts, messages, strict=True)
            lost = [each for text, (_, phrases) in pairs for each in phrases if each not in text]
            figures[f"{step} lost"] = len(lost)

        chosen = scene.old
        with server.measured() as costs["archive"]:
            result = contender.archive(server, [message.id for message in chosen])
        expect(not any("INBOX" in message.labels for message in chosen), "400 archived")
        figures["peak"] = server.megabytes()
        if contender is OURS:
            server.call("undo_change", change_id=result["change_id"])
            expect(all("INBOX" in message.labels for message in chosen), "400 restored")
    for message in chosen:
        scene.box.relabel(message.id, add=["INBOX"])
    with contender.start(google, scene.box, folder) as server:
        time.sleep(1)  # a model takes longer than this to make its first call
        with server.measured() as costs["rested search"]:
            contender.search(server, "label:ferry")
    for step, cost in costs.items():
        figures |= {f"{step} {name}": value for name, value in asdict(cost).items()}
    for name in ("characters", "lost"):
        figures[f"html {name}"] = sum(figures[f"{sort} {name}"] for sort in html_mail.PLAIN_PARTS)
    return figures


def measure():
    """Every round's figures, by server and then by name."""
    samples = {each: defaultdict(list) for each in CONTENDERS}
    with rig.practice(DELAY) as (google, folder):
        google.max_in_flight = 100  # @gongrzhe makes 50 calls at once, and does not retry
        scene = Scene(google.account(rig.ADDRESS, "Sam Rivers"))
        for number in range(1 + ROUNDS):
            for contender in CONTENDERS[number % 3 :] + CONTENDERS[: number % 3]:
                (home := folder / contender.name).mkdir(exist_ok=True)
                figures = session(contender, google, scene, home)
                for name, value in figures.items() if number else ():
                    samples[contender][name].append(value)
        with OURS.start(google, scene.box, folder, allow=None) as server:
            samples[OURS]["default tools"] = [tool_characters(server)]
    return samples


def comparison(samples):
    for title, name, shape in MEASURES:
        if name not in samples[OURS]:
            yield [title, *["no ../shared/mail"] * 3, ""]
            continue
        ours, *theirs = medians = [statistics.median(samples[each][name]) for each in CONTENDERS]
        ratio = ours / min(theirs) if min(theirs) else None
        yield [
            title,
            *(format(median, shape) for median in medians),
            "" if not ratio else f"{ratio:.3f}×" if ratio < 0.1 else f"{ratio:.2f}×",
        ]


def by_plain_part(samples):
    for sort in html_mail.PLAIN_PARTS:
        yield [sort.capitalize()] + [
            f"{samples[each][f'{sort} characters'][0]:,} ({samples[each][f'{sort} lost'][0]})"
            for each in CONTENDERS
        ]


def work_done(samples):
    shapes = {"cpu_seconds": ".3f", "calls": ".0f", "requests": ".0f", "units": ",.0f"}
    for step in STEPS:
        if f"{step} calls" in samples[OURS]:
            yield [step.capitalize()] + [
                " / ".join(
                    format(statistics.median(samples[each][f"{step} {name}"]), shape)
                    for each in CONTENDERS
                )
                for name, shape in shapes.items()
            ]


def main():
    rig.print_machine()
    samples, names = measure(), [each.name for each in CONTENDERS]
    print(f"Medians of {ROUNDS} rounds, with {DELAY * 1000:.0f} ms added to each request.\n")
    rig.print_table(["Measure", *names, "Over the better peer"], comparison(samples))
    print("Newsletters and receipts: characters, and phrases lost.\n")
    rig.print_table(["Plain-text part", *names], by_plain_part(samples))
    print(f"Each cell is {' / '.join(names)}.\n")
    heading = ["Step", "CPU, s", "Tool calls", "API requests", "Quota units"]
    rig.print_table(heading, work_done(samples))


if __name__ == "__main__":
    main()
