"""Three servers and the daemon, under Gmail's quota, random faults, kills and suspensions.

The owner answers each question once and then does nothing, so all that is approved has to finish
unaided. `scripts/soak` runs the long form.
"""

import asyncio
import os
import random
import re
import sqlite3
import subprocess
import threading
from collections import Counter, deque
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
from mcp import MCPError, types
from support.fork_server import PYTHON
from support.harness import json_of
from support.later import HOUR, MINUTE, iso
from support.letters import confirming, letter, parsed, subjects_sent, text_of
from support.organizing import ids

from mailward.app import App
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Phase

SIZE, SEED = int(os.environ.get("SOAK_SIZE", "20")), int(os.environ.get("SOAK_SEED", "1"))
HANG_SECONDS = 120  # twice what a client waits, for a busy machine
TRUSTED = "friend@example.org"
SPACING = 2 * MINUTE
FORMS = ["plain", "plain", "plain", "scheduled", "paced", "draft"]
EFFECTS = {  # a label, and whether the message then has it
    "archive": ("INBOX", False),
    "read": ("UNREAD", False),
    "star": ("STARRED", True),
    "trash": ("TRASH", True),
}
WRITES = ("messages.send", "messages.batchModify", "messages.modify")
WRITES += ("drafts.create", "drafts.update", "drafts.delete")
pytestmark = [pytest.mark.anyio, pytest.mark.timeout(600 + 5 * SIZE)]


class Processes:
    """Starts Mailward's processes, and kills or suspends some in the middle of a write."""

    def __init__(self, world, clock):
        self.world, self.clock = world, clock
        self.dice = random.Random(SEED)
        self.killed = set()
        self.tally = Counter()
        self._pids = clock.path.with_name("pids")
        self._pids.mkdir()
        self._striking = threading.Lock()
        self._writes = 0

    def command(self, name):
        self.killed.discard(name)
        script = Path(__file__).with_name("process.py")
        return [*PYTHON, "-P", *map(str, (script, self._pids / name, self.clock.path))]

    @asynccontextmanager
    async def daemon(self):
        """Run the daemon, and start it again after a kill, as a service manager does."""

        async def supervise():
            while True:
                with subprocess.Popen([*self.command("daemon"), "daemon", "run"]) as process:
                    try:
                        while process.poll() is None:
                            await asyncio.sleep(0.1)
                    finally:
                        process.kill()
                assert "daemon" in self.killed, "the daemon died by itself"

        async with asyncio.TaskGroup() as group:
            task = group.create_task(supervise())
            yield
            task.cancel()

    def strike(self, call):
        with self._striking:
            self._writes += 1
            if self._writes % min(SIZE, 51) or not (claimants := self._claimants()):
                return
            if self.dice.random() < 0.5:  # so that both moments, before and after, are met
                self._writes += 1
            name, process = self.dice.choice(claimants)
            with suppress(psutil.Error):
                if self.tally["kills"] <= self.tally["suspensions"]:
                    self.killed.add(name)
                    process.kill()
                    self.tally["kills"] += 1
                else:
                    process.suspend()
                    self.clock.advance(45)  # its lease lapses, and others take its job up
                    threading.Timer(1, self._resume, [process]).start()
                    self.tally["suspensions"] += 1

    def _resume(self, process):
        with suppress(psutil.Error):
            process.resume()

    def _claimants(self):
        found, claims = [], self.world.home.claims.resolve()
        for file in sorted(self._pids.iterdir()):
            with suppress(psutil.Error, ValueError):
                process = psutil.Process(int(file.read_text()))
                if any(Path(each.path).parent == claims for each in process.open_files()):
                    found.append((file.name, process))
        return found

    async def pass_time(self):
        """Move the clock on whenever nothing is happening, until no approved job is left."""
        query = "SELECT phase, max(run_at, lease_until) FROM items WHERE phase IN (?, ?)"
        end = self.clock.now() + 6 * HOUR
        with closing(sqlite3.connect(self.world.home.database, timeout=15)) as database:
            while jobs := database.execute(query, ("running", "stalled")).fetchall():
                assert self.clock.now() < end, f"approved work never ends: {jobs}"
                if any(phase == "running" for phase, _ in jobs):
                    self.clock.advance(1)  # it may be the lease of a process that is dead
                else:
                    self.clock.set(max(self.clock.now(), min(due for _, due in jobs)))
                await asyncio.sleep(0.1)


class Assistants:
    """Works through a shuffled list of tasks, with a server each."""

    def __init__(self, processes, box):
        self.processes, self.box, self.clock = processes, box, processes.clock
        self.dice = dice = random.Random(SEED)
        self.said_yes = set()
        self.not_before = {}  # by subject
        self.messages = box.fill(2 * SIZE)
        for message in dice.sample(self.messages, SIZE):  # so that some changes change nothing
            box.relabel(message.id, add=["STARRED"], remove=["UNREAD"])
        pairs = [tuple(ids(self.messages[n::SIZE])) for n in range(SIZE)]
        self.changes = {pair: dice.sample(sorted(EFFECTS), 2) for pair in pairs}
        self.undone = set(pairs[::3])
        self.owners_drafts = [f"mine {number}" for number in range(SIZE // 5)]

        answers = [dice.choice(["trusted", "yes", "yes"]) for _ in range(SIZE)]
        answers += ["no", "silence"] * (SIZE // 10)
        tasks = [[partial(self.change, pair)] for pair in pairs]
        for number, answer in enumerate(answers):
            form = FORMS[number % len(FORMS)]
            send = partial(self.send, answer, form, f"{answer} {form} {number}")
            tasks.append([send] * (1 if form == "draft" else 2))  # so that two servers race for it
        for number, subject in enumerate(self.owners_drafts):
            raw = f"From: {box.address}\r\nSubject: {subject}\r\n\r\nMy own words"
            draft_id = box.add_draft(raw.encode())
            tasks.append([partial(self.overwrite, draft_id, discard=number % 2)])
        dice.shuffle(tasks)
        self.tasks = deque(task for group in tasks for task in group)

    async def work(self, name):
        while self.tasks:
            command = self.processes.command(name)
            try:
                async with self.processes.world.stdio(
                    command=command, elicitation_callback=self.owner_answers
                ) as assistant:
                    while self.tasks:
                        await self.tasks.popleft()(assistant)
            except* MCPError:
                assert name in self.processes.killed, "a server died by itself"

    async def owner_answers(self, context, params):
        subjects = re.findall(r"^Subject: (.*)", params.message, re.MULTILINE)
        if subjects[0].startswith("silence"):
            return types.ElicitResult(action="cancel")
        if yes := subjects[0].startswith(("yes", "trusted")):
            self.said_yes.update(subjects)
        return types.ElicitResult(action="accept", content={"approve": yes})

    async def call(self, assistant, tool, **arguments):
        async with asyncio.timeout(HANG_SECONDS):
            result = json_of(await assistant.call(tool, **arguments))
        assert "internal error" not in str(result) and result.get("error") != "not_found"
        if "error" in result:
            self.processes.tally[f"{tool}: {result['error']}"] += 1
        return result

    async def send(self, answer, form, subject, assistant):
        to = [TRUSTED if answer == "trusted" else f"{answer}@example.org"]
        messages, timing = [letter(to=to, subject=subject)], {}
        if form == "scheduled":
            soon = int(self.clock.now()) + self.dice.randrange(5 * MINUTE, 30 * MINUTE)
            timing = {"send_at": iso(self.not_before.setdefault(subject, soon))}
        elif form == "paced":
            messages = [letter(to=to, subject=f"{subject}/{part}") for part in range(3)]
            timing = {"spacing_seconds": SPACING}
            for part, message in enumerate(messages):
                self.not_before.setdefault(
                    message["subject"], int(self.clock.now()) + part * SPACING
                )
        elif form == "draft":
            saved = await self.call(assistant, "save_drafts", messages=messages)
            if not (draft_id := saved.get("drafts", [{}])[0].get("draft_id")):
                return
            messages = [{"draft_id": draft_id}]
        prepared = await self.call(assistant, "prepare_send", messages=messages, **timing)
        if "error" not in prepared:
            await self.call(assistant, "confirm_send", **confirming(prepared))
            if answer == "silence":
                await self.call(assistant, "cancel_send", send_id=prepared["send_id"])

    async def change(self, pair, assistant):
        self.box.delay_history(self.dice.choice([0, 0, 0, 3, 120]))
        change = await self.call(
            assistant, "organize_mail", message_ids=pair, actions=self.changes[pair]
        )
        if pair in self.undone and "change_id" in change:
            await self.call(assistant, "undo_change", change_id=change["change_id"])

    async def overwrite(self, draft_id, assistant, discard):
        await self.call(assistant, "read_mail", message_ids=[draft_id])
        if discard:
            await self.call(assistant, "discard_draft", draft_id=draft_id)
        else:
            await self.call(
                assistant, "save_drafts", messages=[{"draft_id": draft_id, "body": "x"}]
            )


async def test_approved_work_finishes_unaided_once_and_can_be_undone(world, google, box, clock):
    plenty = f"{100 * SIZE}/day"
    world.use_default_settings()
    world.configure(
        approval={"channels": ["client"], "wait_seconds": 0}
        | dict.fromkeys(("changes_over", "trash_over"), 100 * SIZE),
        send={"trusted": [TRUSTED]},
        limits=dict.fromkeys(("send", "modify", "drafts"), plenty),
    )
    processes = Processes(world, clock)
    model = Assistants(processes, box)
    before = {message.id: set(message.labels) for message in model.messages}
    started, google.units_per_minute = clock.now(), 6000
    google.chaos(SEED, throttle=0.04, server_error=0.04, drop=0.04, expire=0.01)
    for method in WRITES:
        google.on(method, processes.strike, when="before")
        google.on(method, processes.strike, when="after")
    async with processes.daemon():
        await asyncio.gather(*map(model.work, "abc"))
        await processes.pass_time()
    minutes, units = (clock.now() - started) / MINUTE, google.units
    google.clear_faults()

    sent = Counter(subjects_sent(box))
    assert max(sent.values()) == 1 and len(sent) > 0.7 * SIZE
    assert all(subject.startswith("trusted") or subject in model.said_yes for subject in sent)
    assert processes.tally["kills"] and processes.tally["suspensions"]
    left_at = {parsed(one.raw)["Subject"]: one.message.received for one in box.submissions}
    for subject, moment in left_at.items():
        assert moment.timestamp() >= model.not_before.get(subject, 0)

    app = App(world.home)
    approved = [job for job in app.jobs.recent(JobKind, 24 * HOUR) if job.approver]
    await app.close()
    assert [(job.kind, job.payload) for job in approved if job.phase is not Phase.CLOSED] == []
    changes = [job for job in approved if job.kind is JobKind.CHANGE]
    assert len(changes) > 0.7 * SIZE
    async with world.owner() as owner:
        outcomes = [one for job in approved for one in owner.outcomes(job)]
        unknown = {one.subject for one in outcomes if one.state == "unknown"}
        finished = {one.subject for one in outcomes if one.state == "sent"}
        assert [one for one in outcomes if one.subject not in finished | unknown] == []
        assert finished <= set(sent) <= finished | unknown
        assert not finished & {parsed(draft.raw)["Subject"] for draft in box.drafts.values()}
        for job in changes:
            pair = tuple(sorted(owner.mail_of(job)))
            if job.ending and pair in model.undone and not job.payload.undoes:
                processes.tally["changes ended by their undo"] += 1
                continue
            assert job.state == "done", repr(job)
            if not (job.payload.undoes or pair in model.undone):
                for label, has in (EFFECTS[action] for action in model.changes[pair]):
                    assert all((label in box.messages[each].labels) == has for each in pair)

        box.delay_history(0)
        for job in owner.undoable():
            clock.advance(5)  # at a person's pace, since an undo is refused if quota is short
            if restoring := (await owner.undo(job, "terminal")).restoring:
                assert (await owner.finish(restoring)).state == "done"
    assert {message.id: message.labels for message in model.messages} == before
    drafts = [(parsed(one.raw)["Subject"], text_of(one.raw).strip()) for one in box.drafts.values()]
    assert sorted(each for each in drafts if each[0].startswith("mine")) == sorted(
        (subject, "My own words") for subject in model.owners_drafts
    )

    print(f"\nSeed {SEED}, size {SIZE}: {minutes:.0f} minutes on the clock, {units} units.")
    print(f"Faults and refused calls: {dict(sorted(processes.tally.items()))}")
    print(f"Approved jobs, all closed unaided: {dict(Counter(job.kind.value for job in approved))}")
    print(f"Messages sent: {len(finished)}, {dict(Counter(one.split()[1] for one in finished))}")
    print(f"Unknown: {len(unknown)}, of which {len(unknown & set(sent))} had left.")
    print(f"Undo restored {len(before)} messages and {len(model.owners_drafts)} drafts.")
