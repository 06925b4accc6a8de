"""Four servers under random faults and kills. `scripts/soak` runs the long form."""

import asyncio
import os
import random
import re
from collections import Counter, deque
from contextlib import suppress

import psutil
import pytest
from mcp import MCPError, types
from support.harness import json_of
from support.letters import confirming, letter, subjects_sent

SIZE, SEED = int(os.environ.get("SOAK_SIZE", "30")), int(os.environ.get("SOAK_SEED", "1"))
HANG_SECONDS = 120  # twice what a client waits, for a busy machine
TRUSTED = "friend@example.org"
ACTIONS = ["archive", "read", "star", "trash"]
pytestmark = [pytest.mark.anyio, pytest.mark.timeout(600 + 5 * SIZE)]


class Soak:
    def __init__(self, world, box):
        self.world = world
        self.dice = dice = random.Random(SEED)
        self.servers = {}
        self.approved = set()
        self.tally = Counter()
        kinds = [dice.choice(["trusted", "yes", "yes"]) for _ in range(SIZE)]
        kinds += ["no", "silence"] * (SIZE // 10)
        self.subjects = [f"{kind} {number}" for number, kind in enumerate(kinds)]
        self.messages = box.fill(2 * SIZE)
        for message in dice.sample(self.messages, SIZE):  # so that some changes change nothing
            box.relabel(message.id, add=["STARRED"], remove=["UNREAD"])
        pairs = [[one.id for one in self.messages[n::SIZE]] for n in range(SIZE)]
        # Each send is given twice, side by side, so that two servers race for it.
        jobs = [[(self.send, subject)] * 2 for subject in self.subjects]
        jobs += [[(self.change, (ids, dice.sample(ACTIONS, 2)))] for ids in pairs]
        dice.shuffle(jobs)
        self.jobs = deque(job for group in jobs for job in group)

    async def work(self, name):
        while self.jobs:
            options = {"env": {"SOAK_SERVER": name}, "elicitation_callback": self.owner_answers}
            async with self.world.stdio(**options) as assistant:
                self.servers[name] = server_named(name)
                with suppress(MCPError):  # it was killed
                    while self.jobs:
                        job, argument = self.jobs.popleft()
                        await job(assistant, argument)
                    del self.servers[name]
                assert self.servers.get(name) is None, "a server died by itself"

    def maybe_kill(self, call):
        if self.dice.random() < 1 / min(SIZE, 60) and (names := sorted(self.servers)):
            with suppress(KeyError):
                self.servers.pop(self.dice.choice(names)).kill()
                self.tally["kills"] += 1

    async def owner_answers(self, context, params):
        subject = re.search(r"^Subject: (.*)", params.message, re.MULTILINE)[1]
        if subject.startswith("silence"):
            return types.ElicitResult(action="cancel")
        if yes := subject.startswith("yes"):
            self.approved.add(subject)
        return types.ElicitResult(action="accept", content={"approve": yes})

    async def call(self, assistant, tool, **arguments):
        async with asyncio.timeout(HANG_SECONDS):
            result = json_of(await assistant.call(tool, **arguments))
        assert "internal error" not in str(result)
        return result

    async def send(self, assistant, subject):
        to = TRUSTED if subject.startswith("trusted") else "ana@example.org"
        prepared = await self.call(
            assistant, "prepare_send", messages=[letter(to=[to], subject=subject)]
        )
        if "error" not in prepared:
            await self.call(assistant, "confirm_send", **confirming(prepared))
            if subject.startswith("silence"):
                await self.call(assistant, "cancel_send", send_id=prepared["send_id"])

    async def change(self, assistant, what):
        await self.call(assistant, "organize_mail", message_ids=what[0], actions=what[1])


def server_named(name):
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if child.environ().get("SOAK_SERVER") == name:
                return child
    raise AssertionError(f"server {name} is not running")


async def test_no_duplicate_no_unapproved_send_and_no_lost_journal_entry(world, google, box):
    plenty = f"{100 * SIZE}/day"
    world.configure(
        approval={"channels": ["client"], "changes_over": 100 * SIZE, "trash_over": 100 * SIZE},
        send={"trusted": [TRUSTED]},
        limits={"send": plenty, "modify": plenty},
    )
    soak = Soak(world, box)
    before = {message.id: set(message.labels) for message in soak.messages}
    google.chaos(SEED, throttle=0.04, server_error=0.04, drop=0.04, expire=0.01)
    for method in ("messages.send", "messages.batchModify", "messages.modify"):
        google.on(method, soak.maybe_kill, when="before", times=None)
        google.on(method, soak.maybe_kill, when="after", times=None)
    await asyncio.gather(*map(soak.work, "abcd"))
    google.clear_faults()
    google.chaos(SEED)
    world.lapse_leases()

    sent = Counter(subjects_sent(box))
    assert max(sent.values()) == 1 and len(sent) > 0.7 * SIZE and soak.tally["kills"]
    assert all(subject.startswith("trusted") or subject in soak.approved for subject in sent)
    changed = sum(message.labels != before[message.id] for message in soak.messages)
    assert changed > SIZE
    async with world.owner() as owner:
        items = [await owner.look_in_sent(item) for item in owner.items()]
        outcomes = [one for item in items for one in owner.outcomes(item)]
        assert Counter(one.subject for one in outcomes if one.state == "sent") == sent
        for item in owner.undoable():
            if restoring := (await owner.undo(item, "terminal")).restoring:
                assert (await owner.finish(restoring)).state == "done"
    assert {message.id: message.labels for message in soak.messages} == before
    states = dict(Counter(one.state for one in outcomes))
    print(f"\nSeed {SEED}: {soak.tally['kills']} kills. Sends: {states}.")
    print(f"{SIZE} changes touched {changed} messages, and undo restored them all.")
