"""Mailward beside two other Gmail servers, interleaved in one run: scripts/bench peers

A round starts each server afresh and has it do every job once. The first round warms the disk's
cache and makes each server's files, and is not counted. The order turns with each round.
"""

import json
import os
import statistics
from collections import defaultdict
from dataclasses import asdict

import rig
import sample_mail
from contenders import Gongrzhe, Mailward, WorkspaceMcp
from rig import expect

from mailward.practice.loading import load

ROUNDS = int(os.environ.get("ROUNDS", 7))
DELAY = 0.08
PUBLIC_MAIL = rig.ROOT.parent / "shared" / "mail"
CONTENDERS = OURS, *PEERS = Mailward(), WorkspaceMcp(), Gongrzhe()

# The title, the figure, its format, and the most that ours may be of the better peer's.
MEASURES = [
    ("Spawn to tool list, s", "start seconds", ".2f", 1.0),
    ("Peak memory, MB", "peak", ".0f", 0.7),
    ("Tool list, characters", "tools", ",.0f", 1.0),
    ("Tool list, Mailward's default set", "default tools", ",.0f", 0.5),
    ("First search, 20 rows, s", "first search seconds", ".3f", 1.1),
    ("First search, quota units", "first search units", ",.0f", None),
    ("The same search again, s", "same search seconds", ".3f", 0.55),
    ("The same search again, quota units", "same search units", ",.0f", 0.04),
    ("A later new search by label, s", "label search seconds", ".3f", 1.1),
    ("A later new search by word, s", "word search seconds", ".3f", 1.1),
    ("30-message thread, characters", "thread characters", ",.0f", 0.12),
    ("Public test mail, characters", "public mail characters", ",.0f", 0.8),
    ("Public test mail, expected phrases lost", "lost", ".0f", None),
    ("Archive 400 ids, s", "archive seconds", ".3f", 3.0),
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
        self.old = sample_mail.newsletters(box, 400)
        self.found = {  # the newest 20 of 100 matches
            topic: sample_mail.letters(box, 100, topic, ["INBOX", topic])[-20:]
            for topic in ("ferry", "museum", "zeppelin")
        }
        self.thread = sample_mail.conversation(box, 30)
        self.public, self.phrases = [], []
        if PUBLIC_MAIL.is_dir():
            expected = json.loads((PUBLIC_MAIL / "expected.json").read_text(encoding="utf-8"))
            for name, case in expected.items():
                self.public.append(load(box, [PUBLIC_MAIL / name])[0].id)
                self.phrases.append(case["contains"])


def tool_characters(server):
    listed = [{k: tool[k] for k in ("name", "description", "inputSchema")} for tool in server.tools]
    return len(json.dumps(listed, ensure_ascii=False, separators=(",", ":")))


def session(contender, google, scene, folder):
    """Every figure for one life of one server."""
    figures, costs = {}, {}
    with contender.start(google, scene.box, folder) as server:
        costs["start"] = server.start
        figures["tools"] = figures["default tools"] = tool_characters(server)
        for step, (operator, topic) in SEARCHES.items():
            with server.measured() as costs[step]:
                text = contender.search(server, f"{operator}:{topic}")
            expect(all(each.header("Subject") in text for each in scene.found[topic]), "20 rows")

        with server.measured() as costs["thread"]:
            text = " ".join(contender.read_thread(server, scene.thread).split())
        expect(all(sample_mail.prose(n) in text for n in range(30)), "the whole thread")

        if scene.public:
            with server.measured() as costs["public mail"]:
                texts = [" ".join(contender.read(server, [each]).split()) for each in scene.public]
            pairs = zip(texts, scene.phrases, strict=True)
            figures["lost"] = sum(each not in text for text, phrases in pairs for each in phrases)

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
    for step, cost in costs.items():
        figures |= {f"{step} {name}": value for name, value in asdict(cost).items()}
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
    for title, name, shape, target in MEASURES:
        if name not in samples[OURS]:
            yield [title, *["no ../shared/mail"] * 3, "", ""]
            continue
        ours, *theirs = medians = [statistics.median(samples[each][name]) for each in CONTENDERS]
        ratio = ours / min(theirs) if min(theirs) else None
        yield [
            title,
            *(format(median, shape) for median in medians),
            "" if not ratio else f"{ratio:.3f}×" if ratio < 0.1 else f"{ratio:.2f}×",
            f"{target}×: {'met' if ratio <= target else '**missed**'}" if target else "",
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
    rig.print_table(["Measure", *names, "Over the better peer", "Target"], comparison(samples))
    print(f"Each cell is {' / '.join(names)}.\n")
    heading = ["Step", "CPU, s", "Tool calls", "API requests", "Quota units"]
    rig.print_table(heading, work_done(samples))


if __name__ == "__main__":
    main()
